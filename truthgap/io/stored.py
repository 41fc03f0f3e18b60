"""The TOML files that users store: scenarios and truth errors, and what study files share.

Each table's keys are the arguments of the model that it stands for, so files and Python cannot
drift apart. An unknown key is refused. Every file has a `format`, which is 1 where it is left out.
"""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from truthgap.io.files import AnyPath, naming, read_text
from truthgap.io.output import write_text
from truthgap.model import (
    Custom,
    Distribution,
    Drift,
    Empirical,
    Gaussian,
    InputError,
    MapError,
    Mixture,
    PerAxis,
    PixelClick,
    Scenario,
    Site,
    StudentT,
    TruthError,
    Uniform,
    Walk,
    Warp,
    checks,
)
from truthgap.model.user_code import FileFunction, PythonObject
from truthgap.model.user_models import axis_from

FORMAT = 1
MAX_BYTES = 20_000_000  # A file is read into memory whole.

# The error models that a file can name with its `model` key.
MODELS: dict[str, type[Distribution]] = {
    "gaussian": Gaussian,
    "student-t": StudentT,
    "mixture": Mixture,
    "empirical": Empirical,
    "uniform": Uniform,
    "pixel-click": PixelClick,
    "per-axis": PerAxis,
    "custom": Custom,
}

_TRUTH_ERROR_KEYS = (
    "marking",
    "map",
    "marking_doubt",
    "marking_time",
    "map_covariance",
    "warp",
    "unit",
)
_TRUTH_ERROR_HEADING = (
    "# A ground truth's own error, for --truth-error in evaluate, compare and correct."
)

T = TypeVar("T")


def read_scenario(path: AnyPath) -> Scenario:
    """Read a scenario file.

    Parameters
    ----------
    path : str or path
        A TOML file with a `[real]` table, and optionally `[marking]`, `[map]`, `[site]` and
        `[walk]`. A walk's `path` may name a track's file, from the scenario file's folder.
        A custom model names a Python file in the same way, and reading the scenario runs it.

    Returns
    -------
    Scenario

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "scenario.toml")
    ...     _ = path.write_text("real.sigma = [3.9, 1.5]")
    ...     read_scenario(path).real.sigma
    (3.9, 1.5)
    """
    with naming(path):
        folder = Path(path).parent
        return scenario_from(read_functions(read_walk_path(read_toml(path), folder), folder))


def read_function(text: str, folder: Path) -> FileFunction:
    """Return the function that `FILE.py:NAME` names, from a file in or relative to this folder."""
    file, colon, name = re.sub(r"#\w+$", "", text).rpartition(":")  # JSON has a hash at the end.
    if not colon:
        raise InputError(f'name a function as "FILE.py:NAME", not {text!r}')
    path = folder / file
    with naming(path):
        return FileFunction(read_text(path, most_bytes=MAX_BYTES), str(path), name)


def read_functions(content: Any, folder: Path, key: str = "") -> Any:
    """Return tables, or the sweep of a study, with each `function` read from its file."""
    step = key.rpartition(".")[2]
    if step == "parameters":  # These are the function's own.
        return content
    if isinstance(content, Mapping):
        return {name: read_functions(value, folder, name) for name, value in content.items()}
    if isinstance(content, list) and content and isinstance(content[0], Mapping | str):
        return [read_functions(item, folder, key) for item in content]
    is_function = step == "function" and isinstance(content, str)
    return read_function(content, folder) if is_function else content


