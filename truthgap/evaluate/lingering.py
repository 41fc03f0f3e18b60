"""A marking error that lingers: marks dt apart have the correlation exp(-dt / marking_time).

Such an error has two parts. Its mean over the run is one unknown offset, which acts as an uncertain
map shift. The rest is noise for the deconvolution, with fewer independent draws than marks.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from truthgap.evaluate.errors import ErrorSource, inverse_distortion, number_labels
from truthgap.inference.effective_size import cosine_powers
from truthgap.inference.noise import Noise
from truthgap.model import FloatArray, InputError, IntArray, MapError, TruthError
from truthgap.pairing import Pairs
from truthgap.pairing.marks import Marks

# An error that lingers for this many runs is constant, as far as any statistic can tell.
_RUNS_OF_CONSTANT = 1000
# The offset has less than this share of the error's variance in a log of 12 correlation times.
_MAX_SHARE_IN_LONG_LOG = 0.15
# There, half of its variance counts at a bias of this many of its sigmas, which it hardly fakes.
_CLEAR_BIAS = 3
# Marks this many correlation times apart are independent to the last digit.
_INDEPENDENT_LAG = 40
# Independent marks are the user's default, so it takes this small a chance to reject them, and
_CHANCE_AGAINST_INDEPENDENT = 1e-4
# a roughness below this share of theirs, which a sigma that is stated 20% too high cannot cause.
_MAX_SHARE_OF_ROUGHNESS = 2 / 3
# Any other correlation time is excluded at this level, by each of about ten tests.
_CHANCE_AGAINST_TIME = 0.005
# The time that explains the roughness gives the value, so chance must hardly ever exclude it.
_CHANCE_AGAINST_LIKELIEST = 1e-5
# The mean error alone speaks against a constant error, so that one test gets a usual level.
_CHANCE_AGAINST_OFFSET = 0.025
# The errors may hold a smooth drift of the stated size if their slow waves have this share of its
# power. It counts if its time is this many times shorter than the roughness implies.
_MIN_POWER_OF_DRIFT, _MUCH_BRIEFER = 0.5, 2
# The ratio between the correlation times that are tried.
_TIME_STEP = 1.5
# This many second differences give the roughness to about 5%.
_MAX_DIFFERENCES = 1000
# Successive second differences of white noise correlate by -2/3 and 1/6, which inflates the
# variance of their mean square by this factor.
VARIANCE_INFLATION = 1 + 2 * ((2 / 3) ** 2 + (1 / 6) ** 2)
# Interpolation leaves this lowest share of the marks' frequencies as they are.
_SLOW_SHARE = 0.25


class Lingering(NamedTuple):
    """What a lingering error of unit size leaves in a log's rows."""

    row_scales: FloatArray  # each row's sigma about the offset
    n_marks: float  # the number of independent draws that have as uncertain a mean square
    offset_variance: float  # 0 after an alignment
    share_in_offset: float  # of the error's whole variance


def lingering(source: ErrorSource, marking_time: float) -> Lingering:
    """Return the noise and the offset of a marking error with this correlation time."""
    marks, errors = _marks_of(source), source.errors
    variances = variance_of_sums(*marks.terms(), marking_time)
    if not isinstance(source.rows, Pairs) and errors.marking_scale is not None:
        variances = variances * errors.marking_scale**2
    clock, ones = _clock(marks, marking_time), np.ones(len(errors))

    # With C the rows' correlations less their means, the draws number trace(C)^2 / trace(C^2).
    row_means = _correlate(clock, ones) / len(ones)
    in_offset = float(row_means.mean())
    mean_square = _correlate(2 * clock, ones).mean() / len(ones)
    spread = mean_square - 2 * np.mean(row_means**2) + in_offset**2
    n_marks = (1 - in_offset) ** 2 / spread if spread > 0 else 1.0
    n_marks = min(max(n_marks, 1.0), errors.n_marks)

    # Rows share an offset only as far as the more precise ones have it: their harmonic mean sigma.
    sigmas = np.sqrt(variances)
    shared_variance = float(np.mean(1 / sigmas)) ** -2 if sigmas.all() else 0.0
    in_common = variances if marks.sigma is None else np.minimum(variances, shared_variance)
    if source.align == "none":
        row_scales = np.sqrt(variances - min(in_offset, 1) * in_common)
        return Lingering(row_scales, n_marks, in_offset * shared_variance, in_offset)
    if marking_time not in source.aligned_shares:
        source.aligned_shares[marking_time] = _share_aligned_away(source, marking_time)
    aligned_away = min(source.aligned_shares[marking_time], 1)
    return Lingering(np.sqrt(variances - aligned_away * in_common), n_marks, 0.0, 0.0)


