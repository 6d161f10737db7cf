"""The vectors, matrices and lists that `predict` and `fitted` print."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pyglm.errors import PyglmError
from pyglm.rlang.syntax import Call, Node
from pyglm.testing.commands import Unchecked, argument, calls_in, setting, value_of
from pyglm.testing.paste import POSITION, Paste, has_number, numbers_in, split_names
from pyglm.testing.printed import NOISE, Comparison, Expected, absent, number, squeezed, words
from pyglm.testing.subject import Fit, Subject

_FUNCTIONS = ("predict", "fitted", "fitted.values")
_WRAPPERS = ("head", "tail", "[", "round", "signif", "print", "unname", "as.vector", "as.numeric")
_OUR_NAMES = {"se.fit": "se_fit", "lwr": "lower", "upr": "upper"}
_NEWDATA = "pass newdata= with the rows that R predicted"


def _request(paste: Paste) -> tuple[Call, list[Call]] | None:
    """The call of `predict`, and those around it that only choose what is shown."""
    calls = calls_in(paste.command) if re.search("predict|fitted", paste.command) else []
    for depth, call in enumerate(calls):
        if call.function not in _WRAPPERS:
            return (call, calls[:depth]) if call.function in _FUNCTIONS else None
    return None


def starts(paste: Paste) -> bool:
    line = paste.peek()
    is_output = line == "$fit" or POSITION.match(line) or has_number(paste.peek(1))
    return bool(line and is_output and paste.preamble and _request(paste))


def _chosen(rows: pd.DataFrame, call: Call) -> pd.DataFrame:
    """The rows that `head`, `tail` or brackets leave."""
    if call.function in ("head", "tail"):
        chosen: pd.DataFrame = getattr(rows, call.function)(int(setting(call, "n", 6, 1)))
        return chosen
    if call.function != "[" or not call.arguments[1].label:
        return rows
    numbers = value_of(call.arguments[1])
    if numbers.dtype.kind not in "fi" or not ((numbers > 0) & (numbers <= len(rows))).all():
        raise PyglmError("these are not numbers of rows")
    return rows.take(numbers.astype(int) - 1)


def _rows(node: Node, fit: Fit) -> pd.DataFrame:
    """A frame that is written out, or rows chosen from the fit's own data."""
    if isinstance(node, Call) and node.function == "data.frame":
        columns = [value_of(column) for column in node.arguments]
        recycled = [np.resize(column, max(map(len, columns))) for column in columns]
        return pd.DataFrame(dict(zip(node.keywords, recycled, strict=True)))
    if isinstance(node, Call) and node.function in ("head", "tail", "["):
        return _chosen(fit.model.sample.scope.table.to_pandas(), node)
    raise PyglmError("the text does not hold these rows")


def _completed(start: str, choices: Any) -> str:
    return next((choice for choice in choices if choice.startswith(start)), start)


def _ours(call: Call, around: list[Call], subject: Subject) -> pd.DataFrame:
    """With the two levels of columns, such as ("se_fit", "") or ("fit", "High")."""
    fit, given = subject.fit, argument(call, "newdata", 1)
    kinds = fit.model.outcome.kinds
    predict: Callable[..., Any] = fit.result.predict
    try:
        rows = given and (_rows(given, fit) if subject.newdata is None else subject.newdata)
        kind = _completed(setting(call, "type", kinds[0], 2), kinds)
        kind = kind if call.function == "predict" else "response"
        interval = _completed(setting(call, "interval", "none"), ["confidence", "prediction"])
        asked = {"interval": interval, "level": setting(call, "level", 0.95)}
        ours = predict(rows, kind, se_fit=bool(setting(call, "se.fit", False)), **asked)
        ours = ours.to_frame("fit") if ours.ndim == 1 else ours
        ours = ours if fit.model.source.is_local or rows is not None else ours.compute()
        for wrapper in reversed(around):
            ours = _chosen(ours, wrapper)
    except PyglmError as error:
        advice = _NEWDATA if given and subject.newdata is None else str(error).rstrip(".")
        raise Unchecked(f"for {call.label}, {advice}") from None
    frame: pd.DataFrame = ours
    return frame


def _printed(paste: Paste, known: list[str]) -> dict[str, list[str]]:
    """The values of each column. Those of a vector are under an empty name."""
    texts = []
    while position := POSITION.match(paste.peek()):
        texts += split_names(paste.take()[position.end() :], known)
    if texts:
        return {"": texts}
    if numbers_in(paste.peek(1)) and not _is_matrix(paste, known):
        return {"": paste.values()}

    def header(line: str) -> list[str]:
        names = split_names(line, known)
        return names if set(names) <= set(known) and not re.search(r"\d\.\d", line) else []

    parts = paste.table(header, ())
    return {c: [text for _, text in p.column(k)] for p in parts for k, c in enumerate(p.columns)}


def _is_matrix(paste: Paste, known: list[str]) -> bool:
    """Its rows have one cell more than its header, which is their name."""
    names = split_names(paste.peek(), known)
    return set(names) <= set(known) and len(paste.peek(1).split()) > len(names)


def _column(name: str, texts: list[str], ours: Any, shortfall: float) -> list[Comparison]:
    if len(texts) != len(ours):
        return [words(f"rows of {name}", str(len(texts)), str(len(ours)))]
    names = [f"{name} of row {k + 1}" for k in range(len(texts))]
    if not pd.api.types.is_numeric_dtype(ours):
        return list(map(words, names, texts, ("<NA>" if pd.isna(v) else squeezed(v) for v in ours)))
    noise = NOISE * np.nanmax(np.abs(ours), initial=0)
    return [
        number(label, text, Expected(value, noise, slack=shortfall * abs(value)))
        for label, text, value in zip(names, texts, ours, strict=True)
    ]


def _entry(paste: Paste, entry: str, ours: pd.DataFrame, fit: Fit) -> list[Comparison]:
    """A vector or a matrix. Rows are matched by position: R's names need not be the index."""
    if isinstance(ours.columns, pd.MultiIndex):
        ours = pd.DataFrame(ours[entry])
    ours = ours.rename(columns=squeezed)
    printed = _printed(paste, [*ours.columns, *_OUR_NAMES, *map(squeezed, fit.classes)])
    if "" in printed and entry not in ours:  # R prints a matrix of one row as a vector.
        return _column(entry, printed[""], ours.to_numpy().ravel(), fit.shortfall)
    found = []
    for label, texts in printed.items():
        name = _OUR_NAMES.get(label, label) or entry
        is_known = name in ours
        found += (
            _column(name, texts, ours[name], fit.shortfall) if is_known else [absent(name, "pyglm")]
        )
    return found


def predictions(paste: Paste, subject: Subject) -> list[Comparison]:
    request = _request(paste)
    assert request
    fit, ours = subject.fit, _ours(*request, subject)
    found = [] if paste.peek() == "$fit" else _entry(paste, "fit", ours, fit)
    scalars = {"df": fit.model.df_residual, "residual.scale": fit.model.dispersion**0.5}
    while entry := re.fullmatch(r"\$(fit|se\.fit|df|residual\.scale)", paste.peek()):
        paste.take()
        if (name := entry[1]) in scalars:
            found.append(number(name, paste.expect(r"\[1\] #")[1], scalars[name]))
        else:
            found += _entry(paste, _OUR_NAMES.get(name, name), ours, fit)
    if paste.peek() == 'attr(,"constant")':
        paste.take()
        found.append(number("constant", paste.expect(r"\[1\] #")[1], ours.attrs["constant"]))
    return found
