"""What is known of a ground truth's error: the one place that merges, checks and describes it."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truthgap.model import checks
from truthgap.model.checks import FloatArray
from truthgap.model.distributions import Distribution, Gaussian
from truthgap.model.exceptions import InputError
from truthgap.model.map_error import MapError, ModelledMap
from truthgap.model.results import CONFIDENCE, normal_critical_value
from truthgap.model.warp import Warp

MAX_MARKING_DOUBT = 4.0  # A size that may be five times off is not known at all.
_SCALE_RANGE = (1e-6, 1e6)  # Beyond this, undoing a map's scale loses too many digits.
_ROUNDING = 1e-6  # of a correlation matrix's eigenvalues, as a file may hold few digits


@dataclass(frozen=True, eq=False)
class TruthError:
    """All that is known of a ground truth's error. Every part is optional.

    Parameters
    ----------
    marking : Distribution, optional
        The random error of each mark.
    map : MapError, optional
        The map's shift, scale and rotation.
    marking_doubt : float, default 0
        With 95% confidence, the marking error's size is right within a factor of 1 plus this.
    marking_time : float, optional
        The seconds for which the marking error lingers: marks dt apart have the correlation
        exp(-dt / marking_time). 0 is independent marks. If it is left out, the data bound it.
    map_covariance : array of shape (2 d + 1, 2 d + 1), optional
        The covariance of the map's shift on each axis, its scale on each axis, and its rotation in
        degrees, in that order.
    warp : Warp, optional
        The smooth error that the map has beyond those terms, with its own uncertainty.
    shift_length : float, optional
        The length of a map shift whose direction is unknown.
    max_bias : float, optional
        A bound on the system's own bias, which rules out some directions of that shift.
    per_row : bool, default False
        Whether each row has a sigma of its own, by which `marking` is multiplied.
    unit : str, optional
        The unit of its lengths, if that is known: "m", or one such as "px" that has no size in
        metres.

    Examples
    --------
    >>> truth = TruthError(Gaussian(0.5), MapError((0.4, -0.3)), marking_doubt=0.2)
    >>> truth.marking_in_words()
    'sigma 0.5, 0.5, give or take 20%'
    >>> truth.map_in_words()
    'shift 0.4, -0.3'
    """

    marking: Distribution | None = None
    map: MapError | None = None
    _: KW_ONLY
    marking_doubt: float = 0.0
    marking_time: float | None = None
    map_covariance: FloatArray | None = None
    warp: Warp | None = None
    shift_length: float | None = None
    max_bias: float | None = None
    per_row: bool = False
    unit: str | None = None

    def __post_init__(self) -> None:
        _check_types(self.marking, self.map)
        if self.marking and self.map and self.marking.dim != self.map.dim:
            raise InputError(f"marking has {self.marking.dim} dimensions and map {self.map.dim}")
        if not isinstance(self.warp, Warp | None):
            raise InputError(f"warp must be a Warp, such as calibrate finds, not {self.warp!r}")
        if self.warp and not (self.map and self.map.dim == self.warp.dim):
            raise InputError(f"the warp needs a map error of {self.warp.dim} dimensions beside it")
        if self.unit is not None and not (isinstance(self.unit, str) and self.unit.strip()):
            raise InputError(f'unit must be a name such as "m" or "px", not {self.unit!r}')

        name = "marking_doubt (--marking-doubt; 0.2 is 20%)"
        checked: dict[str, object] = {
            "marking_doubt": checks.number(name, self.marking_doubt, 0, MAX_MARKING_DOUBT)
        }
        if self.marking_doubt and not self.marking:
            raise InputError("marking_doubt (--marking-doubt) needs a marking error (--marking)")
        if self.marking_time is not None:
            name = "marking_time (--marking-time)"
            checked["marking_time"] = checks.number(name, self.marking_time, 0)
            if not self.marking:
                raise InputError(f"{name} needs a marking error (--marking)")
        if self.map_covariance is not None:
            checked["map_covariance"] = _check_covariance(self.map_covariance, self.map)
        if self.shift_length is not None:
            name = "shift_length (--shift-length)"
            checked["shift_length"] = checks.number(name, self.shift_length, 0)
            if self.map and any(self.map.shift):
                raise InputError(
                    f"the shift is stated twice: {name} cannot go with a shift vector (--shift), "
                    "or with a truth error (--truth-error) that holds a measured shift"
                )
        if self.max_bias is not None:
            checked["max_bias"] = checks.number("max_bias (--max-bias)", self.max_bias, 0)
            if self.shift_length is None:
                raise InputError(
                    "max_bias (--max-bias) narrows the directions of shift_length "
                    "(--shift-length); give that too"
                )
        vars(self).update(checked)  # This is how a frozen dataclass stores the converted values.

    @classmethod
    def from_options(
        cls,
        *,
        truth_error: "TruthError | None" = None,
        marking: Distribution | None = None,
        per_row: bool = False,
        marking_doubt: float = 0.0,
        marking_time: float | None = None,
        shift: ArrayLike | None = None,
        map: MapError | None = None,
        shift_length: float | None = None,
        max_bias: float | None = None,
        dim: int,
        unit: str | None = None,
    ) -> "TruthError":
        """Merge the ways in which a caller may state the truth's error, and check them.

        An option may add a part that `truth_error` lacks, but not state one again.

        Parameters
        ----------
        truth_error : TruthError, optional
            What `calibrate` measured, or a file holds.
        marking, marking_doubt, marking_time, map, shift_length, max_bias
            As for the class.
        per_row : bool, default False
            Whether the marking error is a round Gaussian with each row's own sigma.
        shift : array_like, optional
            A map error that is only a shift.
        dim : int
            The number of axes that are scored.
        unit : str, optional
            The unit of the errors that are scored, if it is known. That of `truth_error` must not
            differ from it.

        Returns
        -------
        TruthError
            Empty, if nothing is stated.

        Examples
        --------
        >>> TruthError.from_options(marking=Gaussian(0.5), shift=(2, 1), dim=2).map.shift
        (2.0, 1.0)
        """
        if not isinstance(truth_error, TruthError | None):
            raise InputError(f"truth_error must be a TruthError, not {truth_error!r}")
        _check_types(marking, map)
        given = truth_error or cls()
        if unit and given.unit and unit != given.unit:
            raise InputError(
                f"the truth's error (--truth-error) is in {given.unit}, but the errors are in "
                f"{unit}. Measure it in {unit}; or, if its numbers are in {unit} already, say so "
                f'with calibrate --unit {unit}, or with unit = "{unit}" in its file'
            )
        markings = {
            "truth_error (--truth-error)": given.marking,
            "marking (--marking)": marking,
            "marking_sigma (a sigma for each row)": Gaussian(1, dim=dim) if per_row else None,
        }
        maps = {
            "truth_error (--truth-error)": given.map,
            "map (--shift, --scale, --rotation-deg)": map,
            "shift": None if shift is None else MapError(checks.vector("shift", shift, dim)),
        }
        truth = replace(
            given,
            marking=_stated_once("marking", markings),
            map=_stated_once("map", maps),
            marking_doubt=marking_doubt or given.marking_doubt,
            marking_time=given.marking_time if marking_time is None else marking_time,
            shift_length=given.shift_length if shift_length is None else shift_length,
            max_bias=given.max_bias if max_bias is None else max_bias,
            per_row=per_row or given.per_row,
        )
        for scale in truth.map.scale if truth.map else ():
            checks.number("the map's scale (1.01 is 1% too large)", scale, *_SCALE_RANGE)
        if truth.dim not in (None, dim):
            raise InputError(
                f"the truth's error has {truth.dim} dimensions, but {dim} are scored; "
                + _dimension_remedy(dim, marking, map)
            )
        return truth

    @property
    def dim(self) -> int | None:
        """The number of axes, or None if no part shows it."""
        part = self.marking or self.map
        return part.dim if part else None

    @property
    def is_stated(self) -> bool:
        """Whether there is anything to correct for."""
        return self.dim is not None or self.shift_length is not None

    def with_shift(self, shift: FloatArray) -> "TruthError":
        """Return this error with a shift vector in place of the shift of unknown direction."""
        rest = self.map or MapError(dim=len(shift))
        origin = rest.origin if rest.origin_is_stated else None
        map = MapError(shift, scale=rest.scale, rotation_deg=rest.rotation_deg, origin=origin)
        return replace(self, map=map, shift_length=None, max_bias=None)

    def alternatives(self, confidence: float = CONFIDENCE) -> list[tuple["TruthError", ...]]:
        """Return this error at both ends of the interval of each independent uncertainty.

        The uncertainties are the marking error's size and the principal axes of `map_covariance`.
        """
        critical, pairs = normal_critical_value(confidence), list[tuple[TruthError, ...]]()
        if self.marking and self.marking_doubt:
            factor = (1 + self.marking_doubt) ** (critical / normal_critical_value(CONFIDENCE))
            ends = (self.marking.scaled(1 / factor), self.marking.scaled(factor))
            pairs.append(tuple(replace(self, marking=end) for end in ends))
        if self.map_covariance is not None:
            standard_errors, correlation = _standardise(self.map_covariance)
            variances, axes = np.linalg.eigh(correlation)
            for variance, axis in zip(variances, axes.T, strict=True):
                if variance > 1e-9:  # The others are rounding.
                    step = critical * np.sqrt(variance) * axis * standard_errors
                    pairs.append((self._move_map(-step), self._move_map(step)))
        return pairs

    def marking_in_words(self) -> str | None:
        """Describe the marking error for the output; None if there is none."""
        if not self.marking:
            return None
        if self.per_row:
            words = ["each row's own sigma"]
        elif isinstance(self.marking, Gaussian):
            words = [f"sigma {_join(self.marking.sigma)}"]
            if self.marking.rho:
                words.append(f"rho {self.marking.rho:.2g}")
            if any(self.marking.bias):
                words.append(f"bias {_join(self.marking.bias)}")
        else:
            name = type(self.marking).__name__
            words = [f"{'an' if name[0] in 'AEIO' else 'a'} {name} model"]
        if self.marking_doubt:
            words.append(f"give or take {self.marking_doubt:.0%}")
        if self.marking_time:
            words.append(f"lingering for {self.marking_time:g} s")
        return ", ".join(words)

    def map_in_words(self) -> str | None:
        """Describe the map error for the output; None if there is none."""
        words = []
        if self.shift_length:
            words.append(f"a shift of length {self.shift_length:g}")
        if map := self.map:
            if any(map.shift):
                words.append(f"shift {_join(map.shift)}")
            if any(scale != 1 for scale in map.scale):
                words.append(f"scale {_join(map.scale, digits=6)}")
            if map.rotation_deg:
                words.append(f"rotation {map.rotation_deg:.4g} degrees")
            if map.distorts:
                words[-1] += f", about {_join(map.origin, digits=9)}"
        if self.warp:
            words.append(f"a smooth warp, from {len(self.warp.points)} control points")
        return "; ".join(words) or None

    def unit_in_words(self, errors_unit: str | None) -> str | None:
        """Say what is assumed if only one of this error and the scored errors has a unit.

        Parameters
        ----------
        errors_unit : str or None
            The unit of the errors that are scored, if it is known.

        Returns
        -------
        str or None
            A sentence for the output; None if nothing is assumed.

        Examples
        --------
        >>> TruthError(Gaussian(0.5)).unit_in_words("m")
        "The truth's error states no unit, and is taken to be in m, as the errors are."
        """
        if not self.is_stated or bool(self.unit) == bool(errors_unit):
            return None
        if self.unit:
            return (
                f"The truth's error is in {self.unit}. The errors state no unit, and are taken to "
                f"be in {self.unit} too."
            )
        return (
            f"The truth's error states no unit, and is taken to be in {errors_unit}, as the "
            "errors are."
        )

    def describe(self) -> dict[str, Any]:
        """Return the content of its file, which is also its JSON."""
        content: dict[str, Any] = {"unit": self.unit} if self.unit else {}
        if self.marking:
            content |= {"marking_doubt": self.marking_doubt, "marking": self.marking.describe()}
        if self.marking_time is not None:
            content["marking_time"] = self.marking_time
        if self.map:
            content["map"] = self.map.describe()
        if self.map_covariance is not None:
            content["map_covariance"] = self.map_covariance.tolist()
        if self.warp:
            content["warp"] = self.warp.describe()
        if self.shift_length is not None:
            content["shift_length"] = self.shift_length
        if self.max_bias is not None:
            content["max_bias"] = self.max_bias
        if self.per_row:
            content["per_row"] = True
        return content

    def _move_map(self, step: FloatArray) -> "TruthError":
        """Add `step`, which is ordered as `map_covariance` is, to the map's terms."""
        assert self.map is not None
        shift, scale, (rotation,) = np.split(step, [self.map.dim, 2 * self.map.dim])
        moved = MapError(
            self.map.shift + shift,
            scale=self.map.scale * np.exp(scale / self.map.scale),  # which stays above 0
            rotation_deg=self.map.rotation_deg + rotation if self.map.dim > 1 else 0.0,
            origin=self.map.origin if self.map.origin_is_stated else None,
        )
        # The shift of unknown direction is taken out on its own, and cannot go with a vector.
        return replace(self, map=moved, shift_length=None, max_bias=None)


