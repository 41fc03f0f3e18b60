"""From pairs of positions to error vectors."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truthgap.inference.draws import lengths
from truthgap.model import FloatArray, InputError, IntArray, MapError, checks
from truthgap.pairing import Alignment, Pairs, align

MAX_FLOOR_DIFFERENCES = 200  # More distinct differences than this are heights, not floors.
_PER_ROW = ("time", "key", "point", "mark", "sigma", "marking_scale", "floor_miss")
# One number stands for a position, so that equal ones are found by a plain sort. These weights have
# no simple ratio, so two measured positions give the same sum only by a freak.
_AXIS_WEIGHTS = np.array([1.0, 0.7390851332151607, 0.5671432904097838])


@dataclass(frozen=True, eq=False)
class Errors:
    """Error vectors, truth minus estimate, in the order in which they were measured.

    `evaluate.positions` and `evaluate.compare` take these in place of a reference and an estimate.

    Parameters
    ----------
    vectors : array_like of shape (n, d) or (n,)
        The errors, on 1 to 3 axes.
    unit : str, optional
        Their unit, for the output.
    time : array_like of shape (n,), optional
        Each row's time in seconds.
    key : array_like of shape (n,), optional
        The recording that each row belongs to. `by="key"` scores each alone as well.
    point : array_like of shape (n,), optional
        The point at which each row was measured. Visits to one point count for less.
    mark : array_like of shape (n,), optional
        The mark of the truth that each row was measured against. Rows of one mark share its error.
    sigma : array_like of shape (n,), optional
        The sigma of each row's own marking error.
    marking_scale : array_like of shape (n,), optional
        The factor by which interpolation and alignment have shrunk each row's marking error.
    max_marks : int, optional
        The number of marks from which the rows were interpolated.
    floor_miss : array_like of shape (n,), optional
        The number of floors by which each row misses.

    Examples
    --------
    >>> from truthgap import evaluate
    >>> errors = Errors([[3, 4], [0, 1], [-3, 0]], unit="m")
    >>> evaluate.positions(errors).validation["mean"].value
    3.0
    """

    vectors: FloatArray
    _: KW_ONLY
    unit: str | None = None
    time: FloatArray | None = None
    key: NDArray[Any] | None = None
    point: NDArray[Any] | None = None
    mark: NDArray[Any] | None = None
    sigma: FloatArray | None = None
    marking_scale: FloatArray | None = None
    max_marks: int | None = None
    floor_miss: FloatArray | None = None

    def __post_init__(self) -> None:
        checked = {"vectors": checks.rows("the errors", self.vectors)}
        for name, values in self._columns().items():
            is_label = name in ("key", "point", "mark")
            checked[name] = np.asarray(values) if is_label else checks.array(name, values)
            if checked[name].shape != checked["vectors"].shape[:1]:
                raise InputError(f"{name} must have one value for each row of the errors")
            if not (is_label or name == "time") and checked[name].min() < 0:
                raise InputError(f"{name} must not be negative")
        if self.max_marks is not None:
            checks.integer("max_marks", self.max_marks, 1, 2**62)
        vars(self).update(checked)  # This is how a frozen dataclass stores the converted values.

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def dim(self) -> int:
        """The number of axes."""
        return int(self.vectors.shape[1])

    @cached_property
    def mark_numbers(self) -> IntArray | None:
        """Each row's mark, numbered from 0."""
        return None if self.mark is None else number_labels(self.mark)

    @property
    def n_marks(self) -> int:
        """The number of independent marking errors in the rows."""
        distinct = len(self) if self.mark_numbers is None else int(self.mark_numbers.max()) + 1
        return min(distinct, self.max_marks or distinct)

    def take(self, rows: IntArray) -> "Errors":
        """Return these rows."""
        columns: dict[str, Any] = {name: each[rows] for name, each in self._columns().items()}
        return replace(self, vectors=self.vectors[rows], **columns)

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in _PER_ROW if getattr(self, name) is not None}


def position_errors(pairs: Pairs, alignment: Alignment, point_id: str | None = None) -> Errors:
    """Return the absolute position errors. `point_id` is the label that names each row's point."""
    # Each parameter of the alignment has fitted away one degree of freedom of the marking error.
    left = max(1 - alignment.parameters / (pairs.reference.shape[1] * pairs.marks), 0)
    scale = np.ones(len(pairs)) if pairs.marking_scale is None else pairs.marking_scale
    # Equal reference positions are one mark, unless a reference of zeros only stands in for one.
    mark = None
    if pairs.reference.any():
        mark = (pairs.reference - pairs.reference[0]) @ _AXIS_WEIGHTS[: pairs.reference.shape[1]]
    countable = pairs.floor_miss is not None and not np.isnan(pairs.floor_miss).any()
    return Errors(
        _difference(pairs, alignment),
        unit=pairs.unit,
        time=pairs.time,
        key=pairs.key,
        point=None if point_id is None else pairs.labels[point_id],
        mark=mark,
        sigma=pairs.marking_sigma,
        marking_scale=np.sqrt(left) * scale,
        max_marks=pairs.marks,
        floor_miss=pairs.floor_miss if countable else None,
    )


def remove_map(pairs: Pairs, map: MapError | None) -> Pairs:
    """Return the pairs with the map's error taken out of the reference."""
    if map is None:
        return pairs
    true, axes = pairs.reference.copy(), list(pairs.axes)
    true[:, axes] -= map.at(pairs.reference[:, axes]) @ inverse_distortion(map, map.dim).T
    return replace(pairs, reference=true)


