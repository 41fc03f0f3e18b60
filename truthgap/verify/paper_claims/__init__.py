"""The claims of Gu, Shokry and Youssef (arXiv:2106.13614), one file for each topic.

Formulas are always reached through their module (`paper.algorithm_1`), so that a test can swap a
faulty one in and watch it get caught.
"""

from truthgap.verify.paper_claims import distributions, marking, ordering, ratios, shift, tables

CLAIMS = (
    distributions.RAYLEIGH_RICE,
    marking.ALGORITHM_1,
    marking.THEOREM_1,
    ratios.THEOREM_2,
    ratios.THEOREM_2_UNDER_SHIFT,
    ratios.TAIL_TWICE_MEAN,
    tables.TABLE_1,
    tables.TABLE_2,
    shift.ALGORITHM_2,
    shift.ALGORITHM_2_ANY_QUANTILE,
    shift.EXAMPLE,
    ordering.THEOREM_3,
    ordering.THEOREM_3_THRESHOLDS,
)
