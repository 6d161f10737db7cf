"""Runs the chosen cases, and saves the results after each."""

import json
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import machine
import scores
from cases import PARTS
from contenders import Command, Worker
from fitters import FITTERS
from provision import HERE
from race import race

PYTHON_CONTENDERS = {*FITTERS, "marginaleffects", "numpy"}


def run(options) -> None:
    start = perf_counter()
    options.rscript = machine.bare_rscript(options.rscript)
    known = {f"{part}/{name}": make for part in PARTS for name, make in PARTS[part](options)}
    chosen = _choose(known, options.names)
    path = options.results
    path.parent.mkdir(parents=True, exist_ok=True)
    saved = json.loads(path.read_text())["cases"] if path.exists() else {}
    description = machine.describe(options.rscript)
    with ExitStack() as stack:

        @cache
        def worker(name):
            python, r = [sys.executable, HERE / "worker.py"], [*options.rscript, HERE / "worker.R"]
            made = Worker([*python, name] if name in PYTHON_CONTENDERS else [*r, HERE, name])
            stack.callback(made.close)
            return made

        for name in chosen:
            saved[name] = _run_case(known[name], worker)
            ordered = {name: saved[name] for name in known if name in saved}
            path.write_text(json.dumps({"machine": description, "cases": ordered}, indent=1))
            line = scores.one_line(saved[name])
            print(f"[{perf_counter() - start:3.0f} s] {name}: {line}", flush=True)


def _choose(known, names):
    def matches(prefix):
        return [name for name in known if f"{name}/".startswith(f"{prefix}/")]

    if unknown := [name for name in names if not matches(name)]:
        sys.exit(f"Nothing is named {', '.join(unknown)}. The cases are:\n{' '.join(known)}")
    return [name for prefix in names or PARTS for name in matches(prefix)]


def _run_case(make, worker):
    with TemporaryDirectory() as folder:
        case = make(Path(folder))
        contenders = {
            name: Command(command) if command else worker(name)
            for name, command in case.contenders.items()
        }
        return case.facts | {"results": race(contenders, case.job, case.rounds)}
