"""A study as its file states it, and the grid of cells that it stands for.

A swept parameter is a setting of the study, such as `sample_size`, or a dotted path into the tables
of a scenario file, such as `real.bias.x`. Each cell's scenario is made by changing those tables and
reading them again, so whatever a scenario file can state can be swept, under the same checks.
"""

import copy
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from truthgap.io import scenario_from
from truthgap.io.files import AnyPath, naming
from truthgap.io.stored import (
    build,
    checked,
    read_function,
    read_functions,
    read_toml,
    read_walk_path,
    walk_path_file,
)
from truthgap.model import DEFAULT_STATISTICS, InputError, Scenario, Statistic, checks
from truthgap.model.user_code import FileFunction
from truthgap.simulate.monte_carlo import MAX_TRIALS
from truthgap.verify.studies.campaigns import CORRECTIONS, CampaignCell
from truthgap.verify.studies.cells import StudyCell
from truthgap.verify.studies.corrections import UserCorrection, find_method

MAX_CELLS = 50_000  # Every cell is built and checked before any runs, and all stay in memory.

# The fields of a Study that each cell takes over, and that can be swept.
_WITHOUT_WALK = ("sample_size", "v_over_u", "autocorrelation", "visits", "between", "method")
_WITH_WALK = ("stated", "control_points", "room", "join_marks", "compare")
_CELL_SETTINGS = ("trials", "repetitions", "assumed_marking", *_WITHOUT_WALK, *_WITH_WALK)

_SIZES = ("sigma", "scale", "half_width", "pixel")  # of the built-in models, on each axis
_DEFAULT_CORRECTIONS = ("none", "paper", "exact")

Cell = StudyCell | CampaignCell

GridPoint = dict[str, float | str]
"""A cell's place in the grid: the value or label of each swept parameter."""


