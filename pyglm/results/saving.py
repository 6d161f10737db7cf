"""A fit to a file with no rows in it, and back."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pyglm.blocks.source import quietly
from pyglm.errors import FitError, PyglmError
from pyglm.inference.sandwich import Vcov
from pyglm.results.means import Means
from pyglm.storage import container
from pyglm.storage.contents import CoefficientTable, Contents
from pyglm.storage.document import described


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path) or not str(path):
        shown = repr(path) if isinstance(path, str) else f"a {type(path).__name__}"
        raise PyglmError(f"path must name a file, as in 'claims.pyglm', not {shown}.")
    return Path(path).expanduser()


class Saving(Means):
    @quietly
    def save(self, path: str | os.PathLike[str], vcov: Vcov = None, cluster: Any = None) -> None:
        """Write the model, without its rows, to a file that every later `pyglm.load` opens.

        The file has one covariance: the usual one, or that of `vcov` and `cluster`.
        An existing file is replaced only once the new one is whole.
        """
        target, kind, model = as_path(path), self._type, self._model
        model.formula.refuse_python("save")
        if kind.keeps is None:
            raise FitError(
                f"the model {kind.name} does not say what a file keeps of it. Give its ModelType "
                "a `keeps`, as the manual's page on adding a model shows."
            )
        covariance, tests = self._covariance(vcov, cluster), self._tests
        table = CoefficientTable(*tests.coefficients(covariance), tests.coefficient_note)
        contents = Contents(model, self.call, covariance, table, self._reference)
        asked: Mapping[str, object] = {"vcov": vcov, "cluster": cluster}
        container.write(
            target, *container.packed(described(kind.name, kind.keeps, contents, asked))
        )
