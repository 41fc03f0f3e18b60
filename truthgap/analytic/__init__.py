"""Formulas: the paper's as printed (`paper`), and exact ones for any scenario."""

from truthgap.analytic import paper, rice
from truthgap.analytic._limits import NoFormulaError
from truthgap.analytic._quadrature import student_scales
from truthgap.analytic.correction import Correction, correct
from truthgap.analytic.norm import Norm
from truthgap.analytic.predict import Prediction, predict, validation_statistic

__all__ = [
    "Correction",
    "NoFormulaError",
    "Norm",
    "Prediction",
    "correct",
    "paper",
    "predict",
    "rice",
    "student_scales",
    "validation_statistic",
]
