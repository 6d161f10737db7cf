"""Runs pyglm or its tests from a clone, in a `.venv` that is set up on first use.

python3 tools/run.py "low ~ age" birthwt --family binomial
python3 tools/run.py test [PYTEST ARGUMENTS]
"""

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def install(extra: str) -> None:
    """Skipped while pyproject.toml is as it was at the last installation of this extra."""
    receipt, project = ENVIRONMENT / f"installed-{extra}", (ROOT / "pyproject.toml").read_bytes()
    if receipt.exists() and receipt.read_bytes() == project:
        return
    print(f"Installing into {ENVIRONMENT} ...", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, "--editable", f".[{extra}]"], cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed. pyglm needs Python 3.11 or later.")
    receipt.write_bytes(project)


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["test"]:
        install("test")
        return subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    install("plot")
    return subprocess.call([PYTHON, "-m", "pyglm", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
