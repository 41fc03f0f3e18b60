"""The shared vocabulary: error models, scenarios, statistics, results and the errors raised.

- `distributions` and `map_error` have the error models, and `scenario` puts them together.
- `user_models` has those that a user's own code draws, and `user_code` names and runs such code.
- `walk` says how a scenario unfolds in time.
- `track` holds one file's positions, and `truth_error` what is known of a ground truth's error.
- `warp` has the smooth part of a map's error, as control points show it.
- `statistics` names what is estimated, and `results` has estimates and tables.
- `checks` converts a caller's arguments, or raises one of the `exceptions`.
"""

from truthgap.model.checks import FloatArray, IntArray
from truthgap.model.distributions import (
    Distribution,
    Empirical,
    Gaussian,
    Mixture,
    Part,
    PixelClick,
    StudentT,
    Uniform,
)
from truthgap.model.exceptions import InputError, NoFormulaError, TruthgapError
from truthgap.model.map_error import MapError
from truthgap.model.results import (
    CONFIDENCE,
    ByStatistic,
    Estimate,
    Result,
    Table,
    normal_critical_value,
)
from truthgap.model.scenario import Scenario, Site
from truthgap.model.statistics import DEFAULT_STATISTICS, Statistic
from truthgap.model.track import Track
from truthgap.model.truth_error import TruthError
from truthgap.model.user_models import Custom, PerAxis
from truthgap.model.walk import Drift, Walk
from truthgap.model.warp import Warp

__all__ = [
    "CONFIDENCE",
    "DEFAULT_STATISTICS",
    "ByStatistic",
    "Custom",
    "Distribution",
    "Drift",
    "Empirical",
    "Estimate",
    "FloatArray",
    "Gaussian",
    "InputError",
    "IntArray",
    "MapError",
    "Mixture",
    "NoFormulaError",
    "Part",
    "PerAxis",
    "PixelClick",
    "Result",
    "Scenario",
    "Site",
    "Statistic",
    "StudentT",
    "Table",
    "Track",
    "TruthError",
    "TruthgapError",
    "Uniform",
    "Walk",
    "Warp",
    "normal_critical_value",
]
