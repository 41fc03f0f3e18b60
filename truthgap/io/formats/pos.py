"""RTKLIB solutions: a table whose first header, the clock's name, spans two columns."""

import re
from dataclasses import replace

import numpy as np

from truthgap.io._positions import Wanted, from_roles
from truthgap.io._roles import Roles
from truthgap.io.files import naming
from truthgap.io.table import TextSheet
from truthgap.model import InputError
from truthgap.model.checks import FloatArray
from truthgap.model.track import Track

ENDINGS = ()  # Plain tables are called .pos too, so only the header counts.
_HEADER = re.compile(rb"^% *(GPST|UTC|JST)[ ,;\t]+((?:latitude|x-ecef|e-baseline).*)", re.M | re.I)


def recognises(head: bytes) -> bool:
    return bool(_HEADER.search(head))


def read(name: str, data: bytes, wanted: Wanted) -> Track:
    with naming(name):
        if not (header := _HEADER.search(data)):
            raise InputError("RTKLIB's header, such as '% GPST latitude(deg) ...', is missing")
        clock, names = header[1].decode().upper(), re.findall(r"[^\s,;]+", header[2].decode())
        if sexagesimal := "(d'" in names[0]:
            names[:2] = ["latitude", "lat_min", "lat_sec", "longitude", "lon_min", "lon_sec"]
        sheet = TextSheet(name, data.replace(b",", b" ").replace(b";", b" "), " ")
        if len(sheet.names) != len(names) + 2 or len(names) < 3:
            raise InputError(f"{sheet.line(0)} does not have the columns that the header names")
    sheet.names, sheet.has_header = ("date", "time", *names), True
    form = names[0][0].lower()
    axes = ("lat", "lon", "height") if form == "l" else ("x", "y", "z")
    roles: Roles = {"time": 2, "date" if sheet.holds_dates(1) else "week": 1}
    roles |= zip(axes, (3, 6, 9) if sexagesimal else (3, 4, 5), strict=True)
    track = from_roles(sheet, roles, wanted, degrees=True)
    positions = track.positions
    if track.time is None or positions.shape[1] < 3:
        raise InputError(f"{name}: the times or the heights are missing")
    if sexagesimal:
        for axis, column in enumerate((4, 7)):
            part = sheet.numbers(column) / 60 + sheet.numbers(column + 1) / 3600
            positions[:, axis] += np.copysign(part, positions[:, axis])
    if form == "x":
        positions = _from_ecef(positions)
    if sheet.find("Q"):
        positions[sheet.numbers("Q") == 0] = np.nan if form == "e" else 0
    kind = {"l": "latitude and longitude", "x": "ECEF", "e": "east, north and up"}[form]
    steps = [*sheet.steps, f"Read {name} as an RTKLIB solution: {kind}, in {clock}."]
    if b"/geodetic" in data[: header.start()]:
        steps.append(f"The heights in {name} are above the geoid, not the ellipsoid.")
    return replace(
        track,
        positions=positions,
        geographic=form != "e",
        time=track.time - (9 * 3600 if clock == "JST" else 0),
        clock="gps" if clock == "GPST" else "utc",
        steps=tuple(steps),
    )


def _from_ecef(points: FloatArray) -> FloatArray:
    from pyproj import Transformer

    geodetic = np.column_stack(Transformer.from_crs(4978, 4979).transform(*points.T))
    geodetic[~np.isfinite(geodetic)] = np.nan
    geodetic[~points.any(axis=1)] = 0  # no fix
    return geodetic
