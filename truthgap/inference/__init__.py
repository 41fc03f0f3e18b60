"""Statistical inference: the effective sample size, confidence intervals and deconvolution.

- `effective_size` finds the correlation between a log's rows, and the standard error of a mean.
- `intervals` has `Sample`, which gives each statistic of a log its confidence interval.
- `deconvolved` has the `Sample` of the real errors, with the marking error taken out. `noise`
  describes that error, and `deconvolution` fits the real errors' density.
- `neighbours` improves on that where the real error is smooth along the rows.
"""

from truthgap.inference.effective_size import Dependence, MeanUncertainty
from truthgap.inference.intervals import Sample, add_uncertainties, proportion

__all__ = ["Dependence", "MeanUncertainty", "Sample", "add_uncertainties", "proportion"]
