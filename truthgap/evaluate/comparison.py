"""`compare`: whether one system is really better than another."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from truthgap._threads import serial_blas
from truthgap.evaluate.correction import correct, real_values
from truthgap.evaluate.difference import Difference, PairedRows, holm, unpaired_difference
from truthgap.evaluate.errors import Errors, ErrorSource
from truthgap.evaluate.real_error import correction_in_words, estimate_real_error
from truthgap.evaluate.results import (
    CLEARLY_LESS_AVAILABLE,
    Comparison,
    Contrast,
    Standing,
    Verdict,
    dropped_in_words,
)
from truthgap.evaluate.scoring import check_truth_fits, prepare
from truthgap.evaluate.shift import resolve_shift, shift_in_words
from truthgap.evaluate.summary import ErrorStatistics, Settings, extend_interval, observe, summarize
from truthgap.inference import Sample, add_uncertainties
from truthgap.io.files import AnyPath, naming
from truthgap.model import (
    CONFIDENCE,
    DEFAULT_STATISTICS,
    ByStatistic,
    Distribution,
    FloatArray,
    InputError,
    MapError,
    Statistic,
    TruthError,
)
from truthgap.pairing import Pairs

MAX_SYSTEMS = 30
# Systems are compared at the same rows if those are this share of the sparsest system's. Otherwise
# a row counts if each other system has one within this many of its own steps.
_SAME_ROWS, _NEAR_STEPS = 0.5, 2

Differences = dict[tuple[str, str], dict[str, Difference]]
"""By the two systems' names, and then by statistic."""