@dataclass(frozen=True)
class Study:
    """A base scenario, the parameters to sweep on a grid, and the corrections to try.

    Without a `sample_size`, each cell is one long run, which shows a correction's systematic error.
    With one, each cell repeats a small experiment many times, which shows its noise too.
    If the scenario has a walk, each cell repeats a whole campaign, and `evaluate` scores its logs.

    Parameters
    ----------
    scenario : Scenario
        What every cell starts from.
    sweep : mapping, optional
        Each swept parameter's values, as a list or as ``{"from": 0, "to": 1, "steps": 11}``. The
        grid has every combination. docs/studies.md lists what can be swept.
    title : str, default "Study"
        For the summary and the plots.
    statistics : sequence of str, default ("mean", "median", "p95")
        The statistics to correct.
    corrections : sequence of str or callable, default ("none", "paper", "exact")
        Any of those and "rice", "evaluate" and "bootstrap", or functions of an `Observation`.
        With a walk they are "none", "paper" and "evaluate", or some of those.
    trials : int, default 1000000
        The trials of each cell, if there is no `sample_size`. With a walk, the rows that give the
        population's real statistics where no formula does.
    method : {"auto", "random", "sobol"}, default "auto"
        How those trials are drawn, as in `simulate.run`. "auto" takes a quarter as many Sobol
        points where that is sooner done and no less precise, and otherwise plain trials.
    sample_size : int, optional
        The number of points in each experiment.
    repetitions : int, default 2000
        The number of experiments in each cell, if there is a `sample_size`, or of campaigns.
    v_over_u : float, optional
        Resize the marking error and the shift, until the truth's error v is this share of the
        validation error u. Each statistic then needs a run of its own.
    assumed_marking : float, default 1
        The corrections are told this many times the true marking error.
    autocorrelation : float, default 0
        The AR(1) coefficient of the real error from one row of an experiment to the next.
    visits : int, default 1
        Each point is marked once, and visited this many times in succession.
    between : float, default 0
        The share of the real error's variance that all the visits to a point have in common.
    stated : str or sequence of str, default "marking, map"
        With a walk: what `evaluate` is told. It is "nothing", or any of "marking", "marking_time",
        "sigma" (each row's), "map", "calibration", "time_offset" and "auto_offset".
    control_points : int, default 40
        The random points of the site from which "calibration" measures each campaign's map.
    room : sequence of float, optional
        The sides of a room, placed at random in the site, to which each campaign's walk keeps.
    join_marks : bool, default False
        With a walk: hand over the reference as straight lines between its marks, with a row for
        each of the system's, as surveys with sparse landmarks are often published.
    compare : bool, default False
        With a walk: also count how often `compare` tells the system from an equal one.
    tolerance : float, default 0.04
        A correction is safe where it stays within this share of the real statistic. The default
        is the accuracy that the paper reports for its Algorithm 1.
    seed : int, default 0
        All cells share it, so that curves across the grid are smooth.

    Examples
    --------
    >>> from truthgap import Gaussian, Scenario
    >>> scenario = Scenario(Gaussian(1), marking=Gaussian(1))
    >>> plan = Study(scenario, sweep={"marking.sigma": [0.25, 0.5, 1]}, sample_size=24)
    >>> len(plan.cells), plan.total_trials
    (3, 144000)
    """

    scenario: Scenario
    _: KW_ONLY
    sweep: Mapping[str, Any] = field(default_factory=dict)
    title: str = "Study"
    statistics: Sequence[str] = DEFAULT_STATISTICS
    corrections: Sequence[str | UserCorrection] = _DEFAULT_CORRECTIONS
    trials: int = 10**6
    method: str = "auto"
    sample_size: int | None = None
    repetitions: int = 2000
    v_over_u: float | None = None
    assumed_marking: float = 1.0
    autocorrelation: float = 0.0
    visits: int = 1
    between: float = 0.0
    stated: str | Sequence[str] = "marking, map"
    control_points: int = 40
    room: Sequence[float] | None = None
    join_marks: bool = False
    compare: bool = False
    tolerance: float = 0.04
    seed: int = 0

    def __post_init__(self) -> None:
        for name, kind in (
            ("scenario", Scenario),
            ("sweep", Mapping),
            ("corrections", list | tuple),
            ("statistics", list | tuple | str),
        ):
            if not isinstance(getattr(self, name), kind):
                raise InputError(f"{name} is not of the right kind: {getattr(self, name)!r}")

        sweep = {name: _swept_values(name, given) for name, given in _flatten(self.sweep)}
        size = math.prod(len(values) for values in sweep.values())
        if size > MAX_CELLS:
            raise InputError(f"the grid has {size:,} cells, and the limit is {MAX_CELLS:,}")
        vars(self).update(  # The class is frozen, so its fields cannot be assigned.
            sweep=sweep,
            title=str(self.title),
            tolerance=checks.number("tolerance (a share: 0.04 is 4%)", self.tolerance, 1e-6, 0.99),
            seed=checks.seed(self.seed),
        )

        # This builds every cell, so a fault in any of them is found before the work starts.
        if self.total_trials > MAX_TRIALS:
            raise InputError(
                f"the study takes {self.total_trials:.2g} trials; the limit is {MAX_TRIALS:.0e}"
            )
        cells = [cell for _, cell in self.cells]
        if len({type(cell) for cell in cells}) > 1:
            raise InputError("give every cell a walk, or none")
        if len({cell.sample_size is None for cell in cells if isinstance(cell, StudyCell)}) > 1:
            raise InputError("give every cell a sample_size, or none")

    @property
    def has_walk(self) -> bool:
        """Whether the cells simulate whole campaigns."""
        _, cell = self.cells[0]
        return isinstance(cell, CampaignCell)

    @property
    def total_trials(self) -> int:
        """The number of trials in all the cells together."""
        return sum(cell.total_trials for _, cell in self.cells)

    @property
    def grid(self) -> dict[str, list[float | str]]:
        """Each swept parameter's values, as the results show them."""
        return {name: [_label(value) for value in values] for name, values in self.sweep.items()}

    @cached_property
    def cells(self) -> list[tuple[GridPoint, Cell]]:
        """Each point of the grid with its cell. The last parameter varies fastest."""
        return [
            self.cell_at(dict(zip(self.sweep, values, strict=True)), self.seed)
            for values in itertools.product(*self.sweep.values())
        ]

    def cell_at(self, changes: dict[str, Any], seed: int) -> tuple[GridPoint, Cell]:
        """Return the cell at these values of the swept parameters, on the grid or off it."""
        tables, settings = self._base
        point = {name: _label(value) for name, value in changes.items()}
        with naming(format_point(point) or "study"):
            scenario, changed = _apply_changes(tables, settings, changes, self.scenario.dim)
            return point, self._build_cell(scenario, changed | {"seed": seed})

    @cached_property
    def _base(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The scenario's tables and the settings that every cell starts from."""
        methods = tuple(find_method(correction) for correction in self.corrections)
        if not methods or len({method.name for method in methods}) < len(methods):
            raise InputError("give at least one correction, and each under a name of its own")
        settings = {name: getattr(self, name) for name in _CELL_SETTINGS}
        settings.update(methods=methods, statistics=Statistic.parse_all(self.statistics))
        return self.scenario.describe(), settings

    def _build_cell(self, scenario: Scenario, settings: dict[str, Any]) -> Cell:
        """Return the kind of cell that suits the scenario, and refuse the other kind's settings."""
        for name in _WITHOUT_WALK if scenario.walk else _WITH_WALK:
            if not np.array_equal(settings.pop(name), getattr(Study, name)):  # its default
                fault = "does not go with" if scenario.walk else "needs"
                raise InputError(f"{name} {fault} a scenario that has a walk")
        if not scenario.walk:
            return StudyCell(scenario=scenario, **settings)

        methods = settings.pop("methods")
        if self.corrections is _DEFAULT_CORRECTIONS:
            return CampaignCell(scenario=scenario, corrections=CORRECTIONS, **settings)
        if any(method.name not in CORRECTIONS or method.fingerprint for method in methods):
            raise InputError(f"with a walk, the corrections can be {', '.join(CORRECTIONS)}")
        names = tuple(method.name for method in methods)
        return CampaignCell(scenario=scenario, corrections=names, **settings)

    def describe(self) -> dict[str, Any]:
        """Return the content of the study's file."""
        _, cell = self.cells[0]
        if isinstance(cell, CampaignCell):
            corrections, unused = list(cell.corrections), set(_WITHOUT_WALK)
        else:
            corrections, unused = [method.name for method in cell.methods], set(_WITH_WALK)
        names = [each.name for each in fields(self) if each.name not in unused]
        return {name: getattr(self, name) for name in names} | {"corrections": corrections}


def read_study(path: AnyPath) -> Study:
    """Read a study from a TOML file, whose keys are the arguments of `Study`.

    A correction named ``FILE.py:NAME`` is a function in a Python file beside the study's file.
    So is a custom model's function. Reading the study runs those Python files.

    Parameters
    ----------
    path : str or path
        The study's file. Its name is the default title.

    Returns
    -------
    Study

    Examples
    --------
    >>> plan = read_study("experiments/studies/small-samples.toml")
    >>> plan.sweep
    {'sample_size': [5, 10, 24, 50, 100, 250, 1000, 2500]}
    """
    with naming(path):
        content = read_functions(read_toml(path), Path(path).parent)
        if not isinstance(content.get("scenario"), dict):
            raise InputError("a study needs its base scenario, in tables such as [scenario.real]")
        names, folder = content.get("corrections"), Path(path).parent
        content["scenario"] = scenario_from(read_walk_path(content["scenario"], folder))
        if isinstance(names, list):
            content["corrections"] = [_read_correction(str(name), folder) for name in names]
        return build(Study, {"title": Path(path).stem, **content})


def study_files(path: Path) -> list[Path]:
    """Return a readable study's file, and the file of its walk's path if it names one."""
    track = walk_path_file(read_toml(path)["scenario"], path.parent)
    return [path, track] if track else [path]


def _read_correction(text: str, folder: Path) -> str | FileFunction:
    """Return the function that `FILE.py:NAME` names, or a built-in correction's name as it is."""
    return read_function(text, folder) if ":" in text else text


def format_point(point: Mapping[str, float | str]) -> str:
    """Return a point of a study's grid as text.

    Parameters
    ----------
    point : mapping
        The value of each swept parameter, as in a row's `parameters`.

    Returns
    -------
    str

    Examples
    --------
    >>> format_point({"v_over_u": 2 / 3, "case": "marking"})
    'v_over_u = 0.6667, case = marking'
    """
    return ", ".join(f"{name} = {format_value(value)}" for name, value in point.items())


def all_numbers(values: Sequence[float | str]) -> bool:
    """Return whether a swept parameter's values are all numbers, with no label among them."""
    return not any(isinstance(value, str) for value in values)


def format_value(value: float | str) -> str:
    """Return a swept number to four digits, or a label as it is."""
    return value if isinstance(value, str) else f"{value:.4g}"


# The values of a swept parameter ------------------------------------------------------------------


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value under its dotted name, since TOML reads an unquoted `a.b` as nested tables.

    A range or a whole error model is a table too, but counts as one value.
    """
    for key, value in table.items():
        if isinstance(value, Mapping) and {"from", "to", "steps", "model"}.isdisjoint(value):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _swept_values(name: str, given: Any) -> list[Any]:
    """Return the checked list of values that a list, an array or a range stands for."""
    with naming(f"sweep {name}"):
        if isinstance(given, Mapping):
            return _range_values(given)
        values = given.tolist() if isinstance(given, np.ndarray) else given
        if not isinstance(values, list | tuple | range) or not values:
            raise InputError(
                "give a list of values, or a range as { from = 0, to = 1, steps = 11 }"
            )
        if name == "case" and not all(isinstance(v, Mapping) and "label" in v for v in values):
            raise InputError("each case is a table of settings with a label")
        if len({_label(value) for value in values}) < len(values):
            raise InputError("a value is listed twice")
        return list(values)


def _range_values(given: Mapping[str, Any]) -> list[float]:
    """Return the values of `{from, to, steps}`: equal steps, or equal ratios with `log = true`."""
    table = checked(given, ("from", "to", "steps", "log"))
    start = checks.number("from", table.get("from", ""))
    stop = checks.number("to", table.get("to", ""))
    steps = checks.integer("steps", table.get("steps", 0), 2, MAX_CELLS)
    if not table.get("log"):
        values = np.linspace(start, stop, steps)
    elif min(start, stop) > 0:
        values = np.geomspace(start, stop, steps)
    else:
        raise InputError("a log range must stay above 0")
    return [float(f"{value:.12g}") for value in values]  # 0.3, and not 0.30000000000000004


def _label(value: Any) -> float | str:
    """Return a swept value as the results show it: a finite number as it is, all else as text."""
    if isinstance(value, int | float) and math.isfinite(value):
        return value
    if isinstance(value, Mapping) and "label" in value:
        return str(value["label"])
    return str(value)


# From a point of the grid to its cell -------------------------------------------------------------


def _apply_changes(
    tables: dict[str, Any], settings: dict[str, Any], changes: dict[str, Any], dim: int
) -> tuple[Scenario, dict[str, Any]]:
    """Return the scenario and the settings that these changes make of the base's."""
    changes = dict(_flatten(changes.get("case", {}))) | changes
    changes = {name: value for name, value in changes.items() if name not in ("case", "label")}

    # Copy only the tables that change: the others may hold a million vectors.
    tables, settings = dict(tables), dict(settings)
    for name in tables.keys() & {name.split(".")[0] for name in changes}:
        tables[name] = copy.deepcopy(tables[name])

    # Set a whole vector before its parts, and its length before the direction that turns it.
    for name in sorted(changes, key=lambda name: (name.count("."), name.endswith("direction_deg"))):
        value = changes[name]
        if name in _CELL_SETTINGS:
            settings[name] = value
        elif name == "quantile":
            settings["statistics"] = (Statistic.quantile(checks.number(name, value)),)
        else:
            _set_entry(tables, name, copy.deepcopy(value), dim)
    return scenario_from(tables), settings


def _set_entry(tables: dict[str, Any], name: str, value: Any, dim: int) -> None:
    """Set the entry at a dotted path, whose last step may be a property such as `length`."""
    *path, last = name.split(".")
    node: Any = tables
    for step, following in itertools.pairwise([*path, last]):
        if isinstance(node, list):
            node = node[_list_index(node, step)]
        elif isinstance(node, dict):
            node = node.setdefault(step, _default_entry(step, dim))
            is_lone_drift = step.endswith("_drift") and isinstance(node, list) and len(node) == 1
            if is_lone_drift and not following.isdecimal():  # It needs no number.
                (node,) = node

    if isinstance(node, dict):
        is_users_own = "distribution" in node or "parameters" in path
        if last in _SIZES and isinstance(value, int | float) and not is_users_own:
            value = [value] * dim  # One for each axis, so that another parameter can set a part.
        node[last] = value
    elif not isinstance(node, list):
        raise InputError(f"{'.'.join(path)} is one number, and has no part {last!r}")
    elif last in _VECTOR_PROPERTIES and not isinstance(node[0], dict | list):
        if len(node) < 2 and last != "length":
            raise InputError(f"{last} needs 2 or 3 dimensions")
        node[:] = _VECTOR_PROPERTIES[last](node, value)
    else:
        node[_list_index(node, last)] = value


def _default_entry(key: str, dim: int) -> list[float] | dict[str, int]:
    """Return what a key means when the base scenario leaves it out."""
    if key in ("shift", "bias", "lever_arm"):
        return [0.0] * dim
    if key == "scale":
        return [1.0] * dim
    if key in ("site", "walk"):
        return {}
    return {"dim": dim}


def _list_index(items: list[Any], step: str) -> int:
    """Return the index that a step names: an axis, or a position counted from 1."""
    index = int(step) - 1 if step.isdecimal() else {"x": 0, "y": 1, "z": 2}.get(step, -1)
    if not 0 <= index < len(items):
        properties = ", ".join(_VECTOR_PROPERTIES)
        raise InputError(f"no part {step!r}: use an axis, 1 to {len(items)}, {properties}")
    return index


def _with_length(vector: list[float], value: Any) -> list[float]:
    """Return the vector at another length. A zero vector grows along X."""
    length = checks.number("length", value, 0)
    direction = vector if any(vector) else [1.0, *vector[1:]]
    return [length * part / math.hypot(*direction) for part in direction]


def _with_direction(vector: list[float], value: Any) -> list[float]:
    """Return the vector turned in the XY plane to this many degrees from X."""
    angle = math.radians(checks.number("direction_deg", value))
    length = math.hypot(*vector[:2])
    return [length * math.cos(angle), length * math.sin(angle), *vector[2:]]


def _with_ratio(vector: list[float], value: Any) -> list[float]:
    """Return the vector with this ratio of X to Y, at the same rms. `inf` is X alone."""
    ratio = value if value == math.inf else checks.number("ratio", value, 0)
    return _with_direction(vector, math.degrees(math.atan2(1, ratio)))


_VECTOR_PROPERTIES = {
    "length": _with_length,
    "direction_deg": _with_direction,
    "ratio": _with_ratio,
}
