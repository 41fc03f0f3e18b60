"""From files and the options for reading them to pairs of positions."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from truthgap.evaluate import Pairs
    from truthgap.model import Track


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How files become pairs. Each field is the option of that name."""

    format: str | None = None
    reference_format: str | None = None
    estimate_format: str | None = None
    columns: str | None = None
    reference_columns: str | None = None
    estimate_columns: str | None = None
    axes: str | None = None
    pair: str = "auto"
    max_dt: float | None = None
    max_gap: float | None = None
    time_offset: float = 0.0

    def pairs(
        self,
        reference: Path,
        *estimates: Path,
        labels: tuple[str | None, ...] = (),
        sigma: str | None = None,
    ) -> "list[Pairs]":
        """The pairs of each estimate or, if there is none, those that `reference` holds."""
        from truthgap import evaluate, io
        from truthgap._threads import in_order

        further: dict[str, Any] = {"labels": [*filter(None, labels)], "sigma": sigma}
        how: dict[str, Any] = {"axes": self.axes and str(self.axes), "method": str(self.pair)}
        how |= {"max_dt": self.max_dt, "max_gap": self.max_gap, "time_offset": self.time_offset}
        if not estimates:
            self._check_one_table()
            roles = parse_roles("--columns", self.columns)
            return [evaluate.pair(reference, columns=roles, **how, **further)]

        def read(job: tuple[Path, dict[str, Any]]) -> "Track":
            return io.read_track(job[0], **job[1], **further)

        jobs = [(reference, self._side("reference"))]
        jobs += [(path, self._side("estimate")) for path in estimates]
        truth, *systems = in_order(read, jobs, 2)
        return [evaluate.pair(truth, system, **how, **further) for system in systems]

    def _side(self, side: str) -> dict[str, Any]:
        from truthgap.io import FORMATS
        from truthgap.model import InputError

        def given(name: str) -> tuple[str, str | None]:
            own = getattr(self, f"{side}_{name}")
            return (f"--{side}-{name}", own) if own else (f"--{name}", getattr(self, name))

        option, format = given("format")
        if format and format.lower() not in FORMATS:
            raise InputError(f"{option} must be one of {', '.join(FORMATS)}, not {format!r}")
        return {"format": format, "columns": parse_roles(*given("columns"))}

    def _check_one_table(self) -> None:
        from truthgap.model import InputError

        for name, value in vars(self).items():
            if value and name.startswith(("reference_", "estimate_")):
                raise InputError(f"--{name.replace('_', '-')} needs a reference and an estimate")
        if self.format and self.format.lower() not in ("table", "csv", "tsv", "xlsx"):
            raise InputError(
                f"--format {self.format}: one file alone must be a csv, tsv or xlsx table of "
                "pairs; for tracks, give the reference and the estimate"
            )


def parse_roles(option: str, text: str | None) -> dict[str, str]:
    from truthgap.model import InputError

    roles: dict[str, str] = {}
    for entry in text.split(",") if text else ():
        role, _, column = map(str.strip, entry.partition("="))
        if not (role and column):
            raise InputError(f"{option} {text}: write ROLE=COLUMN, as in time=1,x=east,y=north")
        if role.lower() in roles:
            raise InputError(f"{option} {text}: {role} is given twice")
        roles[role.lower()] = column
    return roles
