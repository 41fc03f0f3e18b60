"""The truth's error as a caller states it, checked and put into words."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from numpy.typing import ArrayLike

from truthgap.evaluate._log import Log
from truthgap.model import Distribution, Gaussian, InputError, MapError, TruthError, checks


def stated(
    log: Log,
    truth: TruthError | None,
    marking: Distribution | None,
    marking_doubt: float,
    shift: ArrayLike | None,
    map: MapError | None,
) -> TruthError:
    if not isinstance(truth, TruthError | None):
        raise InputError(f"truth_error must be a TruthError, not {truth!r}")
    truth = truth or TruthError()
    per_row = None if log.pairs.marking_sigma is None else Gaussian(1, dim=log.dim)
    moved = None if shift is None else MapError(checks.vector("shift", shift, log.dim))
    markings = [each for each in (truth.marking, marking, per_row) if each is not None]
    maps = [each for each in (truth.map, map, moved) if each is not None]
    for name, given in (("marking", markings), ("map", maps)):
        if len(given) > 1:
            raise InputError(f"the {name} error is stated twice; give it in one way")
    truth = replace(
        truth,
        marking=next(iter(markings), None),
        map=next(iter(maps), None),
        marking_doubt=marking_doubt or truth.marking_doubt,
    )
    for scale in truth.map.scale if truth.map else ():  # Beyond these it cannot be undone.
        checks.number("the map's scale (1.01 is 1% too large)", scale, 1e-6, 1e6)
    if truth.dim not in (None, log.dim):
        raise InputError(
            f"the truth's error has {truth.dim} dimensions, but the {log.pairs.axes_name} error "
            f"is scored on {log.dim}; {_remedy(log.dim, marking, map)}"
        )
    return truth


def _remedy(dim: int, marking: Distribution | None, map: MapError | None) -> str:
    if isinstance(marking, Gaussian) and marking == Gaussian(marking.sigma[0], dim=marking.dim):
        return f"write Gaussian({marking.sigma[0]:g}, dim={dim}), or score other axes"
    if marking or map:
        return f"state it for those axes (dim={dim}), or score others"
    return "calibrate and score on the same axes (--axes)"


def in_words(log: Log, truth: TruthError) -> Iterator[str]:
    if marking := truth.marking:
        size = f"a {type(marking).__name__} model"
        if log.pairs.marking_sigma is not None:
            size = "each row's own sigma"
        elif isinstance(marking, Gaussian):
            size = f"sigma {listed(marking.sigma)}" + f", rho {marking.rho:.2g}" * bool(marking.rho)
            size += f", bias {listed(marking.bias)}" * any(marking.bias)
        doubt = f", give or take {truth.marking_doubt:.0%}" * bool(truth.marking_doubt)
        yield f"Removed the marking error: {size}{doubt}."
        if log.marks == 1 < len(log.errors):
            yield "All pairs share one mark, whose error cannot be removed but widens the interval."
        elif log.marks < len(log.errors):
            yield f"There are {log.marks:,} distinct marks; pairs that share one share its error."
        yield "The marking error and the real error are taken as independent."
    if map := truth.map:
        terms = [f"shift {listed(map.shift)}"] * any(map.shift)
        terms += [f"scale {listed(map.scale, 6)}"] * any(scale != 1 for scale in map.scale)
        terms += [f"rotation {map.rotation_deg:.4g} degrees"] * bool(map.rotation_deg)
        about = f", about {listed(map.origin, 9)}" * map.distorts
        if terms:
            yield f"Removed the map error: {'; '.join(terms)}{about}."
        if terms and log.align != "none":
            yield "The real error has an alignment of its own, so nothing is removed twice."


def listed(numbers: Iterable[float], digits: int = 4) -> str:
    return ", ".join(f"{number:.{digits}g}" for number in numbers)