def inverse_distortion(map: MapError | None, dim: int) -> FloatArray:
    """Return the matrix that undoes the map's scale and rotation."""
    return np.asarray(np.linalg.inv(np.eye(dim) + map.matrix) if map else np.eye(dim), float)


def number_labels(labels: NDArray[Any]) -> IntArray:
    """Give each distinct label a number, from 0."""
    if labels.dtype.kind == "f" and np.diff(np.sort(labels)).all():
        return np.arange(len(labels))  # All differ, which a plain sort shows fastest.
    comparable = labels.astype(str) if labels.dtype.kind == "O" else labels
    return np.unique(comparable, return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class ErrorSource:
    """One system's rows, whose errors can be measured as they are or with a map error out.

    A correction tries many map errors, and each needs an alignment of its own so that nothing is
    removed twice. This keeps the pairs and the options for that.

    Attributes
    ----------
    rows : Pairs or Errors
        What is scored.
    align : str
        The kind of alignment.
    floor_penalty : float
        What is added to an error's length for each floor that it misses by.
    point_id : str or None
        The label that names each row's point.
    whole : Pairs or None
        The pairs to which the alignment is fitted, if `rows` are only a group of them.
    aligned_shares : dict
        By correlation time, the share of a marking error that the alignment removes, once known.
    """

    rows: Pairs | Errors
    align: str = "none"
    floor_penalty: float = 0.0
    point_id: str | None = None
    whole: Pairs | None = None
    _alignments: dict[MapError | None, Alignment] = field(default_factory=dict)  # shared by groups
    aligned_shares: dict[float, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.rows, Errors) and self.align != "none":
            raise InputError("an alignment needs positions, but these are only errors")
        if not self.floor_penalty:
            return
        if (misses := self.rows.floor_miss) is None:
            raise InputError("a floor penalty needs a floor column for reference and estimate")
        if np.isnan(misses).any():
            raise InputError(
                "a floor penalty counts the floors between two, so they must all be numbers; "
                "without it, named floors still give a hit rate"
            )
        if len(np.unique(misses)) > MAX_FLOOR_DIFFERENCES:
            raise InputError(
                f"the floors differ in over {MAX_FLOOR_DIFFERENCES} ways; are they heights?"
            )

    @cached_property
    def errors(self) -> Errors:
        """The validation errors."""
        if isinstance(self.rows, Errors):
            return self.rows
        return position_errors(self.rows, self.alignment(), self.point_id)

    @cached_property
    def penalties(self) -> FloatArray | None:
        """What missed floors add to each row's length."""
        misses = self.errors.floor_miss
        return self.floor_penalty * misses if misses is not None and self.floor_penalty else None

    @property
    def axes_name(self) -> str:
        """What the scored axes are called, such as "horizontal" or "3D"."""
        return self.rows.axes_name if isinstance(self.rows, Pairs) else f"{self.rows.dim}D"

    @property
    def along(self) -> FloatArray:
        """Where each row lies on the reference, for setting it against another system's rows."""
        if isinstance(self.rows, Pairs):
            return self.rows.along
        if self.rows.time is None or self.rows.key is not None:
            return np.arange(float(len(self.rows)))
        return self.rows.time

    @property
    def availability(self) -> float:
        """The share of the reference that has an estimate. Errors alone show no outage."""
        return self.rows.availability if isinstance(self.rows, Pairs) else 1.0

    def vectors_without(self, map: MapError | None) -> FloatArray:
        """Return the error vectors with this map error taken out."""
        if map is None:
            return self.errors.vectors
        if isinstance(self.rows, Pairs):
            return _difference(remove_map(self.rows, map), self.alignment(map))
        if map.distorts:
            raise InputError("a map's scale or rotation needs positions, but these are only errors")
        return np.asarray(self.rows.vectors - map.shift)

    def lengths(self, vectors: FloatArray) -> FloatArray:
        """Return the lengths of these rows' error vectors, with the floor penalties."""
        return lengths(vectors) if self.penalties is None else lengths(vectors) + self.penalties

    def alignment(self, map: MapError | None = None) -> Alignment:
        """Return the alignment that fits once this map error is out."""
        if self.align == "none" or isinstance(self.rows, Errors):
            dim = self.rows.dim if isinstance(self.rows, Errors) else self.rows.reference.shape[1]
            return Alignment("none", np.zeros(dim), np.eye(dim))
        if map not in self._alignments:
            pairs = remove_map(self.whole or self.rows, map)
            self._alignments[map] = align(pairs.reference, pairs.estimate, self.align)
        return self._alignments[map]

    def restrict(self, rows: IntArray) -> "ErrorSource":
        """Return only these rows, with an alignment that is fitted to them alone."""
        return ErrorSource(self.rows.take(rows), self.align, self.floor_penalty, self.point_id)

    def take(self, rows: IntArray) -> "ErrorSource":
        """Return a group of these rows, which keeps the alignment of the whole."""
        whole = self.whole or (self.rows if isinstance(self.rows, Pairs) else None)
        return replace(self, rows=self.rows.take(rows), whole=whole)


def _difference(pairs: Pairs, alignment: Alignment) -> FloatArray:
    """Return truth minus aligned estimate, on the scored axes."""
    vectors = pairs.reference - alignment.apply(pairs.estimate)
    return vectors if len(pairs.axes) == vectors.shape[1] else vectors[:, pairs.axes]
