"""The cases of each suite, and the jobs that tell a worker what to run."""

import os
import runpy
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import frame_files
import pandas as pd
import synthetic
from features import FEATURES
from fitters import FITTERS
from model import Model

FIT_CONTENDERS = [*FITTERS, "R", "fastglm", "speedglm", "fixest"]
# Past these cells in a dense design, a peer would only run into the time or memory limit.
DENSE_LIMITS = {"statsmodels": 5e7, "R": 5e7, "speedglm": 5e7, "fastglm": 2e8, "rustystats": 2e8}
MEMORY_TARGETS = dict.fromkeys(["tall", "wide", "factors", "gamma"], 1.2)


@dataclass
class Entry:
    """A case whose data is written and that is ready to run."""

    contenders: dict[str, list[str] | None]  # a command, or None for the worker of that name
    facts: dict  # recorded with the results
    job: dict = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


Cases = Iterator[tuple[str, Callable[[Path], Entry]]]


def workloads(options) -> Cases:
    for name in synthetic.WORKLOADS:
        facts = {"target": 2, "memory_target": MEMORY_TARGETS.get(name)}
        facts |= {"against": "R"} if name == "small" else {}
        yield name, partial(_fit_entry, partial(_workload, name, options.workloads), facts)


def shapes(options) -> Cases:
    for name, recipe in synthetic.SHAPES.items():
        yield name, partial(_fit_entry, partial(synthetic.generate, recipe), {"target": 1})


def growth(options) -> Cases:
    for name in ("tall", "wide", "factors", "levels", "gamma"):
        for size, scale in (("tenth", 0.1), ("full", 1)):
            make = partial(_workload, name, options.workloads, scale)
            yield f"{name}/{size}", partial(_fit_entry, make, {}, contenders=["pyglm"])


def features(options) -> Cases:
    for feature in FEATURES:
        for data in feature.targets:
            yield f"{feature.name}/{data}", partial(_feature_entry, feature, data)


def startup(options) -> Cases:
    yield "import-and-fit", _import_entry
    yield "command-line/small", partial(_command_line_entry, options.rscript, "small", 2)
    yield "command-line/large", partial(_command_line_entry, options.rscript, "large", 4)
    yield "help", lambda folder: Entry({"pyglm": [sys.executable, "-m", "pyglm", "--help"]}, {})


def fit_job(frame: pd.DataFrame, model: Model, folder: Path) -> dict:
    return {
        "data": frame_files.write(frame, folder / "data"),
        "model": asdict(model),
        "formula": model.formula(),
        "absorbed_formula": model.formula(absorb=True),
        "cbind_formula": model.formula("cbind(successes, failures)" if model.cbind else "y"),
        "compared": model.linear,
        "cores": len(os.sched_getaffinity(0)),
    }


def _workload(name, path, scale=1):
    if path is None:
        return synthetic.generate(synthetic.WORKLOADS[name], scale)
    made = runpy.run_path(str(path))["make"](name, scale=scale)
    return made.data, Model(made.numeric, made.factors, made.family, offset=made.offset)


def _fit_entry(make, facts, folder, contenders=FIT_CONTENDERS):
    frame, model = make()
    width = 1 + len(model.numeric) + sum(frame[name].nunique() - 1 for name in model.factors)
    cells = len(frame) * width
    reason = f"skipped: its dense design would hold {cells / 1e6:,.0f} million cells"
    return Entry(
        dict.fromkeys(contenders),
        facts | {"rows": len(frame), "column_bytes": 8 * len(frame) * len(model.columns)},
        fit_job(frame, model, folder),
        {name: reason for name, limit in DENSE_LIMITS.items() if cells > limit},
    )


def _feature_entry(feature, data, folder):
    frame, model = synthetic.for_features(data)
    job = fit_job(frame, model, folder) | {"feature": feature.name, "r": feature.r, "checked": 100}
    if feature.new_rows:
        new = frame.sample(feature.new_rows, replace=True, random_state=0)
        job["new"] = frame_files.write(new, folder / "new")
    contenders = dict.fromkeys(["pyglm", "R" if feature.r else "numpy"])
    return Entry(contenders, {"target": feature.targets[data], "rows": len(frame)}, job)


def _csv(data, folder):
    frame, model = synthetic.generate(synthetic.FEATURE_DATA[data])
    frame.to_csv(folder / "data.csv", index=False)
    return [model.formula(), str(folder / "data.csv")]


def _import_entry(folder):
    scripts = {
        "pyglm": "import pyglm; pyglm.glm(formula, data, 'binomial').standard_errors",
        "statsmodels": "import statsmodels.formula.api as smf;"
        "from statsmodels.genmod.families import Binomial;"
        "smf.glm(formula, data, family=Binomial()).fit().bse",
    }
    read = "import sys, pandas; formula, data = sys.argv[1], pandas.read_csv(sys.argv[2]);"
    arguments = _csv("small", folder)
    commands = {
        name: [sys.executable, "-c", read + script, *arguments] for name, script in scripts.items()
    }
    return Entry(commands, {"target": 2})


def _command_line_entry(rscript, data, target, folder):
    arguments = _csv(data, folder)
    commands = {"pyglm": [sys.executable, "-m", "pyglm", *arguments, "--family", "binomial"]}
    if rscript:
        script = "a <- commandArgs(TRUE); summary(glm(as.formula(a[1]), binomial, read.csv(a[2])))"
        commands["R"] = [*rscript, "-e", script, *arguments]
    return Entry(commands, {"target": target})
