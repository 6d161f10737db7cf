"""Checks that a Dask frame gives the same rows on every pass, in whatever order."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyglm.blocks.dask.partition import PartitionScope
from pyglm.errors import DataError, listing
from pyglm.frames.fingerprints import fingerprint, unordered_fingerprints

Columns = frozenset[str]


class Found(NamedTuple):
    """The fingerprints of some partitions. Adding two gives those of both."""

    ordered: int
    columns: NDArray[np.uint32] | None = None
    rows: tuple[list[int], ...] = ()
    """For each set of columns, a fingerprint for each partition."""


@dataclass(frozen=True)
class Check:
    names: Mapping[str, str]
    """For each variable that a pass reads, what its fingerprint is kept under."""
    sets: tuple[Columns, ...] = ()
    """Without any, only the quick fingerprint is taken, which depends on the order of the rows."""

    def measure(self, part: PartitionScope) -> Found:
        names = sorted(self.names, key=self.names.__getitem__)
        columns = [part.given.get(name) or part.raw_column(name) for name in names]
        quick = [fingerprint(c.floats if c.data.dtype == object else c.data) for c in columns]
        part.table.finite = {n for n, found in zip(names, quick, strict=True) if found.is_finite}
        ordered = zlib.crc32(ascii([quick, [column.levels for column in columns]]).encode())
        if not self.sets:
            return Found(ordered)
        sets = [[j for j, name in enumerate(names) if self.names[name] in s] for s in self.sets]
        sums = unordered_fingerprints(columns, sets)
        by_column = np.array([total % 2**32 for total in sums[: len(names)]], np.uint32)
        return Found(ordered, by_column, tuple([total] for total in sums[len(names) :]))


@dataclass(frozen=True)
class Seen:
    """The fingerprints from the first pass over each column and each set of columns."""

    columns: dict[str, int] = field(default_factory=dict)
    rows: dict[Columns, list[int]] = field(default_factory=dict)
    ordered: dict[Columns, int | None] = field(default_factory=dict)
    """None for columns whose rows come in another order each time."""

    def copy(self) -> "Seen":
        return Seen(dict(self.columns), dict(self.rows), dict(self.ordered))

    def check_of(self, names: Mapping[str, str]) -> Check:
        """A new set of columns must also give the rows that its known subsets gave."""
        own = frozenset(names.values())
        if self.ordered.get(own) is not None:
            return Check(names)
        within = [] if own in self.rows else [known for known in list(self.rows) if known < own]
        return Check(names, (*within, own))

    def confirm(self, check: Check, found: Found) -> bool:
        """Whether the rows are the same. False if a quick check cannot tell: the next one will."""
        own = frozenset(check.names.values())
        if found.columns is None:
            if self.ordered[own] != found.ordered:
                self.ordered[own] = None
            return self.ordered[own] is not None
        columns = dict(zip(sorted(check.names.values()), found.columns.tolist(), strict=True))
        rows = dict(zip(check.sets, found.rows, strict=True))
        changed = {key for key, total in columns.items() if self.columns.get(key, total) != total}
        for keys, totals in rows.items():
            if not changed and sum(self.rows.get(keys, totals)) != sum(totals):
                changed = set(keys)
        if changed:
            raise _changed([name for name, key in check.names.items() if key in changed])
        self.columns.update(columns)
        self.rows.update(rows)
        self.ordered.setdefault(own, found.ordered)
        return True

    def partition_check(self, names: Mapping[str, str]) -> Callable[[PartitionScope], None] | None:
        """For a lazy result, which sees one partition at a time and no sum over them."""
        own = frozenset(names.values())
        if own not in self.rows:
            return None
        ends = frozenset(accumulate(self.rows[own], initial=0))
        return partial(_verify, Check(names, (own,)), ends)


def _verify(check: Check, ends: frozenset[int], part: PartitionScope) -> None:
    """Dask may merge neighbouring partitions, so any run of them is accepted."""
    total = check.measure(part).rows[0][0]
    if not any(start + total in ends for start in ends):
        raise _changed(list(check.names))


def _changed(names: list[str]) -> DataError:
    return DataError(
        f"the Dask frame gave other values of {listing([name.strip('()') for name in names])} than "
        "on an earlier pass. It must give the same rows each time: persist() it, or call "
        "update(data=...) if its files have changed."
    )
