"""R's glm() for Python: R's formulas, R's numbers and R's summary.

>>> from pyglm import glm, binomial, datasets
>>> fit = glm("low ~ age", datasets.load("birthwt"), family=binomial)
>>> round(fit.aic, 2)
235.91
"""

import importlib.util
import opcode
import sys
from typing import TYPE_CHECKING, Any

from pyglm.version import __version__ as __version__

if TYPE_CHECKING:
    from pyglm import datasets as datasets
    from pyglm import extend as extend
    from pyglm import sklearn as sklearn
    from pyglm import teaching as teaching
    from pyglm import testing as testing
    from pyglm.api import *  # noqa: F403

_SUBMODULES = ("datasets", "extend", "teaching", "testing")


# Names load on first use, so that `pyglm --help` need not wait for pandas.
def _load(name: str) -> Any:
    if name in (*_SUBMODULES, "sklearn"):  # scikit-learn is optional, so `import *` leaves it out.
        return importlib.import_module(f"pyglm.{name}")
    if name == "__all__":
        return [*importlib.import_module("pyglm.api").__all__, *_SUBMODULES]
    if not name.startswith("_") and importlib.util.find_spec(f"pyglm.{name}") is None:
        api = importlib.import_module("pyglm.api")
        vars(api.glm).update(nb=api.glm_nb, control=api.glm_control)  # R's glm.nb, glm.control
        if name in api.__all__:
            globals()[name] = getattr(api, name)
            return globals()[name]
        guesses = importlib.import_module("pyglm.results.guesses")
        hint = guesses.hint_for_package(name, _load("__all__"))
        # `from pyglm import name` would replace an AttributeError, and lose the hint with it.
        asker = sys._getframe(1)
        if asker.f_code.co_code[asker.f_lasti] == opcode.opmap["IMPORT_FROM"]:
            raise ImportError(f"cannot import name {name!r} from 'pyglm'.{hint}", name="pyglm")
        raise AttributeError(f"module 'pyglm' has no attribute {name!r}.{hint}", obj=api)
    raise AttributeError(f"module 'pyglm' has no attribute {name!r}")


if not TYPE_CHECKING:
    __getattr__ = _load


def __dir__() -> list[str]:
    return [*_load("__all__"), "__version__"]