def restate_offset(
    source: ErrorSource, truth: TruthError, vectors: FloatArray, noise: Noise, confidence: float
) -> list[TruthError]:
    """Restate a lingering error's mean over the run as a map shift.

    The first result takes the offset's expected square out of the squared mean error, as far as
    there is any, and has the offset's covariance. The second is the offset that leaves least.

    In a log of many correlation times, the errors' own changes show how their size may vary. There
    is then no second result, and the offset counts only as far as it may add to a bias or hide one.
    """
    assert truth.marking_time
    unit_covariance = noise.covariance * noise.power / noise.covariance.trace()
    *_, offset_variance, share_in_offset = lingering(source, truth.marking_time)
    covariance = unit_covariance * offset_variance
    if not covariance.any():
        return [truth]
    dim, mean = len(covariance), vectors.mean(axis=0)
    length = float(np.linalg.norm(mean))
    direction = mean / (length or 1)
    bias = math.sqrt(max(length**2 - covariance.trace(), 0))
    covariance = covariance * (1 + truth.marking_doubt) ** 2
    variance_along = float(direction @ covariance @ direction)
    is_long = share_in_offset < _MAX_SHARE_IN_LONG_LOG
    if is_long:
        share_of_bias = bias**2 / (bias**2 + _CLEAR_BIAS**2 * variance_along or 1)
        covariance = np.outer(direction, direction) * variance_along * share_of_bias

    map = truth.map or MapError(dim=dim)
    step = (np.eye(dim) + map.matrix) @ direction
    map_covariance = np.pad(covariance, (0, dim + 1))
    if truth.map_covariance is not None:
        map_covariance += truth.map_covariance
    shifted = truth.with_shift(map.shift + (length - bias) * step)
    likeliest = replace(shifted, map_covariance=map_covariance)
    if is_long:
        return [likeliest]
    most = min(length, math.sqrt(chdtri(dim, 1 - confidence) * variance_along))
    return [likeliest, truth.with_shift(map.shift + most * step)]


def resolve_time(
    source: ErrorSource, truths: Sequence[TruthError]
) -> tuple[list[TruthError], list[str]]:
    """Give these truth errors the correlation times that the data allow, the likeliest first.

    Return them, and a sentence on those times if the marks cannot be independent.
    """
    if not truths or not (times := plausible_times(source, truths[0])):
        return list(truths), []
    timed = [replace(each, marking_time=time) for time in times for each in truths]
    return timed, [_times_in_words(source, times)]


