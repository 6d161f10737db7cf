"""Tables as Markdown, LaTeX and HTML."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pyglm.rformat.cells import text_columns
from pyglm.rformat.escaping import html_text, latex_text, markdown_paragraph, markdown_text

_NOTEBOOK_ROWS = 200


@dataclass(frozen=True, eq=False)
class Report:
    """What a table result shows in a document: a title, a frame and notes below it.

    >>> Report(pd.DataFrame({"AIC": [235.9]}), title="Fit").notes
    ()
    """

    frame: pd.DataFrame
    title: str = ""
    notes: Sequence[str] = ()


class Tabular(ABC):
    """A result that prints as in R and exports itself as Markdown, LaTeX or HTML.

    A subclass that is a dataclass needs `repr=False` to keep this `repr`.

    >>> class Counts(Tabular):
    ...     def __str__(self):
    ...         return "a|b 3"
    ...     def _report(self):
    ...         return Report(pd.DataFrame({"n": [3]}, index=["a|b"]), "Counts")
    >>> Counts()
    a|b 3
    """

    @abstractmethod
    def __str__(self) -> str:
        """The text for the console."""

    @abstractmethod
    def _report(self) -> Report:
        """The content for a document."""

    def __repr__(self) -> str:
        return str(self)

    def to_markdown(self) -> str:
        """The title, a pipe table and the notes.

        >>> class Counts(Tabular):
        ...     def __str__(self): return "3"
        ...     def _report(self): return Report(pd.DataFrame({"n": [3]}), "Counts")
        >>> Counts().to_markdown().splitlines()
        ['**Counts**', '', '|   n |', '|----:|', '|   3 |']
        """
        return _markdown(self._report())

    def to_latex(self) -> str:
        r"""The title, a `tabular` and the notes. They need no LaTeX package.

        >>> class Counts(Tabular):
        ...     def __str__(self): return "3"
        ...     def _report(self): return Report(pd.DataFrame({"n": [3]}), "Top 5%")
        >>> r"\textbf{Top 5\%}" in Counts().to_latex()
        True
        """
        return _latex(self._report())

    def to_html(self) -> str:
        """A `<table>` with the title as its caption, and the notes.

        >>> class Counts(Tabular):
        ...     def __str__(self): return "3"
        ...     def _report(self): return Report(pd.DataFrame({"n": [3]}), "Age <25")
        >>> "<caption>Age &lt;25</caption>" in Counts().to_html()
        True
        """
        return _html(self._report())

    def _repr_html_(self) -> str:
        report = self._report()
        if (rows := len(report.frame)) <= _NOTEBOOK_ROWS:
            return _html(report)
        note = f"The first {_NOTEBOOK_ROWS} of {rows:,} rows. to_html() gives them all."
        return _html(Report(report.frame.head(_NOTEBOOK_ROWS), report.title, [note, *report.notes]))


class Frame(pd.DataFrame):
    r"""A DataFrame whose exports format the numbers and escape the text, as `Tabular`'s do.

    Given any argument, an export is pandas' own. Frames derived from this one are plain.

    >>> print(Frame({"estimate": [1.23456]}, index=["a|b"]).to_markdown())
    |      |   estimate |
    |:-----|-----------:|
    | a\|b |      1.235 |
    """

    def to_markdown(self, *args: Any, **kwargs: Any) -> Any:
        """A pipe table.

        >>> Frame({"n": [3]}).to_markdown().splitlines()
        ['|   n |', '|----:|', '|   3 |']
        """
        return super().to_markdown(*args, **kwargs) if args or kwargs else _markdown(Report(self))

    def to_latex(self, *args: Any, **kwargs: Any) -> Any:
        r"""A `tabular`.

        >>> r"97.5 \%" in Frame({"97.5 %": [3]}).to_latex()
        True
        """
        return super().to_latex(*args, **kwargs) if args or kwargs else _latex(Report(self))

    def to_html(self, *args: Any, **kwargs: Any) -> Any:
        """A `<table>`.

        >>> "&lt;25" in Frame({"age": ["<25"]}).to_html()
        True
        """
        return super().to_html(*args, **kwargs) if args or kwargs else _html(Report(self))


def _table(frame: pd.DataFrame, style: str, escape: Callable[[str], str]) -> str:
    """The frame in one of tabulate's styles, which must do no escaping of its own."""
    from tabulate import tabulate

    columns = text_columns(frame)
    rows = list(zip(*(map(escape, column.cells) for column in columns), strict=True))
    return tabulate(
        rows or [("",) * len(columns)],  # with no row, tabulate declares no columns
        headers=[escape(column.heading) for column in columns],
        tablefmt=style,
        colalign=["right" if column.numeric else "left" for column in columns],
        disable_numparse=True,
    )


def _markdown(report: Report) -> str:
    title = report.title.strip()
    heading = [f"**{markdown_text(title)}**"] if title else []
    table = _table(report.frame, "pipe", markdown_text)
    return "\n\n".join([*heading, table, *map(markdown_paragraph, report.notes)])


def _latex(report: Report) -> str:
    heading = [rf"\textbf{{{latex_text(report.title)}}}"] if report.title else []
    table = _table(report.frame, "latex_raw", latex_text)
    parts = [*heading, table, *map(latex_text, report.notes)]
    return table if len(parts) == 1 else "\n\n".join(f"\\noindent\n{part}" for part in parts)


def _html(report: Report) -> str:
    table = str(_table(report.frame, "unsafehtml", html_text))
    if report.title:
        caption = f"<table>\n<caption>{html_text(report.title)}</caption>"
        table = table.replace("<table>", caption, 1)
    return "\n".join([table, *(f"<p>{html_text(note)}</p>" for note in report.notes)])
