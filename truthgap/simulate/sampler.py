"""From a scenario to the errors of its trials. Every built-in error model is sampled here.

A trial has three sources of error: real, marking and map. Each is a mixture of `model.Part`s, and a
part is `centre + factor @ noise`. A new error model that can be written so needs no code here.

`Sampler.of` packs a scenario into arrays. `fill_norms` and `fill_vectors` then work through the
trials one block at a time, in these steps:

1. `_fill_noise` draws the normal and uniform numbers that the scenario uses, from random bits or
   from Sobol points.
2. `_autocorrelate`, for a series only, ties each trial's noise to that of the trial before.
3. `_shape_noise` correlates marking with real error, picks each trial's part, gives a
   Student t its heavy tails, and adds a uniform part's noise.
4. Each source's affine transform turns the result into its error vector.

Each source has its own random numbers. Scenarios with one seed therefore share them wherever they
can, and the difference between two scenarios is smooth.

References
----------
R. W. Bailey, "Polar generation of random variates with the t-distribution", Mathematics of
Computation 62, 1994.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from truthgap._jit import NO, YES, borrowing, inlined, labels
from truthgap.model import FloatArray, IntArray, Part, Scenario, checks
from truthgap.model.scenario import check_scenario
from truthgap.simulate import sobol
from truthgap.simulate.intrinsics import as_bits, as_float
from truthgap.simulate.rng import BLOCK, Word, box_muller, fill_words, relative_exp, to_uniforms

# A block is an array indexed by source, row and trial. These are its sources:
REAL, MARKING, MAP = labels(3)
# And these are the rows of each source:
#   X, Y, Z       the noise
#   SPARE         a fourth normal number, which a Student t needs in three dimensions
#   PICK          the uniform number that picks a part, and one of its centres
#   INVERSE_DF    1 / df of the part picked; 0 for a Gaussian
#   BOX_X, ...    the noise of a uniform part
#   PART, CENTRE  the indices of what was picked, as the bits of a float
_ROWS = 11
X, Y, Z, SPARE, PICK, INVERSE_DF, BOX_X, BOX_Y, BOX_Z, PART, CENTRE = labels(_ROWS)

# An affine transform has the columns X, Y, Z and this one.
OFFSET = 3
# A source's flags: it has noise, it has heavy tails, it has more than one centre to pick from,
# it has a uniform part. That part is applied as a picked one is, so BOXED comes with MIXED.
NOISY, HEAVY_TAILED, MIXED, BOXED = 1, 2, 4, 8
# A stream gives two words for each trial. In the first three, the real error takes one word and
# the marking error the other.
_XY_STREAM, _Z_STREAM, _PICK_STREAM, _SITE_STREAM, _SITE_Z_STREAM = labels(5)
# The map picks from the first of these if its own has gone to noise. Each source's box has two.
_MAP_PICK_STREAM, _FIRST_BOX_STREAM = labels(7)[5:]
_STREAMS = _FIRST_BOX_STREAM + 2 * 3
# A word goes to a source's row, as one of these kinds. Each is also its Sobol coordinates' number.
_SOURCE, _ROW, _KIND = range(3)
_UNUSED, _UNIFORM, _NORMAL_PAIR = range(3)

INDEPENDENT: FloatArray = np.empty(0)
"""The `correlations` of `fill_vectors` for trials that do not form a series."""

_Noise = tuple[float, ...]  # one trial's X, Y, Z, SPARE, PICK, BOX_X, BOX_Y and BOX_Z


class Sampler(NamedTuple):
    """A scenario and a seed as the plain arrays that kernels take, padded to three dimensions.

    Attributes
    ----------
    seed, dim, marking_correlation
        As given.
    uniform_site : bool
        Whether the map error's noise is uniform, as over a rectangle, and not normal.
    flags : tuple of 3 ints
        For each source, those of NOISY, HEAVY_TAILED, MIXED and BOXED that apply.
    transforms : array of shape (3, 3, 4)
        For each source, the affine transform from its rows X, Y and Z to its error. It is applied
        as the block is read, where it costs nothing beside the square roots.
    first_part : array of shape (4,)
        Source s has the parts `first_part[s]:first_part[s + 1]`.
    first_centre : array of shape (parts + 1,)
        Part p has the centres `first_centre[p]:first_centre[p + 1]`.
    weights, inverse_df, factors, edges : arrays
        Each part's probability, 1 / df, and 3 x 3 factors of its normal and its uniform noise.
    centres : array of shape (centres, 3)
        The centres of all parts.
    draws : array of shape (streams, 2, 3)
        The source, row and kind of each stream's two words. A normal pair also fills the next row.
    directions : array of shape (words, 32)
        The Sobol direction numbers of each stream's two words. It is empty for plain sampling.
    replicate : int
        Which scrambling of the Sobol points to use.
    """

    seed: Word
    dim: int
    marking_correlation: float
    uniform_site: bool
    flags: tuple[int, ...]
    transforms: FloatArray
    first_part: IntArray
    first_centre: IntArray
    weights: FloatArray
    inverse_df: FloatArray
    factors: FloatArray
    edges: FloatArray
    centres: FloatArray
    draws: IntArray = np.empty((0, 2, 3), np.int64)
    directions: NDArray[np.uint64] = sobol.directions([])
    replicate: int = 0

    @classmethod
    def of(cls, scenario: Scenario, seed: int) -> "Sampler":
        """Pack a scenario and a seed."""
        check_scenario(scenario)
        dim = scenario.dim
        sources = [scenario.real.parts(), scenario.marking_parts(), scenario.map_parts()]
        uniform_site = sources[MAP][0].uniform and not scenario.map_model
        if uniform_site:  # A quicker way than BOXED: the uniform noise takes the normal's rows.
            sources[MAP] = (replace(sources[MAP][0], uniform=False),)
        parts = [part for source in sources for part in source]
        first_part = np.cumsum([0] + [len(source) for source in sources], dtype=np.int64)
        first_centre = np.cumsum([0] + [len(part.centres) for part in parts], dtype=np.int64)

        (factors, edges), centres = np.zeros((2, len(parts), 3, 3)), np.zeros((first_centre[-1], 3))
        factors[:, :dim, :dim] = [part.normal_factor for part in parts]
        edges[:, :dim, :dim] = [part.edges for part in parts]
        centres[:, :dim] = np.concatenate([part.centres for part in parts])

        flags = tuple(_flags(source) for source in sources)
        transforms = np.zeros((3, 3, 4))
        for source, first in enumerate(first_part[:-1]):
            if flags[source] & MIXED:  # Each trial has its own, which `_apply_parts` applies.
                transforms[source, :dim, :dim] = np.eye(dim)
            else:
                transforms[source, :, :OFFSET] = factors[first]
                transforms[source, :, OFFSET] = centres[first_centre[first]]
        sampler = cls(
            seed=Word(checks.seed(seed)),
            dim=dim,
            marking_correlation=scenario.marking_correlation,
            uniform_site=uniform_site,
            flags=flags,
            transforms=transforms,
            first_part=first_part,
            first_centre=first_centre,
            weights=np.array([part.weight for part in parts]),
            inverse_df=np.array([1 / part.df for part in parts]),
            factors=factors,
            edges=edges,
            centres=centres,
        )
        return sampler._replace(draws=sampler._plan_draws(for_series=True))

    def on_sobol_points(self) -> "Sampler":
        """Return a sampler whose real and validation errors have the same two distributions.

        Sobol points gain most in few dimensions. So two Gaussians draw on one noise, and the
        marking error of a trial is then no longer the scenario's.
        """
        are_gaussian = self.flags[REAL] | self.flags[MARKING] == NOISY
        sampler = self._with_one_noise() if are_gaussian and self.flags[MARKING] else self
        draws = sampler._plan_draws(for_series=False)
        directions = sobol.directions(draws[..., _KIND].ravel().tolist())
        return sampler._replace(draws=draws, directions=directions)

    def _plan_draws(self, *, for_series: bool) -> IntArray:
        """Say which random numbers the scenario uses, and where in a block each belongs."""
        draws = np.full((_STREAMS, 2, 3), (REAL, CENTRE, _UNUSED))
        has_z = self.dim == 3

        def plan_box(source: int, stream: int, first_row: int) -> None:
            draws[stream] = (source, first_row, _UNIFORM), (source, first_row + 1, _UNIFORM)
            draws[stream + 1, 0] = source, first_row + 2, _UNIFORM if has_z else _UNUSED

        for source in (REAL, MARKING):
            # A correlated marking error takes in the real error's noise, even if that has no size.
            if self.flags[source] & NOISY or (source == REAL and self.marking_correlation):
                draws[_XY_STREAM, source] = source, X, _NORMAL_PAIR
                draws[_Z_STREAM, source] = source, Z, _NORMAL_PAIR if has_z else _UNUSED
            # A series tosses its coins with the marking error's pick.
            if self.flags[source] & MIXED or (for_series and self.flags[REAL] & MIXED):
                draws[_PICK_STREAM, source] = source, PICK, _UNIFORM

        of_map = self.flags[MAP]
        if of_map & MIXED:  # a site of given points, or an error model
            draws[_MAP_PICK_STREAM if of_map & NOISY else _SITE_STREAM, 0] = MAP, PICK, _UNIFORM
        if of_map & NOISY and self.uniform_site:
            plan_box(MAP, _SITE_STREAM, X)
        elif of_map & NOISY:
            draws[_SITE_STREAM, 0] = MAP, X, _NORMAL_PAIR
            draws[_SITE_STREAM, 1] = MAP, Z, _NORMAL_PAIR if has_z else _UNUSED

        for source, flags in enumerate(self.flags):
            if flags & BOXED:
                plan_box(source, _FIRST_BOX_STREAM + 2 * source, BOX_X)
        draws[draws[..., _KIND] == _UNUSED] = REAL, CENTRE, _UNUSED
        return draws

    def _with_one_noise(self) -> "Sampler":
        """Turn the normal numbers behind the validation error so that only the first ones enter.

        Standard normal numbers stay so under any rotation, here that of a singular value
        decomposition. The marking error becomes what the real error's noise lacks of the result.
        """
        real, marking = self.transforms[[REAL, MARKING], : self.dim, : self.dim]
        shared = self.marking_correlation
        on_all_noise = np.hstack([real + shared * marking, math.sqrt(1 - shared**2) * marking])
        axes, sigmas, _ = np.linalg.svd(on_all_noise, full_matrices=False)
        transforms = self.transforms.copy()
        transforms[MARKING, : self.dim, : self.dim] = axes * sigmas @ axes.T - real
        flags = self.flags[REAL], 0, self.flags[MAP]
        return self._replace(transforms=transforms, flags=flags, marking_correlation=1.0)


def _flags(parts: Sequence[Part]) -> int:
    flags = 0
    if any(part.normal_factor.any() for part in parts):
        flags |= NOISY
    if any(part.uniform for part in parts):
        flags |= BOXED | MIXED
    if any(part.df < math.inf for part in parts):
        flags |= HEAVY_TAILED
    if sum(len(part.centres) for part in parts) > 1:
        flags |= MIXED
    return flags


def new_block() -> FloatArray:
    """Return the working array for `fill_norms` or `fill_vectors`. Each thread needs its own."""
    block = empty_aligned(3, _ROWS, BLOCK + 40)  # padded, or all rows would share their cache sets
    block[:] = 0  # The rows that a scenario does not use are read, but never filled.
    return block


def empty_aligned(*shape: int) -> FloatArray:
    """Return an empty array that starts on a 64-byte cache line, so no vector straddles two."""
    size = math.prod(shape)
    buffer = np.empty(size + 8)
    skip = -buffer.ctypes.data % 64 // 8
    return buffer[skip : skip + size].reshape(shape)


@borrowing
def fill_norms(
    sampler: Sampler, start: int, block: FloatArray, real: FloatArray, validation: FloatArray
) -> None:
    """Fill `real` and `validation` with those errors' lengths, for the trials from `start`."""
    for done in range(0, len(real), BLOCK):
        _fill_noise(sampler, start + done, block)
        _shape_noise(sampler, block)
        a, b = real[done : done + BLOCK], validation[done : done + BLOCK]
        # With constant flags, each case is compiled to a loop that reads only the rows it needs.
        if sampler.dim == 3:
            _write_norms(sampler.transforms, block, a, b, has_z=YES, map_varies=YES)
        elif sampler.flags[MAP]:
            _write_norms(sampler.transforms, block, a, b, has_z=NO, map_varies=YES)
        else:
            _write_norms(sampler.transforms, block, a, b, has_z=NO, map_varies=NO)


