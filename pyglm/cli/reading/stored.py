"""What the formats that store their columns' types share."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pyglm.cli.reading.needs import Needs, Role
from pyglm.errors import DataError


class Selection:
    """Which of a file's columns are read, and how the model spells their names."""

    def __init__(self, stored: Sequence[str], needs: Needs) -> None:
        self._spelled = dict(zip(stored, needs.respelled(stored), strict=True))
        roles = needs.roles(list(self._spelled.values()))
        self.roles: dict[str, Role] = {
            name: roles[spelled] for name, spelled in self._spelled.items() if spelled in roles
        }
        """The columns to read, under their stored names."""

    def completed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The columns that were read, under the model's names, and blanks for the others."""
        unused = [spelled for name, spelled in self._spelled.items() if name not in self.roles]
        return with_blanks(frame[list(self.roles)].rename(columns=self._spelled), unused)


def with_blanks(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Adds columns that take no memory, so that a misspelled name still gets its suggestion."""
    blank = np.broadcast_to(np.nan, len(frame))
    columns = [*(column for _, column in frame.items()), *[blank] * len(names)]
    whole = pd.DataFrame(dict(enumerate(columns)), frame.index, copy=False)  # concat may copy.
    whole.columns = pd.Index([*frame.columns, *names])
    return whole


def numbered_row(position: int) -> str:
    return f"row {position + 1}"


@contextlib.contextmanager
def damage_reported(kind: str, what: str = "the file") -> Iterator[None]:
    """Around a library's reader, which may raise nearly anything on a damaged file."""
    try:
        yield
    except (MemoryError, PermissionError):
        raise
    except Exception as error:
        cause = str(error).strip().partition(". ")[0].rstrip(".") or "it is damaged"
        raise DataError(f"{what} cannot be read as {kind}: {cause}.") from None
