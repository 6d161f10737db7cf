"""The result that every model returns, with its ways out: broom's frames, documents and R code."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyglm.blocks.new_levels import NewLevels
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import quietly
from pyglm.errors import PyglmError, flag, listing, one_of, warn
from pyglm.export.r_code import r_code
from pyglm.frames.reading import as_table
from pyglm.frames.tables import is_dask
from pyglm.inference.sandwich import Vcov
from pyglm.results.averages import Averages
from pyglm.results.checks import Checks
from pyglm.results.meaning import Meaning
from pyglm.results.rows import ResidualType
from pyglm.results.saving import Saving
from pyglm.rformat import Frame, labels


class Result(Meaning, Saving, Averages, Checks):
    """A fitted model. It never changes, and it prints as R prints the fit.

    In the examples of its methods, `fit` is `glm("low ~ age", birthwt, family=binomial)`.
    """

    @quietly
    def tidy(
        self,
        conf_int: bool = False,
        conf_level: float = 0.95,
        exponentiate: bool = False,
        *,
        vcov: Vcov = None,
        cluster: Any = None,
    ) -> Frame:
        """broom's row for each coefficient, with `confint()`'s ends if `conf_int`.

        As in broom, `exponentiate` changes the estimate and the ends, but not the standard error.

        >>> fit.tidy().round(3)
                  term  estimate  std_error  statistic  p_value
        0  (Intercept)     0.385      0.732      0.525    0.599
        1          age    -0.051      0.032     -1.623    0.105
        """
        covariance, parameters = self._covariance(vcov, cluster), self._model.parameters
        shown = parameters.tabulated
        estimate, error, statistic, p_value = self._tests.coefficients(covariance)[1][shown].T
        scaled = np.exp if flag("exponentiate", exponentiate) else np.asarray
        columns = self._tidy_labels() | {
            "estimate": scaled(estimate),
            "std_error": error,
            "statistic": statistic,
            "p_value": p_value,
        }
        if flag("conf_int", conf_int):
            positions = range(len(parameters.names))[shown]
            ends = self._interval_ends(list(positions), conf_level, None, covariance)
            columns["conf_low"], columns["conf_high"] = scaled(ends).T
        return Frame(columns)

    def _tidy_labels(self) -> dict[str, Any]:
        parameters = self._model.parameters
        return {"term": labels(parameters.names[parameters.tabulated])}

    @quietly
    def glance(self) -> Frame:
        """broom's one row for the whole fit."""
        return Frame([self._type.glance(self._model)])

    def augment(
        self,
        newdata: Any = None,
        type_predict: Literal["link", "response", "odds", "class", "probs"] | None = None,
        type_residuals: ResidualType | None = None,
        *,
        se_fit: bool = False,
        offset: Any = None,
        new_levels: NewLevels = "error",
    ) -> Frame:
        """The rows that `fitted_values` has, with all their columns and then broom's.

        `newdata` gets only `_fitted` and, on request, `_se_fit`; `offset` and `new_levels` are as
        in `predict`.

        >>> fit.augment().columns[-6:].tolist()
        ['_fitted', '_resid', '_hat', '_sigma', '_cooksd', '_std_resid']
        """
        model = self._model
        if type_predict is not None:
            one_of("type_predict", type_predict, [k for k in model.outcome.kinds if k != "terms"])
        if type_residuals is not None:
            one_of("type_residuals", type_residuals, self._augmented_residuals)
        if is_dask(newdata) or (newdata is None and not model.source.is_local):
            raise PyglmError(
                "augment() returns a pandas frame, and these rows are in a Dask frame. Use the "
                "lazy predict() and residuals(), or pass a pandas frame as newdata."
            )
        predicted = self.predict(
            newdata, type_predict, se_fit=se_fit, offset=offset, new_levels=new_levels
        )
        added = _columns("_fitted", predicted["fit"] if se_fit else predicted)
        if se_fit:
            added |= _columns("_se_fit", predicted["se_fit"])
        if newdata is not None:
            return _beside(as_table(newdata).to_pandas(), added)
        added |= _columns("_resid", self.residuals(type_residuals))
        return _beside(_own_rows(model.sample), added | self._diagnostics(type_residuals))

    @property
    def _augmented_residuals(self) -> Sequence[str]:
        return self._model.residual_kinds

    def _diagnostics(self, residual_type: str | None) -> dict[str, Any]:
        """What `augment` adds after the residuals."""
        return {}

    def to_r(self, data: str | None = None) -> str:
        """R code whose last value is this model, fitted to the frame that R calls `data`.

        It first gives the columns their types and levels, as they need after `read.csv`.

        >>> fit.to_r()
        'glm(low ~ age, family = binomial, data = birthwt)'
        """
        call, model, kind = self._call, self._model, self._type
        particular = partial(kind.r_call, call=call, model=model)
        return r_code(call, model.sample, data, kind.r_package, particular)

    def to_markdown(self, *, digits: int | None = None) -> str:
        """The summary as Markdown."""
        return self.summary().to_markdown(digits=digits)

    def to_latex(self, *, digits: int | None = None) -> str:
        """The summary as LaTeX."""
        return self.summary().to_latex(digits=digits)

    def to_html(self, *, digits: int | None = None) -> str:
        """The summary as HTML."""
        return self.summary().to_html(digits=digits)


def _columns(name: str, values: Any) -> dict[str, Any]:
    if isinstance(values, pd.DataFrame):
        return {f"{name}_{label}": column for label, column in values.items()}
    return {name: values}


def _own_rows(sample: Sample) -> pd.DataFrame:
    """Chosen by position, since labels may repeat."""
    rows, frame = sample.recipe.selection.rows(sample.scope), sample.scope.table.to_pandas()
    shown = rows.chosen if sample.recipe.pads else rows.used
    return frame if shown is None else frame.loc[shown]


def _beside(frame: pd.DataFrame, added: dict[str, "pd.Series[float]"]) -> Frame:
    suffix, number = "", 1
    while any(name + suffix in frame.columns for name in added):
        number += 1
        suffix = f"_{number}"
    if suffix:
        taken = listing([name for name in added if name in frame.columns])
        warn(f"the data already has {taken}, so the new columns end in {suffix}.")
    return Frame(frame.assign(**{name + suffix: v.array for name, v in added.items()}))
