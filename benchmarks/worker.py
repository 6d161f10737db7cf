"""One Python contender, answering JSON requests on standard input."""

import ctypes
import gc
import json
import os
import statistics
import sys
import warnings
from time import perf_counter

import frame_files
import numpy as np
from features import FEATURES, Scope
from fitters import FITTERS, pyglm_fit
from model import Model


class FitTask:
    def __init__(self, contender, job):
        self.fitter, self.model = FITTERS[contender], Model(**job["model"])
        self.data = frame_files.read(job["data"])
        if contender == "rustystats" or (contender == "pyglm" and self.model.polars):
            import polars

            self.data = polars.from_pandas(self.data)

    def set_up(self):
        pass

    def call(self):
        return self.fitter(self.data, self.model)

    def numbers(self, result):
        return [[float(vector[name]) for name in self.model.linear] for vector in result]


class FeatureTask:
    def __init__(self, contender, job):
        feature = next(each for each in FEATURES if each.name == job["feature"])
        self.function = feature.pyglm if contender == "pyglm" else feature.numpy
        self.needs_fit = contender == "pyglm"
        self.model, self.checked = Model(**job["model"]), job["checked"]
        new = frame_files.read(job["new"]) if "new" in job else None
        self.scope = Scope(frame_files.read(job["data"]), self.model, new)

    def set_up(self):
        if self.needs_fit:  # a fit caches what it has computed, so none is used twice
            self.scope.fit = pyglm_fit(self.scope.data, self.model)

    def call(self):
        return self.function(self.scope)

    def numbers(self, result):
        if result is None or isinstance(result, str):
            return []
        return [np.asarray(result, float).ravel("F")[: self.checked].tolist()]


class Handlers:
    def __init__(self, contender):
        self.contender, self.task = contender, None

    def hello(self, request):
        return {"pid": os.getpid()}

    def prepare(self, job):
        self.task = (FeatureTask if "feature" in job else FitTask)(self.contender, job)
        return {}

    def release(self, request):
        self.task = None
        return self.tidy(request)

    def tidy(self, request):
        """Hand freed memory back, so that the next call's peak cannot hide in it."""
        gc.collect()
        if "pyarrow" in sys.modules:
            sys.modules["pyarrow"].default_memory_pool().release_unused()
        ctypes.CDLL(None).malloc_trim(0)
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
        except NotImplementedError as error:
            reply = {"failure": f"unsupported: {error}"}
        except Exception as error:
            reply = {"failure": f"error: {type(error).__name__}: {error}"}
        print("\n@reply", json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
