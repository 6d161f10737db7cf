"""A progress bar for long work."""

import sys
from typing import Any

_PATIENCE = 1.0


def progress(total: int, unit: str) -> Any:
    """It appears after a second, in a terminal or a notebook but never in a file or a pipe."""
    from tqdm import tqdm

    hidden = False if "ipykernel" in sys.modules else None
    return tqdm(
        total=total, unit=f" {unit}", unit_scale=True, delay=_PATIENCE, leave=False, disable=hidden
    )
