"""What follows the summary: intervals, tests, selection and effects."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from pyglm.arrays import Floats
from pyglm.errors import FitError, PyglmError, one_of
from pyglm.inference import (
    anova,
    comparison,
    effects,
    hypotheses,
    intervals,
    sandwich,
    single_terms,
    stepwise,
)
from pyglm.inference.hypotheses import HypothesisTest
from pyglm.inference.probabilities import normal_cutoff
from pyglm.inference.single_terms import TermScope
from pyglm.inference.tables import AnovaTable
from pyglm.models.base import Estimates
from pyglm.rformat import Frame
from pyglm.sources.source import quietly


class Analysis(Estimates):
    def confint(
        self,
        level: float = 0.95,
        method: str | None = None,
        *,
        parm: str | Sequence[str] | None = None,
        vcov: str | None = None,
        cluster: Any = None,
    ) -> Frame:
        """Intervals by `method` "profile" (the default) or "wald", for all or those in `parm`.

        With `vcov` or `cluster` they are Wald intervals on the robust errors.

        >>> fit.confint(method="wald").round(4)
                      2.5 %  97.5 %
        (Intercept) -1.0504  1.8195
        age         -0.1129  0.0106
        """
        names, cutoff = self._model.schema.names, normal_cutoff(level)
        columns = list(range(len(names)))
        if parm is not None:
            wanted = [parm] if isinstance(parm, str) or not isinstance(parm, Iterable) else parm
            columns = [names.index(one_of("parm", name, names)) for name in wanted]
        is_robust = vcov is not None or cluster is not None
        method = one_of(
            "method", method or ("wald" if is_robust else "profile"), ["profile", "wald"]
        )
        ends: Floats
        if method == "wald":
            errors = self._errors(vcov, cluster)[columns, None]
            ends = self.coefficients.to_numpy()[columns, None] + errors * [-cutoff, cutoff]
        elif is_robust:
            raise PyglmError(
                'a profile has no robust form: with vcov or cluster, use method="wald".'
            )
        else:
            ends = intervals.profile_intervals(self._model, columns, level)
        return Frame(ends, [names[j] for j in columns], intervals.interval_labels(level))

    def _errors(self, vcov: str | None, cluster: Any) -> Floats:
        if vcov is None and cluster is None:
            return self._model.standard_errors
        return sandwich.covariance(self._model, vcov, cluster).errors()

    @quietly
    def _ratios(
        self, link: str, level: float, method: str | None, vcov: str | None, cluster: Any
    ) -> Frame:
        if self.family.link.name != link:
            raise FitError(
                f"exponentiated coefficients are {'odds' if link == 'logit' else 'rate'} ratios "
                f"only under the {link} link, and this fit has {self.family.link.name}. "
                "Use effect()."
            )
        ends = self.confint(level, method, vcov=vcov, cluster=cluster)
        ratios = np.exp(np.column_stack([self.coefficients, ends]))
        p_values = self.summary(vcov, cluster)._values[:, 3]
        columns = ["estimate", "lower", "upper", "p_value"]
        return Frame(np.column_stack([ratios, p_values]), ends.index, columns)

    def odds_ratios(
        self,
        level: float = 0.95,
        method: str | None = None,
        *,
        vcov: str | None = None,
        cluster: Any = None,
    ) -> Frame:
        """A logit fit's exponentiated coefficients and `confint()`, with the summary's p-values.

        >>> fit.odds_ratios().loc["age"].round(2).to_dict()
        {'estimate': 0.95, 'lower': 0.89, 'upper': 1.01, 'p_value': 0.1}
        """
        return self._ratios("logit", level, method, vcov, cluster)

    def rate_ratios(
        self,
        level: float = 0.95,
        method: str | None = None,
        *,
        vcov: str | None = None,
        cluster: Any = None,
    ) -> Frame:
        """As `odds_ratios`, for a fit with the log link.

        >>> fit.update("ftv ~ age", family="poisson").rate_ratios().columns.tolist()
        ['estimate', 'lower', 'upper', 'p_value']
        """
        return self._ratios("log", level, method, vcov, cluster)

    def anova(
        self,
        *others: "Analysis",
        test: str | bool | None = None,
        type: int | str = 1,
        dispersion: float | None = None,
    ) -> AnovaTable:
        """Analysis of deviance: term by term, of `type=2` as `car::Anova`, or against `others`.

        `test` is "Chisq" (or "LRT"), "Rao", "F", "Cp" or False; type 2 also has "Wald". The
        default is chi-squared, or for type 1 with an estimated dispersion F. A `dispersion`
        replaces the estimated one.

        >>> fit.anova().table.loc["age"].round(4).tolist()
        [1.0, 2.76, 187.0, 231.912, 0.0966]
        """
        if not all(isinstance(other, Analysis) for other in others):
            raise PyglmError('anova compares glm fits. To choose a test, write test="Chisq".')
        is_type_two = one_of("type", str(type), ["1", "2", "I", "II"]) in ("2", "II")
        if others and is_type_two:
            raise PyglmError("type=2 tests the terms of one fit: leave out the others.")
        if others:
            return self._compared_with(others, test, dispersion)
        model = self._model.with_dispersion(dispersion)
        return (anova.type_two_anova if is_type_two else anova.sequential_anova)(model, test)

    def _compared_with(
        self, others: Sequence["Analysis"], test: str | bool | None, dispersion: float | None
    ) -> AnovaTable:
        models = [fit._model.with_dispersion(dispersion) for fit in (self, *others)]
        return comparison.compare_models(models, test)

    def drop1(
        self, scope: TermScope | None = None, *, test: str | None = None, k: float = 2
    ) -> AnovaTable:
        """The fit without each term that no other contains. `test` is "Chisq", "Rao" or "F".

        >>> fit.drop1(test="Chisq").table["AIC"].round(2).to_dict()
        {'<none>': 235.91, 'age': 236.67}
        """
        return single_terms.drop1(self._model, scope, test, k)

    def add1(self, scope: TermScope, *, test: str | None = None, k: float = 2) -> AnovaTable:
        """The fit with each term of `scope` whose own lower-order terms it has.

        >>> fit.add1("~ . * smoke + lwt").table.index.tolist()
        ['<none>', 'smoke', 'lwt']
        """
        return single_terms.add1(self._model, scope, test, k)

    def step(
        self,
        scope: TermScope | Mapping[str, TermScope] | None = None,
        direction: str | None = None,
        k: float = 2,
        trace: bool = False,
        *,
        test: str | None = None,
        steps: int = 1000,
    ) -> Self:
        """The fit that stepwise selection by AIC chooses, on the same rows throughout.

        `scope` is the largest model, or `{"lower": ..., "upper": ...}`. `direction` is "both",
        "backward" or "forward"; without a scope the default is "backward". `k=log(n)` gives BIC.

        >>> fit.step("~ . + smoke + ht", direction="forward").formula
        'low ~ age + smoke + ht'
        """
        model = stepwise.step(self._model, scope, direction, k, trace, test, steps)
        if model is self._model:
            return self
        return type(self)(model, self._call.with_formula(model.schema.formula), self._refit)

    def linear_hypothesis(
        self,
        hypothesis: str | Sequence[str],
        *,
        test: str = "Chisq",
        vcov: str | None = None,
        cluster: Any = None,
    ) -> HypothesisTest:
        """A joint Wald test of equations in the coefficients, such as ["smoke = ui", "ht = 0"].

        >>> round(fit.linear_hypothesis("age = 0").statistic ** 0.5, 3)
        1.623
        """
        covariance = sandwich.covariance(self._model, vcov, cluster)
        return hypotheses.linear_hypothesis(self._model, hypothesis, covariance, test)

    def effect(
        self,
        variable: str,
        delta: Any = 1,
        at: Mapping[str, Any] | None = None,
        *,
        level: float = 0.95,
        vcov: str | None = None,
        cluster: Any = None,
        weighted: bool = False,
    ) -> Frame:
        """What raising a column by `delta`, or moving it between a pair of values, does.

        The rows are the change on the `link` scale, its exponential (`ratio`, for logit and log
        links), and the change in the `response`. Columns not held by `at` keep each row's own
        value, and the changes are averaged over the rows: by their weights if `weighted`.

        >>> fit.effect("age", at={"age": 25})["estimate"].round(3).to_dict()
        {'link': -0.051, 'ratio': 0.95, 'response': -0.01}
        """
        covariance = sandwich.covariance(self._model, vcov, cluster)
        return effects.effect(self._model, variable, delta, at, level, covariance, weighted)