def read_walk_path(tables: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return a scenario's tables, with the track in place of a walk's path that names a file."""
    file = walk_path_file(tables, folder)
    if file is None:
        return tables
    from truthgap.io.tracks import read_track  # Other scenarios need none of its libraries.

    return {**tables, "walk": {**tables["walk"], "path": read_track(file)}}


def walk_path_file(tables: Mapping[str, Any], folder: Path) -> Path | None:
    """Return the file that a scenario's tables name as the walk's path, if any."""
    walk = tables.get("walk")
    name = walk.get("path") if isinstance(walk, Mapping) else None
    return folder / name if isinstance(name, str) else None


def scenario_files(path: AnyPath) -> list[Path]:
    """Return a scenario's file, and the file of its walk's path if it names one."""
    with naming(path):
        track = walk_path_file(read_toml(path), Path(path).parent)
    return [Path(path), track] if track else [Path(path)]


def scenario_from(tables: Mapping[str, Any]) -> Scenario:
    """Build a scenario from the content of its file: the inverse of `Scenario.describe`.

    Parameters
    ----------
    tables : mapping
        The file's tables and keys, without `format`.

    Returns
    -------
    Scenario

    Examples
    --------
    >>> scenario = scenario_from({"real": {"sigma": 2}, "map": {"shift": [0.4, -0.3]}})
    >>> scenario.map.shift
    (0.4, -0.3)
    >>> scenario_from(scenario.describe()) == scenario
    True
    """
    return build(Scenario, _build_models(tables))


def read_truth_error(path: AnyPath) -> TruthError:
    """Read a truth-error file, such as `truthgap calibrate --out` writes.

    Parameters
    ----------
    path : str or path
        A TOML file with a `[marking]` table, a `[map]` table or both, as in a scenario file, and
        optionally `marking_doubt`, `marking_time`, `map_covariance`, `unit` and a `[warp]` table.

    Returns
    -------
    TruthError

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "truth.toml")
    ...     _ = path.write_text("map.shift = [0.4, -0.3]")
    ...     read_truth_error(path).map_in_words()
    'shift 0.4, -0.3'
    """
    with naming(path):
        tables = read_functions(checked(read_toml(path), _TRUTH_ERROR_KEYS), Path(path).parent)
        content = _build_models(tables)
        if "warp" in content:
            with naming("[warp]"):
                content["warp"] = build(Warp, content["warp"])
        truth = build(TruthError, content)
        if truth.dim is None:
            raise InputError("there is neither a [marking] nor a [map] table")
        return truth


def write_truth_error(path: AnyPath, truth: TruthError) -> None:
    """Write a truth-error file. Numbers are written in full, so it reads back exactly.

    Parameters
    ----------
    path : str or path
        The file to write or replace.
    truth : TruthError
        The error to store. A file cannot hold `shift_length`, `max_bias` or `per_row`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     write_truth_error(f"{folder}/truth.toml", TruthError(Gaussian(0.14)))
    ...     read_truth_error(f"{folder}/truth.toml").marking.sigma
    (0.14, 0.14)
    """
    content = truth.describe()
    for key in content:
        if key not in _TRUTH_ERROR_KEYS:
            raise InputError(f"a truth-error file cannot hold {key}; give that as an option")
    if truth.map and not truth.map.origin_is_stated:
        del content["map"]["origin"]
    _write_toml(path, _TRUTH_ERROR_HEADING, content)


def write_scenario(path: AnyPath, scenario: Scenario, comment: str) -> None:
    """Write a scenario file under a comment. Numbers are in full, so it reads back exactly."""
    heading = "\n".join(f"# {line}" for line in comment.splitlines())
    _write_toml(path, heading, scenario.describe())


# From tables to models


def _build_models(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Return a file's content with each table replaced by the model that it stands for."""
    builders: dict[str, Callable[[object], object]] = {
        "real": error_model_from,
        "marking": error_model_from,
        "map": _map_from,
        "site": _site_from,
        "walk": _walk_from,
    }
    content = dict(tables)
    for name, builder in builders.items():
        if name in content:
            with naming(f"[{name}]"):
                content[name] = builder(content[name])
    return content


def error_model_from(table: object) -> Distribution:
    """Build an error model from its table. Without a `model` key, it is a Gaussian."""
    if not isinstance(table, Mapping):
        raise InputError(f"expected a table with keys such as sigma, not {table!r}")
    arguments = dict(table)
    name = str(arguments.pop("model", "gaussian"))
    if name.lower() not in MODELS:
        raise InputError(f"unknown model {name!r}; the models are {', '.join(MODELS)}")
    if MODELS[name.lower()] is PerAxis:
        return _per_axis_from(arguments)
    if isinstance(function := arguments.get("function"), str):
        arguments["function"] = read_function(function, Path())
    elif isinstance(function, PythonObject):
        arguments["function"] = function.value
    components = arguments.get("components")
    if isinstance(components, list):
        arguments["components"] = []
        for number, component in enumerate(components, 1):
            with naming(f"component {number}"):
                arguments["components"].append(error_model_from(component))
    return build(MODELS[name.lower()], arguments)


def _per_axis_from(table: dict[str, Any]) -> PerAxis:
    """Build it from a list of `axes`, or from the keys of one distribution for all of them."""
    options = {key: table.pop(key) for key in ("dim", "factor", "tail_index") if key in table}
    if "axes" not in table:
        return PerAxis(axis_from(table), **options)
    axes = checked(table, ("axes", "dim", "factor", "tail_index"))["axes"]
    if not isinstance(axes, list) or not all(isinstance(axis, Mapping) for axis in axes):
        raise InputError('axes must be a list of tables, such as { distribution = "laplace" }')
    distributions = []
    for number, axis in enumerate(axes, 1):
        with naming(f"axis {number}"):
            distributions.append(axis_from(axis))
    return PerAxis(*distributions, **{"dim": len(axes) or None, **options})


