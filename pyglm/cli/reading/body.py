"""The rows below the header of a text file. Only the columns in use are ever held whole."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyglm.cli.reading import grid
from pyglm.cli.reading.settings import Settings
from pyglm.cli.reading.text import Record, are_regular, records
from pyglm.errors import DataError

# Since 3.1 pandas reads every digit by default, and objects to being asked.
_ROUNDS = pd.__version__.startswith(("2.", "3.0."))
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if _ROUNDS else {}
_DIGITS = re.compile(r"[-0-9]*")


class Body:
    """Rows wait as text until `convert` takes their values, so that a footer can be left out.

    The columns in `decimals` and `integers` become numbers where they can. The others stay text.
    """

    def __init__(
        self,
        header: Sequence[str],
        sep: str,
        settings: Settings,
        wanted: Sequence[int],
        decimals: Collection[int],
        integers: Collection[int],
        keeps_all: bool,
    ) -> None:
        self._written: list[list[str]] | None = [] if keeps_all else None
        self._header, self._sep, self._settings = header, sep, settings
        self._decimals, self._integers = decimals, integers
        self._named_width = max((n + 1 for n, name in enumerate(header) if name), default=1)
        self._texts: list[str] = []
        self._lines: NDArray[np.int64] = np.empty(0, np.int64)
        self._misfit: tuple[int, DataError] | None = None
        self._parts: dict[int, list[NDArray[Any]]] = {number: [] for number in wanted}
        self._converted_lines = [self._lines]

    @property
    def waiting(self) -> int:
        return len(self._texts)

    def add(self, block: list[str], first: int, rest: Iterator[str]) -> int:
        """Take lines, and from `rest` those that finish their last row. Returns the next line."""
        end = first + len(block)
        if are_regular(block, self._sep, len(self._header)):
            self._texts += block
            self._lines = np.append(self._lines, np.arange(first, end))
            return end
        lines = []
        for record in records(chain(block, rest), first, self._sep):
            if record.is_open or not record.is_empty:
                self._check(record)
                self._texts.append(record.text)
                lines.append(record.line)
            if (first := record.next_line) >= end:
                break
        self._lines = np.append(self._lines, np.array(lines, np.int64))
        return first

    def _check(self, record: Record) -> None:
        """A row of the wrong shape is an error only once it is known not to be in the footer."""
        width = len(self._header)
        if record.next_line > record.line + 1:
            # A cell may hold line breaks, but not lines that each look like a row.
            lines = filter(None, self._sep.join(record.fields).split("\n"))
            is_rows = width > 1 and all(line.count(self._sep) + 1 >= width for line in lines)
            if is_rows or record.is_open:
                raise _open_quote(record)
        if self._misfit is None and (error := self._shape_error(record)):
            self._misfit = record.line, error

    def _shape_error(self, record: Record) -> DataError | None:
        count, width, fill = len(record.fields), len(self._header), self._settings.fill
        if record.is_open:
            return _open_quote(record)
        if count < self._named_width and not fill:
            return DataError(
                f"line {record.line} has {count} field(s) but the header has {self._named_width}. "
                "If only its last cells are left off, give --fill. For notes at the end, give "
                "--skip-footer."
            )
        ends_empty = not "".join(record.fields[width:]).strip()
        if count <= width or (fill and ends_empty):
            return None
        harmless = "If the extra separators mean nothing, give --fill. " if ends_empty else ""
        return DataError(
            f"line {record.line} has {count} fields but the header has {width}. {harmless}"
            f"Put quotes around a value that holds {self._sep!r}, name every column, or give the "
            "separator with --sep. For notes, give --skip or --skip-footer."
        )

    def waiting_records(self, start: int = 0) -> list[Record]:
        return [self._record(position) for position in range(max(start, 0), self.waiting)]

    def _record(self, position: int) -> Record:
        return next(records([self._texts[position]], int(self._lines[position]), self._sep))

    def convert(self, count: int) -> None:
        """Take the values of the first rows that wait."""
        if count <= 0:
            return
        if self._misfit and self._misfit[0] <= self._lines[count - 1]:
            raise self._misfit[1]
        if self._parts:
            frame = self._parsed(count)
            self._refuse_second_header(frame)
            for number, parts in self._parts.items():
                parts.append(self._values(number, frame[number]))
        if self._written is not None:
            self._written += (r.fields for r in records(self._texts[:count], 0, self._sep))
        self._converted_lines.append(self._lines[:count])
        self._texts, self._lines = self._texts[count:], self._lines[count:]

    def _parsed(self, count: int) -> pd.DataFrame:
        # A full row comes first, from which pandas takes the width.
        full = self._sep.join(['""'] * len(self._header)) + "\n"
        frame: pd.DataFrame = pd.read_csv(
            io.BytesIO("".join([full, *self._texts[:count]]).encode()),
            sep=self._sep,
            header=None,
            usecols=list(self._parts),
            dtype={number: object for number in self._parts if number not in self._decimals},
            keep_default_na=False,
            na_values=self._settings.missing,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            **_EXACT,
        )
        return frame.iloc[1:]

    def _refuse_second_header(self, frame: pd.DataFrame) -> None:
        for position in grid.rows_like_header(frame, self._header):
            record = self._record(position)
            grid.refuse_second_header(record.fields, self._header, f"line {record.line}")

    def _values(self, number: int, column: "pd.Series[Any]") -> NDArray[Any]:
        if number in self._decimals and column.dtype != float:
            column = column.map(str, na_action="ignore").astype(object)
        elif number in self._integers:
            codes, distinct = pd.factorize(column.to_numpy())
            if _DIGITS.fullmatch("".join(distinct)):
                with suppress(ValueError):
                    return np.append(distinct.astype(float), np.nan)[codes]
        return column.to_numpy()

    def numeric_columns(self) -> set[int]:
        """Those in which some rows have become numbers."""
        return {n for n, parts in self._parts.items() if any(p.dtype == float for p in parts)}

    def written(self) -> pd.DataFrame | None:
        """Every cell of the converted rows as text, if they were kept."""
        if self._written is None:
            return None
        return pd.DataFrame(self._written, dtype=object).reindex(columns=range(len(self._header)))

    def frame(self) -> pd.DataFrame:
        """The converted rows, each under the number of its line."""
        lines, columns = np.concatenate(self._converted_lines), {}
        for number in list(self._parts):
            values = np.concatenate(self._parts.pop(number) or [np.empty(0)])
            columns[number] = pd.Series(values, dtype=values.dtype, copy=False)
        rows = pd.DataFrame(columns, pd.RangeIndex(len(lines)), copy=False)
        return rows.set_axis(pd.Index(lines, copy=False))


def _open_quote(record: Record) -> DataError:
    return DataError(
        f"a quote opens in line {record.line} and is not closed there. Close or remove it."
    )
