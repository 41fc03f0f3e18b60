"""The exact distribution of the norm of any Gaussian in 1 to 3 dimensions."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from truthgap.analytic.arrays import Floats, require, unwrap
from truthgap.model import Gaussian, InputError, Statistic, checks


class Norm:
    """The distribution of the length of a Gaussian error, whatever its ellipse and bias.

    Methods take a number or an array, and return the same. `cdf` and `sf` both keep their relative
    accuracy, however far into the tail. docs/exact.md has the method.

    Parameters
    ----------
    gaussian : Gaussian
        The error, in 1 to 3 dimensions.

    Examples
    --------
    >>> norm = Norm(Gaussian(sigma=(1, 1)))
    >>> round(norm.mean(), 4), round(norm.quantile(0.95), 4)
    (1.2533, 2.4477)
    """

    def __init__(self, gaussian: Gaussian) -> None:
        from truthgap.analytic.mixture import expand_sum  # loads Numba

        if not isinstance(gaussian, Gaussian):
            raise InputError(
                f"Norm takes a Gaussian, not {gaussian!r}; `predict` takes the other error models"
            )
        self._gaussian = gaussian
        self._mixture = expand_sum([gaussian.parts()], tolerance=0.0)

    @property
    def gaussian(self) -> Gaussian:
        """The error whose length this is."""
        return self._gaussian

    def __repr__(self) -> str:
        return f"Norm({self.gaussian!r})"

    def pdf(self, x: ArrayLike) -> Floats:
        """Return the probability density at x."""
        sigmas = self._mixture.gaussians.sigmas
        if not sigmas.any():
            raise InputError("sigma must be positive on some axis for the error to have a density")
        # Only an error along a line has a density at 0, which is its limit from above.
        zero = 1e-100 * sigmas.max() if np.count_nonzero(sigmas) == 1 else 0.0
        return _apply(lambda radius: self._mixture.tail(radius or zero, upper=False)[2], "x", x)

    def cdf(self, x: ArrayLike) -> Floats:
        """Return the share of errors up to x."""
        return _apply(lambda radius: self._mixture.share(radius, upper=False), "x", x)

    def sf(self, x: ArrayLike) -> Floats:
        """Return the share of errors above x."""
        return _apply(lambda radius: self._mixture.share(radius, upper=True), "x", x)

    def quantile(self, q: ArrayLike) -> Floats:
        """Return the error that a share q of all errors stays below, for 0 < q < 1."""
        if not (isinstance(q, float) and 0 < q < 1):
            q = checks.array("q", q)
            require((q > 0) & (q < 1), "q must lie strictly between 0 and 1", got=q)
        return _apply(self._mixture.quantile, "q", q)

    def mean(self) -> float:
        """Return the mean length."""
        return self._mixture.mean()

    def rms(self) -> float:
        """Return the root mean square length."""
        return math.hypot(*self.gaussian.sigma, *self.gaussian.bias)

    def statistic(self, name: str | Statistic) -> float:
        """Return a statistic by name: `mean`, `rms`, `median`, `pNN`, `within:R` or `beyond:R`."""
        wanted = Statistic.parse(name)
        return self.rms() if wanted.kind == "rms" else self._mixture.statistic(wanted)


def _apply(function: Callable[[float], float], name: str, values: ArrayLike) -> Floats:
    """Check the argument called `name`, and apply a function of one number to each of its own."""
    if isinstance(values, float) and abs(values) <= checks.LARGEST:  # spares the array's overhead
        return function(float(values))
    numbers = checks.array(name, values)
    return unwrap(np.reshape([function(x) for x in numbers.ravel().tolist()], numbers.shape))
