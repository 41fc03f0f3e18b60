"""Scenario files. Each table's keys are the arguments of the model that it stands for."""

from collections.abc import Callable, Mapping
from typing import Any

from truthgap.io.files import AnyPath, naming
from truthgap.io.toml_file import build, checked, read_toml
from truthgap.model import (
    Distribution,
    Empirical,
    Gaussian,
    InputError,
    MapError,
    Mixture,
    Scenario,
    Site,
    StudentT,
    checks,
)

MODELS: dict[str, type[Distribution]] = {
    "gaussian": Gaussian,
    "student-t": StudentT,
    "mixture": Mixture,
    "empirical": Empirical,
}


def read_scenario(path: AnyPath) -> Scenario:
    with naming(path):
        return scenario_from(read_toml(path))


def scenario_from(tables: Mapping[str, Any]) -> Scenario:
    """The inverse of `Scenario.describe`."""
    members = dict(tables)
    for name, reader in _READERS.items():
        if name in members:
            with naming(f"[{name}]"):
                members[name] = reader(members[name])
    return build(Scenario, members)


def error_model_from(table: object) -> Distribution:
    """The inverse of an error model's `describe`. Without `model`, it is a Gaussian."""
    if not isinstance(table, Mapping):
        raise InputError(f"expected a table with keys such as sigma, not {table!r}")
    arguments = dict(table)
    name = str(arguments.pop("model", "gaussian"))
    if name.lower() not in MODELS:
        raise InputError(f"unknown model {name!r}; the models are {', '.join(MODELS)}")
    if isinstance(components := arguments.get("components"), list):
        arguments["components"] = []
        for number, component in enumerate(components, 1):
            with naming(f"component {number}"):
                arguments["components"].append(error_model_from(component))
    return build(MODELS[name.lower()], arguments)


def _site(value: object) -> Site:
    table = checked(value, ("rectangle", "points", "sigma", "center", "rho", "dim"))
    if len(kinds := {"rectangle", "points", "sigma"} & set(table)) != 1:
        raise InputError("give exactly one of rectangle, points and sigma")
    if "rectangle" in kinds:
        sides = checks.array("rectangle", checked(table, kinds)["rectangle"])
        return Site.rectangle(*sides.reshape(-1).tolist())
    return build(Site.points if "points" in kinds else Site.gaussian, table)


_READERS: dict[str, Callable[[object], object]] = {
    "real": error_model_from,
    "marking": error_model_from,
    "map": lambda table: build(MapError, table),
    "site": _site,
}
