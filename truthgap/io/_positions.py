"""Columns to tracks, and tracks to their usable rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from truthgap.io._roles import Roles
from truthgap.io._spelling import unit
from truthgap.io.sheet import Column, Sheet
from truthgap.model import InputError
from truthgap.model.checks import FloatArray
from truthgap.model.track import GPS_EPOCH, WEEK, Clock, Track

METRES = {"m": 1.0, "metres": 1.0, "meters": 1.0, "cm": 0.01, "mm": 0.001, "km": 1e3, "ft": 0.3048}
DEGREES = {"deg": 1.0, "degrees": 1.0, "°": 1.0, "rad": 180 / np.pi}
_FASTEST = 0.01  # degrees a second, or about Mach 3


@dataclass(frozen=True)
class Wanted:
    """What the caller said about a file's columns."""

    columns: Mapping[str, Column] = field(default_factory=dict)
    labels: Sequence[Column] = ()
    sigma: Column | None = None


def columns_read(sheet: Sheet, roles: Roles) -> str:
    headers = {role: sheet.header(column) for role, column in roles.items()}
    used = (r if r == name.lower() else f"{r} from column {name}" for r, name in headers.items())
    return f"Read {sheet.name}: {', '.join(used)}."


def from_roles(sheet: Sheet, roles: Roles, wanted: Wanted, *, degrees: bool = False) -> Track:
    """Every row of `sheet`. `degrees` says that lat and lon are known to be angles."""
    headers = {role: sheet.header(column) for role, column in roles.items()}
    time, clock = _time(sheet, roles)
    steps = [*sheet.steps, columns_read(sheet, roles)]
    axes = [role for role in ("lat", "lon", "height", "x", "y", "z") if role in roles]
    values = [sheet.numbers(roles[role]) for role in axes]
    if len(values) == 3 and np.isnan(values[2]).all():
        del values[2], axes[2]
    positions = np.column_stack(values)
    units = [unit(headers[role]) for role in axes]
    geographic = "lat" in roles
    if geographic and not _in_degrees(sheet, positions[:, :2], time, units[0], degrees):
        geographic, positions[:, :2] = False, positions[:, 1::-1].copy()
        units[:2] = units[1::-1]
        steps.append(f"The longitude and latitude in {sheet.name} are lengths, taken as x and y.")
    scales = [(DEGREES if geographic and i < 2 else METRES).get(u, 1) for i, u in enumerate(units)]
    if any(scale != 1 for scale in scales):
        positions *= scales
        steps.append(f"Converted {sheet.name} from the units in its headers to metres or degrees.")
    floor = sheet.numbers(roles["floor"]) if "floor" in roles else None
    track = Track(
        positions,
        name=sheet.name,
        geographic=geographic,
        time=time,
        clock=clock,
        floor=known(floor),
        steps=tuple(steps),
    )
    return with_extras(track, sheet, wanted)


def with_extras(track: Track, sheet: Sheet, wanted: Wanted) -> Track:
    """Add the labels and the marking sizes that `sheet` has."""
    labels = {str(name): sheet.labels(name) for name in wanted.labels if _has(sheet, name)}
    sigma = None
    if wanted.sigma is not None and _has(sheet, wanted.sigma):
        scale = METRES.get(unit(sheet.header(wanted.sigma)), 1)
        sigma = sheet.numbers(wanted.sigma) * scale
        if (negative := sigma < 0).any():
            place = sheet.place(int(negative.argmax()), wanted.sigma)
            raise InputError(f"{place}: a marking error must not be negative")
    return replace(track, labels=labels, sigma=sigma)


def known(values: FloatArray | None) -> FloatArray | None:
    """A column that is empty throughout is no column."""
    return None if values is None or np.isnan(values).all() else values


def usable(*tracks: Track) -> list[Track]:
    """Drop the rows that any of `tracks` cannot use, and count them on the first."""
    keep, dropped = np.ones(len(tracks[0].positions), bool), dict(tracks[0].dropped)
    faults = [("no fix", ~t.positions[:, :2].any(axis=1)) for t in tracks if t.geographic]
    for track in tracks:
        columns = (*track.positions.T, track.time, track.floor, track.sigma)
        faults += [("an empty or NaN cell", np.isnan(c)) for c in columns if c is not None]
    for reason, fault in faults:
        if count := int(np.count_nonzero(fault & keep)):
            dropped[reason] = dropped.get(reason, 0) + count
            keep &= ~fault
    if not keep.any():
        reasons = "".join(f"; {count:,} with {reason}" for reason, count in dropped.items())
        raise InputError(f"{tracks[0].name}: there are no usable positions{reasons}")
    if keep.all():
        return list(tracks)
    rows = np.flatnonzero(keep)
    return [
        replace(track.take(rows), rows=rows, dropped=dropped if track is tracks[0] else {})
        for track in tracks
    ]


def _has(sheet: Sheet, column: Column) -> bool:
    if str(column).isdecimal() and 1 <= int(column) <= len(sheet.names):
        return True
    return column in sheet.names or sheet.find(str(column)) is not None


def _time(sheet: Sheet, roles: Roles) -> tuple[FloatArray | None, Clock]:
    if "time" not in roles:
        return None, "plain"
    seconds, clock = sheet.times(roles["time"], date=roles.get("date"))
    if "week" in roles and clock in ("plain", "gps-week") and not (seconds > 1e8).any():
        within = seconds % WEEK if clock == "gps-week" else seconds
        return GPS_EPOCH + WEEK * sheet.numbers(roles["week"]) + within, "gps"
    return known(seconds), clock


def _in_degrees(
    sheet: Sheet, points: FloatArray, time: FloatArray | None, stated: str, sure: bool
) -> bool:
    """Whether columns called latitude and longitude hold angles: indoor data often put metres."""
    sure = sure or stated in DEGREES
    if stated in METRES and not sure:
        return False
    rows = np.flatnonzero(np.abs(points).sum(axis=1) > 0)
    if not len(rows):
        return True
    fixes = points[rows]
    outside = (np.abs(fixes) > (90, 360)).any(axis=1)
    low, high = np.quantile(np.unwrap(fixes, period=360, axis=0), [0.05, 0.95], axis=0)
    wide = (high - low).max() > 2
    if outside.any():
        lat, lon = fixes[outside][0]
        swapped = abs(lat) <= 180 and abs(lon) <= 90 and outside.mean() > 0.5 and not wide
        if not (sure or swapped) and (wide or outside.mean() > 0.5):
            return False
        raise InputError(
            f"{sheet.name}: {sheet.line(rows[outside][0])}: latitude {lat:g} and longitude {lon:g} "
            f"are not on the globe{'; are they swapped?' * int(swapped)}"
        )
    if wide and not sure:
        moves = np.abs(np.diff(fixes, axis=0)).max(axis=1)
        if time is None or np.mean(moves > _FASTEST * np.abs(np.diff(time[rows]))) > 0.25:
            raise InputError(
                f"{sheet.name}: latitude and longitude span {(high - low).max():.3g}, so they may "
                "be degrees or metres; name them with columns, as lat and lon or as y and x"
            )
    return True
