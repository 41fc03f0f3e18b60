"""Simulation against prediction: a verdict on each claim, computed from evidence.

`truthgap.verify.strategies` holds Hypothesis strategies, and needs the `strategies` extra.
"""

from truthgap.verify.agreement import Agreement, agreement
from truthgap.verify.evidence import Comparison, Figure
from truthgap.verify.results import ClaimResult, Verification
from truthgap.verify.runner import DEFAULT_TRIALS, claims
from truthgap.verify.studies import Observation, Study, StudyResult, read_study, study

__all__ = [
    "DEFAULT_TRIALS",
    "Agreement",
    "ClaimResult",
    "Comparison",
    "Figure",
    "Observation",
    "Study",
    "StudyResult",
    "Verification",
    "agreement",
    "claims",
    "read_study",
    "study",
]
