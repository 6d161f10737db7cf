"""Cameron and Trivedi's (1990) test of a Poisson model's variance, as `AER::dispersiontest`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import TypeAlias

import numpy as np
from scipy import special

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import quietly
from pyglm.errors import FitError, PyglmError, one_of
from pyglm.inference.prediction import Prediction
from pyglm.interface.model import Model
from pyglm.rformat import Frame, Report, Tabular, format_number, format_p_values, named_vector

Trafo: TypeAlias = float | Callable[[Floats], Floats] | None
_ALTERNATIVES = {
    "greater": ("Overdispersion", "greater than"),
    "two.sided": ("Dispersion", "not equal to"),
    "less": ("Underdispersion", "less than"),
}


def p_value_text(p_value: float) -> str:
    """As R's tests print it: "p-value = 0.03" or "p-value < 2.2e-16"."""
    text = format_p_values([p_value], 4)[0]
    return f"p-value {text}" if text.startswith("<") else f"p-value = {text}"


@dataclass(frozen=True, repr=False, eq=False)
class DispersionTest(Tabular):
    """`estimate` is the dispersion or, with a `trafo`, the alpha of mu + alpha * trafo(mu)."""

    statistic: float
    p_value: float
    estimate: float
    alternative: str
    parameter: str
    formula: str

    @property
    def table(self) -> Frame:
        """The test in one row."""
        columns = {"estimate": self.estimate, "statistic": self.statistic, "p_value": self.p_value}
        return Frame(columns, [self.parameter])

    def _wording(self) -> tuple[str, str]:
        title, relation = _ALTERNATIVES[self.alternative]
        null = int(self.parameter == "dispersion")
        return (
            f"{title} test",
            f"alternative hypothesis: true {self.parameter} is {relation} {null}",
        )

    def __str__(self) -> str:
        title, hypothesis = self._wording()
        estimate = named_vector([self.parameter], [format_number(self.estimate, 7)])
        return (
            f"\n\t{title}\n\ndata:  {self.formula}\n"
            f"z = {format_number(self.statistic, 5)}, {p_value_text(self.p_value)}\n"
            f"{hypothesis}\nsample estimates:\n{estimate}\n"
        )

    def _report(self) -> Report:
        title, hypothesis = self._wording()
        return Report(self.table, title, [hypothesis])


def _fractions(block: Block) -> Floats:
    """How many responses, weights and products of the two are not whole numbers."""
    block = block.weighted()
    y, weights = block.y, block.prior_weights()
    values = np.array([y, weights, y * weights])
    return np.asarray(np.count_nonzero(np.abs(values - np.rint(values)) > 1e-7, axis=1), float)


def _cross_products(means: Prediction, trafo: Trafo, is_rate: bool, block: Block) -> Floats:
    """Of the regressor and the response of the auxiliary regression."""
    block = block.weighted()
    y, mu, weights = block.y, means(block), block.prior_weights()
    if is_rate:
        y, mu, weights = y * weights, mu * weights, np.ones(len(y))
    variance = trafo(mu) if callable(trafo) else mu ** (1 if trafo is None else trafo)
    if np.shape(variance) != mu.shape:
        raise PyglmError("trafo must give one value for each fitted mean.")
    columns = np.array([variance / mu, (np.square(y - mu) - y) / mu])
    return np.asarray((weights * columns) @ columns.T)


@quietly
def dispersion_test(model: Model, trafo: Trafo, alternative: str) -> DispersionTest:
    family = model.outcome.family
    if not family or family.name != "poisson":
        raise FitError(
            f"the dispersion test is for Poisson fits, and this one is {model.description}. "
            "Fit glm() with family=poisson, and test that."
        )
    alternative = one_of("alternative", alternative, _ALTERNATIVES)
    is_power = isinstance(trafo, Real) and not isinstance(trafo, bool) and math.isfinite(trafo)
    if not (trafo is None or is_power or callable(trafo)):
        raise PyglmError(f"trafo must be a power of the mean or a function of it, not {trafo!r}.")
    source = model.source
    in_y, in_weights, in_counts = source.total(_fractions)
    is_rate = bool(in_y or (in_weights and not in_counts))  # Its weights are then exposures.
    (xx, xy), (_, yy) = source.total(
        partial(_cross_products, Prediction.of(model, "response"), trafo, is_rate)
    )
    size = model.nobs
    if not (is_rate or in_weights):  # A whole weight repeats its row.
        size = source.total(lambda block: block.prior_weights().sum())
    alpha = xy / xx
    z = float(alpha / np.sqrt((yy - alpha * xy) / (size - 1) / xx))
    above, below = special.ndtr([-z, z]).tolist()
    p_value = {"greater": above, "less": below, "two.sided": 2 * min(above, below)}[alternative]
    estimate, parameter = (1 + alpha, "dispersion") if trafo is None else (alpha, "alpha")
    return DispersionTest(z, p_value, float(estimate), alternative, parameter, model.formula.text)
