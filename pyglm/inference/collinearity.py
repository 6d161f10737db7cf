"""Generalized variance inflation factors (Fox and Monette, 1992)."""

import numpy as np

from pyglm.arrays import Floats
from pyglm.errors import FitError, listing, warn
from pyglm.fitting.model import Model
from pyglm.linalg.qr import upper_triangle
from pyglm.rformat import Frame


def variance_inflation(model: Model) -> Frame:
    schema = model.schema
    if not model.solution.estimated.all():
        aliased = [schema.names[j] for j in np.flatnonzero(~model.solution.estimated)]
        raise FitError(f"{listing(aliased)} is aliased, so its inflation is infinite. Remove it.")
    if len(schema.terms) < 2:
        raise FitError("variance inflation compares terms, and the model has fewer than two.")
    first = int(schema.formula.has_intercept)
    if not first:
        warn("without an intercept, variance inflation factors may not be meaningful.")
    root = model.solution.factorization.full_root()[first:]
    root = root / np.sqrt(np.vecdot(root, root))[:, None]
    # Working from a root of the correlation matrix avoids squaring its condition number.
    inverse_root = np.linalg.inv(upper_triangle(root.T))

    def log_volume(rows: Floats) -> float:
        return 2 * float(np.log(np.abs(upper_triangle(rows.T).diagonal())).sum())

    spans = [slice(t.columns.start - first, t.columns.stop - first) for t in schema.terms]
    factors = np.exp([log_volume(root[span]) + log_volume(inverse_root[span]) for span in spans])
    df = np.array([len(entry.columns) for entry in schema.terms])
    columns = {"GVIF": factors, "Df": df, "GVIF^(1/(2*Df))": factors ** (0.5 / df)}
    return Frame(columns, [entry.term.label for entry in schema.terms])
