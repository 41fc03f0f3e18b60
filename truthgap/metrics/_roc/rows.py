"""Labels and scores as people have them.

The positive class is plain for 0/1, -1/1, booleans, yes/no and positive/negative, and must be
stated otherwise. Text is compared without its case. A row that lacks a label or a score is left
out and counted.
"""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from truthgap.model import FloatArray, InputError, checks

Mask = NDArray[np.bool_]

_PLAIN = (("1", "0"), ("1", "-1"), ("yes", "no"), ("y", "n"), ("positive", "negative"))
_SAME = {"true": "1", "false": "0", "nan": "", "none": "", "<na>": ""}


class Rows(NamedTuple):
    is_positive: Mask
    scores: list[FloatArray]  # for each detector
    positive: str
    skipped: int


def usable_rows(labels: ArrayLike, positive: object, **detectors: ArrayLike) -> Rows:
    given = _column("labels", labels)
    columns = [_scores(name, scores, len(given)) for name, scores in detectors.items()]
    classes = _classes(given)
    lacking = classes.pop("", np.zeros(len(given), bool))
    for column in columns:
        lacking |= np.isnan(column)
    if (skipped := int(np.count_nonzero(lacking))) == len(given):
        raise InputError("no row has both a label and a score")
    name = _positive(list(classes), positive)
    is_positive = classes.get(name, np.zeros(len(given), bool))
    if skipped:
        is_positive, columns = is_positive[~lacking], [column[~lacking] for column in columns]
    columns = [checks.array(*named) for named in zip(detectors, columns, strict=True)]
    return Rows(is_positive, columns, name, skipped)


def _column(name: str, values: ArrayLike) -> NDArray[Any]:
    with suppress(ValueError):
        column = np.asarray(values)
        if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
            column = np.where(np.ma.getmaskarray(values), np.array(None), column)
        if column.ndim == 1 or column.shape[1:] == (1,):
            return column.ravel()
    raise InputError(f"{name} must be a flat list, with one entry for each row")


def _scores(name: str, values: ArrayLike, count: int) -> FloatArray:
    column = _column(name, values)
    if len(column) != count:
        raise InputError(f"{name} has {len(column):,} rows, but there are {count:,} labels")
    with suppress(TypeError, ValueError, OverflowError):
        if column.dtype.kind in "biufO":
            return column.astype(np.float64, copy=False)
    raise InputError(f"{name} must be numbers; the labels come first, and the scores second")


def _classes(labels: NDArray[Any]) -> dict[str, Mask]:
    """The rows of each class by its name; "" names those with no label."""
    if labels.dtype.kind in "biuf" and len(labels):  # Two numbers need no sort.
        ends = {_name(end): labels == end for end in (labels.min(), labels.max())}
        if sum(map(np.count_nonzero, ends.values())) == len(labels):
            return ends
    spellings, of_row = np.unique(
        labels.astype(str) if labels.dtype.kind in "OS" else labels, return_inverse=True
    )
    names = np.array([_name(spelling) for spelling in spellings[:100]])
    if len(found := sorted(set(names.tolist()) - {""})) > 2 or len(names) < len(spellings):
        listed = ", ".join(repr(name[:40]) for name in found[:4]) + ", ..." * (len(found) > 4)
        raise InputError(f"the labels must be of two classes, but include {listed}")
    return {name: (names == name)[of_row] for name in set(names.tolist())}


def _name(label: object) -> str:
    """One spelling for 1, 1.0, "+1" and True."""
    text = str(label).strip().casefold()
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return f"{number:z.17g}" if number.is_integer() else str(number)
    return _SAME.get(text, text)


def _positive(names: list[str], stated: object) -> str:
    listed = " and ".join(repr(name[:40]) for name in sorted(names))
    if stated is not None:
        if len({*names, _name(stated)}) > 2:
            raise InputError(f"the positive class is given as {stated!r}; the labels are {listed}")
        return _name(stated)
    for pair in _PLAIN:
        if set(names) <= set(pair):
            return pair[0]
    raise InputError(
        f"the labels are {listed}: say which is positive, with --positive (positive= in Python)"
    )
