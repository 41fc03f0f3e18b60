"""A reference and an estimate, row for row in one local frame."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truthgap.model import Estimate, FloatArray, IntArray
from truthgap.pairing.marks import Marks


@dataclass(frozen=True)
class RowCount:
    """A file's data rows, and how many of them went into a pair. The rest are in `dropped`."""

    read: int
    scored: int


@dataclass(frozen=True, eq=False)
class Pairs:
    """Two tracks row for row, and the account of every row that is not there.

    Attributes
    ----------
    reference, estimate : arrays of shape (n, d)
        The paired positions. An alignment uses every column.
    axes : tuple of int
        The columns that are scored.
    axes_name : str
        "horizontal", "vertical", "1D", "2D" or "3D".
    marks : int
        The number of reference rows that went into the pairs. It is below n if pairs share them.
    along : array of shape (n,)
        Where each pair lies on the reference, counted in its rows in the order of their times.
    sites : array
        The reference's positions, with their horizontal place even if only heights are scored.
    unit : str or None
        The unit of the positions, if either file states one.
    frame_is_stated : bool
        Whether the caller has said that the axes are right as they are.
    from_degrees : bool
        Whether the positions were latitudes and longitudes, and so have an origin of their own.
    time : array of shape (n,), or None
        Each pair's time in seconds.
    key : array of shape (n,), or None
        Each pair's key.
    marking_scale : array of shape (n,), or None
        The factor by which interpolation changes the sigma of independent marks.
    marking_sigma : array of shape (n,), or None
        In its place, if the reference has a sigma for each row: each pair's own.
    timed_marks : Marks or None
        The reference rows behind each pair, if they have times.
    floor_miss : array of shape (n,), or None
        The number of floors between reference and estimate. NaN where that cannot be counted.
    floor_hit : array of shape (n,), or None
        1 where the estimate names the right floor and otherwise 0. NaN where the truth names none.
    labels : mapping of str to array of shape (n,)
        The columns that were asked for.
    availability : float
        The share of the reference's time, or of its rows, that has an estimate.
    longest_outage : float
        The longest stretch without one.
    outage_unit : {"s", "rows"}
    label_availability : mapping
        For each label that the reference has or that is the key, the availability of each value.
    time_offset : Estimate or None
        The seconds that were added to the estimate's times.
    interpolation_error : float or None
        About the most that interpolating the reference adds to the errors, as an rms.
    rows : mapping of str to RowCount
        Each file's number of rows, and of those that are scored.
    dropped : mapping of str to int
        The number of all the others, by file and reason.
    steps : tuple of str
        What was done, in sentences for the output.
    """

    reference: FloatArray
    estimate: FloatArray
    _: KW_ONLY
    axes: tuple[int, ...]
    axes_name: str
    marks: int
    along: FloatArray
    sites: FloatArray
    unit: str | None = None
    frame_is_stated: bool = False
    from_degrees: bool = False
    time: FloatArray | None = None
    key: NDArray[np.str_] | None = None
    marking_scale: FloatArray | None = None
    marking_sigma: FloatArray | None = None
    timed_marks: Marks | None = None
    floor_miss: FloatArray | None = None
    floor_hit: FloatArray | None = None
    labels: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    availability: float = 1.0
    longest_outage: float = 0.0
    outage_unit: str = "rows"
    label_availability: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    time_offset: Estimate | None = None
    interpolation_error: float | None = None
    rows: Mapping[str, RowCount] = field(default_factory=dict)
    dropped: Mapping[str, int] = field(default_factory=dict)
    steps: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.reference)

    def take(self, rows: IntArray) -> "Pairs":
        """Return these pairs. The account of rows and the availability stay those of the whole."""
        columns: dict[str, Any] = {
            name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        labels = {name: values[rows] for name, values in self.labels.items()}
        marks = self.timed_marks and self.timed_marks.take(rows)
        return replace(self, labels=labels, timed_marks=marks, **columns)
