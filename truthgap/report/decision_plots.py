"""The plots that support a decision: those of `compare`, `calibrate` and `plan`."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from scipy.special import chdtrc

from truthgap.analytic import validation_statistic
from truthgap.evaluate import Comparison, Plan
from truthgap.evaluate.calibration import Calibration, ControlFit, MarksFit
from truthgap.evaluate.planning import READINGS, Chances
from truthgap.io.files import AnyPath
from truthgap.model import Distribution, Estimate, FloatArray, Gaussian, MapError, Scenario
from truthgap.report.canvas import BLUE, GREY, VERMILION, axis_label, drawing, literal

# What a plot has room for.
_MAX_CONTRASTS = 30  # Beyond this, only the differences from the best system are drawn.
_MAX_NAMES = 20  # of markers or outliers
_MAX_NAME_LENGTH = 20  # characters
_MAX_DOTS = 2000

_ERROR_STYLES = {"validation": (VERMILION, "s"), "real": (BLUE, "o")}  # colour and marker
_VERDICT_COLOURS = {"passed": BLUE, "undecided": "#CCCCCC", "failed": VERMILION}
_ARROW_SHARE = 0.12  # A control point's longest ordinary arrow spans about this share of the site.
_TOLERANCE_MULTIPLES = np.linspace(0, 1.6, 17)  # A plan's curves run a little past the tolerance.


def draw_comparison(result: Comparison, path: AnyPath) -> None:
    """Draw each system's primary statistic, and the differences between them, with intervals."""
    statistic = result.primary
    ranking = (result.real or result.validation).ranking
    shown = {
        index: contrast
        for index, contrast in enumerate(result.contrasts)
        if len(result.contrasts) <= _MAX_CONTRASTS
        or ranking[0] in (contrast.system, contrast.against)
    }
    pair_names = [f"{each.system} - {each.against}\n({each.verdict})" for each in shown.values()]
    estimates, differences = {}, {}
    for error, standing in result.standings.items():
        estimates[error] = [standing.systems[system][statistic] for system in ranking]
        differences[error] = [standing.contrasts[index].difference[statistic] for index in shown]
    if statistic.startswith(("within", "beyond")):
        quantity, unit = f"share {statistic}", None
    else:
        quantity, unit = f"{statistic} error", result.unit

    heights = [len(ranking) + 1, len(shown) + 1]
    with drawing(path, 6.5, 1.3 + 0.4 * sum(heights)) as figure:
        top, bottom = figure.subplots(2, height_ratios=heights)
        _draw_intervals(top, ranking, estimates)
        top.set(title="Systems, best first", xlabel=axis_label(quantity, unit))
        bottom.axvline(0, color=GREY, lw=0.8)
        _draw_intervals(bottom, pair_names, differences)
        bottom.set(title="Paired differences", xlabel=axis_label(f"difference in {quantity}", unit))
        figure.legend(
            *top.get_legend_handles_labels(),
            title=f"Bars: {100 * result.confidence:g}% intervals, to the edge if unbounded",
            loc="outside lower center",
            ncols=2,
        )


def _draw_intervals(
    axes: Axes, names: Sequence[str], by_error: Mapping[str, Sequence[Estimate]]
) -> None:
    """Draw a forest plot: a row for each name, with its validation and its real estimate."""
    # The finite numbers set the axis, and an infinite limit is then drawn to its edge.
    for estimates in by_error.values():
        numbers = [x for each in estimates for x in (each.value, each.low, each.high)]
        axes.update_datalim([(x, 0) for x in numbers if x is not None and math.isfinite(x)])
    axes.autoscale_view()
    left, right = axes.get_xlim()

    for index, (error, estimates) in enumerate(by_error.items()):
        colour, marker = _ERROR_STYLES[error]
        rows = np.arange(len(names)) + 0.25 * (index - (len(by_error) - 1) / 2)
        values = [math.nan if each.value is None else each.value for each in estimates]
        lows = [max(each.low, left) for each in estimates]
        highs = [min(each.high, right) for each in estimates]
        axes.hlines(rows, lows, highs, color=colour)
        axes.plot(values, rows, marker, color=colour, label=f"{error} error")
    axes.set_yticks(range(len(names)), [literal(name) for name in names])
    axes.set(xlim=(left, right), ylim=(len(names) - 0.5, -0.5))


