"""Writes the synthetic example files beside this script. Nothing in them was measured."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from truthgap import Gaussian, MapError, Scenario, Site, StudentT, Walk, simulate

MARKING, MAP = Gaussian(0.5), MapError(shift=(0.4, -0.3))  # metres; the shift is marked minus true
FLOOR = Site.rectangle(60, 30)
SECONDS = 1800
REAL_TIME = -1 / math.log(0.7)  # The noise behind a system's error remembers 70% of its last step.
EXACT = Gaussian(0)


def walk(time):
    """The true position, on the floor."""
    return np.column_stack([30 + 28 * np.sin(time / 31), 15 + 13 * np.sin(time / 19 + 1)])


def follow(path, seed, system=EXACT, real_time=0, map=MAP):
    """The campaign that has one row a second, at each position of the path."""
    route = Walk(
        len(path), path=[*path, path[-1]], path_time=range(len(path) + 1), real_time=real_time
    )
    return simulate.campaign(Scenario(system, marking=MARKING, map=map, walk=route), seed=seed)


def scatter(count, seed):
    """Random points of the floor: a walker this fast is at a new one every second."""
    scenario = Scenario(EXACT, site=FLOOR, walk=Walk(count, speed=100))
    return simulate.campaign(scenario, seed=seed).true.positions


def xy(positions, prefix=""):
    return {f"{prefix}x": positions[:, 0], f"{prefix}y": positions[:, 1]}


def tables():
    time = np.arange(SECONDS)
    wifi = follow(walk(time), 0, StudentT(df=4, scale=1.0), REAL_TIME)
    ble = follow(walk(time), 1, StudentT(df=4, scale=0.7), REAL_TIME)
    yield "reference", {"time": time} | xy(wifi.reference.positions)
    yield "wifi", {"time": time} | xy(wifi.estimate.positions)
    yield "ble", {"time": time} | xy(ble.estimate.positions)

    point, marker, _ = np.indices((30, 3, 2)).reshape(3, -1)  # each marks each twice
    who = {"point": point + 1, "marker": np.array(["A", "B", "C"])[marker]}
    yield "marks", who | xy(follow(scatter(30, 2)[point], 2).reference.positions)
    surveyed = scatter(40, 3)
    places = xy(surveyed, "surveyed_") | xy(follow(surveyed, 3).reference.positions, "map_")
    yield "control", {"point": np.arange(len(surveyed)) + 1} | places

    spots, is_old = scatter(400, 4), np.arange(400) % 2 == 1
    new, old = (follow(spots, 4, Gaussian(sigma), map=None) for sigma in (1.0, 1.5))
    estimate = np.where(is_old[:, np.newaxis], old.estimate.positions, new.estimate.positions)
    fixes = xy(new.reference.positions, "true_") | xy(estimate, "est_")
    yield "pairs", fixes | {"device": np.where(is_old, "old phone", "new phone")}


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
