"""Time pyglm beside its peers (on Linux), and write one JSON file of results for each suite."""

import argparse
import os
import shlex
import sys
from pathlib import Path

import provision

SUITES = ["workloads", "shapes", "features", "startup", "growth"]
R_PEERS = ["R", "fastglm", "speedglm", "fixest"]
PEERS = ["statsmodels", "glum", "rustystats", "scikit-learn", "pyfixest", "numpy", *R_PEERS]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add("--only", nargs="+", metavar="NAME", help="cases to run and merge into earlier results")
    add("--peers", nargs="+", default=PEERS, choices=[*PEERS, "none"], help="(default: all)")
    add("--repeats", type=int, default=5, metavar="N", help="rounds (default: 5)")
    add("--time-limit", type=float, default=20, metavar="S", help="for one call (default: 20)")
    add("--workloads", type=Path, metavar="PATH", help="a module with make(name, scale=)")
    add("--results", type=Path, default=provision.HERE / "results", metavar="FOLDER")
    add("--rscript", type=shlex.split, default="Rscript", metavar="COMMAND")
    add("--no-setup", action="store_true", help="use this Python and --rscript as they are")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite {', '.join(unknown)}; choose from {', '.join(SUITES)}")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    options.suites = options.suites or SUITES
    if not set(options.peers) & set(R_PEERS):
        options.rscript = None
    return options


def restart_with_peers(rscript: list[str] | None) -> None:
    python = provision.python_with_peers()
    command = [python, *sys.argv, "--no-setup"]
    if rscript:
        command += ["--rscript", shlex.join(provision.rscript_with_peers(rscript))]
    os.execv(python, command)


def main() -> None:
    options = parse_arguments()
    if not options.no_setup:
        restart_with_peers(options.rscript)
    # These pin OpenBLAS to an older, slower kernel, in every process that we start.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    import session  # needs the packages that the setup installs

    session.run(options)


if __name__ == "__main__":
    main()
