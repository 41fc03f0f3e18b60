"""The paper's experiment (section IV, Figures 8 to 12), on any errors or on a user's pairs.

The real error is known. A marking error or a map shift is added to it, the paper's algorithm takes
that out again, and its answer is compared with the real error.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from truthgap import simulate
from truthgap.analytic import paper, rice
from truthgap.evaluate import Pairs
from truthgap.io.files import naming
from truthgap.model import (
    FloatArray,
    Gaussian,
    InputError,
    Result,
    Scenario,
    Statistic,
    Table,
    checks,
)
from truthgap.pairing.checks import check_axes
from truthgap.verify.reproduction import printed

PERCENTILE_LEVELS = np.arange(1, 100) / 100
PERCENTILES = tuple(Statistic.quantile(level).name for level in PERCENTILE_LEVELS.tolist())

MIN_PAIRS = 10  # A judgement: with fewer, a histogram and a fitted distribution show nothing.
_MAX_BINS = 60  # These two only set how finely the figures are drawn.
_CURVE_POINTS = 300
_RICE_SCAN_STEPS = 18  # 5 degrees each, where the likelihood's two maxima are some 40 apart


@dataclass(frozen=True)
class PaperCorrection:
    """One statistic put through one of the paper's algorithms, where the right answer is known.

    Attributes
    ----------
    u : float
        The validation error's statistic.
    v : float
        The marking error's statistic, or the length of the shift.
    real : float
        The real error's statistic.
    theoretical : float or None
        The algorithm's answer, under the paper's name for it. There is none unless u > v.
    """

    u: float
    v: float
    real: float
    theoretical: float | None

    @classmethod
    def for_marking(cls, u: float, marking: float, real: float) -> "PaperCorrection":
        """Apply Algorithm 1, which is the same for every statistic."""
        return cls(u, marking, real, paper_answer(u, marking=marking))

    @classmethod
    def for_shift(cls, statistic: str, u: float, shift: float, real: float) -> "PaperCorrection":
        """Apply Algorithm 2, for a map that is off by `shift` along X and as far along Y."""
        length = math.hypot(shift, shift)
        return cls(u, length, real, paper_answer(u, shift=length, statistic=statistic))

    @property
    def miss(self) -> float | None:
        """How far the answer lies above the real error, in percent."""
        return self._difference_in_percent(self.theoretical, self.real)

    @property
    def uncorrected_miss(self) -> float | None:
        """How far the validation error lies above the real error, in percent."""
        return self._difference_in_percent(self.u, self.real)

    @property
    def gain(self) -> float | None:
        """What the algorithm takes off, in percent of the real error."""
        return self._difference_in_percent(self.u, self.theoretical)

    def _difference_in_percent(self, first: float | None, second: float | None) -> float | None:
        if first is None or second is None or not self.real:
            return None
        return 100 * (first - second) / self.real


def paper_answer(
    u: float, *, marking: float = 0.0, shift: float = 0.0, statistic: str = "mean"
) -> float | None:
    """Return `paper.both_algorithms` of one number, or None if it has no answer."""
    answer = paper.both_algorithms(np.array([u], float), marking, shift, statistic).item()
    return None if math.isnan(answer) else answer


@dataclass(frozen=True, eq=False)
class FittedDistribution:
    """A maximum-likelihood fit, with its density at the sample's `grid` and its percentiles."""

    parameters: Mapping[str, float]
    density: FloatArray
    percentiles: FloatArray


@dataclass(frozen=True, eq=False)
class NormSample:
    """A summary of a sample of error norms.

    Attributes
    ----------
    edges, density : array
        Its histogram, up to the 99th percentile.
    percentiles : array
        Its percentiles 1 to 99, by Hazen's rule.
    grid : array
        The norms at which the fitted densities are given.
    fits : mapping of FittedDistribution
        The distributions fitted to it, by name.
    """

    edges: FloatArray
    density: FloatArray
    percentiles: FloatArray
    grid: FloatArray
    fits: Mapping[str, FittedDistribution]


