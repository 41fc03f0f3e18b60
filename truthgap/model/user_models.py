"""A user's own error models, `PerAxis` and `Custom`, which are known only by their draws.

They have no `parts`, so whatever needs a formula raises `NoFormulaError` on them.

References
----------
B. M. Hill, "A simple general approach to inference about the tail of a distribution", Annals of
Statistics 3, 1975.
"""

import copy
import inspect
import json
import math
import reprlib
from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import ArrayLike

from truthgap.model import checks
from truthgap.model.checks import FloatArray
from truthgap.model.distributions import Distribution, Mixture, Part, moment_name
from truthgap.model.exceptions import InputError, NoFormulaError
from truthgap.model.user_code import FileFunction, PythonObject, fingerprint, name_of

if TYPE_CHECKING:
    from truthgap.model.scenario import Site

ROWS_PER_CALL = 2**14
"""Enough to hide the cost of a call. Another value would give other trials for the same seed."""

# The tail is judged by the longest 256 of a million draws, which give its index to 1/16.
_TAIL_DRAWS, _TAIL_COUNT = 2**20, 256
# A moment is trusted if the index is this many standard errors above its order. A model that just
# lacks the moment, as a Cauchy lacks its mean, then passes once in 10,000.
_TAIL_EVIDENCE = 3.5
# Fair coins stray this many standard deviations from an even split twice in a billion times.
_UNFAIR_COINS = 6
# A function is tried at positions of these powers of ten, from millimetres to the Earth's size.
_PROBED_DECADES = (-3, 7)


