"""Find the landmarks of a reference that was interpolated before it was saved.

Indoor surveys often mark a few points, and publish straight lines at steady speeds between them.
The corners of such a track are found by Douglas and Peucker's method, with time as the abscissa.

References
----------
D. H. Douglas and T. K. Peucker, "Algorithms for the reduction of the number of points required to
represent a digitized line or its caricature", Cartographica 10, 1973.
"""

from dataclasses import replace

import numpy as np

from truthgap.model import FloatArray, IntArray
from truthgap.pairing.marks import Marks
from truthgap.pairing.pairs import Pairs

# Rows count as on a line within this share of the typical error, which allows for their rounding.
_TOLERANCE = 0.03
# Landmarks lie at least this many rows apart on average, and there are at least this many.
_MIN_ROWS_PER_LANDMARK, _MIN_LANDMARKS = 4, 3
# At least this share of the rows lie on the line through the rows before and after them.
_MIN_SHARE_ON_LINES = 0.5
# A typical leg is followed to this share of how far a typical corner stands out. The legs that are
# cut from a smooth curve are followed to a quarter, and those from a random walk to about a half.
_MAX_SAG = 0.03
_TRIAL_ROWS = 20_000  # A long log is searched only if its first rows have landmarks.


def find_landmarks(pairs: Pairs, typical_error: float) -> Marks | None:
    """Return the corners of a reference that is straight and steady between them, or else None."""
    old = pairs.timed_marks
    if old is None or pairs.time is None or old.sigma is not None:
        return None
    if len(pairs) < _MIN_ROWS_PER_LANDMARK * _MIN_LANDMARKS:
        return None
    if len(pairs) > _TRIAL_ROWS:
        trial = pairs.take(np.arange(_TRIAL_ROWS))
        marks = len(np.unique(old.nearest[:_TRIAL_ROWS]))
        if find_landmarks(replace(trial, marks=marks), typical_error) is None:
            return None
    starts = np.zeros(len(pairs), bool)
    if pairs.key is not None:
        starts[1:] = pairs.key[1:] != pairs.key[:-1]
    gaps = np.where(starts[1:], 1.0, np.diff(pairs.time))
    if gaps.min() <= 0:
        return None
    clock, positions = np.append(0, gaps.cumsum()), pairs.reference - pairs.reference[0]
    tolerance = _TOLERANCE * typical_error
    if np.mean(_prominence(clock, positions) <= tolerance) < _MIN_SHARE_ON_LINES:
        return None

    ends = np.flatnonzero(starts)
    first_corners = np.unique([0, *ends - 1, *ends, len(pairs) - 1])
    corners = _simplify(clock, positions, first_corners, tolerance, pairs.marks)
    if corners is None:
        return None
    sags = np.maximum.reduceat(_misses(clock, positions, corners), corners[:-1])
    sags = sags.repeat(np.diff(corners))  # for each row, as a short leg has no room to sag
    # A landmark between two rows makes both of them corners.
    corners = corners[np.append(True, np.diff(corners) > 1) | np.isin(corners, first_corners)]
    if not _MIN_LANDMARKS <= len(corners) < pairs.marks / _MIN_ROWS_PER_LANDMARK:
        return None
    standing_out = np.median(_prominence(clock[corners], positions[corners]))
    moving = np.diff(positions, axis=0).any(axis=1)  # A position that is held is one mark already.
    if np.median(sags) >= _MAX_SAG * standing_out or moving.mean() < _MIN_SHARE_ON_LINES:
        return None

    along = np.interp(clock, clock[corners], np.arange(len(corners)))
    first = np.minimum(along.astype(np.int64), len(corners) - 2)
    weights = np.array([1 - (along - first), along - first])
    recording = starts.cumsum()[corners] if len(ends) else None
    nearest = along.round().astype(np.int64)
    return Marks(pairs.time[corners], None, recording, nearest, first, weights)


def _simplify(
    clock: FloatArray, positions: FloatArray, corners: IntArray, tolerance: float, n_marks: int
) -> IntArray | None:
    """Add each leg's farthest row as a corner, until all are on lines. None if that takes many."""
    while len(corners) < 2 * n_marks / _MIN_ROWS_PER_LANDMARK:
        misses = _misses(clock, positions, corners)
        worst = np.maximum.reduceat(misses, corners[:-1])
        if worst.max() <= tolerance:
            return corners
        leg = np.arange(len(worst)).repeat(np.diff(corners))
        farthest = np.flatnonzero((misses[:-1] == worst[leg]) & (misses[:-1] > tolerance))
        corners = np.union1d(corners, farthest[np.unique(leg[farthest], return_index=True)[1]])
    return None


def _misses(clock: FloatArray, positions: FloatArray, corners: IntArray) -> FloatArray:
    """Return each row's distance from the lines through these corners."""
    squares = (np.square(x - np.interp(clock, clock[corners], x[corners])) for x in positions.T)
    return np.asarray(np.sqrt(sum(squares)))


def _prominence(clock: FloatArray, positions: FloatArray) -> FloatArray:
    """Return each inner row's distance from the line through its two neighbours."""
    share = ((clock[1:-1] - clock[:-2]) / (clock[2:] - clock[:-2]))[:, np.newaxis]
    on_line = positions[:-2] + share * (positions[2:] - positions[:-2])
    return np.asarray(np.linalg.norm(positions[1:-1] - on_line, axis=1))
