"""How well a score tells two classes apart, at every threshold and at one."""

from truthgap.metrics._roc.result import Roc
from truthgap.metrics._roc.scoring import roc

__all__ = ["Roc", "roc"]
