"""The error models: distributions of an error vector.

Each is a frozen dataclass whose `__init__` checks and converts its arguments. It stores them
through `vars(self)`, as a frozen class refuses plain assignment.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truthgap.model import checks
from truthgap.model.checks import FloatArray
from truthgap.model.exceptions import InputError
from truthgap.model.statistics import Statistic

MIN_DF = 0.5  # With fewer degrees of freedom, a Student t's largest draws overflow.
MAX_COMPONENTS = 100  # of a mixture; a bound on the work, which grows with their number
_WEIGHT_ROUNDING = 1e-6  # How far from 1 the weights may add up, as a file may hold few digits.


@dataclass(frozen=True, eq=False)
class Part:
    """One component of an error model, in the form that `simulate` and `analytic` work with.

    A draw is one of `centres`, picked with equal probability, plus `factor @ noise`. The noise is
    standard normal, unless `uniform` or `df` says otherwise.

    Attributes
    ----------
    weight : float
        The probability that a draw comes from this part.
    centres : array of shape (n, d)
        The vectors to which the noise is added. Only an empirical model has more than one.
    factor : array of shape (d, d)
        The matrix that multiplies the noise.
    uniform : bool
        Whether the noise is uniform on (0, 1) along each axis.
    df : float
        If finite, the noise is multivariate t with this many degrees of freedom.
    jitter : array of shape (d, d), optional
        For a uniform part, the factor of standard normal noise that is added as well.
    """

    weight: float
    centres: FloatArray
    factor: FloatArray
    uniform: bool = False
    df: float = math.inf
    jitter: FloatArray | None = None

    @property
    def edges(self) -> FloatArray:
        """The factor of the uniform noise, which is zero if there is none."""
        return self.factor if self.uniform else np.zeros_like(self.factor)

    @property
    def normal_factor(self) -> FloatArray:
        """The factor of the normal or Student t noise, which is zero if there is none."""
        if not self.uniform:
            return self.factor
        return np.zeros_like(self.factor) if self.jitter is None else self.jitter

    @property
    def middles(self) -> FloatArray:
        """The points about which the draws are symmetric, one for each centre."""
        return self.centres + self.factor.sum(axis=1) / 2 if self.uniform else self.centres

    @property
    def noise_variance(self) -> float:
        """The mean squared distance of a draw from its middle, if `df` is above 2."""
        of_normal = np.square(self.normal_factor).sum() / (1 - 2 / self.df)
        return float(of_normal + np.square(self.edges).sum() / 12)

    def mapped(self, matrix: FloatArray, offset: FloatArray) -> "Part":
        """Return the distribution of `matrix @ x + offset`, where x is a draw of this part."""
        centres, factor = self.centres @ matrix.T + offset, matrix @ self.factor
        jitter = None if self.jitter is None else matrix @ self.jitter
        return Part(self.weight, centres, factor, self.uniform, self.df, jitter)

    def sample(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Return draws from a NumPy generator."""
        draws: FloatArray = self.centres.take(rng.integers(len(self.centres), size=count), axis=0)
        if self.uniform:
            draws = draws + rng.random(draws.shape) @ self.edges.T
        if self.normal_factor.any():
            noise = rng.standard_normal(draws.shape)
            if self.df < math.inf:
                noise /= np.sqrt(rng.chisquare(self.df, (count, 1)) / self.df)
            draws = draws + noise @ self.normal_factor.T
        return draws


def sample_parts(parts: Sequence[Part], rng: np.random.Generator, count: int) -> FloatArray:
    """Return draws of a mixture of parts, from a NumPy generator."""
    if len(parts) == 1:
        return parts[0].sample(rng, count)
    picked = rng.choice(len(parts), count, p=[part.weight for part in parts])
    draws = np.empty((count, len(parts[0].factor)))
    for index, part in enumerate(parts):
        draws[picked == index] = part.sample(rng, int(np.count_nonzero(picked == index)))
    return draws


def moment_name(order: int) -> str:
    """Return what a message calls the moment of this order."""
    return {1: "mean", 2: "variance"}.get(order, f"moment of order {order}")


