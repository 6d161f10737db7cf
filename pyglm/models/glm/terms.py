"""Each term's part of the linear predictor: R's `predict(type="terms")`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyglm.arrays import Floats, row_dots
from pyglm.blocks.block import Block
from pyglm.blocks.source import quietly
from pyglm.frames.tables import is_dask
from pyglm.inference.covariance import Covariance
from pyglm.interface.model import ByRow
from pyglm.models.glm.model import GLM


@dataclass(frozen=True)
class _Terms:
    """A function of a block: a column for each term, and then one for each term's error."""

    belongs: Floats
    """Marks the coefficients of each term, a column for each."""
    coefficients: Floats
    means: Floats
    covariance: Covariance | None
    residuals: ByRow | None

    def __call__(self, block: Block) -> Floats:
        parts = self.belongs * self.coefficients[:, None]
        values = block.times(parts) - self.means @ parts
        if self.residuals:
            values += self.residuals(block)[:, None]
        if self.covariance is None:
            return values
        errors = [np.sqrt(self._variances(self.covariance, own, block)) for own in self.belongs.T]
        return np.column_stack([values, *errors])

    def _variances(self, covariance: Covariance, own: Floats, block: Block) -> Floats:
        means, bread = self.means, covariance.bread

        def centred(root: Floats) -> Floats:
            root = root * own[:, None]
            return block.times(root) - means @ root

        if covariance.description or bread.extra is None:
            return covariance.row_variances(centred)
        # A row has at most one of the columns of an eliminated factor, but their means are shared.
        rows, extra = centred(bread.root), bread.extra * own
        variances: Floats = row_dots(rows, rows) + extra @ np.square(means)
        variances += np.square(block.times(np.sqrt(extra))) - 2 * block.times(extra * means)
        return variances * covariance.meat


@quietly
def predict_terms(
    model: GLM,
    newdata: Any,
    covariance: Covariance | None,
    residuals: ByRow | None = None,
    new_levels: str = "error",
) -> Any:
    """Centred on their means in the fitted rows. A missing value blanks only its own terms.

    With working `residuals` added to each, they are the partial residuals.
    """
    schema, coefficients, terms = model.sample.schema, model.parameters.values, model.terms
    means = model.column_means if schema.formula.has_intercept else np.zeros(schema.width)

    def frame_of(chosen: list[Any]) -> Any:
        wanted = [entry.term for entry in chosen]
        if newdata is None:
            source = model.source
        else:
            source = model.spec.rows(newdata, terms=wanted, new_levels=new_levels)
        belongs = np.array([model.parameters_of([entry]) for entry in chosen], float)
        visit = _Terms(
            belongs.reshape(len(chosen), schema.width).T, coefficients, means, covariance, residuals
        )
        width = len(chosen) + (covariance.row_width if covariance else 0)
        return source.per_row(visit, labels_of(chosen), width)

    def labels_of(chosen: list[Any]) -> list[Any]:
        labels = [entry.label for entry in chosen]
        return [(m, label) for m in ("fit", "se_fit") for label in labels] if covariance else labels

    frame = frame_of(terms)
    if newdata is not None and len(terms) > 1 and (is_dask(newdata) or frame.isna().any(axis=None)):
        for entry in terms:
            own = frame_of([entry])
            for label in labels_of([entry]):
                frame[label] = own[label] if is_dask(newdata) else own[label].to_numpy()
    if isinstance(frame, pd.DataFrame):
        frame.attrs["constant"] = float(means @ coefficients)
    return frame
