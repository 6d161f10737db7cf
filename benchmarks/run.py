"""Time pyglm beside its peers (on Linux), and merge the results into one JSON file."""

import argparse
import compileall
import os
import shlex
import sys
from pathlib import Path

import provision

RESULTS = provision.HERE / "results/results.json"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help="a part (fits, growth, features, models, shell, dask), or a case in one, such as "
        "fits/tall or features/confint (default: all)",
    )
    add("--scale", type=float, default=1, help="the share of the rows, for a trial (default: 1)")
    add("--results", type=Path, default=RESULTS, metavar="FILE")
    add("--rscript", type=shlex.split, default="Rscript", metavar="COMMAND")
    add("--no-setup", action="store_true", help="use this Python and --rscript as they are")
    options = parser.parse_args()
    if not 0.01 <= options.scale <= 1:
        parser.error("--scale must be between 0.01 and 1")
    if options.scale != 1 and options.results == RESULTS:
        parser.error("a trial needs its own --results, so that it cannot reach the manual")
    return options


def restart_with_peers(rscript: list[str]) -> None:
    python, rscript = provision.python_with_peers(), provision.rscript_with_peers(rscript)
    os.execv(python, [python, *sys.argv, "--no-setup", "--rscript", shlex.join(rscript)])


def main() -> None:
    options = parse_arguments()
    if not options.no_setup:
        restart_with_peers(options.rscript)
    # These pin OpenBLAS to an older, slower kernel, in every process that we start.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    os.environ |= {"MPLBACKEND": "agg", "PYTHONPATH": str(provision.HERE.parent)}
    compileall.compile_dir(provision.HERE.parent / "pyglm", quiet=1)  # as an install would
    import session  # needs the packages that the setup installs

    session.run(options)


if __name__ == "__main__":
    main()
