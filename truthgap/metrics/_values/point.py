"""Errors between the two values of each row.

An error is reference minus estimate, so an estimate that reads high has a negative bias. Means
divide by the number of rows. MAPE is the mean of |error / reference| in percent, over the rows
whose reference is not 0. MSLE is the mean of (ln(reference + offset) - ln(estimate + offset))^2.
"""

from dataclasses import dataclass

import numpy as np

from truthgap.metrics._means import Batches, batch_length, batch_sums, median, root
from truthgap.model import Estimate, FloatArray

_CHUNK = 16_384  # rows whose terms stay in cache


@dataclass(frozen=True, kw_only=True)
class PointErrors:
    """`mape` is in percent, and leaves out the `zero_references`."""

    n: int
    mse: Estimate
    rmse: Estimate
    mae: Estimate
    median_ae: Estimate
    bias: Estimate
    mape: Estimate
    msle: Estimate
    zero_references: int


def point_errors(
    reference: FloatArray, estimate: FloatArray, offset: float, confidence: float | None
) -> PointErrors:
    count, length = len(reference), batch_length(len(reference))
    step, sizes = length * (_CHUNK // length + 1), np.empty(count)
    chunks = [slice(start, start + step) for start in range(0, count, step)]
    with np.errstate(all="ignore"):  # A sum that is not finite gets its reason below.
        parts = [_sums(reference[c], estimate[c], sizes[c], offset, length) for c in chunks]
    errors, absolute, squares, percents, logs, zeros = np.hstack(parts)
    counts = np.minimum(count - length * np.arange(len(errors)), length).astype(np.float64)

    if zeros.sum() == count:
        mape = Estimate(None, reason="MAPE is undefined, as every reference is 0")
    elif not percents.max() < 1e290:
        mape = Estimate(None, reason="MAPE is undefined, as a reference is too near 0 to divide by")
    else:
        mape = Batches(percents, counts - zeros).mean(confidence)
    if np.isfinite(logs).all():
        msle = Batches(logs, counts).mean(confidence)
    else:
        needed = -min(reference.min(), estimate.min())
        msle = Estimate(None, reason=f"MSLE needs an offset above {needed:zg}, not {offset:g}")
    mse = Batches(squares, counts).mean(confidence)
    return PointErrors(
        n=count,
        mse=mse,
        rmse=root(mse),
        mae=Batches(absolute, counts).mean(confidence),
        median_ae=median(sizes, confidence),
        bias=Batches(errors, counts).mean(confidence, least=-np.inf),
        mape=mape,
        msle=msle,
        zero_references=int(zeros.sum()),
    )


def _sums(
    reference: FloatArray, estimate: FloatArray, sizes: FloatArray, offset: float, length: int
) -> FloatArray:
    """Each figure's batch sums. The absolute errors are left in `sizes`."""
    errors = reference - estimate
    np.abs(errors, out=sizes)
    shares = np.abs(errors / reference)
    if has_zeros := (zero := reference == 0).any():
        shares[zero] = 0
    raised = estimate + offset
    logs = np.log((reference + offset) / raised) if raised.min() > 0 else errors * np.nan
    sums = [batch_sums(terms, length) for terms in (errors, sizes, errors**2, shares, logs**2)]
    sums[3] *= 100
    return np.array([*sums, batch_sums(zero, length) if has_zeros else 0 * sums[0]])
