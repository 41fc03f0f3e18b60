"""Tables of repeated marks, long or wide, and of control points.

A header is an axis and whose it is, in either order: `x`, `anna_x`, `Easting surveyed (m)`.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from truthgap.io._roles import SIDES
from truthgap.io._spelling import words
from truthgap.io.sheet import Column, Sheet
from truthgap.io.table import Source, read_table
from truthgap.model import FloatArray, InputError

Labels = NDArray[np.str_]
Sides = dict[str, dict[str, Column]]  # whose position, then axis

_AXES = {"x": "x", "east": "x", "easting": "x", "y": "y", "north": "y", "northing": "y", "z": "z"}
_CHOICES = {"horizontal": "xy", "vertical": "z", "3d": "xyz"}
_FILLERS = {"mm", "cm", "ft", "px", "pixels", "metres", "meters", "pos", "position", "coord"}
_NOT_MARKERS = {"sigma", "sd", "std", "err", "error", "diff", "delta", "offset", "mean", "residual"}
_SURVEYED = {"surveyed", "survey", "groundtruth", *SIDES["true"]}
_LABELS = {
    "point": ("point", "point_id", "landmark", "landmark_id", "target", "gcp", "id", "name"),
    "marker": ("marker", "marker_id", "annotator", "rater", "observer", "operator", "person"),
    "group": ("image", "image_id", "scene", "frame", "site", "group"),
}


@dataclass(frozen=True, eq=False)
class Marks:
    positions: FloatArray
    points: Labels
    markers: Labels


@dataclass(frozen=True, eq=False)
class Control:
    surveyed: FloatArray
    marked: FloatArray
    points: Labels


def read_calibration(
    sources: Sequence[Source],
    control: "Source | None" = None,
    *,
    columns: Mapping[str, Column],
    axes: str | None = None,
) -> tuple[Marks | None, Control | None, list[str]]:
    """The marks and control points in these tables, and sentences on how they were read."""
    if axes is not None and axes not in _CHOICES:
        raise InputError(f"axes must be one of {', '.join(_CHOICES)}, not {axes!r}")
    for role in columns:
        if role not in _LABELS and not re.fullmatch(r"(.+_)?[xyz]", role):
            raise InputError(
                f"columns: {role!r} is not a role; the roles are point, marker, group, x, y, z, "
                "and an axis with a name before it, such as surveyed_x, map_x or anna_x"
            )
    given = [(source, False) for source in sources] + [(control, True)] * (control is not None)
    tables = [_Table(read_table(s), columns, axes, forced) for s, forced in given if s is not None]
    controls = [table.control() for table in tables if table.surveyed]
    if len(controls) > 1:
        raise InputError("control points are given twice; put them all in one table")
    marks = _joined([table for table in tables if not table.surveyed])
    return marks, next(iter(controls), None), [step for table in tables for step in table.steps]


def _joined(tables: "list[_Table]") -> Marks | None:
    if not tables:
        return None
    first, stems = tables[0], [Path(table.sheet.name).stem for table in tables]
    if len(set(stems)) < len(stems):
        stems = [f"{stem} ({number})" for number, stem in enumerate(stems, 1)]
    for table in tables[1:]:
        both = f"{first.sheet.name} and {table.sheet.name}"
        if (table.axes, table.naming()) != (first.axes, first.naming()):
            raise InputError(f"{both} must have the same columns for axes and for naming points")
        if "point" not in table.labels and len(table.sheet) != len(first.sheet):
            raise InputError(f"{both} differ in length, so each needs a column for the point")
    alone = len(tables) == 1
    parts = [part for t, s in zip(tables, stems, strict=True) for part in t.marks(s, alone=alone)]
    positions, points, markers = map(np.concatenate, zip(*parts, strict=True))
    return Marks(positions, points, markers)


class _Table:
    def __init__(
        self, sheet: Sheet, columns: Mapping[str, Column], axes: str | None, control: bool
    ) -> None:
        self.sheet, self.steps = sheet, list(sheet.steps)
        self.labels = {role: found for role in _LABELS if (found := self._label(role, columns))}
        self.sides = _sides(sheet, columns)
        self.surveyed = next((side for side in self.sides if side in _SURVEYED), None)
        if not self.sides:
            raise self._ask("no columns for x and y, as lengths, were found")
        if (control or self.surveyed) and not (self.surveyed and len(self.sides) == 2):
            raise self._ask("control points need one surveyed position and one on the map")
        if not self.surveyed and "" in self.sides:
            self.sides = {"": self.sides[""]}
        present = {axis for side in self.sides.values() for axis in side}
        lone = present in ({"x"}, {"z"}) and not axes
        self.axes = "".join(present) if lone else _CHOICES[axes or "horizontal"]
        for side, own in self.sides.items():
            if missing := [axis for axis in self.axes if axis not in own]:
                raise self._ask(f"there is no column for {f'{side} {missing[0]}'.strip()}")
        used = [*self.labels.values(), *(own[a] for own in self.sides.values() for a in self.axes)]
        if len({sheet.index(column) for column in used}) < len(used):
            raise self._ask("one column has two roles")
        kind = "control points" if self.surveyed else "marks"
        read = ", ".join(repr(sheet.header(column)) for column in used[:12])
        self.steps.append(f"{sheet.name}: {kind}, from {read}{', ...' * (len(used) > 12)}.")
        if "z" in present and not axes and not lone:
            self.steps.append("Heights were left out; the axes 3d or vertical include them.")

    def naming(self) -> list[str]:
        return [role for role in ("group", "point") if role in self.labels]

    def control(self) -> Control:
        other = next(side for side in self.sides if side != self.surveyed)
        surveyed, marked = self._positions(self.surveyed or ""), self._positions(other)
        whole = self._whole(np.hstack([surveyed, marked]))
        lines = [self.sheet.line(row) for row in range(len(whole))]
        names = self._texts(self.naming()).tolist() if "point" in self.labels else lines
        counts = Counter(names)
        names = [n if counts[n] == 1 else f"{n} ({at})" for n, at in zip(names, lines, strict=True)]
        return Control(surveyed[whole], marked[whole], np.array(names)[whole])

    def marks(self, stem: str, *, alone: bool) -> list[tuple[FloatArray, Labels, Labels]]:
        count, wide = len(self.sheet), len(self.sides) > 1
        by_row = "point" not in self.labels or (wide and alone)
        if by_row and alone and not wide:
            raise self._ask("a column must say which point each mark is of")
        parts = []
        for side in self.sides:
            positions = self._positions(side)
            whole = self._whole(positions)
            points = np.arange(count).astype(str) if by_row else self._texts(self.naming(), whole)
            markers = np.full(count, side if wide else stem)
            if "marker" in self.labels and not wide:
                markers = self._texts(["marker"], whole)
            parts.append((positions[whole], points[whole], markers[whole]))
        return parts

    def _label(self, role: str, columns: Mapping[str, Column]) -> Column | None:
        found = filter(None, map(self.sheet.find, _LABELS[role]))
        return columns.get(role) or next((n for n in found if n not in columns.values()), None)

    def _positions(self, side: str) -> FloatArray:
        return np.column_stack([self.sheet.numbers(self.sides[side][axis]) for axis in self.axes])

    def _whole(self, positions: FloatArray) -> NDArray[np.bool_]:
        whole = np.asarray(~np.isnan(positions).any(axis=1))
        if not whole.any():
            raise self._ask("a coordinate is empty in every row")
        if gaps := int((~whole).sum()):
            self.steps.append(f"{self.sheet.name}: left out for an empty coordinate: {gaps:,}.")
        return whole

    def _texts(self, roles: list[str], needed: NDArray[np.bool_] | bool = False) -> Labels:
        cells = [np.char.strip(self.sheet.labels(self.labels[role])) for role in roles]
        for role, texts in zip(roles, cells, strict=True):
            if (empty := (texts == "") & needed).any():
                place = self.sheet.place(int(empty.argmax()), self.labels[role])
                raise InputError(f"{place}: the {role} is not named")
        return np.array([" / ".join(row) for row in zip(*cells, strict=True)])

    def _ask(self, problem: str) -> InputError:
        return InputError(
            f"{self.sheet.name}: {problem}; {self.sheet.contents()}. Name them with columns, such "
            "as point=1,marker=2,x=3,y=4 or surveyed_x=1,surveyed_y=2,map_x=3,map_y=4"
        )


def _sides(sheet: Sheet, columns: Mapping[str, Column]) -> Sides:
    """The coordinates that are stated, or else those that the headers show."""
    sides: Sides = {}
    for role, column in columns.items():
        if role not in _LABELS:
            sides.setdefault(role[:-2], {})[role[-1]] = column
    for number, header in enumerate(() if sides else sheet.names, 1):
        parts = [part for word in words(header) for part in re.findall(r"\d+|\D+", word)]
        found = [part for part in parts if part in _AXES]
        if len(found) != 1 or _NOT_MARKERS & set(parts):
            continue
        if parts[-1] == "m" and len(parts) > 1:
            parts.pop()
        side = "".join(part for part in parts if part not in _AXES and part not in _FILLERS)
        if (axis := _AXES[found[0]]) in sides.setdefault(side, {}):
            raise InputError(
                f"{sheet.name}: two columns could be {header!r}; say which, with columns"
            )
        sides[side][axis] = number
    return sides
