"""A study's files: its figures as CSV, a summary, and line plots or heat maps."""

from collections import defaultdict
from pathlib import Path

from truthgap._threads import Progress
from truthgap.io.output import write_csv, write_text
from truthgap.report import markdown
from truthgap.report._study_axes import distinct, numeric
from truthgap.report._study_lines import lines
from truthgap.report._study_maps import heat_maps
from truthgap.report.canvas import literal
from truthgap.verify.studies import Row, StudyResult
from truthgap.verify.studies.spec import place

MOST_PLOTS, MOST_COLUMNS = 24, 8


def possible_files(stem: Path, kind: str) -> list[Path]:
    """The CSV, the summary, a lone plot, and then the numbered plots."""
    endings = [".csv", ".md", f".{kind}", *(f"-{k + 1}.{kind}" for k in range(MOST_PLOTS))]
    return [stem.with_name(stem.name + ending) for ending in endings]


def write_study(
    result: StudyResult, stem: Path, kind: str, progress: Progress | None = None
) -> tuple[list[Path], int]:
    """Return the paths written, and how many plots were past the limit.

    Two numeric parameters make a heat map. Any further ones make a plot for each combination.
    """
    table, summary, lone, *numbered = possible_files(stem, kind)
    write_csv(table, result.tidy())
    write_text(summary, markdown.render(result.tables()))
    varied = {name: values for name, values in result.grid.items() if len(values) > 1}
    axes = [name for name, values in varied.items() if numeric(values)][:2] or list(varied)[:1]
    styled = [name for name in varied if name not in axes][: 1 if len(axes) == 1 else 0]
    plots = _plots(result, [name for name in varied if name not in axes + styled])
    paths = numbered[: len(plots)] if len(plots) > 1 else [lone]
    for done, (path, (where, rows)) in enumerate(zip(paths, plots, strict=False), 1):
        title = literal(result.study.title + f" ({where.replace('case = ', '')})" * bool(where))
        if len(axes) == 2:
            heat_maps(result, rows, path, title, *axes)
        else:
            lines(result, rows, path, title, next(iter(axes), ""), next(iter(styled), ""))
        if progress:
            progress(done, len(paths))
    return [table, summary, *paths], len(plots) - len(paths)


def _plots(result: StudyResult, apart: list[str]) -> list[tuple[str, list[Row]]]:
    """Each plot's place in the sweep, and its rows. Statistics that do not fit go on the next."""
    places: dict[str, list[Row]] = defaultdict(list)
    for row in result.rows:
        places[place({name: row.parameters[name] for name in apart})].append(row)
    plots = []
    for where, rows in places.items():
        subjects = distinct([row.subject for row in rows])
        for first in range(0, len(subjects), MOST_COLUMNS):
            shown = subjects[first : first + MOST_COLUMNS]
            plots.append((where, [row for row in rows if row.subject in shown]))
    return plots