def plausible_times(source: ErrorSource, truth: TruthError) -> list[float]:
    """Return the likeliest correlation time, and then the shortest and the longest possible.

    Motion and the real error can only add to what the marking error does. So a time is too short
    if the reference or the errors are smoother than it would make them, and is excluded too if the
    errors lack the slow power that it would give them. The list is empty if a time is stated, if
    the marks may be independent, or if the errors are too small for any time.
    """
    pairs, errors = source.rows, source.errors
    if not truth.marking or truth.marking_time is not None:
        return []
    if not isinstance(pairs, Pairs) or pairs.timed_marks is None:
        return []
    marks = pairs.timed_marks
    rows = _one_pair_for_each_mark(pairs, marks)
    matrix = inverse_distortion(truth.map, errors.dim)
    noise, bias = Noise.from_marking(truth.marking, matrix, np.ones(len(errors)), 1, errors.vectors)
    if not noise.power or not (roughness := _Roughness.of(source, marks, rows)):
        return []
    least_power = noise.power / (1 + truth.marking_doubt) ** 2
    df_of_mark = 2 / noise.power_relative_se**2
    df = df_of_mark * roughness.n_differences / VARIANCE_INFLATION

    limit = min(_least_share(df, _CHANCE_AGAINST_INDEPENDENT), _MAX_SHARE_OF_ROUGHNESS)
    if roughness.max_power(0) >= limit * least_power:
        return []

    step = roughness.step
    n_times = math.log(2 * _RUNS_OF_CONSTANT * len(rows), _TIME_STEP)
    times: list[float] = (step / 2 * _TIME_STEP ** np.arange(n_times)).tolist()

    def first_that_allows(power: float) -> int:
        return bisect_left(times, True, key=lambda time: roughness.max_power(time) >= power)

    vectors = source.vectors_without(truth.map)[rows]
    vectors = vectors - (bias if source.align == "none" else 0)
    if marks.sigma is not None:
        sigmas = marks.sigma[marks.nearest[rows]]
        vectors = vectors / np.maximum(sigmas, 1e-9 * sigmas.max())[:, np.newaxis]
    spectrum = cosine_powers(vectors).sum(axis=1) / least_power
    # An alignment takes out the mean and, if it can turn, much of the slowest wave.
    first_wave = {"none": 0, "shift": 1}.get(source.align, 2)
    shortest = first_that_allows(least_power * _least_share(df, _CHANCE_AGAINST_TIME))

    def with_slow_power(first: int) -> list[float]:
        smooth_enough = times[min(shortest, len(times) - 1) :]
        return [t for t in smooth_enough if _has_slow_power(spectrum, t / step, first, df_of_mark)]

    as_rough = times[min(first_that_allows(noise.power), len(times) - 1)]
    allowed = with_slow_power(first_wave)
    if not allowed and spectrum.mean() < _MAX_SHARE_OF_ROUGHNESS:
        return []  # The size is overstated, which the correction reports.
    # A drift without any roughness, as an inertial system has, may be briefer than all of those.
    steps = _steps_of_smooth_drift(spectrum)
    as_smooth = [steps * step] if steps and steps * step < as_rough / _MUCH_BRIEFER else []
    strict = df_of_mark, _CHANCE_AGAINST_LIKELIEST
    if as_smooth and as_rough not in allowed:
        likeliest = as_smooth[0]
    elif _has_slow_power(spectrum, as_rough / step, max(first_wave, 1), *strict):
        likeliest = as_rough
    else:
        likeliest = None
    # If the mean error is small by chance, only the waves can tell.
    allowed = allowed or ([] if as_smooth else with_slow_power(max(first_wave, 1)) or times[-1:])
    likeliest = likeliest or next((time for time in allowed if time >= as_rough), allowed[-1])
    span = [likeliest, *as_smooth, *allowed]
    return list(dict.fromkeys([likeliest, min(span), max(span)]))


