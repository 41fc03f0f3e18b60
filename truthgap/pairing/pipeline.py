"""`pair`: from a reference and an estimate, in any form, to pairs of positions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from truthgap.io.files import AnyPath
from truthgap.model import CONFIDENCE, FloatArray, InputError, checks
from truthgap.pairing import frames, geodesy
from truthgap.pairing.alignment import KINDS
from truthgap.pairing.association import METHODS
from truthgap.pairing.checks import check_degrees, check_not_degrees, check_units, check_zeros
from truthgap.pairing.inputs import Side, add_values, is_array, load_tracks
from truthgap.pairing.keys import NO_KEY, Keys, find_on_sides, number_values, parse_key
from truthgap.pairing.marks import Marks
from truthgap.pairing.matched import Matched, MatchOptions
from truthgap.pairing.matching import choose_keys, match_sides, places_on_reference
from truthgap.pairing.pairs import Pairs, RowCount

ZEROS = ("position", "missing")


def pair(
    reference: Any,
    estimate: Any = None,
    *,
    key: str | Sequence[str] | None = None,
    axes: str | None = None,
    method: str = "auto",
    max_dt: float | None = None,
    max_gap: float | None = None,
    time_offset: float | str | None = None,
    time: ArrayLike | None = None,
    reference_times: AnyPath | None = None,
    labels: Sequence[str] | Mapping[str, ArrayLike] = (),
    sigma: str | ArrayLike | None = None,
    columns: Mapping[str, str | int] | None = None,
    frame: str | None = None,
    up: str | None = None,
    heights: str | None = None,
    zeros: str | None = None,
    align: str | None = None,
    require_floors: bool = False,
    confidence: float = CONFIDENCE,
) -> Pairs:
    """Put a reference and an estimate row for row, on one clock and in one frame.

    Rows go together by time if both sides have timestamps, and otherwise by their order. Every row
    is scored or counted under a reason. Where the input has two sensible readings, the error names
    both, and the option below that settles it.

    Parameters
    ----------
    reference : array_like of shape (n, d), DataFrame, path or Track
        The ground truth. Given alone, it is a table that holds both sides. With one row it is a
        static point.
    estimate : array_like of shape (m, d), DataFrame, path or Track, optional
        The system's positions.
    key : str or sequence of str, optional
        Columns such as a trial, a device or a point. Rows pair only within one key. "none" says
        that each file is one series, whatever its columns suggest.
    axes : {"horizontal", "vertical", "3d"}, optional
        The error to score. By default, all columns of arrays and poses, and else the horizontal.
    method : {"auto", "interpolate", "linear", "nearest", "waypoints", "rows"}, default "auto"
        How rows find their partners.
    max_dt : float, optional
        The most seconds between nearest or waypoint partners.
    max_gap : float, optional
        The longest gap in the reference to interpolate across, in seconds.
    time_offset : float or "auto", optional
        Seconds to add to the estimate's times, or "auto" to estimate them. If it is left out, an
        offset of a second or more that explains most of the error is refused; 0 accepts it.
    time : array_like, optional
        Each row's time, for positions that have none.
    reference_times : path, optional
        A file with the time of each of the reference's poses, as KITTI has.
    labels : sequence of str, or mapping of str to array_like, optional
        Columns to carry into the pairs, or their values for each row. `estimate.NAME` and
        `reference.NAME` choose a side.
    sigma : str or array_like, optional
        The reference's column of marking sigmas, or their values.
    columns : mapping, optional
        The tables' columns by role, as in `io.read_track` and `io.read_pairs`.
    frame : {"local", "degrees", "ecef"}, optional
        What plain x, y and z are: lengths, longitude and latitude, or Earth-centred. "local"
        also says that the axes are right as they are, even if they look swapped or mirrored.
    up : {"x", "y", "z"}, optional
        The vertical axis. By default it is z, or y for KITTI.
    heights : {"ellipsoid", "sea-level", "same"}, optional
        What geographic heights are measured from, in a file that does not say or that wrongly
        claims sea level. "same" compares them as they are written.
    zeros : {"position", "missing"}, optional
        Whether a local row at exactly 0, 0 is an answer, or means that there is none.
    align : {"none", "shift", "rigid", "similarity"}, optional
        The alignment that will follow. It is not applied here, but the checks allow for it, and it
        lets a track in degrees pair with a local one.
    require_floors : bool, default False
        Whether floors will be scored, so that a row without one cannot be.
    confidence : float, default 0.95
        The level of an estimated offset's interval.

    Returns
    -------
    Pairs

    Examples
    --------
    >>> pairs = pair([[0, 0], [1, 0], [2, 0], [3, 0]], [[0, 1], [1, 1], [np.nan, 1], [3, 1]])
    >>> len(pairs), pairs.availability
    (3, 0.75)
    >>> pairs.dropped
    {'reference: its partner is not usable': 1, 'estimate: NaN': 1}
    """
    key_names = parse_key(key)
    options = MatchOptions(
        method=_choice("the pairing (--pair)", method, METHODS) or "auto",
        max_dt=None if max_dt is None else checks.number("max_dt (--max-dt)", max_dt, 0),
        max_gap=None if max_gap is None else checks.number("max_gap (--max-gap)", max_gap, 0),
        time_offset=parse_time_offset(time_offset),
        align=_choice("align (--align)", align, KINDS),
        confidence=checks.confidence(confidence),
        is_one_series=NO_KEY in map(str.lower, key_names),
    )
    axes, frame = (
        _choice("axes (--axes)", axes, frames.AXES),
        _choice("frame (--frame)", frame, frames.FRAMES),
    )
    up, heights = (
        _choice("up (--up)", up, frames.UP),
        _choice("heights (--heights)", heights, frames.HEIGHTS),
    )
    zeros = _choice("zeros (--zeros)", zeros, ZEROS)
    label_names = [labels] if isinstance(labels, str) else list(labels)
    only_arrays = is_array(reference) and is_array(estimate)

    truth, system = _load_sides(
        reference, estimate, labels, key_names, sigma, time, columns, reference_times
    )
    dims = [side.track.positions.shape[1] for side in (truth, system)]
    if only_arrays and axes is None and dims[0] != dims[1]:
        raise InputError(f"reference has {dims[0]} columns, but estimate has {dims[1]}")
    truth, system, in_frame = frames.put_in_one_frame(
        truth,
        system,
        axes=axes,
        frame=frame,
        up=up,
        heights=heights,
        align=options.align,
        from_files=not only_arrays,
    )
    truth, system = _leave_out_unscorable(truth, system, zeros, require_floors)

    keys = choose_keys(truth, system, key_names, label_names, options.method)
    matched = match_sides(truth, system, keys, options)

    marked, estimated = _paired_positions(matched)
    steps = [
        *matched.reference.track.steps,
        *matched.estimate.track.steps,
        *matched.steps,
        matched.rows.step,
    ]
    if truth.track.geographic:
        if frame != "local":
            check_degrees(marked, estimated)
        marked, estimated = geodesy.east_north_up(marked, estimated)
        steps.append("Turned latitude and longitude into east, north and up metres (WGS 84).")
    else:
        _check_local_positions(
            matched, marked, estimated, options.align, frame, zeros, from_files=not only_arrays
        )
    interpolation = matched.rows.interpolation
    if interpolation and interpolation.error:
        steps.append(f"Interpolating adds an error of at most about {interpolation.error:.2g} rms.")
    if keys.columns:
        steps.append(f"Kept the rows of each {', '.join(keys.columns)} apart.")

    kept = marked if len(in_frame.kept) == marked.shape[1] else marked[:, in_frame.kept]
    marking_scale, marking_sigma = _marking_sizes(matched)
    floor_miss, floor_hit = _compare_floors(matched)
    rows, dropped = _close_accounts(matched)
    return Pairs(
        kept,
        estimated if kept is marked else estimated[:, in_frame.kept],
        axes=in_frame.scored,
        axes_name=in_frame.axes_name,
        marks=rows[truth.name].scored,
        along=places_on_reference(matched, truth, keys),
        sites=marked,
        unit=in_frame.unit,
        frame_is_stated=frame == "local",
        from_degrees=truth.track.geographic,
        time=_pair_times(matched),
        key=_pair_keys(matched, keys),
        marking_scale=marking_scale,
        marking_sigma=marking_sigma,
        timed_marks=_timed_marks(matched, keys),
        floor_miss=floor_miss,
        floor_hit=floor_hit,
        labels={name: _pair_labels(matched, name) for name in label_names},
        availability=matched.coverage.availability,
        longest_outage=matched.coverage.longest_outage,
        outage_unit=matched.coverage.unit,
        label_availability={name: _availability_by(matched, keys, name) for name in label_names},
        time_offset=matched.time_offset,
        interpolation_error=interpolation.error if interpolation else None,
        rows=rows,
        dropped=dropped,
        steps=tuple(dict.fromkeys(steps)),
    )


def parse_time_offset(value: float | str | None) -> float | str | None:
    """Return a clock offset as seconds, "auto" or None."""
    if isinstance(value, str):
        if value.strip().lower() == "auto":
            return "auto"
        try:
            value = float(value)
        except ValueError:
            raise InputError(
                f"time_offset (--time-offset) is seconds or auto, not {value!r}"
            ) from None
    return None if value is None else checks.number("time_offset (--time-offset)", value)


def _choice(name: str, value: str | None, choices: Sequence[str]) -> str | None:
    if value is not None and str(value).lower() not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return None if value is None else str(value).lower()


def _load_sides(
    reference: Any,
    estimate: Any,
    labels: Sequence[str] | Mapping[str, ArrayLike],
    key_names: Sequence[str],
    sigma: str | ArrayLike | None,
    time: ArrayLike | None,
    columns: Mapping[str, str | int] | None,
    reference_times: AnyPath | None,
) -> tuple[Side, Side]:
    """Read both sides, with the columns that the caller names or gives."""
    values = labels if isinstance(labels, Mapping) else {}
    names = [labels] if isinstance(labels, str) else [name for name in labels if name not in values]
    sigma_name = sigma if isinstance(sigma, str) else None
    tracks = load_tracks(
        reference,
        estimate,
        labels=[*names, *key_names],
        sigma=sigma_name,
        columns=columns,
        reference_times=reference_times,
    )
    if sigma_name and tracks[0].sigma is None:
        raise InputError(
            f"there is no column {sigma_name!r} in {tracks[0].name}. The truth's sigma must be a "
            "column of the reference; the estimate's is the system's own idea of its error"
        )
    tracks = add_values(*tracks, labels=values, sigma=None if sigma_name else sigma, time=time)
    truth, system = map(Side.of, tracks)
    if estimate is not None:
        return truth, system

    # The two sides of one table have one account. A row that only the estimate failed in still has
    # a truth, and so counts as an outage.
    if (missing := tracks[0].missing) is not None:
        positions = truth.track.positions.copy()
        positions[missing.file_rows] = missing.positions
        has_truth = np.asarray(~np.isnan(positions[:, :2]).any(axis=1))
        truth = replace(truth, track=replace(truth.track, positions=positions), usable=has_truth)
    return truth, replace(system, columns=truth.columns, account=truth.account)


def _leave_out_unscorable(
    truth: Side, system: Side, zeros: str | None, require_floors: bool
) -> tuple[Side, Side]:
    """Count the rows that lack something which is scored."""
    if truth.track.sigma is not None:
        truth = truth.leave_out(np.isnan(truth.track.sigma), "no sigma")
    sides = []
    for side in (truth, system):
        if zeros == "missing" and not side.track.geographic:
            side = side.leave_out(_at_zero(side), "no fix (at 0, 0)")
        if require_floors and side.track.floor is not None:
            side = side.leave_out(_is_blank(side.track.floor), "no floor")
        sides.append(side)
    return sides[0], sides[1]


def _at_zero(side: Side) -> NDArray[np.bool_]:
    positions = side.track.positions
    horizontal = frames.horizontal_axes(side.track)
    return np.asarray((positions[:, horizontal[0]] == 0) & (positions[:, horizontal[-1]] == 0))


def _is_blank(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(np.isnan(values) if values.dtype.kind == "f" else values == "")


def _paired_positions(matched: Matched) -> tuple[FloatArray, FloatArray]:
    match, marks = matched.rows, matched.reference.track.positions
    marked = (
        match.interpolation.apply(marks) if match.interpolation else marks.take(match.reference, 0)
    )
    estimated = matched.estimate.track.positions.take(match.estimate, axis=0)
    if match.displacement is not None:
        estimated = estimated + match.displacement
    return marked.astype(float, copy=False), estimated.astype(float, copy=False)


def _check_local_positions(
    matched: Matched,
    marked: FloatArray,
    estimated: FloatArray,
    align: str | None,
    frame: str | None,
    zeros: str | None,
    *,
    from_files: bool,
) -> None:
    """Refuse local pairs that have a second sensible reading which the caller has not ruled out."""
    tracks = matched.reference.track, matched.estimate.track
    if zeros is None and marked.shape[1] > 1:
        for side, rows in (
            (matched.reference, matched.rows.reference),
            (matched.estimate, matched.rows.estimate),
        ):
            check_zeros(side.name, _at_zero(side)[rows], marked, estimated, align or "none")
    if from_files and frame is None and not any(track.unit or track.spatial for track in tracks):
        check_not_degrees(marked, estimated)
    if from_files and align != "similarity":
        check_units(tracks, marked, estimated)


def _marking_sizes(matched: Matched) -> tuple[FloatArray | None, FloatArray | None]:
    """Return each pair's factor on a mark's sigma or else, if marks have their own, its sigma."""
    sigma, interpolation = matched.reference.track.sigma, matched.rows.interpolation
    if interpolation is None:
        return None, None if sigma is None else sigma[matched.rows.reference]
    if sigma is None:
        return np.linalg.norm(interpolation.weights, axis=0), None
    return None, interpolation.sigma(sigma)


def _timed_marks(matched: Matched, keys: Keys) -> Marks | None:
    """Return the reference rows behind each pair. An untimed one takes its first pair's time."""
    track, rows = matched.reference.track, matched.rows
    if (time := track.time) is None:
        if (pair_times := _pair_times(matched)) is None:
            return None
        time = np.full(len(track.positions), pair_times[0])
        time[rows.reference[::-1]] = pair_times[::-1]
    recording = None if keys.reference is None else keys.reference[track.file_rows]
    if rows.interpolation is None:
        return Marks(time, track.sigma, recording, rows.reference, rows.reference, None)
    first, weights, *_, left_out_error = rows.interpolation
    return Marks(time, track.sigma, recording, rows.reference, first, weights, left_out_error)


