"""The result of a model whose response is one of several classes."""

from functools import partial
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.new_levels import NewLevels
from pyglm.errors import PyglmError
from pyglm.inference.prediction import Prediction
from pyglm.inference.sandwich import Vcov
from pyglm.results.result import Result
from pyglm.results.rows import PredictionRequest

CLASS_KINDS = ("class", "probs", "response", "link")
"""The `kinds` of such a model's outcome. "response" is another name for "probs"."""


def _likeliest(probabilities: Prediction, block: Block) -> Floats:
    by_row = probabilities(block)
    return np.where(np.isnan(by_row[:, 0]), np.nan, by_row.argmax(axis=1))


class ClassResult(Result):
    """`predict` gives each row's likeliest "class" by default, or a frame of "probs".

    `fitted_values` and `residuals()` are frames with a column for each class.
    """

    if TYPE_CHECKING:  # With a column for each class, these are frames in place of Series.

        @property
        def fitted_values(self) -> pd.DataFrame: ...  # type: ignore[override]

        def residuals(self, type: str | None = None) -> pd.DataFrame: ...  # type: ignore[override]

        @overload  # type: ignore[override]
        def predict(
            self,
            newdata: Any = None,
            type: Literal["class"] | None = None,
            *,
            offset: Any = None,
            new_levels: NewLevels = "error",
        ) -> "pd.Series[str]": ...

        @overload
        def predict(
            self,
            newdata: Any = None,
            type: Literal["probs", "response", "link"] = ...,
            *,
            se_fit: bool = False,
            interval: Literal["none", "confidence"] | None = None,
            level: float = 0.95,
            offset: Any = None,
            vcov: Vcov = None,
            cluster: Any = None,
            new_levels: NewLevels = "error",
        ) -> pd.DataFrame: ...

        def predict(self, *args: Any, **kwargs: Any) -> Any: ...

    @property
    def classes(self) -> list[str]:
        """The levels of the response that occur."""
        return list(self._model.outcome.classes)

    def _predicted(self, request: PredictionRequest) -> Any:
        if request.kind != "class":
            kind = "response" if request.kind == "probs" else request.kind
            return super()._predicted(request._replace(kind=kind))
        if request.covariance is not None:
            raise PyglmError('a class has no standard error or interval: ask for type="probs".')
        model, classes = self._model, self.classes
        likeliest = partial(_likeliest, Prediction.of(model, "response"))
        codes = self._rows_to_predict(request).per_row(likeliest, None, len(classes))
        dtype = pd.CategoricalDtype(pd.Index(range(len(classes)), float), model.outcome.is_ordered)
        return codes.astype(dtype).cat.rename_categories(classes)
