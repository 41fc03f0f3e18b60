"""A system's real error together with the errors of the truth it is scored against."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from truthgap.model.distribution import Distribution, Part, point
from truthgap.model.errors import InputError
from truthgap.model.map_error import MapError
from truthgap.model.site import Site


@dataclass(frozen=True)
class Scenario:
    """`validation = real + marking + map`, all vectors. Only `real` is required."""

    real: Distribution
    _: KW_ONLY
    marking: Distribution | None = None
    map: MapError | None = None
    site: Site | None = None

    def __post_init__(self) -> None:
        for name, (kind, example) in _MEMBERS.items():
            member = getattr(self, name)
            if member is None and name != "real":
                continue
            if not isinstance(member, kind) or isinstance(member, Site) != (kind is Site):
                raise InputError(f"{name} must be something like {example}, not {member!r}")
            if member.dim != self.dim:
                raise InputError(
                    f"mismatched dimensions: real has {self.dim} and {name} has {member.dim}; "
                    f"give {name} one number for each axis"
                )
        if self.map and self.map.distorts and not self.site:
            raise InputError(
                "a map's scale or rotation error depends on where the points are, "
                "so the scenario needs a site, such as a rectangle"
            )

    @property
    def dim(self) -> int:
        return self.real.dim

    def marking_parts(self) -> tuple[Part, ...]:
        """The distribution of the marking error, which is zero where there is none."""
        return self.marking.parts() if self.marking else (point(np.zeros(self.dim)),)

    def map_parts(self) -> tuple[Part, ...]:
        """The distribution of the map error over the site."""
        if not (self.map and self.map.distorts and self.site):
            return (point(np.array(self.map.shift) if self.map else np.zeros(self.dim)),)
        offset = self.map.at(np.zeros(self.dim))
        return tuple(part.mapped(self.map.matrix, offset) for part in self.site.parts())

    def describe(self) -> dict[str, Any]:
        """The tables that stand for this scenario in a file."""
        return {name: member.describe() for name in _MEMBERS if (member := getattr(self, name))}


_MEMBERS: dict[str, tuple[type[Distribution | MapError], str]] = {
    "real": (Distribution, "Gaussian(sigma=2)"),
    "marking": (Distribution, "Gaussian(sigma=0.14)"),
    "map": (MapError, "MapError(shift=(2, 1))"),
    "site": (Site, "Site.rectangle(37, 17)"),
}
