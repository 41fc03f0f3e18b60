"""The smoothest mixture of given Gaussians in the plane that meets linear conditions.

Roughness is the Fisher information for location: the integral of |grad f|^2 / f, for a density f.
Under a stated mean and variance alone, the Gaussian has the least. It is convex in the mixture's
weights, so the answer does not depend on where the search starts.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import LinearConstraint, minimize

from truthgap.model import FloatArray, Gaussian, Mixture

# The quadrature's nodes are x = 3 sinh(t) metres, for evenly spaced t. They are 0.2 m apart near
# the origin, for the narrowest Gaussians, and reach 30 m along X and 10 m along Y.
_SCALE = 3.0
_STEP = 0.06
_STEPS_ALONG_X, _STEPS_ALONG_Y = 50, 32

_NO_MASS = 1e-12  # added to each node's mass, so that an empty node does not divide by zero
_NO_WEIGHT = 1e-9  # A smaller weight is the solver's rounding of zero.


class Basis:
    """Gaussians without correlation, whose mixtures are searched.

    Attributes
    ----------
    gaussians : sequence of Gaussian
        The components.
    centres, sigmas : array of shape (n, 2)
        Their biases and sigmas.
    """

    def __init__(self, gaussians: Sequence[Gaussian]) -> None:
        self.gaussians = gaussians
        self.centres = np.array([each.bias for each in gaussians])
        self.sigmas = np.array([each.sigma for each in gaussians])

        x, y = (
            _SCALE * np.sinh(_STEP * np.arange(-steps, steps + 1))
            for steps in (_STEPS_ALONG_X, _STEPS_ALONG_Y)
        )
        self._nodes = np.reshape(np.meshgrid(x, y), (2, -1)).T
        areas = np.prod(_STEP * np.hypot(_SCALE, self._nodes), axis=1, keepdims=True)
        z = (self._nodes[:, None] - self.centres) / self.sigmas
        densities = np.exp(-0.5 * np.sum(z**2, axis=2)) / (2 * np.pi * self.sigmas.prod(axis=1))
        # By node and component. The subnormal numbers of the far tails would be slow to multiply.
        self._masses = np.where(densities > _NO_MASS**2, areas * densities, 0.0)
        self._slopes = np.array([-z[..., i] / self.sigmas[:, i] * self._masses for i in (0, 1)])

    def means_of(self, function: Callable[[FloatArray], FloatArray]) -> FloatArray:
        """Return each component's mean of a smooth function, which takes rows of (x, y)."""
        return function(self._nodes) @ self._masses

    def roughness(self, weights: FloatArray) -> tuple[float, FloatArray]:
        """Return a mixture's Fisher information, and its gradient with respect to the weights."""
        slopes = self._slopes @ weights
        scores = slopes / (self._masses @ weights + _NO_MASS)
        gradient = 2 * np.tensordot(scores, self._slopes) - np.sum(scores**2, axis=0) @ self._masses
        return float(np.sum(scores * slopes)), gradient

    def smoothest(self, zero: Sequence[FloatArray], positive: Sequence[FloatArray]) -> Mixture:
        """Return the least rough mixture that meets the conditions.

        A condition has a value for each component. Its weighted mean must be 0 for those in `zero`,
        and at least 0 for those in `positive`.
        """
        count = len(self.gaussians)
        found = minimize(
            self.roughness,
            np.full(count, 1 / count),
            jac=True,
            method="SLSQP",
            bounds=[(0, 1)] * count,
            constraints=[
                LinearConstraint(np.ones(count), 1, 1),
                LinearConstraint(np.array(zero), 0, 0),
                LinearConstraint(np.array(positive), 0, np.inf),
            ],
            options={"maxiter": 1000, "ftol": 1e-7},  # It takes about 100 steps to these 7 digits.
        )
        if not found.success:
            raise RuntimeError(f"no mixture was found that meets the conditions: {found.message}")
        used = np.flatnonzero(found.x > _NO_WEIGHT).tolist()
        return Mixture([self.gaussians[i] for i in used], found.x[used] / found.x[used].sum())
