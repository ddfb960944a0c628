"""`Report` and its parts, and their rendering as a self-contained HTML page and as metrics.json."""

import functools
import html
import json
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from cuvee.evaluation.report.figures import to_svg
from cuvee.utils.files import METRICS_FILENAME, REPORT_FILENAME, write_files
from cuvee.utils.ownership import Command, OutputOwner


@dataclass
class Plot:
    """A plot whose figure is drawn on first access."""

    name: str
    title: str
    caption: str
    draw_figure: Callable[[], Figure]

    @functools.cached_property
    def figure(self) -> Figure:
        return self.draw_figure()


@dataclass
class TextTable:
    """A table of text, whose first row is its header."""

    title: str
    rows: list[list[str]]
    is_left_aligned: bool = False
    """Whether every column is left-aligned in HTML, as for prose. By default only the first is."""

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        lines = [self.title] if self.title else []
        for row in self.rows:
            fields = [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]
            lines.append("  ".join(fields))
        return "\n".join(lines)


@dataclass
class Section:
    """A part of the page: a heading followed by paragraphs, then tables, then plots."""

    title: str
    paragraphs: list[str] = field(default_factory=list)
    tables: list[TextTable] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)

    def add_table(self, header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
        self.tables.append(TextTable("", [list(header), *map(list, rows)]))

    def add_plot(self, name: str, title: str, caption: str, draw_figure: Callable[[], Figure]) -> None:
        """Append a plot, whose key in `Report.figures` is `name`."""
        self.plots.append(Plot(name, title, caption, draw_figure))


@dataclass(repr=False)
class Report:
    """The evaluation of a model, as returned by `cuvee.evaluate`.

    A notebook displays it as a page, and `print` shows its summary.

    Attributes
    ----------
    title : str
        The page's title.
    metrics : dict
        The report's scores and findings, as written to metrics.json.
    summary : str
        The main results, as plain text for a terminal.
    sections : list of Section
        The page's paragraphs, tables and plots.
    alerts : list of str
        Problems that make the scores unreliable, such as target leakage.
    verdict : str
        One sentence on how the model compares with its baselines.
    test_prediction_columns : dict of str to array
        Each test row's number, target and prediction, by column name.
    command : str
        The command that writes this type of report, which determines the files that `save_in` may replace.
    figures : dict of str to matplotlib.figure.Figure
        Every plot, by name.
    """

    title: str
    metrics: dict[str, Any]
    summary: str
    sections: list[Section]
    alerts: list[str] = field(default_factory=list)
    verdict: str = ""
    test_prediction_columns: dict[str, Any] = field(default_factory=dict)
    command: Command = "evaluate"

    @property
    def figures(self) -> dict[str, Figure]:
        """Every plot as a matplotlib figure, by name. The figures are drawn on first access."""
        return {plot.name: plot.figure for section in self.sections for plot in section.plots}

    def to_html(self) -> str:
        """Return the report as an HTML page that needs no other file and no network."""
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("cuvee.evaluation.report", "."), autoescape=True, trim_blocks=True
        )
        return environment.get_template("report.html").render(report=self, to_svg=to_svg)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as an HTML page that needs no other file and no network.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing file is replaced.
        """
        write_files({Path(path): self.to_html().encode(errors="replace")}, OutputOwner(self.command, force=True))

    def save_in(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write `report.html` and `metrics.json`, both or neither.

        Parameters
        ----------
        folder : str or path-like
            The output directory.
        force : bool, default=False
            Whether to replace any existing file. By default, a file is replaced only if it is an unmodified report
            of the same type.
        """
        write_files(self.render_files(Path(folder)), OutputOwner(self.command, force))

    def render_files(self, directory: Path) -> dict[Path, bytes]:
        """Return the contents of the files that `save_in(directory)` writes, by path."""
        metrics_json = json.dumps(_replace_non_finite(self.metrics), indent=1, default=str) + "\n"
        return {
            directory / REPORT_FILENAME: self.to_html().encode(errors="replace"),
            directory / METRICS_FILENAME: metrics_json.encode(),
        }

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        # An iframe isolates the page's styles from the notebook's.
        page = html.escape(self.to_html())
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:46rem;border:0"></iframe>'


def _replace_non_finite(value: Any) -> Any:
    """Replace NaN and infinity, which JSON lacks, with None throughout nested dicts and lists."""
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_non_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
