"""Loops that are compiled only for input long enough to repay loading Numba."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def for_size(loop: F, steps: int, most_interpreted: int = 3000) -> F:
    return loop if steps <= most_interpreted else cast(F, compiled(loop))


@cache
def compiled(loop: Callable[..., Any]) -> Callable[..., Any]:
    from truthgap._jit import kernel

    return kernel(loop)
