"""The settings of the iteration."""

import math
import numbers
from dataclasses import dataclass, fields

from pyglm.errors import PyglmError

DEFAULT_MAXIT = 25


@dataclass(frozen=True)
class Control:
    epsilon: float = 1e-8
    maxit: int = DEFAULT_MAXIT
    trace: bool = False
    threads: int | None = None
    block_rows: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.epsilon, numbers.Real) or not 0 < self.epsilon < math.inf:
            raise PyglmError(f"epsilon must be a positive number, not {self.epsilon!r}.")
        for name in ("maxit", "threads", "block_rows"):
            value = getattr(self, name)
            if value is None and name != "maxit":
                continue
            if not isinstance(value, numbers.Real) or not value >= 1 or value % 1 != 0:
                raise PyglmError(f"{name} must be a whole number of 1 or more, not {value!r}.")
            object.__setattr__(self, name, int(value))

    @property
    def stops_early(self) -> bool:
        """Whether the caller asked for fewer steps than the default, and so wants that iterate."""
        return self.maxit < DEFAULT_MAXIT


DEFAULT_CONTROL = Control()


def glm_control(
    epsilon: float = 1e-8,
    maxit: int = DEFAULT_MAXIT,
    trace: bool = False,
    *,
    threads: int | None = None,
    block_rows: int | None = None,
) -> Control:
    """Settings for `glm`: R's three, and how large data is shared among threads.

    Iteration stops when the deviance changes by less than `epsilon` of itself. Where R's
    iteration has not converged after `maxit` steps a safer one takes over, unless `maxit` is
    below 25, which asks for an early stop. `threads` defaults to one a core, within a container's
    CPU quota and `OMP_NUM_THREADS`.

    >>> glm_control(maxit=50).maxit
    50
    """
    return Control(epsilon, maxit, trace, threads, block_rows)


def as_control(control: object) -> Control:
    """From `glm_control(...)` or, like R's list, a dict of its arguments."""
    if control is None or isinstance(control, Control):
        return control or DEFAULT_CONTROL
    if isinstance(control, dict) and set(control) <= {field.name for field in fields(Control)}:
        return Control(**control)
    raise PyglmError(f"control must be glm_control(epsilon=, maxit=, trace=), not {control!r}.")