@serial_blas()
def compare(
    reference: Any,
    *estimates: Any,
    marking: Distribution | None = None,
    marking_sigma: str | ArrayLike | None = None,
    marking_doubt: float = 0.0,
    marking_time: float | None = None,
    shift: ArrayLike | None = None,
    shift_length: float | None = None,
    max_bias: float | None = None,
    map: MapError | None = None,
    truth_error: TruthError | None = None,
    align: str = "none",
    time: ArrayLike | None = None,
    point_id: str | ArrayLike | None = None,
    key: str | Sequence[str] | None = None,
    time_offset: float | str | None = None,
    reference_times: AnyPath | None = None,
    axes: str | None = None,
    up: str | None = None,
    frame: str | None = None,
    heights: str | None = None,
    zeros: str | None = None,
    floor_penalty: float = 0.0,
    statistics: str | Iterable[str | Statistic] = DEFAULT_STATISTICS,
    primary: str | None = None,
    confidence: float = CONFIDENCE,
    quantile_method: str = "hazen",
    seed: int = 0,
) -> Comparison:
    """Compare systems against one reference, before and after its own error is taken out.

    Systems are aligned and scored only where all of them have an answer. On those rows, each system
    gets the values and intervals that `positions` would give it. No system is called better than
    one whose availability is clearly higher.

    Parameters
    ----------
    reference : array_like of shape (n, d), DataFrame, path, Track or mapping
        The ground truth. Given alone, it maps each system's name to its `Pairs` or `Errors`.
    *estimates : array_like of shape (n, d), DataFrame, path or Track
        Two to 30 systems' positions, or one mapping from names to them. Files go by their names,
        and other input by A, B and so on.
    marking, marking_sigma, marking_doubt, marking_time
        The truth's marking error, as in `positions`.
    shift, shift_length, max_bias, map, truth_error
        The truth's map error, or all of its error, as in `positions`.
    key, time, time_offset, reference_times, up, frame, heights, zeros
        How rows are paired, as in `positions`.
    align, point_id, axes, floor_penalty
        How errors are measured, as in `positions`.
    statistics : str or iterable of str, default ("mean", "median", "p95")
        Any of mean, median, rms, pNN, within:R and beyond:R.
    primary : str, optional
        The one statistic that decides the verdicts. By default it is the first.
    confidence : float, default 0.95
        The intervals' level. A verdict needs a p-value below 1 less this.
    quantile_method : str, default "hazen"
        Any of `numpy.quantile`'s methods.
    seed : int, default 0
        For the correction of an elliptical marking error.

    Returns
    -------
    Comparison

    References
    ----------
    S. Holm, "A simple sequentially rejective multiple test procedure", Scandinavian Journal of
    Statistics 6, 1979.

    Examples
    --------
    >>> result = compare("examples/reference.csv", "examples/wifi.csv", "examples/ble.csv")
    >>> result.validation.ranking
    ('ble.csv', 'wifi.csv')
    >>> result.contrasts[0].verdict
    'worse'
    """
    asked = Statistic.parse_all(statistics)
    decisive = Statistic.parse(primary or asked[0])
    settings = Settings.from_options(
        [*asked, decisive],
        intervals=True,
        confidence=confidence,
        quantile_method=quantile_method,
        seed=seed,
    )
    pairing = {
        "key": key,
        "time": time,
        "time_offset": time_offset,
        "reference_times": reference_times,
        "sigma": marking_sigma,
        "axes": axes,
        "up": up,
        "frame": frame,
        "heights": heights,
        "zeros": zeros,
    }
    whole = {}
    for name, sides in _name_systems(reference, estimates).items():
        with naming(name):
            whole[name], _ = prepare(
                *sides,
                pairing,
                settings,
                point_id=point_id,
                align=align,
                floor_penalty=floor_penalty,
            )
    sources, where = _keep_common_rows(whole)
    availability = _availabilities(whole)
    first = next(iter(sources.values()))
    truth = TruthError.from_options(
        truth_error=truth_error,
        marking=marking,
        per_row=first.errors.sigma is not None,
        marking_doubt=marking_doubt,
        marking_time=marking_time,
        shift=shift,
        map=map,
        shift_length=shift_length,
        max_bias=max_bias,
        dim=first.errors.dim,
        unit=first.errors.unit,
    )
    check_truth_fits(first, truth)
    paired = _pair_systems(sources)
    steps = [*_steps(sources), where]

    observed = {name: observe(source, settings) for name, source in sources.items()}
    seen = {name: summarize(sample, settings) for name, sample in observed.items()}
    differences = _differences(seen, paired, settings)
    validation = _rank(
        seen, differences, decisive, settings.confidence, availability, list(sources)
    )

    real = None
    if truth.is_stated:
        corrected, differences, on_systems = _correct_all(
            sources, observed, paired, truth, settings
        )
        real = _rank(
            corrected, differences, decisive, settings.confidence, availability, validation.ranking
        )
        steps += correction_in_words(first, truth)
        steps += filter(None, [truth.unit_in_words(first.errors.unit)])
        steps += on_systems
    all_pairs = {name: each.rows for name, each in sources.items() if isinstance(each.rows, Pairs)}
    return Comparison(
        validation=validation,
        real=real,
        primary=decisive.name,
        reversals=tuple(
            (better, worse)
            for better, worse in combinations(real.ranking if real else (), 2)
            if validation.ranking.index(better) > validation.ranking.index(worse)
        ),
        n_pairs={name: len(source.errors) for name, source in sources.items()},
        availability=availability,
        longest_outage={name: pairs.longest_outage for name, pairs in all_pairs.items()},
        outage_unit={name: pairs.outage_unit for name, pairs in all_pairs.items()},
        time_offset={name: pairs.time_offset for name, pairs in all_pairs.items()},
        rows={name: pairs.rows for name, pairs in all_pairs.items()},
        dropped={name: pairs.dropped for name, pairs in all_pairs.items()},
        axes=first.axes_name,
        unit=first.errors.unit,
        confidence=settings.confidence,
        steps=tuple(dict.fromkeys(steps)),
    )


