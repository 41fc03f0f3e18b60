"""What a user knows of the errors, checked, put into words and matched with a way to solve it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from truthgap.analytic._inversion import General, Round, ellipse, is_round
from truthgap.model import (
    Distribution,
    FloatArray,
    Gaussian,
    InputError,
    MapError,
    Scenario,
    Site,
    checks,
)

MOST_AXIS_RATIO = 1e6


@dataclass(frozen=True)
class Known:
    """The scenario's real error is a shape of unknown size. Each case scales its marking error."""

    scenario: Scenario
    axis_ratio: float | None
    direction_deg: float | None

    @classmethod
    def of(
        cls,
        *,
        marking: Distribution | None,
        has_marking_sigma: bool,
        has_shift_length: bool,
        shift: ArrayLike | None,
        map: MapError | None,
        site: Site | None,
        axis_ratio: float | None,
        direction_deg: float | None,
        shape: Distribution | None,
        marking_correlation: float,
        dim: int | None,
    ) -> "Known":
        if marking is not None and has_marking_sigma:
            raise InputError("give marking or marking_sigma, not both")
        if shift is not None and map is not None:
            raise InputError("give shift or map, not both: a MapError holds its own shift")
        if shape is not None and not isinstance(shape, Distribution):
            raise InputError(f"shape must be something like Gaussian(sigma=(2, 1)), not {shape!r}")
        if shape is not None and axis_ratio is not None:
            raise InputError("give shape or axis_ratio, not both")
        if direction_deg is not None and axis_ratio is None:
            raise InputError("direction_deg is that of the long axis, so it needs an axis_ratio")
        models = {"shape": shape, "marking": marking, "map": map, "site": site}
        stated = next((m.dim for m in models.values() if m and hasattr(m, "dim")), None)
        dim = checks.dimension(stated if dim is None else dim, shift=shift)
        for name, model in models.items():
            if (own := getattr(model, "dim", dim)) != dim:
                raise InputError(f"mismatched dimensions: {name} has {own}, not {dim}")

        if axis_ratio is not None:
            axis_ratio = checks.number("axis_ratio", axis_ratio, 1, MOST_AXIS_RATIO)
            if dim == 1:
                raise InputError("axis_ratio needs 2 or 3 dimensions")
            if direction_deg is not None:
                direction_deg = checks.number("direction_deg", direction_deg)
            if axis_ratio > 1:
                shape = ellipse(axis_ratio, math.radians(direction_deg or 0), dim)
        scenario = Scenario(
            shape or Gaussian(1, dim=dim),
            marking=Gaussian(1, dim=dim) if has_marking_sigma else marking,
            map=map if shift is None else MapError(shift, dim=dim),
            site=site,
            marking_correlation=marking_correlation,
        )
        if has_shift_length and (shift is not None or (map and any(map.shift))):
            raise InputError("give the shift as a vector or as shift_length, not both")
        return cls.scaling(scenario, None if axis_ratio == 1 else axis_ratio, direction_deg)

    @classmethod
    def scaling(
        cls, scenario: Scenario, axis_ratio: float | None = None, direction_deg: float | None = None
    ) -> "Known":
        """All of a scenario but the size of its real error."""
        if scenario.map and not (scenario.map.distorts or any(scenario.map.shift)):
            scenario = replace(scenario, map=None)
        if not any(part.centres.any() or part.factor.any() for part in scenario.real.parts()):
            raise InputError("shape must not be zero: its size is what is solved for")
        return cls(scenario, axis_ratio, direction_deg)

    @property
    def distorts(self) -> bool:
        return bool(self.scenario.map and self.scenario.map.distorts)

    @property
    def shift(self) -> float:
        """The length of the shift vector."""
        return math.hypot(*self.scenario.map.shift) if self.scenario.map else 0.0

    def round(self, shift_length: FloatArray, marking_size: FloatArray) -> Round | None:
        """The solver for all cases at once, where the paper's assumptions hold."""
        real, marking = self.scenario.real, self.scenario.marking or Gaussian(0)
        if not (isinstance(real, Gaussian) and isinstance(marking, Gaussian)):
            return None
        if real.dim != 2 or self.distorts or not (is_round(real) and is_round(marking)):
            return None
        sigma, correlation = marking.sigma[0] * marking_size, self.scenario.marking_correlation
        return Round(real.sigma[0], sigma, shift_length + self.shift, correlation)

    def solver(self, shift_length: float, marking_size: float) -> Round | General:
        """The solver for one truth."""
        marking = self.scenario.marking
        return self.round(np.array(shift_length), np.array(marking_size)) or General(
            replace(self.scenario, marking=marking and marking.scaled(marking_size)),
            shift_length,
            self.axis_ratio if self.direction_deg is None else None,
        )

    def shape_in_words(self) -> str:
        real = self.scenario.real
        if self.axis_ratio:
            way = "" if self.direction_deg is None else f" at {self.direction_deg:g} degrees from X"
            return f"Gaussian of axis ratio {self.axis_ratio:g}{way}"
        if isinstance(real, Gaussian) and is_round(real):
            return "round Gaussian"
        return f"error shaped like {real!r}"

    def in_words(self, shift_length: float, marking_size: float) -> tuple[str, ...]:
        scenario = self.scenario
        lines = [f"Real error: taken to be some {self.shape_in_words()}, in {scenario.dim}D."]
        if scenario.marking:
            marking = scenario.marking.scaled(marking_size)
            words = repr(marking)
            if isinstance(marking, Gaussian) and not (marking.rho or any(marking.bias)):
                words = f"Gaussian, sigma {_vector(marking.sigma)}"
            if scenario.marking_correlation:
                words += f", correlation {scenario.marking_correlation:g} with the real error"
            lines.append(f"Marking error: {words}.")
        causes = [f"a shift of length {shift_length:g}"] if shift_length else []
        if error := scenario.map:
            if self.shift:
                causes.append(f"shift {_vector(error.shift)}")
            if error.distorts:
                causes.append(
                    f"scale {_vector(error.scale)} and rotation {error.rotation_deg:g} degrees "
                    f"about {_vector(error.origin)}"
                )
        if causes:
            lines.append(f"Map error: {', '.join(causes)}.")
        return tuple(lines)


def _vector(numbers: Iterable[float]) -> str:
    return "(" + ", ".join(f"{number:.6g}" for number in numbers) + ")"
