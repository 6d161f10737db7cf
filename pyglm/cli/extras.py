"""The optional libraries."""

import importlib

from pyglm.errors import PyglmError


def require(module: str, extra: str, purpose: str) -> None:
    """Import a module, or say which extra brings it."""
    try:
        importlib.import_module(module)
    except ImportError:
        raise PyglmError(
            f"{purpose} needs {module.partition('.')[0]}. "
            f'In the clone of pyglm, run: pip install ".[{extra}]"'
        ) from None
