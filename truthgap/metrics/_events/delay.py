"""A constant delay of the detections behind the reference.

Each peak in the differences between the two lists is a candidate, centred on its median. A
reference scores 1 for a detection right on it, falling to 0 at the tolerance. Candidates that the
best does not beat by 3 standard errors are tied, as the beats of periodic events are: the one
nearest 0 is taken, and the others are returned as its rivals.
"""

import math
from typing import NamedTuple

import numpy as np

from truthgap.metrics._events.matching import Tolerance, match
from truthgap.metrics._events.times import length
from truthgap.model import FloatArray, InputError

_GAPS_SEARCHED = 20
_MOST_PROBES, _FEWEST_PROBES, _MOST_DIFFERENCES = 2000, 50, 4_000_000
_MOST_PEAKS = 64
_EVIDENCE = 3.0


class Delay(NamedTuple):
    seconds: float | None  # None if no detection lies within the search
    rivals: tuple[float, ...]
    searched: float


def estimated_delay(
    reference: FloatArray, detected: FloatArray, tolerance: Tolerance, max_delay: float | None
) -> Delay:
    if not min(tolerance):
        raise InputError(
            "an estimated delay centres the latencies on 0, so it needs a tolerance above 0 on "
            "both sides"
        )
    reach = sum(tolerance) / 2
    gaps = np.diff(np.unique(reference))
    gap = float(np.median(gaps)) if len(gaps) else 4 * reach
    searched = _GAPS_SEARCHED * max(gap, reach)
    if max_delay is not None:
        searched = length("the largest delay", max_delay)
    probes, differences = _differences(reference, detected, searched)
    if not len(differences):
        return Delay(None, (), searched)

    width = min(2 * reach, gap / 2)  # A window that spans a whole beat would show no peaks.
    peaks = _peaks(differences, width)
    fits = [_fit(probes, detected, peak, min(reach, gap / 2)) for peak in peaks]
    best = max((scores for _, scores in fits), key=np.sum)
    tied = [shift for shift, scores in fits if not _beats(best, scores)]
    distinct: list[float] = []
    for shift in sorted(np.clip(tied, -searched, searched).tolist(), key=abs):
        if all(abs(shift - other) > width / 2 for other in distinct):
            distinct.append(shift)
    seconds, *rivals = distinct
    found, partner = match(reference, detected, Tolerance(reach, reach), seconds)
    if len(found):
        seconds = float(np.median(detected[partner] - reference[found]))
    return Delay(min(max(seconds, -searched), searched), tuple(rivals), searched)


def _differences(
    reference: FloatArray, detected: FloatArray, searched: float
) -> tuple[FloatArray, FloatArray]:
    """References spread over the recording, and their sorted differences to nearby detections."""
    probes = reference[:: len(reference) // _MOST_PROBES + 1]
    first = np.searchsorted(detected, probes - searched)
    end = np.searchsorted(detected, probes + searched, side="right")
    step = int((end - first).sum()) // _MOST_DIFFERENCES + 1
    if step > 1 and len(probes) // step < _FEWEST_PROBES:
        raise InputError(
            f"too many detections lie within {searched:g} s of each reference to search for a "
            "delay; give a smaller largest delay"
        )
    near = [detected[first[i] : end[i]] - probes[i] for i in range(0, len(probes), step)]
    return probes, np.sort(np.concatenate([np.empty(0), *near]))


def _peaks(differences: FloatArray, width: float) -> list[float]:
    """The middles of the fullest windows, down to half the fullest, and of the one nearest 0."""
    end = np.searchsorted(differences, differences + width, side="right")
    start = np.arange(len(end))
    counts, middles = end - start, differences[(start + end - 1) // 2]
    enough, peaks = counts.max() / 2, list[float]()
    while len(peaks) < _MOST_PEAKS and counts[top := counts.argmax()] >= enough:
        if len(peaks) == _MOST_PEAKS - 1:
            top = np.where(counts >= enough, np.abs(middles), np.inf).argmin()
        peaks.append(float(middles[top]))
        counts[np.searchsorted(end, top, side="right") : end[top]] = 0  # the overlapping windows
    return peaks


def _fit(
    probes: FloatArray, detected: FloatArray, shift: float, reach: float
) -> tuple[float, FloatArray]:
    """A candidate moved to the median of the nearest detections, and each probe's score there."""
    for _ in range(4):
        later = np.searchsorted(detected, probes + shift).clip(max=len(detected) - 1)
        behind, ahead = (detected[j] - probes - shift for j in (later, (later - 1).clip(0)))
        nearest = np.where(np.abs(behind) < np.abs(ahead), behind, ahead)
        close = nearest[np.abs(nearest) <= reach]
        step = float(np.median(close)) if len(close) else 0.0
        shift += step
    return shift, (1 - np.abs(nearest - step) / reach).clip(0)


def _beats(best: FloatArray, other: FloatArray) -> bool:
    lead = best - other
    # The 1 keeps a lead that is mere rounding from counting.
    return bool(lead.sum() > _EVIDENCE * math.sqrt(1 + lead @ lead))
