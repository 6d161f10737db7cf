"""What a fit says about each row."""

from typing import Any, Literal, NamedTuple, TypeAlias, cast, overload

import pandas as pd

from pyglm.blocks.matrices import design_matrix, new_variables_frame, variables_frame
from pyglm.blocks.new_levels import NEW_LEVELS, NewLevels
from pyglm.blocks.parts import part_of
from pyglm.blocks.source import Source, quietly
from pyglm.blocks.whole_rows import require_local
from pyglm.errors import DataError, PyglmError, flag, one_of
from pyglm.inference.covariance import Covariance
from pyglm.inference.prediction import Prediction, warn_of_undetermined
from pyglm.inference.sandwich import Vcov
from pyglm.inference.simulation import count_of, random_generator
from pyglm.results.analysis import Analysis
from pyglm.rformat import Frame

OneColumn: TypeAlias = Literal["link", "response", "odds", "class", "count", "zero", "risk"]
ManyColumns: TypeAlias = Literal["terms", "probs", "prob"]
Interval: TypeAlias = Literal["none", "confidence", "prediction"]
ResidualType: TypeAlias = Literal["deviance", "pearson", "working", "response", "quantile"]


def as_series(values: Any) -> "pd.Series[float]":
    """For type checkers. What Dask gives in its place has the same methods, and is lazy."""
    return cast("pd.Series[float]", values)


class PredictionRequest(NamedTuple):
    """The checked arguments of `predict`. It has a covariance only if errors are wanted."""

    newdata: Any
    offset: Any
    kind: str
    covariance: Covariance | None
    interval: str
    level: float
    weights: Any = None
    new_levels: str = "error"


