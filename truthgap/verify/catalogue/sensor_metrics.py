"""The claims on the corrections in `metrics`, tried on synthetic logs whose truth is known.

The logs' lengths trade run time against the smallest miss that a claim can show, which each
comparison states as `matters`. Where a generator is seeded with a pair, the second number gives
that claim a random stream of its own.
"""

import math

import numpy as np
from scipy.special import ndtr

from truthgap import metrics
from truthgap.model import Estimate, FloatArray
from truthgap.verify.evidence import Claim, Evidence, NoisyValue, equal
from truthgap.verify.lab import Lab

_ROWS = 400_000
_DELAY_ROWS = 30_000
_EVENT_COUNT = 20_000


def _noisy_value(estimate: Estimate | None, source: str = "log") -> NoisyValue:
    """Convert an estimate. A missing one becomes 0, which fails, since no case here expects 0."""
    if estimate is None or estimate.value is None:
        return NoisyValue(0.0)
    return NoisyValue(estimate.value, {source: estimate.se or 0.0})


# `metrics.values` ---------------------------------------------------------------------------------


def _smooth_signal(time: FloatArray) -> FloatArray:
    return np.asarray(4 * np.sin(0.11 * time) + 3 * np.sin(0.37 * time) + 2 * np.sin(0.71 * time))


def _check_values_noise(lab: Lab) -> Evidence:
    rng = np.random.default_rng([lab.seed, 1])
    rows = _ROWS
    bias, sigma = 0.3, 0.4
    true_rmse = math.hypot(bias, sigma)
    truth = _smooth_signal(np.arange(rows, dtype=np.float64))
    estimate = truth + rng.normal(bias, sigma, rows)

    cases = {  # the standard deviation of the reference's noise, and the noise
        "Gaussian noise": (0.5, rng.normal(0, 0.5, rows)),
        "uniform noise": (2 / math.sqrt(12), rng.uniform(-1, 1, rows)),
    }
    for case, (reference_sigma, noise) in cases.items():
        result = metrics.values(truth + noise, estimate, reference_sigma=reference_sigma)
        yield equal(f"MSE, {case}", _noisy_value(result.corrected_mse), true_rmse**2, matters=0.04)
        yield equal(f"RMSE, {case}", _noisy_value(result.corrected_rmse), true_rmse, matters=0.02)


VALUES_NOISE = Claim(
    id="values-noise",
    statement="The corrected MSE and RMSE are those against the noiseless truth.",
    domain="reference noise of mean 0, independent of the estimate's error",
    tolerance="Monte Carlo noise",
    documented="holds",
    fixed=_check_values_noise,
)


def _check_values_delay(lab: Lab) -> Evidence:
    rng = np.random.default_rng([lab.seed, 2])
    time = np.arange(_DELAY_ROWS, dtype=np.float64)
    sigma = 0.5  # of the noise on each side
    for delay in (3.25, -1.5):
        reference = rng.normal(_smooth_signal(time), sigma)
        estimate = rng.normal(_smooth_signal(time - delay), sigma)
        result = metrics.values(
            reference, estimate, delay="auto", max_delay=9, reference_sigma=sigma
        )
        mse = _noisy_value(result.corrected_mse)
        yield equal(f"delay of {delay}", _noisy_value(result.delay), delay, matters=0.02)
        yield equal(f"corrected MSE, delay of {delay}", mse, sigma**2, matters=0.12)


VALUES_DELAY = Claim(
    id="values-delay",
    statement="A fractional delay is found, and removing it keeps the estimate's noise whole.",
    domain="a constant delay of a smooth signal, with white noise on both sides",
    tolerance="Monte Carlo noise",
    documented="holds",
    fixed=_check_values_delay,
)

# `metrics.events` ---------------------------------------------------------------------------------


def _draw_event_times(rng: np.random.Generator) -> FloatArray:
    """Draw the times of events that are 1 to 3 seconds apart."""
    return np.cumsum(rng.uniform(1, 3, _EVENT_COUNT))


def _check_event_jitter(lab: Lab) -> Evidence:
    rng = np.random.default_rng([lab.seed, 1])
    true_spread = 0.02
    cases = {  # the mean latency, the reference's jitter and the tolerance, in seconds
        "a tight tolerance": (0.0, 0.02, (0.05, 0.05)),
        "cut on one side": (0.03, 0.015, (0.1, 0.05)),
        "a wide tolerance": (0.01, 0.03, (0.4, 0.4)),
    }
    for case, (mean_latency, jitter, tolerance) in cases.items():
        times = _draw_event_times(rng)
        marked = rng.normal(times, jitter)
        detected = rng.normal(times + mean_latency, true_spread)
        result = metrics.events(marked, detected, tolerance=tolerance, jitter_sigma=jitter)
        yield equal(
            f"spread, {case}", _noisy_value(result.real_latency_spread), true_spread, matters=0.15
        )


