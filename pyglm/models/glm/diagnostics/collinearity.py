"""Generalized variance inflation factors (Fox and Monette, 1992)."""

import numpy as np

from pyglm.arrays import Floats, Ints
from pyglm.blocks.source import quietly
from pyglm.errors import FitError, listing, warn
from pyglm.interface.model import Model
from pyglm.linalg import Factorization
from pyglm.linalg.qr import upper_triangle
from pyglm.rformat import Frame


@quietly
def variance_inflation(model: Model) -> Frame:
    schema = model.sample.schema
    if not model.parameters.estimated.all():
        aliased = [schema.names[j] for j in np.flatnonzero(~model.parameters.estimated)]
        raise FitError(f"{listing(aliased)} is aliased, so its inflation is infinite. Remove it.")
    labels = [term.label for term in schema.formula.terms]
    if len(labels) < 2:
        raise FitError("variance inflation compares terms, and the model has fewer than two.")
    if not schema.formula.has_intercept:
        warn("without an intercept, variance inflation factors may not be meaningful.")
    terms = np.full(schema.width, -1)
    for entry in schema.terms:
        terms[entry.columns] = labels.index(entry.term.label)
    factors = np.exp(_log_factors(model.bread, terms))
    df = np.bincount(terms[terms >= 0])
    columns = {"GVIF": factors, "Df": df, "GVIF^(1/(2*Df))": factors ** (0.5 / df)}
    return Frame(columns, labels)


def _log_determinant(root: Floats) -> float:
    """Of root @ root.T. Working from the root avoids squaring its condition number."""
    return 2 * float(np.log(np.abs(upper_triangle(root.T).diagonal())).sum())


def _log_factors(covariance: Factorization, terms: Ints) -> Floats:
    """log det(C[t, t]) + log det(inv(C)[t, t]) for each term t, where C omits the intercept.

    `terms` numbers each column's term. An eliminated factor's block of C is never written out:
    the other coefficients are conditioned on that factor's, and its determinant cancels.
    """
    extra = np.zeros(len(terms)) if covariance.extra is None else covariance.extra
    is_level = extra > 0
    is_ordinary = (terms >= 0) & ~is_level
    root = covariance.root[is_ordinary] / covariance.standard_errors()[is_ordinary, None]
    levels = covariance.root[is_level] / np.sqrt(extra[is_level, None])
    upper = upper_triangle(np.vstack([np.eye(root.shape[1]), levels]))
    conditional = np.linalg.solve(upper.T, root.T).T
    inverse_root = np.linalg.inv(upper_triangle(conditional.T))

    def log_factor(term: int) -> float:
        own = terms[is_ordinary] == term
        if term not in terms[is_level]:
            return _log_determinant(root[own]) + _log_determinant(inverse_root[own])
        parts = _log_determinant(conditional[own]) + _log_determinant(root[~own])
        return parts - _log_determinant(conditional)

    return np.array([log_factor(term) for term in range(terms.max() + 1)])
