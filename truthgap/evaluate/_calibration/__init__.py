"""Measuring the truth's own error, from repeated marks and from control points."""

from truthgap.evaluate._calibration.calibrate import calibrate
from truthgap.evaluate._calibration.doubted import correct_in_doubt
from truthgap.evaluate._calibration.results import Calibration

__all__ = ["Calibration", "calibrate", "correct_in_doubt"]
