"""Which column of a table plays which part."""

from collections.abc import Mapping

import numpy as np

from truthgap.io.sheet import Column, Sheet
from truthgap.model import InputError

Roles = dict[str, Column]

PLACES = {
    "x": ("x", "tx", "px", "pos_x", "position_x", "x_pos", "east", "easting", "pose_position_x"),
    "y": ("y", "ty", "py", "pos_y", "position_y", "y_pos", "north", "northing", "pose_position_y"),
    "z": ("z", "tz", "pz", "pos_z", "position_z", "z_pos", "up", "pose_position_z"),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude", "long", "lng"),
    "height": ("height", "ellipsoid_height", "ellipsoidal_height", "altitude", "alt", "elevation"),
    "floor": ("floor", "floor_id", "storey"),
}
TIMES = (
    *("time", "timestamp", "t", "ts", "stamp", "datetime", "seconds", "epoch", "millis"),
    *("unix_time", "utc", "utc_time", "time_utc", "gpst", "gps_time"),
    *("tow", "gps_tow", "sow", "gps_sow", "time_of_week", "seconds_of_week"),
)
SIDES = {
    "true": ("true", "truth", "gt", "ref", "reference", "ground_truth", "actual"),
    "est": ("est", "estimate", "estimated", "pred", "predicted", "prediction", "measured"),
}
_PLACE_UNITS = ("", "m", "cm", "mm", "ft", "deg", "degrees", "rad", "meters", "metres")
_TIME_UNITS = ("", "s", "sec", "ms", "us", "ns", "millis", "nanos", "min", "days")
TIME_HEADERS = [f"{name}_{unit}".rstrip("_") for name in TIMES for unit in _TIME_UNITS]


def of_track(sheet: Sheet, columns: Mapping[str, Column]) -> Roles:
    _check_roles(columns, list(PLACES))
    if not sheet.has_header and not columns:
        return _by_position(sheet)
    return _clock(sheet, columns) | _place(sheet, columns, "", ("",))


def of_pairs(sheet: Sheet, columns: Mapping[str, Column]) -> tuple[Roles, Roles]:
    _check_roles(columns, [f"{side}_{role}" for side in SIDES for role in PLACES])
    true, est = (_place(sheet, columns, f"{side}_", SIDES[side], bare=True) for side in SIDES)
    taken = {sheet.index(true[role]) for role in true.keys() - {"floor"}}
    if taken & {sheet.index(column) for column in est.values()}:
        raise _ask(sheet, "there are not both true and estimated positions", "true_")
    return _clock(sheet, columns) | true, est


def _check_roles(columns: Mapping[str, Column], places: list[str]) -> None:
    known = ["time", "date", "week", *places]
    if unknown := [role for role in columns if role not in known]:
        raise InputError(f"columns: {unknown[0]!r} is not a role; the roles are {', '.join(known)}")


def _clock(sheet: Sheet, columns: Mapping[str, Column]) -> Roles:
    names = {"time": TIME_HEADERS, "date": ["date"], "week": ["week", "gps_week"]}
    roles = _resolve(sheet, columns, names, "")
    if "time" not in roles and "date" in roles:
        roles["time"] = roles.pop("date")
    return roles if "time" in roles else {}


def _place(
    sheet: Sheet,
    columns: Mapping[str, Column],
    prefix: str,
    sides: tuple[str, ...],
    *,
    bare: bool = False,
) -> Roles:
    """One position's columns. With `bare`, `x` serves where there is no `est_x`."""
    names = {
        role: [
            f"{name}_{unit}".strip("_")
            for side in sides
            for alias in aliases
            for name in (f"{side}_{alias}", f"{alias}_{side}")
            for unit in _PLACE_UNITS
        ]
        for role, aliases in PLACES.items()
    }
    stated = {role for role in PLACES if prefix + role in columns}
    if "x" in stated and "lat" in stated:
        raise InputError(f"columns: give {prefix}x or {prefix}lat, not both")
    for first, second, third, other in (("lat", "lon", "height", "z"), ("x", "y", "z", "height")):
        if stated & {"x", "y", "lat", "lon"} - {first, second}:
            continue
        wanted = {role: names[role] for role in (first, second)}
        if not (found := _resolve(sheet, columns, wanted, prefix)):
            continue
        if len(found) < 2 and "x" not in found:
            missing = second if first in found else first
            raise _ask(sheet, f"there is no column for {prefix}{missing}", prefix)
        if second in found:
            for role in (other, third) if other in stated else (third, other):
                if up := _resolve(sheet, columns, {role: names[role]}, prefix):
                    found[third] = up[role]
                    break
        elif "x" not in stated and len(sheet.names) > (3 if prefix else 2):
            raise _ask(sheet, f"there is a column for {prefix}x but none for {prefix}y", prefix)
        if len({sheet.index(column) for column in found.values()}) < len(found):
            raise _ask(sheet, "one column stands for two coordinates", prefix)
        return found | _resolve(sheet, columns, {"floor": names["floor"]}, prefix)
    if bare and sheet.find(*PLACES["x"], *PLACES["lat"]):
        return _place(sheet, columns, prefix, ("",))
    raise _ask(sheet, f"no columns for {prefix}x and {prefix}y, or lat and lon, were found", prefix)


def _resolve(
    sheet: Sheet, columns: Mapping[str, Column], names: Mapping[str, list[str]], prefix: str
) -> Roles:
    """The stated column for each role, or else a recognised one that has no other part."""
    taken = {sheet.index(column) for column in columns.values()}
    roles: Roles = {}
    for role, aliases in names.items():
        if prefix + role in columns:
            roles[role] = columns[prefix + role]
        elif (found := sheet.find(*aliases)) and sheet.index(found) not in taken:
            roles[role] = found
    return roles


def _by_position(sheet: Sheet) -> Roles:
    """The only sensible reading of a table with no header."""
    width = len(sheet.names)
    if width == 1:
        return {"x": 1}
    if width > 4:
        raise _ask(sheet, "the columns cannot be told apart", "")
    first, _ = sheet.times(1)
    steps = np.diff(first[~np.isnan(first)])
    rising = len(steps) == 0 or np.mean(steps >= 0) > 0.9
    stamped = sheet.holds_dates(1) or bool((first > 1e8).any())
    timed = stamped or (rising and width == 4)
    if not timed and (width == 4 or (rising and width == 3)):
        raise _ask(sheet, "the first column may be a time or a coordinate", "")
    roles: Roles = dict(
        zip(("time", "x", "y", "z")[not timed :], range(1, width + 1), strict=False)
    )
    if "y" in roles:
        plane = np.abs([sheet.numbers(roles["x"]), sheet.numbers(roles["y"])])
        plane = plane[:, plane.sum(axis=0) > 0]
        if plane.size and 1 < plane.max() <= 180 and np.ptp(plane, axis=1).max() < 0.5:
            raise _ask(sheet, "the positions may be degrees or lengths", "")
    return roles


def _ask(sheet: Sheet, problem: str, prefix: str) -> InputError:
    example = "true_x=1,true_y=2,est_x=3,est_y=4" if prefix else "time=1,x=2,y=3 or lat=1,lon=2"
    return InputError(
        f"{sheet.name}: {problem}; {sheet.contents()}. Name them with columns, such as {example}"
    )
