"""How far imperfect ground truth distorts a localization score, and what the real error is.

Names load on first use, so that a command pays only for the libraries it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from truthgap import analytic, evaluate, io, metrics, simulate, verify
    from truthgap.model import (
        Empirical,
        Estimate,
        Gaussian,
        InputError,
        MapError,
        Mixture,
        Scenario,
        Site,
        StudentT,
        TruthError,
        TruthgapError,
    )

__version__ = "0.1.0"
__all__ = [
    "Empirical",
    "Estimate",
    "Gaussian",
    "InputError",
    "MapError",
    "Mixture",
    "Scenario",
    "Site",
    "StudentT",
    "TruthError",
    "TruthgapError",
    "analytic",
    "evaluate",
    "io",
    "metrics",
    "simulate",
    "verify",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'truthgap' has no attribute {name!r}")
    if name.islower():
        return import_module(f"truthgap.{name}")
    return getattr(import_module("truthgap.model"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