@borrowing
def fill_vectors(
    sampler: Sampler,
    start: int,
    block: FloatArray,
    vectors: FloatArray,
    first_row: int,
    stop_row: int,
    correlations: FloatArray,
) -> None:
    """Set `vectors[:, first_row:stop_row]` to the error vectors of the trials from `start`.

    `vectors` is indexed by error (real, marking, map, validation), row and axis.

    `correlations` is INDEPENDENT, or makes the real errors a sequence of series, each as long as
    this array. Entry k is the correlation of a series' trial k with the one before; entry 0 is 0.
    """
    transforms, has_z = sampler.transforms, sampler.dim == 3
    real_rows, marking_rows, map_rows = block[REAL], block[MARKING], block[MAP]
    previous: _Noise = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for row in range(first_row, stop_row, BLOCK):
        done = row - first_row
        _fill_noise(sampler, start + done, block)
        if len(correlations):
            previous = _autocorrelate(block, correlations, done, previous)
        _shape_noise(sampler, block)
        for axis in range(sampler.dim):
            to_real = _coefficients(transforms, REAL, axis)
            to_marking = _coefficients(transforms, MARKING, axis)
            to_map = _coefficients(transforms, MAP, axis)
            for i in range(min(BLOCK, stop_row - row)):
                real = _transform(to_real, real_rows, i, has_z)
                marking = _transform(to_marking, marking_rows, i, has_z)
                map_error = _transform(to_map, map_rows, i, has_z)
                for k, error in enumerate((real, marking, map_error, real + marking + map_error)):
                    vectors[k, row + i, axis] = error


