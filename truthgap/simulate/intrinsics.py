"""Single machine operations that Numba does not offer, written in LLVM's terms.

They work only inside kernels, and callers need only the six names at the end of this file. Each
is built from a function that gives Numba its signature and the code to emit.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from truthgap.model import FloatArray

WORD_BITS = 64


def _bit_cast(source: Any, target: Any) -> Any:
    def define(typing_context: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.bitcast(args[0], context.get_value_type(target))

        return target(source), emit

    return intrinsic(define)


def _count_ones(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), emit


def _lowest_one(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero_is_undefined = ir.IntType(1)(0)
        return builder.cttz(args[0], zero_is_undefined)

    return types.int64(types.uint64), emit


def _reverse_bits(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitreverse(args[0])

    return types.uint64(types.uint64), emit


def _at_most(typing_context: Any, values: Any, start: Any, limit: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        lanes, index = ir.VectorType(ir.DoubleType(), WORD_BITS), ir.IntType(32)
        pointer = builder.bitcast(builder.gep(data, [args[1]]), lanes.as_pointer())
        # Copy the limit into all 64 lanes, compare them at once, and pack the answers into a word.
        first = builder.insert_element(lanes(ir.Undefined), args[2], index(0))
        limits = builder.shuffle_vector(first, first, ir.VectorType(index, WORD_BITS)(None))
        answers = builder.fcmp_ordered("<=", builder.load(pointer, align=8), limits)
        return builder.bitcast(answers, ir.IntType(WORD_BITS))

    return types.uint64(values, types.int64, types.float64), emit


as_float: Callable[[np.uint64], float] = _bit_cast(types.uint64, types.float64)
"""Return the float that has these 64 bits."""
as_bits: Callable[[float], np.uint64] = _bit_cast(types.float64, types.uint64)
"""Return the 64 bits of a float."""
count_ones: Callable[[np.uint64], int] = intrinsic(_count_ones)
"""Return the number of bits that are set."""
lowest_one: Callable[[np.uint64], int] = intrinsic(_lowest_one)
"""Return the position of the lowest bit that is set, or 64 if none is."""
reverse_bits: Callable[[np.uint64], np.uint64] = intrinsic(_reverse_bits)
"""Return a word's bits in the opposite order."""
at_most: Callable[[FloatArray, int, float], np.uint64] = intrinsic(_at_most)
"""Return a word whose bit j says whether `values[start + j] <= limit`, for contiguous `values`."""
