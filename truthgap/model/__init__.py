"""The shared vocabulary: error models, scenarios, statistics, results and the errors raised."""

from truthgap.model.checks import FloatArray, IntArray
from truthgap.model.distribution import Distribution, Part
from truthgap.model.empirical import Empirical
from truthgap.model.errors import InputError, TruthgapError
from truthgap.model.estimate import Estimate
from truthgap.model.gaussian import Gaussian
from truthgap.model.map_error import MapError
from truthgap.model.mixture import Mixture
from truthgap.model.scenario import Scenario
from truthgap.model.site import Site
from truthgap.model.statistics import DEFAULT_STATISTICS, Figures, Statistic
from truthgap.model.student_t import StudentT
from truthgap.model.table import Result, Table
from truthgap.model.track import Track
from truthgap.model.truth_error import TruthError

__all__ = [
    "DEFAULT_STATISTICS",
    "Distribution",
    "Empirical",
    "Estimate",
    "Figures",
    "FloatArray",
    "Gaussian",
    "InputError",
    "IntArray",
    "MapError",
    "Mixture",
    "Part",
    "Result",
    "Scenario",
    "Site",
    "Statistic",
    "StudentT",
    "Table",
    "Track",
    "TruthError",
    "TruthgapError",
]
