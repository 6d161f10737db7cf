"""Tables as Markdown, LaTeX and HTML."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from pyglm.rformat.cells import check_digits, text_columns
from pyglm.rformat.escaping import html_text, latex_text, markdown_paragraph, markdown_text
from pyglm.rformat.latex_characters import FALLBACK, FALLBACK_DEFINITION

_NOTEBOOK_ROWS = 200


@dataclass(frozen=True, eq=False)
class Report:
    """What a table result shows in a document: a title, a frame and notes below it."""

    frame: pd.DataFrame
    title: str = ""
    notes: Sequence[str] = ()


class Tabular(ABC):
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

    def _repr_html_(self) -> str:
        report = self._report()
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
