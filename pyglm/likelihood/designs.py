"""What the prior weights show of a design, before any likelihood is evaluated."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import Source
from pyglm.errors import FitError
from pyglm.likelihood.basis import DesignBasis
from pyglm.linalg import Factorization
from pyglm.optimize.least_squares import regress


class Design(NamedTuple):
    """Some columns of one design."""

    basis: DesignBasis
    factorization: Factorization
    constant: Floats
    """The coefficients that come nearest to a constant of 1."""

    @classmethod
    def of(cls, source: Source, columns: Bools, total_weight: float, centred: bool) -> "Design":
        """If `centred`, the basis keeps only the combinations whose mean is zero."""
        constant = regress(source, columns, _constant_response)
        if constant is None:
            raise overflow()
        found = constant.factorization
        basis = found.full_root() * math.sqrt(total_weight)
        if centred:
            basis = basis @ null_space((source.total(_column_sums) @ basis)[None])
        own = DesignBasis(basis, source.layout.centres, found.is_well_conditioned)
        return cls(own, found, constant.increment)

    @property
    def aliased_directions(self) -> Floats:
        """Columns that span the changes in coefficients which move no row."""
        found = self.factorization.null_space
        return np.empty((len(self.constant), 0)) if found is None else found


def _constant_response(block: Block) -> tuple[Floats, Floats]:
    weights = block.prior_weights()
    return weights, weights


def _column_sums(block: Block) -> Floats:
    return block.sums(block.prior_weights())


def overflow() -> FitError:
    return FitError("the sums of this model overflow. Rescale its extremely large values.")
