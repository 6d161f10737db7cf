"""The ordinary fit behind a teaching object. No other teaching module touches a `Model`."""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.sample import Sample
from pyglm.errors import FitError
from pyglm.families import Family
from pyglm.inference.prediction import Prediction
from pyglm.models.glm import faults
from pyglm.models.glm.model import GLM
from pyglm.optimize.control import DEFAULT_CONTROL
from pyglm.plots.curve import draw_curve
from pyglm.plots.sweep import Sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Maximum:
    """What `glm` finds on a sample, and its predictions and curve at other coefficients."""

    def __init__(self, sample: Sample, family: Family) -> None:
        self._model = model = GLM(sample, family, DEFAULT_CONTROL)
        self.sample, self.source = sample, sample.source
        solution = model.solution
        self.coefficients, self.estimated = solution.coefficients, solution.estimated
        self.converged, self.on_boundary = solution.run.converged, solution.on_boundary
        self.factorization = solution.factorization
        self.terms = model.likelihood.exact_terms()
        self.separation = model.separation
        self.response_faults = faults.of_response(family, model.totals)

    def dispersion(self) -> float:
        """The one in `fit.log_lik`, or for a quasi family in its summary."""
        model = self._model
        distribution, totals = model.family.distribution, model.totals
        if distribution is None:
            dispersion = model.dispersion
        elif distribution.has_scale:
            size = totals.nobs if distribution.weights_are_precisions else totals.weight
            dispersion = model.deviance / size
        else:
            return 1.0
        if not dispersion > 0 or not model.df_residual:
            raise FitError("the model fits perfectly, so it has no dispersion: give dispersion=.")
        return dispersion

    def _at(self, coefficients: Floats) -> GLM:
        model = copy.copy(self._model)
        model.parameters = model.parameters._replace(values=np.array(coefficients))
        return model

    def predict(self, coefficients: Floats, newdata: Any, type: str, offset: Any) -> Any:
        source = self.source if newdata is None else self.sample.spec.rows(newdata, offset)
        return Prediction.of(self._at(coefficients), type).on(source)

    def draw_curve(
        self,
        coefficients: Floats,
        sweep: Sweep,
        scale: str,
        truth: Floats | None,
        ax: "Axes | None",
    ) -> "Axes":
        model = self._at(coefficients)
        return draw_curve(model, sweep, scale, truth, None, None, ax)
