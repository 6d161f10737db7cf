"""The bundled data sets, with R's column names and factor levels."""

import json
import textwrap
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyglm.errors import DataError, short_traceback, suggestion

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["describe", "load", "names"]


def names() -> list[str]:
    """The names that `load` takes, in alphabetical order.

    >>> names()[:3]
    ['airquality', 'anorexia', 'AutoClaim']
    """
    return sorted(_index(), key=str.casefold)


@short_traceback
def load(name: str) -> "pd.DataFrame":
    """A fresh copy of a data set. R's factors are categorical columns.

    >>> load("warpbreaks")["tension"].cat.categories.tolist()
    ['L', 'M', 'H']
    """
    import pandas as pd

    factors = {
        column: pd.CategoricalDtype(factor["levels"], factor["ordered"])
        for column, factor in _entry(name)["factors"].items()
    }
    return pd.read_csv(_folder() / f"{name}.csv", dtype=factors)


def describe(name: str) -> str:
    """What a data set holds, where it comes from and what each column means.

    >>> print(describe("trees"))
    trees: Timber in 31 felled black cherry trees
    <BLANKLINE>
    Girth   trunk diameter...
    Source: ...
    """
    entry = _entry(name)
    width = max(map(len, entry["columns"])) + 2
    columns = [
        _wrapped(column.ljust(width) + meaning + _levels(entry["factors"].get(column)), width)
        for column, meaning in entry["columns"].items()
    ]
    title, source = _wrapped(f"{name}: {entry['title']}"), _wrapped(f"Source: {entry['source']}")
    return "\n".join([title, "", *columns, "", source])


def _levels(factor: dict[str, Any] | None) -> str:
    if factor is None:
        return ""
    kind = "ordered levels" if factor["ordered"] else "levels"
    return f" ({kind}: {', '.join(factor['levels'])})"


def _wrapped(text: str, indent: int = 0) -> str:
    return textwrap.fill(text, 80, subsequent_indent=" " * indent, break_on_hyphens=False)


def _entry(name: str) -> dict[str, Any]:
    if not isinstance(name, str) or name not in _index():
        raise DataError(
            f"there is no data set named {name!r}.{suggestion(str(name), names())}"
            f" The data sets are {', '.join(names())}."
        )
    return _index()[name]


@cache
def _index() -> dict[str, dict[str, Any]]:
    return dict(json.loads((_folder() / "index.json").read_bytes()))


def _folder() -> Path:
    """A wheel carries the files inside the package; a checkout has them beside it."""
    package = Path(__file__).parent
    packed = package / "_datasets"
    return packed if packed.is_dir() else package.parent / "datasets"
