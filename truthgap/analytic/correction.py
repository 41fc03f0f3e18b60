"""The real error behind a reported statistic, by exact inversion.

The real error's shape is assumed and its size is solved for, so that together with the truth's
errors it gives the reported value. As in the paper, u is that value.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from truthgap.analytic import paper
from truthgap.analytic.arrays import check_lengths
from truthgap.analytic.assumptions import Assumptions
from truthgap.analytic.inversion import ROUNDING, GeneralInversion, RiceInversion, SolvedSizes
from truthgap.analytic.prediction import MOMENT_ORDERS
from truthgap.model import (
    ByStatistic,
    Distribution,
    FloatArray,
    InputError,
    MapError,
    Result,
    Scenario,
    Site,
    Statistic,
    Table,
    TruthError,
    checks,
)

MAX_MISFIT = 0.05  # what rounding and sampling may do to statistics of a few hundred points
_MISFIT_STEPS = 1024  # The best size is found to one part in this many of the sizes' range.
_SHIFT_LENGTH = "shift_length (--shift-length)"

_STATUSES = ("none", "unique", "two", "range")  # The first three are for 0, 1 and 2 solutions.
_ALL_EXPLAINED = "the truth's error explains all of this"
_REASONS = {
    "unique": None,
    "none": f"{_ALL_EXPLAINED}: no real error of the assumed shape gives a value so low",
    "two": "each of these real errors gives this value, because a real error can cancel some of "
    "the truth's; a second statistic tells them apart",
    "range": "the answer depends on a direction that was not given (the shift's, or the long "
    "axis's), so this is its range over all directions",
}


@dataclass(frozen=True, repr=False, eq=False)
class Correction(Result):
    """The real error behind one validation statistic.

    For arrays of cases, `status` is an array and the numbers are masked arrays, `solutions` and
    `bounds` with one more axis at the end. The paper's answer and the words are then left out.

    Attributes
    ----------
    statistic : str
        The statistic's name.
    validation : float
        Its reported value, which is `real + marking_impact + map_impact`.
    status : {"unique", "two", "range", "none"}
        The kind of answer, which is in `real`, in `solutions`, in `bounds` or nowhere.
    real : float or None
        The real error's statistic, if it is unique.
    solutions : tuple of float
        Every real statistic that gives the reported value, smallest first.
    bounds : (float, float) or None
        The least and the greatest real statistic, if an unknown direction matters.
    map_impact : float or None
        What a perfect map would take off the reported value.
    marking_impact : float or None
        What perfect marking would then take off.
    reason : str or None
        Why the answer is not unique.
    paper : float or None
        The answer of the paper's Algorithm 2 followed by its Algorithm 1.
    paper_reason : str or None
        Why the paper has no answer.
    assumptions : tuple of str
        What was assumed of each error, in sentences.
    doubt : (float, float) or None
        The 95% range that the uncertainty of a measured truth error leaves. Only
        `truthgap correct --truth-error` fills it in.
    """

    statistic: str
    validation: Any
    status: Any
    real: Any
    solutions: Any
    bounds: Any
    map_impact: Any
    marking_impact: Any
    reason: str | None = None
    paper: float | None = None
    paper_reason: str | None = None
    assumptions: tuple[str, ...] = ()
    doubt: tuple[float, float] | None = None

    def tables(self) -> list[Table]:
        """Return the table that is printed: the answer, or for arrays a count of each status."""
        if isinstance(self.status, str):
            return [_tabulate([self], self.assumptions)]
        counts = [(status, int(np.sum(self.status == status))) for status in _STATUSES]
        return [Table(f"Corrections of the {self.statistic}", ("status", "cases"), counts)]


@dataclass(frozen=True, repr=False, eq=False)
class Corrections(Result):
    """Several statistics of one system, each corrected alone, and whether one error fits them all.

    Attributes
    ----------
    corrections : mapping
        The `Correction` of each statistic. Indexing the result itself gives the same.
    status, real, paper : mapping
        Those attributes of each correction, by statistic.
    fits : bool
        Whether `misfit` is at most 5%.
    misfit : float
        The share by which the best size of the assumed shape misses its worst statistic.
    reason : str
        That verdict, in words.
    """

    corrections: ByStatistic[Correction]
    status: ByStatistic[str]
    real: ByStatistic[float | None]
    paper: ByStatistic[float | None]
    fits: bool
    misfit: float
    reason: str

    def __getitem__(self, statistic: str) -> Correction:
        return self.corrections[statistic]

    def tables(self) -> list[Table]:
        """Return the table that is printed, with a row for each statistic."""
        each = list(self.corrections.values())
        return [_tabulate(each, (self.reason, *each[0].assumptions))]


@overload
def correct(
    validation: Mapping[str, float],
    *,
    statistic: str | None = None,
    marking: Distribution | None = None,
    marking_sigma: ArrayLike | None = None,
    shift_length: ArrayLike | None = None,
    shift: ArrayLike | None = None,
    map: MapError | None = None,
    site: Site | None = None,
    axis_ratio: float | None = None,
    direction_deg: float | None = None,
    shape: Distribution | None = None,
    marking_correlation: float = 0.0,
    dim: int | None = None,
) -> Corrections: ...
@overload
def correct(
    validation: ArrayLike,
    *,
    statistic: str | None = None,
    marking: Distribution | None = None,
    marking_sigma: ArrayLike | None = None,
    shift_length: ArrayLike | None = None,
    shift: ArrayLike | None = None,
    map: MapError | None = None,
    site: Site | None = None,
    axis_ratio: float | None = None,
    direction_deg: float | None = None,
    shape: Distribution | None = None,
    marking_correlation: float = 0.0,
    dim: int | None = None,
) -> Correction: ...
def correct(
    validation: ArrayLike | Mapping[str, float],
    *,
    statistic: str | None = None,
    marking: Distribution | None = None,
    marking_sigma: ArrayLike | None = None,
    shift_length: ArrayLike | None = None,
    shift: ArrayLike | None = None,
    map: MapError | None = None,
    site: Site | None = None,
    axis_ratio: float | None = None,
    direction_deg: float | None = None,
    shape: Distribution | None = None,
    marking_correlation: float = 0.0,
    dim: int | None = None,
) -> Correction | Corrections:
    """Find the real error that, scored against an imperfect truth, gave a validation statistic.

    The real error is taken to be an isotropic, centred Gaussian, unless `axis_ratio` or `shape`
    says otherwise. Where an unknown direction matters, the answer is the range over all directions.
    `validation`, `shift_length` and `marking_sigma` broadcast as arrays.

    Parameters
    ----------
    validation : array_like or mapping
        The reported value of `statistic`. Or several, as in `{"median": 2.4, "p95": 8}`, which are
        also checked against each other.
    statistic : str, optional
        `mean` (the default), `rms`, `median` or `pNN`. Leave it out for a mapping.
    marking : Distribution, optional
        The marking error.
    marking_sigma : array_like, optional
        In place of `marking`, the sigma of an isotropic Gaussian marking error.
    shift_length : array_like, optional
        The length of a map shift whose direction is unknown.
    shift : array_like, optional
        A map shift as a vector, marked minus true.
    map : MapError, optional
        In place of `shift`, a map error that may also have a scale and a rotation.
    site : Site, optional
        Where the points lie. A map's scale or rotation needs it.
    axis_ratio : float, optional
        The real error's long sigma over its short ones.
    direction_deg : float, optional
        The direction of that long axis in the XY plane, counter-clockwise from X.
    shape : Distribution, optional
        In place of `axis_ratio`, any error model of which the real error is a multiple.
    marking_correlation : float, default 0
        The correlation between a Gaussian marking error and a Gaussian real error.
    dim : int, optional
        The number of axes that were scored. By default it is that of the other arguments, or 2.

    Returns
    -------
    Correction or Corrections
        `Corrections` if `validation` is a mapping.

    Raises
    ------
    NoFormulaError
        Where `predict` does.

    Examples
    --------
    The paper's example has a mean error of 6, a mean marking error of 3 and a shift of 2.

    >>> from truthgap import Gaussian
    >>> result = correct(6, marking=Gaussian.from_statistic("mean", 3), shift_length=2)
    >>> result.status, round(result.real, 3), round(result.paper, 3)
    ('unique', 4.881, 4.947)
    """
    for model in (shape, marking, map, site):
        if dim is None and isinstance(model, Distribution | MapError | Site):
            dim = model.dim
    dim = checks.dimension(dim, shift=shift)
    # Each case has its own marking sigma and shift length. The truth's error only notes that they
    # are stated, so that it can refuse what contradicts them.
    truth = TruthError.from_options(
        marking=marking,
        per_row=marking_sigma is not None,
        shift=shift,
        map=map,
        shift_length=None if shift_length is None else 0.0,
        dim=dim,
    )
    assumed = Assumptions.from_options(
        truth,
        site=site,
        shape=shape,
        axis_ratio=axis_ratio,
        direction_deg=direction_deg,
        marking_correlation=marking_correlation,
        dim=dim,
    )
    per_case = {
        _SHIFT_LENGTH: 0.0 if shift_length is None else shift_length,
        "marking_sigma": 1.0 if marking_sigma is None else marking_sigma,
    }

    if isinstance(validation, Mapping):
        if statistic is not None:
            raise InputError("a mapping names its own statistics, so leave statistic out")
        length, scale = (checks.number(name, value, 0) for name, value in per_case.items())
        return _correct_several(assumed, validation, length, scale)

    wanted = _check_statistic(assumed, "mean" if statistic is None else statistic)
    given = {"validation": validation, **per_case}
    arrays = {name: checks.array(name, value) for name, value in given.items()}
    u, lengths, scales = check_lengths(**arrays)
    if u.ndim:
        return _correct_arrays(assumed, wanted, u, lengths, scales)
    return _correct_one(assumed, wanted, float(u), float(lengths), float(scales))


def corrector(scenario: Scenario) -> Callable[[Statistic, FloatArray], FloatArray]:
    """Return `correct(...).real` as a function, told all of a scenario but its real error's size.

    It serves parameter studies, and gives NaN where there is not exactly one answer.
    """
    assumed = Assumptions.from_scenario(scenario)
    inversion = assumed.inversion()

    def real(statistic: Statistic, validation: FloatArray) -> FloatArray:
        wanted = _check_statistic(assumed, statistic)
        (u,) = check_lengths(validation=checks.array("validation", validation))
        return _unique_size(inversion.find_sizes(wanted, u)) * inversion.real_statistic(wanted)

    return real


def _check_statistic(assumed: Assumptions, name: str | Statistic) -> Statistic:
    """Parse a statistic, refusing one that is no length, or does not exist for these errors."""
    statistic = Statistic.parse(name)
    if statistic.is_share:
        raise InputError(
            f"{statistic.name} is a share, not a length; correct it as a quantile: "
            "80% within 2, or 20% beyond it, is p80 = 2"
        )
    if statistic.kind in MOMENT_ORDERS:
        missing = assumed.scenario.missing_moment(MOMENT_ORDERS[statistic.kind], validation=True)
        if missing:
            raise InputError(f"{missing}, so correct a quantile instead of the {statistic.name}")
    return statistic


# Arrays of cases ----------------------------------------------------------------------------------


def _correct_arrays(
    assumed: Assumptions,
    statistic: Statistic,
    u: FloatArray,
    shift_length: FloatArray,
    marking_scale: FloatArray,
) -> Correction:
    flat_u, flat_shift = u.ravel(), shift_length.ravel()
    sizes, bounds, without_map = _solve(
        assumed, statistic, flat_u, flat_shift, marking_scale.ravel()
    )
    at_size_one = assumed.inversion().real_statistic(statistic)
    real = at_size_one * _unique_size(sizes)
    solution_count = np.minimum((sizes > 0).sum(axis=0), 2)
    status = np.where(bounds[1] > 0, _STATUSES.index("range"), solution_count)

    # A cause that is absent contributes exactly nothing, rather than a rounding error.
    if not assumed.scenario.marking:
        without_map = real
    if not assumed.scenario.map:
        without_map = np.where(flat_shift > 0, without_map, flat_u)
    marking_impact = (without_map if assumed.scenario.marking else real) - real

    def masked(values: FloatArray) -> np.ma.MaskedArray[Any, Any]:
        shaped = values.T.reshape(u.shape + values.shape[:-1])
        return np.ma.masked_array(shaped, mask=np.isnan(shaped), fill_value=np.nan)

    return Correction(
        statistic=statistic.name,
        validation=u.copy(),
        status=np.take(_STATUSES, status).reshape(u.shape),
        real=masked(real),
        solutions=masked(at_size_one * sizes),
        bounds=masked(at_size_one * bounds),
        map_impact=masked(np.where(solution_count == 1, flat_u - without_map, np.nan)),
        marking_impact=masked(marking_impact),
    )


def _solve(
    assumed: Assumptions,
    statistic: Statistic,
    u: FloatArray,
    shift_length: FloatArray,
    marking_scale: FloatArray,
) -> SolvedSizes:
    """Find the sizes of the real error in every case: by table if possible, or else by search."""
    if inversion := assumed.rice_inversion(shift_length, marking_scale):
        return inversion.solve(statistic, u)
    # Cases that share a truth share one search. NumPy groups complex numbers faster than rows.
    truths, group = np.unique(shift_length + 1j * marking_scale, return_inverse=True)
    sizes = np.full((1, len(u)), np.nan)
    bounds, without_map = np.empty((2, len(u))), np.empty(len(u))
    for index, truth in enumerate(truths.tolist()):
        cases = group == index
        of_group = assumed.inversion(shift_length=truth.real, marking_scale=truth.imag)
        solved = of_group.solve(statistic, u[cases])
        extra_rows = len(solved.sizes) - len(sizes)
        if extra_rows > 0:
            sizes = np.pad(sizes, ((0, extra_rows), (0, 0)), constant_values=np.nan)
        sizes[: len(solved.sizes), cases], bounds[:, cases], without_map[cases] = solved
    return SolvedSizes(sizes, bounds, without_map)


def _unique_size(sizes: FloatArray) -> FloatArray:
    """Return each case's solution if it has exactly one, and otherwise NaN."""
    return np.where((sizes > 0).sum(axis=0) == 1, sizes[0], np.nan)


