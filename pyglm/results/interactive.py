"""How a fit behaves at a prompt: short tracebacks, hints for wrong names, and its notebook form."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from pyglm.errors import ShortTracebacks, missing_attribute
from pyglm.interface.model import Model
from pyglm.results.guesses import hint_for_fit
from pyglm.rformat import Report, format_number
from pyglm.rformat.escaping import html_text
from pyglm.rformat.markup import notebook_html


class Interactive(ShortTracebacks):
    _model: Model

    if TYPE_CHECKING:

        @property
        def call(self) -> str: ...

    else:  # A type checker would take every name to exist.

        def __getattr__(self, name: str) -> Any:
            raise missing_attribute(self, "this fit", name, hint_for_fit)

    def _repr_html_(self) -> str:
        """The estimates alone, as R prints a fit. The errors and tests are the summary's."""
        model, parameters = self._model, self._model.parameters
        shown = parameters.tabulated
        estimates = parameters.masked(parameters.values)[shown]
        table = pd.DataFrame({"Estimate": estimates}, parameters.names[shown])
        totals = (
            f"Deviance: {format_number(model.deviance, 5)}; AIC: {format_number(model.aic, 5)}. "
            "summary() has the standard errors and tests."
        )
        # As a caption, the call would be wrapped to the width of this narrow table.
        call = f"<p><code>{html_text(self.call)}</code></p>"
        return f"{call}\n{notebook_html(Report(table, notes=[totals, *model.notes]))}"
