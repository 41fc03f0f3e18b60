"""TUM, KITTI and EuRoC: tables of poses, with the position in fixed columns."""

from dataclasses import replace

import numpy as np

from truthgap.io._positions import Wanted, from_roles
from truthgap.io._roles import Roles
from truthgap.io._spelling import NUMBER, key
from truthgap.io.sheet import Sheet
from truthgap.model import InputError
from truthgap.model.track import Track

# Each format's name in print, its possible widths, its columns and its vertical axis.
LAYOUTS: dict[str, tuple[str, range, Roles, int]] = {
    "tum": ("TUM", range(8, 9), {"time": 1, "x": 2, "y": 3, "z": 4}, 2),
    "kitti": ("KITTI", range(12, 13), {"x": 4, "y": 8, "z": 12}, 1),
    "euroc": ("EuRoC", range(4, 18), {"time": 1, "x": 2, "y": 3, "z": 4}, 2),
}
_EUROC = {"time": "timestamp", "x": "p_RS_R_x", "y": "p_RS_R_y", "z": "p_RS_R_z"}


def recognise(sheet: Sheet) -> str | None:
    """By the header, or by the rotation in the first row."""
    names = [key(name) for name in sheet.names]
    if "prsrx" in names:
        return "euroc"
    if len(names) == 8 and names[1:5] in (["tx", "ty", "tz", "qx"], ["x", "y", "z", "qx"]):
        return "tum"
    if sheet.has_header and len(names) != 12 and not any("q" in name for name in names[4:5]):
        return None
    cells = [cell.replace(",", ".") for cell in sheet.first_row()]
    row = np.array([float(cell) if NUMBER.fullmatch(cell) else np.nan for cell in cells]).clip(
        -9, 9
    )
    if len(row) in (8, 17):
        length = np.linalg.norm(row[4:8])  # Those who have no orientation write zeros or NaN.
        if abs(length - 1) < 0.01 or not (length > 0 or sheet.has_header):
            return "tum" if len(row) == 8 else "euroc"
    if len(row) == 12:
        rotation = row.reshape(3, 4)[:, :3]
        return "kitti" if np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) else None
    return None


def read(sheet: Sheet, format: str, wanted: Wanted) -> Track:
    title, widths, roles, vertical = LAYOUTS[format]
    if len(sheet.names) not in widths:
        raise InputError(
            f"{sheet.name}: {title} has {widths[-1]} columns, but this has {len(sheet.names)}"
        )
    if format == "euroc" and all(map(sheet.find, _EUROC.values())):
        roles = dict(_EUROC)
    track = from_roles(sheet, roles, wanted)
    steps = (*sheet.steps, f"Read {sheet.name} as {title} poses.")
    return replace(track, spatial=True, vertical=vertical, steps=steps)
