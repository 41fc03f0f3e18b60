"""The corrections of `metrics.events`, on synthetic events whose truth is known."""

import math

import numpy as np

from truthgap import metrics
from truthgap.model import Estimate, FloatArray
from truthgap.verify.evidence import Claim, Evidence, equal
from truthgap.verify.lab import Lab
from truthgap.verify.reading import Reading

_EVENTS = 20_000


def _times(random: np.random.Generator) -> FloatArray:
    return np.cumsum(random.uniform(1, 3, _EVENTS))


def _reading(name: str, estimate: Estimate, se: float | None = None) -> Reading:
    return Reading(estimate.value or 0.0, {name: se or estimate.se or 0.0})


def _jitter(lab: Lab) -> Evidence:
    random = np.random.default_rng([lab.seed, 1])
    for case, (mean, jitter, tolerance) in {
        "a tight tolerance": (0.0, 0.02, (0.05, 0.05)),
        "cut on one side": (0.03, 0.015, (0.1, 0.05)),
        "a wide tolerance": (0.01, 0.03, (0.4, 0.4)),
    }.items():
        true = _times(random)
        marked, detected = random.normal(true, jitter), random.normal(true + mean, 0.02)
        result = metrics.events(marked, detected, tolerance=tolerance, jitter_sigma=jitter)
        assert result.real_latency_spread is not None
        yield equal(f"spread, {case}", _reading(case, result.real_latency_spread), 0.02)


def _delay(lab: Lab) -> Evidence:
    random = np.random.default_rng([lab.seed, 2])
    for delay in (0.12, -7.3):
        true, sigma, recall = _times(random), 0.015, 0.8
        hits = random.normal(true + delay, sigma)[random.random(_EVENTS) < recall]
        detected = np.append(hits, random.uniform(0, true[-1], _EVENTS // 5))
        found = metrics.events(true, detected, tolerance=0.05, delay="auto", intervals=False).delay
        assert found is not None
        se = sigma * math.sqrt(math.pi / 2 / len(hits))  # of a median
        yield equal(f"delay of {delay:g} s", _reading("delay", found, se), delay)


def _base_rate(lab: Lab) -> Evidence:
    random = np.random.default_rng([lab.seed, 3])

    def record(chunks: int, rate: float) -> metrics.Events:
        middles, event = np.arange(chunks) + 0.5, random.random(chunks) < rate
        alarm = random.random(chunks) < np.where(event, 0.995, 0.05)
        return metrics.events(
            middles[event], middles[alarm], tolerance=0.1, duration=chunks, chunk=1, base_rate=0.02
        )

    expected, seen = record(200_000, 0.3).precision_in_use, record(500_000, 0.02).precision
    assert expected is not None
    se = (expected.high - expected.low) / (2 * 1.96)
    yield equal("precision at 2%", _reading("use", seen), _reading("test", expected, se))


CLAIMS = tuple(
    Claim(
        id=name,
        statement=statement,
        domain=domain,
        tolerance="Monte Carlo noise",
        documented="holds",
        fixed=evidence,
    )
    for name, statement, domain, evidence in (
        (
            "event-jitter",
            "The latency's spread is recovered from a jittered reference, though the tolerance "
            "cuts the latencies off.",
            "Gaussian latency and jitter; events far apart",
            _jitter,
        ),
        (
            "event-delay",
            "A constant delay is recovered among misses and false alarms.",
            "irregular events; delays of up to several gaps",
            _delay,
        ),
        (
            "event-base-rate",
            "A test rich in events predicts the precision where they are rare.",
            "independent chunks; 30% hold an event in the test and 2% in use",
            _base_rate,
        ),
    )
)
