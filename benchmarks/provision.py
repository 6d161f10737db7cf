"""Installs pyglm and its peers beside this file. Needs only the standard library."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
R_PACKAGES = [
    *("boot", "broom", "emmeans", "fastglm", "fixest", "jsonlite", "logistf"),
    *("marginaleffects", "MASS", "nnet", "ordinal", "pscl", "sandwich", "speedglm", "statmod"),
    *("RhpcBLASctl", "survival"),
]


def python_with_peers() -> Path:
    """Make or refresh the virtual environment, and return its interpreter."""
    python = HERE / ".venv/bin/python"
    if not python.exists():
        venv.create(HERE / ".venv", with_pip=True)
    wanted = ["-e", HERE.parent, "-r", HERE / "requirements.txt"]
    subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
    return python


def rscript_with_peers(rscript: list[str]) -> list[str]:
    """Return `rscript` if it has the peers, or else the command of an R from conda-forge."""
    if _has_peers(rscript):
        return rscript
    if not shutil.which("micromamba"):
        sys.exit(f"Install micromamba, or pass --rscript for an R with {', '.join(R_PACKAGES)}.")
    prefix = str(HERE / ".venv-r")
    if not Path(prefix).exists():
        packages = ["r-base", *(f"r-{name.lower()}" for name in R_PACKAGES)]
        create = ["micromamba", "create", "--yes", "--quiet", "-p", prefix, "-c", "conda-forge"]
        subprocess.run([*create, *packages], check=True)
    return ["micromamba", "run", "-p", prefix, "Rscript"]


def _has_peers(rscript: list[str]) -> bool:
    if not shutil.which(rscript[0]):
        return False
    check = [*rscript, "-e", "for (name in commandArgs(TRUE)) loadNamespace(name)"]
    return subprocess.run([*check, *R_PACKAGES], capture_output=True).returncode == 0
