"""Turn what a user passes into numbers and arrays, or say what is wrong with it.

Each check returns the converted value, or raises an `InputError` whose message starts with `name`.
"""

import math
import reprlib
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from truthgap._threads import MAX_THREADS, available
from truthgap.model.exceptions import InputError

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]

# The range of any length that is not 0. Fourth powers of lengths are summed over many trials, and
# must stay within float64.
SMALLEST, LARGEST = 1e-30, 1e30


def numeric(name: str, value: ArrayLike) -> FloatArray:
    """Return `value` as an array of numbers, of any shape and size."""
    try:
        given = np.asarray(value)
        if given.dtype.kind not in "iufO" or value is None:
            raise TypeError
        return given.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be numeric, not {reprlib.repr(value)}") from None


def array(name: str, value: ArrayLike) -> FloatArray:
    """Return `value` as an array of finite numbers, of any shape."""
    numbers = numeric(name, value)
    if not _all_in_range(numbers):
        bad = numbers[~(np.abs(numbers) <= LARGEST)].flat[0]
        rule = f"at most {LARGEST:g} in size" if math.isfinite(bad) else "finite"
        raise InputError(f"{name} must be {rule}, not {'NaN' if math.isnan(bad) else bad}")
    return numbers


def _all_in_range(numbers: FloatArray) -> bool:
    """Return whether every number is at most `LARGEST` in size, which NaN is not."""
    # A root search builds thousands of models, and for one vector Python is faster than NumPy.
    if numbers.size <= 3:
        return all(abs(x) <= LARGEST for x in numbers.ravel().tolist())
    return bool(numbers.min() >= -LARGEST and numbers.max() <= LARGEST)


def number(name: str, value: ArrayLike, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as one finite number from `low` to `high`, both included."""
    numbers = array(name, value)
    if numbers.ndim:
        raise InputError(f"{name} must be one number, not {reprlib.repr(value)}")
    if not low <= float(numbers) <= high:
        rule = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be {rule}, not {float(numbers):g}")
    return float(numbers)


def integer(name: str, value: float, low: int, high: int) -> int:
    """Return `value` as a whole number from `low` to `high`. A float such as 1e8 is accepted."""
    whole = isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0
    if not (whole and low <= value <= high):
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)


def seed(value: int) -> int:
    """Return `value` as a random seed of 64 bits."""
    return integer("seed", value, 0, 2**64 - 1)


def confidence(value: float, name: str = "confidence") -> float:
    """Return `value` as a confidence level, from 0.5 to 0.9999."""
    return number(f"{name} (a share: 0.95 is 95%)", value, 0.5, 0.9999)


def threads(count: int | None) -> int:
    """Return the number of threads to use. None means every core that this process may use."""
    return available() if count is None else integer("threads", count, 1, MAX_THREADS)


def dimension(dim: int | None, **values: ArrayLike | None) -> int:
    """Return `dim` if given, or the length of the first vector among `values`, or else 2."""
    if dim is not None:
        return integer("dim", dim, 1, 3)
    for name, value in values.items():
        if value is None:
            continue
        numbers = array(name, value)
        if numbers.ndim:
            if not 1 <= len(numbers) <= 3:
                raise InputError(f"{name} must have 1, 2 or 3 dimensions, not {len(numbers)}")
            return len(numbers)
    return 2


def vector(name: str, value: ArrayLike | None, dim: int) -> tuple[float, ...]:
    """Return `value` as one number for each axis. None gives the zero vector."""
    numbers = np.zeros(dim) if value is None else np.atleast_1d(array(name, value))
    if numbers.shape != (dim,):
        raise InputError(
            f"{name} must be a vector with one number for each of the {dim} dimensions, "
            f"not {reprlib.repr(value)}"
        )
    return tuple(numbers.tolist())


def sizes(name: str, value: ArrayLike, dim: int) -> tuple[float, ...]:
    """Return `value` as a size, 0 or more, for each axis. One number serves them all."""
    numbers = array(name, value)
    per_axis = vector(name, value, dim) if numbers.ndim else (float(numbers),) * dim
    for size in per_axis:
        if size < 0:
            raise InputError(f"{name} must not be negative, but is {size:g}")
        if 0 < size < SMALLEST:
            raise InputError(f"{name} must be 0 or at least {SMALLEST:g}, not {size:g}")
    return per_axis


def rows(name: str, value: ArrayLike) -> FloatArray:
    """Return `value` as an (n, d) array of vectors. A flat list is n vectors of one dimension."""
    numbers = array(name, value)
    table = numbers[:, np.newaxis] if numbers.ndim == 1 else numbers
    if table.ndim != 2 or not len(table) or not 1 <= table.shape[1] <= 3:
        raise InputError(
            f"{name} must be one or more rows of 1, 2 or 3 numbers, but has shape {numbers.shape}"
        )
    return table
