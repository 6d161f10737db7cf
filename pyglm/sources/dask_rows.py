"""The client's hold on a Dask frame: which of its columns a job needs, and passes over them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import dask.dataframe as dd
import pandas as pd
from dask.dataframe.dask_expr._expr import are_co_aligned

from pyglm.design.scope import Scope
from pyglm.design.tables import library_of
from pyglm.errors import DataError, held_warnings, warn
from pyglm.sources.dask_partition import PartitionReader
from pyglm.sources.dask_passes import Job, Reading, run_pass
from pyglm.sources.dask_progress import Progress
from pyglm.sources.source import quietly

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class DaskRows:
    frame: Any
    attached: Mapping[str, Any] = field(default_factory=dict)
    """Dask Series by the name of the variable that each stands for, such as `(weights)`."""
    progress: Progress = field(default_factory=Progress)
    warned: set[str] = field(default_factory=set)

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
        if not are_indexed and not are_co_aligned(self.frame.expr, values.expr):  # type: ignore[no-untyped-call]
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
        return Projection(self, frame[keys], self.empty[keys])


def _without_rows(frame: Any) -> pd.DataFrame:
    """Also without categories, for which Dask has a placeholder or those of one partition."""
    empty: pd.DataFrame = frame._meta.iloc[:0].copy()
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

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the graph, which can be made again."""
        return Projection, (self.rows, self.frame, self.empty)

    @cached_property
    def _reading(self) -> Reading:
        return Reading.of(self.frame)

    @property
    def partitions(self) -> int:
        return len(self._reading.keys)

    def run(
        self, job: Job, beside: Sequence["Projection"] = (), numbers: range | None = None
    ) -> Any:
        """The sum of a job's results. A warning from the workers is given here, and only once."""
        readings = [projection._reading for projection in (self, *beside)]
        result, held = run_pass(partial(_holding, job), readings, self.rows.progress, numbers)
        for message, category in held:
            if message not in self.rows.warned:
                self.rows.warned.add(message)
                warn(message, category)
        return result

    def first(self, job: Callable[[int, pd.DataFrame], list[T]]) -> T | None:
        """The first thing that the job finds, from as few partitions as may be."""
        start = 0
        while numbers := range(start, min(8 * start + 1, self.partitions)):
            found: list[T] = self.run(job, numbers=numbers)
            if found:
                return found[0]
            start = numbers.stop
        return None


def _holding(job: Job, *partition: Any) -> tuple[Any, list[Any]]:
    held: list[Any] = []
    token = held_warnings.set(held)
    try:
        return job(*partition), held
    finally:
        held_warnings.reset(token)
