"""How far imperfect ground truth distorts a localization score, and what the real error is.

Subpackages
-----------
evaluate
    Score, compare and correct measured positions; calibrate the truth; plan a campaign.
metrics
    Score a sensor algorithm's values, events and ROC.
analytic
    Predict a `Scenario`'s statistics by formula, and correct a published one.
simulate
    Estimate a `Scenario`'s statistics by Monte Carlo, or draw whole logs of it.
verify
    Check the paper's claims, and find where a correction breaks.
io
    Read logs and scenario files, and write results.

The error models and the other shared classes come from `truthgap.model`. Every name is imported on
first use, so that a command loads only the libraries that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from truthgap import analytic, evaluate, io, metrics, simulate, verify
    from truthgap.evaluate import Errors
    from truthgap.model import (
        Custom,
        Drift,
        Empirical,
        Estimate,
        Gaussian,
        InputError,
        MapError,
        Mixture,
        PerAxis,
        PixelClick,
        Scenario,
        Site,
        StudentT,
        TruthError,
        TruthgapError,
        Uniform,
        Walk,
    )

__version__ = "0.1.0"
__all__ = [
    "Custom",
    "Drift",
    "Empirical",
    "Errors",
    "Estimate",
    "Gaussian",
    "InputError",
    "MapError",
    "Mixture",
    "PerAxis",
    "PixelClick",
    "Scenario",
    "Site",
    "StudentT",
    "TruthError",
    "TruthgapError",
    "Uniform",
    "Walk",
    "analytic",
    "evaluate",
    "io",
    "metrics",
    "simulate",
    "verify",
]


def __getattr__(name: str) -> object:
    """Import a subpackage, or a class from one, when it is first asked for."""
    if name not in __all__:
        raise AttributeError(f"module 'truthgap' has no attribute {name!r}")
    if name.islower():
        return import_module(f"truthgap.{name}")
    home = "evaluate" if name == "Errors" else "model"
    return getattr(import_module(f"truthgap.{home}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
