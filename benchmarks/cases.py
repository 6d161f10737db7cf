"""The cases of each part, with their peers and targets, and the jobs that workers are given."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import frame_files
import synthetic
from features import FEATURES, FITS, MODEL_FEATURES

# The speed-up to reach, and the peers. One that is plainly far from the fastest is left out.
WORKLOADS = {
    "small": (1, "glmm edi-kernels fereg rustystats statsmodels R fastglm speedglm"),
    "medium": (5, "glmm edi-kernels fereg rustystats scikit-learn statsmodels R fastglm speedglm"),
    "tall": (4, "edi-kernels fereg glum rustystats scikit-learn"),
    "wide": (3, "pyfixest rustystats scikit-learn fastglm speedglm"),
    "factors": (3, "fereg glum pyfixest fixest"),
    "levels": (3, "fereg pyfixest fixest"),
    "splines": (1, "rustystats scikit-learn R fastglm"),
    "gamma": (15, "glmm glum rustystats scikit-learn fastglm"),
    "linear": (3, "edi-kernels fereg pyfixest R fixest"),
    "tweedie": (5, "glum rustystats scikit-learn fastglm statmod"),
    "ordinal": (10, "edi-kernels ordinal MASS"),
    "matched": (10, "edi-kernels survival"),
    "zeros": (20, "edi-kernels fastglm pscl"),
    "gravity": (2, "fereg pyfixest fixest"),
    "workers": (2, "fereg pyfixest fixest"),
}
# The workload of each model on Dask, and the R package that fits the same rows in memory.
ON_DASK = {
    "lm": ("linear", "R"),
    "tweedie": ("tweedie", "statmod"),
    "polr": ("ordinal", "ordinal"),
    "clogit": ("matched", "survival"),
    "zeroinfl": ("zeros", "pscl"),
}
GROWTH = 10
WARM_UP_ROWS = 0.01  # of a workload; a fit to these loads the code, off the clock


@dataclass
class Case:
    """A case whose data is written and that is ready to run."""

    contenders: dict[str, list[str] | None]  # a command, or None for the worker of that name
    facts: dict  # recorded with the results
    job: dict = field(default_factory=dict)
    rounds: int = 3


Cases = Iterator[tuple[str, Callable[[Path], Case]]]


def fits(options) -> Cases:
    for name, (target, peers) in WORKLOADS.items():
        yield name, partial(_fit, name, options.scale, peers.split(), target)


def growth(options) -> Cases:
    for name in ("gravity", "workers"):
        for size, factor in (("base", 1), ("grown", GROWTH)):
            yield f"{name}/{size}", partial(_fit, name, options.scale * factor, [], None)


def features(options, chosen=FEATURES) -> Cases:
    for feature in chosen:
        for size in feature.targets:
            yield f"{feature.name}/{size}", partial(_feature, feature, size, options.scale)


def shell(options) -> Cases:
    for model in ("glm", "lm", "polr", "zeroinfl", "clogit", "feols"):
        for size, target in (("small", None), ("large", 4)):
            yield f"{model}/{size}", partial(_shell, model, size, target, options)


def dask(options) -> Cases:
    for model, (name, peer) in ON_DASK.items():
        yield f"{model}/small", partial(_fit, name, 0.005, [peer], None, partitions=2)
        yield f"{model}/large", partial(_fit, name, options.scale, [peer], 4, partitions=4)


PARTS = {
    "fits": fits,
    "growth": growth,
    "features": features,
    "models": partial(features, chosen=MODEL_FEATURES),
    "shell": shell,
    "dask": dask,
}


def _job(frame, formula, folder):
    cores = len(os.sched_getaffinity(0))
    return {"data": frame_files.write(frame, folder), "formula": formula, "cores": cores}


def _fit(name, scale, peers, target, folder, partitions=0):
    def job(frame, model, folder):
        return _job(frame, model.formula(), folder) | {
            "model": asdict(model),
            "absorbed_formula": model.formula(absorb=True),
            "compared": model.linear,
            "partitions": partitions,
        }

    frame, model = synthetic.workload(name, scale)
    facts = {"target": target, "rows": len(frame), "column_bytes": 8 * frame.size}
    if model.absorbed:
        facts["tolerance"] = 1e-6
    warm_up = job(*synthetic.workload(name, WARM_UP_ROWS), folder / "warm-up")
    whole = job(frame, model, folder / "data") | {"warm_up": warm_up}
    return Case(dict.fromkeys(["pyglm", *peers]), facts, whole, rounds=3 if partitions else 5)


def _feature_data(model, size, scale):
    frame, described = synthetic.for_features(size, FITS[model].family, scale)
    return frame, described.formula() + FITS[model].bar


def _feature(feature, size, scale, folder):
    frame, formula = _feature_data(feature.model, size, scale)
    r_fit = f"fit <- {FITS[feature.model].r}" if feature.needs_fit else "NULL"
    job = _job(frame, formula, folder / "data") | {
        "feature": feature.name,
        "r": feature.r,
        "r_set_up": f"{r_fit}; {feature.r_set_up}",
        "file": str(folder / "scratch"),
        "checked": 100,
    }
    if feature.new_rows:
        new = frame.sample(feature.new_rows, replace=True, random_state=0)
        job["new"] = frame_files.write(new, folder / "new")
    names = ["pyglm", *feature.python_peers, *(["R"] if feature.r else [])]
    return Case(dict.fromkeys(names), {"target": feature.targets[size], "rows": len(frame)}, job)


def _shell(model, size, target, options, folder):
    """From a CSV file to the printed summary, in a new process."""
    frame, formula = _feature_data(model, size, options.scale)
    if model == "polr":  # a CSV file does not keep the order of levels
        frame["y"], formula = frame["y"].cat.codes, "ordered(y)" + formula.removeprefix("y")
    frame.to_csv(path := str(folder / "data.csv"), index=False)
    flags = [f"--{name}={value}" for name, value in FITS[model].options.items()]
    script = f"formula <- {formula}; data <- read.csv(commandArgs(TRUE)); summary({FITS[model].r})"
    commands = {
        "pyglm": [sys.executable, "-m", "pyglm", formula, path, "--model", model, *flags],
        "R": [*options.rscript, "-e", script, path],
    }
    return Case(commands, {"target": target, "rows": len(frame)})
