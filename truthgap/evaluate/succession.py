"""What the succession of the rows says of their marks: their order, and the weight of their tails.

A marking error that is known only by its size is stated as a Gaussian. Real truths have heavier
tails: most marks are better than that, and a few far worse, so a Gaussian takes too much out of the
typical row. Second differences show this, as steady motion and a steady error do not enter them.
Whatever else does can only spread them out, by Anderson's inequality. So if they crowd closer to
zero than a Gaussian's would, the marking error is given the lightest tails that explain it.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from truthgap.evaluate.errors import Errors, ErrorSource, number_labels
from truthgap.evaluate.lingering import VARIANCE_INFLATION
from truthgap.model import FloatArray, Gaussian, IntArray, Mixture, TruthError
from truthgap.pairing import Pairs

# Up to this share of the rows may repeat a mark, as rounded positions do by chance.
_MAX_SHARE_REPEATED = 0.01
# Fewer second differences show no tail, and more are not needed.
_MIN_DIFFERENCES, _MAX_DIFFERENCES = 100, 4000
# A difference is used if its steps in time are within this share of the usual one.
_STEP_TOLERANCE = 0.25
_SECOND_DIFFERENCE = np.array([1.0, -2.0, 1.0])
# Differences that hold less than this share of the marking's power say little of its shape: a
# smooth error moves in rare jumps, whatever its own tails. This was set on public logs.
_MIN_FAST_SHARE = 0.2
# Powers within this ratio are the same, as far as a size that is known to about 10% can tell.
_SAME_POWER = 1.25
# Closeness is the mean of exp(-length^2 / (2 width^2)). These are the widths^2 over the variance.
_SQUARED_WIDTHS = np.array([1 / 32, 1 / 8, 1 / 2])
# The Gaussian is the user's word, so it takes this many standard errors to reject it: 1 in 10,000.
_EVIDENCE = 3.7
# The marks' sigmas are log-normal, with one of these standard deviations of the log. The last gives
# a mean length of 0.55 times the rms, as in the public log with the heaviest tails.
_SPREADS = np.linspace(0, 1, 21)
# A lesser spread moves the mean length by under 3%, and uneven interpolation can mimic it.
_MIN_SPREAD = 0.25
# The log-normal is represented by Gauss-Hermite quadrature on this many sigmas.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


def order_of_independent_marks(source: ErrorSource) -> IntArray | None:
    """Return the rows in the order of their keys and times, or None if they share marks."""
    if (order := _order_of_own_marks(source.errors)) is None:
        return None
    marks = source.rows.timed_marks if isinstance(source.rows, Pairs) else None
    if marks is not None and marks.weights is not None:
        terms = marks.first + np.arange(len(marks.weights))[:, np.newaxis]
        uses = np.bincount(terms[marks.weights != 0])
        if np.count_nonzero(uses > 1) > _MAX_SHARE_REPEATED * len(order):
            return None
    return order


def heavier_tails(source: ErrorSource, truth: TruthError) -> list[TruthError]:
    """Return the likeliest and the heaviest truth error, if the rows refute a Gaussian one.

    They keep its mean square. The list is empty if the Gaussian stands.
    """
    marking = truth.marking
    if not isinstance(marking, Gaussian) or len(set(marking.sigma)) > 1 or marking.rho:
        return []
    variance = (marking.sigma[0] / (1 + truth.marking_doubt)) ** 2
    if not variance or not (differences := _Differences.of(source, variance)):
        return []
    is_of_marks = bool(spread := differences.spread_in_reference())
    if not (spread := spread or differences.spread_in_errors()):
        return []
    # The errors' far differences may also be the system's own, beside a marking error that is
    # smooth. They count as the marks' only if independent marks would give them just that power.
    is_of_marks |= 1 / _SAME_POWER <= float(np.mean(differences.errors**2)) <= _SAME_POWER
    likeliest = replace(truth, marking=_with_spread(marking, spread)) if is_of_marks else truth
    # A difference mixes three marks. If their sigmas are unrelated, that halves the kurtosis.
    return [likeliest, replace(truth, marking=_with_spread(marking, spread * math.sqrt(2)))]


class _Differences(NamedTuple):
    """Second differences as [difference, axis], scaled to a variance of 1 for independent marks."""

    errors: FloatArray
    reference: FloatArray | None

    @classmethod
    def of(cls, source: ErrorSource, variance: float) -> "_Differences | None":
        """Take them at even steps within each key. None if there are too few."""
        errors = source.errors
        if len(errors) < _MIN_DIFFERENCES or (order := _order_of_own_marks(errors)) is None:
            return None
        starts = np.arange(0, len(order) - 2, math.ceil(len(order) / _MAX_DIFFERENCES))
        triples = order[starts + np.arange(3)[:, np.newaxis]]
        scales = np.full(triples.shape, math.sqrt(variance))
        for each in (errors.sigma, errors.marking_scale):
            if each is not None:
                scales *= each[triples]
        sigmas = np.sqrt(_SECOND_DIFFERENCE**2 @ scales**2)
        usable = sigmas > 0
        if errors.key is not None:
            usable &= (errors.key[triples] == errors.key[triples[0]]).all(axis=0)
        if errors.time is not None:
            steps = np.diff(errors.time[triples], axis=0)
            usual = np.median(steps)
            usable &= (np.abs(steps - usual) <= _STEP_TOLERANCE * usual).all(axis=0)
        if usable.sum() < _MIN_DIFFERENCES:
            return None

        def of_series(series: FloatArray) -> FloatArray:
            differences = np.tensordot(_SECOND_DIFFERENCE, series[triples[:, usable]], 1)
            return np.asarray(differences / sigmas[usable, np.newaxis])

        pairs, reference = source.rows, None
        # Where either side is all zeros, the other holds only errors.
        if isinstance(pairs, Pairs) and pairs.reference.any() and pairs.estimate.any():
            reference = of_series(pairs.reference)[:, list(pairs.axes)]
        return cls(of_series(errors.vectors), reference)

    def spread_in_reference(self) -> float:
        """Return the spread of the marks' sigmas that the reference shows, or 0."""
        if self.reference is None:
            return 0.0
        variance, margin = self._shared_variance()
        if variance < _MIN_FAST_SHARE or variance <= margin:
            return 0.0
        is_refuted = _least_spread(self.reference, variance - margin) > 0
        return _least_spread(self.reference, variance) if is_refuted else 0.0

    def spread_in_errors(self) -> float:
        """Return the spread of the marks' sigmas that the errors show, or 0."""
        variance = float(np.mean(self.errors**2))
        if self.reference is not None:
            variance = min(variance, sum(self._shared_variance()))
        return _least_spread(self.errors, variance) if variance >= _MIN_FAST_SHARE else 0.0

    def _shared_variance(self) -> tuple[float, float]:
        """Return the marking's variance in the differences, and two standard errors of it.

        The reference holds motion too, and the errors hold the system's, but only this is in both.
        """
        assert self.reference is not None
        products = (self.errors * self.reference).mean(axis=1)
        return float(products.mean()), 2 * math.sqrt(
            VARIANCE_INFLATION * products.var() / len(products)
        )


