"""Intervals, and the effective sample size."""