class UserModel(Distribution):
    """An error model that is drawn in Python.

    Attributes
    ----------
    factor : float
        What every draw is multiplied by.
    tail_index : float or None
        The order below which its moments exist, or None if the draws have to show that.
    """

    factor: float
    tail_index: float | None

    def __init__(self, dim: int, factor: float, tail_index: float | None) -> None:
        if tail_index is not None and tail_index != math.inf:
            tail_index = checks.number("tail_index", tail_index, 0)
        self.dim, self.factor = checks.dimension(dim), checks.number("factor", factor, 0)
        self.tail_index = tail_index
        self._tail_by_site: dict[Site | None, float] = {}

    @abstractmethod
    def _draw(self, rng: Generator, positions: FloatArray) -> ArrayLike:
        """Call the user's code."""

    @abstractmethod
    def _identity(self) -> object:
        """Return what is equal for two models that draw alike, before their factors."""

    def parts(self) -> tuple[Part, ...]:
        """Raise `NoFormulaError`."""
        raise NoFormulaError(f"{self!r} is known only by its draws")

    def scaled(self, factor: float) -> "UserModel":
        """Return this error with every vector multiplied by `factor`."""
        scaled = copy.copy(self)
        scaled.factor = checks.number("factor", factor * self.factor, 0)
        return scaled

    def sample(self, rng: Generator, positions: FloatArray) -> FloatArray:
        """Return an error vector for each position, or say what is wrong with the user's code."""
        return self.factor * self._checked_draw(rng, positions)

    def _checked_draw(self, rng: Generator, positions: FloatArray) -> FloatArray:
        try:
            with np.errstate(all="ignore"):  # A NaN is reported below, with its position.
                answer = self._draw(rng, positions.copy())
        except Exception as error:
            raise InputError(f"{self!r} raised {type(error).__name__}: {error}") from error
        vectors = checks.numeric(f"what {self!r} returns", answer)
        if self.dim == 1 and vectors.ndim == 1:
            vectors = vectors[:, np.newaxis]
        if vectors.shape != positions.shape:
            raise InputError(
                f"{self!r} must return one vector for each position, as an array of shape "
                f"{positions.shape} with dim = {self.dim}, but returned shape {vectors.shape}"
            )
        usable = np.abs(vectors) <= checks.LARGEST
        if not usable.all():
            row = int(np.argmin(usable.all(axis=1)))
            raise InputError(
                f"{self!r} returned {vectors[row].tolist()} at the position "
                f"{positions[row].round(6).tolist()}; an error must not be NaN, infinite or over "
                f"{checks.LARGEST:g}"
            )
        return vectors

    def check(self, positions: FloatArray) -> None:
        """Refuse code whose draws a seed cannot repeat, or that depend on each other."""
        first, again, other = (
            self._checked_draw(default_rng(seed), positions) for seed in (0, 0, 1)
        )
        if not np.array_equal(first, again):
            raise InputError(
                f"{self!r} gave two answers for one seed; take every random number from the `rng` "
                "that it is given, and keep nothing between calls"
            )
        # Of two independent draws at a position, a fair coin says which is larger, or longer.
        longer = np.abs(first).sum(axis=1) - np.abs(other).sum(axis=1)
        coins = np.sign(np.column_stack([first - other, longer]))
        if (coins.sum(axis=0) ** 2 > _UNFAIR_COINS**2 * np.abs(coins).sum(axis=0)).any():
            raise InputError(
                f"{self!r} shares a random number between the rows of a call, so they are not "
                "independent trials; draw one for each position, or make it a fixed parameter"
            )

    @cached_property
    def depends_on_position(self) -> bool:
        """Whether the same random numbers give other errors elsewhere."""
        somewhere, rng = np.ones((ROWS_PER_CALL, self.dim)), default_rng(0)
        sizes = 10 ** rng.uniform(*_PROBED_DECADES, (ROWS_PER_CALL, 1))
        elsewhere = sizes * rng.standard_normal(somewhere.shape)
        self.check(somewhere)
        here = self._checked_draw(default_rng(0), somewhere)
        try:
            return not np.array_equal(here, self._checked_draw(default_rng(0), elsewhere))
        except InputError:
            return True

    def check_on(self, site: "Site | None") -> None:
        """Refuse faulty code, and a model that needs a site if there is none."""
        if site:
            self.check(draw_positions(site, self.dim, default_rng(0)))
        elif self.depends_on_position:
            raise InputError(
                f"{self!r} depends on the position, so it needs a scenario with a site, such as a "
                "rectangle"
            )

    def missing_moment(self, order: int, site: "Site | None") -> str | None:
        """Return why the moment of this order cannot be trusted to exist, or None if it can."""
        if not (order and self.factor):
            return None
        if self.tail_index is not None:
            stated = f"{self!r} with tail_index = {self.tail_index:g} has no finite"
            return None if self.tail_index > order else f"{stated} {moment_name(order)}"
        if site not in self._tail_by_site:
            self._tail_by_site[site] = self._estimate_tail_index(site)
        index = self._tail_by_site[site]
        if index * (1 - _TAIL_EVIDENCE / math.sqrt(_TAIL_COUNT)) > order:
            return None
        return (
            f"{self!r} may have no finite {moment_name(order)}, as its draws show a tail index of "
            f"about {index:.2g} (state tail_index if you know it)"
        )

    def _estimate_tail_index(self, site: "Site | None") -> float:
        """Return Hill's estimate of a, for a chance of errors over r that falls as r^-a."""
        self.check_on(site)
        rng = default_rng(0)

        def draw() -> FloatArray:
            return self._checked_draw(rng, draw_positions(site, self.dim, rng))

        centre = np.median(draw(), axis=0)  # A large bias would hide the tail.
        offsets = (draw() - centre for _ in range(_TAIL_DRAWS // ROWS_PER_CALL))
        squares = np.concatenate([np.einsum("ij,ij->i", each, each) for each in offsets])
        longest = np.sqrt(np.partition(squares, -_TAIL_COUNT - 1)[-_TAIL_COUNT - 1 :])
        if longest[0] == longest.max():
            return math.inf
        return float(1 / np.log(longest[1:] / longest[0]).mean()) if longest[0] else 0.0

    def _describe_options(self) -> dict[str, Any]:
        stated = {} if self.tail_index is None else {"tail_index": self.tail_index}
        return {"dim": self.dim, "factor": self.factor, **stated}

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, UserModel)
            and self._describe_options() == other._describe_options()
            and self._identity() == other._identity()
        )

    def __hash__(self) -> int:
        return hash((repr(self), self.dim, self.factor))


def members(model: Distribution | None) -> list[Distribution]:
    """Return the models that an error is drawn from: itself, or all that a mixture can pick."""
    if not isinstance(model, Mixture):
        return [model] if model else []
    picked = zip(model.components, model.weights, strict=True)
    return [member for component, weight in picked if weight for member in members(component)]


def user_models_in(*models: Distribution | None) -> list[UserModel]:
    """Return the user's own models among these, and in any mixture among them."""
    return [each for model in models for each in members(model) if isinstance(each, UserModel)]


def refuse_positions(model: Distribution | None, needs: str) -> None:
    """Refuse a model that depends on the position, for a use that `needs` one that does not."""
    for each in user_models_in(model):
        if each.depends_on_position:
            raise InputError(
                f"{needs} an error that is the same everywhere, but {each!r} depends on the "
                "position"
            )


