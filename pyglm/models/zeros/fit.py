"""The functions `zeroinfl` and `hurdle`, and their result."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from pyglm import limits
from pyglm.blocks.responses import count_response
from pyglm.blocks.source import Source
from pyglm.design.formula import FormulaLike
from pyglm.design.parts import TwoPartFormula
from pyglm.errors import DataError, one_of
from pyglm.export.r_code import RCall
from pyglm.interface.call import Call, NaAction
from pyglm.models.zeros.hurdle import Hurdle
from pyglm.models.zeros.inflated import ZeroInflated
from pyglm.models.zeros.model import TwoPartModel
from pyglm.models.zeros.printing import TwoPartSummary, TwoPartTests, printed_fit
from pyglm.models.zeros.two_part import BINARY_LINKS, DISTRIBUTIONS, TwoPart
from pyglm.optimize.control import Control
from pyglm.results.model_type import ModelType, optim_shortfall
from pyglm.results.registry import register
from pyglm.results.result import Result
from pyglm.results.rows import PredictionRequest
from pyglm.storage.fields import (
    COUNT,
    NUMBER,
    array,
    choice,
    optional,
)
from pyglm.storage.model import Keeps

Distribution: TypeAlias = Literal["poisson", "negbin", "geometric"]
BinaryLink: TypeAlias = Literal["logit", "probit", "cloglog", "cauchit", "log"]
_DEFAULTS = {"dist": "poisson", "link": "logit"}
_CHOICES: Mapping[str, Sequence[str]] = {"dist": list(DISTRIBUTIONS), "link": list(BINARY_LINKS)}


class TwoPartType(ModelType):
    r_package = "pscl"
    formula_type = TwoPartFormula
    tests, summary_type = TwoPartTests, TwoPartSummary

    def __init__(self, name: str, likelihood: type[TwoPart]) -> None:
        self.name = self.r_function = name
        self._likelihood = likelihood

    @property
    def keeps(self) -> Keeps:  # type: ignore[override]
        return Keeps(
            self._likelihood,
            {
                "distribution": ("dist", choice(*DISTRIBUTIONS)),
                "link": ("link", choice(*BINARY_LINKS)),
                "largest_count": ("largest", COUNT),
            },
            {
                "theta": ("theta", optional(NUMBER)),
                "residual_quartiles": ("residual_quartiles", array(1)),
            },
        )

    def estimate(self, call: Call) -> TwoPartModel:
        given = _DEFAULTS | dict(call.arguments)
        dist, link = (one_of(name, given[name], _CHOICES[name]) for name in _DEFAULTS)
        return TwoPartModel(
            call.sample(count_response, work=20),
            self._likelihood(dist, link),
            call.control,
        )

    def printed(self, model: TwoPartModel, call: str) -> str:
        return printed_fit(model, call)

    def measures(self, model: TwoPartModel) -> dict[str, float]:
        return {} if model.theta is None else {"theta": model.theta}

    def r_call(self, common: RCall, call: Call, model: Any) -> RCall:
        own = {name: call.spelled(name) for name in _DEFAULTS if name in call.arguments}
        # By default pscl stops when about four digits are right.
        arguments = common.arguments | own | {"reltol": "1e-14"}
        return common._replace(arguments=arguments, takes_contrasts=False)

    def r_shortfall(self, model: TwoPartModel) -> float:
        return optim_shortfall(model)


class TwoPartResult(Result):
    """A fitted zero-inflated or hurdle model, with coefficients named `count_x` and `zero_z`.

    `predict` gives the mean "response" by default. The other types are "count", the mean of the
    count distribution; "zero", as in pscl; "prob", with a column for each count up to the largest
    that was fitted; and "link", with a column for each part.
    """

    _model: TwoPartModel

    @property
    def theta(self) -> float | None:
        """The negative binomial's shape, or None for the other distributions."""
        return self._model.theta

    def _rows_to_predict(self, request: PredictionRequest) -> Source:
        source, columns = super()._rows_to_predict(request), self._model.outcome.largest + 1
        is_at_risk = request.kind == "prob" and source.is_local
        if is_at_risk and (problem := limits.shortfall(4.0 * columns * source.rows)):
            raise DataError(
                f"a probability for each of {columns:,} counts in {source.rows:,} row(s) "
                f"{problem}. Predict fewer rows at a time."
            )
        return source


def _unless_default(name: str, value: object) -> object:
    chosen = one_of(name, value, _CHOICES[name])
    return None if chosen == _DEFAULTS[name] else chosen


_ZEROINFL, _HURDLE = TwoPartType("zeroinfl", ZeroInflated), TwoPartType("hurdle", Hurdle)


@register(_ZEROINFL, TwoPartResult)
def zeroinfl(
    formula: FormulaLike,
    data: Any,
    dist: Distribution = "poisson",
    link: BinaryLink = "logit",
    *,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: NaAction = "omit",
    contrasts: Mapping[str, Any] | None = None,
    control: Control | Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> TwoPartResult:
    """Fit counts that are mixed with excess zeros, as `pscl::zeroinfl` does.

    In `y ~ x | z`, `x` explains the mean of the counts and `z` the probability of an excess zero,
    through `link`. Without a bar both parts have the same terms, offset() terms included.
    `offset=` belongs to the count part. The other arguments are those of `glm`.

    >>> from pyglm import datasets
    >>> fit = zeroinfl("art ~ fem | ment", datasets.load("bioChemists"), dist="negbin")
    >>> fit.coefficients.index.tolist()
    ['count_(Intercept)', 'count_femWomen', 'zero_(Intercept)', 'zero_ment']
    """
    return TwoPartResult.of(
        _ZEROINFL,
        formula,
        data,
        env,
        dist=_unless_default("dist", dist),
        link=_unless_default("link", link),
        weights=weights,
        offset=offset,
        subset=subset,
        na_action=na_action,
        contrasts=contrasts,
        control=control,
    )


@register(_HURDLE, TwoPartResult)
def hurdle(
    formula: FormulaLike,
    data: Any,
    dist: Distribution = "poisson",
    link: BinaryLink = "logit",
    *,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: NaAction = "omit",
    contrasts: Mapping[str, Any] | None = None,
    control: Control | Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> TwoPartResult:
    """Fit whether a count is positive, and how large it is if so, as `pscl::hurdle` does.

    In `y ~ x | z`, `x` explains the positive counts and `z` the probability of a positive count,
    so the zero part has the opposite signs to that of `zeroinfl`. The arguments are the same.
    """
    return TwoPartResult.of(
        _HURDLE,
        formula,
        data,
        env,
        dist=_unless_default("dist", dist),
        link=_unless_default("link", link),
        weights=weights,
        offset=offset,
        subset=subset,
        na_action=na_action,
        contrasts=contrasts,
        control=control,
    )
