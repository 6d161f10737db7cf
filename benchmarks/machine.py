"""What the timings ran on: the processor, the versions and the BLAS kernels."""

import json
import os
import platform
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from provision import HERE, R_PACKAGES

PEERS = re.findall(r"^[\w-]+", (HERE / "requirements.txt").read_text(), re.MULTILINE)
PYTHON_PACKAGES = {"numpy", "scipy", "pandas", *PEERS}


def describe(rscript: list[str] | None) -> dict:
    installed = {
        package.name.replace("_", "-"): package.version for package in metadata.distributions()
    }
    versions = {name: installed[name] for name in sorted(PYTHON_PACKAGES & set(installed))}
    versions["Python"] = platform.python_version()
    blas = {"Python": _kernels("import numpy, scipy.linalg")}
    if rscript:
        script = "for (p in commandArgs(TRUE)) cat(format(packageVersion(p)), '')"
        found = _output(*rscript, "-e", script, "base", *R_PACKAGES).split()
        versions |= dict(zip(["R", *(f"r-{name}" for name in R_PACKAGES)], found, strict=True))
        library = _output(*rscript, "-e", "cat(extSoftVersion()['BLAS'])")
        blas["R"] = _kernels(f"import ctypes; ctypes.CDLL({library!r})") or [Path(library).name]
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": processor[1] if processor else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "versions": versions,
        "blas": blas,
    }


def bare_rscript(rscript: list[str]) -> list[str]:
    """The executable itself, so that a wrapper's start-up time is not charged to R."""
    return [_output(*rscript, "-e", "cat(file.path(R.home('bin'), 'Rscript'))")]


def _kernels(load):
    pools = json.loads(_output(sys.executable, "-m", "threadpoolctl", "-c", load))
    return sorted(
        f"{pool['internal_api']} {pool['version']} "
        f"({pool.get('architecture')} kernel, {pool['num_threads']} threads)"
        for pool in pools
        if pool["user_api"] == "blas"
    )


def _output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
