"""The one way kernels are compiled: serial, without the GIL, and cached where that is possible."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

NO, YES = np.array([False, True])
"""Constants for kernels; see `labels`."""


def _compiler(*flags: str, fuse: bool = True, **options: object) -> Callable[[F], F]:
    def compile_lazily(function: F) -> F:
        # Fused multiply-add is the only liberty taken by default, so NaN checks survive.
        compiled = numba.njit(
            function,
            nogil=True,
            error_model="numpy",
            fastmath={"contract", *flags} if fuse else False,
            no_cfunc_wrapper=True,
            **options,
        )
        with suppress(RuntimeError):  # Nowhere to write: compile in each process instead.
            compiled.enable_caching()
        return cast(F, compiled)

    return compile_lazily


def kernel(function: F) -> F:
    """Compile a function on its first call."""
    return _compiler()(function)


def unfused(function: F) -> F:
    """A kernel that rounds as Python does. Where multiply-adds are fused depends on what was
    inlined, which can differ between code just compiled and the same code from the cache."""
    return _compiler(fuse=False)(function)


def borrowing(function: F) -> F:
    """A kernel that makes and returns no array, and so is spared atomic reference counts."""
    return _compiler(_nrt=False)(function)


def inlined(function: F) -> F:
    """A scalar function that must vanish into its caller's loop for the loop to vectorise."""
    return _compiler(forceinline=True)(function)


def summing(function: F) -> F:
    """A `borrowing` kernel whose sums may be regrouped into vector lanes, fixed per machine."""
    return _compiler("reassoc", _nrt=False)(function)


def labels(count: int) -> list[int]:
    """Constants from 0 up, for kernels. Numba compiles a callee afresh for each plain int."""
    return list(np.arange(count))
