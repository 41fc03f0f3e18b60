"""The geometry of a campaign: where the walker is, its lever arm, and the warp of the map.

References
----------
A. Rahimi and B. Recht, "Random features for large-scale kernel machines", NIPS 2007.
"""

import math
from collections.abc import Sequence

import numpy as np

from truthgap.model import FloatArray, Gaussian, InputError, MapError, Scenario, Site, Walk
from truthgap.model.walk import MAX_ROWS
from truthgap.simulate.monte_carlo import draw

DEFAULT_SIDE = 50.0  # of the site of a scenario that has none: a building, if lengths are metres
# The seconds that a leg takes at least, so that a walk over a site of one point has an end too.
_SHORTEST_LEG = 1.0
_FIRST_POINTS = 64  # Drawn at first, and doubled until the path is long enough.
# The waves in a warp. Its covariance is exact for any number, and it is normal at each place.
_WAVES = 128


def follow_path(scenario: Scenario, walk: Walk, times: FloatArray, seed: int) -> FloatArray:
    """Return the true positions at these times, on the walk's own path or on a random one."""
    if walk.path:
        seconds = walk.path_seconds()
        return np.column_stack([np.interp(times, seconds, axis) for axis in np.array(walk.path).T])

    from scipy.interpolate import PchipInterpolator  # slow to import, and needed only here

    site = scenario.site or Site.rectangle(*[DEFAULT_SIDE] * scenario.dim)
    seconds, points = _draw_legs(site, walk, seed)
    # This curve never overshoots its points on any axis, so it stays inside a rectangle.
    return np.asarray(PchipInterpolator(seconds, points)(times))


def draw_points(site: Site, count: int, seed: int) -> FloatArray:
    """Return random positions in a site. A larger count begins with the same ones."""
    # The error of a map that is twice too large is the position itself.
    doubled = Scenario(Gaussian(0, dim=site.dim), map=MapError(scale=2, dim=site.dim), site=site)
    return draw(doubled, trials=count, seed=seed, threads=1).map


def _draw_legs(site: Site, walk: Walk, seed: int) -> tuple[FloatArray, FloatArray]:
    """Return when each of some random points is reached, and the points, to the walk's end."""
    count = _FIRST_POINTS
    while count <= MAX_ROWS:
        points = draw_points(site, count, seed)
        lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
        seconds = np.cumsum([0, *np.maximum(lengths / walk.speed, _SHORTEST_LEG)])
        if seconds[-2] >= walk.duration:  # not the last leg, whose shape more points would change
            return seconds, points
        count *= 2
    raise InputError("the path would have too many turns; give a lower duration or speed")


def turn_lever_arm(arm: Sequence[float], positions: FloatArray) -> FloatArray:
    """Return a lever arm of forward, left and up in the site's axes, at each row of a path.

    Forward is the horizontal direction from the row before to the row after. A walker who stands
    still keeps the last direction, and faces along X before the first move.
    """
    steps = np.gradient(positions[:, :2], axis=0)
    steps[0] = steps[0] if steps[0].any() else np.eye(len(steps[0]))[0]
    last_move = np.maximum.accumulate(np.arange(len(steps)) * steps.any(axis=1))
    forward = steps[last_move] / np.linalg.norm(steps[last_move], axis=1, keepdims=True)

    turned = np.tile(arm, (len(positions), 1))
    turned[:, :2] = arm[0] * forward
    if len(arm) > 1:
        turned[:, :2] += arm[1] * np.column_stack([-forward[:, 1], forward[:, 0]])
    return turned


def draw_warp(positions: FloatArray, sigma: float, length: float, seed: int) -> FloatArray:
    """Return a smooth random field at these positions. The seed alone sets the field.

    It is a sum of plane waves with normal wave vectors and amplitudes, which has the squared
    exponential covariance.
    """
    dim = positions.shape[1]
    normals = draw(Scenario(Gaussian(1, dim=dim)), trials=3 * _WAVES, seed=seed, threads=1).real
    warp = np.zeros_like(positions)
    for wave_vector, of_cosine, of_sine in normals.reshape(_WAVES, 3, dim):
        phase = (positions @ wave_vector / length)[:, np.newaxis]
        warp += np.cos(phase) * of_cosine + np.sin(phase) * of_sine
    return warp * (sigma / math.sqrt(_WAVES))
