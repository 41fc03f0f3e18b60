"""`metrics.roc`, with its intervals and threshold, beside scikit-learn's AUC alone."""

from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks._measure import figure, seconds
from truthgap import metrics
from truthgap.model import Table

ROWS = 10**7


def cases():
    random = np.random.default_rng(0)
    chance, noise = random.random(ROWS), random.standard_normal(ROWS)
    half, few = (chance < 0.5).astype(int), (chance < 0.05).astype(int)
    yield "half positive", half, noise + half
    yield "5% positive", few, noise + few
    yield "half positive, tied scores", half, (noise + half).round(2)
    yield "5% positive, in runs of 100", *(x[: ROWS // 100].repeat(100) for x in (few, noise + few))


def tables():
    rows = []
    for name, labels, scores in cases():
        peer = seconds(partial(roc_auc_score, labels, scores), repeats=1)
        ours = seconds(partial(metrics.roc, labels, scores), repeats=2)
        rows.append((name, figure(ours), figure(peer), figure(peer / ours)))
    columns = ("synthetic rows", "truthgap, s", "scikit-learn, s", "times as fast")
    return [Table("AUC of 1e7 scores", columns, rows)]