def _steps_of_smooth_drift(spectrum: FloatArray) -> float | None:
    """Return the shortest correlation time of a drift of unit power that fits under this spectrum.

    The time is in steps. Such a drift has half its power in waves faster than one radian for each
    correlation time. The fastest half of the waves show the white noise, which is no part of it.
    """
    n = len(spectrum)
    in_faster_waves = (spectrum[n // 2 : 0 : -1] - spectrum[n // 2 :].mean()).cumsum() / n
    if not len(in_faster_waves) or in_faster_waves[-1] < _MIN_POWER_OF_DRIFT:
        return None
    wave = n // 2 - int(np.argmax(in_faster_waves >= min(in_faster_waves[-1], 1) / 2))
    return n / (math.pi * wave)


def _times_in_words(source: ErrorSource, times: Sequence[float]) -> str:
    run = float(np.ptp(_marks_of(source).time))
    likeliest, shortest, longest = (
        f"{float(f'{time:.2g}'):g} s" if time < run else "the whole run"
        for time in (times[0], min(times), max(times))
    )
    span = f"; the intervals span {shortest} to {longest}" if shortest != longest else ""
    return (
        "The data are too smooth for independent marks of that size, so their error is taken to "
        f"linger for {likeliest}{span}. State the time with --marking-time if you know it."
    )


class _Roughness(NamedTuple):
    """Second differences in time, which steady motion and a steady error do not enter."""

    squares: FloatArray  # [series, difference], of the errors and of the reference
    times: FloatArray  # [term, difference], of the marks in each difference
    weights: FloatArray
    step: float  # the usual time between marks

    @classmethod
    def of(cls, source: ErrorSource, marks: Marks, rows: IntArray) -> "_Roughness | None":
        """Measure it on successive `rows`. None if no three follow each other in one recording."""
        pairs = source.rows
        assert isinstance(pairs, Pairs)
        time = marks.time[marks.nearest[rows]]
        if marks.weights is not None and pairs.time is not None:
            time = pairs.time[rows]
        gaps = np.diff(time)
        follows = gaps > 0
        if marks.recording is not None:
            follows &= np.diff(marks.recording[marks.nearest[rows]]) == 0
        if not len(starts := np.flatnonzero(follows[:-1] & follows[1:])):
            return None
        starts = starts[:: math.ceil(len(starts) / _MAX_DIFFERENCES)]
        before, after = gaps[starts], gaps[starts + 1]
        factors = np.array([after, -(before + after), before]) / (before + after)
        triples = rows[starts + np.arange(3)[:, np.newaxis]]

        series = [source.errors.vectors[triples]]
        if source.errors.mark is not None:  # Otherwise the reference only stands in for one.
            series.append(pairs.reference[triples][..., list(pairs.axes)])
        squares = np.square(np.einsum("kn,sknd->snd", factors, series)).sum(axis=-1)
        times, weights = marks.take(triples.ravel()).terms()
        times, weights = (
            each.reshape(-1, len(starts)) for each in (times, weights * factors.ravel())
        )
        if not (noisy := weights.any(axis=0)).any():
            return None
        return cls(squares[:, noisy], times[:, noisy], weights[:, noisy], float(np.median(before)))

    @property
    def n_differences(self) -> int:
        """The number of differences."""
        return int(self.squares.shape[1])

    def max_power(self, marking_time: float) -> float:
        """Return the mean square of the marking error that alone would be this rough."""
        variances = variance_of_sums(self.times, self.weights, marking_time)
        return float((self.squares / np.maximum(variances, 1e-300)).mean(axis=1).min())


def _marks_of(source: ErrorSource) -> Marks:
    """Return the rows' marks. Errors that are given directly have one each."""
    rows = source.rows
    if isinstance(rows, Pairs):
        if rows.timed_marks is not None:
            return rows.timed_marks
    elif rows.time is not None:
        recording = None if rows.key is None else number_labels(rows.key)
        each = np.arange(len(rows))
        return Marks(rows.time, rows.sigma, recording, each, each, None)
    raise InputError(
        "marking_time (--marking-time) needs rows with times; give them a time column, or state "
        "0 for independent marks"
    )


def _one_pair_for_each_mark(pairs: Pairs, marks: Marks) -> IntArray:
    """Return pairs in the order of their marks' times. A position that is held is one mark."""
    pair_of_mark = np.full(len(marks.time), -1)
    pair_of_mark[marks.nearest] = np.arange(len(pairs))
    used = np.flatnonzero(pair_of_mark >= 0)
    keys = [marks.time[used]] + ([] if marks.recording is None else [marks.recording[used]])
    rows = pair_of_mark[used[np.lexsort(keys)]]
    if not pairs.reference.any():
        return rows
    return np.asarray(rows[np.append(True, np.diff(pairs.reference[rows], axis=0).any(axis=1))])


def variance_of_sums(times: FloatArray, weights: FloatArray, marking_time: float) -> FloatArray:
    """Return w'Cw for each column of weights w, where C holds the correlations at its times."""
    variances = np.square(weights).sum(axis=0)
    for k in range(1, len(weights)):
        lags = np.abs(times[k:] - times[:-k])
        correlations = np.exp(-lags / marking_time) if marking_time else lags == 0
        variances += 2 * (weights[k:] * weights[:-k] * correlations).sum(axis=0)
    return np.asarray(np.maximum(variances, 0))


def _clock(marks: Marks, marking_time: float) -> FloatArray:
    """Return each pair's time in correlation times, with the recordings set far apart."""
    time = marks.time[marks.nearest]
    recording = np.zeros(len(time)) if marks.recording is None else marks.recording[marks.nearest]
    order = np.lexsort([time, recording])
    marking_time = min(marking_time, _RUNS_OF_CONSTANT * float(np.ptp(time)) or math.inf)
    gaps = np.minimum(np.diff(time[order]) / marking_time, _INDEPENDENT_LAG)
    gaps[np.diff(recording[order]) != 0] = _INDEPENDENT_LAG
    clock = np.empty(len(time))
    clock[order] = np.append(0, gaps.cumsum())
    return clock


def _correlate(clock: FloatArray, values: FloatArray) -> FloatArray:
    """Return the sum over j of exp(-|clock[i] - clock[j]|) values[j], for positive values."""
    order = np.argsort(clock, kind="stable")
    time, logs = clock[order], np.log(values[order])
    earlier = np.exp(np.logaddexp.accumulate(logs + time) - time)
    later = np.exp(np.logaddexp.accumulate((logs - time)[::-1])[::-1] + time)
    sums = np.empty(len(values))
    sums[order] = earlier + later - values[order]
    return sums


def _share_aligned_away(source: ErrorSource, marking_time: float) -> float:
    """Return the share of the error's power that the alignment takes for a shift, turn or scale."""
    pairs = source.whole or source.rows
    assert isinstance(pairs, Pairs)
    clock = _clock(_marks_of(ErrorSource(pairs)), marking_time)
    n, dim = pairs.reference.shape
    row_sums = _correlate(clock, np.ones(n))
    share = float(row_sums.mean()) / n
    # A turn or a scale moves each position in proportion to its distance from the centre.
    centred = pairs.reference - pairs.reference.mean(axis=0)
    if (n_others := source.alignment().parameters - dim) > 0 and centred.any():
        centred /= np.abs(centred).max()
        along = sum(x @ (_correlate(clock, x + 2) - 2 * row_sums) for x in centred.T)
        share += n_others / dim * float(along / np.square(centred).sum()) / n
    return float(share)


def _has_slow_power(
    spectrum: FloatArray,
    steps: float,
    first: int,
    df_of_mark: float,
    chance: float = _CHANCE_AGAINST_TIME,
) -> bool:
    """Test each octave of slow waves for the power of an error that lingers for so many steps."""
    n, rho = len(spectrum), math.exp(-1 / steps)
    waves = np.arange(max(int(_SLOW_SHARE * n), 1))
    expected = (1 - rho**2) / ((1 - rho) ** 2 + 4 * rho * np.sin(np.pi * waves / (2 * n)) ** 2)
    expected[0] = min(expected[0], n)  # The mean cannot vary more than one mark does.
    if not first and spectrum[0] < expected[0] * _least_share(df_of_mark, _CHANCE_AGAINST_OFFSET):
        return False
    octaves = np.frexp(waves[first:])[1]
    counts = np.bincount(octaves)
    sums = np.bincount(octaves, (spectrum[waves] / expected)[first:])
    return all(
        total >= count * _least_share(df_of_mark * count, chance)
        for total, count in zip(sums, counts, strict=True)
        if count
    )


def _least_share(df: float, chance: float) -> float:
    """Return the share of its expectation that a mean square falls below with this chance."""
    return float(chdtri(df, 1 - chance) / df)