# Step 1: random numbers.


@borrowing
def _fill_noise(sampler: Sampler, start: int, block: FloatArray) -> None:
    """Draw the random numbers that the scenario uses, and no others, for a block from `start`."""
    seed, scratch = sampler.seed, block[REAL, CENTRE]  # That row is not yet in use.
    on_sobol_points = len(sampler.directions) > 0
    for stream in range(len(sampler.draws)):
        a, b = sampler.draws[stream, 0], sampler.draws[stream, 1]
        if (a[_KIND] or b[_KIND]) and not on_sobol_points:
            fill_words(seed, stream, start, block[a[_SOURCE], a[_ROW]], block[b[_SOURCE], b[_ROW]])
        for half in range(2):
            draw, word = sampler.draws[stream, half], 2 * stream + half
            row = block[draw[_SOURCE], draw[_ROW]]
            if draw[_KIND] and on_sobol_points:
                sobol.fill_points(
                    seed, sampler.replicate, word, start, sampler.directions[word], row
                )
            if draw[_KIND] == _UNIFORM:
                to_uniforms(row)
            elif draw[_KIND] == _NORMAL_PAIR:
                box_muller(row, block[draw[_SOURCE], draw[_ROW] + 1], scratch)


# Step 2: dependence between trials.


@borrowing
def _autocorrelate(
    block: FloatArray, correlations: FloatArray, done: int, previous: _Noise
) -> _Noise:
    """Tie the real error's noise in each trial to that before it, and return the last trial's.

    The normal numbers become AR(1), and the uniform ones are kept with a probability equal to the
    correlation. Neither changes a single trial's distribution. `done` trials came before this
    block, and the last of them had the noise `previous`.
    """
    rows = block[REAL]
    coins = block[MARKING, PICK]  # free to use as long as the marking error is not MIXED too
    x, y, z, spare, pick, u, v, w = previous
    position = done % len(correlations)
    for i in range(BLOCK):
        rho = correlations[position]
        innovation = math.sqrt(1 - rho * rho)
        x = rho * x + innovation * rows[X, i]
        y = rho * y + innovation * rows[Y, i]
        z = rho * z + innovation * rows[Z, i]
        spare = rho * spare + innovation * rows[SPARE, i]
        if coins[i] >= rho:
            pick, u, v, w = rows[PICK, i], rows[BOX_X, i], rows[BOX_Y, i], rows[BOX_Z, i]
        rows[BOX_X, i], rows[BOX_Y, i], rows[BOX_Z, i] = u, v, w
        rows[X, i], rows[Y, i], rows[Z, i], rows[SPARE, i], rows[PICK, i] = x, y, z, spare, pick
        position = position + 1 if position + 1 < len(correlations) else 0
    return x, y, z, spare, pick, u, v, w