EVENT_JITTER = Claim(
    id="event-jitter",
    statement="The latency's spread is recovered from a jittered reference, though the tolerance "
    "cuts the latencies off.",
    domain="Gaussian latency and jitter; events far apart",
    tolerance="Monte Carlo noise",
    documented="holds",
    fixed=_check_event_jitter,
)


def _check_event_delay(lab: Lab) -> Evidence:
    rng = np.random.default_rng([lab.seed, 2])
    sigma, recall = 0.015, 0.8
    for delay in (0.12, -7.3):
        times = _draw_event_times(rng)
        hits = rng.normal(times + delay, sigma)[rng.random(_EVENT_COUNT) < recall]
        false_alarms = rng.uniform(0, times[-1], _EVENT_COUNT // 5)
        detected = np.append(hits, false_alarms)
        result = metrics.events(times, detected, tolerance=0.05, delay="auto", intervals=False)
        median_se = sigma * math.sqrt(math.pi / 2 / len(hits))  # of a Gaussian sample's median
        found = NoisyValue(_noisy_value(result.delay).value, {"log": median_se})
        yield equal(f"delay of {delay:g} s", found, delay)


EVENT_DELAY = Claim(
    id="event-delay",
    statement="A constant delay is recovered among misses and false alarms.",
    domain="irregular events; delays of up to several gaps",
    tolerance="Monte Carlo noise",
    documented="holds",
    fixed=_check_event_delay,
)


def _check_event_base_rate(lab: Lab) -> Evidence:
    rng = np.random.default_rng([lab.seed, 3])
    rate_in_test, rate_in_use = 0.3, 0.02  # the shares of one-second chunks that hold an event
    recall, false_alarm_rate = 0.995, 0.05

    def score_recording(chunks: int, event_rate: float) -> metrics.Events:
        middles = np.arange(chunks) + 0.5
        has_event = rng.random(chunks) < event_rate
        has_alarm = rng.random(chunks) < np.where(has_event, recall, false_alarm_rate)
        return metrics.events(
            middles[has_event],
            middles[has_alarm],
            tolerance=0.1,
            duration=chunks,
            chunk=1,
            base_rate=rate_in_use,
        )

    forecast = score_recording(200_000, rate_in_test).precision_in_use
    observed = score_recording(500_000, rate_in_use).precision
    assert forecast is not None
    forecast_se = (forecast.high - forecast.low) / (2 * 1.96)  # from its 95% interval
    predicted = NoisyValue(_noisy_value(forecast).value, {"test": forecast_se})
    yield equal(
        f"precision at {rate_in_use:.0%}", _noisy_value(observed, "use"), predicted, matters=0.08
    )


EVENT_BASE_RATE = Claim(
    id="event-base-rate",
    statement="A test rich in events predicts the precision where they are rare.",
    domain="independent chunks; 30% hold an event in the test and 2% in use",
    tolerance="Monte Carlo noise",
    documented="holds",
    fixed=_check_event_base_rate,
)

# `metrics.roc` ------------------------------------------------------------------------------------


def _check_label_noise(lab: Lab) -> Evidence:
    rng = np.random.default_rng(lab.seed)
    rows = _ROWS
    # The two classes' scores are unit normals this far apart, so the true statistics are known.
    separation, threshold = 1.2, 0.7
    # The share of labels that are positive, and the shares of wrong positives and wrong negatives.
    cases = ((0.5, 0.1, 0.1), (0.2, 0.3, 0.02), (0.6, 0.0, 0.25))

    for positives, wrong_positives, wrong_negatives in cases:
        labels = rng.random(rows) < positives
        is_wrong = rng.random(rows) < np.where(labels, wrong_positives, wrong_negatives)
        is_positive = labels ^ is_wrong
        scores = rng.standard_normal(rows) + np.where(is_positive, separation, 0.0)
        corrected = metrics.roc(
            labels,
            scores,
            threshold=threshold,
            wrong_positives=wrong_positives,
            wrong_negatives=wrong_negatives,
            independent=True,
        ).corrected
        assert corrected is not None

        case = f"{wrong_positives:.0%} and {wrong_negatives:.0%} wrong"
        for name, estimate, true in (
            ("AUC", corrected.auc, ndtr(separation / math.sqrt(2))),
            ("sensitivity", corrected.sensitivity, ndtr(separation - threshold)),
            ("specificity", corrected.specificity, ndtr(threshold)),
        ):
            yield equal(f"{name}, {case}", _noisy_value(estimate), true, matters=0.03)


LABEL_NOISE = Claim(
    id="label-noise",
    statement="`metrics.roc` recovers the AUC, sensitivity and specificity that right labels "
    "would give, from the share of wrong labels in each labelled class.",
    domain="wrong labels that are independent of the score, given the true class",
    tolerance="Monte Carlo noise",
    documented="holds",
    fixed=_check_label_noise,
)

CLAIMS = (VALUES_NOISE, VALUES_DELAY, EVENT_JITTER, EVENT_DELAY, EVENT_BASE_RATE, LABEL_NOISE)
