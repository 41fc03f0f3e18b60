"""The exact distribution of the norm of any Gaussian in 1 to 3 dimensions."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from truthgap.analytic._arrays import Floats, require, unwrap
from truthgap.model import Gaussian, InputError, Statistic, checks


class Norm:
    """The length of a Gaussian error, whatever its ellipse and bias.

    Methods take a number or an array, and give the same. `cdf` and `sf` both keep their relative
    accuracy, however far into the tail.
    """

    def __init__(self, gaussian: Gaussian) -> None:
        from truthgap.analytic._reduction import law_of  # loads Numba

        if not isinstance(gaussian, Gaussian):
            raise InputError(
                f"Norm takes a Gaussian, not {gaussian!r}; `predict` takes the other error models"
            )
        self._gaussian = gaussian
        self._law = law_of([gaussian.parts()], tolerance=0.0)

    @property
    def gaussian(self) -> Gaussian:
        return self._gaussian

    def __repr__(self) -> str:
        return f"Norm({self.gaussian!r})"

    def pdf(self, x: ArrayLike) -> Floats:
        """The probability density at x."""
        sigmas = self._law.terms.sigmas
        if not sigmas.any():
            raise InputError("sigma must be positive on some axis for the error to have a density")
        # Only an error along a line has a density at 0, which is its limit from above.
        zero = 1e-100 * sigmas.max() if np.count_nonzero(sigmas) == 1 else 0.0
        return _each(lambda radius: self._law.tail(radius or zero, False)[2], "x", x)

    def cdf(self, x: ArrayLike) -> Floats:
        """The share of errors up to x."""
        return _each(lambda radius: self._law.share(radius, False), "x", x)

    def sf(self, x: ArrayLike) -> Floats:
        """The share of errors above x."""
        return _each(lambda radius: self._law.share(radius, True), "x", x)

    def quantile(self, q: ArrayLike) -> Floats:
        """The error that a share q of all errors stays below, for 0 < q < 1."""
        if not (isinstance(q, float) and 0 < q < 1):
            q = checks.array("q", q)
            require((q > 0) & (q < 1), "q must lie strictly between 0 and 1", got=q)
        return _each(self._law.quantile, "q", q)

    def mean(self) -> float:
        return self._law.mean()

    def rms(self) -> float:
        return math.hypot(*self.gaussian.sigma, *self.gaussian.bias)

    def statistic(self, name: str | Statistic) -> float:
        """A statistic by its name: `mean`, `rms`, `median`, `pNN` or `within:R`."""
        wanted = Statistic.parse(name)
        return self.rms() if wanted.kind == "rms" else self._law.statistic(wanted)


def _each(function: Callable[[float], float], name: str, values: ArrayLike) -> Floats:
    if isinstance(values, float) and abs(values) <= checks.LARGEST:  # spares the array's overhead
        return function(float(values))
    numbers = checks.array(name, values)
    return unwrap(np.reshape([function(x) for x in numbers.ravel().tolist()], numbers.shape))
