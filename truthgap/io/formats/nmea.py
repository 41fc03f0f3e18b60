"""NMEA 0183: positions from GGA, or else from RMC, and the date from RMC or ZDA."""

import re
from calendar import timegm
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from truthgap.io._dates import past_midnight
from truthgap.io._positions import Wanted
from truthgap.model.checks import FloatArray
from truthgap.model.track import DAY, Track

ENDINGS = (".nmea", ".gga")
# Anywhere in a line, as loggers wrap sentences; but "$GGAGSV" is no GGA.
_SENTENCE = re.compile(rb"\$[A-Z]{2}(GGA|RMC|ZDA),[^$*\n]*(\*[0-9A-Fa-f]{2})?")
_TIME = re.compile(r"([01]\d|2[0-3])([0-5]\d)([0-6]\d(?:\.\d*)?)")
_FIELDS = {b"GGA": 14, b"RMC": 11, b"ZDA": 4}
_LABELS = {"quality": "gps_qual", "satellites": "num_sats"}


@dataclass(slots=True)
class _Sentence:
    kind: bytes
    second: float  # of the day
    midnight: float  # as Unix time, or NaN
    position: tuple[float, float, float]  # zeros for no fix
    separation: float  # of the geoid above the ellipsoid
    labels: list[str]


def recognises(head: bytes) -> bool:
    return bool(_SENTENCE.search(head))


def read(name: str, data: bytes, wanted: Wanted) -> Track:
    import pynmea2

    found = list(_SENTENCE.finditer(data))
    kind = b"GGA" if any(match[1] == b"GGA" for match in found) else b"RMC"
    summed = 2 * sum(bool(match[2]) for match in found) >= len(found)
    labels = [str(label) for label in wanted.labels if label in _LABELS]
    sentences: list[_Sentence] = []
    damaged, dated = [], False
    for match in found:
        if match[1] != kind and dated:
            continue  # One date is enough until the day changes or the log pauses.
        try:
            message = pynmea2.parse(match[0].decode().rstrip(), check=summed)
            sentence = _understand(match[1], message, labels)
        except (ValueError, OverflowError):
            damaged += [match.start()] * (match[1] == kind)
            continue
        follows = bool(sentences) and 0 <= sentence.second - sentences[-1].second < 10
        dated = (dated and follows) or sentence.midnight > 0
        sentences.append(sentence)
    fixes = np.array([s.kind == kind for s in sentences], bool)
    seconds, has_date = _times(sentences)
    positions = np.array([s.position for s in sentences]).reshape(-1, 3)[fixes]
    separation = np.array([s.separation for s in sentences])[fixes]
    fixed = positions[:, :2].any(axis=1)
    steps = [
        f"Read the {kind.decode()} sentences of {name}{'' if has_date else ', with no valid date'}."
    ]
    if 2 * np.isnan(positions[fixed, 2]).sum() > fixed.sum():
        positions = positions[:, :2]
    elif np.isnan(separation[fixed]).all():
        steps.append(f"The heights in {name} are above sea level, as it gives no geoid.")
    else:
        positions[:, 2] += separation
    if damaged:
        lines = ", ".join(str(data.count(b"\n", 0, at) + 1) for at in damaged[:5])
        steps.append(f"Damaged in {name}: line {lines}{' and more' * (len(damaged) > 5)}.")
    return Track(
        positions,
        name=name,
        geographic=True,
        time=seconds[fixes],
        clock="utc" if has_date else "utc-day",
        labels={x: np.array([s.labels[i] for s in sentences])[fixes] for i, x in enumerate(labels)},
        dropped={"a bad checksum or a cut-off sentence": len(damaged)} if damaged else {},
        steps=tuple(steps),
    )


def _understand(kind: bytes, message: Any, labels: list[str]) -> _Sentence:
    """Raises ValueError for a sentence that is damaged."""
    fields = message.data
    clock = _TIME.fullmatch(fields[0])
    if len(fields) < _FIELDS[kind] or (fields[0] and not clock):
        raise ValueError
    second = int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3]) if clock else np.nan
    day, position, separation = None, (0.0, 0.0, 0.0), np.nan
    if kind == b"ZDA":
        day = date(int(fields[3]), int(fields[2]), int(fields[1]))
    elif (int(fields[5] or 0) if kind == b"GGA" else fields[1] == "A") and message.lat:
        if message.lat_dir not in ("N", "S") or message.lon_dir not in ("E", "W"):
            raise ValueError
        height = np.nan
        if kind == b"GGA":
            height, separation = float(fields[8] or "nan"), float(fields[10] or "nan")
        elif isinstance(message.datestamp, date):
            day = message.datestamp
        if not (re.fullmatch(r"\d{3,4}\.\d+ \d{3,5}\.\d+", f"{message.lat} {message.lon}")):
            raise ValueError
        position = (message.latitude, message.longitude, height)
        if abs(position[0]) > 90 or abs(position[1]) > 180 or abs(height) + abs(separation) > 1e9:
            raise ValueError
    midnight = timegm(day.timetuple()) if day and clock else np.nan
    texts = [str(getattr(message, _LABELS[label], "")) for label in labels]
    return _Sentence(kind, second, midnight, position, separation, texts)


def _times(sentences: list[_Sentence]) -> tuple[FloatArray, bool]:
    """Each sentence counts from the date of its own epoch, or else from the latest before it."""
    seconds = np.array([s.second for s in sentences], float)
    midnights = np.array([s.midnight for s in sentences], float)
    carried = past_midnight(seconds)
    dated = np.flatnonzero(~np.isnan(midnights))
    if not len(dated):
        return carried, False
    after = np.searchsorted(dated, np.arange(len(seconds))).clip(max=len(dated) - 1)
    source = np.where(seconds[dated[after]] == seconds, dated[after], dated[(after - 1).clip(0)])
    source = np.where(np.arange(len(seconds)) > dated[-1], dated[-1], source)
    days = np.round((carried - seconds) / DAY)
    return midnights[source] + DAY * (days - days[source]) + seconds, True
