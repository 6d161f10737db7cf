"""What reaches the terminal: results, and messages of one line in the command line's terms."""

import io
import re
import sys
from collections.abc import Callable
from operator import methodcaller
from typing import TextIO

from pyglm.errors import FormulaError, PyglmError

# The library's advice names Python arguments. Each pattern takes in some of the words around them,
# since a message may also list the user's levels.
_AS_OPTIONS = {
    r'(?<![^ ])method="firth"(?= (?:for|needs|gives) )': "--method firth",
    r"\b([Uu]se|with) family=(binomial|poisson)\b": r"\1 --family \2",
    r"pass family=binomial\('(\w+)'\)": r"give --family binomial --link \1",
    r"(?:; pass other values|, or pass your own function) in env=": "",
    r"pass cluster= to summary\(\)(?:, confint\(\) or vcov\(\))?": "give --cluster",
    r"maxit in glm_control\(\)(?:, or give other start= values)?": "--maxit",
    r"\b(with|in|or|give|[Pp]ass) (weights|offset|subset|cluster)=(?=[\s.,;:]|$)": r"\1 --\2",
    r"predict with new_levels='na' or 'reference'": "give --new-levels na or reference",
    r"Use new_levels='na'": "Give --new-levels na",
    r"Give what the fit was given, as in pyglm\.load.*": "Open it from Python, with env=.",
    r"predict\(\), augment\(\) and the avg_ functions work on newdata; for more, fit": "Fit",
    r" Use effect\(\)\.": "",
    r"in memory for it: frame\.sample\(.*": "in one file for it.",
    r"Bring the model's columns into memory: frame.*": "Give the data as one file.",
    r"(?<=; )confint\(\)": "--confint",
}
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_PLAIN_QUOTES = str.maketrans("\u2018\u2019", "''")


class CommandError(PyglmError):
    """Its message is in the command line's terms already."""


class UsageError(CommandError):
    """The options cannot be followed."""


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def replaced(pattern: str, change: Callable[[re.Match[str]], str], message: str) -> str:
    """Like `re.sub`, but what the message quotes is the user's own text and stays as it is."""
    either = f"{pattern}|(?P<quoted>{_QUOTED})"
    return re.sub(either, lambda found: found["quoted"] or change(found), message)


def reworded(message: str) -> str:
    from pyglm.results.registry import MODELS

    functions = rf"\b({'|'.join(['glm', *MODELS])})\((?:'[^']*', data)?\)"
    for pattern, template in (_AS_OPTIONS | {functions: r"--model \1"}).items():
        message = replaced(pattern, methodcaller("expand", template), message)
    return message


def described(error: Exception) -> str:
    if isinstance(error, FormulaError) and error.text:
        start = max(0, error.position - 50)
        excerpt = "..." * bool(start) + error.text[start : start + 72]
        excerpt += "..." * (len(error.text) > start + 72)
        return f"column {error.position + 1} of {excerpt!r}: {reworded(error.message)}"
    if isinstance(error, MemoryError):
        return "out of memory. Data that does not fit can be given as a folder of Parquet files."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, CommandError):
        return str(error)
    return (
        reworded(str(error))
        if isinstance(error, PyglmError)
        else f"{type(error).__name__}: {error}"
    )


def tell(kind: str, message: str) -> None:
    line = " ".join(part.strip() for part in message.split("\n"))
    printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
    _write(sys.stderr, f"pyglm: {kind}: {printable}")


def show(text: str) -> None:
    _write(sys.stdout, text)


def show_utf8(text: str) -> None:
    """For data, which must not lose a character to the terminal's encoding."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    sys.stdout.write(text)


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
