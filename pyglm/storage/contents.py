"""A model with what its result adds to it: what goes into a file, and comes out of one."""

from typing import Any, NamedTuple

import numpy as np

from pyglm.arrays import Floats
from pyglm.errors import FitError
from pyglm.inference.covariance import Covariance
from pyglm.inference.sandwich import Vcov, covariance_of
from pyglm.inference.tests import Tests
from pyglm.interface.model import Model
from pyglm.margins.reference import Reference
from pyglm.storage.model import StoredCovariance


class CoefficientTable(NamedTuple):
    """Stored whole, because some models test a coefficient by fitting again."""

    columns: list[str]
    values: Floats
    note: str


class Contents(NamedTuple):
    model: Model
    call: str
    covariance: Covariance
    table: CoefficientTable
    reference: Reference

    def covariance_for(self, vcov: Vcov, cluster: Any) -> Covariance:
        """The one that was saved, or a matrix. Any other would have to be estimated from rows."""
        saved = self.covariance
        assert isinstance(saved, StoredCovariance)
        if vcov is not None and np.ndim(vcov):
            return covariance_of(self.model, vcov, cluster)
        if isinstance(cluster, str | None) and (vcov, cluster) in (
            (None, None),
            (saved.vcov, saved.cluster),
        ):
            return saved
        raise FitError(
            f"a loaded model has no rows, and only the errors that it was saved with: "
            f"{saved.description or 'the usual ones'}. Leave out vcov= and cluster=, or give them "
            "to save()."
        )

    def answering(self, tests: Tests) -> Tests:
        """These tests, with the stored table for the stored covariance."""
        computed, table = tests.coefficients, self.table

        def coefficients(covariance: Covariance) -> tuple[list[str], Floats]:
            if covariance is not self.covariance:
                return computed(covariance)
            return list(table.columns), table.values.copy()

        vars(tests).update(coefficients=coefficients, coefficient_note=table.note)
        return tests
