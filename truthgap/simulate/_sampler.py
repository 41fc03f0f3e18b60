"""From random numbers to error vectors and their norms, one cache-sized block at a time.

Each source of error has its own random streams, so scenarios with one seed share their random
numbers wherever they can, and the difference between two of them is smooth.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from truthgap._jit import kernel
from truthgap.model import FloatArray, IntArray, Part, Scenario, checks
from truthgap.simulate._elementary import relative_exp
from truthgap.simulate._random import BLOCK, Word, fill_normals, fill_uniforms

REAL, MARKING, MAP = range(3)
# The rows of a source in a block: its vector, a fourth normal, and the number that picks a part,
# and 1 / df of the part picked.
X, Y, Z, SPARE, PICK, TAIL = range(6)
_XY_STREAM, _Z_STREAM, _PICK_STREAM, _SITE_STREAM, _SITE_Z_STREAM = range(5)


class Sampler(NamedTuple):
    """A seeded scenario as plain arrays, padded to three dimensions.

    Source s has the parts `first_part[s]:first_part[s + 1]`, and part p likewise its centres.
    """

    seed: Word
    dim: int
    correlation: float
    uniform_site: bool
    first_part: IntArray
    first_centre: IntArray
    weights: FloatArray
    tails: FloatArray
    factors: FloatArray
    centres: FloatArray

    @classmethod
    def of(cls, scenario: Scenario, seed: int) -> "Sampler":
        sources: Sequence[Sequence[Part]] = (
            scenario.real.parts(),
            scenario.marking_parts(),
            scenario.map_parts(),
        )
        parts, dim = [part for source in sources for part in source], scenario.dim
        first_centre = np.cumsum([0] + [len(part.centres) for part in parts], dtype=np.int64)
        factors, centres = np.zeros((len(parts), 3, 3)), np.zeros((first_centre[-1], 3))
        factors[:, :dim, :dim] = [part.factor for part in parts]
        centres[:, :dim] = np.concatenate([part.centres for part in parts])
        return cls(
            seed=Word(checks.seed(seed)),
            dim=dim,
            correlation=scenario.marking_correlation,
            uniform_site=parts[-1].uniform,
            first_part=np.cumsum([0, *map(len, sources)], dtype=np.int64),
            first_centre=first_centre,
            weights=np.array([part.weight for part in parts]),
            tails=np.array([1 / part.df for part in parts]),
            factors=factors,
            centres=centres,
        )


@kernel
def _picks(sampler: Sampler, source: int) -> bool:
    """Whether a source has more than one centre to choose from."""
    first, stop = sampler.first_part[source], sampler.first_part[source + 1]
    return bool(sampler.first_centre[stop] - sampler.first_centre[first] > 1)


@kernel
def _affine(rows: FloatArray, f: FloatArray, centre: FloatArray, dim: int) -> None:
    """Replace the noise in `rows` by `centre + f @ noise`."""
    x, y, z = rows[X], rows[Y], rows[Z]
    xx, xy, xz, cx = f[0, 0], f[0, 1], f[0, 2], centre[0]
    yx, yy, yz, cy = f[1, 0], f[1, 1], f[1, 2], centre[1]
    zx, zy, zz, cz = f[2, 0], f[2, 1], f[2, 2], centre[2]
    if dim < 3:
        for i in range(BLOCK):
            x[i], y[i] = cx + xx * x[i] + xy * y[i], cy + yx * x[i] + yy * y[i]
    else:
        for i in range(BLOCK):
            a, b, c = x[i], y[i], z[i]
            x[i] = cx + xx * a + xy * b + xz * c
            y[i] = cy + yx * a + yy * b + yz * c
            z[i] = cz + zx * a + zy * b + zz * c


@kernel
def _fatten(rows: FloatArray, dim: int) -> None:
    """Turn normal noise into multivariate t, with no rejection; a TAIL of 0 leaves it as it is.

    A normal pair's squared radius s maps to a t pair's as df (exp(s / df) - 1) (Bailey, 1994).
    Given that pair, the third axis is a t of df + 2, widened by a factor that the pair sets.
    """
    x, y, z, spare, tail = rows[X], rows[Y], rows[Z], rows[SPARE], rows[TAIL]
    for i in range(BLOCK):
        stretch = math.sqrt(relative_exp((x[i] * x[i] + y[i] * y[i]) * tail[i]))
        x[i], y[i] = x[i] * stretch, y[i] * stretch
    for i in range(BLOCK if dim == 3 else 0):
        shrink = 1 / (1 + 2 * tail[i])  # df / (df + 2)
        own = relative_exp((z[i] * z[i] + spare[i] * spare[i]) * tail[i] * shrink)
        z[i] *= math.sqrt(own * (1 + (x[i] * x[i] + y[i] * y[i]) * tail[i]) * shrink)


@kernel
def _pick_parts(sampler: Sampler, source: int, rows: FloatArray) -> IntArray:
    """Each trial's part. What is left of PICK is again uniform, and goes on to pick a centre."""
    first, last = sampler.first_part[source], sampler.first_part[source + 1] - 1
    parts, pick = np.full(BLOCK, first), rows[PICK]
    for part in range(first, last):
        weight = sampler.weights[part]
        for i in range(BLOCK):
            beyond = (parts[i] == part) & (pick[i] >= weight)
            parts[i] += beyond
            pick[i] -= weight if beyond else 0.0
    return parts


