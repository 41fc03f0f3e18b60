"""Score a user's positions, correct them, compare systems, calibrate a truth and plan a campaign.

The way through is `Track -> Pairs -> Errors -> Estimate`, which `scoring.positions` shows whole.

- `errors` and `summary` give the validation error, and `requirement` judges limits on it.
- `real_error` is the method that takes the truth's error out. Its steps are in `landmarks`, `warp`,
  `shift`, `lingering` and `correction`.
- `correction` draws on `marking_noise`, `succession`, `identifiability` and `map_uncertainty`.
- `paper_answer` gives the paper's correction, for comparison.
- `comparison` and `difference` set systems against each other, and `results` has the results.
"""

from truthgap.evaluate.calibration import Calibration, calibrate
from truthgap.evaluate.comparison import compare
from truthgap.evaluate.errors import Errors
from truthgap.evaluate.planning import Plan, plan
from truthgap.evaluate.requirement import Requirement
from truthgap.evaluate.results import Comparison, Evaluation
from truthgap.evaluate.scoring import positions
from truthgap.pairing import Pairs, pair

__all__ = [
    "Calibration",
    "Comparison",
    "Errors",
    "Evaluation",
    "Pairs",
    "Plan",
    "Requirement",
    "calibrate",
    "compare",
    "pair",
    "plan",
    "positions",
]
