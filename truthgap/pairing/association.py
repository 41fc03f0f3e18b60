"""Which rows of two timelines belong together, and the reference's position at each pair."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from truthgap.model import FloatArray, IntArray
from truthgap.pairing.availability import MIN_GAP, outage_limits
from truthgap.pairing.timeline import SAME_TIME, Timeline

METHODS = ("auto", "interpolate", "linear", "nearest", "waypoints", "rows")
NO_SUCH_KEY = "its key is not in the other file"

# A reference counts as waypoints if its step is this many seconds, and this many estimate steps.
_WAYPOINT_SECONDS, _WAYPOINT_STEPS = 2, 3
_STEPS_BRIDGED = 2.5  # One lost mark is bridged by default, and two are not.
_NEAREST_SECONDS = 0.01  # evo's default
# A cubic is used if it predicts rows that are left out with this share of a line's error. At a
# sharp corner it has 0.7 of that error, and on pure noise 1.14 times as much.
_CUBIC_GAIN = 0.6
_MIN_LEFT_OUT, _MAX_LEFT_OUT = 4, 2000  # rows, for that test
# The sum of a cubic's absolute weights is at most 1.63 on even steps. Beyond this, the steps are so
# uneven that it would magnify noise.
_MAX_MAGNIFICATION = 2.0
_NOISE_MARGIN = 2  # on the noise's variance, as the median that estimates it reads low
_NEIGHBOURS = np.array([-2, -1, 1, 2])[:, np.newaxis]

Mask = NDArray[np.bool_]


class Interpolation(NamedTuple):
    """Each pair's reference as a weighted sum of successive rows, from the row `first`."""

    first: IntArray
    weights: FloatArray  # [row, pair]
    fraction: FloatArray  # how many steps each pair lies after its nearer row, from -0.5 to 0.5
    error: float | None  # the rms error of interpolating, if it can be told
    left_out_error: float | None  # the rms by which it misses a row that is left out, likewise

    def apply(self, values: FloatArray) -> FloatArray:
        """Return the weighted sums of (n, d) values. Equal values stay exactly what they are."""
        base = values.take(self.first, axis=0).astype(float, copy=False)
        total = base.copy()
        for k in range(1, len(self.weights)):
            term = values.take(self.first + k, axis=0, mode="clip") - base
            term *= self.weights[k, :, np.newaxis]
            total += term
        return total

    def sigma(self, sigmas: FloatArray) -> FloatArray:
        """Return the sigma of each sum, if the rows err independently with these sigmas."""
        rows = self.first + np.arange(len(self.weights))[:, np.newaxis]
        return np.asarray(np.linalg.norm(self.weights * sigmas.take(rows, mode="clip"), axis=0))


@dataclass(frozen=True, eq=False)
class Association:
    """The rows of each pair.

    Attributes
    ----------
    reference, estimate : integer arrays
        Each pair's rows. Under an interpolation, the reference's is the nearer one.
    step : str
        What was done, as a sentence.
    interpolation : Interpolation or None
    displacement : array or None
        What to add to each pair's estimate, to carry it to its waypoint's time.
    unpaired_reference, unpaired_estimate : dict of str to boolean array
        Reasons why rows are in no pair. The first that applies to a row counts.
    scores_reference_rows : bool
        Whether each reference row sought a partner, in place of each estimate row.
    too_far : boolean array or None
        The estimate rows that found no reference row near enough.
    """

    reference: IntArray
    estimate: IntArray
    step: str
    interpolation: Interpolation | None = None
    displacement: FloatArray | None = None
    unpaired_reference: dict[str, Mask] = field(default_factory=dict)
    unpaired_estimate: dict[str, Mask] = field(default_factory=dict)
    scores_reference_rows: bool = False
    too_far: Mask | None = None

    def reference_rows_used(self) -> IntArray:
        """Return every reference row that goes into a pair, some of them several times."""
        if self.interpolation is None:
            return self.reference
        first, weights, *_ = self.interpolation
        return np.concatenate([first[row != 0] + k for k, row in enumerate(weights)])


def are_waypoints(reference: Timeline, estimate: Timeline) -> bool:
    """Return whether the reference is too sparse to interpolate, beside a much denser estimate."""
    return reference.usual_step >= max(_WAYPOINT_SECONDS, _WAYPOINT_STEPS * estimate.usual_step)


def default_max_gap(timeline: Timeline) -> FloatArray:
    """Return the longest gap to interpolate across, for each key."""
    return np.asarray(np.maximum(_STEPS_BRIDGED * timeline.step(), MIN_GAP))


def default_max_dt(estimate: Timeline, *, carry: bool) -> FloatArray:
    """Return how far from a waypoint its estimate may be: a step, or more if rows are irregular."""
    if not carry:
        return estimate.step()
    return np.maximum(estimate.step(), np.minimum(outage_limits(estimate) / 2, estimate.step(0.9)))