# Step 3: the error models.


@borrowing
def _shape_noise(sampler: Sampler, block: FloatArray) -> None:
    """Give each source's rows the distribution that its affine transform expects."""
    if sampler.marking_correlation:
        real, marking, shared = block[REAL], block[MARKING], sampler.marking_correlation
        own = math.sqrt((1 - shared) * (1 + shared))
        for axis in range(sampler.dim):
            for i in range(BLOCK):
                marking[axis, i] = shared * real[axis, i] + own * marking[axis, i]
    for source in range(3):
        flags, rows = sampler.flags[source], block[source]
        if flags & MIXED:
            _pick_parts(sampler, source, rows)
        elif flags & HEAVY_TAILED:
            inverse_df = sampler.inverse_df[sampler.first_part[source]]
            for i in range(BLOCK):
                rows[INVERSE_DF, i] = inverse_df
        if flags & HEAVY_TAILED and flags & NOISY:
            _normal_to_student_t(rows, sampler.dim)
        if flags & MIXED:
            _apply_parts(sampler, (flags & NOISY) != 0, rows)
        if flags & BOXED:
            _add_boxes(sampler, rows)


@borrowing
def _pick_parts(sampler: Sampler, source: int, rows: FloatArray) -> None:
    """Set each trial's PART, CENTRE and INVERSE_DF from its uniform number PICK.

    The parts' weights are subtracted from PICK in turn, and the last part that finds it not yet
    negative is the one picked. What is left of PICK then is again uniform, and picks the centre.
    """
    pick, inverse_dfs, parts, centres = rows[PICK], rows[INVERSE_DF], rows[PART], rows[CENTRE]
    for part in range(sampler.first_part[source], sampler.first_part[source + 1]):
        weight, inverse_df = sampler.weights[part], sampler.inverse_df[part]
        first = sampler.first_centre[part]
        last = sampler.first_centre[part + 1] - first - 1.0  # counted from `first`
        scale = (last + 1) / weight
        for i in range(BLOCK):
            index = pick[i] * scale
            if pick[i] >= 0:
                centres[i] = as_float(Word(first + np.int32(index if index < last else last)))
                inverse_dfs[i], parts[i] = inverse_df, as_float(Word(part))
            pick[i] -= weight