class Distribution(ABC):
    """An error model: the distribution of an error vector in 1, 2 or 3 dimensions.

    The rest of the library computes with a model through `parts`, so a new model that is a mixture
    of `Part`s can be simulated and predicted as it is. A scenario file also needs a reader for it,
    in `truthgap.io`.

    Attributes
    ----------
    dim : int
        The number of axes.
    """

    dim: int

    @abstractmethod
    def parts(self) -> tuple[Part, ...]:
        """Return this distribution as a mixture of parts, whose weights add up to 1."""

    @abstractmethod
    def scaled(self, factor: float) -> "Distribution":
        """Return this error with every vector, bias included, multiplied by `factor`."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this distribution in a scenario file."""

    def sample(self, rng: np.random.Generator, positions: FloatArray) -> FloatArray:
        """Return an error vector for each position, for use in or beside a user's own model."""
        return sample_parts(self.parts(), rng, len(positions))


def constant_part(centre: FloatArray) -> Part:
    """Return the distribution of a vector that is always `centre`."""
    return Part(1.0, centre[np.newaxis], np.zeros((len(centre), len(centre))))


def _covariance_root(sigma: tuple[float, ...], rho: float) -> FloatArray:
    """Return the symmetric square root of the covariance.

    It rotates with the axes, which a Cholesky factor does not.
    """
    root = np.diag(sigma)
    if rho and sigma[0] and sigma[1]:
        # The root of a 2 by 2 matrix C is (C + s I) / sqrt(trace C + 2 s), with s = sqrt(det C).
        x, y = sigma[:2]
        s = x * y * math.sqrt((1 - rho) * (1 + rho))
        block = np.array([[x * x + s, rho * x * y], [rho * x * y, y * y + s]])
        root[:2, :2] = block / math.sqrt(x * x + y * y + 2 * s)
    return root


@dataclass(frozen=True, init=False)
class Gaussian(Distribution):
    """A normally distributed error.

    Parameters
    ----------
    sigma : float or array_like
        The standard deviation on each axis. One number gives an isotropic error.
    bias : array_like, optional
        The mean on each axis. Zero by default.
    rho : float, default 0
        The correlation between X and Y, from -1 to 1.
    dim : {1, 2, 3}, optional
        The number of axes. By default the length of `sigma`, or 2 if that is one number.

    Examples
    --------
    >>> Gaussian(2)
    Gaussian(sigma=(2.0, 2.0), bias=(0.0, 0.0), rho=0.0, dim=2)
    >>> Gaussian((1, 2), rho=0.5).covariance.tolist()
    [[1.0, 1.0], [1.0, 4.0]]
    """

    sigma: tuple[float, ...]
    bias: tuple[float, ...]
    rho: float
    dim: int

    def __init__(
        self,
        sigma: ArrayLike,
        *,
        bias: ArrayLike | None = None,
        rho: float = 0.0,
        dim: int | None = None,
    ) -> None:
        dim = checks.dimension(dim, sigma=sigma)
        rho = checks.number("rho", rho, -1, 1)
        if rho and dim == 1:
            raise InputError("rho correlates X with Y, so it needs 2 or 3 dimensions")
        sigma, bias = checks.sizes("sigma", sigma, dim), checks.vector("bias", bias, dim)
        vars(self).update(sigma=sigma, bias=bias, rho=rho, dim=dim)

    @classmethod
    def from_statistic(cls, statistic: str, value: float, *, dim: int = 2) -> "Gaussian":
        """Return the isotropic, unbiased Gaussian whose length has a given statistic.

        Parameters
        ----------
        statistic : str
            `mean`, `rms`, `median`, or a percentile such as `p95`.
        value : float
            What that statistic of the error's length is to be.
        dim : {1, 2, 3}, default 2
            The number of axes.

        Returns
        -------
        Gaussian

        Examples
        --------
        >>> Gaussian.from_statistic("p95", 5).sigma
        (2.042..., 2.042...)
        """
        wanted, dim = Statistic.parse(statistic), checks.dimension(dim)
        return cls(checks.number(statistic, value, 0) / _chi_statistic(wanted, dim), dim=dim)

    @property
    def factor(self) -> FloatArray:
        """The matrix that turns standard normals into this error, without its bias."""
        return _covariance_root(self.sigma, self.rho)

    @property
    def covariance(self) -> FloatArray:
        """The covariance matrix, of shape (d, d)."""
        matrix = np.diag(np.square(self.sigma))
        if self.rho:
            matrix[0, 1] = matrix[1, 0] = self.rho * self.sigma[0] * self.sigma[1]
        return matrix

    def parts(self) -> tuple[Part, ...]:
        """Return this distribution as one normal part."""
        return (Part(1.0, np.array([self.bias]), self.factor),)

    def scaled(self, factor: float) -> "Gaussian":
        """Return this error with `sigma` and `bias` multiplied by `factor`."""
        sigma, bias = ([factor * x for x in vector] for vector in (self.sigma, self.bias))
        return Gaussian(sigma, bias=bias, rho=self.rho, dim=self.dim)

    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this distribution in a scenario file."""
        return {"sigma": list(self.sigma), "bias": list(self.bias), "rho": self.rho}


def _chi_statistic(statistic: Statistic, dim: int) -> float:
    """Return a statistic of a standard Gaussian's length, which has the chi distribution."""
    if statistic.kind == "mean":
        return math.sqrt(2) * math.gamma((dim + 1) / 2) / math.gamma(dim / 2)
    if statistic.kind == "rms":
        return math.sqrt(dim)
    if statistic.is_share:
        raise InputError(f"{statistic.name} is a share; give a size as mean, rms or a quantile")
    from scipy.special import gammaincinv  # Imported here, as SciPy is slow to load.

    return math.sqrt(2 * gammaincinv(dim / 2, statistic.level))


