"""Scenario files. Each table's keys are the arguments of the model that it stands for."""

from collections.abc import Callable, Mapping
from typing import Any

from truthgap.io.files import AnyPath, naming
from truthgap.io.toml_file import build, checked, read_toml
from truthgap.model import Gaussian, InputError, MapError, Scenario, Site, checks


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


def _site(value: object) -> Site:
    table = checked(value, ("rectangle", "points", "sigma", "center", "rho", "dim"))
    if len(kinds := {"rectangle", "points", "sigma"} & set(table)) != 1:
        raise InputError("give exactly one of rectangle, points and sigma")
    if "rectangle" in kinds:
        sides = checks.array("rectangle", checked(table, kinds)["rectangle"])
        return Site.rectangle(*sides.reshape(-1).tolist())
    return build(Site.points if "points" in kinds else Site.gaussian, table)


_READERS: dict[str, Callable[[object], object]] = {
    "real": lambda table: build(Gaussian, table),
    "marking": lambda table: build(Gaussian, table),
    "map": lambda table: build(MapError, table),
    "site": _site,
}