@dataclass(frozen=True, eq=False)
class Experiment:
    """The data of the paper's section IV.

    Attributes
    ----------
    count : int
        The number of error vectors.
    step : float
        The length that stands for the paper's 1 m of shift.
    marking, validation, real : NormSample
        The three errors, without a shift.
    shifted : NormSample
        The real error under a shift of 3 steps along X and along Y.
    by_percentile : tuple of PaperCorrection
        Algorithm 1 at the percentiles 1 to 99.
    by_shift : mapping
        Algorithm 2, as a `PaperCorrection` by statistic and then by shift.
    """

    count: int
    step: float
    marking: NormSample
    validation: NormSample
    real: NormSample
    shifted: NormSample
    by_percentile: tuple[PaperCorrection, ...]
    by_shift: Mapping[str, Mapping[float, PaperCorrection]]


def experiment(real: ArrayLike, marking: ArrayLike, *, step: float = 1.0) -> Experiment:
    """Repeat the paper's experiment on a sample of error vectors.

    Parameters
    ----------
    real, marking : array_like of shape (n, 2)
        The real error and the marking error at each point.
    step : float, default 1
        The map is shifted by 1 to 6 of these, along X and along Y.

    Returns
    -------
    Experiment

    References
    ----------
    Gu, Shokry and Youssef, "The Effect of Ground Truth Accuracy on the Evaluation of Localization
    Systems", arXiv:2106.13614, section IV.

    Examples
    --------
    >>> real, marking = np.random.default_rng(0).normal(size=(2, 10_000, 2))
    >>> row = experiment(2 * real, marking).by_shift["mean"][2.0]
    >>> f"validation {row.u:.1f}, corrected {row.theoretical:.1f}, real {row.real:.1f}"
    'validation 3.6, corrected 2.5, real 2.5'
    """
    real, marking = _check_vectors("real", real), _check_vectors("marking", marking)
    if len(real) != len(marking):
        raise InputError(f"real has {len(real):,} vectors and marking has {len(marking):,}")
    marking_norms = _summarize_norms("marking", marking)
    real_norms = _summarize_norms("real", real)
    validation_norms = _summarize_norms("validation", real + marking)
    shifted_norms = _summarize_norms(
        "shifted", real + step * printed.RICE_SHIFT, ("Rice", "Rayleigh", "exponential")
    )
    percentiles = np.column_stack(
        [validation_norms.percentiles, marking_norms.percentiles, real_norms.percentiles]
    )
    return Experiment(
        count=len(real),
        step=step,
        marking=marking_norms,
        validation=validation_norms,
        real=real_norms,
        shifted=shifted_norms,
        by_percentile=tuple(PaperCorrection.for_marking(*row) for row in percentiles.tolist()),
        by_shift=_correct_shifts(real, step),
    )


def _check_vectors(name: str, value: ArrayLike) -> FloatArray:
    vectors = checks.rows(name, value)
    if vectors.shape[1] != 2:
        raise InputError(f"the paper is about 2D errors, but {name} has shape {vectors.shape}")
    return vectors


def _correct_shifts(real: FloatArray, step: float) -> dict[str, dict[float, PaperCorrection]]:
    """Add each of the paper's shifts to the real error, and take it out with Algorithm 2."""
    unshifted = _mean_median_p95(real)
    corrections: dict[str, dict[float, PaperCorrection]] = {name: {} for name in unshifted}
    for steps in printed.SHIFTS:
        shift = float(f"{steps * step:.12g}")  # so that 3 times 0.1 is 0.3
        for name, u in _mean_median_p95(real + shift).items():
            corrections[name][shift] = PaperCorrection.for_shift(name, u, shift, unshifted[name])
    return corrections


def _mean_median_p95(vectors: FloatArray) -> dict[str, float]:
    norms = np.hypot(*vectors.T)
    median, p95 = np.quantile(norms, (0.5, 0.95), method="hazen").tolist()
    return {"mean": float(norms.mean()), "median": median, "p95": p95}


# Distributions fitted to the norms ----------------------------------------------------------------


