"""Simulation against prediction.

- `claims` gives a verdict on each claim in `catalogue`. `runner` hands a claim the `lab`, which
  holds the cases and simulates them, and judges the `evidence` that the claim yields. `results`
  has the verdicts and their tables.
- `agreement`, in `scenario_agreement`, sets one scenario's simulated statistics beside the
  predicted ones.
- `study`, in `studies`, sweeps a scenario, and scores each correction on it. `sensitivity`
  ranks the swept parameters, and `worst_case` searches their ranges.
- `reproduction` has the data of the paper's figures.
- `strategies` has Hypothesis strategies, and needs the `strategies` extra.
"""

from truthgap.verify.evidence import ClaimComparison, PinnedValue
from truthgap.verify.results import ClaimResult, Verification
from truthgap.verify.runner import DEFAULT_TRIALS, claims
from truthgap.verify.scenario_agreement import Agreement, agreement
from truthgap.verify.studies import (
    Observation,
    Sensitivity,
    Study,
    StudyResult,
    WorstCases,
    read_study,
    sensitivity,
    study,
    worst_case,
)

__all__ = [
    "DEFAULT_TRIALS",
    "Agreement",
    "ClaimComparison",
    "ClaimResult",
    "Observation",
    "PinnedValue",
    "Sensitivity",
    "Study",
    "StudyResult",
    "Verification",
    "WorstCases",
    "agreement",
    "claims",
    "read_study",
    "sensitivity",
    "study",
    "worst_case",
]