def interpolate(
    reference: Timeline,
    positions: FloatArray,
    estimate: Timeline,
    max_gap: FloatArray,
    *,
    allow_cubic: bool,
) -> Association:
    """Pair each estimate row with the reference's `positions`, interpolated to its time."""
    before, weight, inside, found = reference.bracket(estimate.time, estimate.key, max_gap)
    longest = f"{max_gap.max():.3g} s"
    unpaired = {
        NO_SUCH_KEY: np.bincount(reference.key, minlength=reference.n_keys)[estimate.key] == 0,
        "outside the reference's time": ~inside,
        f"in a gap of over {longest} in the reference (--max-gap)": ~found,
    }
    rows = np.flatnonzero(found)
    if len(rows) < len(found):
        before, weight = before[rows], weight[rows]
    if not weight.any():
        return Association(before, rows, "Paired at equal timestamps.", unpaired_estimate=unpaired)

    # Rows are in one stretch if no gap between them is too long to bridge.
    stretch = np.append(0, np.cumsum(reference.gaps > max_gap[reference.key] + SAME_TIME)[:-1])
    line_error, cubic_error = _leave_out_errors(reference.time, positions, stretch)
    # A polynomial's error goes with the product of the distances to its rows, which is 1 step
    # squared for a line through a left-out row's neighbours, and 4 to the fourth for a cubic.
    product = weight * (1 - weight)
    if allow_cubic and line_error and cubic_error < _CUBIC_GAIN * line_error:
        first, weights = _cubic_weights(reference.time, stretch, before, weight)
        left_out, product, how = cubic_error, product * (1 + weight) * (2 - weight) / 4, "by cubics"
    else:
        first, weights = before, np.array([1 - weight, weight])
        left_out, how = line_error, "linearly"
    step = f"Interpolated the reference {how} to the estimate's times, over at most {longest}."
    is_past_half = weight > 0.5
    errors = (None, None) if np.isnan(left_out) else (left_out * _rms(product), left_out)
    interpolation = Interpolation(first, weights, weight - is_past_half, *errors)
    return Association(before + is_past_half, rows, step, interpolation, unpaired_estimate=unpaired)


def nearest(reference: Timeline, estimate: Timeline, max_dt: float | None) -> Association:
    """Pair each row of the timeline that has fewer with the nearest of the other, as evo does."""
    max_dt = _NEAREST_SECONDS if max_dt is None else max_dt
    too_far = f"no partner within {max_dt:.3g} s (--max-dt)"
    by_reference = len(reference) < len(estimate)
    fewer, other = (reference, estimate) if by_reference else (estimate, reference)
    partners, distance = other.nearest(fewer.time, fewer.key)
    near = distance <= (max_dt or SAME_TIME)
    rows = np.flatnonzero(near)
    side = "reference" if by_reference else "estimate"
    step = f"Paired each row of the {side} with the nearest in time, within {max_dt:.3g} s."
    if by_reference:
        return Association(
            rows,
            partners[rows],
            step,
            unpaired_reference={too_far: ~near},
            scores_reference_rows=True,
        )
    return Association(
        partners[rows], rows, step, unpaired_estimate={too_far: ~near}, too_far=~near
    )


def at_waypoints(
    reference: Timeline,
    estimate: Timeline,
    positions: FloatArray,
    max_dt: FloatArray,
    *,
    carry: bool,
) -> Association:
    """Pair each waypoint with the nearest estimate row. With `carry`, time between them is free.

    The estimate is not interpolated, as that would smooth its error away. Its nearest row keeps its
    own error, and is carried along the path that its neighbours trace.
    """
    partners, distance = estimate.nearest(reference.time, reference.key)
    near = distance <= max_dt[reference.key] + SAME_TIME
    rows = np.flatnonzero(near)
    partners, longest = partners[rows], f"{max_dt.max():.3g} s"
    step = f"Scored each waypoint against the estimate nearest in time, within {longest}."
    displacement = None
    if carry and len(rows):
        displacement = _displacements(estimate, positions, partners, reference.time[rows])
    if displacement is not None:
        step += (
            " Each was carried along the estimate's own path to the waypoint's time, by "
            f"{_rms(np.linalg.norm(displacement, axis=1)):.3g} rms; --pair waypoints leaves that "
            "out."
        )
    return Association(
        rows,
        partners,
        step,
        displacement=displacement,
        unpaired_reference={f"no estimate within {longest} (--max-dt)": ~near},
        unpaired_estimate={"not at a waypoint": np.ones(len(estimate), bool)},
        scores_reference_rows=True,
    )


