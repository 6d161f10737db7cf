"""Dates as people spell them."""

import re
from typing import Any

import pandas as pd

from pyglm.cli.reading.cells import Cell, Cells

_DATE = re.compile(
    r"""(?: \d{1,4} ([-/.]) \d{1,2} \1 \d{2,4} | \d{4} ([-/.]) \d{1,2} \2 \d
          | \d{1,2} \.? [-\ ] [^\W\d]{3,10} \.? [-\ ] \d{2,4} | [^\W\d]{3,10} \ \d{1,2} ,?\ \d{4}
        ) (?: [T\ ] \d{1,2}:\d\d .* )?""",
    re.VERBOSE,
)
_DAYS = (
    *(mark.join(parts) for mark in "/.-" for parts in (["%d", "%m", "%Y"], ["%m", "%d", "%Y"])),
    *("%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"),
)
_FORMATS = ("ISO8601", *(day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S")))
_ZONE = re.compile(r":\d\d.*(?:Z|[-+]\d\d:?\d\d)$")


def looks_like_date(cell: Cell) -> bool:
    return isinstance(cell, str) and _DATE.fullmatch(cell) is not None


def parsed(texts: list[str], spelling: str) -> pd.DatetimeIndex:
    """NaT where a text is not a date in this spelling."""
    has_zone = any(map(_ZONE.search, texts))
    return pd.DatetimeIndex(pd.to_datetime(texts, format=spelling, errors="coerce", utc=has_zone))


def read_dates(cells: Cells, given: str | None) -> Any:
    """The rows' dates, if the spellings that fit every cell all agree on them."""
    texts = list(map(str, cells.values))
    tried = [given, "ISO8601"] if given else _FORMATS
    readings = {f: parsed(texts, f) for f in tried if not parsed(texts[:3], f).isna().all()}
    complete = {spelling: dates for spelling, dates in readings.items() if not dates.hasnans}
    if not complete:
        nearest = min(readings.values(), key=lambda dates: -len(dates.dropna()), default=None)
        culprit = cells.values[0 if nearest is None else int(nearest.isna().argmax())]
        raise cells.error(
            culprit,
            "which does not read as a date. Correct it, give its spelling as in --date-format "
            f"%d/%m/%y, mark it as missing with --na, or write factor({cells.name}).",
        )
    (spelling, dates), *others = complete.items()
    for other, different in [] if given else others:
        if not dates.equals(different):
            raise cells.error(
                cells.values[int((dates != different).argmax())],
                "where the day or the month may come first. Give "
                f"--date-format '{spelling}' or --date-format '{other}'.",
            )
    return dates.array.take(cells.codes, allow_fill=True)
