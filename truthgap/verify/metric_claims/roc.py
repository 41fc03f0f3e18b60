"""The correction of a detector's figures for wrong labels."""

import numpy as np
from scipy.special import ndtr

from truthgap import metrics
from truthgap.verify.evidence import Claim, Evidence, equal
from truthgap.verify.lab import Lab
from truthgap.verify.reading import Reading

_MOST_ROWS, _LEAST_ROWS = 400_000, 20_000
_APART, _THRESHOLD = 1.2, 0.7  # of two unit normal classes, whose true figures are then known
_CASES = ((0.5, 0.1, 0.1), (0.2, 0.3, 0.02), (0.6, 0.0, 0.25))  # labelled positive; wrong shares


def _label_noise(lab: Lab) -> Evidence:
    random = np.random.default_rng(lab.seed)
    rows = max(min(lab.trials, _MOST_ROWS), _LEAST_ROWS)
    for share, a, b in _CASES:
        labels = random.random(rows) < share
        truth = labels ^ (random.random(rows) < np.where(labels, a, b))
        real = metrics.roc(
            labels,
            random.standard_normal(rows) + _APART * truth,
            threshold=_THRESHOLD,
            wrong_positives=a,
            wrong_negatives=b,
            independent=True,
        ).corrected
        assert real is not None
        for figure, found, true in (
            ("AUC", real.auc, ndtr(_APART / 2**0.5)),
            ("sensitivity", real.sensitivity, ndtr(_APART - _THRESHOLD)),
            ("specificity", real.specificity, ndtr(_THRESHOLD)),
        ):
            name = f"{figure}, {a:.0%} and {b:.0%} wrong"
            # A refusal reads as 0, which fails.
            yield equal(name, Reading(found.value or 0.0, {name: found.se or 0.0}), true)


CLAIMS = (
    Claim(
        id="label-noise",
        statement="`metrics.roc` recovers the AUC, sensitivity and specificity that right labels "
        "would give, from the share of wrong labels in each labelled class.",
        domain="wrong labels that are independent of the score, given the true class",
        tolerance="Monte Carlo noise",
        documented="holds",
        fixed=_label_noise,
    ),
)
