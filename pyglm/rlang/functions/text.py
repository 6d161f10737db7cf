"""Functions of text. Each works on the distinct labels, not on every row."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from pyglm import limits
from pyglm.frames import vectors
from pyglm.frames.vectors import Vector
from pyglm.rlang.arguments import Arguments, r_function
from pyglm.rlang.functions.factors import missing_as_level
from pyglm.rlang.operators import aligned


def _text(call: Arguments, parameter: str = "x") -> Vector:
    return vectors.as_text(call.single(parameter))


def _changed(x: Vector, change: Callable[[str], str]) -> Vector:
    return vectors.relabelled(x, [change(level) for level in x.levels])


@r_function("as.character", "x")
def _as_character(call: Arguments) -> Vector:
    return _text(call)


@r_function("tolower toupper", "x")
def _change_case(call: Arguments) -> Vector:
    change = str.lower if call.name == "tolower" else str.upper

    def letter_by_letter(label: str) -> str:  # R never makes one letter two, as in ß to SS.
        return "".join(new if len(new := change(old)) == 1 else old for old in label)

    return _changed(_text(call), letter_by_letter)


@r_function("trimws", "x")
def _trim(call: Arguments) -> Vector:
    return _changed(_text(call), lambda label: label.strip(" \t\r\n"))


def _part(call: Arguments, text: str, first: str, last: str, default: int | None) -> Vector:
    start, stop = call.whole(first, 0, 10**9), call.whole(last, 0, 10**9, default)
    return _changed(_text(call, text), lambda label: label[max(start - 1, 0) : stop])


@r_function("substr", "x start stop")
def _substr(call: Arguments) -> Vector:
    return _part(call, "x", "start", "stop", None)


@r_function("substring", "text first last")
def _substring(call: Arguments) -> Vector:
    return _part(call, "text", "first", "last", 1_000_000)


@r_function("nchar", "x")
def _count_characters(call: Arguments) -> Vector:
    x = _text(call)
    return vectors.number(x.by_level([len(level) for level in x.levels]))


@r_function("startsWith", "x prefix")
def _starts_with(call: Arguments) -> Vector:
    x, prefix = _text(call), call.word("prefix")
    return vectors.logical(x.by_level([level.startswith(prefix) for level in x.levels]))


@r_function("endsWith", "x suffix")
def _ends_with(call: Arguments) -> Vector:
    x, suffix = _text(call), call.word("suffix")
    return vectors.logical(x.by_level([level.endswith(suffix) for level in x.levels]))


@r_function("grepl", "pattern x ignore.case fixed")
def _matches(call: Arguments) -> Vector:
    """Only simple patterns are taken: they mean the same as in R, and cannot take long."""
    x, pattern, is_fixed = _text(call), call.word("pattern"), call.flag("fixed")
    if not is_fixed and set(pattern) & set("*+?{([\\)"):
        raise call.error("pattern", "plain text with ^ $ . and |, or come with fixed = TRUE")
    flags = re.DOTALL | (re.IGNORECASE if call.flag("ignore.case") and not is_fixed else 0)
    search = re.compile(
        re.escape(pattern) if is_fixed else pattern.replace("$", r"\Z"), flags
    ).search
    return vectors.logical(x.by_level([bool(search(level)) for level in x.levels], 0.0))


@r_function("paste paste0", "... sep")
def _paste(call: Arguments) -> Vector:
    if call.name == "paste0" and "sep" in call:
        raise call.error("sep", "left out: use paste()")
    separator = call.word("sep", " " if call.name == "paste" else "")
    given = call.others()
    if len(given) > limits.TERM_VARIABLES or any(v.data.ndim == 2 for _, v in given):
        raise call.node.error(
            f"{call.name}() joins single columns, {limits.TERM_VARIABLES} at most"
        )
    parts = [missing_as_level(vectors.as_text(vector)) for _, vector in given]
    joint, *others = aligned(call.node, parts)
    labels = list(parts[0].levels)
    for part, codes in zip(parts[1:], others, strict=True):
        size = len(part.levels)
        joint, pairs = pd.factorize(joint.astype(np.intp) * size + codes)
        labels = [labels[k // size] + separator + part.levels[k % size] for k in pairs.tolist()]
    return vectors.relabelled(Vector("text", joint), labels)
