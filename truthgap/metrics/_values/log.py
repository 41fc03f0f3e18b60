"""A reference and an estimate, row for row, though each may have come with its own stamps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from truthgap.metrics._values import shift
from truthgap.metrics._values.resample import Resampled, in_order, resampled, shared_rows
from truthgap.metrics._values.series import column
from truthgap.model import FloatArray, InputError


@dataclass(frozen=True, eq=False)
class Log:
    truth: FloatArray
    found: FloatArray
    time: FloatArray | None
    steps: tuple[str, ...] = ()
    own: tuple[FloatArray, FloatArray] | None = None  # the reference's samples, if interpolated

    @classmethod
    def paired(
        cls,
        truth: FloatArray,
        found: FloatArray,
        truth_time: ArrayLike | None,
        time: ArrayLike | None,
    ) -> "Log":
        if truth_time is None:
            if len(truth) != len(found):
                raise InputError(
                    f"the reference has {len(truth):,} values, but the estimate has {len(found):,}"
                )
            return cls(truth, found, None if time is None else _stamps(time, found))
        if time is None:
            raise InputError("the reference has times of its own, so the estimate needs them too")
        own, stamps = _stamps(truth_time, truth), _stamps(time, found)
        if np.array_equal(own, stamps, equal_nan=True):
            return cls(truth, found, stamps)
        if shared := shared_rows(own, stamps):
            one, other = shared
            step = (
                f"Paired {len(one):,} rows by time, and left out {len(own) - len(one):,} of the "
                f"reference and {len(stamps) - len(one):,} of the estimate."
            )
            return cls(truth[one], found[other], stamps[other], (step,))
        samples = in_order(own, truth)
        between = resampled(*samples, stamps).values
        if np.isnan(between).all():
            raise InputError(
                "no time of the estimate lies among the reference's; check their clocks and "
                "units, or give a rate to pair the rows in order"
            )
        step = "The stamps differ, so the reference is interpolated to the estimate's times."
        return cls(between, found, stamps, (step,), samples)

    def later(self, samples: float, rate: float) -> Resampled:
        """The reference, moved. It is interpolated once only, so the noise it keeps is known."""
        if self.own and self.time is not None:
            return resampled(*self.own, self.time - samples / rate)
        return shift.moved(self.truth, samples)


def _stamps(time: ArrayLike, series: FloatArray) -> FloatArray:
    if len(stamps := column("the time", time)) != len(series):
        raise InputError(f"there are {len(series):,} values, but {len(stamps):,} times")
    return stamps
