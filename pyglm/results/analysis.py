"""What follows the summary: intervals, tests and selection."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pyglm.arrays import Floats
from pyglm.blocks.source import quietly
from pyglm.errors import FitError, PyglmError, flag, listing, one_of
from pyglm.inference import anova, hypotheses, intervals, single_terms, stepwise
from pyglm.inference.covariance import Covariance
from pyglm.inference.hypotheses import HypothesisTest
from pyglm.inference.sandwich import Vcov
from pyglm.inference.single_terms import TermScope
from pyglm.inference.tables import AnovaTable
from pyglm.interface.model import IntervalMethod
from pyglm.results.estimates import Estimates
from pyglm.rformat import Frame, labels

TestName: TypeAlias = Literal["Chisq", "LRT", "LR", "Rao", "F", "Cp", "Wald", "none"]
AnovaType: TypeAlias = Literal[1, 2, 3, "I", "II", "III"]
_ANOVA_TYPES: Mapping[str, int] = {"1": 1, "2": 2, "3": 3, "I": 1, "II": 2, "III": 3}


class Analysis(Estimates):
    def _positions(self, parm: str | Sequence[str] | None) -> list[int]:
        """Of the parameters named, or else of the coefficients."""
        parameters = self._model.parameters
        every = range(len(parameters.names))
        if parm is None:
            return list(every[parameters.coefficients])
        known = {parameters.names[j]: j for j in every[parameters.tabulated][::-1]}
        wanted = [parm] if isinstance(parm, str) or not isinstance(parm, Iterable) else parm
        return [known[one_of("parm", name, list(known)[::-1])] for name in wanted]

    def _interval_ends(
        self, positions: Sequence[int], level: float, method: str | None, covariance: Covariance
    ) -> Floats:
        model, reach = self._model, covariance.cutoff(level)
        if method is None:
            method = "wald" if covariance.description else model.interval_method
        if one_of("method", method, ["profile", "wald"]) == "wald":
            estimates = model.parameters.masked(model.parameters.values)
            half = reach * covariance.errors()
            return np.array([estimates - half, estimates + half]).T.take(positions, axis=0)
        if covariance.description:
            raise PyglmError(
                'a profile has no robust form: with vcov or cluster, use method="wald".'
            )
        return intervals.profile_intervals(model, positions, level)

    @quietly
    def confint(
        self,
        level: float = 0.95,
        method: IntervalMethod | None = None,
        *,
        parm: str | Sequence[str] | None = None,
        vcov: Vcov = None,
        cluster: Any = None,
    ) -> Frame:
        """Intervals for all coefficients or those in `parm`, by the method that R uses by default.

        With `vcov` or `cluster` they are Wald intervals on the robust errors.

        >>> fit.confint(method="wald").round(4)
                      2.5 %  97.5 %
        (Intercept) -1.0504  1.8195
        age         -0.1129  0.0106
        """
        positions, names = self._positions(parm), self._model.parameters.names
        ends = self._interval_ends(positions, level, method, self._covariance(vcov, cluster))
        rows = labels(names[j] for j in positions)
        return Frame(ends, rows, labels(intervals.interval_labels(level)), copy=False)

    @quietly
    def _ratios(self, link: str, level: float, method: str | None, covariance: Covariance) -> Frame:
        model, parameters = self._model, self._model.parameters
        has_link = np.zeros(len(parameters.names), bool)
        for span, own in zip(model.predictors.spans, model.outcome.links, strict=True):
            has_link[span] = own == link
        if link not in model.outcome.links:
            raise FitError(
                f"exponentiated coefficients are {'odds' if link == 'logit' else 'rate'} ratios "
                f"only under the {link} link, and this fit has "
                f"{listing(list(dict.fromkeys(model.outcome.links)))}. Use effect()."
            )
        positions = [j for j in self._positions(None) if has_link[j]]
        ends = self._interval_ends(positions, level, method, covariance)
        estimates, _, _, p_values = self._tests.coefficients(covariance)[1][positions].T
        table = Frame(
            np.column_stack([np.exp(estimates), np.exp(ends), p_values]),
            [parameters.names[j] for j in positions],
            ["estimate", "lower", "upper", "p_value"],
        )
        for note in (*model.response_notes, *self._ordered_factor_notes()):
            table = table.with_note(note)
        return table

    def _ordered_factor_notes(self) -> list[str]:
        ordered = {
            label: None
            for schema in self._model.spec.schemas
            for label, variable in schema.variables.items()
            if variable.contrast and variable.contrast.name == "contr.poly"
            if f"{label}.L" in schema.names
        }
        return [
            f"{label} is ordered, so its rows (.L, .Q, ...) are trends across the levels. For "
            f"each level's ratio to the first, fit with contrasts={{{label!r}: 'contr.treatment'}}."
            for label in ordered
        ]

    def odds_ratios(
        self,
        level: float = 0.95,
        method: IntervalMethod | None = None,
        *,
        vcov: Vcov = None,
        cluster: Any = None,
    ) -> Frame:
        """The exponentials of a logit's coefficients and `confint()`, with the summary's p-values.

        >>> fit.odds_ratios().loc["age"].round(2).to_dict()
        {'estimate': 0.95, 'lower': 0.89, 'upper': 1.01, 'p_value': 0.1}
        """
        return self._ratios("logit", level, method, self._covariance(vcov, cluster))

    def rate_ratios(
        self,
        level: float = 0.95,
        method: IntervalMethod | None = None,
        *,
        vcov: Vcov = None,
        cluster: Any = None,
    ) -> Frame:
        """As `odds_ratios`, for the log link."""
        return self._ratios("log", level, method, self._covariance(vcov, cluster))

    def anova(
        self,
        *others: Estimates,
        test: TestName | bool | None = None,
        type: AnovaType = 1,
        vcov: Vcov = None,
        cluster: Any = None,
        dispersion: float | None = None,
    ) -> AnovaTable:
        """Tests of the terms in turn, of `type` 2 or 3 as `car::Anova`, or against `others`.

        The default `test` is R's, and False asks for none. Types 2 and 3 also have "Wald", which
        is what `vcov` and `cluster` give. For a GLM, a `dispersion` replaces the estimated one.

        >>> fit.anova().table.loc["age"].round(4).tolist()
        [1.0, 2.76, 187.0, 231.912, 0.0966]
        """
        if not all(isinstance(other, Estimates) for other in others):
            raise PyglmError('anova compares fits. To choose a test, write test="Chisq".')
        kind = _ANOVA_TYPES[one_of("type", str(type), _ANOVA_TYPES)]
        own = self._with_dispersion(dispersion)
        if kind > 1:
            if others:
                raise PyglmError(f"type={kind} tests the terms of one fit: leave out the others.")
            return anova.marginal(own._tests, kind, test, own._covariance(vcov, cluster))
        if vcov is not None or cluster is not None:
            raise PyglmError(
                "robust errors give Wald tests, which need type=2 or type=3. To test several "
                "terms together, use linear_hypothesis()."
            )
        if others:
            return anova.between(
                [f._with_dispersion(dispersion)._tests for f in (self, *others)], test
            )
        return anova.sequential(own._tests, test)

    def drop1(
        self, scope: TermScope | None = None, *, test: TestName | None = None, k: float = 2
    ) -> AnovaTable:
        """The fit without each term that no other contains. `k` is the AIC's penalty."""
        return single_terms.drop1(self._tests, scope, test, k)

    def add1(self, scope: TermScope, *, test: TestName | None = None, k: float = 2) -> AnovaTable:
        """The fit with each term of `scope` whose own lower-order terms it has.

        >>> fit.add1("~ . * smoke + lwt").table.index.tolist()
        ['<none>', 'smoke', 'lwt']
        """
        return single_terms.add1(self._tests, scope, test, k)

    def step(
        self,
        scope: stepwise.StepScope = None,
        direction: Literal["both", "backward", "forward"] | None = None,
        k: float = 2,
        trace: bool = False,
        *,
        test: TestName | None = None,
        steps: int = 1000,
    ) -> Self:
        """The fit that stepwise selection by AIC chooses, on the same rows throughout.

        `scope` is the largest model, or `{"lower": ..., "upper": ...}`. Without one the default
        `direction` is "backward". `k=log(n)` selects by BIC.

        >>> fit.step("~ . + smoke + ht", direction="forward").formula
        'low ~ age + smoke + ht'
        """
        model = stepwise.step(self._tests, scope, direction, k, flag("trace", trace), test, steps)
        if model is self._model:
            return self
        return self._fitted(self._type, self._call.with_formula(model.formula), model)

    def linear_hypothesis(
        self,
        hypothesis: str | Sequence[str] | ArrayLike,
        rhs: ArrayLike = 0,
        *,
        test: Literal["Chisq", "F"] | None = None,
        vcov: Vcov = None,
        cluster: Any = None,
    ) -> HypothesisTest:
        """A joint Wald test of equations such as ["smoke = ui", "ht = 0"].

        A matrix has a column for each coefficient, and each of its rows is tested against `rhs`.
        """
        covariance = self._covariance(vcov, cluster)
        return hypotheses.linear_hypothesis(self._tests, hypothesis, rhs, covariance, test)
