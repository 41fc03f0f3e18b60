"""The precision to expect in use, where positives are rarer or commoner than in the test.

The value is Bayes' rule. The interval joins those of sensitivity and specificity, taken as
independent, by recovering each one's variance from its limits (the MOVER interval for a ratio),
so it holds also when no false alarm was seen. The base rate is taken as exact.
"""

import math

from truthgap.model import Estimate, InputError, checks


def checked_base_rate(base_rate: float) -> float:
    rate = checks.number("the base rate (a share: 0.02 is 2%)", base_rate)
    if not 0 < rate < 1:
        raise InputError(f"the base rate must be above 0 and below 1 (0.02 is 2%), not {rate:g}")
    return rate


def precision_in_use(sensitivity: Estimate, specificity: Estimate, base_rate: float) -> Estimate:
    """The share of alarms that are true, when `base_rate` of all cases are positive."""
    rate = checked_base_rate(base_rate)
    if sensitivity.value is None:
        return Estimate(None, reason=sensitivity.reason or "the sensitivity is undefined")
    if specificity.value is None:
        return Estimate(None, reason=specificity.reason or "the specificity is undefined")
    found = (sensitivity.value, sensitivity.low, sensitivity.high)
    passed = (specificity.value, specificity.high, specificity.low)
    true, fewest_true, most_true = (rate * share for share in found)
    false, fewest_false, most_false = ((1 - rate) * (1 - share) for share in passed)
    if not true + false:
        return Estimate(None, reason="the detector raises no alarms")
    value = true / (true + false)
    if not all(map(math.isfinite, found + passed)):
        return Estimate(value, reason=sensitivity.reason or specificity.reason)
    low = _least_share(true, fewest_true, false, most_false)
    high = 1 - _least_share(false, fewest_false, true, most_true)
    return Estimate(value, min(low, value), max(high, value))


def _least_share(a: float, a_low: float, b: float, b_high: float) -> float:
    """The lower limit of a / (a + b): where that of a - odds * b is 0."""
    a_term, b_term = a_low * (2 * a - a_low), b_high * (2 * b - b_high)
    if a_term <= 0:
        return 0.0
    return a_term / (a_term + a * b + math.sqrt(max((a * b) ** 2 - a_term * b_term, 0)))
