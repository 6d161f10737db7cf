"""What reaches the terminal: results, and messages of one line in the command line's terms."""

import re
import sys
from typing import TextIO

from pyglm.errors import FormulaError, PyglmError

# The library's advice names Python arguments.
_AS_OPTIONS = {
    r'\bmethod="firth"': "--method firth",
    r"\bfamily=(\w+)": r"--family \1",
    r"; pass other values in env=": "",
    r"maxit in glm_control\(\), or give other start= values": "--maxit",
    r"\b(weights|offset|subset|cluster)=(?=[\s.,;:]|$)": r"--\1",
    r" Use effect\(\)\.": "",
    r"in memory for it: frame\.sample\(.*": "in one file for it.",
    r"\bconfint\(\)": "--confint",
}
_PLAIN_QUOTES = str.maketrans("\u2018\u2019", "''")


def reworded(message: str) -> str:
    for pattern, replacement in _AS_OPTIONS.items():
        message = re.sub(pattern, replacement, message)
    return " ".join(line.strip() for line in message.splitlines())


def described(error: Exception) -> str:
    if isinstance(error, FormulaError) and error.text:
        start = max(0, error.position - 50)
        excerpt = "..." * bool(start) + error.text[start : start + 72]
        excerpt += "..." * (len(error.text) > start + 72)
        return f"column {error.position + 1} of {excerpt!r}: {error.message}"
    if isinstance(error, MemoryError):
        return "out of memory. Data that does not fit can be given as a folder of Parquet files."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) if isinstance(error, PyglmError) else f"{type(error).__name__}: {error}"


def tell(kind: str, message: str) -> None:
    printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in reworded(message))
    _write(sys.stderr, f"pyglm: {kind}: {printable}")


def show(text: str) -> None:
    _write(sys.stdout, text)


def _write(stream: TextIO, text: str) -> None:
    """What the terminal's encoding lacks is spelled out. R's quotes turn plain, as they do in R."""
    encoding = stream.encoding or "utf-8"
    if not "\u2018".encode(encoding, "ignore"):
        text = text.translate(_PLAIN_QUOTES)
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def catalogue(name: str | None) -> str:
    """One bundled data set in full, or the title of each."""
    from pyglm import datasets

    if name:
        return datasets.describe(name)
    titles = (datasets.describe(each).partition("\n\n")[0] for each in datasets.names())
    return "\n".join(" ".join(title.split()) for title in titles)