def _check_types(marking: object, map: object) -> None:
    if not isinstance(marking, Distribution | None):
        raise InputError(f"marking must be something like Gaussian(sigma=0.5), not {marking!r}")
    if isinstance(map, ModelledMap | Distribution):
        raise InputError(
            f"only a map's shift, scale and rotation can be taken out, not {map!r}; state a random "
            "error as the marking error, or let calibrate measure a warp"
        )
    if not isinstance(map, MapError | None):
        raise InputError(f"map must be something like MapError(shift=(2, 1)), not {map!r}")


def _stated_once(part: str, by_option: dict[str, Any]) -> Any:
    """Return the one value that is not None, if any."""
    options = [option for option, value in by_option.items() if value is not None]
    if len(options) > 1:
        raise InputError(
            f"the {part} error is stated twice, by {options[0]} and by {options[1]}; "
            "give it in one way"
        )
    return by_option[options[0]] if options else None


def _dimension_remedy(dim: int, marking: Distribution | None, map: MapError | None) -> str:
    if isinstance(marking, Gaussian) and marking == Gaussian(marking.sigma[0], dim=marking.dim):
        return f"write Gaussian({marking.sigma[0]:g}, dim={dim}), or score other axes"
    if marking or map:
        return f"state it for those axes (dim={dim}), or score others"
    return "measure it on the axes that are scored (calibrate --axes), or score its own axes"


def _check_covariance(covariance: ArrayLike, map: MapError | None) -> FloatArray:
    if not map:
        raise InputError("map_covariance needs a map error")
    matrix, size = checks.array("map_covariance", covariance), 2 * map.dim + 1
    if matrix.shape != (size, size):
        raise InputError(f"map_covariance must be {size} by {size}: shift, scale, rotation")
    if (matrix.diagonal() >= 0).all():
        correlation = _standardise(matrix)[1]
        symmetric = np.allclose(correlation, correlation.T)
        if symmetric and np.linalg.eigvalsh(correlation)[0] > -_ROUNDING:
            return matrix
    raise InputError("map_covariance must be symmetric, with no negative variance")


def _standardise(covariance: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return standard errors and correlations, as metres, ratios and degrees cannot be compared."""
    standard_errors = np.sqrt(covariance.diagonal())
    units = np.where(standard_errors > 0, standard_errors, 1.0)
    return standard_errors, covariance / np.outer(units, units)


def _join(numbers: Iterable[float], digits: int = 4) -> str:
    return ", ".join(f"{number:.{digits}g}" for number in numbers)
