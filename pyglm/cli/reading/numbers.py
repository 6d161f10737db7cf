"""Numbers written with a decimal point or a decimal comma, and with marks between thousands."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from pyglm.cli.reading.cells import Cell, Cells

_OTHER = {".": ",", ",": "."}
_GROUPING = " '\u2019"


def _pattern(decimal: str) -> re.Pattern[str]:
    mark = f"[{_OTHER[decimal]}{_GROUPING}]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return re.compile(rf"[-+\u2212]?(?:{digits}(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity|nan))")


_NUMBER = {decimal: _pattern(decimal) for decimal in _OTHER}
_TO_PYTHON = {
    decimal: str.maketrans({decimal: ".", "\u2212": "-", **dict.fromkeys(other + _GROUPING)})
    for decimal, other in _OTHER.items()
}
_DRESSED = re.compile(
    r"""=? ['"(]? [-+]? [$€£¥]? \ ? -? \d [\d.,\uff0e\ ']*
        (?: [$€£¥%)"] | \ [^\W\d]{1,3} | [kcm]?[gm] | ml | lbs? | oz | h | min )?""",
    re.VERBOSE,
)
_NAMES = {".": "point", ",": "comma"}


def marks_for(cell: Cell) -> set[str]:
    """The decimal marks under which a cell is a number."""
    if not isinstance(cell, str):
        return set(_OTHER)
    return {mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)}


def marks_shown(cells: Iterable[Cell]) -> set[str]:
    """The decimal marks that some cell leaves no doubt about, as 0.5 does and 1.234 does not."""
    texts = {cell for cell in cells if isinstance(cell, str) and not cell.isdigit()}
    return {marks.pop() for marks in map(marks_for, texts) if len(marks) == 1}


def looks_numeric(cell: Cell) -> bool:
    """Whether a reader would take a cell for a number, perhaps with a unit or a currency."""
    return bool(marks_for(cell) or _DRESSED.fullmatch(str(cell)))


@dataclass(frozen=True)
class Notation:
    """What is known of a file's decimal mark."""

    given: str | None
    shown: frozenset[str]
    """The marks that its first rows show, in any column."""
    has_comma_separator: bool = False

    def numbers(self, cells: Cells) -> list[float]:
        """The values of cells that are each a number under some mark."""
        mark = self._mark(cells)
        table = _TO_PYTHON[mark]
        values = (float(c.translate(table)) if isinstance(c, str) else c for c in cells.values)
        return [math.nan if value in cells.absent else value for value in values]

    def _mark(self, cells: Cells) -> str:
        marked = [text for text in cells.texts if "." in text or "," in text]
        if not marked:
            return "."
        against = {
            mark: next((text for text in marked if not pattern.fullmatch(text)), None)
            for mark, pattern in _NUMBER.items()
        }
        if self.given:
            if culprit := against[self.given]:
                raise cells.error(culprit, f"which is not a number with --decimal {self.given}")
            return self.given
        with_comma, with_point = against["."], against[","]
        if with_comma and with_point:
            raise cells.error(
                with_comma, f"but {with_point!r} elsewhere. Write one decimal mark throughout."
            )
        if with_comma and self.has_comma_separator:
            raise cells.error(
                with_comma,
                "which may be a number or a list. For a number give --decimal , and for "
                f"categories write factor({cells.name}).",
            )
        return "," if with_comma else "." if with_point else self._usual_mark(cells, marked[0])

    def _usual_mark(self, cells: Cells, doubtful: str) -> str:
        """For a column of the likes of 1.234, the mark that the rest of the file has."""
        marks = set(self.shown)
        if self.has_comma_separator and ("." in doubtful or marks):
            marks.add(".")
        if len(marks) == 1:
            return marks.pop()
        mark = "." if "." in doubtful else ","
        raise cells.error(
            doubtful,
            f"where the {_NAMES[mark]} may mark decimals or thousands. For decimals give "
            f"--decimal {mark} and for thousands --decimal {_OTHER[mark]}",
        )
