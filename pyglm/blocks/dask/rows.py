"""The client's hold on a Dask frame: which of its columns a job needs, and passes over them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import tokenize
from dask.dataframe.dispatch import make_meta

from pyglm.blocks.dask.fingerprints import Check, Seen
from pyglm.blocks.dask.partition import PartitionReader
from pyglm.blocks.dask.passes import Job, Parcel, Reading, run_pass
from pyglm.blocks.dask.plans import has_steady_partitions, have_same_rows
from pyglm.blocks.dask.progress import Progress
from pyglm.blocks.source import quietly
from pyglm.errors import DataError, held_warnings, warn
from pyglm.frames.tables import library_of
from pyglm.rlang.scope import Scope

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class DaskRows:
    frame: Any
    attached: Mapping[str, Any] = field(default_factory=dict)
    """Dask Series by the name of the variable that each stands for, such as `(weights)`."""
    progress: Progress = field(default_factory=Progress)
    warned: set[str] = field(default_factory=set)
    seen: Seen = field(default_factory=Seen)

    def with_series(self, name: str, values: Any) -> "DaskRows":
        what = name.strip("()")
        if not isinstance(values, dd.Series):
            kind = f"{library_of(values)} {type(values).__name__}".removeprefix("builtins ")
            raise DataError(
                f"with a Dask frame, {what} must be a column's name, an R expression or a Dask "
                f"Series, not a {kind}. Store the values as a column of the frame."
            )
        # Dask would align any other Series by shuffling both on their index, on every pass.
        are_indexed = self.frame.known_divisions and values.known_divisions
        if not are_indexed and not have_same_rows(self.frame, values):
            raise DataError(
                f"the Series given as {what} does not come from the rows of this Dask frame. "
                "Compute it from the frame's columns, or join it to the frame and give its name."
            )
        return replace(self, attached={**self.attached, name: values})

    @cached_property
    def empty(self) -> pd.DataFrame:
        attached = {
            name: _without_rows(s.to_frame()).iloc[:, 0] for name, s in self.attached.items()
        }
        return _without_rows(self.frame).assign(**attached)

    @quietly
    def projection(self, reader: PartitionReader, use: Callable[[Scope], object]) -> "Projection":
        """The columns that `use` reads when it is tried on no rows."""
        trial = reader.scope(self.empty)
        use(trial)
        table = trial.table
        own = [self.frame.columns[j] for j, name in enumerate(table.names) if name in table.read]
        attached = {name: series for name, series in self.attached.items() if name in table.read}
        frame = self.frame.assign(**attached) if attached else self.frame
        # Some readers give no rows when they are asked for no columns.
        keys = [*own, *attached] or list(self.frame.columns[:1])
        names = {name: name for name in table.names if name in table.read}
        names |= {name: tokenize(series) for name, series in attached.items()}
        return Projection(self, frame[keys], self.empty[keys], reader, names)


def _without_rows(frame: Any) -> pd.DataFrame:
    """Also without categories, for which Dask has a placeholder or those of one partition."""
    empty: pd.DataFrame = make_meta(frame).iloc[:0].copy()  # type: ignore[no-untyped-call]
    for j, dtype in enumerate(empty.dtypes):
        if isinstance(dtype, pd.CategoricalDtype):
            empty.isetitem(j, pd.Categorical([], ordered=bool(dtype.ordered)))
    return empty


@dataclass(frozen=True, eq=False)
class Projection:
    """Some columns of the frame."""

    rows: DaskRows
    frame: Any
    empty: pd.DataFrame
    reader: PartitionReader
    names: Mapping[str, str]
    """For each variable that is read, what its fingerprint is kept under."""

    @cached_property
    def _reading(self) -> Reading:
        return Reading.of(self.frame)

    @property
    def partitions(self) -> int:
        return len(self._reading.keys)

    def run(
        self,
        job: Job,
        beside: "Projection | None" = None,
        numbers: range | None = None,
        inspect: Callable[[Any], object] | None = None,
    ) -> Any:
        """The sum of a job's results on the partitions' scopes, or a refusal if rows have changed.

        `inspect` sees the sum first. A warning from the workers is given here, and only once.
        """
        projections = [self, beside] if beside else [self]
        checks = [None if numbers else p.rows.seen.check_of(p.names) for p in projections]
        visit = partial(_visit, job, [p.reader for p in projections], checks)
        reading = self._reading if beside is None else _together(self, beside)
        result, held, found = run_pass(visit, reading, self.rows.progress, numbers)
        if inspect:
            inspect(result)
        for projection, check, fingerprints in zip(projections, checks, found, strict=True):
            if check and not projection.rows.seen.confirm(check, fingerprints):
                return self.run(job, beside, numbers, inspect)
        for message, category in held:
            if message not in self.rows.warned:
                self.rows.warned.add(message)
                warn(message, category)
        return result

    def first(self, job: Callable[[Scope], list[T]]) -> T | None:
        """The first thing that the job finds, from as few partitions as may be."""
        start = 0
        while numbers := range(start, min(8 * start + 1, self.partitions)):
            found: list[T] = self.run(job, numbers=numbers)
            if found:
                return found[0]
            start = numbers.stop
        return None

    def lazily(self, compute: Callable[[Scope], Any]) -> Any:
        """A Dask Series or frame of a result for each partition."""
        reader = self.reader
        is_steady = has_steady_partitions(self.frame)
        verify = self.rows.seen.partition_check(self.names) if is_steady else None

        def of_partition(frame: pd.DataFrame) -> Any:
            scope = reader.scope(frame)  # Dask may merge partitions, so numbers would mislead.
            if verify:
                verify(scope)
            return compute(scope)

        values = Parcel(of_partition)
        return self.frame.map_partitions(values, meta=values(self.empty), enforce_metadata=False)


def _together(first: Projection, second: Projection) -> Reading:
    """One plan whose partitions are pairs, so that the steps that both share are run once."""
    both = dd.map_partitions(  # type: ignore[no-untyped-call]
        _pair,
        first.frame,
        second.frame,
        meta=first.empty,
        enforce_metadata=False,
        align_dataframes=False,
        clear_divisions=True,
    )
    return Reading.of(both)


def _pair(first: pd.DataFrame, second: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The second's rows in the order of the first's, since a shuffle gives any order.

    Rows are matched on the columns that both have. Where one has all the other's columns, rows
    that tie are interchangeable.
    """
    shared = [name for name in first.columns if name in second.columns]
    if len(first) != len(second) or not shared or first[shared].equals(second[shared]):
        return first, second
    mine, theirs = (
        pd.util.hash_pandas_object(frame[shared], index=False).to_numpy()
        for frame in (first, second)
    )
    places = np.empty(len(mine), np.intp)
    places[mine.argsort(kind="stable")] = theirs.argsort(kind="stable")
    return first, second.iloc[places] if np.array_equal(mine, theirs[places]) else second


def _visit(
    job: Job,
    readers: Sequence[PartitionReader],
    checks: Sequence[Check | None],
    number: int,
    partition: Any,
) -> tuple[Any, list[Any], tuple[Any, ...]]:
    frames = partition if len(readers) > 1 else [partition]
    scopes = [reader.scope(frame, number) for reader, frame in zip(readers, frames, strict=True)]
    held: list[Any] = []
    token = held_warnings.set(held)
    try:
        found = tuple(check and check.measure(s) for check, s in zip(checks, scopes, strict=True))
        return job(*scopes), held, found
    finally:
        held_warnings.reset(token)
