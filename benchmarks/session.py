"""Runs the chosen cases of the chosen suites, and saves their results as it goes."""

import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import machine
import scores
import suites
import synthetic
from contenders import Command, Worker
from fitters import FITTERS
from provision import HERE
from race import race


def run(options) -> None:
    os.environ["MPLBACKEND"] = "agg"
    chosen = _chosen_cases(options)
    if options.rscript:
        options.rscript[:] = machine.bare_rscript(options.rscript)
    description = machine.describe(options.rscript)
    options.results.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        workers = _workers(options, Path(stack.enter_context(TemporaryDirectory())))
        for worker in workers.values():
            stack.callback(worker.close)
        for suite, cases in chosen.items():
            path = options.results / f"{suite}.json"
            saved = json.loads(path.read_text())["cases"] if options.only and path.exists() else {}
            for name, make in cases.items():
                saved[name] = _run_case(make, workers, options)
                print(f"{suite} {name}: {scores.one_line(saved[name])}", flush=True)
                path.write_text(json.dumps({"machine": description, "cases": saved}, indent=1))


def _chosen_cases(options):
    """`--only confint` chooses `confint/small` and `confint/medium`; `--only small`, the first."""
    chosen, unknown = {}, set(options.only or ())
    for suite in options.suites:
        chosen[suite] = {}
        for name, make in getattr(suites, suite)(options):
            spellings = {name, *name.split("/")}
            if not options.only or spellings & set(options.only):
                chosen[suite][name] = make
                unknown -= spellings
    if unknown:
        sys.exit(f"No case in {', '.join(options.suites)} is named {', '.join(sorted(unknown))}.")
    return chosen


def _workers(options, folder):
    """Each starts on first use, and warms its imports on a small fit."""
    warm_up = suites.fit_job(*synthetic.generate(synthetic.WORKLOADS["small"]), folder)
    python = [sys.executable, str(HERE / "worker.py")]
    r = [*(options.rscript or []), str(HERE / "worker.R"), str(HERE)]
    workers = {
        name: Worker([*(python if name in FITTERS else r), name], warm_up, options.time_limit)
        for name in suites.FIT_CONTENDERS
    }
    return workers | {"numpy": Worker([*python, "numpy"], None, options.time_limit)}


def _run_case(make, workers, options):
    with TemporaryDirectory() as folder:
        entry = make(Path(folder))
        names = [name for name in entry.contenders if name in ("pyglm", *options.peers)]
        contenders = {
            name: Command(command, options.time_limit) if command else workers[name]
            for name, command in entry.contenders.items()
            if name in names and name not in entry.skipped
        }
        results = race(contenders, entry.job, options.repeats)
    skipped = {name: {"failure": entry.skipped[name]} for name in names if name in entry.skipped}
    return entry.facts | {"results": results | skipped}
