"""The rule that turns evidence into a verdict."""

import math
from itertools import cycle

import pytest
from scipy import stats

from truthgap.verify.catalogue.shares import compare_share
from truthgap.verify.evidence import NoisyValue, above, below, equal, through


def noisy(value, se, df=math.inf):
    return NoisyValue(value, {"run": se}, df)


@pytest.mark.parametrize(
    ("predicted", "se", "verdict"),
    [
        (100, 0.1, "holds"),
        (102, 0.1, "approximate"),
        (100, 0.2, "inconclusive"),
        (122, 4, "inconclusive"),
        (130, 4, "fails"),
        (math.nan, 0.1, "fails"),
    ],
)
def test_an_equality_holds_only_if_a_miss_of_1_percent_would_show(predicted, se, verdict):
    assert equal("x", noisy(100, se), predicted).verdict == verdict


@pytest.mark.parametrize(
    ("met_by", "se", "verdict"),
    [
        (0.01, 0.1, "holds"),
        (30, 5, "holds"),
        (1, 5, "inconclusive"),
        (-0.01, 0.1, "inconclusive"),
        (-1, 0.1, "fails"),
        (0, 0, "fails"),
    ],
)
def test_an_inequality_holds_only_if_it_is_met_and_sharp(met_by, se, verdict):
    assert above("x", noisy(100 + met_by, se), 100).verdict == verdict
    assert below("x", noisy(100 - met_by, se), 100).verdict == verdict


def test_an_estimated_standard_error_raises_no_more_false_alarms():
    carried = through(lambda x: 2 * x, noisy(1, 0.5, df=31)) - 1
    assert stats.t.sf(carried.margin, 31) == pytest.approx(stats.norm.sf(5.5), rel=1e-6)


@pytest.mark.parametrize(("one_in", "verdict"), [(25, "holds"), (13, "inconclusive"), (6, "fails")])
def test_a_share_is_drawn_until_it_is_settled(one_in, verdict):
    outcomes = cycle([True] + [False] * (one_in - 1))
    assert compare_share(below, "x", outcomes, 0.07, matters=0.1).verdict == verdict
