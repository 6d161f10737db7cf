"""The command line: `pyglm FORMULA DATA --family binomial`."""

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from pyglm.cli import console
from pyglm.cli.options import parse
from pyglm.errors import PyglmError

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line on `arguments`, or on those of the process. Returns the exit status.

    >>> main(["low ~ age", "birthwt", "--family", "binomial"])
    <BLANKLINE>
    Call:
    glm(formula = low ~ age, family = binomial, data = birthwt)
    ...
    0
    """
    try:
        try:
            _run(parse(arguments), owns_process=arguments is None)
        finally:
            sys.stdout.flush()  # --help leaves by SystemExit, with its text still in the buffer.
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python flushes again at exit, and would report the closed pipe then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if sys.flags.dev_mode and not isinstance(error, PyglmError):
            raise
        console.tell("error", console.described(error))
        return 2 if isinstance(error, console.UsageError) else 1
    return 0


def _run(options: Namespace, owns_process: bool) -> None:
    if options.list_datasets or options.describe:
        console.show(console.catalogue(options.describe))
        return
    if options.list_models:
        from pyglm.cli.fitting import catalogue

        console.show(catalogue())
        return
    # The libraries make many lasting objects. Searching them for garbage, as they load and
    # again at exit, takes longer than a small fit does.
    if owns_process:
        gc.disable()
    from pyglm.cli.command import run

    if owns_process:
        gc.freeze()
        gc.enable()
    run(options)