def draw_positions(site: "Site | None", dim: int, rng: Generator) -> FloatArray:
    """Return the positions for one call. Without a site, `check_on` has shown that any will do."""
    return site.sample(rng, ROWS_PER_CALL) if site else np.ones((ROWS_PER_CALL, dim))


class PerAxis(UserModel):
    """An error whose axes are independent, each with any distribution of SciPy's.

    Parameters
    ----------
    *distributions
        One for each axis, or one for them all: such as `scipy.stats.laplace(scale=2)`, a discrete
        distribution, an `rv_histogram` or `scipy.stats.Normal()`.
    dim : {1, 2, 3}, optional
        The number of axes. By default the number of distributions, or 2 if there is one.
    factor : float, default 1
        Every vector is multiplied by this.
    tail_index : float, optional
        Only moments of an order below this exist; it is `math.inf` if all do. By default it is
        judged from a million draws, and a mean or a standard error in doubt is left out.

    Examples
    --------
    >>> from scipy import stats
    >>> from truthgap import Scenario, simulate
    >>> model = PerAxis(stats.laplace(scale=2), stats.norm(0, 1))
    >>> model
    PerAxis(laplace(scale=2), norm(loc=0, scale=1))
    >>> round(simulate.run(Scenario(model), trials=10**5, statistics="rms").real["rms"].value, 1)
    3.0
    """

    def __init__(
        self,
        *distributions: Any,
        dim: int | None = None,
        factor: float = 1.0,
        tail_index: float | None = None,
    ) -> None:
        count = checks.integer("the number of distributions", len(distributions), 1, 3)
        super().__init__(max(count, 2) if dim is None else dim, factor, tail_index)
        if count not in (1, self.dim):
            raise InputError(f"give 1 distribution or {self.dim}, one for each axis, not {count}")
        for each in distributions:
            if isinstance(each, Distribution) or not (
                hasattr(each, "rvs") or hasattr(each, "icdf")
            ):
                raise InputError(
                    "PerAxis takes distributions such as scipy.stats.laplace(scale=2), one after "
                    f"the other, not {reprlib.repr(each)}"
                )
        self.distributions = distributions
        self._tables = [_describe_axis(each) for each in distributions]
        self._checked_draw(default_rng(0), np.ones((5, self.dim)))  # SciPy checks only as it draws.

    def _draw(self, rng: Generator, positions: FloatArray) -> ArrayLike:
        n = len(positions)
        axes = self.distributions * (self.dim // len(self.distributions))
        return np.column_stack(
            [
                each.rvs(size=n, random_state=rng)
                if hasattr(each, "rvs")
                else each.sample(n, rng=rng)
                for each in axes
            ]
        )

    def check_on(self, site: "Site | None") -> None:
        """Do nothing: SciPy's draws are independent, of each other and of the position."""

    def _identity(self) -> object:
        return self._tables

    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this distribution in a scenario file."""
        axes = [dict(table) for table in self._tables]
        content = axes[0] if len(axes) == 1 else {"axes": axes}
        return {"model": "per-axis", **content, **self._describe_options()}

    def __repr__(self) -> str:
        def in_words(distribution: object, **arguments: object) -> str:
            return f"{distribution}({', '.join(f'{k}={v}' for k, v in arguments.items())})"

        return f"PerAxis({', '.join(in_words(**table) for table in self._tables)})"


def _describe_axis(distribution: Any) -> dict[str, Any]:
    """Return a distribution's name in `scipy.stats` and its arguments, if those say all of it."""
    from scipy import stats  # slow to import, and loaded already by whoever has a distribution

    family = getattr(distribution, "dist", None)
    name = getattr(family, "name", None)
    if name and type(getattr(stats, name, None)) is type(family):
        given = dict(zip(_argument_names(family), distribution.args, strict=False))
        given |= distribution.kwds
        if all(isinstance(value, Real) for value in given.values()):
            plain = {key: np.asarray(value).item() for key, value in given.items()}
            return {"distribution": name, **plain}
    return {"distribution": PythonObject(distribution)}


def _argument_names(family: Any) -> list[str]:
    shapes = (family.shapes or "").replace(",", " ").split()
    return [*shapes, "loc", "scale"] if hasattr(family, "pdf") else [*shapes, "loc"]


def axis_from(table: Mapping[str, Any]) -> Any:
    """Return the SciPy distribution that a table names: the inverse of `_describe_axis`."""
    from scipy import stats

    arguments = dict(table)
    name = arguments.pop("distribution", None)
    if isinstance(name, PythonObject):
        if arguments:
            raise InputError(f"{name!r} has no name in scipy.stats, so only its factor can change")
        return name.value
    family: Any = getattr(stats, str(name), None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise InputError(
            f'distribution must name one in scipy.stats, such as "laplace", not {name!r}'
        )
    known = _argument_names(family)
    if set(arguments) - set(known) or set(known) - {"loc", "scale", *arguments}:
        given = ", ".join(arguments) or "none"
        raise InputError(f"the arguments of {name} are {', '.join(known)}; got {given}")
    for key, value in arguments.items():
        if isinstance(value, bool) or not isinstance(value, Real):
            raise InputError(f"{key} must be one number, not {reprlib.repr(value)}")
    return family(**arguments)


class Custom(UserModel):
    """An error that a function of your own draws, and that may depend on the position.

    Parameters
    ----------
    function : callable
        ``function(rng, positions, **parameters)`` returns an error vector for each true position.
        Both are arrays of shape (n, dim). The rows must be independent, with every random number
        taken from `rng`, a `numpy.random.Generator`. Several threads may call it at once.
    parameters : mapping, optional
        Further arguments, by name, which a study can sweep: numbers, text, or lists of them.
    dim : {1, 2, 3}, default 2
        The number of axes.
    factor : float, default 1
        Every vector is multiplied by this.
    tail_index : float, optional
        As for `PerAxis`.

    Examples
    --------
    A system that gets worse with the distance from an anchor at the origin:

    >>> from truthgap import Scenario, Site, simulate
    >>> def ranging(rng, positions, share):
    ...     distances = np.linalg.norm(positions, axis=1, keepdims=True)
    ...     return share * distances * rng.standard_normal(positions.shape)
    >>> model = Custom(ranging, parameters={"share": 0.1})
    >>> scenario = Scenario(model, site=Site.rectangle(30, 30))
    >>> round(simulate.run(scenario, trials=10**6, statistics="rms").real["rms"].value, 1)
    3.5
    """

    def __init__(
        self,
        function: Callable[..., ArrayLike],
        *,
        parameters: Mapping[str, Any] | None = None,
        dim: int = 2,
        factor: float = 1.0,
        tail_index: float | None = None,
    ) -> None:
        super().__init__(dim, factor, tail_index)
        if not callable(function):
            raise InputError(
                "function must be a function(rng, positions), or in a file its name as "
                f'"FILE.py:NAME", not {reprlib.repr(function)}'
            )
        self.function = function
        try:  # As text, they can be compared, and no call can change them for the next.
            self._parameters = json.dumps(
                {**(parameters or {})}, default=lambda array: array.tolist(), sort_keys=True
            )
        except (TypeError, AttributeError):
            raise InputError(
                "parameters must be a table of numbers, text or lists of them, not "
                f"{reprlib.repr(parameters)}"
            ) from None
        self._check_arguments()
        # A function changes with the globals that it reads, and is then another model to a cache.
        self._fingerprint = fingerprint(function)

    @property
    def parameters(self) -> dict[str, Any]:
        """The function's further arguments."""
        return dict(json.loads(self._parameters))

    def _check_arguments(self) -> None:
        function = self.function
        loaded = function.load() if isinstance(function, FileFunction) else function
        try:
            signature = inspect.signature(loaded)
        except ValueError:  # Some compiled functions have none.
            return
        try:
            signature.bind("rng", "positions", **self.parameters)
        except TypeError as error:
            call = ", ".join(["rng", "positions", *(f"{name}=..." for name in self.parameters)])
            raise InputError(f"{name_of(function)} cannot take ({call}): {error}") from None

    def _draw(self, rng: Generator, positions: FloatArray) -> ArrayLike:
        return self.function(rng, positions, **self.parameters)

    def _identity(self) -> object:
        return self.function, self._fingerprint, self._parameters

    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this distribution in a scenario file."""
        in_file = isinstance(self.function, FileFunction)
        function = self.function if in_file else PythonObject(self.function)
        content = {"function": function, "parameters": self.parameters}
        return {"model": "custom", **content, **self._describe_options()}

    def __repr__(self) -> str:
        arguments = (f"{name}={reprlib.repr(value)}" for name, value in self.parameters.items())
        return f"Custom({', '.join([name_of(self.function), *arguments])})"
