"""The pyglm side of a comparison."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyglm.errors import PyglmError
from pyglm.inference.tables import AnovaTable
from pyglm.models.glm.result import GLMResult
from pyglm.results.immutable import Immutable
from pyglm.testing.printed import NOISE, Expected, deviance_noise, squeezed

# nnet's search ends when the deviance changes by less than this share of itself.
_NNET_TOLERANCE = 1e-8
# MASS takes turns between theta and the coefficients, and leaves the last turn undone.
_MASS_SHORTFALL = 5e-7


class Fit:
    """One fit, of any kind, with its coefficients in a single list."""

    def __init__(self, result: Any) -> None:
        self.result = result
        self.is_multinomial = not isinstance(result, GLMResult)

    @property
    def glm(self) -> GLMResult:
        if not isinstance(self.result, GLMResult):
            raise PyglmError(
                "of a multinom fit, only the summary, the printed fit and coef() can be compared."
            )
        return self.result

    @cached_property
    def summary(self) -> Any:
        return self.result.summary()

    @cached_property
    def names(self) -> list[str]:
        """The columns of the design."""
        return [squeezed(name) for name in self.result.coefficients.axes[-1]]

    @cached_property
    def levels(self) -> list[str]:
        """The rows of a multinomial fit's coefficients, if R prints them as a matrix."""
        estimates = self.result.coefficients
        is_matrix = estimates.ndim == 2 and len(estimates) > 1
        return [squeezed(level) for level in estimates.index] if is_matrix else []

    @cached_property
    def _table(self) -> pd.DataFrame:
        errors = self.result.standard_errors
        labels = [cell_name(level, name) for level in self.levels for name in self.names]
        columns = {"estimate": np.ravel(self.result.coefficients), "error": np.ravel(errors)}
        return pd.DataFrame(columns, labels or self.names)

    @property
    def _shortfall(self) -> float:
        """In standard errors, how far from the maximum R stops where we do not take its steps."""
        if self.is_multinomial:
            return 3 * math.sqrt(_NNET_TOLERANCE * self.result.deviance)
        return _MASS_SHORTFALL if hasattr(self.result, "theta") else 0.0

    def estimates(self) -> list[tuple[str, Expected]]:
        scales = self._table["error"].fillna(0.0)
        return [
            (name, Expected(value, NOISE * scale, slack=self._shortfall * scale))
            for name, value, scale in zip(
                scales.index, self._table["estimate"], scales, strict=True
            )
        ]

    def errors(self) -> list[tuple[str, Expected]]:
        errors = self._table["error"]
        return [
            (name, Expected(error, slack=self._shortfall * error))
            for name, error in zip(errors.index, errors, strict=True)
        ]

    def ratios(self) -> list[tuple[str, Expected]]:
        ratios = self._table["estimate"] / self._table["error"]
        return [
            (
                name,
                Expected(
                    ratio, NOISE, slack=self._shortfall and self._shortfall * (1 + abs(ratio))
                ),
            )
            for name, ratio in zip(ratios.index, ratios, strict=True)
        ]

    @property
    def deviance_noise(self) -> float:
        return deviance_noise(float(np.fmax(self.glm.null_deviance, self.glm.dispersion)))


def cell_name(row: str, column: str) -> str:
    return f"{column} for {row}"


class Subject:
    """What the user gave: a fit, several fits, or a table of tests."""

    def __init__(self, given: object) -> None:
        self.table = given if isinstance(given, AnovaTable) else None
        results = [] if self.table else given if isinstance(given, list | tuple) else [given]
        if not self.table and not (results and all(isinstance(r, Immutable) for r in results)):
            raise PyglmError(
                "assert_matches_r needs a fit, a list of fits or an anova table, not "
                f"a {type(given).__name__}. The order is assert_matches_r(fit, text)."
            )
        self.fits = [Fit(result) for result in results]
        self._current = self.fits[-1] if self.fits else None

    @property
    def fit(self) -> Fit:
        """The one that R's last `Call:` named, or else the last."""
        if self._current is None:
            raise PyglmError("the text has more than a table of tests: pass the fit, not a table.")
        return self._current

    def follow(self, call: str) -> None:
        for fit in self.fits:
            if f"formula={fit.result.formula},".replace(" ", "") in call.replace(" ", ""):
                self._current = fit