@borrowing
def _normal_to_student_t(rows: FloatArray, dim: int) -> None:
    """Turn normal noise into multivariate t, with no rejection. An INVERSE_DF of 0 leaves it.

    A normal pair's squared radius s maps to a t pair's as df (exp(s / df) - 1) (Bailey, 1994).
    Given that pair, the third axis is a t of df + 2, widened by a factor that the pair sets.
    """
    x, y, z, spare, inverse_df = rows[X], rows[Y], rows[Z], rows[SPARE], rows[INVERSE_DF]
    for i in range(BLOCK):
        stretch = math.sqrt(relative_exp((x[i] * x[i] + y[i] * y[i]) * inverse_df[i]))
        x[i], y[i] = x[i] * stretch, y[i] * stretch
    if dim == 3:
        for i in range(BLOCK):
            ratio = 1 / (1 + 2 * inverse_df[i])  # df / (df + 2)
            own = relative_exp((z[i] * z[i] + spare[i] * spare[i]) * inverse_df[i] * ratio)
            z[i] *= math.sqrt(own * (1 + (x[i] * x[i] + y[i] * y[i]) * inverse_df[i]) * ratio)


@borrowing
def _apply_parts(sampler: Sampler, noisy: bool, rows: FloatArray) -> None:
    """Replace the noise in `rows` by `centre + factor @ noise`, for what each trial picked."""
    f, centres = sampler.factors, sampler.centres
    if not noisy:
        for axis in range(sampler.dim):
            for i in range(BLOCK):
                rows[axis, i] = centres[as_bits(rows[CENTRE, i]), axis]
        return
    for i in range(BLOCK):
        part, centre = as_bits(rows[PART, i]), as_bits(rows[CENTRE, i])
        a, b = rows[X, i], rows[Y, i]
        x = centres[centre, X] + f[part, X, X] * a + f[part, X, Y] * b
        y = centres[centre, Y] + f[part, Y, X] * a + f[part, Y, Y] * b
        if sampler.dim == 3:
            c = rows[Z, i]
            x, y = x + f[part, X, Z] * c, y + f[part, Y, Z] * c
            z = centres[centre, Z] + f[part, Z, X] * a + f[part, Z, Y] * b + f[part, Z, Z] * c
            rows[Z, i] = z
        rows[X, i], rows[Y, i] = x, y