def draw_calibration(result: Calibration, path: AnyPath) -> None:
    """Draw the repeated marks against their model, the markers' offsets, and the map's errors."""
    panels: list[Callable[[Axes], None]] = []
    unit = f" ({literal(result.unit)})" if result.unit else ""  # to end an axis label
    if result.marks:
        panels.append(partial(_draw_mark_distances, fit=result.marks, unit=unit))
        if result.marks.offsets:
            panels.append(partial(_draw_marker_offsets, fit=result.marks, unit=unit))
    if result.control:
        panels.append(partial(_draw_control_points, fit=result.control, unit=unit))
    with drawing(path, 4.6 * len(panels), 4.2) as figure:
        for number, draw in enumerate(panels, start=1):
            draw(figure.add_subplot(1, len(panels), number))


def _draw_mark_distances(axes: Axes, fit: MarksFit, unit: str) -> None:
    """Draw the tail of the distance between two marks of one point, as seen and as modelled."""
    distances = np.sort(np.linalg.norm(fit._differences, axis=1))
    count = len(distances)
    # Ranks that are evenly spaced on the logarithmic axis.
    ranks = np.unique(count - np.geomspace(1, count, _MAX_DOTS).round().astype(int))
    axes.plot(distances[ranks], 1 - (ranks + 0.5) / count, ".", color=BLUE, label="seen")

    grid = np.linspace(0, distances[-1], 2000)
    gaussian = Gaussian(fit.error.sigma.value or 0, dim=fit.error.model.dim)
    axes.plot(grid, _share_farther_apart(gaussian, grid), color=GREY, label="isotropic Gaussian")
    if fit.error.gaussian_fits is False:  # None means too few marks to tell.
        shares = _share_farther_apart(fit.error.model, grid)
        axes.plot(grid, shares, color=VERMILION, label="fitted mixture")
    axes.set(yscale="log", ylim=(0.3 / count, 1.2), title="Do the marks fit the model?")
    axes.set(
        xlabel=f"distance between two marks of a point{unit}", ylabel="share that are farther apart"
    )
    axes.legend()


def _share_farther_apart(model: Distribution, distances: FloatArray) -> FloatArray:
    """Return the probability that two draws lie more than each distance apart.

    The model is a mixture of isotropic Gaussians. The difference of two components is Gaussian
    with the sum of their variances, so its squared length is a multiple of chi-squared.
    """
    shares = np.zeros_like(distances)
    for first in model.parts():
        for second in model.parts():
            variance = first.factor[0, 0] ** 2 + second.factor[0, 0] ** 2
            shares += first.weight * second.weight * chdtrc(model.dim, distances**2 / variance)
    return shares


def _draw_marker_offsets(axes: Axes, fit: MarksFit, unit: str) -> None:
    rows = np.arange(len(fit.offsets))
    for axis, estimates in enumerate(zip(*fit.offsets.values(), strict=True)):
        values = [each.value for each in estimates]
        half_widths = [(each.high - each.low) / 2 for each in estimates]
        axes.errorbar(values, rows + 0.15 * axis, xerr=half_widths, fmt="o", label="xyz"[axis])
    if len(rows) <= _MAX_NAMES:
        axes.set_yticks(rows, [literal(name[:_MAX_NAME_LENGTH]) for name in fit.offsets])
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set(
        title="Markers' offsets, with 95% intervals", xlabel=f"offset from their average{unit}"
    )
    axes.set(ylim=(len(rows) - 0.3, -0.7))
    axes.legend()


def _draw_control_points(axes: Axes, fit: ControlFit, unit: str) -> None:
    """Draw each control point's error in XY as a magnified arrow, or as a height on one axis."""
    positions, errors = fit._surveyed[:, :2], fit._errors[:, :2]
    if positions.shape[1] == 1:
        dots = np.hstack([positions, errors])
        axes.set(
            title="Control points", xlabel=f"surveyed{unit}", ylabel=f"marked minus surveyed{unit}"
        )
    else:
        dots, span = positions, np.ptp(positions, axis=0).max()
        longest_inlier = np.delete(np.linalg.norm(errors, axis=1), list(fit._outlying)).max()
        magnification = float(f"{_ARROW_SHARE * span / (longest_inlier or span):.1g}")
        arrows = (errors * magnification).clip(-span / 2, span / 2)  # An outlier's is cut short.
        axes.quiver(*positions.T, *arrows.T, angles="xy", scale_units="xy", scale=1, color=GREY)
        axes.update_datalim(positions + arrows)
        axes.set_aspect("equal", adjustable="datalim")
        title = f"Marked minus surveyed, drawn {magnification:g} times"
        axes.set(title=title, xlabel=f"x{unit}", ylabel=f"y{unit}")
    axes.plot(*dots.T, "o", color=BLUE)
    for row, name in list(fit._outlying.items())[:_MAX_NAMES]:
        axes.plot(*dots[row], "o", color=VERMILION)
        label = f" outlier {literal(name[:_MAX_NAME_LENGTH])}"
        axes.annotate(label, tuple(dots[row]), color=VERMILION)


