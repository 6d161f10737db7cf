"""A fit on its way out: broom's frames, tables for documents, and R code."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from pyglm.design.tables import as_table, is_dask
from pyglm.errors import PyglmError, listing, one_of, warn
from pyglm.inference.influence import influence_of
from pyglm.models.base import Estimates
from pyglm.models.r_code import r_code
from pyglm.rformat import Frame, Tabular
from pyglm.sources.sample import Sample
from pyglm.sources.source import quietly


class SummaryExports:
    """A fit exports its summary."""

    summary: Callable[..., Any]

    def _summarized(self) -> Tabular:
        return cast("Tabular", self.summary())

    def to_markdown(self) -> str:
        """The summary as Markdown.

        >>> "| age " in fit.to_markdown()
        True
        """
        return self._summarized().to_markdown()

    def to_latex(self) -> str:
        r"""The summary as LaTeX.

        >>> r"\begin{tabular}" in fit.to_latex()
        True
        """
        return self._summarized().to_latex()

    def to_html(self) -> str:
        """The summary as HTML, which is also what a notebook shows.

        >>> fit.to_html().startswith("<table>")
        True
        """
        return self._summarized().to_html()

    def _repr_html_(self) -> str:
        return self._summarized()._repr_html_()


class Reporting(Estimates, SummaryExports):
    confint: Callable[..., Frame]

    @quietly
    def tidy(
        self,
        conf_int: bool = False,
        conf_level: float = 0.95,
        exponentiate: bool = False,
        *,
        vcov: str | None = None,
        cluster: Any = None,
    ) -> Frame:
        """broom's row for each coefficient, with `confint()`'s ends if `conf_int`.

        As in broom, `exponentiate` changes the estimate and the ends, but not the standard error.

        >>> fit.tidy().round(3)
                  term  estimate  std_error  statistic  p_value
        0  (Intercept)     0.385      0.732      0.525    0.599
        1          age    -0.051      0.032     -1.623    0.105
        """
        estimate, error, statistic, p_value = self.summary(vcov, cluster)._values.T
        scaled = np.exp if exponentiate else np.asarray
        columns = {
            "term": self.coefficients.index,
            "estimate": scaled(estimate),
            "std_error": error,
            "statistic": statistic,
            "p_value": p_value,
        }
        if conf_int:
            low, high = scaled(self.confint(conf_level, vcov=vcov, cluster=cluster).to_numpy()).T
            columns |= {"conf_low": low, "conf_high": high}
        return Frame(columns)

    def glance(self) -> Frame:
        """broom's one row for the whole fit.

        >>> fit.glance().round(1)
           null_deviance  df_null  logLik    AIC    BIC  deviance  df_residual  nobs
        0          234.7      188  -116.0  235.9  242.4     231.9          187   189
        """
        row = {
            "null_deviance": self.null_deviance,
            "df_null": self.df_null,
            "logLik": self.log_lik,
            "AIC": self.aic,
            "BIC": self.bic,
            "deviance": self.deviance,
            "df_residual": self.df_residual,
            "nobs": self.nobs,
        }
        return Frame([row])

    def augment(
        self,
        newdata: Any = None,
        type_predict: str = "link",
        type_residuals: str = "deviance",
        *,
        se_fit: bool = False,
        offset: Any = None,
    ) -> Frame:
        """The rows that `fitted_values` has, with all their columns and then broom's.

        `newdata` gets only `_fitted` and, on request, `_se_fit`; `offset` is as in `predict`.

        >>> fit.augment().columns[-6:].tolist()
        ['_fitted', '_resid', '_hat', '_sigma', '_cooksd', '_std_resid']
        """
        one_of("type_predict", type_predict, ["link", "response", "odds"])
        one_of("type_residuals", type_residuals, ["deviance", "pearson"])
        if is_dask(newdata) or (newdata is None and not self._model.source.is_local):
            raise PyglmError(
                "augment() returns a pandas frame, and these rows are in a Dask frame. Use the "
                "lazy predict(), residuals() and hatvalues(), or pass a pandas frame as newdata."
            )
        predicted = self.predict(newdata, type_predict, se_fit=se_fit, offset=offset)
        added = {"_fitted": predicted}
        if se_fit:
            added = {"_fitted": predicted["fit"], "_se_fit": predicted["se_fit"]}
        if newdata is not None:
            return _beside(as_table(newdata).to_pandas(), added)
        influence, source = influence_of(self._model)
        per_row = source.per_row
        added |= {
            "_resid": self.residuals(type_residuals),
            "_hat": per_row(influence.hatvalues, fill=0.0),
            "_sigma": per_row(influence.sigma),
            "_cooksd": per_row(influence.cooks_distance),
            "_std_resid": per_row(partial(influence.rstandard, type_residuals)),
        }
        return _beside(_own_rows(self._model.sample), added)

    def to_r(self, data: str | None = None) -> str:
        """R code whose last value is this model, fitted to the frame that R calls `data`.

        It first gives the columns their types and levels, as they need after `read.csv`.

        >>> fit.to_r()
        'glm(low ~ age, family = binomial, data = birthwt)'
        """
        return r_code(self._call, self._model.sample, data)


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
    return Frame(frame.assign(**{name + suffix: v.to_numpy() for name, v in added.items()}))