def _map_from(table: object) -> MapError | Distribution:
    is_model = isinstance(table, Mapping) and "model" in table
    return error_model_from(table) if is_model else build(MapError, table)


def _site_from(value: object) -> Site:
    table = checked(value, ("rectangle", "points", "sigma", "center", "rho", "dim"))
    kinds = {"rectangle", "points", "sigma"} & set(table)
    if len(kinds) != 1:
        raise InputError("give exactly one of rectangle, points and sigma")
    if "rectangle" in kinds:
        sides = checks.array("rectangle", checked(table, kinds)["rectangle"])
        return Site.rectangle(*sides.reshape(-1).tolist())
    return build(Site.points if "points" in kinds else Site.gaussian, table)


def _walk_from(value: object) -> Walk:
    table = dict(checked(value, inspect.signature(Walk).parameters))
    for name in ("real_drift", "marking_drift"):
        drifts = table.get(name, [])
        with naming(name):
            table[name] = [
                _drift_from(d) for d in (drifts if isinstance(drifts, list) else [drifts])
            ]
    if "blunder" in table:
        with naming("blunder"):
            table["blunder"] = error_model_from(table["blunder"])
    return Walk(**table)


def _drift_from(table: object) -> Drift:
    if not isinstance(table, Mapping) or "time" not in table:
        raise InputError(f"expected a table such as {{ sigma = 0.7, time = 100 }}, not {table!r}")
    model = {key: value for key, value in table.items() if key != "time"}
    return Drift(error_model_from(model), table["time"])


# Reading and writing TOML


def read_toml(path: AnyPath) -> dict[str, Any]:
    """Return a file's content without its `format`, once that is known to be readable."""
    try:
        content: dict[str, Any] = msgspec.toml.decode(read_text(path, most_bytes=MAX_BYTES))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}") from None
    version = content.pop("format", FORMAT)
    if version != FORMAT:
        raise InputError(f"format {version!r} is unknown; this release reads format {FORMAT}")
    return content


def checked(table: object, known: Collection[str]) -> Mapping[str, Any]:
    """Return `table`, after checking that it is a table with none but the known keys."""
    if not isinstance(table, Mapping):
        raise InputError(f"expected a table with keys such as {next(iter(known))}, not {table!r}")
    for key in table:
        if key not in known:
            close = get_close_matches(str(key).lower(), known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
            raise InputError(f"unknown key {key!r}; {hint}")
    return table


def build(maker: Callable[..., T], table: object) -> T:
    """Call `maker` with a table's keys as its arguments, naming any that is unknown or missing."""
    parameters = inspect.signature(maker).parameters
    arguments = checked(table, parameters)
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise InputError(f"{name} is missing")
    return maker(**arguments)


def _write_toml(path: AnyPath, heading: str, content: Mapping[str, Any]) -> None:
    tables = {name: value for name, value in content.items() if isinstance(value, Mapping)}
    entries = {name: value for name, value in content.items() if name not in tables}
    lines = [heading, *_format_entries({"format": FORMAT, **entries})]
    for name, table in tables.items():
        lines += ["", f"[{name}]", *_format_entries(table)]
    write_text(path, "\n".join(lines) + "\n")


def _format_entries(table: Mapping[str, Any]) -> list[str]:
    return [f"{key} = {_format_value(value)}" for key, value in table.items()]


def _format_value(value: object) -> str:
    if isinstance(value, PythonObject):
        raise InputError(
            f"a file cannot hold {value!r}, which exists only in Python; name a function as "
            "FILE.py:NAME, or a distribution as scipy.stats does"
        )
    if isinstance(value, FileFunction):
        return _format_value(value.address)
    if isinstance(value, Mapping):
        return "{ " + ", ".join(_format_entries(value)) + " }"
    if isinstance(value, list) and value and isinstance(value[0], list | Mapping):
        return "[\n" + "".join(f"    {_format_value(item)},\n" for item in value) + "]"
    if isinstance(value, str | bool):
        return msgspec.json.encode(value).decode()  # JSON's strings and flags are TOML's too.
    return repr(value)  # So are Python's numbers, and lists of them.
