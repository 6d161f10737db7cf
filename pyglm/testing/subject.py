"""The pyglm side of a comparison."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from pyglm.arrays import Floats
from pyglm.errors import PyglmError
from pyglm.inference.tables import AnovaTable
from pyglm.results.result import Result
from pyglm.results.summary import Summary
from pyglm.testing.commands import errors_in, is_robust
from pyglm.testing.paste import Paste
from pyglm.testing.printed import NOISE, Expected, deviance_noise, squeezed

Entries = list[tuple[str, Expected]]


class Fit:
    """One fit, with the `vcov=` and `cluster=` under which R's output was made."""

    def __init__(self, result: Result, errors: Mapping[str, Any] | None = None) -> None:
        self.result, self.model, self.robust = result, result._model, dict(errors or {})
        self.shortfall: float = result._type.r_shortfall(self.model)
        self.classes = self.model.outcome.classes
        self.parameters = [squeezed(name) for name in self.model.parameters.names]
        # The coefficients are a vector, or a matrix with a row for each of `levels`.
        coefficients: Any = result.coefficients
        *rows, columns = coefficients.axes
        self.names = [squeezed(name) for name in columns]
        self.levels = [squeezed(level) for axis in rows if len(axis) > 1 for level in axis]

    @cached_property
    def summary(self) -> Summary:
        return self.result.summary(**self.robust)

    @cached_property
    def tests(self) -> Floats:
        """Each parameter's estimate, standard error, statistic and p-value."""
        covariance = self.result._covariance(self.robust.get("vcov"), self.robust.get("cluster"))
        return self.result._tests.coefficients(covariance)[1]

    @cached_property
    def printed(self) -> Paste:
        return Paste(f"{self.result!r}\n{self.summary}")

    def slack(self, value: float) -> float:
        """For a statistic whose own standard error is not known. A tiny one is a p-value."""
        return self.shortfall * min(100 * abs(value), 1 + abs(value), 10)

    def _entries(self, column: int, noise: Floats | float, slack: Floats) -> Entries:
        values, noise = self.tests[:, column], np.broadcast_to(noise, len(slack))
        slack = np.nan_to_num(self.shortfall * slack, posinf=0)
        return [
            (name, Expected(values[j], noise[j], slack=slack[j]))
            for j, name in enumerate(self.parameters)
        ]

    def estimates(self) -> Entries:
        errors = np.nan_to_num(self.model.standard_errors)
        return self._entries(0, NOISE * errors, errors)

    def errors(self) -> Entries:
        """survival prints 0 as the error of a coefficient that it cannot estimate."""
        entries = self._entries(1, 0.0, self.tests[:, 1])
        return [(n, e._replace(rounded=[0.0]) if np.isnan(e.value) else e) for n, e in entries]

    def ratios(self) -> Entries:
        return self._entries(2, NOISE, 1 + abs(self.tests[:, 2]))

    def p_values(self) -> Entries:
        return self._entries(3, 0.0, self.tests[:, 3] * (1 + abs(self.tests[:, 2])) ** 2)

    def shown(self, entries: Entries, printed: list[tuple[str, str]]) -> Entries:
        """The coefficients, and such other parameters as R printed. A matrix's are its cells."""
        named = {name for name, _ in printed}
        if self.levels and named.isdisjoint(self.parameters):
            cells = [cell_name(level, name) for level in self.levels for name in self.names]
            return [(cell, entry) for cell, (_, entry) in zip(cells, entries, strict=True)]
        wanted = range(len(entries))[self.model.parameters.coefficients]
        return [entry for j, entry in enumerate(entries) if j in wanted or entry[0] in named]

    def total(self, value: float) -> Expected:
        """A deviance or the like. Near the maximum it moves by the square of the distance."""
        scale = max(abs(value) for value in self._held if np.isfinite(value))
        return Expected(value, deviance_noise(scale), slack=self.shortfall**2)

    @cached_property
    def _held(self) -> list[float]:
        return list(_numbers_in([v for k, v in vars(self.summary).items() if k != "parameters"]))

    @cached_property
    def numbers(self) -> list[Expected]:
        """All that the printed forms may show, unrounded."""
        model, estimates = self.model, self.estimates()
        entries = [*estimates, *exponentiated(estimates), *self.errors(), *self.ratios()]
        known = [Expected(value, slack=self.slack(value)) for value in self._held]
        known += [entry for _, entry in entries + self.p_values()]
        known += map(self.total, (model.deviance, model.log_lik, model.aic, model.bic))
        known.append(self.total(2 * model.log_lik))
        return list({(entry.value, *entry.rounded): entry for entry in known}.values())


def _numbers_in(held: object) -> Iterator[float]:
    if isinstance(held, np.ndarray):
        held = held.ravel().tolist()
    if isinstance(held, list | tuple):
        for entry in held:
            yield from _numbers_in(entry)
    elif isinstance(held, float | int):
        yield float(held)


def exponentiated(entries: Entries) -> Entries:
    ratios = np.exp([entry.value for _, entry in entries])
    return [
        (name, Expected(ratio, slack=entry.slack and entry.slack * ratio))
        for (name, entry), ratio in zip(entries, ratios, strict=True)
    ]


def cell_name(row: str, column: str) -> str:
    return f"{column} for {row}"


class Subject:
    """What the user gave: a fit, several fits, or a table of tests."""

    def __init__(self, given: object, errors: Mapping[str, Any], newdata: Any) -> None:
        self.table = given if isinstance(given, AnovaTable) else None
        results = [] if self.table else given if isinstance(given, list | tuple) else [given]
        if not self.table and not (results and all(isinstance(r, Result) for r in results)):
            raise PyglmError(
                "assert_matches_r needs a fit, a list of fits or an anova table, not "
                f"a {type(given).__name__}. The order is assert_matches_r(fit, text)."
            )
        self.fits = [Fit(result) for result in results if isinstance(result, Result)]
        self.newdata, self.shortfall = newdata, max((f.shortfall for f in self.fits), default=0.0)
        self.given_errors = {name: value for name, value in errors.items() if value is not None}
        self._current = self.fits[-1] if self.fits else None
        self._robust: Fit | None = None

    @property
    def fit(self) -> Fit:
        """The one that R's last `Call:` named, or else the last."""
        if self._current is None:
            raise PyglmError("the text has more than a table of tests: pass the fit, not a table.")
        return self._robust or self._current

    def follow(self, call: str) -> None:
        self._robust = None
        for fit in self.fits:
            if f"formula={fit.result.formula},".replace(" ", "") in call.replace(" ", ""):
                self._current = fit

    def use(self, errors: Mapping[str, Any]) -> None:
        """The covariance of the outputs that follow."""
        self._robust = Fit(self._current.result, errors) if errors and self._current else None

    def heed(self, command: str) -> None:
        """Takes the covariance from a command. One that the caller gave stands in for it."""
        self.use({})
        if is_robust(command):
            self.use(self.given_errors or errors_in(command))
