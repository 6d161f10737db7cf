"""The pandas frame and series that results are returned in."""

import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from pyglm.errors import flag
from pyglm.rformat import markup, small
from pyglm.rformat.cells import check_digits, is_p_value
from pyglm.rformat.escaping import latex_text, markdown_text, without_math

# pandas draws its rules with booktabs. These stand in where that package is not loaded.
_RULES = "".join(rf"\providecommand{{\{at}rule}}{{\hline}}" for at in ("top", "mid", "bottom"))
_OWN_FORMATS = ("formatters", "float_format")


class Frame(pd.DataFrame):
    """A DataFrame whose exports format the numbers, escape the text and show its notes.

    The exports take `digits=`, the number of significant digits, and pandas' own arguments. Given
    one other than `buf` and `index`, pandas lays the table out. Derived frames are of this class.
    """

    _metadata = ["_notes", "_rounded_to"]  # noqa: RUF012  pandas hands these to derived frames.
    _notes: tuple[str, ...] = ()
    _rounded_to = 0.0

    @property
    def _constructor(self) -> type["Frame"]:
        return Frame

    def with_note(self, text: str) -> Self:
        """The same rows and columns, with `text` shown under them after any earlier notes."""
        noted = self.copy(deep=False)
        noted._notes = (*self._notes, text) if text else self._notes
        return noted

    def round(self, decimals: Any = 0, *args: Any, **kwargs: Any) -> Self:
        """As in pandas. A p-value that becomes 0 is shown as a bound, such as <0.001."""
        rounded = super().round(decimals, *args, **kwargs)
        by_column = dict(decimals) if np.iterable(decimals) else dict.fromkeys(self, decimals)
        units = [10.0**-places for name, places in by_column.items() if is_p_value(name)]
        rounded._rounded_to = max([self._rounded_to, *units])
        return rounded

    def _formatters(self) -> list[Any]:
        return [small.formatter(*column, self._rounded_to) for column in self.items()]

    def to_string(self, buf: Any = None, **options: Any) -> Any:
        """As in pandas, but small numbers keep their digits. `print` comes here too."""
        if all(options.get(name) is None for name in _OWN_FORMATS):
            shown = self if options.get("columns") is None else self[list(options["columns"])]
            options["formatters"] = list(map(small.spaced, shown._formatters(), shown.columns))
        return super().to_string(buf, **options)

    def __repr__(self) -> str:
        notes = (textwrap.fill(note, 80, break_on_hyphens=False) for note in self._notes)
        return "\n".join([super().__repr__(), *notes])

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()  # type: ignore[misc]
        if table and any(formatters := self._formatters()):
            most, fewest = pd.get_option("display.max_rows"), pd.get_option("display.min_rows")
            table = super().to_html(
                formatters=formatters,
                max_rows=min(fewest or most, most) if most and len(self) > most else None,
                max_cols=pd.get_option("display.max_columns") or None,
                show_dimensions=pd.get_option("display.show_dimensions"),
                notebook=True,
            )
        return table and markup.html(self._as_report(), table=without_math(table))

    def to_markdown(self, buf: Any = None, **options: Any) -> Any:
        """A pipe table, and the notes."""
        return self._export(markup.markdown, _pandas_markdown, buf, **options)

    def to_latex(self, buf: Any = None, **options: Any) -> Any:
        """A `tabular`, and the notes."""
        return self._export(markup.latex, _pandas_latex, buf, **options)

    def to_html(self, buf: Any = None, **options: Any) -> Any:
        """A `<table>`, and the notes."""
        return self._export(markup.html, _pandas_html, buf, **options)

    def _as_report(self, index: bool = True) -> markup.Report:
        return markup.Report(self if index else self.reset_index(drop=True), notes=self._notes)

    def _export(
        self,
        write: Callable[[markup.Report, int | None, str | None], str],
        lay_out: Callable[..., str],
        buf: Any,
        *,
        digits: int | None = None,
        index: bool = True,
        mode: str = "w",
        encoding: str | None = None,
        **options: Any,
    ) -> str | None:
        digits, index = check_digits(digits), flag("index", index)
        options.pop("escape", None)
        if options and not digits and all(options.get(name) is None for name in _OWN_FORMATS):
            chosen = zip(self.columns, self._formatters(), strict=True)
            escape = latex_text if lay_out is _pandas_latex else str
            options["formatters"] = {
                name: lambda value, own=own: escape(own(value)) for name, own in chosen if own
            }
        table = lay_out(pd.DataFrame(self), digits, index=index, **options) if options else None
        text = write(self._as_report(index), digits, table)
        if buf is None:
            return text
        if hasattr(buf, "write"):
            buf.write(text)
        else:
            with Path(buf).expanduser().open(mode, encoding=encoding or "utf-8") as file:
                file.write(text)
        return None


