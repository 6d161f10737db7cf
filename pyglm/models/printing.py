"""The pieces of R's printed fit and summary."""

import textwrap
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.design.quantiles import quantiles
from pyglm.fitting.model import Model
from pyglm.models.notes import faults
from pyglm.rformat import (
    format_number,
    format_numbers,
    named_vector,
    signif,
    wrap_call,
    zap_small,
)

_QUARTILES = ("Min", "1Q", "Median", "3Q", "Max")
_FEW_RESIDUAL_DF = 5
FIRTH_NOTE = "Fitted by Firth's penalized likelihood."


def deleted_rows(count: int) -> str:
    """A line with its line end, or nothing."""
    plural = "s" * (count != 1)
    return f"  ({count} observation{plural} deleted due to missingness)\n" if count else ""


def paragraphs(notes: Sequence[str]) -> str:
    wrap = partial(textwrap.fill, width=80, break_long_words=False, break_on_hyphens=False)
    return "".join(f"\n{wrap(note)}\n" for note in notes)


def fault_notes(model: Model) -> list[str]:
    return [f"Warning: {note}" for note, _ in faults(model)]


def printed_fit(model: Model, call: str, coefficients: "pd.Series[float]") -> str:
    table = "No coefficients\n"
    if len(coefficients):
        cells = format_numbers(coefficients.to_numpy(), 4)
        table = f"Coefficients:\n{named_vector(coefficients.index, cells, gap=2)}"
    null, residual, aic = (
        format_number(signif(value, 4))
        for value in (model.null_deviance, model.deviance, model.aic())
    )
    notes = paragraphs([FIRTH_NOTE] * model.is_penalized + fault_notes(model))
    return (
        f"\nCall:  {wrap_call(call)}\n\n{table}\n\n"
        f"Degrees of Freedom: {model.df_null} Total (i.e. Null);  {model.df_residual} Residual\n"
        f"{deleted_rows(model.sample.incomplete)}"
        f"Null Deviance:\t    {null.replace('NA', 'NaN')} \n"
        f"Residual Deviance: {residual} \tAIC: {aic}\n{notes}"
    ).removesuffix("\n")


def _row_names(model: Model, index: pd.Index) -> list[str]:
    """R counts rows from 1 where pandas counts them from 0."""
    whole = model.sample.scope.table.index
    if whole.name is None and whole.equals(pd.RangeIndex(len(whole))):
        return [str(position + 1) for position in index]
    return [".".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in index]


def deviance_residuals(model: Model) -> tuple[Sequence[str], Floats]:
    """Their quartiles or, where few degrees of freedom are left, all of them; with names."""
    residuals = partial(model.solution.rows.residuals, "deviance")
    if model.df_residual <= _FEW_RESIDUAL_DF and model.source.is_local:
        listed = model.source.per_row(residuals)
        return _row_names(model, listed.index), listed.to_numpy()
    return _QUARTILES, quantiles(partial(model.source.gather, residuals), np.arange(5) / 4)


def residuals_block(names: Sequence[str], residuals: Floats) -> str:
    cells = [cell.replace("NA", "  ") for cell in format_numbers(zap_small(residuals, 5), 4)]
    return f"Deviance Residuals: \n{named_vector(names, cells, gap=2)}\n"