@kernel
def _mix(sampler: Sampler, parts: IntArray, rows: FloatArray) -> None:
    """As `_affine`, for each trial's own part and centre."""
    f, centres, first_centre = sampler.factors, sampler.centres, sampler.first_centre
    for i in range(BLOCK):
        p = np.uint64(parts[i])  # unsigned, to spare the check for a negative index
        first, count = first_centre[p], first_centre[p + np.uint64(1)] - first_centre[p]
        k = np.uint64(first + min(int(rows[PICK, i] / sampler.weights[p] * count), count - 1))
        a, b, c = rows[X, i], rows[Y, i], rows[Z, i]
        rows[X, i] = centres[k, X] + f[p, X, X] * a + f[p, X, Y] * b + f[p, X, Z] * c
        rows[Y, i] = centres[k, Y] + f[p, Y, X] * a + f[p, Y, Y] * b + f[p, Y, Z] * c
        if sampler.dim == 3:
            rows[Z, i] = centres[k, Z] + f[p, Z, X] * a + f[p, Z, Y] * b + f[p, Z, Z] * c


@kernel
def _shape(sampler: Sampler, source: int, rows: FloatArray) -> None:
    """Turn a source's noise into its error."""
    first, tails = sampler.first_part[source], sampler.tails
    heavy = False
    for part in range(first, sampler.first_part[source + 1]):
        heavy |= tails[part] > 0
    if _picks(sampler, source):
        parts = _pick_parts(sampler, source, rows)
        if heavy:
            for i in range(BLOCK):
                rows[TAIL, i] = tails[parts[i]]
            _fatten(rows, sampler.dim)
        _mix(sampler, parts, rows)
    else:
        if heavy:
            rows[TAIL] = tails[first]
            _fatten(rows, sampler.dim)
        centre = sampler.centres[sampler.first_centre[first]]
        _affine(rows, sampler.factors[first], centre, sampler.dim)


@kernel
def _site_noise(sampler: Sampler, start: int, rows: FloatArray) -> bool:
    """Draw the positions on the site, unless the map error is the same everywhere."""
    seed, factor = sampler.seed, sampler.factors[len(sampler.factors) - 1]
    varies = False
    for entry in factor.flat:
        varies |= entry != 0
    if _picks(sampler, MAP):
        fill_uniforms(seed, _SITE_STREAM, start, rows[PICK], rows[SPARE])
        return True
    if varies and sampler.uniform_site:
        fill_uniforms(seed, _SITE_STREAM, start, rows[X], rows[Y])
        if sampler.dim == 3:
            fill_uniforms(seed, _SITE_Z_STREAM, start, rows[Z], rows[SPARE])
    elif varies:
        fill_normals(seed, _SITE_STREAM, start, rows, rows[Z:], rows[PICK])
    return varies


@kernel
def new_block(sampler: Sampler) -> FloatArray:
    """Room for `fill_block`, indexed by source, row and trial. A constant map error is set here."""
    block = np.zeros(
        (3, 6, BLOCK + 40)
    )  # padded, or all rows would compete for the same cache sets
    _shape(sampler, MAP, block[MAP])
    return block


@kernel
def fill_block(sampler: Sampler, start: int, block: FloatArray) -> None:
    """The error vectors of the BLOCK trials from `start`."""
    seed, real, marking = sampler.seed, block[REAL], block[MARKING]
    fill_normals(seed, _XY_STREAM, start, real, marking, real[PICK])
    if sampler.dim == 3:
        fill_normals(seed, _Z_STREAM, start, real[Z:], marking[Z:], real[PICK])
    if _picks(sampler, REAL) or _picks(sampler, MARKING):
        fill_uniforms(seed, _PICK_STREAM, start, real[PICK], marking[PICK])
    shared = sampler.correlation
    if shared:
        own = math.sqrt((1 - shared) * (1 + shared))
        for axis in range(sampler.dim):
            for i in range(BLOCK):
                marking[axis, i] = shared * real[axis, i] + own * marking[axis, i]
    _shape(sampler, REAL, real)
    _shape(sampler, MARKING, marking)
    if _site_noise(sampler, start, block[MAP]):
        _shape(sampler, MAP, block[MAP])


@kernel
def block_norms(block: FloatArray, dim: int, real: FloatArray, validation: FloatArray) -> None:
    """The real and validation errors of the block's first `len(real)` trials."""
    r, m, s = block[REAL], block[MARKING], block[MAP]
    for i in range(len(real)):
        x, y = r[X, i] + m[X, i] + s[X, i], r[Y, i] + m[Y, i] + s[Y, i]
        real_square, square = r[X, i] * r[X, i] + r[Y, i] * r[Y, i], x * x + y * y
        if dim == 3:
            z = r[Z, i] + m[Z, i] + s[Z, i]
            real_square, square = real_square + r[Z, i] * r[Z, i], square + z * z
        real[i], validation[i] = math.sqrt(real_square), math.sqrt(square)


@kernel
def fill_norms(sampler: Sampler, start: int, real: FloatArray, validation: FloatArray) -> None:
    """The real and validation errors of the trials from `start`."""
    block = new_block(sampler)
    for done in range(0, len(real), BLOCK):
        fill_block(sampler, start + done, block)
        block_norms(block, sampler.dim, real[done : done + BLOCK], validation[done : done + BLOCK])


@kernel
def fill_vectors(sampler: Sampler, start: int, vectors: FloatArray, row: int, stop: int) -> None:
    """Set `vectors[:, row:stop]` to the trials from `start`: real, marking, map, validation."""
    block = new_block(sampler)
    for first in range(row, stop, BLOCK):
        fill_block(sampler, start + first - row, block)
        for axis in range(sampler.dim):
            for i in range(min(BLOCK, stop - first)):
                total = 0.0
                for source in range(3):
                    vectors[source, first + i, axis] = block[source, axis, i]
                    total += block[source, axis, i]
                vectors[3, first + i, axis] = total
