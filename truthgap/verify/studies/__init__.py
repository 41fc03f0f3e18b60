"""Studies: sweep a scenario's parameters, and see where each correction breaks."""

from truthgap.verify.studies.corrections import Observation
from truthgap.verify.studies.results import Row, StudyResult
from truthgap.verify.studies.runner import study
from truthgap.verify.studies.spec import Study, read_study

__all__ = ["Observation", "Row", "Study", "StudyResult", "read_study", "study"]
