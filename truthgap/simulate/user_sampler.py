"""The trials of a scenario that has a user's own error model, which no kernel can draw.

The trials are cut into batches of a fixed size. Each source of each batch has a NumPy generator of
its own, seeded by the batch's number, so any thread can draw any trial and gets the same one. A
built-in real or marking error still comes from `sampler`, with the numbers it has in any scenario.
"""

import numpy as np

from truthgap.model import Distribution, FloatArray, Gaussian, Scenario, checks
from truthgap.model.map_error import ModelledMap
from truthgap.model.scenario import check_scenario
from truthgap.model.user_models import (
    ROWS_PER_CALL,
    draw_positions,
    refuse_positions,
    user_models_in,
)
from truthgap.simulate.sampler import (
    INDEPENDENT,
    MAP,
    MARKING,
    REAL,
    Sampler,
    fill_norms,
    fill_vectors,
    new_block,
)

_POSITIONS, _COINS = 3, 4  # the generators beside those of the three sources


class UserSampler:
    """A scenario with a `PerAxis` or a `Custom` error, and a seed."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.scenario, self.seed, self.dim = scenario, checks.seed(seed), scenario.dim
        for model in scenario.user_models():
            model.check_on(scenario.site)
        real, marking = scenario.real, scenario.marking
        self._models: dict[int, Distribution] = {}  # by source, those that are drawn here
        if user_models_in(real):
            self._models[REAL], real = real, Gaussian(0, dim=self.dim)
        if marking and user_models_in(marking):
            self._models[MARKING], marking = marking, None
        if isinstance(scenario.map, ModelledMap):
            self._models[MAP] = scenario.map.model
        rest = Scenario(real, marking=marking, marking_correlation=scenario.marking_correlation)
        self._built_in = Sampler.of(rest, seed)

    def vectors(self, start: int, count: int, correlations: FloatArray) -> FloatArray:
        """Return the errors of the trials from `start`, as `draw_vectors` does."""
        vectors = draw_vectors(self._built_in, start, count, correlations)
        for first in range(start - start % ROWS_PER_CALL, start + count, ROWS_PER_CALL):
            low, high = max(first, start), min(first + ROWS_PER_CALL, start + count)
            for source, drawn in self._draw_batch(first // ROWS_PER_CALL).items():
                vectors[source, low - start : high - start] = drawn[low - first : high - first]
        if len(correlations) and REAL in self._models:
            coins = self._generator(_COINS, start)
            vectors[REAL] = _hold(vectors[REAL], np.resize(correlations, count), coins)
        vectors[-1] = vectors[REAL] + vectors[MARKING] + vectors[MAP]
        return vectors

    def _draw_batch(self, batch: int) -> dict[int, FloatArray]:
        """Return a whole batch of each source that no kernel draws. They share their positions."""
        site, map = self.scenario.site, self.scenario.map
        positions = draw_positions(site, self.dim, self._generator(_POSITIONS, batch))
        drawn = {
            source: model.sample(self._generator(source, batch), positions)
            for source, model in self._models.items()
        }
        if map and MAP not in drawn:
            drawn[MAP] = map.at(positions)
        return drawn

    def _generator(self, source: int, batch: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(source, batch)))


AnySampler = Sampler | UserSampler


def sampler_for(scenario: Scenario, seed: int) -> AnySampler:
    """Return the compiled sampler, unless the scenario has a model of the user's own."""
    check_scenario(scenario)
    return UserSampler(scenario, seed) if scenario.user_models() else Sampler.of(scenario, seed)


def draw_vectors(
    sampler: AnySampler, start: int, count: int, correlations: FloatArray = INDEPENDENT
) -> FloatArray:
    """Return the errors of the trials from `start`, indexed as `fill_vectors` has them."""
    if isinstance(sampler, UserSampler):
        return sampler.vectors(start, count, correlations)
    vectors = np.empty((4, count, sampler.dim))
    fill_vectors(sampler, start, new_block(), vectors, 0, count, correlations)
    return vectors


def draw_norms(sampler: AnySampler, start: int, count: int) -> FloatArray:
    """Return the lengths of the real and the validation errors from `start`, as two rows."""
    if isinstance(sampler, UserSampler):
        real, _, _, validation = draw_vectors(sampler, start, count)
        return np.sqrt([np.einsum("ij,ij->i", each, each) for each in (real, validation)])
    norms = np.empty((2, count))
    fill_norms(sampler, start, new_block(), norms[0], norms[1])
    return norms


def draw_along(
    model: Distribution, positions: FloatArray, correlations: FloatArray, seed: int
) -> FloatArray:
    """Return a series of a user's model at the positions of a path."""
    for each in user_models_in(model):
        each.check(positions[:ROWS_PER_CALL])
    rng = np.random.default_rng(seed)
    vectors = model.sample(rng, positions)
    if not len(correlations):
        return vectors
    refuse_positions(model, "a correlation time needs")
    return _hold(vectors, correlations, rng)


def _hold(vectors: FloatArray, correlations: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Let each row keep the vector before it, with its correlation as the chance."""
    is_new = rng.random(len(vectors)) >= correlations
    return np.asarray(vectors[np.maximum.accumulate(np.arange(len(vectors)) * is_new)])
