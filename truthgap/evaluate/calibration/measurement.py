"""Read repeated marks and control points, fit each, and join the fits into one truth error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truthgap._threads import serial_blas
from truthgap.evaluate.calibration.control import ControlFit, fit_control
from truthgap.evaluate.calibration.inputs import (
    EMPTY,
    ONCE,
    OUTLIER,
    Account,
    Control,
    Marks,
    collect_control,
    collect_marks,
)
from truthgap.evaluate.calibration.marks import MarksFit, fit_marks
from truthgap.io.calibration_tables import common_unit, parse_unit, read_calibration_table
from truthgap.io.table import is_table
from truthgap.io.units import METRES
from truthgap.model import InputError, MapError, Result, Table, TruthError, checks
from truthgap.model.truth_error import MAX_MARKING_DOUBT
from truthgap.pairing.keys import NO_KEY, parse_key


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Result):
    """The truth's error as `calibrate` measured it, and the fits behind it.

    Attributes
    ----------
    truth_error : TruthError
        What `positions` and `compare` take, and what the file holds.
    marks : MarksFit or None
        The fit of the repeated marks, if any were given.
    control : ControlFit or None
        The fit of the control points, if any were given.
    notes : tuple of str
        How the tables were read, and how well the marking error is known.
    unit : str or None
        The unit of every length in the result: "m" or "px", or None if nothing states it.
    accounts : tuple of Account
        For each input, the number of marks or control points used, and why others were left out.
    """

    truth_error: TruthError
    marks: MarksFit | None
    control: ControlFit | None
    notes: tuple[str, ...]
    unit: str | None = None
    accounts: tuple[Account, ...] = ()

    def tables(self) -> list[Table]:
        """Return the tables of both fits, and then the notes."""
        fits = [table for fit in (self.marks, self.control) if fit for table in fit.tables()]
        if self.unit:
            fits = [replace(table, title=f"{table.title}, in {self.unit}") for table in fits]
        accounts = [account.in_words() for account in self.accounts]
        return [*fits, Table("", (), (), (*accounts, *self.notes))]


@serial_blas()
def calibrate(
    marks: Any = None,
    *,
    control: Any = None,
    point: ArrayLike | None = None,
    marker: ArrayLike | None = None,
    columns: Mapping[str, str | int] | None = None,
    key: str | Sequence[str] | None = None,
    unit: str | None = None,
    axes: str | None = None,
    map_only: bool = False,
) -> Calibration:
    """Measure the truth's error from repeated marks, control points or both.

    Repeated marks show the marking error. Control points show the map's shift, scale, rotation
    and any smooth warp. What is left stands for the marking error if there are no repeated marks.

    Parameters
    ----------
    marks : path, DataFrame, list of these, or array_like, optional
        A table of marks, or one for each marker; a table of control points among them is
        recognised by its headers. An array has shape (n, d) and goes with `point`, or has shape
        (markers, points, d) with NaN where a mark is missing.
    control : path, DataFrame or pair of array_like, optional
        A table of control points, or the arrays ``(surveyed, marked)``, each of shape (n, d).
    point : array_like of shape (n,), optional
        The point that each row of an array of marks belongs to.
    marker : array_like of shape (n,), optional
        Who made each of those marks. By default all are one marker's.
    columns : mapping, optional
        The header or number of a table's column for each role, as in ``{"point": "landmark"}``.
    key : str or sequence of str, optional
        The columns that identify a point, as in ``"trial,point"``; "file" is each file's name, and
        "none" pairs the files' rows by order. By default the point, with any image or floor.
    unit : str, optional
        The unit of arrays, and of every coordinate whose header names no length, such as "cm" or
        "px". Lengths of a known unit are converted to metres.
    axes : {"horizontal", "vertical", "3d"}, optional
        Which of a table's axes to use. By default heights are left out.
    map_only : bool, default False
        Whether to leave the marking error out of the result's `truth_error`.

    Returns
    -------
    Calibration
        Its `truth_error` goes to `positions` and `compare`.

    References
    ----------
    C. R. Henderson (1953), "Estimation of variance and covariance components", Biometrics 9.

    F. A. Graybill and C.-M. Wang (1980), "Confidence intervals on nonnegative linear combinations
    of variances", Journal of the American Statistical Association 75.

    Examples
    --------
    >>> found = calibrate("examples/marks.csv", control="examples/control.csv")
    >>> print(found.marks.error.sigma)
    0.492 [0.454, 0.536]
    >>> found.control.kept
    ('shift',)
    """
    names = parse_key(key)
    names = (NO_KEY,) if [name.lower() for name in names] == [NO_KEY] else names
    read = partial(
        read_calibration_table,
        columns=columns or {},
        key=() if names == (NO_KEY,) else names,
        unit=unit,
        axes=axes,
    )
    sources = list(marks) if isinstance(marks, list | tuple) else [marks]
    tables = []
    if all(map(is_table, sources)):
        tables = [read(each, is_control=None if control is None else False) for each in sources]
    marks_are_array = marks is not None and not tables
    if not marks_are_array and (point is not None or marker is not None):
        raise InputError("point and marker go with an array of marks; for a table use columns")
    if is_table(control):
        tables.append(read(control, is_control=True))
    control_is_arrays = control is not None and not is_table(control)
    mark_tables = [table for table in tables if not table.is_control]
    control_tables = [table for table in tables if table.is_control]
    if len(control_tables) + control_is_arrays > 1:
        raise InputError("control points are given twice; put them all in one table")
    if not (tables or marks_are_array or control_is_arrays):
        raise InputError("give repeated marks, control points or both")
    if map_only and not (control_tables or control_is_arrays):
        raise InputError("the map's error needs control points; repeated marks cannot show it")

    units = {place: own for table in tables for place, own in table.units.items()}
    if marks_are_array or control_is_arrays:
        units["the arrays"] = parse_unit(unit)
    factor = METRES.get(parse_unit(unit) or "", 1.0)  # for the arrays
    unit, unit_notes = common_unit(units)
    notes = [*(step for table in tables for step in table.steps), *unit_notes]

    marks_fit, accounts = None, list[Account]()
    if mark_tables:
        repeated, accounts, warnings = collect_marks(mark_tables, names)
        marks_fit, notes = fit_marks(repeated), notes + warnings
    elif marks_are_array:
        repeated, n_empty = _marks_from_array(marks, point, marker)
        marks_fit = fit_marks(replace(repeated, positions=repeated.positions * factor))
        used, once = marks_fit.n_marks, len(repeated.points) - marks_fit.n_marks
        reasons = [""] * used + [EMPTY] * n_empty + [ONCE] * once
        accounts = [Account.from_reasons("the array", "marks", reasons)]

    control_fit, truth = None, TruthError()
    if control_tables or control_is_arrays:
        if control_tables:
            name, (surveyed, reasons) = control_tables[0].name, collect_control(control_tables[0])
        else:
            name, surveyed, reasons = "the arrays", _control_from_arrays(control, factor), []
        control_fit, truth = fit_control(surveyed)
        reasons += [""] * control_fit.n_points + [OUTLIER] * len(control_fit.outliers)
        accounts.append(Account.from_reasons(name, "control points", reasons))
        if control_tables and control_tables[0].geographic:
            truth = _shift_only(truth, name)
    if marks_fit:
        error = marks_fit.error
        if truth.dim not in (None, error.model.dim):
            raise InputError(f"the marks have {error.model.dim} axes, the control {truth.dim}")
        truth = replace(truth, marking=error.model, marking_doubt=error.doubt)

    if map_only:
        truth = replace(truth, marking=None, marking_doubt=0.0)
    else:
        notes += _marking_notes(truth, marks_fit, control_fit)
    truth = replace(truth, unit=unit)
    return Calibration(truth, marks_fit, control_fit, tuple(notes), unit, tuple(accounts))


def _marking_notes(
    truth: TruthError, marks: MarksFit | None, control: ControlFit | None
) -> list[str]:
    """Say where the marking error comes from, and how well its size is known."""
    notes = []
    if marks and control:
        notes.append("The marking error is taken from the repeated marks.")
        if control.residual.sigma.low > marks.error.sigma.high:
            notes.append(
                "The control points scatter more than that: the map is warped, the survey "
                "errs, or all markers misread a point alike. That part is not removed."
            )
    if truth.marking_doubt < MAX_MARKING_DOUBT:
        notes.append(f"The marking error's size is known to within {truth.marking_doubt:.0%}.")
    else:
        notes.append("The marking error's size is barely known: add points or markers.")
    return notes


def _shift_only(truth: TruthError, name: str) -> TruthError:
    """Return the part of a map error in degrees that holds in any east and north frame."""
    assert truth.map is not None
    if truth.map.distorts or truth.warp:
        raise InputError(
            f"{name} is in degrees, and shows a map that is scaled or rotated, or warped. That "
            "acts in the tracks' own frame: project the control points and the tracks alike, as "
            "to UTM, and name those columns with --columns"
        )
    assert truth.map_covariance is not None
    dim = truth.map.dim
    covariance = np.pad(truth.map_covariance[:dim, :dim], (0, dim + 1))
    return replace(truth, map=MapError(truth.map.shift), map_covariance=covariance)


def _marks_from_array(
    marks: Any, point: ArrayLike | None, marker: ArrayLike | None
) -> tuple[Marks, int]:
    """Return the marks, and the number of a grid's cells that have none."""
    n_empty = 0
    if point is None:
        try:
            grid = np.asarray(marks, dtype=float)
        except (TypeError, ValueError):
            grid = np.empty(0)
        if grid.ndim != 3 or marker is not None:
            raise InputError("marks must be an array [marker, point, axis], or rows with point=")
        present = ~np.isnan(grid).any(axis=2)
        marker, point = np.add(np.nonzero(present), 1)  # Both are named by number, from 1.
        marks, n_empty = grid[present], int(np.count_nonzero(~present))

    positions = checks.rows("marks", marks)
    points = np.asarray(point).astype(str)
    markers = np.full(len(positions), "") if marker is None else np.asarray(marker).astype(str)
    for name, labels in (("point", points), ("marker", markers)):
        if labels.shape != (len(positions),):
            raise InputError(f"{name} must have one entry for each of the {len(positions)} marks")
    return Marks(positions, points, markers), n_empty


def _control_from_arrays(control: Any, factor: float) -> Control:
    if not isinstance(control, tuple | list) or len(control) != 2:
        raise InputError("control must be a table, or the pair of arrays (surveyed, marked)")
    surveyed, marked = checks.rows("surveyed", control[0]), checks.rows("marked", control[1])
    if surveyed.shape != marked.shape:
        raise InputError(f"surveyed has shape {surveyed.shape}, but marked has {marked.shape}")
    return Control(surveyed * factor, marked * factor, np.arange(len(surveyed)).astype(str))