# One case, with the paper's answer and the words --------------------------------------------------


def _correct_one(
    assumed: Assumptions, statistic: Statistic, u: float, shift_length: float, marking_scale: float
) -> Correction:
    case = _correct_arrays(
        assumed, statistic, np.array([u]), np.array([shift_length]), np.array([marking_scale])
    )
    status, bounds = case.status.item(), tuple(case.bounds.compressed().tolist()) or None
    reason = _REASONS[status]
    if bounds and bounds[0] == 0:
        reason = f"{reason}; in some directions {_ALL_EXPLAINED}"
    by_paper, paper_reason = _paper_answer(assumed, statistic, u, shift_length, marking_scale)
    return replace(
        case,
        validation=u,
        status=status,
        real=case.real.tolist()[0],
        solutions=tuple(case.solutions.compressed().tolist()),
        bounds=bounds,
        map_impact=case.map_impact.tolist()[0],
        marking_impact=case.marking_impact.tolist()[0],
        reason=reason,
        paper=by_paper,
        paper_reason=paper_reason,
        assumptions=assumed.in_words(shift_length, marking_scale),
    )


def _paper_answer(
    assumed: Assumptions, statistic: Statistic, u: float, shift_length: float, marking_scale: float
) -> tuple[float | None, str | None]:
    """Return the answer of the paper's algorithms, which ignore shape, or why there is none."""
    shift = shift_length + assumed.known_shift_length
    reason = paper.why_not_applicable(
        statistic, dim=assumed.scenario.dim, shift=shift, distorts=assumed.distorts
    )
    if reason:
        return None, reason
    marking = assumed.inversion(shift_length, marking_scale).marking_statistic(statistic)
    real = float(paper.both_algorithms(np.array(u), marking, shift, statistic.name))
    # Algorithm 1's square root would turn a difference of rounding into an answer.
    if real > math.sqrt(2 * ROUNDING) * marking:
        return real, None
    return None, "the paper's algorithms need a value above the truth's error"


