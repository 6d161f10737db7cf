"""Runs the command line in this process."""

import contextlib
import io
import json
from typing import NamedTuple

from pyglm.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    return Outcome(status, out.getvalue(), err.getvalue())


def refuse_token(token):
    raise AssertionError(f"{token} is not JSON")


def as_json(*arguments):
    outcome = run(*arguments, "--format", "json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out, parse_constant=refuse_token)


def estimates(*arguments):
    return {row["term"]: row["estimate"] for row in as_json(*arguments)["coefficients"]}


def failure(*arguments):
    """The message of a run that must fail with one line and no output."""
    outcome = run(*arguments)
    assert outcome.status != 0 and outcome.out == ""
    assert outcome.err.startswith("pyglm: error: ") and outcome.err.count("\n") == 1
    return outcome.err
