"""The MSE against the truth, from the MSE against a noisy reference.

The noise is taken to have mean 0 and to be independent of the estimate's error, so its variance
adds to the MSE whatever its distribution. Its stated size is taken as exact.
"""

import math

from truthgap.model import Estimate


def corrected(mse: Estimate, variance: float) -> Estimate:
    """At or below 0 there is no value, and `high` is an upper bound."""
    assert mse.value is not None
    if mse.value > variance or not variance:
        low = max(mse.low - variance, 0.0) if math.isfinite(mse.low) else mse.low
        return Estimate(mse.value - variance, low, mse.high - variance, mse.se, mse.reason)
    if variance < mse.high < math.inf:
        # As if the MSE had come out at the variance: luck must not tighten the bound towards 0.
        reason = "the reference's noise explains the whole MSE, so there is only an upper bound"
        return Estimate(None, 0.0, mse.high - mse.value, reason=reason)
    reason = (
        f"the stated noise alone would give an MSE of {variance:.3g}, no less than was seen: it "
        "may be overstated or shared with the estimate, so the uncorrected MSE is the upper bound"
    )
    return Estimate(None, 0.0, mse.high if mse.high < math.inf else mse.value, reason=reason)
