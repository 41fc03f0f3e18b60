"""Positions as a file or a table gives them, before they are paired."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal

from numpy.typing import NDArray

from truthgap.model.checks import FloatArray

DAY, WEEK = 86_400, 604_800
GPS_EPOCH = 315_964_800  # 6 January 1980

Clock = Literal["plain", "utc", "utc-day", "gps", "gps-week"]
"""What a track's seconds count.

`plain`: numbers of unstated origin. `utc`: since 1970, as Unix time does. `gps`: the same count on
the GPS clock, which is ahead by the leap seconds. `utc-day`: since the first day's midnight, for a
file without a date. `gps-week`: since the start of the first GPS week, for one without the week.
"""


@dataclass(frozen=True, eq=False)
class Track:
    """Usable rows in the file's order, with a count of the others by reason.

    `positions` is (n, 1 to 3): lengths or, if `geographic`, latitude and longitude in degrees and
    perhaps a height in metres.
    """

    positions: FloatArray
    _: KW_ONLY
    name: str = "track"
    geographic: bool = False
    time: FloatArray | None = None
    clock: Clock = "plain"
    vertical: int = 2  # the column that points up or down
    spatial: bool = False  # whether every column is scored by default, or only the horizontal
    floor: FloatArray | None = None
    sigma: FloatArray | None = None  # each row's own marking error
    labels: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # other columns asked for
    rows: NDArray[Any] | None = None  # each row's place among the data rows, if any were dropped
    dropped: Mapping[str, int] = field(default_factory=dict)
    steps: tuple[str, ...] = ()  # what was understood, as sentences for the output

    def take(self, index: NDArray[Any]) -> "Track":
        """These rows, in this order."""

        def of(values: FloatArray | None) -> FloatArray | None:
            return None if values is None else values[index]

        return replace(
            self,
            positions=self.positions.take(index, axis=0),
            time=of(self.time),
            floor=of(self.floor),
            sigma=of(self.sigma),
            labels={name: values[index] for name, values in self.labels.items()},
            rows=index if self.rows is None else self.rows[index],
        )
