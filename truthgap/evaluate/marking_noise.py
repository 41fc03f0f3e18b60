"""Split a system's errors into what is known exactly, and the marking noise that is left in them.

Every step of the correction starts from this split. The map error and the marking's bias are known,
and come out row by row. Of the rest only the distribution is known, which is a `Noise`.
"""

import numpy as np

from truthgap.evaluate.errors import ErrorSource, inverse_distortion
from truthgap.evaluate.lingering import lingering
from truthgap.inference.noise import Noise
from truthgap.model import (
    FloatArray,
    TruthError,
)


def separate_noise(source: ErrorSource, truth: TruthError) -> tuple[FloatArray, Noise | None]:
    """Return the errors less all that is known exactly, and the marking noise left in them."""
    vectors, errors = source.vectors_without(truth.map), source.errors
    if not truth.marking:
        return vectors, None
    row_scales = np.ones(len(errors)) if errors.marking_scale is None else errors.marking_scale
    if errors.sigma is not None:
        row_scales = row_scales * errors.sigma
    n_marks: float = errors.n_marks
    if truth.marking_time and n_marks > 1:
        row_scales, n_marks, *_ = lingering(source, truth.marking_time)
    matrix = inverse_distortion(truth.map, errors.dim)
    noise, bias = Noise.from_marking(truth.marking, matrix, row_scales, n_marks, vectors)
    if bias.any() and source.align == "none":  # An alignment has removed the bias already.
        vectors = vectors - bias
    return vectors, noise if noise.mean_power else None
