"""A design with known coefficients, from which responses are drawn."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyglm.arrays import Floats
from pyglm.blocks.responses import family_response
from pyglm.blocks.sample import Sample, draw_sample
from pyglm.blocks.source import quietly
from pyglm.blocks.whole_rows import collected, not_in_memory
from pyglm.design.formula import FormulaLike
from pyglm.errors import DataError, short_traceback
from pyglm.families import FamilyLike, as_family, binomial
from pyglm.frames.tables import is_dask
from pyglm.frames.vectors import Vector
from pyglm.inference.simulation import random_generator
from pyglm.interface.call import starting_values
from pyglm.models.glm.simulation import distribution_of, draw_responses, trials_of
from pyglm.rformat import Frame
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Name, Node
from pyglm.teaching.arguments import call_of, checked_dispersion


def _drawn_columns(response: Node) -> list[str]:
    """The one column of the response, or those of cbind(s, f), or the first of cbind(s, n - s)."""
    if isinstance(response, Name):
        return [response.name]
    if response.label.startswith("cbind(") and len(response.children) == 2:
        first, second = response.children
        if isinstance(first, Name) and isinstance(second, Name):
            return [first.name, second.name]
        if isinstance(first, Name) and second.label.endswith(f" - {first.label}"):
            return [first.name]
    raise response.error(
        "a response to be drawn must be a column's name, cbind(successes, failures) or "
        "cbind(successes, trials - successes)"
    )


def _with_numbers(scope: Scope, columns: Mapping[str, Floats]) -> Scope:
    vectors = {name: Vector("number", values, per_row=True) for name, values in columns.items()}
    return scope.with_columns(vectors)


class Population:
    """The true model: a design, a family and known coefficients."""

    def __init__(
        self,
        formula: FormulaLike,
        data: Any,
        family: FamilyLike,
        coefficients: Any,
        dispersion: float,
        options: Mapping[str, Any],
    ) -> None:
        if is_dask(data):
            raise not_in_memory("drawing responses")
        self.family = as_family(family)
        distribution_of(self.family)
        self.dispersion = checked_dispersion(self.family, dispersion)
        call = call_of("a teaching function", formula, data, options)
        response = call.formula.main.response
        self._columns = _drawn_columns(response) if response else []
        self._is_counts = not isinstance(response, Name)
        if len(self._columns) == 2 and not set(self._columns) <= set(call.scope.table.names):
            raise DataError(
                "cbind(successes, failures) gives the numbers of trials only if the data has both "
                "columns. With a column n of trials, write cbind(successes, n - successes)."
            )
        if len(self._columns) == 1:
            # A valid stand-in, whatever the data holds. A pair of columns gives the trials.
            stand_in = np.full(call.scope.rows, 0.0 if self._is_counts else 1.0)
            call = replace(call, scope=_with_numbers(call.scope, {self._columns[0]: stand_in}))
        self.sample = call.sample(partial(family_response, self.family))
        self.coefficients = starting_values(coefficients, self.sample.schema.names, "coefficients")
        self._rows = self.sample.recipe.selection.rows(self.sample.scope)
        self._trials = collected(self.sample.source, trials_of)
        self._means = self._valid_means()

    def _valid_means(self) -> Floats:
        eta = collected(self.sample.source, lambda block: block.predictor(self.coefficients))
        means, (low, high) = self.family.link.inverse(eta), self.family.predictors
        is_valid = (low < eta) & (eta < high) & np.isfinite(means)
        if not is_valid.all():
            first = int(is_valid.argmin())
            row = self.sample.scope.table.row(self._rows.position(first))
            raise DataError(
                f"these coefficients give the linear predictor {eta[first]:g} in {row}, which is "
                f"no valid mean for {self.family.r_call}. Choose others, or another link."
            )
        return means

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """A row for each sample, with the response as it is fitted."""
        return draw_responses(self.family, rng, self._means, self._trials, self.dispersion, count)

    def columns(self, y: Floats) -> dict[str, Floats]:
        """One sample as columns of the data, NaN in the rows not used."""
        first = np.rint(y * self._trials) if self._is_counts else y
        whole = np.full((2, self.sample.scope.rows), np.nan)
        whole[:, slice(None) if self._rows.used is None else self._rows.used] = (
            first,
            self._trials - first,
        )
        return dict(zip(self._columns, whole, strict=False))

    def sample_with(self, y: Floats) -> Sample:
        return draw_sample(_with_numbers(self.sample.scope, self.columns(y)), self.sample.request)


@short_traceback
@quietly
def simulate(
    formula: FormulaLike,
    data: Any,
    family: FamilyLike = binomial,
    *,
    coefficients: Any,
    dispersion: float = 1.0,
    seed: Any = None,
    **options: Any,
) -> Frame:
    """A copy of the data with a response drawn from the model. It need not have one yet.

    `dispersion` is the Gaussian variance, or its like in the Gamma and inverse Gaussian families.
    Binomial `weights` are numbers of trials. `seed` is a number or a NumPy Generator.

    >>> simulate("y ~ x", {"x": [0, 100]}, coefficients=[-50, 1], seed=1)
         x  y
    0    0  0
    1  100  1
    """
    population = Population(formula, data, family, coefficients, dispersion, options)
    frame = population.sample.scope.table.to_pandas()
    is_discrete = not distribution_of(population.family).has_scale
    for name, values in population.columns(population.draw(random_generator(seed), 1)[0]).items():
        frame[name] = values.astype(np.int64) if is_discrete and (values % 1 == 0).all() else values
    return Frame(frame)
