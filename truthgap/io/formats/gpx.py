"""GPX: the points of its tracks, or else of its routes, or else its waypoints."""

from datetime import UTC

import numpy as np

from truthgap.io._positions import Wanted, known
from truthgap.model import InputError
from truthgap.model.track import Track

ENDINGS = (".gpx",)
MOST_BYTES = 100_000_000  # The parsed tree is many times the file's size.


def recognises(head: bytes) -> bool:
    return head.lstrip().startswith(b"<") and b"<gpx" in head


def read(name: str, data: bytes, wanted: Wanted) -> Track:
    import gpxpy
    from gpxpy.gpx import GPXException

    if len(data) > MOST_BYTES:
        raise InputError(f"{name}: the limit for GPX is {MOST_BYTES / 1e6:.0f} MB")
    try:
        gpx = gpxpy.parse(data.decode().lstrip())
    except (GPXException, ValueError) as error:
        raise InputError(f"{name}: this is not valid GPX ({error})") from None
    kinds = {
        "track points": [p for t in gpx.tracks for segment in t.segments for p in segment.points],
        "route points": [point for route in gpx.routes for point in route.points],
        "waypoints": gpx.waypoints,
    }
    kind = next((kind for kind in kinds if kinds[kind]), "track points")
    points = list(kinds[kind])  # type: ignore[call-overload]
    positions = np.array([(p.latitude, p.longitude, p.elevation) for p in points], float)
    positions = positions.reshape(-1, 3)
    if (outside := (np.abs(positions) > (90, 180, 1e9)).any(axis=1)).any():
        raise InputError(f"{name}: point {outside.argmax() + 1} is not on the globe")
    positions[[p.type_of_gpx_fix == "none" for p in points]] = 0
    steps = [f"Read the {kind} of {name} as GPX."]
    geoid = np.array([p.geoid_height for p in points], float)
    if 2 * np.isnan(positions[:, 2]).sum() > len(points):
        positions = positions[:, :2]
    elif np.isfinite(geoid).all():
        positions[:, 2] += geoid
    else:
        steps.append(f"The heights in {name} are as written, usually above sea level.")
    times = [p.time and p.time.replace(tzinfo=p.time.tzinfo or UTC).timestamp() for p in points]
    texts = {"name": [p.name or "" for p in points]}
    return Track(
        positions,
        name=name,
        geographic=True,
        time=known(np.array(times, float)),
        clock="utc",
        labels={str(x): np.array(texts[str(x)]) for x in wanted.labels if x in texts},
        steps=tuple(steps),
    )