def _summarize_norms(
    name: str, vectors: FloatArray, distributions: Iterable[str] = ("Rayleigh", "exponential")
) -> NormSample:
    norms = np.hypot(*vectors.T)
    percentiles = np.quantile(norms, PERCENTILE_LEVELS, method="hazen")
    p99 = percentiles[-1]
    if p99 == 0:
        raise InputError(
            f"the {name} error is zero at nearly every point, so no distribution fits it"
        )
    bins = min(math.ceil(2 * math.sqrt(len(norms))), _MAX_BINS)
    counts, edges = np.histogram(norms, bins, (0, p99))
    density = counts / (len(norms) * np.diff(edges))  # of the whole sample, as the fits are
    grid = np.linspace(0, p99, _CURVE_POINTS)
    fits = {each: _FIT_FUNCTIONS[each](norms, grid) for each in distributions}
    return NormSample(edges, density, percentiles, grid, fits)


def _fit_exponential(norms: FloatArray, grid: FloatArray) -> FittedDistribution:
    mean = float(norms.mean())
    density = np.exp(-grid / mean) / mean
    return FittedDistribution({"mean": mean}, density, -mean * np.log1p(-PERCENTILE_LEVELS))


def _fit_rayleigh(norms: FloatArray, grid: FloatArray) -> FittedDistribution:
    sigma = math.sqrt(np.mean(norms**2) / 2)
    return FittedDistribution({"sigma": sigma}, *_rice_curves(grid, 0.0, sigma))


def _fit_rice(norms: FloatArray, grid: FloatArray) -> FittedDistribution:
    # At the maximum, v^2 + 2 sigma^2 is the mean square. One unknown is left: the angle that
    # divides the rms between the two.
    rms = math.sqrt(np.mean(norms**2))

    def v_and_sigma(angle: float) -> tuple[float, float]:
        return rms * math.cos(angle), rms * math.sin(angle) / math.sqrt(2)

    def negative_log_likelihood(angle: float) -> float:
        density = rice.pdf(norms, *v_and_sigma(angle))
        return -float(np.log(np.maximum(density, np.finfo(float).tiny)).sum())

    # Under heavy tails there can be a second maximum at v = 0, so a scan comes first.
    edges = np.linspace(0, math.pi / 2, _RICE_SCAN_STEPS + 1)
    nearest = 1 + np.argmin([negative_log_likelihood(angle) for angle in edges[1:-1]])
    best = minimize_scalar(negative_log_likelihood, bounds=(edges[nearest - 1], edges[nearest + 1]))
    v, sigma = v_and_sigma(float(best.x))
    return FittedDistribution({"v": v, "sigma": sigma}, *_rice_curves(grid, v, sigma))


def _rice_curves(grid: FloatArray, v: float, sigma: float) -> tuple[FloatArray, FloatArray]:
    """Return a Rice distribution's density on the grid, and its percentiles."""
    density, percentiles = rice.pdf(grid, v, sigma), rice.quantile(PERCENTILE_LEVELS, v, sigma)
    return np.asarray(density), np.asarray(percentiles)


_FIT_FUNCTIONS = {"Rice": _fit_rice, "Rayleigh": _fit_rayleigh, "exponential": _fit_exponential}

# On a user's own pairs ----------------------------------------------------------------------------