class Rows(Analysis):
    """Values for each row are under the data's index. From a Dask frame they are lazy."""

    _intervals: tuple[str, ...] = ("none", "confidence")

    @property
    def fitted_values(self) -> "pd.Series[float]":
        """The fitted mean of each row."""
        return as_series(Prediction.of(self._model, "response").on(self._model.source))

    @overload
    def residuals(
        self, type: ResidualType | None = None, *, seed: Any = None
    ) -> "pd.Series[float]": ...

    @overload
    def residuals(self, type: Literal["partial"]) -> pd.DataFrame: ...

    def residuals(self, type: str | None = None, *, seed: Any = None) -> Any:
        """The residuals of this `type`, or of the one that R gives by default.

        "quantile" residuals of counts are drawn at random, and `seed` makes them repeatable.
        """
        kinds = self._model.residual_kinds
        kind = kinds[0] if type is None else one_of("type", type, kinds)
        if seed is not None and kind != "quantile":
            raise PyglmError(f"{kind} residuals are not random. Leave out seed=.")
        return self._residuals(kind, seed)

    def _residuals(self, kind: str, seed: Any) -> Any:
        model, classes = self._model, self._model.outcome.classes
        return model.source.per_row(model.residuals(kind), classes or None, len(classes))

    @overload
    def predict(
        self,
        newdata: Any = None,
        type: OneColumn | None = None,
        *,
        se_fit: Literal[False] = False,
        interval: Literal["none"] | None = None,
        offset: Any = None,
        dispersion: float | None = None,
        new_levels: NewLevels = "error",
    ) -> "pd.Series[Any]": ...

    @overload
    def predict(
        self,
        newdata: Any = None,
        type: OneColumn | ManyColumns | None = None,
        *,
        se_fit: bool = False,
        interval: Interval | None = None,
        level: float = 0.95,
        offset: Any = None,
        vcov: Vcov = None,
        cluster: Any = None,
        dispersion: float | None = None,
        weights: Any = None,
        new_levels: NewLevels = "error",
    ) -> pd.DataFrame: ...

    def predict(
        self,
        newdata: Any = None,
        type: str | None = None,
        *,
        se_fit: bool = False,
        interval: str | None = None,
        level: float = 0.95,
        offset: Any = None,
        vcov: Vcov = None,
        cluster: Any = None,
        dispersion: float | None = None,
        weights: Any = None,
        new_levels: NewLevels = "error",
    ) -> Any:
        """A prediction for each row, of R's default `type` or on the "link" or "response" scale.

        `se_fit=True` gives a frame with `fit` and `se_fit`, and `interval="confidence"` adds
        `lower` and `upper`. `offset` stands in for the `offset=` of the fit; an offset() term is
        always computed from `newdata`. For `lm`, `interval="prediction"` covers a new response,
        whose variance is divided by the `weights` of `newdata`.

        A level not seen in fitting is an error. With `new_levels="na"` its row gets NaN, and with
        "reference" it counts as the reference level; a warning then says how many rows did.

        >>> fit.predict({"age": [20, 30]}, type="response").round(3).tolist()
        [0.346, 0.24]
        """
        fit, kinds = self._with_dispersion(dispersion), self._model.outcome.kinds
        if type in ("response", "lp"):  # A model without one says why.
            self._model.outcome.require(type)
        kind = kinds[0] if type is None else one_of("type", type, kinds)
        interval = one_of("interval", "none" if interval is None else interval, self._intervals)
        if newdata is None and offset is not None:
            raise DataError("offset= is for the rows of newdata: give that too, or leave it out.")
        if weights is not None and (newdata is None or interval != "prediction"):
            raise PyglmError('weights= is for the rows of newdata, with interval="prediction".')
        covariance = None
        if flag("se_fit", se_fit) or interval != "none":
            covariance = fit._covariance(vcov, cluster)
        elif vcov is not None or cluster is not None:
            raise PyglmError("vcov and cluster change only errors: ask for se_fit or an interval.")
        policy = one_of("new_levels", new_levels, NEW_LEVELS)
        return fit._predicted(
            PredictionRequest(newdata, offset, kind, covariance, interval, level, weights, policy)
        )

    def _predicted(self, request: PredictionRequest) -> Any:
        level = None if request.interval == "none" else request.level
        prediction = Prediction.of(self._model, request.kind, request.covariance, level)
        return prediction.on(self._rows_to_predict(request))

    @quietly
    def _rows_to_predict(self, request: PredictionRequest) -> Source:
        model, (newdata, offset, *_, weights, new_levels) = self._model, request
        if newdata is None:
            source = model.source
        else:
            source = model.spec.rows(newdata, offset, weights=weights, new_levels=new_levels)
        warn_of_undetermined(model, source, newdata is not None)
        return source

    @quietly
    def simulate(self, nsim: int = 1, seed: Any = None) -> Frame:
        """New responses from the fitted model, in columns `sim_1`, `sim_2` and so on, as in R.

        Classes are drawn as their labels, and `cbind` counts as a pair of columns. `seed` is a
        number or a NumPy Generator, so the draws are not those of R's `set.seed`.
        """
        model = self._model
        require_local(model.source, "simulate()")
        count = count_of("nsim", nsim, 3 * model.source.rows)
        return Frame(model.simulate(random_generator(seed), count))

    def model_matrix(self, newdata: Any = None, *, part: str | None = None) -> pd.DataFrame:
        """The design of the rows used or, with the fitted levels and knots, of `newdata`.

        For a model with several linear predictors, `part` names one. The default is the first.
        """
        model, parts = self._model, list(self._model.outcome.parts)
        number = 0 if part is None else parts.index(one_of("part", part, parts))
        schemas = model.spec.schemas
        number = min(number, len(schemas) - 1)
        terms = [term for schema in schemas for term in schema.formula.terms]
        source = model.source if newdata is None else model.spec.rows(newdata, terms=terms)
        matrix = design_matrix(part_of(source, number), schemas[number])
        # As in R, the rows that na_action="exclude" pads results with are no part of the design.
        is_padded = newdata is None and model.sample.recipe.pads and schemas[number].width
        return matrix.dropna() if is_padded else matrix

    def model_frame(self, newdata: Any = None) -> pd.DataFrame:
        """The formula's variables on the rows used or, without the response, on `newdata`."""
        model = self._model
        return (
            variables_frame(model.sample)
            if newdata is None
            else new_variables_frame(model.spec, newdata)
        )
