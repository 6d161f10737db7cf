"""Opens a file that `save` wrote."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyglm.errors import PyglmError, listing, short_traceback
from pyglm.frames.fingerprints import detached
from pyglm.results.registry import MODELS
from pyglm.results.saving import as_path
from pyglm.storage import container
from pyglm.storage.document import rebuilt
from pyglm.storage.fields import TEXT, TEXTS
from pyglm.storage.model import Rowless


@short_traceback
def load(path: str | os.PathLike[str], env: Mapping[str, Any] | None = None) -> Any:
    """The model that `fit.save` wrote, in the class of that fit. Opening it runs no code.

    It predicts new data and reports its estimates, and refuses whatever needs the fitted rows.
    `env` supplies the functions that the formula took from the fit's `env`.
    """
    source = as_path(path)
    if not isinstance(env, Mapping | None):
        raise PyglmError(f"env must be a dict such as {{'f': f}}, not a {type(env).__name__}.")
    stored = container.read(source)
    with _damage_reported(source):
        document = container.unpacked(*stored)
        name, design = TEXT.read(document["model"]), document["design"]
        functions, values = TEXTS.read(design["functions"]), TEXTS.read(design["withheld"])
    if name not in MODELS or (keeps := MODELS[name].kind.keeps) is None:
        raise PyglmError(
            f"{source} holds a model named {name!r:.60}, which is not one of "
            f"{listing(sorted(MODELS), 30)}. Import the module that registers it, or upgrade pyglm."
        )
    env = env or {}
    lacking = [f"the function {n}" for n in functions if not callable(env.get(n))]
    lacking += [f"the values {n}" for n in values if n not in env or callable(env[n])]
    if lacking:
        example = ", ".join(f"{n!r}: ..." for n in (*functions, *values)[:5])
        raise PyglmError(
            f"the formula in {source} uses {listing(lacking)}, which a file does not hold. "
            f"Give what the fit was given, as in pyglm.load(path, env={{{example}}})."
        )
    with _damage_reported(source):
        contents = rebuilt(keeps, document, {n: detached(env[n]) for n in (*functions, *values)})
    fit = object.__new__(MODELS[name].result_type)
    vars(fit).update(
        _type=MODELS[name].kind,
        _call=Rowless({}),
        _model=contents.model,
        _reference=contents.reference,
        _stored=contents,
    )
    return fit


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    """For a file whose checksum is right, but which `save` did not write."""
    try:
        yield
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        container.refuse_damaged(path, cause[:300].rstrip("."))
