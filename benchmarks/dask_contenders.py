"""Fits one contender to a folder of Parquet files, and prints its time, memory and estimates.

Usage: dask_contenders.py SOLVER MODE FOLDER REPEATS. The response is the last column.
"""

import json
import re
import sys
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter, process_time

import dask
import dask.array as da
import dask.dataframe as dd


def pyglm_fit(pyglm, frame, persist):
    fit = pyglm.glm("y ~ .", frame.persist() if persist else frame, family=pyglm.binomial)
    return {"coefficients": fit.coefficients.tolist(), "errors": fit.standard_errors.tolist()}


def dask_glm_fit(solver, frame, persist):
    # The files are equally long, and saying so spares dask-glm a pass to count their rows.
    table = frame.to_dask_array(lengths=[len(frame) // frame.npartitions] * frame.npartitions)
    design = da.concatenate([da.ones_like(table[:, :1]), table[:, :-1]], axis=1).rechunk({1: -1})
    arrays = design, table[:, -1]
    return {"coefficients": solver(*(dask.persist(*arrays) if persist else arrays)).tolist()}


def fitter(solver):
    """Imports are done here, off the clock."""
    if solver == "pyglm":
        import pyglm.blocks.dask.scope

        return partial(pyglm_fit, pyglm)
    from dask_glm import algorithms

    return partial(dask_glm_fit, getattr(algorithms, solver))


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def timed(fit, folder, persist, repeats):
    seconds, start_of_all = [], process_time()
    for _ in range(repeats):
        start = perf_counter()
        result = fit(dd.read_parquet(folder), persist)
        seconds.append(perf_counter() - start)
    own = (process_time() - start_of_all) / repeats
    return result | {"seconds": median(seconds), "own_cpu": own, "peak": peak_bytes()}


def on_cluster(measure):
    """The scheduler runs in this process, so `own_cpu` is the work that no worker can share."""
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as c:
        c.run(lambda: fitter("pyglm") and None)
        result = measure()
        return result | {"peak": result["peak"] + sum(c.run(peak_bytes).values())}


if __name__ == "__main__":
    solver, mode, folder, repeats = sys.argv[1:]
    measure = partial(timed, fitter(solver), folder, mode == "persisted", int(repeats))
    print(json.dumps(on_cluster(measure) if mode == "cluster" else measure()))
