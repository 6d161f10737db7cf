"""A fit and its tables as text, Markdown, LaTeX, HTML or JSON."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pyglm.cli.records import as_json
from pyglm.frames.vectors import label_of
from pyglm.rformat import Report, Tabular, as_character, format_numbers
from pyglm.rformat.layout import matrix_of_columns

_TITLES = {
    "confint": "{}% confidence intervals",
    "odds_ratios": "Odds ratios with {}% intervals",
    "rate_ratios": "Rate ratios with {}% intervals",
}


@dataclass(frozen=True, repr=False)
class _Titled(Tabular):
    title: str
    frame: pd.DataFrame

    def __str__(self) -> str:
        columns = [_cells(column) for _, column in self.frame.items()]
        return f"{self.title}:\n{matrix_of_columns(self.frame.index, self.frame.columns, columns)}"

    def _report(self) -> Report:
        return Report(self.frame, self.title)


def _cells(column: "pd.Series[Any]") -> list[str]:
    if pd.api.types.is_float_dtype(column):
        return format_numbers(column.to_numpy(dtype=float), 7)
    return ["NA" if pd.isna(value) else label_of(value) for value in column.tolist()]


def rendered(
    fit: Any, sections: Mapping[str, Any], notes: Sequence[str], options: Namespace
) -> str:
    if options.format == "json":
        return as_json(fit, sections, notes, options)
    tables = [
        section if isinstance(section, Tabular) else _Titled(_title(key, section, options), section)
        for key, section in sections.items()
    ]
    if options.format == "text":
        return "\n\n".join([*(str(table).rstrip("\n") for table in tables[:-1]), str(tables[-1])])
    return "\n\n".join(getattr(table, f"to_{options.format}")() for table in tables)


def _title(key: str, frame: pd.DataFrame, options: Namespace) -> str:
    title = _TITLES.get(key) or frame.attrs["title"]
    return title.format(as_character(100 * options.level))
