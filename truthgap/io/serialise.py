"""Results as strict JSON, whose keys are the results' attribute names."""

import dataclasses
import math
from collections.abc import Mapping
from os import PathLike
from typing import Any

import msgspec
import numpy as np

from truthgap import __version__
from truthgap.model import Statistic


def plain(value: object) -> Any:
    """`value` as dicts, lists, text and finite numbers. Infinite limits become None."""
    if describe := getattr(value, "describe", None):  # what its file would hold
        return plain(describe())
    if isinstance(value, Statistic):
        return value.name
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        return {name: plain(getattr(value, name)) for name in names if not name.startswith("_")}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, PathLike) else value


def to_json(result: object, *, seed: int | None = None, inputs: Mapping[str, object]) -> str:
    """A result with what it takes to get it again."""
    document = {"version": __version__, "seed": seed, "inputs": plain(inputs), **plain(result)}
    return msgspec.json.format(msgspec.json.encode(document)).decode()