def draw_plan(result: Plan, path: AnyPath) -> None:
    """Draw the distortion against the truth's error, the points needed, and a verdict's chances."""
    heights = [2.6, 0.5 + 0.25 * len(result.needs)]  # inches
    if result.chances:
        heights.append(2)
    with drawing(path, 8, sum(heights) + 1.2) as figure:
        grid = figure.add_gridspec(len(heights), height_ratios=np.add(heights, 0.4))
        rows = [figure.add_subfigure(grid[row]) for row in range(len(heights))]
        marking_axes, shift_axes = rows[0].subplots(1, 2, sharey=True)
        _draw_distortion(marking_axes, shift_axes, result)
        _draw_points_needed(rows[1].subplots(), result)
        if result.chances:
            _draw_chances(rows[2].subplots(), result.chances)


def _draw_distortion(marking_axes: Axes, shift_axes: Axes, result: Plan) -> None:
    """Draw each statistic's distortion as either error grows, with a dot at its tolerance."""
    real = result.expected
    for name, tolerance in result.tolerances.items():
        sigmas = _TOLERANCE_MULTIPLES * tolerance.marking_sigma
        shifts = np.outer(_TOLERANCE_MULTIPLES, tolerance.shift)
        marked = [Scenario(real, marking=Gaussian(sigma, dim=real.dim)) for sigma in sigmas]
        shifted = [Scenario(real, map=MapError(shift)) for shift in shifts]
        for axes, size, scenarios in (
            (marking_axes, tolerance.marking_sigma, marked),
            (shift_axes, tolerance.shift_length, shifted),
        ):
            values = np.array([validation_statistic(scenario, name) for scenario in scenarios])
            percent = 100 * abs(values / tolerance.expected - 1)
            (line,) = axes.plot(_TOLERANCE_MULTIPLES * size, percent, label=f"{name}: {size:.3g}")
            axes.plot(size, 100 * result.distortion, "o", color=line.get_color())
    for axes in (marking_axes, shift_axes):
        axes.axhline(100 * result.distortion, color=GREY, lw=0.8, ls="--")
        axes.legend()
    marking_axes.set(xlabel="marking sigma", ylabel="distortion (%)")
    shift_axes.set(xlabel="shift length, worst direction")


def _draw_points_needed(axes: Axes, result: Plan) -> None:
    needs = result.needs[::-1]  # Bars are drawn from the bottom up.
    counts = [need.points or 0 for need in needs]
    bars = axes.barh([need.goal for need in needs], counts, height=0.6, color=BLUE)
    axes.bar_label(bars, [f"{count:,}" if count else "out of reach" for count in counts], padding=3)
    axes.set(title=f"Points needed to succeed {100 * result.power:g}% of the time", xticks=[])
    axes.set_xlim(0, 1.15 * max(*counts, 1))
    axes.grid(False)


def _draw_chances(axes: Axes, chances: Chances) -> None:
    """Draw a stacked bar of the verdicts' chances, for each system and way of judging it."""
    rows = {
        f"{system}: {READINGS[reading]}": verdicts
        for system, readings in chances.systems.items()
        for reading, verdicts in readings.items()
    }
    left = np.zeros(len(rows))
    for verdict, colour in _VERDICT_COLOURS.items():
        percent = np.array([100 * getattr(verdicts, verdict) for verdicts in rows.values()])
        axes.barh(list(rows), percent, left=left, color=colour, label=verdict)
        left += percent
    axes.invert_yaxis()
    axes.set(title=f"{chances.requirement} with {chances.points:,} points", xlabel="chance (%)")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
