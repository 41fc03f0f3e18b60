"""Writes the synthetic example files beside this script. Nothing in them was measured."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

MARKING_SIGMA, MAP_SHIFT = 0.5, np.array([0.4, -0.3])  # metres; the shift is marked minus true
SECONDS = 1800


def walk(time):
    """The true position, on a floor of 60 by 30 m."""
    return np.column_stack([30 + 28 * np.sin(time / 31), 15 + 13 * np.sin(time / 19 + 1)])


def system_error(random, scale):
    """Student t with 4 degrees of freedom, on a Gaussian that remembers 70% of its last step."""
    drifting = lfilter([np.sqrt(1 - 0.7**2)], [1, -0.7], random.normal(size=(SECONDS, 2)), axis=0)
    return scale * drifting / np.sqrt(random.chisquare(4, (SECONDS, 1)) / 4)


def tables():
    random, time = np.random.default_rng(0), np.arange(SECONDS)

    def marked(true):
        return true + MAP_SHIFT + random.normal(0, MARKING_SIGMA, true.shape)

    def xy(positions, prefix=""):
        return {f"{prefix}x": positions[:, 0], f"{prefix}y": positions[:, 1]}

    yield "reference", {"time": time} | xy(marked(walk(time)))
    yield "wifi", {"time": time} | xy(walk(time) - system_error(random, 1.0))
    yield "ble", {"time": time} | xy(walk(time) - system_error(random, 0.7))

    points = random.uniform((0, 0), (60, 30), (30, 2))
    point, marker, _ = np.indices((len(points), 3, 2)).reshape(3, -1)  # each marks each twice
    who = {"point": point + 1, "marker": np.array(["A", "B", "C"])[marker]}
    yield "marks", who | xy(marked(points[point]))
    surveyed = random.uniform((0, 0), (60, 30), (40, 2))
    places = xy(surveyed, "surveyed_") | xy(marked(surveyed), "map_")
    yield "control", {"point": np.arange(len(surveyed)) + 1} | places

    spots, phone = random.uniform((0, 0), (60, 30), (400, 2)), np.arange(400) % 2
    errors = random.normal(size=spots.shape) * np.array([1.0, 1.5])[phone, np.newaxis]
    fixes = xy(marked(spots) - MAP_SHIFT, "true_") | xy(spots - errors, "est_")
    yield "pairs", fixes | {"device": np.array(["new phone", "old phone"])[phone]}


def sensor_tables():
    random, time = np.random.default_rng(1), np.arange(600) / 10

    def signal(time):
        return 20 + 3 * np.sin(0.7 * time) + 2 * np.sin(1.9 * time) + np.sin(4.3 * time) / 2

    reference, estimate = random.normal(signal(time), 0.2), random.normal(signal(time - 0.34), 0.3)
    yield "sensor/values", {"time": time, "reference": reference, "estimate": estimate}

    true = random.uniform(1.5, 4.5, 120).cumsum()
    hits = random.normal(true + 0.12, 0.02)[random.random(len(true)) < 0.9]
    alarms = random.uniform(0, true[-1], 12)
    times = np.r_[hits, alarms]
    scores = np.r_[random.beta(5, 2, len(hits)), random.beta(2, 4, len(alarms))]
    yield "sensor/events_true", {"time": random.normal(true, 0.015)}
    yield "sensor/events_detected", {"time": np.sort(times), "score": scores[times.argsort()]}

    label = (random.random(200) < 0.3).astype(int)
    score = random.normal(1.8 * label)
    yield "sensor/roc", {"label": label, "score": score, "old_score": random.normal(score)}


if __name__ == "__main__":
    for name, columns in (*tables(), *sensor_tables()):
        path = Path(__file__).parent / f"{name}.csv"
        path.parent.mkdir(exist_ok=True)
        pd.DataFrame(columns).to_csv(path, index=False, float_format="%.3f", lineterminator="\n")
