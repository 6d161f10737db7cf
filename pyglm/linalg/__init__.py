"""From cross-products, or from a triangle of a QR decomposition, to a `Factorization`."""

from pyglm.linalg.aliasing import last_dependent
from pyglm.linalg.cholesky import cholesky, regular_part
from pyglm.linalg.factorization import Factorization
from pyglm.linalg.helpers import in_order, keeping_helpers
from pyglm.linalg.products import CrossProducts
from pyglm.linalg.qr import Triangle
from pyglm.linalg.threads import default_threads, has_small_kernels, one_blas_thread

__all__ = [
    "CrossProducts",
    "Factorization",
    "Triangle",
    "cholesky",
    "default_threads",
    "has_small_kernels",
    "in_order",
    "keeping_helpers",
    "last_dependent",
    "one_blas_thread",
    "regular_part",
]
