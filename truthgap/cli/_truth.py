"""The truth's error, as the options and a --truth-error file state it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from truthgap.cli import _sizes

if TYPE_CHECKING:
    from truthgap.model import TruthError


@dataclass(frozen=True, kw_only=True)
class Truth:
    """The truth's error. Each field is the option of that name, and is checked at once."""

    marking: str | None = None
    marking_doubt: float = 0.0
    shift: str | None = None
    shift_length: float | None = None
    max_bias: float | None = None
    scale: str | None = None
    rotation_deg: float | None = None
    origin: str | None = None
    truth_error: Path | None = None

    def __post_init__(self) -> None:
        from truthgap.model import InputError, checks

        checks.number("--marking-doubt (a share: 0.2 is 20%)", self.marking_doubt, 0, 4)
        checks.number("--shift-length", self.shift_length or 0, 0)
        checks.number("--max-bias", self.max_bias or 0, 0)
        if self.column == "":
            raise InputError("--marking column=NAME needs the name of the column of sigmas")
        filed = self._filed
        if self.marking_doubt and self.marking is None and not (filed and filed.marking):
            raise InputError("--marking-doubt needs --marking")
        if self.max_bias is not None and self.shift_length is None:
            raise InputError("--max-bias narrows the directions of --shift-length; give that too")
        if self.shift is not None and self.shift_length is not None:
            raise InputError("give --shift or --shift-length, not both")
        # Only the files tell the number of axes, so try the one that the options imply.
        lone = self.shift is not None and "," not in self.shift
        self.keywords(1 if lone else _sizes.axes(self.shift, self._size, self.scale, self.origin))

    @property
    def stated(self) -> bool:
        ways = self.marking, self.shift, self.shift_length, self.scale, self.rotation_deg
        return any(way is not None for way in (*ways, self.truth_error))

    @property
    def column(self) -> str | None:
        """The column that holds each row's own sigma."""
        kind, _, name = (self.marking or "").partition("=")
        return name.strip() if kind.strip().lower() == "column" else None

    def keywords(self, dim: int) -> dict[str, Any]:
        """For `evaluate.positions`, on this many scored axes."""
        return {
            "marking": _sizes.parse_marking(self._size, dim),
            "marking_doubt": self.marking_doubt,
            "map": _sizes.parse_map(
                dim,
                shift=self.shift,
                scale=self.scale,
                rotation_deg=self.rotation_deg,
                origin=self.origin,
            ),
            "shift_length": self.shift_length,
            "max_bias": self.max_bias,
            "truth_error": self._filed,
        }

    @cached_property
    def _filed(self) -> "TruthError | None":
        options = "marking", "shift", "shift_length", "scale", "rotation_deg"
        return filed_truth(self.truth_error, **{name: getattr(self, name) for name in options})

    @property
    def _size(self) -> str | None:
        return None if self.column else self.marking


def filed_truth(path: Path | None, **options: object) -> "TruthError | None":
    """The --truth-error file, unless one of these options states a part of it again."""
    if path is None:
        return None
    from truthgap.io import read_truth_error
    from truthgap.model import InputError

    truth = read_truth_error(path)
    for name, value in options.items():
        part = "marking" if name == "marking" else "map"
        if name == "shift_length" and value is not None:
            if truth.map and any(truth.map.shift):
                raise InputError(
                    f"--shift-length clashes with --truth-error {path}, which holds a measured "
                    "shift, with its direction and its doubt; leave out the option, or the shift "
                    "would be removed twice"
                )
        elif value is not None and getattr(truth, part):
            raise InputError(
                f"--{name.replace('_', '-')} clashes with --truth-error {path}, which holds a "
                f"{part} error already; leave out the option, or take that error out of the file"
            )
    return truth
