"""How far a tracked quantity is from its reference."""

from truthgap.metrics._values.result import Values
from truthgap.metrics._values.scoring import values

__all__ = ["Values", "values"]