@dataclass(frozen=True, init=False)
class StudentT(Distribution):
    """A heavy-tailed error: the multivariate t distribution.

    It is a Gaussian whose axes are all multiplied by one random factor, so that a large error
    tends to be large on every axis.

    Parameters
    ----------
    df : float
        The degrees of freedom, at least 0.5. The fewer, the heavier the tail. Only moments of an
        order below `df` exist.
    scale : float or array_like
        The sigma of that Gaussian on each axis. For `df` above 2, the error's standard deviation
        is `scale * sqrt(df / (df - 2))`.
    bias : array_like, optional
        The centre on each axis. Zero by default.
    rho : float, default 0
        The correlation between X and Y, from -1 to 1.
    dim : {1, 2, 3}, optional
        The number of axes. By default the length of `scale`, or 2 if that is one number.

    Examples
    --------
    >>> StudentT(3, 1.5)
    StudentT(df=3.0, scale=(1.5, 1.5), bias=(0.0, 0.0), rho=0.0, dim=2)
    """

    df: float
    scale: tuple[float, ...]
    bias: tuple[float, ...]
    rho: float
    dim: int

    def __init__(
        self,
        df: float,
        scale: ArrayLike,
        *,
        bias: ArrayLike | None = None,
        rho: float = 0.0,
        dim: int | None = None,
    ) -> None:
        dim = checks.dimension(dim, scale=scale)
        core = Gaussian(checks.sizes("scale", scale, dim), bias=bias, rho=rho)
        df = checks.number("df", df, MIN_DF)
        vars(self).update(df=df, scale=core.sigma, bias=core.bias, rho=core.rho, dim=dim)

    def parts(self) -> tuple[Part, ...]:
        """Return this distribution as one part, which has no tail if the scale is 0."""
        (core,) = Gaussian(self.scale, bias=self.bias, rho=self.rho).parts()
        return (replace(core, df=self.df) if any(self.scale) else core,)

    def scaled(self, factor: float) -> "StudentT":
        """Return this error with `scale` and `bias` multiplied by `factor`."""
        scale, bias = np.multiply(factor, [self.scale, self.bias])
        return StudentT(self.df, scale, bias=bias, rho=self.rho)

    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this distribution in a scenario file."""
        shape = {"scale": list(self.scale), "bias": list(self.bias), "rho": self.rho}
        return {"model": "student-t", "df": self.df, **shape}


@dataclass(frozen=True, init=False)
class Uniform(Distribution):
    """An error that is equally likely anywhere in an interval, a rectangle or a box.

    Parameters
    ----------
    half_width : float or array_like
        The largest distance from `bias`, on all axes or on each. The standard deviation is this
        over the square root of 3.
    bias : array_like, optional
        The mean on each axis. Zero by default.
    dim : {1, 2, 3}, optional
        The number of axes. By default the length of `half_width`, or 2 if that is one number.

    Examples
    --------
    >>> Uniform(0.5)
    Uniform(half_width=(0.5, 0.5), bias=(0.0, 0.0), dim=2)
    """

    half_width: tuple[float, ...]
    bias: tuple[float, ...]
    dim: int

    def __init__(
        self, half_width: ArrayLike, *, bias: ArrayLike | None = None, dim: int | None = None
    ) -> None:
        dim = checks.dimension(dim, half_width=half_width)
        half_width = checks.sizes("half_width", half_width, dim)
        vars(self).update(half_width=half_width, bias=checks.vector("bias", bias, dim), dim=dim)

    def parts(self) -> tuple[Part, ...]:
        """Return this distribution as one uniform part."""
        corner = np.subtract([self.bias], self.half_width)
        return (Part(1.0, corner, 2 * np.diag(self.half_width), uniform=any(self.half_width)),)

    def scaled(self, factor: float) -> "Uniform":
        """Return this error with `half_width` and `bias` multiplied by `factor`."""
        half_width, bias = np.multiply(factor, [self.half_width, self.bias])
        return Uniform(half_width, bias=bias)

    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this distribution in a scenario file."""
        return {"model": "uniform", "half_width": list(self.half_width), "bias": list(self.bias)}


