"""`positions`: the validation error of estimated positions, and the real error behind it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from truthgap._threads import Progress, serial_blas
from truthgap.evaluate.errors import Errors, ErrorSource, number_labels
from truthgap.evaluate.paper_answer import correct_by_paper
from truthgap.evaluate.real_error import (
    RealError,
    correction_in_words,
    estimate_real_error,
    real_error_of_group,
)
from truthgap.evaluate.requirement import (
    MIN_AVAILABILITY,
    AvailabilityRequirement,
    Requirement,
    parse_requirements,
)
from truthgap.evaluate.results import Evaluation
from truthgap.evaluate.shift import shift_in_words
from truthgap.evaluate.summary import Settings, observe, summarize
from truthgap.inference import Dependence, Sample
from truthgap.inference.neighbours import SmoothedSample
from truthgap.io.files import AnyPath
from truthgap.model import (
    CONFIDENCE,
    DEFAULT_STATISTICS,
    ByStatistic,
    Distribution,
    Estimate,
    InputError,
    IntArray,
    MapError,
    Statistic,
    TruthError,
    checks,
)
from truthgap.pairing import Pairs, check_axes, check_one_frame, pair
from truthgap.pairing.alignment import KINDS, typical_length

MAX_GROUPS = 1000
_FAR_ORIGIN = 10  # From this many times a site's size away, 0, 0 is no corner of its map.
_MEAN, _SAME_FLOOR = Statistic.parse("mean"), Statistic.parse("within:0.5")


@serial_blas()
def positions(
    reference: Any,
    estimate: Any = None,
    *,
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
    by: str | ArrayLike | None = None,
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
    require: str | Iterable[str] = (),
    intervals: bool = True,
    confidence: float = CONFIDENCE,
    quantile_method: str = "hazen",
    seed: int = 0,
    progress: Progress | None = None,
) -> Evaluation:
    """Score estimated positions against a reference, and take the reference's own error out.

    Parameters
    ----------
    reference : array_like of shape (n, d), DataFrame, path, Track, Pairs or Errors
        The ground truth. Given alone, it is a table that holds both sides, what `pair` returns, or
        the error vectors themselves.
    estimate : array_like of shape (n, d), DataFrame, path or Track, optional
        The system's positions.
    marking : Distribution, optional
        The random error of each mark of the truth, such as `Gaussian(0.5)`.
    marking_sigma : str or array_like of shape (n,), optional
        In place of `marking`: each row's own sigma, or the column that holds it.
    marking_doubt : float, default 0
        With 95% confidence, the marking error's size is right within a factor of 1 plus this.
    marking_time : float, optional
        The seconds for which the marking error lingers: marks dt apart have the correlation
        exp(-dt / marking_time). By default the marks are independent, as with 0, unless the data
        are too smooth for that; the intervals then span the times that the data allow.
    shift : array_like of shape (d,), optional
        The map's shift: marked minus true position.
    shift_length : float, optional
        The length of a shift whose direction is unknown. The values take it along the mean error,
        which is the best case, and the intervals span every direction.
    max_bias : float, optional
        A bound on the system's own bias, which rules some of those directions out.
    map : MapError, optional
        The map's shift, scale and rotation.
    truth_error : TruthError, optional
        What `calibrate` measured. The options above may add a part that it lacks.
    align : {"none", "shift", "rigid", "similarity"}, default "none"
        Fit the estimate to the reference first. This hides any bias.
    time : array_like of shape (n,), optional
        The rows' times, for positions that have none. Otherwise the rows are taken to be in the
        order in which they were measured.
    point_id : str or array_like of shape (n,), optional
        Each row's point, or the column that names it. Visits to one point count for less.
    by : str or array_like of shape (n,), optional
        Each row's group, or the column that names it. Each group is also scored alone.
        `estimate.NAME` and `reference.NAME` choose a side.
    key : str or sequence of str, optional
        Columns such as a trial, a device or a point. Rows pair only within one key.
    time_offset : float or "auto", optional
        Seconds to add to the estimate's times, or "auto" to estimate them. If it is left out, an
        offset of a second or more that explains most of the error is refused; 0 accepts it.
    reference_times : path, optional
        A file with the time of each of the reference's poses, as KITTI has.
    axes : {"horizontal", "vertical", "3d"}, optional
        The error to score. By default, all columns of arrays and pose files, and otherwise the
        horizontal.
    up : {"x", "y", "z"}, optional
        The vertical axis. By default it is z, or y for KITTI.
    frame, heights, zeros : str, optional
        These settle input that has two readings, as in `pair`. A refusal names the one to give.
    floor_penalty : float, default 0
        What is added to an error for each floor that it misses by.
    statistics : str or iterable of str, default ("mean", "median", "p95")
        Any of mean, median, rms, pNN, within:R and beyond:R.
    require : str or iterable of str, optional
        Limits to judge, such as "real.p95<=5" or "availability>=90%". A limit on the error also
        requires 95% availability, unless another share is required.
    intervals : bool, default True
        Whether to give confidence intervals.
    confidence : float, default 0.95
        Their level.
    quantile_method : str, default "hazen"
        Any of `numpy.quantile`'s methods.
    seed : int, default 0
        For the correction of an elliptical marking error.
    progress : callable, optional
        Called with the number of groups done, and the number in all.

    Returns
    -------
    Evaluation

    Raises
    ------
    InputError
        If the input is unreadable or ambiguous, or the options contradict each other.

    References
    ----------
    C. Gu, A. Shokry and M. Youssef, "The Effect of Ground Truth Accuracy on the Evaluation of
    Localization Systems", arXiv:2106.13614.

    B. Efron, "Empirical Bayes deconvolution estimates", Biometrika 103, 2016.

    Examples
    --------
    >>> from truthgap import Gaussian
    >>> files = "examples/reference.csv", "examples/wifi.csv"
    >>> result = positions(*files, marking=Gaussian(0.5), shift=(0.4, -0.3))
    >>> print(result.validation["mean"])
    1.706 [1.630, 1.788]
    >>> print(result.real["mean"])
    1.523 [1.435, 1.614]
    """
    requirements = parse_requirements(require)
    on_errors = [each for each in requirements if isinstance(each, Requirement)]
    settings = Settings.from_options(
        [*Statistic.parse_all(statistics), *(each.statistic for each in on_errors)],
        intervals=intervals,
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
    source, group_of_row = prepare(
        reference,
        estimate,
        pairing,
        settings,
        point_id=point_id,
        by=by,
        align=align,
        floor_penalty=floor_penalty,
    )
    truth = TruthError.from_options(
        truth_error=truth_error,
        marking=marking,
        per_row=source.errors.sigma is not None,
        marking_doubt=marking_doubt,
        marking_time=marking_time,
        shift=shift,
        map=map,
        shift_length=shift_length,
        max_bias=max_bias,
        dim=source.errors.dim,
        unit=source.errors.unit,
    )
    check_truth_fits(source, truth)
    if not truth.is_stated and any(each.error == "real" for each in requirements):
        raise InputError(
            "a requirement on the real error needs the truth's error; state that, "
            "or put the requirement on the validation error"
        )
    group_name = by if isinstance(by, str) else "group"
    rows_of_group = {} if group_of_row is None else _split(group_of_row, group_name)

    observed, real = observe(source, settings), None
    if truth.is_stated:
        real = estimate_real_error(source, observed, truth, settings)
        source = real.log.source
    result = _score(source, observed, real, settings)
    by_label = source.rows.label_availability if isinstance(source.rows, Pairs) else {}
    availabilities = {} if by is None else by_label.get(by if isinstance(by, str) else "by", {})
    groups = {}
    for label, rows in rows_of_group.items():
        group = source.take(rows)
        seen = observe(group, settings)
        of_group = real_error_of_group(real.log, rows, group, seen, settings) if real else None
        scored = _score(group, seen, of_group, settings)
        groups[label] = replace(scored, availability=availabilities.get(label))
        if progress:
            progress(len(groups), len(rows_of_group))
    return replace(
        _with_account(result, source),
        requirements=_judge(requirements, result, source.availability),
        by=group_name if groups else None,
        groups=groups,
        silent_groups=tuple(
            label for label, share in availabilities.items() if not share and label not in groups
        ),
        steps=tuple(_steps(source, truth, real, settings)),
    )


def prepare(
    reference: Any,
    estimate: Any,
    pairing: Mapping[str, Any],
    settings: Settings,
    *,
    point_id: str | ArrayLike | None,
    by: str | ArrayLike | None = None,
    align: str,
    floor_penalty: float,
) -> tuple[ErrorSource, NDArray[Any] | None]:
    """Pair the input unless it is paired already, and return it with each row's group.

    `pairing` holds keywords for `pair`.
    """
    floor_penalty = checks.number("floor_penalty (--floor-penalty)", floor_penalty, 0)
    if align not in KINDS:
        raise InputError(f"align (--align) must be one of {', '.join(KINDS)}, not {align!r}")
    given = [name for name, value in {"estimate": estimate, **pairing}.items() if value is not None]
    if isinstance(reference, Errors):
        if given or point_id is not None:
            raise InputError(
                f"these are errors already, so {(*given, 'point_id')[0]} does not apply; Errors "
                "takes their times, keys, points and sigmas"
            )
        return ErrorSource(reference, align, floor_penalty), _groups_of_errors(reference, by)

    columns = {
        role: each for role, each in [("point_id", point_id), ("by", by)] if each is not None
    }
    names = {role: column for role, column in columns.items() if isinstance(column, str)}
    values = {role: column for role, column in columns.items() if role not in names}
    if names and values:
        raise InputError("give point_id and by both as names of columns, or both as values")
    if not isinstance(reference, Pairs):
        pairs = pair(
            reference,
            estimate,
            **pairing,
            labels=values or tuple(names.values()),
            align=align,
            require_floors=floor_penalty > 0,
            confidence=settings.confidence,
        )
    elif given or values:
        raise InputError(f"these rows are paired already: give {(*given, *values)[0]} to pair()")
    else:
        pairs = reference
    for name in names.values():
        if name not in pairs.labels:
            raise InputError(f"the pairs lack the column {name!r}; ask pair() for it in labels")
    if not pairs.frame_is_stated:
        if pairs.key is not None:
            check_one_frame(pairs.reference, pairs.estimate, pairs.key, align)
        check_axes(pairs.reference, pairs.estimate, align)

    point_label = names.get("point_id", "point_id" if "point_id" in pairs.labels else None)
    groups = None if by is None else pairs.labels[names.get("by", "by")]
    return ErrorSource(pairs, align, floor_penalty, point_label), groups


def check_truth_fits(source: ErrorSource, truth: TruthError) -> None:
    """Refuse a truth error that these rows cannot have as it is stated."""
    if truth.per_row and source.errors.sigma is None:
        raise InputError("this truth error is for rows that have a sigma each; give marking_sigma")
    map, pairs = truth.map, source.rows
    is_calibrated = bool(map and map.distorts) and truth.map_covariance is not None
    needs_places = truth.warp or (is_calibrated and source.align == "none")
    if needs_places and isinstance(pairs, Pairs) and pairs.from_degrees:
        raise InputError(
            "this map error was measured in local coordinates and differs from place to place, but "
            "the tracks are in degrees, so it is not known where they lie on that map. Give them "
            "in the control points' coordinates"
        )
    if not (map and map.distorts and isinstance(pairs, Pairs)) or map.origin_is_stated:
        return
    if source.align != "none":
        return  # The origin only shifts the site, and an alignment takes that out.
    sites = pairs.reference[:, pairs.axes]
    centre = sites.mean(axis=0)
    is_far = np.linalg.norm(centre) > _FAR_ORIGIN * np.linalg.norm(np.ptp(sites, axis=0))
    before, after = (typical_length(source.vectors_without(each)) for each in (None, map))
    if is_far and after > before:
        raise InputError(
            f"about 0, 0, the map's scale or rotation moves this site by "
            f"{np.linalg.norm(map.at(centre) - map.shift):.3g}, where a typical error is "
            f"{before:.3g}. Say which point it leaves in place, with origin (--origin): the site's "
            f"centre is {','.join(f'{x:.9g}' for x in centre)}, or give 0,0 if that is meant"
        )


def _groups_of_errors(errors: Errors, by: str | ArrayLike | None) -> NDArray[Any] | None:
    if by is None:
        return None
    groups = errors.key if isinstance(by, str) and by == "key" else np.asarray(by)
    if groups is None or groups.shape != (len(errors),):
        raise InputError(
            'by must have a value for each row of the errors, or be "key" if they have one'
        )
    return groups


def _judge(
    requirements: Sequence[Requirement | AvailabilityRequirement],
    result: Evaluation,
    availability: float,
) -> tuple[Requirement | AvailabilityRequirement, ...]:
    """Judge each requirement. The one on availability that they imply is listed if it fails."""
    judged = [
        each.judge(getattr(result, each.error)[each.statistic.name])
        if isinstance(each, Requirement)
        else each.judge(availability)
        for each in requirements
    ]
    implied = AvailabilityRequirement(MIN_AVAILABILITY).judge(availability)
    if (
        judged
        and all(isinstance(each, Requirement) for each in judged)
        and implied.verdict == "fail"
    ):
        judged.append(implied)
    return tuple(judged)


def _with_account(result: Evaluation, source: ErrorSource) -> Evaluation:
    """Add what the pairing knows of the whole log."""
    pairs = source.rows
    if not isinstance(pairs, Pairs):
        return replace(
            result, availability=source.availability, longest_outage=0.0, outage_unit="rows"
        )
    return replace(
        result,
        availability=pairs.availability,
        longest_outage=pairs.longest_outage,
        outage_unit=pairs.outage_unit,
        time_offset=pairs.time_offset,
        interpolation_error=pairs.interpolation_error,
        rows=pairs.rows,
        dropped=pairs.dropped,
    )


def _floor_hit_rate(source: ErrorSource, observed: Sample) -> Estimate | None:
    """Return the share of the rows with a true floor in which the estimate names that floor."""
    if isinstance(source.rows, Pairs):
        hits = source.rows.floor_hit
    else:
        hits = (
            None if source.rows.floor_miss is None else (source.rows.floor_miss < 0.5).astype(float)
        )
    if hits is None or not len(misses := 1.0 - hits[~np.isnan(hits)]):
        return None
    dependence = observed.dependence
    if dependence and len(misses) < len(hits):
        dependence = Dependence([misses])
    return Sample(misses, dependence, observed.confidence).estimate(_SAME_FLOOR)


def _score(
    source: ErrorSource, observed: Sample, real: RealError | None, settings: Settings
) -> Evaluation:
    """Score one set of rows: the whole log, or a group."""
    errors, validation = source.errors, summarize(observed, settings).estimates
    truth = real.log.candidates[0] if real else None
    paper = {
        each.name: correct_by_paper(source, truth, each, validation[each.name])
        for each in settings.statistics
        if truth
    }
    components = (replace(observed, values=axis, minimum=-np.inf) for axis in errors.vectors.T)
    return Evaluation(
        validation=validation,
        real=real.statistics.estimates if real else None,
        paper=ByStatistic(paper) if paper else None,
        n_pairs=len(errors),
        effective_n=observed.dependence.n_eff if observed.dependence else None,
        bias=tuple(component.estimate(_MEAN) for component in components),
        floor_hit_rate=_floor_hit_rate(source, observed),
        axes=source.axes_name,
        unit=errors.unit,
        confidence=settings.confidence,
        quantile_method=settings.quantile_method,
        truth_error=truth,
        steps=real.findings if real else (),
        _source=source,
        _observed=observed,
        _real=real.statistics.sample if real else None,
    )


def _split(labels: NDArray[Any], name: str) -> dict[str, IntArray]:
    """Return each group's rows, in the order in which the groups first appear."""
    numbers = number_labels(labels)
    if (n_groups := numbers.max() + 1) > MAX_GROUPS:
        raise InputError(f"{name} makes {n_groups:,} groups, and the limit is {MAX_GROUPS:,}")
    groups = np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])
    return {str(labels[rows[0]]): rows for rows in sorted(groups, key=lambda rows: rows[0])}


def _steps(
    source: ErrorSource, truth: TruthError, real: RealError | None, settings: Settings
) -> Iterator[str]:
    """Say what was done."""
    if isinstance(source.rows, Pairs):
        yield from source.rows.steps
        yield source.alignment().sentence
    if source.penalties is not None:
        yield f"Added {source.floor_penalty:g} to an error for each floor that it misses by."
    if real:
        yield from correction_in_words(source, real.log.truth)
        yield from (*real.log.findings, *real.findings)
        if isinstance(real.statistics.sample, SmoothedSample):
            yield "The real error changes smoothly, so each row's neighbours helped to correct it."
        if assumed_unit := truth.unit_in_words(source.errors.unit):
            yield assumed_unit
        yield from shift_in_words(real.log.unwarped, truth, settings)
    method = settings.quantile_method
    definition = "the Hazen" if method == "hazen" else f"NumPy's {method}"
    yield f"Quantiles follow {definition} definition."
