"""One pass over some partitions as a task graph, run by whichever scheduler Dask is set to."""

import copy
import uuid
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import dask
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.optimization import cull
from dask.task_spec import DataNode, Task, TaskRef

from pyglm.sources.dask_progress import Progress
from pyglm.sources.source import add, quietly

Graph: TypeAlias = dict[Any, Any]
Job: TypeAlias = Callable[..., Any]
"""Takes a partition's number and then that partition of each frame."""
_FAN_IN = 8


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


def run_pass(
    job: Job, readings: Sequence[Reading], progress: Progress, numbers: range | None = None
) -> Any:
    """The job's results on all partitions, or those in `numbers`, added in a fixed tree."""
    numbers = range(len(readings[0].keys)) if numbers is None else numbers
    token = uuid.uuid4().hex
    graph = {key: task for reading in readings for key, task in reading.graph.items()}
    shared = f"pyglm-job-{token}"
    graph[shared] = DataNode(shared, job)
    visits = [(f"pyglm-visit-{token}", number) for number in numbers]
    for key in visits:
        frames = (TaskRef(reading.keys[key[1]]) for reading in readings)
        graph[key] = Task(key, _visit, TaskRef(shared), key[1], *frames)
    root = _add_tree(graph, visits, f"pyglm-add-{token}")
    with progress.of_pass(len(visits)) as advance:
        return _compute(cull(graph, [root])[0], root, visits, advance)


@quietly
def _visit(job: Job, number: int, *frames: Any) -> Any:
    return job(number, *frames)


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
    get = get_scheduler() or get_scheduler(scheduler="threads")
    if advance is None:
        return get(graph, [root])[0]
    if client := getattr(get, "__self__", None):
        return _watch_cluster(client, graph, root, visits, advance)
    wanted = set(visits)
    with Callback(posttask=lambda key, *_: key in wanted and advance()):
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
        for signal in as_completed(pending, loop=client.loop):
            if signal.status == "error":
                break
            signal.release()
            advance()
        return result.result()
    finally:
        for future in (result, *pending):
            future.release()