@dataclass(frozen=True, init=False)
class PixelClick(Distribution):
    """A click that misses by a Gaussian error, and is then rounded to the nearest pixel.

    The true position is equally likely anywhere within its pixel. The rounding is then uniform over
    a pixel and independent of the miss, so the error is exactly the sum of the two.

    Parameters
    ----------
    pixel : float or array_like
        The side of a pixel in the unit of the errors, on all axes or on each.
    sigma : float or array_like, default 0
        The standard deviation of the click before it is rounded, in that unit too.
    bias : array_like, optional
        The mean on each axis. Zero by default; half a pixel less if the click is rounded down.
    dim : {1, 2, 3}, optional
        The number of axes. By default the length of `pixel` or `sigma`, or else 2.

    Examples
    --------
    >>> PixelClick(0.1, sigma=0.2)
    PixelClick(pixel=(0.1, 0.1), sigma=(0.2, 0.2), bias=(0.0, 0.0), dim=2)
    """

    pixel: tuple[float, ...]
    sigma: tuple[float, ...]
    bias: tuple[float, ...]
    dim: int

    def __init__(
        self,
        pixel: ArrayLike,
        *,
        sigma: ArrayLike = 0.0,
        bias: ArrayLike | None = None,
        dim: int | None = None,
    ) -> None:
        dim = checks.dimension(dim, pixel=pixel, sigma=sigma)
        pixel, miss = checks.sizes("pixel", pixel, dim), Gaussian(sigma, bias=bias, dim=dim)
        vars(self).update(pixel=pixel, sigma=miss.sigma, bias=miss.bias, dim=dim)

    def parts(self) -> tuple[Part, ...]:
        """Return this distribution as one part: uniform, with the miss as its jitter."""
        if not any(self.pixel):
            return Gaussian(self.sigma, bias=self.bias).parts()
        corner = np.array([self.bias]) - np.divide(self.pixel, 2)
        return (Part(1.0, corner, np.diag(self.pixel), uniform=True, jitter=np.diag(self.sigma)),)

    def scaled(self, factor: float) -> "PixelClick":
        """Return this error with `pixel`, `sigma` and `bias` multiplied by `factor`."""
        pixel, sigma, bias = np.multiply(factor, [self.pixel, self.sigma, self.bias])
        return PixelClick(pixel, sigma=sigma, bias=bias)

    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this distribution in a scenario file."""
        sizes = {"pixel": list(self.pixel), "sigma": list(self.sigma), "bias": list(self.bias)}
        return {"model": "pixel-click", **sizes}


@dataclass(frozen=True, init=False)
class Mixture(Distribution):
    """An error that is drawn from one of several models, picked at random each time.

    Parameters
    ----------
    components : sequence of Distribution
        From 1 to 100 error models, all with the same number of axes.
    weights : array_like, optional
        The probability of each component. They must add up to 1, and are equal by default.

    Examples
    --------
    One error in twenty is an outlier, ten times the usual size:

    >>> model = Mixture([Gaussian(1), Gaussian(10)], weights=[0.95, 0.05])
    >>> [part.weight for part in model.parts()]
    [0.95, 0.05]
    """

    components: tuple[Distribution, ...]
    weights: tuple[float, ...]
    dim: int

    def __init__(
        self, components: Sequence[Distribution], weights: ArrayLike | None = None
    ) -> None:
        if not isinstance(components, Sequence) or not all(
            isinstance(component, Distribution) for component in components
        ):
            raise InputError(f"components must be a list of error models, not {components!r}")
        count = checks.integer("the number of components", len(components), 1, MAX_COMPONENTS)
        dims = {component.dim for component in components}
        if len(dims) > 1:
            raise InputError(f"mismatched dimensions: the components have {sorted(dims)}")
        shares = np.full(count, 1 / count) if weights is None else checks.array("weights", weights)
        if shares.shape != (count,) or shares.min() < 0 or abs(shares.sum() - 1) > _WEIGHT_ROUNDING:
            raise InputError(
                f"weights must be {count} shares, one for each component, that add up to 1; "
                f"got {shares.tolist()}"
            )
        vars(self).update(
            components=tuple(components), weights=tuple(shares.tolist()), dim=dims.pop()
        )

    def parts(self) -> tuple[Part, ...]:
        """Return the parts of every component whose weight is above 0."""
        total = math.fsum(self.weights)
        return tuple(
            replace(part, weight=part.weight * weight / total)
            for component, weight in zip(self.components, self.weights, strict=True)
            for part in component.parts()
            if weight
        )

    def sample(self, rng: np.random.Generator, positions: FloatArray) -> FloatArray:
        """Return an error vector for each position, from the component that it picks."""
        chances = np.divide(self.weights, math.fsum(self.weights))
        picked = rng.choice(len(chances), len(positions), p=chances)
        draws = np.empty(positions.shape)
        for index in np.unique(picked):
            draws[picked == index] = self.components[index].sample(rng, positions[picked == index])
        return draws

    def scaled(self, factor: float) -> "Mixture":
        """Return this error with every component multiplied by `factor`."""
        return Mixture([component.scaled(factor) for component in self.components], self.weights)

    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this distribution in a scenario file."""
        components = [component.describe() for component in self.components]
        return {"model": "mixture", "weights": list(self.weights), "components": components}


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Empirical(Distribution):
    """An error that is drawn from measured error vectors, all equally likely.

    Parameters
    ----------
    vectors : array_like of shape (n, d)
        One error vector in each row. A flat list is n errors of one dimension.

    Examples
    --------
    >>> Empirical([[0.3, -0.1], [-0.2, 0.4], [1.5, 0.9]])
    Empirical(3 vectors, dim=2)
    """

    vectors: FloatArray
    dim: int

    def __init__(self, vectors: ArrayLike) -> None:
        # Adding 0 makes a copy, and turns -0.0 into 0.0 so that equal models hash alike.
        own = checks.rows("vectors", vectors) + 0.0
        own.flags.writeable = False
        vars(self).update(vectors=own, dim=own.shape[1])

    def parts(self) -> tuple[Part, ...]:
        """Return this distribution as one part, with the vectors as centres and no noise."""
        return (Part(1.0, self.vectors, np.zeros((self.dim, self.dim))),)

    def scaled(self, factor: float) -> "Empirical":
        """Return this error with every vector multiplied by `factor`."""
        return Empirical(self.vectors * factor)

    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this distribution in a scenario file."""
        return {"model": "empirical", "vectors": self.vectors.tolist()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Empirical) and np.array_equal(self.vectors, other.vectors)

    def __hash__(self) -> int:
        return hash(self.vectors.tobytes())

    def __repr__(self) -> str:
        return f"Empirical({len(self.vectors):,} vectors, dim={self.dim})"
