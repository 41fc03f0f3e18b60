"""Detected events, such as steps or heartbeats, against reference events.

Conventions
-----------
- Times are in seconds and may come in any order. A repeated time is as many events.
- Matching is one to one. A pair is a hit, a reference left over is a miss, and a detection left
  over is a false alarm.
- Recall is hits over references, precision is hits over detections, and F1 is twice the hits over
  both.
- A latency is detection minus reference, so a late detection has a positive one. A delay, stated or
  estimated, comes off the detections before they are matched, and so off the latencies too.
- A recording of unstated length runs from the first time to the last. One of stated length starts
  at 0 if the events then fit, and otherwise at the first of them.
- With keys, events match only within a key, and the counts are pooled. Each key is a recording: a
  stated length is that of each, and rates are over their sum. All keys share one delay.
- For the specificity, the recording is cut into chunks, and a short last one counts. A chunk with
  no reference event is a negative, and it is a true negative if it holds no false alarm.
- Proportions get Wilson's interval, and the rate of false alarms gets Poisson's. Where misses or
  false alarms come in runs, the intervals are those of a smaller effective sample size.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from truthgap.inference import Dependence, Sample, proportion
from truthgap.inference.effective_size import event_efficiency, mean_uncertainty
from truthgap.inference.intervals import f1_score, poisson_rate
from truthgap.metrics.base_rate import check_base_rate, precision_in_use
from truthgap.metrics.event_delay import DelaySearch, search_delay
from truthgap.metrics.event_matching import (
    ROUNDING,
    Matching,
    TimeTolerance,
    check_duration,
    check_numbers,
    match,
)
from truthgap.metrics.jitter import spread_without_jitter
from truthgap.metrics.recordings import (
    EventAxis,
    Key,
    describe_keys,
    number_both_keys,
    number_further_keys,
)
from truthgap.model import (
    CONFIDENCE,
    ByStatistic,
    Estimate,
    FloatArray,
    InputError,
    IntArray,
    Result,
    Statistic,
    Table,
    checks,
)
from truthgap.pairing.timeline import order_by_key

_SECONDS_PER_HOUR = 3600
# Chunks are numbered in floating point, which must tell each from the next with room to spare.
_MAX_CHUNKS = 1e12
# Fewer false alarms than this cannot show whether they come in bursts.
_MIN_ALARMS_FOR_BURSTS = 4

# Keys lie this many tolerances further apart than any delay: a search moves by one at each step.
MARGIN_TOLERANCES = 8

_NO_HITS = Estimate(None, reason="there are no hits")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Events(Result):
    """The result of `events`. Times are in seconds, and what was not asked for is None.

    Attributes
    ----------
    n_reference, n_detected : int
        The numbers of reference events and of detections.
    hits, misses, false_alarms : int
        The pairs, the references left over, and the detections left over.
    precision, recall, f1 : Estimate
        Hits over detections, hits over references, and twice the hits over both.
    false_alarms_per_hour : Estimate
        Their rate over `duration`.
    specificity : Estimate or None
        Of the chunks with no reference event, the share with no false alarm.
    precision_in_use : Estimate or None
        The precision to expect at the given base rate.
    latency : mapping of str to Estimate
        Each statistic of the hits' latencies: detection minus reference minus `delay`.
    latency_spread : Estimate
        The standard deviation of those latencies.
    real_latency_spread : Estimate or None
        That of all latencies, also those beyond the tolerance, without the reference's jitter.
    delay : Estimate or None
        The delay that was taken off the detections.
    rival_delays : tuple of float
        Other delays that fit as well as the estimated one.
    tolerance : TimeTolerance
        How far `before` and `after` its reference a detection could come.
    duration : float
        The length of the recording, or of all keys together.
    n_keys : int or None
        The number of keys, if any were given.
    dropped : mapping of str to int
        The rows of the files that were left out, by reason.
    availability, longest_outage : float or None
        For a signal read from a file: the share of its rows that have a value, and the longest
        stretch without one. Lists of events have neither, as silence shows in their misses.
    confidence : float or None
        The intervals' level, or None if there are none.
    notes : tuple of str
        What was assumed or noticed about the input.
    """

    n_reference: int
    n_detected: int
    hits: int
    misses: int
    false_alarms: int
    precision: Estimate
    recall: Estimate
    f1: Estimate
    false_alarms_per_hour: Estimate
    specificity: Estimate | None
    precision_in_use: Estimate | None
    latency: ByStatistic[Estimate]
    latency_spread: Estimate
    real_latency_spread: Estimate | None
    delay: Estimate | None
    rival_delays: tuple[float, ...]
    tolerance: TimeTolerance
    duration: float
    n_keys: int | None = None
    dropped: Mapping[str, int] = field(default_factory=dict)
    availability: float | None = None
    longest_outage: float | None = None
    confidence: float | None
    notes: tuple[str, ...]
    _matching: Matching

    @property
    def pairs(self) -> FloatArray:
        """The reference time and the detected time of each hit, as given, by key and time."""
        reference, detected, reference_rows, detected_rows = self._matching
        return np.column_stack([reference[reference_rows], detected[detected_rows]])

    @property
    def miss_times(self) -> FloatArray:
        """The reference events with no detection."""
        return np.delete(self._matching.reference, self._matching.reference_rows)

    @property
    def false_alarm_times(self) -> FloatArray:
        """The detections with no reference event."""
        return self._matching.false_alarm_times()

    def tables(self) -> list[Table]:
        """Return the counts, the scores and the latencies."""
        counts = (self.n_reference, self.n_detected, self.hits, self.misses, self.false_alarms)
        scores = {
            "precision": self.precision,
            "recall": self.recall,
            "F1": self.f1,
            "false alarms per hour": self.false_alarms_per_hour,
            "specificity": self.specificity,
            "precision in use": self.precision_in_use,
        }
        timing = {
            "delay removed first": self.delay,
            **self.latency,
            "spread (sd)": self.latency_spread,
            "spread, uncut and without jitter": self.real_latency_spread,
        }
        columns = ("reference", "detected", "hits", "misses", "false alarms")
        return [
            Table(f"Events, matched within {self.tolerance}", columns, [counts], self.notes),
            self._table("Scores", scores),
            self._table("Latency of the hits, in seconds (Hazen's quantiles)", timing),
        ]

    def _table(self, title: str, estimates: dict[str, Estimate | None]) -> Table:
        rows = [(name, estimate) for name, estimate in estimates.items() if estimate is not None]
        names_by_reason: dict[str, list[str]] = {}
        for name, estimate in rows:
            if estimate.reason:
                names_by_reason.setdefault(estimate.reason, []).append(name)
        notes = [f"{', '.join(names)}: {reason}." for reason, names in names_by_reason.items()]
        heading = f"value [{100 * self.confidence:g}% interval]" if self.confidence else "value"
        return Table(title, ("", heading), rows, notes)


def events(
    reference_times: ArrayLike,
    detected_times: ArrayLike,
    *,
    tolerance: float | tuple[float, float],
    key: Key = None,
    reference_key: Key = None,
    delay: float | Literal["auto"] = 0.0,
    max_delay: float | None = None,
    duration: float | None = None,
    covering: ArrayLike = (),
    covering_key: Key = None,
    chunk: float | None = None,
    base_rate: float | None = None,
    jitter_sigma: float | None = None,
    statistics: str | Iterable[str] = ("mean", "median", "p95", "rms"),
    confidence: float = CONFIDENCE,
    intervals: bool = True,
) -> Events:
    """Match detected times to reference times, and score them. All times are in seconds.

    Parameters
    ----------
    reference_times, detected_times : array_like
        The true events and the detections, in any order. Either may be empty.
    tolerance : float or (float, float)
        How far a detection may be from its reference: either way, or (before, after).
    key, reference_key : array_like, or dict or DataFrame of them, optional
        The subject or clip of each detection and of each true event. They match only within one.
    delay : float or "auto", default 0
        How late the detections are. It is taken off before matching, and "auto" estimates it.
    max_delay : float, optional
        The largest delay that "auto" considers, either way. By default, 20 times the median gap
        between reference events, or 20 tolerances if that is more.
    duration : float, optional
        The length of the recording, or of each key. By default it spans the events and `covering`.
    covering : array_like, optional
        Further times within the recording, such as those of the signal that was searched.
    covering_key : array_like, or dict or DataFrame of them, optional
        The key of each of those times, if the events have keys.
    chunk : float, optional
        The length of one negative case. Adds the specificity.
    base_rate : float, optional
        The share of chunks that hold an event in use. Adds the precision in use.
    jitter_sigma : float, optional
        The standard deviation of the error in the reference's times. Adds the real latency spread.
    statistics : str or iterable of str, default ("mean", "median", "p95", "rms")
        The statistics of the latency. "within:R" counts the hits up to R early or late,
        and "beyond:R" the rest.
    confidence : float, default 0.95
        The intervals' level.
    intervals : bool, default True
        False leaves the intervals out, which is quicker.

    Returns
    -------
    Events

    See Also
    --------
    detections : Find the events in a signal.

    Examples
    --------
    >>> result = events([1.0, 2.0, 3.0], [1.02, 2.5, 2.99, 4.0], tolerance=0.05)
    >>> result.hits, result.misses, result.false_alarms
    (2, 1, 2)
    >>> print(result.precision)
    0.50 [0.15, 0.85]
    >>> result.pairs.tolist()
    [[1.0, 1.02], [3.0, 2.99]]

    A detection in the wrong clip is no hit:

    >>> events([1, 2], [1, 2], tolerance=0.1, reference_key=["a", "b"], key=["b", "b"]).hits
    1
    """
    window, confidence = TimeTolerance.parse(tolerance), checks.confidence(confidence)
    wanted = Statistic.parse_all(statistics)
    if chunk is not None:
        chunk = check_duration("the chunk", chunk)
    if base_rate is not None:
        check_base_rate(base_rate)
        if chunk is None:
            raise InputError(
                "a base rate is the share of chunks with an event, so give a chunk length"
            )
    if jitter_sigma is not None:
        jitter_sigma = checks.number("the jitter's sigma", jitter_sigma, 0)
    estimates_delay = isinstance(delay, str) and delay == "auto"
    if max_delay is not None and not estimates_delay:
        raise InputError("a largest delay bounds the search for one, so set the delay to auto")
    lag = 0.0 if estimates_delay else checks.number("the delay (seconds, or auto)", delay)
    times = lay_out(
        (check_numbers("the reference times", reference_times), reference_key),
        (check_numbers("the detected times", detected_times), key),
        (check_numbers("the times covered", covering), covering_key),
        margin=abs(lag) + MARGIN_TOLERANCES * max(window),
    )
    reference, detected, covered = times.placed

    # Take the delay off, and match.
    search = None
    if estimates_delay:
        search = search_delay(reference, detected, window, max_delay, times.axis)
        lag = search.delay or 0.0
    recording = find_recording(duration, times.axis, reference, detected, covered, delay=lag)
    matching = match(reference, detected, times.allow_for_rounding(window), lag)

    # Score the counts.
    counts = CountScores(matching, recording, confidence if intervals else None)
    recall, specificity, in_use = counts.recall(), None, None
    if chunk is not None:
        specificity = counts.specificity(chunk, lag)
        if base_rate is not None:
            in_use = precision_in_use(recall, specificity, base_rate)

    # Score the timing.
    as_given = matching._replace(reference=times.given[0], detected=times.given[1])
    latencies = as_given.differences() - lag
    dependence = Dependence([latencies]) if intervals and matching.hits else None
    sample = Sample(latencies, dependence, confidence, minimum=-math.inf)
    real_spread = removed = None
    if jitter_sigma is not None:
        real_spread = spread_without_jitter(latencies, window, jitter_sigma, dependence, confidence)
    if search is not None:
        removed = _delay_with_interval(search, sample)
    elif lag:
        removed = Estimate(lag)

    return Events(
        n_reference=len(reference),
        n_detected=len(detected),
        hits=matching.hits,
        misses=matching.misses,
        false_alarms=matching.false_alarms,
        precision=counts.precision(),
        recall=recall,
        f1=counts.f1(),
        false_alarms_per_hour=counts.false_alarms_per_hour(),
        specificity=specificity,
        precision_in_use=in_use,
        latency=ByStatistic({each.name: _latency_statistic(sample, each) for each in wanted}),
        latency_spread=_standard_deviation(sample),
        real_latency_spread=real_spread,
        delay=removed,
        rival_delays=search.rivals if search else (),
        tolerance=window,
        duration=recording.duration,
        n_keys=times.n_keys,
        confidence=counts.confidence,
        notes=(*times.notes, *_notes(matching, recording, duration)),
        _matching=as_given,
    )


class EventTimes(NamedTuple):
    """Lists of times, each sorted by key and then by time."""

    given: list[FloatArray]
    placed: list[FloatArray]  # on the axis
    keys: list[IntArray | None]  # in the order given
    orders: list[IntArray | slice]  # what sorted each list
    axis: EventAxis
    n_keys: int | None
    notes: list[str]

    def allow_for_rounding(self, tolerance: TimeTolerance) -> TimeTolerance:
        """Widen a tolerance by the rounding that laying out the keys may have added or hidden."""
        slack = ROUNDING * self.axis.largest
        return TimeTolerance(tolerance.before + slack, tolerance.after + slack)


def lay_out(
    reference: tuple[FloatArray, Key],
    detected: tuple[FloatArray, Key],
    covered: tuple[FloatArray, Key] = (np.empty(0), None),
    *,
    margin: float,
) -> EventTimes:
    """Put the times and keys of the true events, the detections and further times on one axis."""
    sides = [reference, detected, covered]
    numbers: list[IntArray | None] = [None] * len(sides)
    keys = number_both_keys(reference[1], detected[1], len(reference[0]), len(detected[0]))
    notes = describe_keys(keys)
    if keys.columns:
        numbers, n_keys = [keys.reference, keys.estimate, np.empty(0, np.int64)], len(keys.names)
        if len(covered[0]):
            if covered[1] is None:
                raise InputError("the events have keys, so give covering_key with covering")
            numbers[2], n_keys = number_further_keys(keys, covered[1], len(covered[0]))
    axis = EventAxis.of([(t, key) for (t, _), key in zip(sides, numbers, strict=True)], margin)
    times = EventTimes([], [], numbers, [], axis, n_keys if keys.columns else None, notes)
    for (time, _), key in zip(sides, numbers, strict=True):
        order = order_by_key(key, time)
        times.orders.append(order)
        times.given.append(time[order].copy())  # A result must not share it with the caller.
        times.placed.append(axis.place(time, key)[order])
    return times


class Recording(NamedTuple):
    """The stretches of a axis in which events were sought, one for each key."""

    starts: FloatArray
    lengths: FloatArray
    axis: EventAxis

    @property
    def duration(self) -> float:
        """The length of all stretches together."""
        return float(self.lengths.sum())

    def elapsed(self, placed: FloatArray) -> FloatArray:
        """Return how much was recorded before each time, without the space between the keys."""
        unrecorded = self.starts - (self.lengths.cumsum() - self.lengths)
        return np.asarray(placed - unrecorded[self.axis.key_at(placed)])


def find_recording(
    duration: float | None,
    axis: EventAxis,
    reference: FloatArray,
    *others: FloatArray,
    delay: float = 0.0,
) -> Recording:
    """Return the recording that holds these sorted lists of times on the axis.

    The delay comes off the `others` if they keep a clock of their own, which shows in that taking
    it off shortens the whole.
    """

    def spans(lag: float) -> tuple[FloatArray, FloatArray]:
        first, last = np.full((2, len(axis.shifts)), np.nan)
        for times, late in ((reference, 0.0), *((times, lag) for times in others)):
            if len(times):
                bounds = times.searchsorted(axis.edges)
                late_if_any = np.where(bounds[1:] > bounds[:-1], late, np.nan)
                first = np.fmin(first, times.take(bounds[:-1], mode="clip") - late_if_any)
                last = np.fmax(last, times[bounds[1:] - 1] - late_if_any)
        is_empty = np.isnan(first)
        first[is_empty] = last[is_empty] = axis.shifts[is_empty]
        return first, last

    first, last = min(
        map(spans, (0.0, delay) if delay else (0.0,)), key=lambda ends: (ends[1] - ends[0]).sum()
    )
    if duration is None:
        return Recording(first, last - first, axis)
    duration, longest = check_duration("the duration", duration), (last - first).max()
    rounding = ROUNDING * (np.max(np.abs(first) + np.abs(last)) + axis.largest)
    if longest > duration + rounding:
        raise InputError(f"the duration is {duration:g} s, but the times span {longest:g}")
    zero = axis.shifts
    fits_from_zero = (first >= zero) & (last <= zero + duration)
    return Recording(np.where(fits_from_zero, zero, first), np.full(len(zero), duration), axis)


@dataclass(frozen=True, eq=False)
class CountScores:
    """The scores that rest on a matching's counts. With no `confidence` they have no intervals.

    An efficiency is the effective sample size over the count: 1 for independent events.
    """

    matching: Matching
    recording: Recording
    confidence: float | None

    def recall(self) -> Estimate:
        """Return the share of the references that were hit."""
        n = len(self.matching.reference)
        if not n:
            return Estimate(None, reason="there are no reference events")
        return proportion(self.matching.hits / n, n * self._reference_efficiency, self.confidence)

    def precision(self) -> Estimate:
        """Return the share of the detections that were hits."""
        n = len(self.matching.detected)
        if not n:
            return Estimate(None, reason="there are no detections")
        return proportion(self.matching.hits / n, n * self._detection_efficiency, self.confidence)

    def f1(self) -> Estimate:
        """Return the harmonic mean of precision and recall."""
        hits, errors = self.matching.hits, self.matching.misses + self.matching.false_alarms
        if not hits + errors:
            return Estimate(None, reason="there are no reference events and no detections")
        efficiency = min(self._reference_efficiency, self._detection_efficiency)
        return f1_score(hits, errors, (hits + errors) * efficiency, self.confidence)

    def false_alarms_per_hour(self) -> Estimate:
        """Return the rate of false alarms over the whole recording."""
        duration = self.recording.duration
        if not duration:
            return Estimate(None, reason="the events span no time; state the duration")
        count, hours = self.matching.false_alarms, duration / _SECONDS_PER_HOUR
        return poisson_rate(count, hours, self._false_alarm_efficiency, self.confidence)

    def specificity(self, chunk: float, delay: float) -> Estimate:
        """Return the share of the chunks with no reference event that have no false alarm."""
        starts, lengths, axis = self.recording
        if self.recording.duration / chunk > _MAX_CHUNKS:
            raise InputError(f"a chunk of {chunk:g} s makes more than {_MAX_CHUNKS:g} chunks")
        rounding = 2 * ROUNDING * max(np.max(np.abs(starts) + lengths), axis.largest)
        in_each_key = np.ceil((lengths - rounding) / chunk).clip(1)
        n_chunks, before_each_key = int(in_each_key.sum()), in_each_key.cumsum() - in_each_key

        def chunks_holding(times: FloatArray) -> FloatArray:
            key = axis.key_at(times)
            numbers = np.floor((times - starts[key] + rounding) / chunk)
            return np.unique(before_each_key[key] + numbers.clip(0, in_each_key[key] - 1))

        positives = chunks_holding(self.matching.reference)
        n_negatives = n_chunks - len(positives)
        if not n_negatives:
            return Estimate(None, reason="every chunk holds a reference event; take shorter chunks")
        alarmed = chunks_holding(self.matching.false_alarm_times() - delay)
        n_true_negatives = n_negatives - len(np.setdiff1d(alarmed, positives, assume_unique=True))
        n_eff = n_negatives * self._false_alarm_efficiency
        return proportion(n_true_negatives / n_negatives, n_eff, self.confidence)

    @cached_property
    def _reference_efficiency(self) -> float:
        return self._efficiency(self.matching.reference_rows, len(self.matching.reference))

    @cached_property
    def _detection_efficiency(self) -> float:
        return self._efficiency(self.matching.detected_rows, len(self.matching.detected))

    def _efficiency(self, hit_rows: IntArray, n_events: int) -> float:
        if self.confidence is None or len(hit_rows) in (0, n_events):
            return 1.0
        is_hit = np.zeros(n_events)
        is_hit[hit_rows] = 1
        return mean_uncertainty(is_hit).conservative_n_eff(self.confidence) / n_events

    @cached_property
    def _false_alarm_efficiency(self) -> float:
        if self.confidence is None or self.matching.false_alarms < _MIN_ALARMS_FOR_BURSTS:
            return 1.0
        reference, detected = self.matching.reference, self.matching.detected
        spanned = find_recording(None, self.recording.axis, reference, detected)
        elapsed = spanned.elapsed(self.matching.false_alarm_times())
        if not spanned.duration:
            return 1.0
        return event_efficiency(elapsed, 0.0, spanned.duration, self.confidence)


def _latency_statistic(latencies: Sample, statistic: Statistic) -> Estimate:
    if not len(latencies.values):
        return _NO_HITS
    if statistic.is_share:  # It counts early and late hits alike.
        latencies = replace(latencies, values=np.abs(latencies.values))
    return latencies.estimate(statistic)


def _standard_deviation(latencies: Sample) -> Estimate:
    n = len(latencies.values)
    if n < 2:
        return Estimate(None, reason="a spread needs two hits") if n else _NO_HITS
    deviations = (latencies.values - latencies.values.mean()) * math.sqrt(n / (n - 1))
    if n == 2:  # Their deviations are equal, which would make the spread look exact.
        return Estimate(abs(float(deviations[0])), reason="two hits give no interval")
    return replace(latencies, values=deviations, minimum=0.0).estimate(Statistic.parse("rms"))


def _delay_with_interval(search: DelaySearch, latencies: Sample) -> Estimate:
    """Give the delay the interval of the median latency, or no limits if it has rivals."""
    delay, rivals, max_delay = search
    if delay is None:
        reason = f"no detection is within {max_delay:g} s of a reference; none was removed"
        return Estimate(None, reason=reason)
    if rivals:
        others = ", ".join(f"{rival:.4g}" for rival in rivals[:3])
        reason = (
            f"ambiguous. {delay:.4g} s is only the nearest to 0 of several that fit as well "
            f"({others} s). The events may be periodic, or the delay beyond the "
            f"{max_delay:.3g} s searched; state the delay or the largest delay"
        )
        return Estimate(delay, reason=reason)
    median = _latency_statistic(latencies, Statistic.quantile(0.5))
    low, high = delay + min(median.low, 0), delay + max(median.high, 0)
    if abs(delay) == max_delay:
        low, high = (low, math.inf) if delay > 0 else (-math.inf, high)
        reason = "it is at the edge of the search, so the true delay may be larger"
        return Estimate(delay, low, high, reason=reason)
    return Estimate(delay, low, high, reason=median.reason)


def _notes(matching: Matching, recording: Recording, stated: float | None) -> Iterator[str]:
    has_keys = len(recording.starts) > 1
    if recording.duration and stated is None:
        span = "each key's first time to its last" if has_keys else "the first time to the last"
        yield f"The duration is taken as {recording.duration:g} s, from {span}."
    elif stated is not None and has_keys:
        yield f"Each key lasts {stated:g} s, which makes {recording.duration:g} s in all."
    for name, times in (("reference", matching.reference), ("detected", matching.detected)):
        if repeats := np.count_nonzero(times[1:] == times[:-1]):
            yield f"Repeated {name} times, each counted as an event of its own: {repeats:,}."
    if matching.misses and matching.false_alarms and not matching.hits:
        yield "Nothing matched: check the units, the clocks and the delay."
