"""Intervals, and the effective sample size."""

from truthgap.inference.dependence import Dependence, Spread
from truthgap.inference.sample import Sample, share_at, widened

__all__ = ["Dependence", "Sample", "Spread", "share_at", "widened"]
