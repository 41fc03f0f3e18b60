"""Which column of a sensor's table plays which part. Columns go by their number, from 1."""

from collections.abc import Collection
from itertools import product

from truthgap.io._roles import SIDES, TIME_HEADERS
from truthgap.io._spelling import words
from truthgap.io.sheet import Sheet
from truthgap.model import InputError


def _of_events(*names: str) -> list[str]:
    return [" ".join(pair) for pair in product(names, ("", "time", "times", "s", "ms", "ns"))]


# Whole headers. One in an earlier group wins over any in a later one.
_HEADERS = {
    "time": (TIME_HEADERS, _of_events("onset", "onsets"), ["date"]),
    "reference times": (_of_events(*SIDES["true"]),),
    "detected times": (_of_events("detected", "detection", "detections", *SIDES["est"]),),
    "labels": (
        ["label", "labels", "y_true", "truth", "ground_truth", "true_label"],
        ["class", "target", "actual", "reference", "outcome", "is_anomaly", "event", "y"],
    ),
    "scores": (
        ["score", "scores", "y_score", "anomaly_score"],
        ["probability", "prob", "proba", "y_prob", "confidence"],
        ["prediction", "predicted", "y_pred"],
    ),
}
# Words in a header, whose other words name the quantity: `true_speed`.
_WORDS = {
    "reference values": {*SIDES["true"], "groundtruth", "target"},
    "estimated values": {*SIDES["est"], "sensor", "output"},
}


def find_column(sheet: Sheet, role: str, given: str | None = None) -> int | None:
    """The column that is `given`, or else the one whose header shows the role."""
    if given:
        return sheet.index(given) + 1
    if role in _WORDS:
        found = [i for i, name in enumerate(sheet.names, 1) if _WORDS[role] & set(words(name))]
        return found[0] if len(found) == 1 else None
    header = next(filter(None, (sheet.find(*group) for group in _HEADERS[role])), None)
    return sheet.index(header) + 1 if header else None


def need_column(
    sheet: Sheet,
    role: str,
    given: str | None,
    option: str,
    *,
    taken: Collection[int | None] = (),
    first_of_two: bool = False,
) -> int:
    """As `find_column`, or else the only column that is not `taken`, or else ask for `option`.

    With `first_of_two`, the first of two columns without a header serves as well.
    """
    found = find_column(sheet, role, given)
    free = [number for number in range(1, len(sheet.names) + 1) if number not in taken]
    if found in free:
        return found
    if found:
        problem = f"column {sheet.header(found)!r} has another role"
    elif len(free) == 1 or (first_of_two and len(free) == 2 and not sheet.has_header):
        return free[0]
    else:
        problem = sheet.contents()
    raise InputError(f"{sheet.name}: say which column holds the {role}, with {option}; {problem}")
