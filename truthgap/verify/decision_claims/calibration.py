"""The truth's error as `calibrate` measures it."""

import numpy as np

from truthgap import evaluate
from truthgap.model import Estimate, MapError
from truthgap.verify.evidence import Claim, Evidence, above, equal
from truthgap.verify.lab import Lab
from truthgap.verify.reading import Reading

_RUNS, _SIGMA, _SPREAD, _COVERAGE = 60, 0.5, 0.3, 0.92
_MAP = MapError((0.4, -0.3), scale=(1.05, 0.97), rotation_deg=2.0, origin=(30, 15))


def _campaign(random: np.random.Generator) -> dict[str, tuple[Estimate, float]]:
    """Each figure beside its true value, from 8 control points and 12 points marked by three."""
    surveyed = random.uniform(0, (60, 30), (8, 2))
    marked = surveyed + _MAP.at(surveyed) + random.normal(0, _SIGMA, surveyed.shape)
    marks = random.normal(0, _SIGMA, (3, 12, 2)) + random.normal(0, _SPREAD, (3, 1, 2))
    found = evaluate.calibrate(marks, control=(surveyed, marked))
    assert found.marks
    map = found.control
    assert map
    assert map.rotation_deg
    sigma, shift = found.marks.error.sigma, _MAP.at(map.origin)
    variance = Estimate((sigma.value or 0.0) ** 2, sigma.low**2, sigma.high**2)
    return {
        "marking variance": (variance, _SIGMA**2 + _SPREAD**2),
        "shift x": (map.shift[0], shift[0]),
        "shift y": (map.shift[1], shift[1]),
        "scale x": (map.scale[0], _MAP.scale[0]),
        "scale y": (map.scale[1], _MAP.scale[1]),
        "rotation": (map.rotation_deg, _MAP.rotation_deg),
    }


def _recovered(lab: Lab) -> Evidence:
    random = np.random.default_rng(lab.seed)
    runs = [_campaign(random) for _ in range(_RUNS)]
    for name in runs[0]:
        misses = np.array([(run[name][0].value or 0.0) - run[name][1] for run in runs])
        true = float(np.mean([run[name][1] for run in runs]))
        mean = Reading(true + misses.mean(), {name: misses.std(ddof=1) / _RUNS**0.5})
        yield equal(f"{name}, on average", mean, true)
    held = [found.low <= true <= found.high for run in runs for found, true in run.values()]
    se = (_COVERAGE * (1 - _COVERAGE) / len(held)) ** 0.5
    yield above("intervals that cover", Reading(float(np.mean(held)), {"held": se}), _COVERAGE)


CLAIMS = (
    Claim(
        id="calibration",
        statement="`evaluate.calibrate` recovers the marking error and the map's shift, scale and "
        "rotation without bias, and its 95% intervals cover at least 92%.",
        domain="8 control points, and 12 points marked by three markers with offsets of their own",
        tolerance="Monte Carlo noise",
        documented="holds",
        fixed=_recovered,
    ),
)