# Several statistics of one system -----------------------------------------------------------------


def _correct_several(
    assumed: Assumptions, reported: Mapping[str, float], shift_length: float, marking_scale: float
) -> Corrections:
    by_name = {_check_statistic(assumed, name).name: u for name, u in reported.items()}
    if len(Statistic.parse_all(by_name)) < len(reported):
        raise InputError(f"give each statistic once, not {', '.join(reported)}")
    corrections = {}
    for name, value in by_name.items():
        statistic, u = Statistic.parse(name), checks.number(name, value, checks.SMALLEST)
        corrections[name] = _correct_one(assumed, statistic, u, shift_length, marking_scale)

    misfit = _misfit(assumed.inversion(shift_length, marking_scale), corrections)
    fits, shape = misfit <= MAX_MISFIT, assumed.shape_in_words()
    if fits:
        verdict = f"One {shape} fits these statistics, to within {misfit:.1%}."
    else:
        verdict = (
            f"No {shape} fits these statistics: the best misses by {misfit:.0%}. The real error "
            "has another shape, or the sample was small, so take each correction as rough."
        )
    return Corrections(
        corrections=ByStatistic(corrections),
        status=ByStatistic({name: each.status for name, each in corrections.items()}),
        real=ByStatistic({name: each.real for name, each in corrections.items()}),
        paper=ByStatistic({name: each.paper for name, each in corrections.items()}),
        fits=fits,
        misfit=misfit,
        reason=verdict,
    )