def names_of(estimates: Sequence[Any]) -> list[str]:
    """Return a name for each system: its file's name or path, or else A, B and so on."""
    _check_count(len(estimates))
    if not all(isinstance(each, str | os.PathLike) for each in estimates):
        return [*ascii_uppercase, *map(str, range(27, MAX_SYSTEMS + 1))][: len(estimates)]
    for names in ([Path(each).name for each in estimates], list(map(str, estimates))):
        if len(set(names)) == len(names):
            return names
    raise InputError("an estimate is given twice")


def _check_count(count: int) -> None:
    if not 2 <= count <= MAX_SYSTEMS:
        raise InputError(f"give 2 to {MAX_SYSTEMS} systems to compare, not {count}")


def _name_systems(reference: Any, estimates: Sequence[Any]) -> dict[str, tuple[Any, Any]]:
    """Return each system's arguments to `prepare`, by its name."""
    if isinstance(reference, Pairs | Errors):
        raise InputError("give each system's Pairs or Errors in one mapping, by the system's name")
    if not estimates and isinstance(reference, Mapping):
        if not all(isinstance(each, Pairs | Errors) for each in reference.values()):
            raise InputError("the reference is missing: give it first, and then the estimates")
        named, sides = reference, [(each, None) for each in reference.values()]
    elif len(estimates) == 1 and isinstance(estimates[0], Mapping):
        named, sides = estimates[0], [(reference, each) for each in estimates[0].values()]
    else:
        return dict(zip(names_of(estimates), ((reference, e) for e in estimates), strict=True))
    _check_count(len(sides))
    return dict(zip(map(str, named), sides, strict=True))


def _keep_common_rows(sources: Mapping[str, ErrorSource]) -> tuple[dict[str, ErrorSource], str]:
    """Keep the rows where all systems answer, so that skipping hard rows gains nothing."""
    kinds = {(source.errors.dim, source.axes_name) for source in sources.values()}
    if len(kinds) > 1:
        scored = " and ".join(sorted(name for _, name in kinds))
        raise InputError(f"the systems' errors are {scored}; choose the axes for all (--axes)")
    if len(units := {source.errors.unit for source in sources.values()} - {None}) > 1:
        raise InputError(
            f"the systems' errors are in {' and '.join(sorted(map(str, units)))}; convert them to "
            "one unit"
        )
    places = [source.along for source in sources.values()]
    _check_comparable([source.rows for source in sources.values()])

    common = reduce(np.intersect1d, places)
    if len(common) >= _SAME_ROWS * min(len(np.unique(each)) for each in places):
        kept = [np.isin(each, common) for each in places]
        sentence = "Compared where every system has a pair"
    else:
        kept = [np.all([_is_near(each, other) for other in places], axis=0) for each in places]
        sentence = "Compared over the times that every system covers, as their timestamps differ"
    if not all(rows.any() for rows in kept):
        least = min(sources, key=lambda name: sources[name].availability)
        raise InputError(
            "the systems cover no stretch of the reference in common; compare them without "
            f"{least}, which answers least often"
        )

    result, left_out = {}, []
    for (name, source), rows in zip(sources.items(), kept, strict=True):
        result[name] = source if rows.all() else source.restrict(np.flatnonzero(rows))
        if not rows.all():
            left_out.append(f"{np.count_nonzero(~rows):,} of {name}")
    if left_out:
        sentence += f", which leaves out {', '.join(left_out)}"
    return result, f"{sentence}."


def _availabilities(sources: Mapping[str, ErrorSource]) -> dict[str, float]:
    """Return each system's availability. A static point is there for as long as any log runs."""
    shares = {name: source.availability for name, source in sources.items()}
    spans = {}
    for name, source in sources.items():
        pairs = source.rows
        if (
            isinstance(pairs, Pairs)
            and pairs.time is not None
            and next(iter(pairs.rows.values())).read == 1
        ):
            spans[name] = pairs.time.min(), pairs.time.max()
    if len(spans) == len(sources) and (whole := np.ptp(list(spans.values()))):
        return {name: share * float(np.ptp(spans[name]) / whole) for name, share in shares.items()}
    return shares


