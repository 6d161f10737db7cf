"""Tables as Markdown, LaTeX and HTML."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from pyglm.errors import ShortTracebacks, missing_attribute, suggestion
from pyglm.rformat.cells import check_digits, is_p_value, text_columns
from pyglm.rformat.escaping import html_text, latex_text, markdown_paragraph, markdown_text
from pyglm.rformat.latex_characters import FALLBACK, FALLBACK_DEFINITION
from pyglm.rformat.tables import LEGEND, stars

_NOTEBOOK_ROWS = 200


@dataclass(frozen=True, eq=False)
class Report:
    """What a table result shows in a document: a title, a frame and notes below it."""

    frame: pd.DataFrame
    title: str = ""
    notes: Sequence[str] = ()


class Tabular(ShortTracebacks, ABC):
    """A result that prints as in R and exports itself as Markdown, LaTeX or HTML.

    A subclass that is a dataclass needs `repr=False` to keep this `repr`.
    """

    @abstractmethod
    def __str__(self) -> str:
        """The text for the console."""

    @abstractmethod
    def _report(self) -> Report:
        """The content for a document."""

    def _rounded_report(self, digits: int | None) -> Report:
        """The content for an export. Override it where `_report` turns numbers into text."""
        return self._report()

    def __repr__(self) -> str:
        return str(self)

    def to_markdown(self, *, digits: int | None = None) -> str:
        """The title, a pipe table and the notes. `digits` counts significant digits."""
        return markdown(self._rounded_report(check_digits(digits)), digits)

    def to_latex(self, *, digits: int | None = None) -> str:
        """The title, a `tabular` and the notes. They need no LaTeX package."""
        return latex(self._rounded_report(check_digits(digits)), digits)

    def to_html(self, *, digits: int | None = None) -> str:
        """A `<table>` with the title as its caption, and the notes."""
        return html(self._rounded_report(check_digits(digits)), digits)

    @property
    def _has_stars(self) -> bool:
        """Whether a notebook marks the small p-values."""
        return True

    def _repr_html_(self) -> str:
        report = self._report()
        return notebook_html(_starred(report) if self._has_stars else report)

    if not TYPE_CHECKING:  # A type checker would take every name to exist.

        def __getattr__(self, name: str) -> Any:
            raise missing_attribute(self, f"this {type(self).__name__}", name, _hint)


def _hint(name: str, known: list[str]) -> str:
    frame = next((own for own in ("table", "coefficients") if own in known), None)
    if frame and hasattr(pd.DataFrame, name):
        return f" Its numbers are in a pandas object: use .{frame}.{name}."
    return suggestion(name, known) or (f" Its numbers are in .{frame}." if frame else "")


def _starred(report: Report) -> Report:
    """With R's stars after the p-values, and their legend, if any row has one."""
    places = [j for j, name in enumerate(report.frame.columns) if is_p_value(name)]
    if len(places) != 1:
        return report
    marks = [stars(p).strip() for p in report.frame.iloc[:, places[0]]]
    if not any(marks):
        return report
    frame = report.frame.copy()
    frame.insert(places[0] + 1, "", marks, allow_duplicates=True)
    return Report(frame, report.title, [LEGEND, *report.notes])


def notebook_html(report: Report) -> str:
    """The report as HTML, cut short where it is long."""
    if (rows := len(report.frame)) <= _NOTEBOOK_ROWS:
        return html(report)
    note = f"The first {_NOTEBOOK_ROWS} of {rows:,} rows. to_html() gives them all."
    return html(Report(report.frame.head(_NOTEBOOK_ROWS), report.title, [note, *report.notes]))


def markdown(report: Report, digits: int | None = None, table: str | None = None) -> str:
    """The report as Markdown. `table` is its frame, where that has been laid out already."""
    title = report.title.strip()
    heading = [f"**{markdown_text(title)}**"] if title else []
    table = table or _table(report.frame, digits, "pipe", markdown_text)
    return "\n\n".join([*heading, table, *map(markdown_paragraph, report.notes)])


def latex(report: Report, digits: int | None = None, table: str | None = None) -> str:
    """The report as LaTeX."""
    heading = [rf"\textbf{{{latex_text(report.title)}}}"] if report.title else []
    table = table or _table(report.frame, digits, "latex_raw", latex_text)
    parts = [*heading, table, *map(latex_text, report.notes)]
    text = table if len(parts) == 1 else "\n\n".join(f"\\noindent\n{part}" for part in parts)
    return f"{FALLBACK_DEFINITION}%\n{text}" if FALLBACK in text else text


def html(report: Report, digits: int | None = None, table: str | None = None) -> str:
    """The report as HTML."""
    table = table or str(_table(report.frame, digits, "unsafehtml", html_text))
    if report.title:
        caption = f"<table>\n<caption>{html_text(report.title)}</caption>"
        table = table.replace("<table>", caption, 1)
    return "\n".join([table, *(f"<p>{html_text(note)}</p>" for note in report.notes)])


def _table(
    frame: pd.DataFrame, digits: int | None, style: str, escape: Callable[[str], str]
) -> str:
    """The frame in one of tabulate's styles, which must do no escaping of its own."""
    from tabulate import tabulate

    columns = text_columns(frame, digits)
    rows = list(zip(*(map(escape, column.cells) for column in columns), strict=True))
    return tabulate(
        rows or [("",) * len(columns)],  # with no row, tabulate declares no columns
        headers=[escape(column.heading) for column in columns],
        tablefmt=style,
        colalign=["right" if column.numeric else "left" for column in columns],
        disable_numparse=True,
    )
