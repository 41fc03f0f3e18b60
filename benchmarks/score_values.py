"""`metrics.values`, intervals included, beside scikit-learn and NumPy's sliding windows."""

import tracemalloc

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn import metrics as peer

from benchmarks._measure import figure, seconds
from truthgap import metrics
from truthgap.model import Table

PEERS = (
    peer.mean_squared_error,
    peer.root_mean_squared_error,
    peer.mean_absolute_error,
    peer.median_absolute_error,
    peer.mean_absolute_percentage_error,
    peer.mean_squared_log_error,
)
WEIGHT = 0.001  # so small that no lag is skipped


def signals(count):
    reference = 10 + np.sin(np.arange(count) / 50)
    return reference, np.random.default_rng(0).normal(reference, 0.5)


def timed(ours, theirs):
    own, other = seconds(ours, repeats=3), seconds(theirs, repeats=2)
    return map(figure, (1e3 * own, 1e3 * other, other / own))


def point(count):
    pair = signals(count)
    return count, *timed(lambda: metrics.values(*pair), lambda: [each(*pair) for each in PEERS])


def windowed(count, window):
    reference, estimate = signals(count)

    def ours():
        return metrics.values(reference, estimate, window=window, time_weight=WEIGHT)

    def theirs():
        views = sliding_window_view(np.r_[np.full(window, np.inf), reference], window + 1)
        costs = (WEIGHT * np.arange(window, -1, -1)) ** 2
        return ((views - estimate[:, None]) ** 2 + costs).min(axis=1).mean()

    np.testing.assert_allclose(ours().windowed_mse.value, theirs())
    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return count, window, *timed(ours, theirs), figure(peak / 1e6)


def tables():
    yield Table(
        "score values: point errors",
        ("rows", "ours (ms)", "scikit-learn (ms)", "times faster"),
        [point(count) for count in (10**5, 10**6, 10**7)],
        ["Target: 2 times."],
    )
    yield Table(
        "score values: the whole call with a windowed error",
        ("rows", "window", "ours (ms)", "NumPy (ms)", "times faster", "our peak (MB)"),
        [windowed(500_000, window) for window in (20, 100, 300)],
        ["Target: 10 times, in memory that does not grow with the window."],
    )
