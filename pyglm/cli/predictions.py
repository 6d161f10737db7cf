"""What --predict gives: the rows of the new file, with the model's predictions beside them."""

import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from pyglm.cli.answers import errors_asked, scale_of
from pyglm.cli.reading import Data, Needs
from pyglm.frames.vectors import label_of
from pyglm.rformat import Frame
from pyglm.storage.container import replacing

_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
_HARMLESS = re.compile(r"\s*[-+]([\d.,]*([eE][-+]?\d+)?%?|Inf)\s*")
_IDENTIFIER = re.compile(r"[-+]?(0\d|\d{16})")


def _predicted(fit: Any, rows: pd.DataFrame, options: Namespace) -> tuple[str, pd.DataFrame]:
    """With a title, in which the level is left to fill in."""

    def predict(kind: str, **arguments: Any) -> Any:
        return fit.predict(rows, kind, new_levels=options.new_levels or "error", **arguments)

    if fit._model.outcome.classes:
        probabilities = predict("probs").rename(columns="P({})".format)
        return "Predicted probabilities", probabilities.assign(**{"class": predict("class")})
    scale = scale_of(fit)
    title = "Predicted means" if scale == "response" else "Linear predictors"
    if not fit._model.has_whole_predictor:
        return f"{title} (this model gives no intervals)", predict(scale).to_frame("fit")
    ends = predict(scale, interval="confidence", level=options.level, **errors_asked(options))
    return title + " with {}% intervals", ends[["fit", "lower", "upper"]]


class Predictions:
    def __init__(self, fit: Any, new: Data, needs: Needs, options: Namespace) -> None:
        self._title, self._predicted = _predicted(fit, new.frame, options)
        self._read = new.frame[list(needs.roles(list(new.frame.columns)))]
        self._written = new.frame if new.written is None else new.written

    def _beside(self, as_read: list[str]) -> pd.DataFrame:
        """The file's columns as they are written, except those that are wanted as read."""
        columns = [self._read[n] if n in as_read else column for n, column in self._written.items()]
        taken, names = set(self._predicted.columns), []
        for name in map(str, self._written.columns):
            while name in taken:
                name += " (data)"
            taken.add(name)
            names.append(name)
        pairs = zip(columns, names, strict=True)
        return pd.concat([*(c.rename(name) for c, name in pairs), self._predicted], axis="columns")

    def shown(self) -> Frame:
        """For the printed forms. Rows count from 1, as in R."""
        table = self._beside(list(self._read.columns))
        for name, column in table.items():
            if not pd.api.types.is_numeric_dtype(column):
                table[name] = column.astype(object).map(label_of, na_action="ignore")
        numbered = Frame(table.set_axis(pd.RangeIndex(1, len(table) + 1)))
        numbered.attrs["title"] = self._title
        return numbered

    def as_csv(self) -> str:
        table = self._beside([])
        for name, column in table.items():
            if not pd.api.types.is_numeric_dtype(column):
                table[name] = column.astype(object).map(_inert, na_action="ignore")
        return table.rename(columns=_inert).to_csv(index=False, lineterminator="\n")

    def write(self, path: str) -> None:
        with replacing(Path(path)) as file:
            if path.lower().endswith(".csv"):
                file.write(self.as_csv().encode())
            else:
                self._beside(self._measurements()).to_parquet(file, index=False)

    def _measurements(self) -> list[str]:
        """The columns of text that the model reads as numbers, and that lose nothing by it."""
        return [
            str(name)
            for name, column in self._written.items()
            if name in self._read and self._read[name].dtype == float and column.dtype == object
            if not any(_IDENTIFIER.match(str(cell)) for cell in column.unique())
        ]


def _inert(cell: object) -> str:
    """A spreadsheet would run text such as =A1 or -2+3, unless an apostrophe comes first."""
    text = label_of(cell)
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text