@dataclass(frozen=True, repr=False, eq=False)
class OwnData(Result):
    """The paper's experiment on a user's pairs.

    Attributes
    ----------
    name : str
        What the tables and figures call the data.
    n_pairs : int
        The number of pairs.
    marking : Gaussian
        The marking error that was simulated.
    by_marking : mapping of PaperCorrection
        Algorithm 1, at the percentiles of Table III.
    by_shift : mapping
        Algorithm 2, as a `PaperCorrection` by statistic and then by shift along both X and Y.
    dropped : mapping of int
        The rows that are not among the pairs, by reason.
    """

    name: str
    n_pairs: int
    marking: Gaussian
    by_marking: Mapping[str, PaperCorrection]
    by_shift: Mapping[str, Mapping[float, PaperCorrection]]
    dropped: Mapping[str, int]
    _sample: Experiment  # The underscore keeps it out of the JSON.

    @property
    def sample(self) -> Experiment:
        """The data of Figures 9 to 12."""
        return self._sample

    @property
    def marking_in_words(self) -> str:
        """The simulated marking error, for a title."""
        size = f"sigma {self.marking.sigma[0]:.3g}, {self.marking.sigma[1]:.3g} m"
        return f"the paper's, {size}" if self.marking == printed.MARKING_REVERSED else size

    def tables(self) -> list[Table]:
        """Return a table for each of the two algorithms."""
        notes = [
            f"The horizontal errors of {self.n_pairs:,} pairs in {self.name}, taken as metres, "
            "stand for the real error. The truth's errors are simulated and added to them.",
            *(f"Dropped {count:,}: {why}." for why, count in self.dropped.items()),
        ]
        median = self.by_marking["median"]
        if median.v > median.real:
            notes.append("The marking error is larger than these errors; --marking sets another.")
        columns = ("validation", "real", "theoretical", "miss (%)")
        marked = [(name, *_table_cells(row)) for name, row in self.by_marking.items()]
        shifted = [
            (name, shift, *_table_cells(row))
            for name, rows in self.by_shift.items()
            for shift, row in rows.items()
        ]
        return [
            Table(
                f"Algorithm 1, under a simulated marking error ({self.marking_in_words})",
                ("statistic", *columns),
                marked,
                notes,
            ),
            Table(
                "Algorithm 2, under a simulated shift in X and Y",
                ("statistic", "shift", *columns),
                shifted,
            ),
        ]


def _table_cells(row: PaperCorrection) -> tuple[float | None, ...]:
    miss = None if row.miss is None else round(row.miss, 1)
    return row.u, row.real, row.theoretical, miss


def reproduce_on_pairs(
    pairs: Pairs, *, name: str, marking: Gaussian | None = None, seed: int = 0
) -> OwnData:
    """Repeat the paper's experiment with your pairs' errors as the real error.

    As in the paper, the truth's errors are simulated and added. To take your own truth's error
    out, use `evaluate.positions`.

    Parameters
    ----------
    pairs : Pairs
        At least 10, with two scored axes. Their unit is taken to be metres.
    name : str
        What the tables and figures call the data.
    marking : Gaussian, optional
        The marking error to add. By default, the paper's.
    seed : int, default 0
        For the draws of that marking error.

    Returns
    -------
    OwnData

    Examples
    --------
    >>> from truthgap import evaluate
    >>> result = reproduce_on_pairs(evaluate.pair("examples/pairs.csv"), name="pairs.csv")
    >>> result.marking_in_words
    "the paper's, sigma 0.16, 0.09 m"
    >>> list(result.by_marking)
    ['p25', 'median', 'p75', 'p95']
    """
    marking = marking or printed.MARKING_REVERSED
    errors = (pairs.reference - pairs.estimate)[:, pairs.axes]
    with naming(name):
        if len(errors) < MIN_PAIRS:
            raise InputError(f"the fits need {MIN_PAIRS} pairs or more, not {len(errors)}")
        check_axes(pairs.reference, pairs.estimate, "none")
        marking_errors = simulate.draw(Scenario(marking), trials=len(errors), seed=seed).real
        step = _shift_step(np.linalg.norm(errors, axis=1).mean())
        sample = experiment(errors, marking_errors, step=step)
    rows = dict(zip(PERCENTILES, sample.by_percentile, strict=True))
    table_3 = {statistic: rows[statistic] for statistic in printed.TABLE_3 if statistic in rows}
    return OwnData(name, len(errors), marking, table_3, sample.by_shift, pairs.dropped, sample)


def _shift_step(mean_error: float) -> float:
    """Return the length that is to this mean error as the paper's 1 m is to its own.

    It is rounded to 1, 2 or 5 times a power of ten.
    """
    if mean_error == 0:
        return 1.0
    ideal = mean_error / printed.TABLE_3["mean"].real
    decade = 10.0 ** math.floor(math.log10(ideal))
    steps = [digit * decade for digit in (1, 2, 5, 10)]
    return min(steps, key=lambda step: abs(math.log(step / ideal)))