def _compare_floors(matched: Matched) -> tuple[FloatArray | None, FloatArray | None]:
    """Return by how many floors each pair misses, and whether it names the right one."""
    true, found = matched.reference.track.floor, matched.estimate.track.floor
    if true is None or found is None:
        return None, None
    true, found = true[matched.rows.reference], found[matched.rows.estimate]
    if true.dtype.kind in "iuf" and found.dtype.kind in "iuf":
        misses = np.abs(np.subtract(true, found, dtype=float))
        return misses, np.where(_is_blank(true), np.nan, misses < 0.5)
    names = np.char.lower(np.concatenate([true.astype(str), found.astype(str)]))
    same = np.equal(*np.split(number_values(names)[0], 2))
    return np.where(same, 0, np.nan), np.where(_is_blank(true), np.nan, same)


def _pair_times(matched: Matched) -> FloatArray | None:
    for side, rows in (
        (matched.estimate, matched.rows.estimate),
        (matched.reference, matched.rows.reference),
    ):
        if side.track.time is not None:
            return side.track.time[rows]
    return None


def _pair_keys(matched: Matched, keys: Keys) -> NDArray[np.str_] | None:
    for numbers, side, rows in (
        (keys.estimate, matched.estimate, matched.rows.estimate),
        (keys.reference, matched.reference, matched.rows.reference),
    ):
        if numbers is not None:
            return np.asarray(keys.names[numbers[side.track.file_rows[rows]]])
    return None


