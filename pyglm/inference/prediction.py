"""Predictions with their standard errors and intervals."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.errors import FitError, PyglmError, one_of, warn
from pyglm.families import Family
from pyglm.fitting.model import Model
from pyglm.inference.probabilities import normal_cutoff
from pyglm.linalg import Factorization
from pyglm.sources.block import Block
from pyglm.sources.source import Source, quietly


@dataclass(frozen=True)
class _Predictor:
    family: Family
    scale: str
    coefficients: Floats
    root: Floats | None
    cutoff: float | None

    def _transformed(self, eta: Floats) -> Floats:
        if self.scale == "link":
            return eta
        return np.exp(eta) if self.scale == "odds" else self.family.link.inverse(eta)

    def __call__(self, block: Block) -> Floats:
        eta = block.predictor(self.coefficients)
        fit = self._transformed(eta)
        if self.root is None:
            return fit
        error = np.sqrt(block.squared_norms(self.root))
        slope = self.family.link.slope(eta, fit) if self.scale == "response" else fit
        columns = [fit, error if self.scale == "link" else error * np.abs(slope)]
        if self.cutoff is not None:
            ends = np.array([eta - self.cutoff * error, eta + self.cutoff * error])
            low, high = self.family.predictors
            if self.scale == "response":  # An end stops at the edge of the range, if the fit does.
                ends = np.where((low <= eta) & (eta <= high), ends.clip(low, high), ends)
            ends = self._transformed(ends)
            columns += [np.minimum(*ends), np.maximum(*ends)]
        return np.stack(columns).T


def count_inestimable(null_space: Floats, block: Block) -> int:
    """Rows whose prediction would change if another of the aliased columns had been dropped."""
    size = np.abs(block.dense).T @ np.abs(null_space[block.layout.dense_columns])
    size += np.abs(null_space).max(axis=0) * bool(block.groups)
    return int(np.count_nonzero((np.abs(block.times(null_space)) > 1e-6 * size + 1e-9).any(axis=1)))


def warn_inestimable(null_space: Floats | None, source: Source) -> None:
    if null_space is None:
        return
    if count := source.total(partial(count_inestimable, null_space), null_space.shape[1]):
        warn(
            f"{count:,} row(s) of the new data need a coefficient that is aliased (NA), such as "
            "that of an empty cell. Their predictions take it as 0, which is arbitrary."
        )


def predict(
    model: Model, source: Source, kind: str, se_fit: bool, interval: str | None, level: float
) -> Any:
    one_of("type", kind, ["link", "response", "terms", "odds"])
    has_interval = one_of("interval", interval or "none", ["none", "confidence"]) != "none"
    if kind == "odds" and model.family.link.name != "logit":
        raise FitError(f"odds need the logit link, and this fit has {model.family.link.name}.")
    if source is not model.source:
        warn_inestimable(model.solution.factorization.null_space, source)
    if kind == "terms":
        if has_interval:
            raise PyglmError('type="terms" has no intervals: ask for se_fit=True.')
        return _terms(model, source, se_fit)
    root = None
    if se_fit or has_interval:
        root = model.solution.factorization.row_root() * np.sqrt(model.dispersion)
    cutoff = normal_cutoff(level) if has_interval else None
    predictor = _Predictor(model.family, kind, model.solution.coefficients, root, cutoff)
    columns = ["fit", "se_fit", "lower", "upper"][: 4 if has_interval else 2]
    return source.per_row(predictor, None if root is None else columns)


def _column_sums(block: Block) -> Floats:
    return block.sums(np.ones(block.rows))


def _term_variances(inverse: Factorization, own: Floats, means: Floats, block: Block) -> Floats:
    """Of the centred columns that `own` marks, at unit dispersion."""
    root = inverse.root * own[:, None]
    rows = block.times(root) - means @ root
    variances: Floats = np.vecdot(rows, rows)
    if inverse.extra is not None:  # A row has at most one of these columns.
        extra = inverse.extra * own
        variances += np.square(block.times(np.sqrt(extra))) - 2 * block.times(extra * means)
        variances += extra @ np.square(means)
    return variances


@quietly
def _terms(model: Model, source: Source, se_fit: bool) -> Any:
    """Each term's part of the linear predictor, centred on its mean in the fitted rows."""
    schema, coefficients = model.schema, model.solution.coefficients
    means = np.zeros(schema.width)
    if schema.formula.has_intercept:
        means = model.source.total(_column_sums) / model.source.rows
    belongs = np.zeros((schema.width, len(schema.terms)))
    for k, entry in enumerate(schema.terms):
        belongs[entry.columns, k] = 1.0
    parts, inverse = belongs * coefficients[:, None], model.solution.factorization
    dispersion = model.dispersion if se_fit else 1.0

    def visit(block: Block) -> Floats:
        values = block.times(parts) - means @ parts
        if not se_fit:
            return values
        errors = [
            np.sqrt(dispersion * _term_variances(inverse, own, means, block)) for own in belongs.T
        ]
        return np.column_stack([values, *errors])

    labels: Any = [entry.term.label for entry in schema.terms]
    if se_fit:
        labels = [(part, label) for part in ("fit", "se_fit") for label in labels]
    frame = source.per_row(visit, labels, inverse.root.shape[1] + len(labels))
    if isinstance(frame, pd.DataFrame):
        frame.attrs["constant"] = float(means @ coefficients)
    return frame