def _order_of_own_marks(errors: Errors) -> IntArray | None:
    """Return the rows in the order of their keys and times, or None if there are fewer marks."""
    if errors.n_marks < (1 - _MAX_SHARE_REPEATED) * len(errors):
        return None
    order = np.arange(len(errors))
    if errors.time is not None:
        order = np.argsort(errors.time, kind="stable")
    if errors.key is not None:
        order = order[np.argsort(number_labels(errors.key)[order], kind="stable")]
    return order


def _least_spread(differences: FloatArray, variance: float) -> float:
    """Return the least spread at which noise of this variance, at most 1, is as close to zero."""
    n, dim = differences.shape
    squares = np.square(differences).sum(axis=1) / min(variance, 1)
    closeness = np.exp(np.divide.outer(squares, -2 * _SQUARED_WIDTHS))
    variances = _scales(_SPREADS[:, np.newaxis]) ** 2
    expected = _WEIGHTS @ (1 + np.divide.outer(variances, _SQUARED_WIDTHS)) ** (-dim / 2)
    of_gaussian = (1 + 2 / _SQUARED_WIDTHS) ** (-dim / 2) - expected[0] ** 2
    se = np.sqrt(VARIANCE_INFLATION * np.maximum(closeness.var(axis=0), of_gaussian) / n)
    seen = closeness.mean(axis=0)
    if (seen <= expected[0] + _EVIDENCE * se).all():
        return 0.0
    spread = float(_SPREADS[(expected >= seen).all(axis=1)].min(initial=_SPREADS[-1]))
    return spread if spread >= _MIN_SPREAD else 0.0


def _scales(spread: float | FloatArray) -> FloatArray:
    """Return the log-normal's factors on sigma, along the last axis. Their mean square is 1."""
    scales = np.exp(spread * _NODES)
    return np.asarray(scales / np.sqrt(scales**2 @ _WEIGHTS)[..., np.newaxis])


def _with_spread(marking: Gaussian, spread: float) -> Mixture:
    sigmas = marking.sigma[0] * _scales(spread)
    return Mixture([Gaussian(each, bias=marking.bias) for each in sigmas], _WEIGHTS)