def _pair_labels(matched: Matched, name: str) -> NDArray[Any]:
    """Return a column's value in each pair. If both files have it, they must agree."""
    sides, match = (matched.reference, matched.estimate), matched.rows
    headers = find_on_sides(name, *(side.columns for side in sides))
    found = [
        side.columns.by_header[header][side.track.file_rows[rows]]
        for side, header, rows in zip(
            sides, headers, (match.reference, match.estimate), strict=True
        )
        if header is not None
    ]
    if len(found) == 2 and sides[0].columns is not sides[1].columns:
        differ = np.not_equal(*np.split(number_values(np.concatenate(found))[0], 2))
        if differ.any():
            raise InputError(
                f"both files have a column {name!r}, and they differ in {differ.sum():,} of "
                f"{len(differ):,} pairs. Say which is meant: reference.{name} or estimate.{name}"
            )
    return _one_spelling(found[0])


def _one_spelling(labels: NDArray[Any]) -> NDArray[Any]:
    """Write labels that are one key, such as 7 and 07, in one way."""
    if labels.dtype.kind != "U":
        return labels
    numbers, texts = number_values(labels)
    return texts[numbers]


def _availability_by(matched: Matched, keys: Keys, name: str) -> dict[str, float]:
    """Return the availability for each value of a label, where the reference's rows have one."""
    side, coverage = matched.covered, matched.coverage
    header, _ = find_on_sides(name, side.columns, matched.estimate.columns)
    if header is not None:
        numbers, values = number_values(side.columns.by_header[header][side.track.file_rows])
    elif keys.columns == (name,) and side.key.any():
        values, numbers = keys.names, side.key
    else:
        return {}
    shares = coverage.availability_by(numbers, len(values))
    return {
        str(value): share
        for value, share in zip(values, shares.tolist(), strict=True)
        if share >= 0
    }


def _close_accounts(matched: Matched) -> tuple[dict[str, RowCount], dict[str, int]]:
    """Count every row that is in no pair under the first reason that applies to it."""
    match, counts, dropped = matched.rows, dict[str, RowCount](), dict[str, int]()
    for side, used, reasons in (
        (matched.reference, match.reference_rows_used(), match.unpaired_reference),
        (matched.estimate, match.estimate, match.unpaired_estimate),
    ):
        account, file_rows = side.account, side.track.file_rows
        if account.name in counts:  # the other side of one table
            continue
        scored = np.zeros(len(account.open), bool)
        scored[file_rows[used]] = True
        if not scored.all():
            unused = ~scored[file_rows]
            for reason, applies in reasons.items():
                account.leave_out(file_rows[applies & unused], reason)
            account.leave_out(file_rows[unused], "no row of the other file needs it")
            account.leave_out(np.flatnonzero(~scored), "it repeats a timestamp")
        counts[account.name] = RowCount(account.n_rows, int(scored.sum()))
        dropped |= {f"{account.name}: {reason}": n for reason, n in account.dropped.items()}
    return counts, dropped