def _misfit(
    inversion: RiceInversion | GeneralInversion, corrections: Mapping[str, Correction]
) -> float:
    """Return the share by which the best size misses its worst statistic.

    This is judged on the reported values, and not on how far apart the solved sizes are. Where the
    truth's error is nearly all of a value, the solved size magnifies that value's rounding.
    """
    statistics = Statistic.parse_all(corrections)

    def worst_miss(sizes: FloatArray) -> FloatArray:
        misses = [np.zeros_like(sizes)]
        for statistic in statistics:
            low, high = inversion.validation_bounds(statistic, sizes)
            u = corrections[statistic.name].validation
            misses += [low / u - 1, 1 - high / u]
        worst: FloatArray = np.max(misses, axis=0)
        return worst

    solved = []
    for statistic in statistics:
        correction = corrections[statistic.name]
        reals = correction.bounds or correction.solutions or (0.0,)
        solved += [real / inversion.real_statistic(statistic) for real in reals]
    smallest, largest = min(solved), max(solved)

    if isinstance(inversion, RiceInversion):
        # Trying every step in one vectorised call takes far less time than importing a minimizer.
        between = worst_miss(np.linspace(smallest, largest, _MISFIT_STEPS + 1)).min()
    else:
        from scipy.optimize import minimize_scalar  # slow to import

        between = minimize_scalar(
            lambda size: worst_miss(np.array([size]))[0],
            bounds=(smallest, largest),
            method="bounded",
            options={"xatol": (largest - smallest) / _MISFIT_STEPS},
        ).fun
    return float(min(between, worst_miss(np.array(solved)).min()))


# The printed table --------------------------------------------------------------------------------


def _tabulate(corrections: list[Correction], remarks: tuple[str, ...]) -> Table:
    columns = ("statistic", "validation", "from map", "from marking", "real", "paper's answer")
    rows = [
        (c.statistic, c.validation, c.map_impact, c.marking_impact, _format_real(c), c.paper)
        for c in corrections
    ]
    notes = [f"{c.statistic}: {c.reason}." for c in corrections if c.reason]
    notes += [f"{c.statistic}: {c.paper_reason}." for c in corrections if c.paper_reason]
    return Table("The real error, by exact inversion", columns, rows, [*notes, *remarks])


def _format_real(correction: Correction) -> str:
    if correction.bounds:
        text = "{:.5g} to {:.5g}".format(*correction.bounds)
    else:
        text = " or ".join(f"{solution:.5g}" for solution in correction.solutions) or "no solution"
    if correction.doubt:
        text += " [{:.4g}, {:.4g}]".format(*correction.doubt)
    return text
