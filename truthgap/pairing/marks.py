"""The reference rows behind each pair, for a truth whose error is correlated in time."""

from dataclasses import dataclass, replace

import numpy as np

from truthgap.model import FloatArray, IntArray
from truthgap.pairing.timeline import SAME_TIME


@dataclass(frozen=True, eq=False)
class Marks:
    """Each pair's reference as a weighted sum of successive timed marks.

    Attributes
    ----------
    time : array of shape (m,)
        Each mark's time in seconds.
    sigma : array of shape (m,), or None
        Each mark's own sigma.
    recording : integer array of shape (m,), or None
        Each mark's key. Marks of different recordings err independently.
    nearest, first : integer arrays of shape (n,)
        Each pair's nearest mark, and the first in its sum.
    weights : array of shape (k, n), or None
        The weights of the sums. None if each pair has one mark.
    left_out_error : float or None
        The rms by which such sums miss a mark that is left out, if that can be told.
    """

    time: FloatArray
    sigma: FloatArray | None
    recording: IntArray | None
    nearest: IntArray
    first: IntArray
    weights: FloatArray | None
    left_out_error: float | None = None

    def take(self, pairs: IntArray) -> "Marks":
        """Return the marks of these pairs."""
        weights = None if self.weights is None else self.weights[:, pairs]
        return replace(self, nearest=self.nearest[pairs], first=self.first[pairs], weights=weights)

    def terms(self) -> tuple[FloatArray, FloatArray]:
        """Return the time of each term of each sum, and its weight times its sigma, as [k, n]."""
        weights = np.ones((1, len(self.first))) if self.weights is None else self.weights
        rows = self.first + np.arange(len(weights))[:, np.newaxis]
        if self.sigma is not None:
            weights = weights * self.sigma.take(rows, mode="clip")
        return self.time.take(rows, mode="clip"), weights

    def distances_and_gaps(self, time: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the seconds from each pair to its nearest mark, and between those around it."""
        since = time - self.time[self.nearest]
        other = self.time.take(self.nearest + np.where(since < 0, -1, 1), mode="clip")
        gaps = np.abs(other - self.time[self.nearest])
        return np.abs(since), np.maximum(gaps, np.maximum(2 * np.abs(since), SAME_TIME))
