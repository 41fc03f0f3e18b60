"""Where the positives rank among the negatives.

A row raises an alarm when its score is at least the threshold, so tied rows cross together and a
tied pair counts half towards the AUC. Average precision is the sum of precision times the step in
recall, with no interpolation. The AUC's variance is that of DeLong, DeLong and Clarke-Pearson.

Each class is sorted apart, which is far quicker than an argsort of both. Only a positive's score
can be a best threshold or add precision, so counts are kept at those scores alone.
"""

from typing import NamedTuple

import numpy as np

from truthgap._threads import available, in_order
from truthgap.metrics._roc.rows import Mask
from truthgap.model import FloatArray, IntArray

_WORTH_THREADS = 100_000
_FIT_IN_CACHE = 50_000


class Curve(NamedTuple):
    """A point for each distinct score, from the highest down, after one that raises no alarm."""

    thresholds: FloatArray
    false_positive_rate: FloatArray
    true_positive_rate: FloatArray  # which is the recall
    precision: FloatArray  # with no alarm it is undefined, and drawn as at the next point


class Ranking:
    """Of rows that hold both classes. `levels` are the positives' distinct scores, rising."""

    def __init__(self, is_positive: Mask, scores: FloatArray) -> None:
        def ordered(members: Mask) -> FloatArray:
            values = scores.compress(members)
            values.sort()
            return values

        threads = min(available(), 2) if len(scores) > _WORTH_THREADS else 1
        positives, negatives = in_order(ordered, (is_positive, ~is_positive), threads)
        self.positives, self.negatives = positives, negatives
        edges = np.flatnonzero(np.r_[True, positives[1:] != positives[:-1], True])
        self.levels = positives[edges[:-1]]
        self._counts = np.subtract(edges[1:], edges[:-1], dtype=float)
        below = np.concatenate(
            [*in_order(negatives.searchsorted, np.array_split(self.levels, threads), threads)]
        )
        self.hits = np.subtract(len(positives), edges[:-1], dtype=float)
        self.false_alarms = np.subtract(len(negatives), below, dtype=float)
        self._tied = np.flatnonzero(negatives.take(below, mode="clip") == self.levels)
        self._ties = negatives.searchsorted(self.levels[self._tied], "right") - below[self._tied]

    def area(self) -> tuple[float, float]:
        """The AUC, and its variance, which takes two rows of each class."""
        m, n, tied = len(self.positives), len(self.negatives), self._tied
        ahead = self.false_alarms.copy()  # of each level: the negatives that outrank it
        ahead[tied] -= self._ties / 2
        lost = float(self._counts @ ahead)
        ahead -= lost / m
        of_positives = self._counts @ np.square(ahead, out=ahead)

        # The negatives in the gap below a level are all outranked by the same positives.
        gaps = -np.diff(self.false_alarms, prepend=n, append=0)
        gaps[tied + 1] -= self._ties
        mean = m - lost / n
        off = np.subtract(self.hits, mean, out=ahead)
        of_negatives = self._ties @ (off[tied] - self._counts[tied] / 2) ** 2
        of_negatives += gaps[:-1] @ np.square(off, out=off) + gaps[-1] * mean**2
        variance = of_positives / (n * n * m * max(m - 1, 1))
        variance += of_negatives / (m * m * n * max(n - 1, 1))
        return (m * n - lost) / (m * n), float(variance)

    def average_precision(self) -> float:
        alarms = self.hits + self.false_alarms
        return float(self._counts @ np.divide(self.hits, alarms, out=alarms)) / len(self.positives)

    def alarms(self, thresholds: FloatArray) -> tuple[IntArray, IntArray]:
        """The true and the false ones."""
        return (
            len(self.positives) - self.positives.searchsorted(thresholds),
            len(self.negatives) - self.negatives.searchsorted(thresholds),
        )

    def curve(self) -> Curve:
        thresholds = np.r_[np.inf, np.union1d(self.levels, self.negatives)[::-1]]
        true, false = self.alarms(thresholds)
        precision = true[1:] / (true + false)[1:]
        rates = false / len(self.negatives), true / len(self.positives)
        return Curve(thresholds, *rates, np.r_[precision[0], precision])


def placements(is_positive: Mask, scores: FloatArray) -> FloatArray:
    """For each row, the share of its pairs with the other class that are in the right order."""
    cells = 2 * _levels(is_positive, scores) + is_positive
    counts = np.bincount(cells, minlength=(cells.max() | 1) + 1).reshape(-1, 2)
    below = (counts.cumsum(axis=0) - counts / 2) / np.maximum(counts.sum(axis=0), 1)
    return np.asarray(np.column_stack([1 - below[:, 1], below[:, 0]]).take(cells))


def _levels(is_positive: Mask, scores: FloatArray) -> np.ndarray:
    """Whole numbers that order each row against the other class as its score does."""
    positives = np.count_nonzero(is_positive)
    rare = is_positive if 2 * positives < len(scores) else ~is_positive
    if not 0 < min(positives, len(scores) - positives) <= _FIT_IN_CACHE:
        return np.unique(scores, return_inverse=True)[1]
    marks = np.unique(scores[rare])  # Searching a few scores is quicker than sorting them all.
    levels = marks.searchsorted(scores)
    tied = marks.take(levels, mode="clip") == scores
    return np.asarray(2 * levels.astype(np.int32) + tied)
