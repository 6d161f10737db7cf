"""One Python contender, answering JSON requests on standard input."""

import ctypes
import gc
import json
import os
import statistics
import sys
import warnings
from importlib import import_module
from time import perf_counter

import features
import frame_files
import numpy as np
from fitters import FITTERS, statsmodels_logistic
from model import Model


class FitTask:
    def __init__(self, contender, job):
        self.fitter, self.model = FITTERS[contender], Model(**job["model"])
        self.data = frame_files.read(job["data"])
        if contender == "rustystats":
            self.data = import_module("polars").from_pandas(self.data)
        if job["partitions"]:
            self.data = import_module("dask.dataframe").from_pandas(self.data, job["partitions"])

    def set_up(self):
        pass

    def call(self):
        return self.fitter(self.data, self.model)

    def numbers(self, result):
        plain = [{name.removeprefix("count_"): x for name, x in each.items()} for each in result]
        return [[float(vector[name]) for name in self.model.linear] for vector in plain]


class FeatureTask:
    def __init__(self, contender, job):
        known = [*features.FEATURES, *features.MODEL_FEATURES]
        self.feature = next(each for each in known if each.name == job["feature"])
        self.is_pyglm, self.checked = contender == "pyglm", job["checked"]
        self.function = self.feature.python_peers.get(contender, self.feature.pyglm)
        new = frame_files.read(job["new"]) if "new" in job else None
        file = f"{job['file']}-{contender}"
        self.scope = features.Scope(frame_files.read(job["data"]), job["formula"], new, file)
        if contender == "marginaleffects":
            import_module(contender)
            self.scope.fit = statsmodels_logistic(self.scope.formula, self.scope.data)

    def set_up(self):
        if self.is_pyglm and self.feature.needs_fit:
            # A fit caches what it has computed, so none is used twice.
            self.scope.fit = features.fit(self.feature.model, self.scope)
            if self.feature.set_up:
                self.feature.set_up(self.scope)

    def call(self):
        return self.function(self.scope)

    def numbers(self, result):
        if not (isinstance(result, float | tuple) or hasattr(result, "__array__")):
            return []
        return [np.asarray(result, float).ravel("F")[: self.checked].tolist()]


def _return_memory():
    """Hand freed memory back, so that the next call's peak cannot hide in it."""
    gc.collect()
    if "pyarrow" in sys.modules:
        sys.modules["pyarrow"].default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)


class Handlers:
    def __init__(self, contender):
        self.contender, self.task = contender, None

    def hello(self, request):
        return {"pid": os.getpid()}

    def prepare(self, job):
        self.task = (FeatureTask if "feature" in job else FitTask)(self.contender, job)
        _return_memory()
        return {}

    def release(self, request):
        self.task = None
        return {}

    def time(self, request):
        seconds, deadline = [], perf_counter() + request["at_least"]
        while not seconds or perf_counter() < deadline:
            result = None  # freed off the clock
            self.task.set_up()
            start = perf_counter()
            result = self.task.call()
            seconds.append(perf_counter() - start)
        return {"seconds": statistics.median(seconds), "numbers": self.task.numbers(result)}


def main():
    warnings.simplefilter("ignore")
    handlers = Handlers(sys.argv[1])
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = getattr(handlers, request["do"])(request)
        except Exception as error:
            reply = {"failure": f"{type(error).__name__}: {error}"}
        print("\n@reply", json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
