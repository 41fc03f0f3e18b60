"""The function that own-models.toml names."""

import numpy as np


def bend(rng, positions, depth):
    """Return the error of a floor plan that sags in the middle of a 40 m hall."""
    return np.outer(np.sin(np.pi * positions[:, 0] / 40), [0, -depth])