class Series(pd.Series):
    """A Series labelled by the user's text, such as coefficients. It exports as a `Frame` does."""

    @property
    def _constructor(self) -> type["Series"]:
        return Series

    @property
    def _constructor_expanddim(self) -> type[Frame]:
        return Frame

    def to_string(self, buf: Any = None, **options: Any) -> Any:
        """As in pandas, but small numbers keep their digits. `print` comes here too."""
        if options.get("float_format") is None:
            options["float_format"] = small.formatter(None, self, rounded_to=0.0)
        return super().to_string(buf, **options)

    def _as_frame(self) -> Frame:
        return Frame(self.to_frame("" if self.name is None else self.name))

    def to_markdown(self, buf: Any = None, **options: Any) -> Any:
        """A pipe table."""
        return self._as_frame().to_markdown(buf, **options)

    def to_latex(self, buf: Any = None, **options: Any) -> Any:
        """A `tabular`."""
        return self._as_frame().to_latex(buf, **options)

    def to_html(self, buf: Any = None, **options: Any) -> Any:
        """A `<table>`."""
        return self._as_frame().to_html(buf, **options)


def _pandas_markdown(frame: pd.DataFrame, digits: int | None, **options: Any) -> str:
    options.pop("formatters", None)  # tabulate keeps the digits of small numbers by itself.
    if digits:
        options.setdefault("floatfmt", f".{digits}g")
    # A MultiIndex is shown as tuples, whose text must be escaped after it is formed.
    frame.index, frame.columns = frame.index.to_flat_index(), frame.columns.to_flat_index()
    return str(_escaped(frame, markdown_text).to_markdown(**options))


def _pandas_latex(frame: pd.DataFrame, digits: int | None, **options: Any) -> str:
    if digits:
        options.setdefault("float_format", f"%.{digits}g")
    if (columns := options.pop("columns", None)) is not None:
        frame = frame[list(columns)]
    escaped = _escaped(frame, latex_text)
    if isinstance(formatters := options.get("formatters"), Mapping):
        renamed = dict(zip(frame.columns, escaped.columns, strict=True))
        options["formatters"] = {renamed[k]: v for k, v in formatters.items() if k in renamed}
    options.setdefault("multirow", False)  # It needs a package.
    return f"{_RULES}\n{escaped.to_latex(escape=False, **options)}"


def _pandas_html(frame: pd.DataFrame, digits: int | None, **options: Any) -> str:
    if digits:
        options.setdefault("float_format", f"{{:.{digits}g}}".format)
    options["render_links"] = False  # pandas does not escape the address of a link.
    return str(frame.to_html(escape=True, **options))


def _escaped(frame: pd.DataFrame, escape: Callable[[str], str]) -> pd.DataFrame:
    """The frame with every label and cell that is not a number as escaped text."""

    def cell(value: Any) -> Any:
        return (
            value if pd.api.types.is_number(value) or pd.isna(value) is True else escape(str(value))
        )

    def axis(labels: pd.Index) -> pd.Index:
        levels = [list(map(cell, labels.get_level_values(i))) for i in range(labels.nlevels)]
        index = pd.MultiIndex.from_arrays(levels, names=list(map(cell, labels.names)))
        return index if labels.nlevels > 1 else index.get_level_values(0)

    escaped = frame.set_axis(axis(frame.index)).set_axis(axis(frame.columns), axis="columns")
    for position, (_, values) in enumerate(frame.items()):
        if not pd.api.types.is_numeric_dtype(values):
            escaped.isetitem(position, pd.array(list(map(cell, values)), dtype=object))
    return escaped
