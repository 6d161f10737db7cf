"""From cross-products, or from a triangle of a QR decomposition, to a `Factorization`."""

from pyglm.linalg.cholesky import cholesky, dependent_columns
from pyglm.linalg.factorization import Factorization
from pyglm.linalg.products import CrossProducts
from pyglm.linalg.qr import Triangle
from pyglm.linalg.threads import one_blas_thread

__all__ = [
    "CrossProducts",
    "Factorization",
    "Triangle",
    "cholesky",
    "dependent_columns",
    "one_blas_thread",
]
