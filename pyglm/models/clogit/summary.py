"""survival's printed forms and tables for a conditional logit."""

from collections.abc import Sequence

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.source import quietly
from pyglm.inference.covariance import Covariance
from pyglm.inference.probabilities import chi_squared_tail, cutoff
from pyglm.inference.tables import AnovaTable
from pyglm.inference.tests import Tests, falls, likelihood_ratio_p_values, wald_of
from pyglm.interface.model import Model, Refit
from pyglm.interface.parameters import Parameters
from pyglm.models.clogit.model import ConditionalModel
from pyglm.results.summary import Summary, deleted_rows, paragraphs
from pyglm.rformat import (
    Frame,
    coefficient_table,
    format_number,
    format_p_values,
    labels,
    numeric_matrix,
    round_to,
    wrap_call,
)

_COLUMNS = ("coef", "exp(coef)", "se(coef)", "z")
_RATIOS = ("exp(coef)", "exp(-coef)", "lower .95", "upper .95")


class MatchedTests(Tests):
    model: ConditionalModel

    def tests_intercept(self, test: str) -> bool:
        return False

    def _table(
        self, heading: str, rows: Sequence[str], fits: Sequence[Refit], p: Floats | None
    ) -> AnovaTable:
        deviances = np.array([fit.deviance for fit in fits])
        columns = {
            "loglik": -deviances / 2,
            "Chisq": np.abs(falls(deviances)),
            "Df": np.abs(falls([fit.rank for fit in fits])),
        }
        columns |= {} if p is None else {"Pr(>|Chi|)": p}
        return AnovaTable(f"Analysis of Deviance Table\n {heading}", rows, columns)

    def sequential(self, labels: Sequence[str], fits: Sequence[Refit], test: str) -> AnovaTable:
        p_values = super().sequential(labels, fits, test).table.get("Pr(>Chi)")
        heading = f"{self.response_line}\nTerms added sequentially (first to last)\n"
        return self._table(heading, ["NULL", *labels], fits, p_values)  # type: ignore[arg-type]

    def between(self, models: Sequence[Model], test: str | bool | None) -> AnovaTable:
        models = sorted(models, key=lambda model: model.parameter_count)
        fits, p_values = [model.refit for model in models], None
        if self.chosen(test) != "none":
            statistics, df = falls([f.deviance for f in fits]), -falls([f.rank for f in fits])
            p_values = likelihood_ratio_p_values(models, statistics, df)[0]
        rows = [str(k + 1) for k in range(len(models))]
        lines = [f"Model {k}: ~ {m.formula.right}" for k, m in zip(rows, models, strict=True)]
        return self._table("\n ".join([self.response_line, *lines]), rows, fits, p_values)


def overall_tests(model: ConditionalModel, covariance: Covariance) -> dict[str, float]:
    """The three statistics for the hypothesis that every coefficient is zero."""
    log_lik, score = model.null
    wald = wald_of(model, covariance, model.parameters.estimated)[0]
    return {"log": max(2 * (model.log_lik - log_lik), 0.0), "sc": score, "wald": wald}


def p_value(statistic: float, df: int) -> float:
    return float(chi_squared_tail(np.array(statistic), np.array(df)))


def _with_ratios(tests: Floats) -> Floats:
    """The rows of the slopes, with exp(coef) as a second column."""
    return np.hstack([tests[1:, :1], np.exp(tests[1:, :1]), tests[1:, 1:]])


def _coefficients(parameters: Parameters, tests: Floats, last: str) -> str:
    names, aliased = parameters.names[1:], ~parameters.estimated[1:]
    columns, table = [*_COLUMNS, last], _with_ratios(tests)
    return coefficient_table(names, columns, table, aliased=aliased, starred=last != "p")


def _counts(rows: int, cases: int, incomplete: int) -> str:
    deleted = deleted_rows(incomplete)
    return f"n= {rows}, number of events= {cases} \n{deleted and ' ' + deleted}"


def printed(model: ConditionalModel, tests: Floats, call: str) -> str:
    df, body = model.parameters.rank, f"Null model\n  log likelihood= {model.log_lik:.7g} \n"
    if len(tests) > 1:
        statistic = max(2 * (model.log_lik - model.null[0]), 0.0)
        body = (
            f"{_coefficients(model.parameters, tests, 'p')}\n\n"
            f"Likelihood ratio test={format_number(float(round_to(statistic, 2)), 4)}  on {df} df, "
            f"p={format_p_values([p_value(statistic, df)], 4)[0]}\n"
        )
    counts = _counts(model.rows, model.nobs, model.sample.incomplete)
    return f"Call:\n{wrap_call(call)}\n\n{body}{counts}{paragraphs(model.notes)}".removesuffix("\n")


class MatchedSummary(Summary):
    """Prints as survival's summary. `overall` has its three tests, by broom's names."""

    def __init__(self, tests: MatchedTests, call: str, covariance: Covariance) -> None:
        super().__init__(tests, call, covariance)
        model = tests.model
        self.n, self.nevent, self.concordance = model.rows, model.nobs, model.concordance
        self.overall = overall_tests(model, covariance)
        if covariance.description:
            self.notes.append("The likelihood ratio and score tests do not use them.")

    @property
    def coefficients(self) -> Frame:
        """The table under survival's column names."""
        names, columns = labels(self.parameters.names[1:]), labels([*_COLUMNS, "Pr(>|z|)"])
        return Frame(_with_ratios(self.tests), names, columns)

    def _ratios(self) -> Floats:
        estimates, reach = self.tests[1:, 0], cutoff(0.95) * self.tests[1:, 1]
        return np.exp([estimates, -estimates, estimates - reach, estimates + reach]).T

    @property
    def conf_int(self) -> Frame:
        """The odds ratios, their inverses and their 95% Wald intervals."""
        return Frame(self._ratios(), labels(self.parameters.names[1:]), labels(_RATIOS))

    def totals(self) -> str:
        df, (share, error) = self.parameters.rank, round_to(self.concordance, 3).tolist()
        lines = [f"Concordance= {format_number(share, 4)}  (se = {format_number(error, 4)} )"]
        titles = {"log": "Likelihood ratio test", "wald": "Wald test", "sc": "Score (logrank) test"}
        statistics = [self.overall[key] for key in titles]
        rows = titles.values(), round_to(statistics, 2), chi_squared_tail(statistics, df)
        lines += [
            f"{title:21}= {format_number(shown, 4)}  on {df} df,   p={format_p_values([p], 1)[0]}"
            for title, shown, p in zip(*rows, strict=True)
        ]
        return "\n".join(lines) + "\n"

    @quietly
    def __str__(self) -> str:
        body = f"Null model\n  log likelihood= {self.log_lik:.7g} \n"
        if len(self.tests) > 1:
            body = (
                f"{_coefficients(self.parameters, self.tests, 'Pr(>|z|)')}\n\n"
                f"{numeric_matrix(self.parameters.names[1:], _RATIOS, self._ratios(), 4)}\n\n"
                f"{self.totals()}"
            )
        counts = _counts(self.n, self.nevent, self.incomplete)
        return f"Call:\n{wrap_call(self.call)}\n\n  {counts}\n{body}{paragraphs(self.notes)}"