def _check_comparable(systems: Sequence[Pairs | Errors]) -> None:
    """Refuse errors that are given directly, unless it is plain which of their rows go together."""
    direct = [each for each in systems if isinstance(each, Errors)]
    if direct and len(direct) < len(systems):
        raise InputError("give all systems as Errors, or none")
    if all(each.time is not None and each.key is None for each in direct):
        return
    first = direct[0]
    for each in direct:
        columns = (each.key, first.key), (each.time, first.time)
        if len(each) != len(first) or not all(
            np.array_equal(np.asarray(a), np.asarray(b)) for a, b in columns
        ):
            raise InputError(
                "Errors with keys, or without times, are compared row by row. So all systems must "
                "have equally many, with the same keys and times"
            )


def _is_near(times: FloatArray, others: FloatArray) -> NDArray[np.bool_]:
    """Return whether each time lies near one of the others."""
    others = np.unique(others)
    window = _NEAR_STEPS * np.median(np.diff(others)) if len(others) > 1 else 0
    return others.searchsorted(times + window, "right") > others.searchsorted(times - window)


def _correct_all(
    sources: Mapping[str, ErrorSource],
    observed: Mapping[str, Sample],
    paired: Mapping[tuple[str, str], PairedRows],
    truth: TruthError,
    settings: Settings,
) -> tuple[dict[str, ErrorStatistics], Differences, list[str]]:
    """Correct each system as `positions` does, and find the differences between them.

    The last result has the sentences on what each system's data show of the marks and the shift.
    """
    reals, steps = {}, []
    for name, source in sources.items():
        reals[name] = real = estimate_real_error(source, observed[name], truth, settings)
        assumed = shift_in_words(real.log.unwarped, truth, settings)
        steps += [f"{name}: {sentence}" for sentence in (*real.log.findings, *real.findings)]
        steps += [*assumed[:1], *(f"{name}: {sentence}" for sentence in assumed[1:])]
    corrected = {name: real.statistics for name, real in reals.items()}
    used = {name: real.source for name, real in reals.items()}
    if any(real.source is not real.log.unwarped for real in reals.values()):
        paired = _pair_systems(used)  # Only the rows near landmarks are left.
    likeliest, *others = resolve_shift(list(used.values()), truth, settings)
    if likeliest is truth:
        as_fitted = {name: real.as_fitted for name, real in reals.items()}
        differences = _differences(as_fitted, paired, settings)
        if truth.warp:
            differences = _move_all(differences, corrected, {})
        return corrected, differences, steps

    # A shift of unknown direction is the same for all systems. So each difference is estimated in
    # one direction, and its interval is then moved to the value that it has in each of the others.
    in_likeliest, in_others = {}, {}
    for name, real in reals.items():
        centre, *ends = (replace(real.truth, map=each.map) for each in (likeliest, *others))
        in_likeliest[name] = correct(real.source, real.observed, [centre], settings)
        values = [real_values(real.source, real.observed, end, settings) for end in ends]
        in_others[name] = np.reshape(values, (len(others), len(settings.statistics)))
    differences = _differences(in_likeliest, paired, settings)
    return corrected, _move_all(differences, corrected, in_others), steps


def _move_all(
    differences: Differences,
    corrected: Mapping[str, ErrorStatistics],
    in_others: Mapping[str, FloatArray],
) -> Differences:
    """Move each difference to that of the systems' own values, and keep its interval covered.

    It is also moved over any other values that the systems may have, indexed [case, statistic].
    """
    moved: Differences = {names: {} for names in differences}
    for (a, b), by_statistic in differences.items():
        for k, (name, (found, df)) in enumerate(by_statistic.items()):
            own = corrected[a].estimates[name], corrected[b].estimates[name]
            if found.value is None or own[0].value is None or own[1].value is None:
                moved[a, b][name] = Difference(unpaired_difference(*own))
                continue
            value = own[0].value - own[1].value
            others = in_others[a][:, k] - in_others[b][:, k] if in_others else np.empty(0)
            moves = np.append(others, value) - found.value
            low, high = found.low + float(moves.min()), found.high + float(moves.max())
            extended = replace(extend_interval(found, low, high), value=value)
            moved[a, b][name] = Difference(extended, df)
    return moved