def _displacements(
    estimate: Timeline, positions: FloatArray, rows: IntArray, times: FloatArray
) -> FloatArray | None:
    """Return how far the estimate moves from each row to its time, or None if noise hides that."""
    slack = times - estimate.time[rows]
    others, at_row, change = _path_weights(estimate, rows, slack)
    around = positions[others] - positions[rows]
    moves, misses = (np.einsum("kn,knd->nd", weights, around) for weights in (change, at_row))
    moving = change.any(axis=0) & (np.abs(slack) > SAME_TIME)
    if not moving.any():
        return None

    # A row is carried only if the usual speed moves it farther than the noise that this adds.
    noise = np.median((np.square(misses).sum(axis=1) / (1 + np.square(at_row).sum(axis=0)))[moving])
    added = noise * np.square(change).sum(axis=0)
    speed_squared = (np.square(moves).sum(axis=1) - added)[moving].sum() / (
        slack[moving] ** 2
    ).sum()
    worthwhile = moving & (speed_squared * slack**2 > _NOISE_MARGIN * added)
    return np.where(worthwhile[:, np.newaxis], moves, 0) if worthwhile.any() else None


def _path_weights(
    estimate: Timeline, rows: IntArray, slack: FloatArray
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Fit a path to four neighbours of each row, so that the row's own error takes no part.

    Return the neighbours, their weights in the path at the row's time, and how those change over
    the `slack`. Where a cubic would magnify noise, the path is a line from the first to the last.
    """
    stretch = np.append(0, np.cumsum(estimate.gaps > outage_limits(estimate)[estimate.key])[:-1])
    first, end = (np.searchsorted(stretch, stretch[rows], side) for side in ("left", "right"))
    others = np.minimum(np.maximum(rows - 2, first), end - 5) + np.arange(4)[:, np.newaxis]
    others = (others + (others >= rows)).clip(0, len(estimate) - 1)
    nodes, zero = estimate.time[others] - estimate.time[rows], np.zeros(len(rows))
    at_row, at_time = lagrange_weights(nodes, zero), lagrange_weights(nodes, slack)
    uneven = ~(np.abs(at_time - at_row).sum(axis=0) <= _MAX_MAGNIFICATION)
    for weights, at in ((at_row, zero), (at_time, slack)):
        weights[1:3, uneven] = 0
        weights[::3, uneven] = lagrange_weights(nodes[::3, uneven], at[uneven])
    usable = (end - first >= 5) & np.isfinite(at_time).all(axis=0)
    return others, np.where(usable, at_row, 0), np.where(usable, at_time - at_row, 0)


def _leave_out_errors(
    time: FloatArray, positions: FloatArray, stretch: IntArray
) -> tuple[float, float]:
    """Return the rms errors with which a line and a cubic predict rows from their neighbours."""
    rows = np.arange(2, len(time) - 2, len(time) // _MAX_LEFT_OUT + 1)
    rows = rows[stretch[rows - 2] == stretch[rows + 2]]
    nodes, around = time[rows + _NEIGHBOURS] - time[rows], positions[rows + _NEIGHBOURS]
    around -= positions[rows]
    cubic = lagrange_weights(nodes, np.zeros(len(rows)))
    even = np.abs(cubic).sum(axis=0) <= _MAX_MAGNIFICATION
    if np.count_nonzero(even) < _MIN_LEFT_OUT:
        return np.nan, np.nan
    line = lagrange_weights(nodes[1:3], np.zeros(len(rows)))
    line_misses = np.einsum("kn,knd->nd", line, around[1:3])[even]
    cubic_misses = np.einsum("kn,knd->nd", cubic, around)[even]
    return _rms(np.linalg.norm(line_misses, axis=1)), _rms(np.linalg.norm(cubic_misses, axis=1))


def _cubic_weights(
    time: FloatArray, stretch: IntArray, before: IntArray, weight: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Return the first of four rows around each pair, and their weights; a line's if need be."""
    sizes = np.bincount(stretch)
    own = stretch[before]
    end = sizes.cumsum()[own]
    first = np.minimum(np.maximum(before - 1, end - sizes[own]), end - 4)
    origin = time[before]
    nodes = np.array([time.take(first + k, mode="clip") - origin for k in range(4)])
    weights = lagrange_weights(nodes, weight * (time.take(before + 1, mode="clip") - origin))
    linear = ~(np.abs(weights).sum(axis=0) <= _MAX_MAGNIFICATION) | (sizes[own] < 4)
    first[linear], weights[2:, linear] = before[linear], 0
    weights[0, linear], weights[1, linear] = 1 - weight[linear], weight[linear]
    return first, weights


def lagrange_weights(nodes: FloatArray, at: FloatArray | float) -> FloatArray:
    """Return the weights [node, case] of the polynomial through the nodes. Equal nodes give NaN."""
    weights = np.ones_like(nodes)
    with np.errstate(divide="ignore", invalid="ignore"):
        for k, node in enumerate(nodes):
            for j, other in enumerate(nodes):
                if j != k:
                    weights[k] *= (at - other) / (node - other)
    weights[np.isinf(weights)] = np.nan
    return weights


def _rms(values: FloatArray) -> float:
    return float(np.sqrt(values @ values / len(values)))
