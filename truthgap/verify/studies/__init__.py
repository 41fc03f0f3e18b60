"""Studies: sweep a scenario's parameters, and see where each correction breaks.

- `definition`: a `Study`, its file, and the grid of cells that it stands for.
- `corrections`: the corrections that a study can try.
- `cells`: simulating one cell, and scoring each correction in it.
- `campaigns`: the same for a scenario with a walk, whose logs go through `evaluate`.
- `runner`: running all the cells, and the result with its summary.
- `ranges`: cells anywhere in the swept ranges, for the two that follow.
- `effects`: which parameters a correction's error depends on most.
- `search`: where that error is largest.
"""

from truthgap.verify.studies.corrections import Observation
from truthgap.verify.studies.definition import Study, format_point, read_study
from truthgap.verify.studies.effects import Effect, Ranking, Sensitivity, sensitivity
from truthgap.verify.studies.runner import StudyResult, StudyRow, study
from truthgap.verify.studies.search import WorstCase, WorstCases, worst_case

__all__ = [
    "Effect",
    "Observation",
    "Ranking",
    "Sensitivity",
    "Study",
    "StudyResult",
    "StudyRow",
    "WorstCase",
    "WorstCases",
    "format_point",
    "read_study",
    "sensitivity",
    "study",
    "worst_case",
]
