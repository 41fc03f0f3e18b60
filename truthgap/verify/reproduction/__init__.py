"""The data behind the paper's figures and tables, and each number it prints beside ours."""

from truthgap.verify.reproduction.measured import Experiment, experiment
from truthgap.verify.reproduction.result import Reproduction, reproduce

__all__ = ["Experiment", "Reproduction", "experiment", "reproduce"]