@borrowing
def _add_boxes(sampler: Sampler, rows: FloatArray) -> None:
    """Add the uniform noise of the part that each trial picked, which is zero for other parts."""
    for axis in range(sampler.dim):
        for i in range(BLOCK):
            part = as_bits(rows[PART, i])
            for edge in range(sampler.dim):
                rows[axis, i] += sampler.edges[part, axis, edge] * rows[BOX_X + edge, i]


# Step 4: the affine transforms.


@inlined
def _write_norms(
    transforms: FloatArray,
    block: FloatArray,
    real: FloatArray,
    validation: FloatArray,
    has_z: bool,
    map_varies: bool,
) -> None:
    """Write the lengths of a block's real and validation errors."""
    real_rows, marking_rows, map_rows = block[REAL], block[MARKING], block[MAP]
    real_x, real_y, real_z = _coefficients_by_axis(transforms, REAL)
    marking_x, marking_y, marking_z = _coefficients_by_axis(transforms, MARKING)
    map_x, map_y, map_z = _coefficients_by_axis(transforms, MAP)
    for i in range(len(real)):
        # The real error is (a, b, c), and the validation error (x, y, z).
        a = _transform(real_x, real_rows, i, has_z)
        b = _transform(real_y, real_rows, i, has_z)
        x = a + _transform(marking_x, marking_rows, i, has_z)
        y = b + _transform(marking_y, marking_rows, i, has_z)
        x += _transform(map_x, map_rows, i, has_z) if map_varies else map_x[OFFSET]
        y += _transform(map_y, map_rows, i, has_z) if map_varies else map_y[OFFSET]
        real_square, validation_square = a * a + b * b, x * x + y * y
        if has_z:
            c = _transform(real_z, real_rows, i, has_z)
            z = c + _transform(marking_z, marking_rows, i, has_z)
            z += _transform(map_z, map_rows, i, has_z)
            real_square += c * c
            validation_square += z * z
        real[i], validation[i] = math.sqrt(real_square), math.sqrt(validation_square)


@inlined
def _coefficients(transforms: FloatArray, source: int, axis: int) -> tuple[float, ...]:
    """Return one row of a source's affine transform as plain numbers, which stay in registers."""
    row = transforms[source, axis]
    return row[X], row[Y], row[Z], row[OFFSET]


@inlined
def _coefficients_by_axis(transforms: FloatArray, source: int) -> tuple[tuple[float, ...], ...]:
    return (
        _coefficients(transforms, source, X),
        _coefficients(transforms, source, Y),
        _coefficients(transforms, source, Z),
    )


@inlined
def _transform(coefficients: tuple[float, ...], rows: FloatArray, i: int, has_z: bool) -> float:
    """Return one axis of a source's error in trial i."""
    error: float = (
        coefficients[OFFSET] + coefficients[X] * rows[X, i] + coefficients[Y] * rows[Y, i]
    )
    if has_z:
        error += coefficients[Z] * rows[Z, i]
    return error