def _pair_systems(sources: Mapping[str, ErrorSource]) -> dict[tuple[str, str], PairedRows]:
    return {(a, b): PairedRows(sources[a], sources[b]) for a, b in combinations(sources, 2)}


def _differences(
    systems: Mapping[str, ErrorStatistics],
    paired: Mapping[tuple[str, str], PairedRows],
    settings: Settings,
) -> Differences:
    """Return the difference in each statistic, for each pair of systems."""
    found: Differences = {}
    for names, rows in paired.items():
        a, b = (systems[name] for name in names)
        found[names] = {}
        for k, statistic in enumerate(settings.statistics):
            name = statistic.name
            alike = a.is_paired and b.is_paired and a.alternatives.shape == b.alternatives.shape
            if not (a.sample and b.sample and alike):
                unpaired = unpaired_difference(a.estimates[name], b.estimates[name])
                found[names][name] = Difference(unpaired)
                continue
            estimate, df = rows.difference(statistic, a.sample, b.sample)
            if len(a.alternatives):
                # Both meet the same truth, so uncertainty about it acts on both, and often cancels.
                ends = (a.alternatives - b.alternatives)[..., k].tolist()
                estimate = add_uncertainties(estimate, ends, minimum=-math.inf)
            found[names][name] = Difference(estimate, df)
    return found


def _rank(
    systems: Mapping[str, ErrorStatistics],
    differences: Differences,
    decisive: Statistic,
    confidence: float,
    availability: Mapping[str, float],
    order: Sequence[str],
) -> Standing:
    """Rank the systems, and give a verdict on each pair. `order` settles ties."""
    sign = -1 if decisive.kind == "within" else 1  # Of all others, less is better.

    def sort_key(name: str) -> float:
        found = systems[name].estimates[decisive.name]
        if found.value is None:  # An unresolved error is ranked by the best that it can be.
            return min(sign * found.low, sign * found.high)
        return sign * found.value

    p_values = holm([each[decisive.name].p_value(confidence) for each in differences.values()])
    contrasts = []
    for (names, by_statistic), p_value in zip(differences.items(), p_values, strict=True):
        verdict: Verdict = "cannot tell"
        if p_value < 1 - confidence:
            verdict = "better" if sign * by_statistic[decisive.name].middle < 0 else "worse"
            winner, loser = names if verdict == "better" else names[::-1]
            if availability[winner] < availability[loser] - CLEARLY_LESS_AVAILABLE:
                verdict = "cannot tell"
        estimates = ByStatistic({name: each.estimate for name, each in by_statistic.items()})
        contrasts.append(Contrast(*names, estimates, p_value, verdict))
    by_system = {name: each.estimates for name, each in systems.items()}
    floor = max(availability.values()) - CLEARLY_LESS_AVAILABLE
    ranking = sorted(order, key=lambda name: (availability[name] < floor, sort_key(name)))
    return Standing(tuple(ranking), by_system, tuple(contrasts))


def _steps(sources: Mapping[str, ErrorSource]) -> Iterator[str]:
    """Say how each system was read, paired and aligned."""
    for name, source in sources.items():
        if isinstance(source.rows, Pairs):
            yield from source.rows.steps
            sentence = source.alignment().sentence
            yield sentence if source.align == "none" else f"{name}: {sentence}"
            yield from (f"{name}: {each}" for each in dropped_in_words(source.rows.dropped))
