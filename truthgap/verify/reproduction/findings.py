"""What becomes of the paper's experimental claims on a model of the real error, exactly."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from truthgap.analytic import predict
from truthgap.model import Distribution, MapError, Scenario, Table
from truthgap.verify.reproduction import printed
from truthgap.verify.reproduction.corrected import PERCENTILES, Corrected
from truthgap.verify.reproduction.stand_in import MARKING


@dataclass(frozen=True)
class Finding:
    """A percentage on the stand-in, on the other fits that are as good, and on a Gaussian."""

    what: str
    printed: float | None
    stand_in: float | None
    other_fits: tuple[float | None, ...]
    gaussian: float | None


def for_marking(
    real: Distribution, statistics: Iterable[str], marking: Distribution = MARKING
) -> dict[str, Corrected]:
    """Algorithm 1, under a marking error."""
    names = tuple(statistics)
    u = _exact(Scenario(real, marking=marking), names)
    v, truth = _exact(Scenario(marking), names), _exact(Scenario(real), names)
    return {name: Corrected.for_marking(u[name], v[name], truth[name]) for name in names}


def for_shift(real: Distribution, statistic: str, shift: float) -> Corrected:
    """Algorithm 2, under a shift in both X and Y."""
    u = _exact(Scenario(real, map=MapError((shift, shift))), [statistic])[statistic]
    return Corrected.for_shift(statistic, u, shift, _exact(Scenario(real), [statistic])[statistic])


def findings(stand_in: Distribution, other_fits: Iterable[Distribution]) -> tuple[Finding, ...]:
    own, gaussian, *others = map(_percentages, (stand_in, printed.REAL, *other_fits))
    return tuple(
        Finding(what, claimed, value, tuple(other[what][1] for other in others), gaussian[what][1])
        for what, (claimed, value) in own.items()
    )


def table(found: Iterable[Finding]) -> Table:
    rows = [
        (
            finding.what,
            finding.printed,
            _percent(finding.stand_in),
            ", ".join(map(_percent, finding.other_fits)),
            _percent(finding.gaussian),
        )
        for finding in found
    ]
    return Table(
        "The experimental claims, on synthetic errors",
        ("percent of the real error", "printed", "stand-in", "other fits", "one Gaussian"),
        rows,
        (
            "The paper does not define its gains. Ours is (validation - corrected) / real, and "
            "a miss is (estimate - real) / real. A shift applies to both X and Y.",
            "The other fits match the same published numbers from other starting points. Where "
            "they differ, the published numbers do not settle the claim. The Gaussian has the "
            "published moments alone.",
        ),
    )


def _percentages(real: Distribution) -> dict[str, tuple[float | None, float | None]]:
    """Each claim's printed figure, if it has one, and ours."""
    marked = for_marking(real, PERCENTILES).values()
    as_printed = for_marking(real, PERCENTILES, printed.MARKING).values()
    rows = {
        "largest miss of Algorithm 1, p1 to p99": (
            printed.WITHIN_PERCENT,
            _largest(each.miss for each in marked),
        ),
        "the same, marking bias not reversed": (None, _largest(each.miss for each in as_printed)),
        "largest miss with no correction": (None, _largest(e.uncorrected_miss for e in marked)),
        "largest change that Algorithm 1 makes": (None, _largest(each.gain for each in marked)),
    }
    for (name, shift), gain in printed.GAIN_PERCENT.items():
        shifted = for_shift(real, name, shift)
        rows[f"gain of Algorithm 2, {name}, {shift:g} m"] = gain, shifted.gain
        rows[f"miss before Algorithm 2, {name}, {shift:g} m"] = None, shifted.uncorrected_miss
        rows[f"miss after Algorithm 2, {name}, {shift:g} m"] = None, shifted.miss
    return rows


def _exact(scenario: Scenario, statistics: Iterable[str]) -> Mapping[str, float]:
    figures = predict(scenario, statistics=statistics).validation
    return {name: value for name, value in figures.items() if value is not None}


def _largest(percentages: Iterable[float | None]) -> float | None:
    return max((abs(value) for value in percentages if value is not None), default=None)


def _percent(value: float | None) -> str:
    return "no answer" if value is None else f"{value:.{2 if abs(value) < 1 else 1}f}"
