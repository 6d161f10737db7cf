"""`glm_nb` and its result, after MASS's `glm.nb`."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

from pyglm.errors import ConvergenceWarning, PyglmError, warn
from pyglm.families import negative_binomial, poisson
from pyglm.families.links import Link
from pyglm.fitting.control import Control, as_control
from pyglm.fitting.negative_binomial import NegativeBinomialModel
from pyglm.inference.likelihood_ratios import likelihood_ratio_table
from pyglm.inference.tables import AnovaTable
from pyglm.models import printing
from pyglm.models.analysis import Analysis
from pyglm.models.call import Call
from pyglm.models.result import GLMResult
from pyglm.models.summary import Summary
from pyglm.rformat import format_number, round_to
from pyglm.sources.responses import family_response
from pyglm.sources.source import quietly

_SIGNIFICANT_GAIN = 2.706
"""The 5% point of the likelihood ratio against the Poisson model, which lies on the boundary."""
_HUGE_THETA = 100.0


def _overdispersion_notes(model: NegativeBinomialModel) -> list[str]:
    if math.isinf(model.theta):
        return [
            "No overdispersion: the counts vary no more than Poisson counts do, so theta has no "
            "finite estimate and this is the Poisson fit. Use glm() with family=poisson."
        ]
    is_huge = model.theta > max(_HUGE_THETA, 10 * model.totals.mean)
    if is_huge and model.gain < _SIGNIFICANT_GAIN and model.solution.run.converged:
        return [
            f"No evidence of overdispersion: theta is huge ({model.theta:.4g}) and poorly "
            "determined, and the Poisson model fits as well. Use glm() with family=poisson."
        ]
    return []


def _printed_notes(model: NegativeBinomialModel) -> list[str]:
    return [f"Warning: {note}" for note in _overdispersion_notes(model)]


class NegativeBinomialSummary(Summary):
    """Prints as MASS's summary, which ends with theta.

    >>> from pyglm import datasets
    >>> round(glm_nb("Days ~ Eth", datasets.load("quine")).summary().theta, 3)
    1.157
    """

    _model: NegativeBinomialModel

    @property
    def theta(self) -> float:
        """As in the fit.

        >>> counts = glm_nb("ftv ~ age", birthwt)
        >>> counts.summary().theta == counts.theta
        True
        """
        return self._model.theta

    @property
    def theta_se(self) -> float:
        """The standard error of theta.

        >>> counts = glm_nb("ftv ~ age", birthwt)
        >>> counts.summary().theta_se == counts.theta_se
        True
        """
        return self._model.theta_se

    def _ending(self) -> str:
        error = self.theta_se
        decimals = max(2 - math.floor(math.log10(error)), 0) if 0 < error < math.inf else 0
        return (
            f"\n\n              Theta:  {_fixed(self.theta, decimals)} \n"
            f"          Std. Err.:  {_fixed(error, decimals)} \n\n"
            f" 2 x log-likelihood:  {_fixed(2 * self._model.log_lik, 3, decimals)} \n"
        )

    def _notes(self) -> list[str]:
        return super()._notes() + _printed_notes(self._model)


def _fixed(value: float, decimals: int, shown: int | None = None) -> str:
    nsmall = decimals if shown is None else shown
    return format_number(float(round_to(value, decimals)), nsmall=nsmall)


class NegativeBinomialResult(GLMResult):
    """What `glm_nb` returns: everything that a `glm` fit has, with `theta` and `theta_se`.

    `drop1`, `add1`, `confint` and the `anova` of one fit hold theta at its estimate. `step`,
    `update` and the `anova` of several fits let each model have its own.

    >>> from pyglm import datasets
    >>> round(glm_nb("Days ~ Eth + Sex + Age + Lrn", datasets.load("quine")).aic, 1)
    1109.2
    """

    _model: NegativeBinomialModel
    _summary_type = NegativeBinomialSummary
    _arguments = (
        *("link", "init_theta", "weights", "offset", "subset", "na_action"),
        *("start", "contrasts", "control"),
    )

    def __init__(
        self, model: NegativeBinomialModel, call: Call, refit: Callable[[Call], Self]
    ) -> None:
        super().__init__(model, call, refit)
        if model.fractional and math.isfinite(model.theta):
            warn(
                f"the response is not a whole number in {model.fractional:,} row(s), so the "
                "likelihood is not that of counts. For rates use counts with an offset."
            )
        for note in _overdispersion_notes(model):
            warn(note, ConvergenceWarning)

    @property
    def theta(self) -> float:
        """The variance is mu + mu^2/theta. Infinite where the counts are not overdispersed.

        >>> from pyglm import datasets
        >>> round(glm_nb("Days ~ Eth + Sex + Age + Lrn", datasets.load("quine")).theta, 4)
        1.2749
        """
        return self._model.theta

    @property
    def theta_se(self) -> float:
        """The standard error of `theta`; NaN where that is infinite.

        >>> from pyglm import datasets
        >>> round(glm_nb("Days ~ Eth + Sex + Age + Lrn", datasets.load("quine")).theta_se, 3)
        0.161
        """
        return self._model.theta_se

    @property
    def call(self) -> str:
        """What is printed under `Call:`. As in MASS, `init.theta` shows the estimate.

        >>> from pyglm import datasets
        >>> quine = datasets.load("quine")
        >>> glm_nb("Days ~ Eth", quine).call
        'glm.nb(formula = Days ~ Eth, data = ..., init.theta = 1.15716..., link = log)'
        """
        given = self._call.arguments
        others = {name: given[name] for name in given if name not in ("link", "init_theta")}
        last = [f"init.theta = {format_number(self.theta, 10)}"] * math.isfinite(self.theta)
        is_link_first = "link" in given and "init_theta" not in given
        last.insert(0 if is_link_first else 1, f"link = {self.family.link.name}")
        return f"{str(replace(self._call, arguments=others))[:-1]}, {', '.join(last)})"

    def __repr__(self) -> str:
        notes = printing.paragraphs(_printed_notes(self._model))
        return f"{super().__repr__()}\n{notes}".removesuffix("\n")

    def _compared_with(
        self, others: Sequence[Analysis], test: str | bool | None, dispersion: float | None
    ) -> AnovaTable:
        if dispersion is not None:
            raise PyglmError("glm_nb fits are compared by likelihood. Leave out dispersion=.")
        models = [fit._model for fit in (self, *others) if isinstance(fit, NegativeBinomialResult)]
        if len(models) <= len(others):
            raise PyglmError(
                "anova compares a glm_nb fit only with other glm_nb fits. To compare it with a "
                "Poisson fit, use AIC(a, b)."
            )
        columns = {
            "theta": [model.theta for model in models],
            "Resid. df": [float(model.df_residual) for model in models],
            "   2 x log-lik.": [2 * model.log_lik for model in models],
        }
        return likelihood_ratio_table(
            "Negative Binomial",
            [model.sample for model in models],
            columns,
            [-2 * model.log_lik for model in models],
            test,
            "   df",
            [model.family.link for model in models],
        )


def glm_nb(
    formula: str,
    data: Any,
    *,
    link: str | Link = "log",
    init_theta: float | None = None,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    start: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    control: Control | Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> NegativeBinomialResult:
    """Fit a negative binomial model and estimate its theta, as `MASS::glm.nb` does.

    `link` is "log", "sqrt" or "identity", and the search starts at `init_theta` if one is given.
    The other arguments are those of `glm`. Counts with no overdispersion give the Poisson fit,
    an infinite theta and a `ConvergenceWarning`.

    >>> from pyglm import datasets
    >>> fit = glm_nb("Days ~ Eth + Sex + Age + Lrn", datasets.load("quine"))
    >>> round(fit.theta, 3), round(float(fit.coefficients["EthN"]), 3)
    (1.275, -0.569)
    """
    call = Call.of(
        "glm.nb",
        formula,
        data,
        env,
        link=None if isinstance(link, str) and link == "log" else link,
        init_theta=init_theta,
        weights=weights,
        offset=offset,
        subset=subset,
        na_action=na_action,
        start=start,
        contrasts=contrasts,
        control=control,
    )
    return _fit(call)


@quietly
def _fit(call: Call) -> NegativeBinomialResult:
    arguments = call.arguments
    theta = arguments.get("init_theta", 1.0)
    if not isinstance(theta, numbers.Real) or not 1e-100 < float(theta) < 1e100:
        raise PyglmError(f"init_theta must be a positive number such as 1, not {theta!r}.")
    family = negative_binomial(float(theta), arguments.get("link", "log"))
    control = as_control(arguments.get("control"))
    sample = call.sample(partial(family_response, replace(family, name="negative binomial")))
    start = call.start(sample.schema.names)
    first = family if "init_theta" in arguments else poisson(family.link)
    return NegativeBinomialResult(NegativeBinomialModel(sample, first, control, start), call, _fit)
