"""One pass over some partitions as a task graph, run by whichever scheduler Dask is set to."""

import copy
import uuid
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import cloudpickle  # type: ignore[import-untyped]
import dask
from dask import threaded
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.optimization import cull
from dask.task_spec import DataNode, Task, TaskRef

from pyglm.blocks.dask.progress import Progress
from pyglm.blocks.source import add, quietly

Graph: TypeAlias = dict[Any, Any]
Job: TypeAlias = Callable[..., Any]
_FAN_IN = 8


class Parcel:
    """A function that travels as one piece.

    A cluster would send its arrays apart, and they may arrive unaligned, which SciPy refuses.
    """

    def __init__(self, function: Callable[..., Any], token: str | None = None) -> None:
        self._function, self.token = function, token or uuid.uuid4().hex

    @quietly
    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)

    def __dask_tokenize__(self) -> str:
        return self.token

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (cloudpickle.dumps(self._function), self.token)


def _unpack(pickled: bytes, token: str) -> Parcel:
    return Parcel(cloudpickle.loads(pickled), token)


class Reading(NamedTuple):
    """The tasks that produce the partitions of a frame."""

    graph: Graph
    keys: list[Any]

    @classmethod
    def of(cls, frame: Any) -> "Reading":
        # Tuning merges files when few columns are read, so partitions would vary with the formula.
        with dask.config.set({"optimization.tune.active": False}):
            optimized = frame.optimize()
            return cls(dict(optimized.__dask_graph__()), optimized.__dask_keys__())

    def partition(self, number: int) -> Task | TaskRef:
        """Its last task, to be run inside the visit, so that its rows are never stored or moved."""
        task = self.graph[self.keys[number]]
        return task if isinstance(task, Task) else TaskRef(self.keys[number])


def run_pass(job: Job, reading: Reading, progress: Progress, numbers: range | None = None) -> Any:
    """The job's results on all partitions, or those in `numbers`, added in a fixed tree.

    The job takes a partition's number and the partition.
    """
    numbers = range(len(reading.keys)) if numbers is None else numbers
    parcel = Parcel(job)
    graph = dict(reading.graph)
    shared = f"pyglm-job-{parcel.token}"
    graph[shared] = DataNode(shared, parcel)
    visits = [(f"pyglm-visit-{parcel.token}", number) for number in numbers]
    for key in visits:
        graph[key] = Task(key, _visit, TaskRef(shared), key[1], reading.partition(key[1]))
    root = _add_tree(graph, visits, f"pyglm-add-{parcel.token}")
    with progress.of_pass(len(visits)) as advance:
        needed, _ = cull(graph, [root])  # type: ignore[no-untyped-call]
        return copy.deepcopy(_compute(needed, root, visits, advance))  # Writable, like any sum.


def _visit(job: Job, number: int, partition: Any) -> Any:
    return job(number, partition)


@quietly
def _sum(*parts: Any) -> Any:
    # `add` may change its operands, and a task that is run again gets the same ones.
    return reduce(add, copy.deepcopy(parts))


def _add_tree(graph: Graph, keys: list[Any], name: str) -> Any:
    depth = 0
    while len(keys) > 1:
        groups = [keys[start : start + _FAN_IN] for start in range(0, len(keys), _FAN_IN)]
        keys, depth = [(name, depth, place) for place in range(len(groups))], depth + 1
        for key, group in zip(keys, groups, strict=True):
            graph[key] = Task(key, _sum, *map(TaskRef, group))
    return keys[0]


def _compute(
    graph: Graph, root: Any, visits: list[Any], advance: Callable[[], object] | None
) -> Any:
    get = get_scheduler() or threaded.get  # type: ignore[no-untyped-call]
    if advance is None:
        return get(graph, [root])[0]
    if client := getattr(get, "__self__", None):
        return _watch_cluster(client, graph, root, visits, advance)
    wanted = set(visits)
    with Callback(posttask=lambda key, *_: key in wanted and advance()):  # type: ignore[no-untyped-call]
        return get(graph, [root])[0]


def _nothing(_: object) -> None:
    return None


def _watch_cluster(
    client: Any, graph: Graph, root: Any, visits: list[Any], advance: Callable[[], object]
) -> Any:
    from distributed import as_completed

    # To wait on the visits themselves would keep all their sums in the cluster's memory.
    signals = {(f"done-{name}", number): TaskRef((name, number)) for name, number in visits}
    graph = graph | {key: Task(key, _nothing, visit) for key, visit in signals.items()}
    result, *pending = client.get(graph, [root, *signals], sync=False)
    try:
        for signal in as_completed(pending, loop=client.loop):  # type: ignore[no-untyped-call]
            if signal.status == "error":
                break
            signal.release()
            advance()
        return result.result()
    finally:
        for future in (result, *pending):
            future.release()
