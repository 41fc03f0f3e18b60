"""A system's real error, the errors of the truth it is scored against, and the site."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truthgap.model import checks
from truthgap.model.checks import FloatArray
from truthgap.model.distributions import (
    Distribution,
    Empirical,
    Gaussian,
    Part,
    constant_part,
    moment_name,
    sample_parts,
)
from truthgap.model.exceptions import InputError
from truthgap.model.map_error import MapError, ModelledMap
from truthgap.model.user_models import UserModel, members, user_models_in
from truthgap.model.walk import Walk


class Site(ABC):
    """The distribution of the true positions. Make one with `rectangle`, `gaussian` or `points`.

    A scenario needs a site when its map is scaled or rotated, as the map's error then depends on
    the position, and for a `Custom` error that does.

    Attributes
    ----------
    dim : int
        The number of axes.
    """

    dim: int

    @abstractmethod
    def parts(self) -> tuple[Part, ...]:
        """Return the positions' distribution as a mixture of parts."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this site in a scenario file."""

    def sample(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Return random positions, for a user's own error model."""
        return sample_parts(self.parts(), rng, count)

    @staticmethod
    def rectangle(*sides: float) -> "Site":
        """Return a site that is uniform over a line, rectangle or box with a corner at the origin.

        Parameters
        ----------
        *sides : float
            The length along each of 1, 2 or 3 axes.

        Returns
        -------
        Site

        Examples
        --------
        >>> Site.rectangle(37, 17).describe()
        {'rectangle': [37.0, 17.0]}
        """
        dim = checks.dimension(None, rectangle=sides)
        return Rectangle(checks.sizes("rectangle", sides, dim), dim)

    @staticmethod
    def gaussian(
        sigma: ArrayLike,
        *,
        center: ArrayLike | None = None,
        rho: float = 0.0,
        dim: int | None = None,
    ) -> "Site":
        """Return a site whose positions are normally distributed.

        Parameters
        ----------
        sigma : float or array_like
            The standard deviation of the positions, for all axes or for each.
        center : array_like, optional
            Their mean. The origin by default.
        rho : float, default 0
            The correlation between X and Y, from -1 to 1.
        dim : {1, 2, 3}, optional
            The number of axes. By default the length of `sigma`, or 2 if that is one number.

        Returns
        -------
        Site

        Examples
        --------
        >>> Site.gaussian(10, center=(50, 20)).describe()
        {'center': [50.0, 20.0], 'sigma': [10.0, 10.0], 'rho': 0.0}
        """
        dim = checks.dimension(dim, sigma=sigma)
        center = checks.vector("center", center, dim)
        return Cloud(Gaussian(sigma, bias=center, rho=rho, dim=dim), dim)

    @staticmethod
    def points(points: ArrayLike) -> "Site":
        """Return a site of the given positions, all visited equally often.

        Parameters
        ----------
        points : array_like of shape (n, d)
            One position in each row.

        Returns
        -------
        Site

        Examples
        --------
        >>> Site.points([[0, 0, 0], [10, 5, 3]]).dim
        3
        """
        positions = Empirical(checks.rows("points", points))
        return Points(positions, positions.dim)


@dataclass(frozen=True)
class Rectangle(Site):
    """The site that `Site.rectangle` makes."""

    sides: tuple[float, ...]
    dim: int

    def parts(self) -> tuple[Part, ...]:
        """Return the positions' distribution as one uniform part."""
        return (Part(1.0, np.zeros((1, self.dim)), np.diag(self.sides), uniform=True),)

    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this site in a scenario file."""
        return {"rectangle": list(self.sides)}


@dataclass(frozen=True)
class Cloud(Site):
    """The site that `Site.gaussian` makes."""

    positions: Gaussian
    dim: int

    def parts(self) -> tuple[Part, ...]:
        """Return the positions' distribution as one normal part."""
        return self.positions.parts()

    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this site in a scenario file."""
        table = self.positions.describe()
        return {"center": table.pop("bias"), **table}


@dataclass(frozen=True)
class Points(Site):
    """The site that `Site.points` makes."""

    positions: Empirical
    dim: int

    def parts(self) -> tuple[Part, ...]:
        """Return the positions' distribution as one part with no noise."""
        return self.positions.parts()

    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this site in a scenario file."""
        return {"points": self.positions.vectors.tolist()}


@dataclass(frozen=True, init=False)
class Scenario:
    """A system's real error, and the errors of the ground truth that it is scored against.

    The error that an evaluation sees is the sum of three vectors:
    `validation = real + marking + map`.

    Parameters
    ----------
    real : Distribution
        The system's own error: the true position minus its estimate.
    marking : Distribution, optional
        The random error of each mark: the marked position minus the true one.
    map : MapError or Distribution, optional
        The error of the map on which the marks are made. An error model is drawn at each point.
    site : Site, optional
        Where the true positions are. Needed if any error depends on them, as a scaled map's does.
    marking_correlation : float, default 0
        The correlation of a Gaussian marking error with a Gaussian real error, axis by axis. It is
        negative when truth and estimate share a receiver, because the receiver's error is added to
        the marking error and subtracted from the real error.
    walk : Walk, optional
        How these errors unfold along a path in time. `simulate.campaign` and studies use it.

    Examples
    --------
    >>> from truthgap import analytic
    >>> scenario = Scenario(Gaussian(4), marking=Gaussian(3))
    >>> round(analytic.validation_statistic(scenario, "rms"), 3)  # 5 on each of two axes
    7.071
    """

    real: Distribution
    marking: Distribution | None
    map: MapError | None
    site: Site | None
    marking_correlation: float
    walk: Walk | None

    def __init__(
        self,
        real: Distribution,
        *,
        marking: Distribution | None = None,
        map: MapError | Distribution | None = None,
        site: Site | None = None,
        marking_correlation: float = 0.0,
        walk: Walk | None = None,
    ) -> None:
        map = ModelledMap(map) if isinstance(map, Distribution) else map
        vars(self).update(real=real, marking=marking, map=map, site=site, walk=walk)
        for name, (kind, example) in _MEMBERS.items():
            member = getattr(self, name)
            if member is None and name != "real":
                continue
            if not isinstance(member, kind):
                raise InputError(f"{name} must be something like {example}, not {member!r}")
            if member.dim != self.dim:
                raise InputError(
                    f"mismatched dimensions: real has {self.dim} and {name} has {member.dim}; "
                    f"give {name} one number for each axis"
                )
        if self.map and self.map.distorts and not (self.site or self.map_model):
            raise InputError(
                "a map's scale or rotation error depends on where the points are, "
                "so the scenario needs a site, such as a rectangle"
            )
        correlation = checks.number("marking_correlation", marking_correlation, -1, 1)
        vars(self).update(marking_correlation=correlation)
        if correlation and not all(isinstance(m, Gaussian) for m in (self.real, self.marking)):
            raise InputError(
                "marking_correlation needs a Gaussian real and a Gaussian marking error"
            )
        if self.walk is not None:
            self._check_walk(self.walk)

    def _check_walk(self, walk: object) -> None:
        if not isinstance(walk, Walk):
            raise InputError(f"walk must be something like Walk(duration=600), not {walk!r}")
        for name, dim in walk.dimensions():
            if dim != self.dim:
                raise InputError(
                    f"mismatched dimensions: real has {self.dim} and the walk's {name} has {dim}"
                )
        marking = self.marking
        if walk.marking_time and marking is None:
            raise InputError("the walk's marking_time needs a marking error")
        if walk.sigma_spread and not (
            isinstance(marking, Gaussian) and marking == Gaussian(marking.sigma[0], dim=self.dim)
        ):
            raise InputError(
                "the walk's sigma_spread needs a Gaussian marking error with one sigma and no bias"
            )
        if self.marking_correlation and walk.marking_time != walk.real_time:
            raise InputError("marking_correlation needs the same real_time and marking_time")

    @property
    def dim(self) -> int:
        """The number of axes."""
        return self.real.dim

    @property
    def map_model(self) -> Distribution | None:
        """The error model that was given as the map's error, if one was."""
        return self.map.model if isinstance(self.map, ModelledMap) else None

    def user_models(self) -> list[UserModel]:
        """Return the real, marking and map errors' models that are known only by their draws."""
        return user_models_in(self.real, self.marking, self.map_model)

    def marking_parts(self) -> tuple[Part, ...]:
        """Return the distribution of the marking error, which is zero where there is none."""
        return self.marking.parts() if self.marking else (constant_part(np.zeros(self.dim)),)

    def map_parts(self) -> tuple[Part, ...]:
        """Return the distribution of the map error over the site."""
        if self.map_model:
            return self.map_model.parts()
        if not (self.map and self.map.distorts and self.site):
            return (constant_part(np.array(self.map.shift) if self.map else np.zeros(self.dim)),)
        offset = self.map.at(np.zeros(self.dim))
        return tuple(part.mapped(self.map.matrix, offset) for part in self.site.parts())

    def missing_moment(self, order: int, *, validation: bool) -> str | None:
        """Return the reason why an error has no moment of this order, or None if it has one.

        The error is the validation error if `validation` is true, and otherwise the real error.
        """
        sources = (self.real, self.marking, self.map_model) if validation else (self.real,)
        df = math.inf
        for model in (each for source in sources for each in members(source)):
            if not isinstance(model, UserModel):
                df = min(df, *(part.df for part in model.parts()))
            elif reason := model.missing_moment(order, self.site):
                return reason
        if df > order:
            return None
        return f"a Student t error with df = {df:g} has no finite {moment_name(order)}"

    def describe(self) -> dict[str, Any]:
        """Return the tables that stand for this scenario in a file."""
        given = {name: getattr(self, name) for name in _MEMBERS}
        tables = {name: member.describe() for name, member in given.items() if member}
        if self.walk:
            tables["walk"] = self.walk.describe()
        return {**tables, "marking_correlation": self.marking_correlation}


def check_scenario(scenario: object) -> None:
    """Refuse anything but a `Scenario`, such as the error model that belongs inside one."""
    if not isinstance(scenario, Scenario):
        raise InputError(
            f"scenario must be something like Scenario(Gaussian(sigma=2)), not {scenario!r}"
        )


# The type of each member of a scenario, and an example for the message if it has another type.
_MEMBERS: dict[str, tuple[type[Distribution | MapError | Site], str]] = {
    "real": (Distribution, "Gaussian(sigma=2)"),
    "marking": (Distribution, "Gaussian(sigma=0.14)"),
    "map": (MapError, "MapError(shift=(2, 1))"),
    "site": (Site, "Site.rectangle(37, 17)"),
}
