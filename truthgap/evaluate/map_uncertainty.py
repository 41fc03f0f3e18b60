"""How far the real error's statistics move if the map's error, or its warp, is not as fitted.

No deconvolution is made again for this. Each other map moves stand-ins for the real errors, and
only the change in each statistic is kept.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from truthgap.evaluate.errors import ErrorSource
from truthgap.evaluate.marking_noise import separate_noise
from truthgap.evaluate.summary import Settings, extend_interval
from truthgap.evaluate.warp import draw_sources
from truthgap.inference.stand_in import StandIn, smooth_values
from truthgap.model import (
    Estimate,
    FloatArray,
    TruthError,
)

# The misses of a warp that are tried. Student's t for this many is 5% above the normal value.
_WARP_DRAWS = 24


def changes_by_map(
    source: ErrorSource,
    truth: TruthError,
    stand_in: StandIn | None,
    versions: Sequence[FloatArray],
    settings: Settings,
) -> FloatArray:
    """Return [version, statistic]: how far each statistic moves under other map errors.

    Each of the `versions` is the error vectors with another map error out than that of `truth`.
    Without a `stand_in`, there is taken to be no noise in them.
    """
    vectors, as_they_are = separate_noise(source, truth)[0], source.vectors_without(truth.map)
    real = stand_in.apply(vectors) if stand_in else vectors
    unchanged, *changed = (
        smooth_values(source.lengths(real + (each - as_they_are)), settings.statistics)
        for each in (as_they_are, *versions)
    )
    return np.asarray(np.subtract(changed, unchanged))


def changes_by_warp(
    source: ErrorSource, truth: TruthError, stand_in: StandIn | None, settings: Settings
) -> FloatArray:
    """Return changes of the statistics, indexed [draw, end, statistic], to add in quadrature.

    Each draw is a field by which the fitted warp may miss. Together they give Student's t times
    the rms change, to both sides: a further miss tends to raise an error, and the miss that is in
    the data has raised it likewise.
    """
    if truth.warp is None or not settings.intervals:
        return np.empty((0, 2, len(settings.statistics)))
    as_fitted, *drawn = draw_sources(source, truth, _WARP_DRAWS, settings.seed)
    versions = [each.vectors_without(truth.map) for each in drawn]
    critical = stdtrit(_WARP_DRAWS, (1 + settings.confidence) / 2)
    changes = changes_by_map(as_fitted, truth, stand_in, versions, settings)
    changes *= critical / math.sqrt(_WARP_DRAWS)
    return np.stack([-changes, changes], axis=1)


def widen_for_warp(
    bounds: dict[str, Estimate], source: ErrorSource, truth: TruthError, settings: Settings
) -> dict[str, Estimate]:
    """Widen the bounds on an unresolved error by what the warp's uncertainty does to the rows."""
    only_map = TruthError(map=truth.map, warp=truth.warp)
    changes = changes_by_warp(source, only_map, None, settings)
    margins, widened = np.linalg.norm(changes[:, 0], axis=0).tolist(), {}
    for each, margin in zip(settings.statistics, margins, strict=True):
        found = bounds[each.name]
        low, high = max(found.low - margin, 0.0), min(found.high + margin, each.maximum)
        widened[each.name] = extend_interval(found, low, high)
    return widened
