"""R's glm() for Python: R's formulas, R's numbers and R's summary.

>>> from pyglm import glm, binomial, datasets
>>> fit = glm("low ~ age", datasets.load("birthwt"), family=binomial)
>>> round(fit.aic, 2)
235.91
"""

import importlib.util
from typing import TYPE_CHECKING, Any

from pyglm.version import __version__ as __version__

if TYPE_CHECKING:
    from pyglm import datasets as datasets
    from pyglm import extend as extend
    from pyglm import teaching as teaching
    from pyglm import testing as testing
    from pyglm.api import *  # noqa: F403

_SUBMODULES = ("datasets", "extend", "teaching", "testing")


# Names load on first use, so that `pyglm --help` need not wait for pandas.
def _load(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"pyglm.{name}")
    if name == "__all__":
        return [*importlib.import_module("pyglm.api").__all__, *_SUBMODULES]
    if not name.startswith("_") and importlib.util.find_spec(f"pyglm.{name}") is None:
        api = importlib.import_module("pyglm.api")
        if name in api.__all__:
            globals()[name] = getattr(api, name)
            return globals()[name]
    raise AttributeError(f"module 'pyglm' has no attribute {name!r}")


if not TYPE_CHECKING:
    __getattr__ = _load


def __dir__() -> list[str]:
    return [*_load("__all__"), "__version__"]
