"""A kind of model: how it is fitted, tested, printed and written as R code."""

from abc import ABC, abstractmethod
from typing import Any

from pyglm.design.parts import ModelFormula
from pyglm.export.r_code import RCall
from pyglm.inference.tests import Tests
from pyglm.interface.call import Call
from pyglm.interface.model import Model
from pyglm.results.summary import Summary, paragraphs
from pyglm.rformat import format_numbers, named_vector, wrap_call
from pyglm.storage.model import Keeps


class ModelType(ABC):
    """A subclass names its functions and writes `estimate`. The rest has plain defaults."""

    name: str
    """Of the Python function."""
    r_function: str
    r_package: str = ""
    """What R must load to have that function."""
    formula_type: type[ModelFormula] = ModelFormula
    tests: type[Tests] = Tests
    summary_type: type[Summary] = Summary
    keeps: Keeps | None = None
    """What a file holds of this kind of model. Without it, `save` refuses."""

    @abstractmethod
    def estimate(self, call: Call) -> Model:
        """The fit that the call asks for."""

    def variant(self, call: Call) -> "ModelType":
        """Where an argument chooses another estimator, the type of that one."""
        return self

    def shown_call(self, call: Call, model: Any) -> str:
        """What is printed under `Call:`."""
        return str(call)

    def printed(self, model: Any, call: str) -> str:
        """What `print(fit)` shows."""
        parameters = model.parameters
        shown = parameters.tabulated
        cells = format_numbers(parameters.masked(parameters.values)[shown], 4)
        table = named_vector(parameters.names[shown], cells, gap=2)
        return f"\nCall:\n{wrap_call(call)}\n\nCoefficients:\n{table}\n{paragraphs(model.notes)}"

    def glance(self, model: Any) -> dict[str, float]:
        """broom's columns for the whole fit."""
        return {
            "logLik": model.log_lik,
            "AIC": model.aic,
            "BIC": model.bic,
            "deviance": model.deviance,
            "df_residual": model.df_residual,
            "nobs": model.nobs,
        }

    def measures(self, model: Any) -> dict[str, float]:
        """What `compare` shows of this model besides its likelihood, such as a theta."""
        return {}

    def r_shortfall(self, model: Any) -> float:
        """In standard errors, how far from the maximum R's own search may stop."""
        return 0.0

    def r_call(self, common: RCall, call: Call, model: Any) -> RCall:
        """The R call that fits the same model, from one with the arguments that all share."""
        return common


def optim_shortfall(model: Model) -> float:
    """`r_shortfall` where R uses `optim`, which also takes its Hessian from steps of 0.001.

    Those steps are too long for the coefficient of a variable with large values.
    """
    errors = model.standard_errors
    smallest = errors[errors > 0].min(initial=1.0)
    return float(5e-4 + 5e-6 / (model.nobs * smallest**2))
