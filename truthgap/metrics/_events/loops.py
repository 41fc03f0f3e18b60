"""Loops that are compiled only for input long enough to repay loading Numba."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
_MOST_INTERPRETED = 3000


def for_size(loop: F, steps: int) -> F:
    return loop if steps <= _MOST_INTERPRETED else _compiled(loop)  # type: ignore[return-value]


@cache
def _compiled(loop: Callable[..., Any]) -> Callable[..., Any]:
    from truthgap._jit import kernel

    return kernel(loop)
