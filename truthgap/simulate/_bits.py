"""Single machine operations that Numba has no spelling for. They work only inside kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from truthgap.model import FloatArray

WORD = 64


def _cast(source: Any, target: Any) -> Any:
    def typer(_: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.bitcast(args[0], context.get_value_type(target))

        return target(source), emit

    return intrinsic(typer)


def _count_ones(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


def _lowest_one(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.uint64), emit


def _at_most(_: Any, values: Any, start: Any, limit: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        lanes, index = ir.VectorType(ir.DoubleType(), WORD), ir.IntType(32)
        pointer = builder.bitcast(builder.gep(data, [args[1]]), lanes.as_pointer())
        first = builder.insert_element(lanes(ir.Undefined), args[2], index(0))
        limits = builder.shuffle_vector(first, first, ir.VectorType(index, WORD)(None))
        flags = builder.fcmp_ordered("<=", builder.load(pointer, align=8), limits)
        return builder.bitcast(flags, ir.IntType(WORD))

    return types.uint64(values, types.int64, types.float64), emit


as_float: Callable[[np.uint64], float] = _cast(types.uint64, types.float64)
as_bits: Callable[[float], np.uint64] = _cast(types.float64, types.uint64)
count_ones: Callable[[np.uint64], int] = intrinsic(_count_ones)
lowest_one: Callable[[np.uint64], int] = intrinsic(_lowest_one)
"""The place of the lowest bit that is set, or 64 if none is."""
at_most: Callable[[FloatArray, int, float], np.uint64] = intrinsic(_at_most)
"""A word whose bit j says whether `values[start + j] <= limit`; `values` is contiguous."""
