"""Formulas: the paper's as printed, and exact ones for any scenario.

- `paper` has the paper's formulas, and `rice` the exact ones under the paper's assumptions.
- `norm` and `prediction` go from error models to their statistics. They write a scenario as a
  `mixture` of Gaussians, with the rules in `quadrature`, and evaluate each with the `kernels`.
- `correction` goes back from a reported statistic to the real error. It checks the caller's
  `assumptions` and runs an `inversion`, which uses `rice_inverse`, or `roots` and `directions`.

Importing this package loads neither Numba nor `scipy.optimize`.
"""

from truthgap.analytic import paper, rice
from truthgap.analytic.correction import Correction, Corrections, correct
from truthgap.analytic.norm import Norm
from truthgap.analytic.prediction import Prediction, predict, validation_statistic
from truthgap.analytic.quadrature import student_scales
from truthgap.model import NoFormulaError

__all__ = [
    "Correction",
    "Corrections",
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
