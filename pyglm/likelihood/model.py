"""The maximum-likelihood fit of a `RowLikelihood`."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from pyglm import limits
from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.parts import part_of
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import quietly, total_of_responses
from pyglm.errors import DataError, FitError, SeparationWarning, listing
from pyglm.interface.model import ByRow, Fault, Model, Refit, Separation
from pyglm.interface.parameters import Derivatives, Parameters, Predictors, spread
from pyglm.likelihood.basis import Basis, block_diagonal
from pyglm.likelihood.by_row import FittedRows
from pyglm.likelihood.designs import Design, overflow
from pyglm.likelihood.newton import BlockSums, Newton, row_sums
from pyglm.likelihood.rows import RowLikelihood
from pyglm.likelihood.separation import Divergence, find_separation, is_settled
from pyglm.optimize.control import Control
from pyglm.optimize.loop import Point, Rule, Run, State, Step, iterate
from pyglm.rformat import Frame

_MOST_STEPS = 100
_NEGLIGIBLE_MOVE = 1e-6
_TIE = 1e-6
"""Deviances that differ by less are taken to be those of one maximum."""


class LikelihoodModel(Model):
    """Newton's method with a line search, and the observed information for the covariance."""

    outcome: RowLikelihood

    @quietly
    def __init__(self, sample: Sample, likelihood: RowLikelihood, control: Control) -> None:
        self.sample, self.outcome, self.control = sample, likelihood, control
        self.description = self.assumptions = likelihood.description
        self.limits, self.residual_kinds = likelihood.limits, likelihood.residual_kinds
        self._schemas = spread(sample.schemas, len(likelihood.parts))
        self.predictors = Predictors.of([s.width for s in self._schemas], len(likelihood.extras))
        self._designs: dict[tuple[int, bytes], Design] = {}
        self._refuse_too_large()
        with self.source.exclusive():
            self.nobs, self.total_weight = total_of_responses(self.source, _rows_and_weight)
            if not self.nobs:
                raise DataError("no rows are left to fit: every weight or count is 0.")
            self._estimate()

    def on(self, sample: Sample) -> Self:
        return type(self)(sample, self.outcome, self.control)

    def _refuse_too_large(self) -> None:
        size = self.predictors.size
        problem = limits.shortfall(8.0 * size**2)
        if problem or size > limits.COLUMNS:
            raise DataError(
                f"a model of {size:,} parameters "
                f"{problem or f'has more than {limits.COLUMNS:,} coefficients'}. "
                "Merge classes or levels, or use fewer terms."
            )

    def _estimate(self) -> None:
        free = np.ones(self.predictors.size, bool)
        objective, run = self._highest(free, self.control.trace)
        self.converged, self.iterations = bool(run.converged), run.iterations
        self.deviance, self.log_lik = run.state.deviance, -run.state.deviance / 2
        is_known = run.solved_at is run.point
        step = run.step if is_known else objective.step(run.point, run.state) or run.step
        values = objective.parameters(run.point)
        self.divergence = None
        if self.converged and is_settled(self.source, objective.basis, step, self._mean_weight):
            values = values + objective.basis.matrix @ step.increment  # It doubles the digits.
        else:
            self.divergence = self.find_divergence(objective.basis, values)
        self._keep(objective.basis, values, step)

    def _keep(self, basis: Basis, values: Floats, step: Step) -> None:
        designs, extras = self._each_design(np.ones(len(values), bool)), self.predictors.extras
        masks = [design.factorization.estimated for design in designs]
        estimated = np.concatenate([*masks, np.ones(extras, bool)])
        null = block_diagonal([*(d.aliased_directions for d in designs), np.empty((extras, 0))])
        shown = slice(int(self._lacks_intercept), None)
        estimated[: shown.start] = False
        coefficients = slice(shown.start, self.predictors.first_extra)
        values = self._without_intercept(values)
        self.parameters = Parameters(self.names(), values, estimated, coefficients, shown)
        self.bread = step.factorization._replace(
            root=self._without_intercept(basis.matrix @ step.factorization.root),
            estimated=estimated,
            null_space=self._without_intercept(null) if null.size else None,
            is_well_conditioned=False,
        )
        self.df_residual = self.nobs - self.parameters.rank

    def names(self) -> list[str]:
        """Of the parameters: `count_x` and the like where there are several parts."""
        parts = self.outcome.parts
        prefixes = [f"{part}_" if len(parts) > 1 else "" for part in parts]
        pairs = zip(prefixes, self._schemas, strict=True)
        return [*(p + name for p, schema in pairs for name in schema.names), *self.outcome.extras]

    @property
    def _mean_weight(self) -> float:
        return float(self.total_weight / self.nobs)

    @property
    def _lacks_intercept(self) -> bool:
        """The design keeps its intercept, which decides how factors are coded and aliased."""
        has_column = self._schemas[0].formula.has_intercept
        return has_column and self.outcome.intercept_shift is not None

    def _without_intercept(self, parameters: Floats) -> Floats:
        """Parameters, or columns of them, with the same likelihood and an intercept of zero."""
        if not self._lacks_intercept:
            return parameters
        shift = np.zeros(len(parameters))
        shift[0], shift[self.predictors.first_extra :] = 1.0, self.outcome.intercept_shift
        return np.asarray(parameters - np.multiply.outer(shift, parameters[0]))

    def _each_design(self, free: Bools) -> list[Design]:
        """The `free` columns of each linear predictor. The last few are kept for reuse."""
        numbers = spread(range(len(self.sample.schemas)), len(self._schemas))
        # An intercept would move an extra that is being held.
        shifts = self._lacks_intercept and bool(free[self.predictors.first_extra :].all())
        designs = []
        for number, span in zip(numbers, self.predictors.spans, strict=True):
            columns, centred = free[span].copy(), shifts and number == 0
            columns[:1] |= centred
            if (key := (number, columns.tobytes())) not in self._designs:
                if len(self._designs) > 3 * len(numbers):
                    self._designs.clear()
                source = part_of(self.source, number)
                self._designs[key] = Design.of(source, columns, self.total_weight, centred)
            designs.append(self._designs[key])
        return designs

    def block_sums(self) -> BlockSums:
        """Override this for a likelihood that is not a sum over single rows."""
        return partial(row_sums, self.outcome)

    @cached_property
    def _constants(self) -> Floats:
        """The likelihood's starting value for each input, less the mean of its offset."""

        def average(function: Callable[[Floats], Floats]) -> Any:
            return (
                total_of_responses(self.source, partial(_weighted_sum, function))
                / self.total_weight
            )

        constants = np.array(self.outcome.start(average), float)
        if any(schema.formula.offsets for schema in self._schemas) or self.sample.request.offsets:
            offsets = self.source.total(partial(_offset_sums, self.predictors))
            constants[: len(offsets)] -= offsets / self.total_weight
        return constants

    def starts(self, free: Bools) -> list[Floats]:
        """Parameters to start from, which are zero where not free. The likeliest is used."""
        designs, constants = self._each_design(free), self._constants
        coefficients = [d.constant * value for d, value in zip(designs, constants, strict=False)]
        return [np.concatenate([*coefficients, constants[len(designs) :]])]

    def maximize(
        self, free: Bools, starts: list[Floats], trace: bool = False
    ) -> tuple[Newton, Run]:
        """Over the `free` parameters. The others keep their values in `starts`."""
        extras = np.eye(self.predictors.extras)[:, free[self.predictors.first_extra :]]
        basis = Basis(self.predictors, [d.basis for d in self._each_design(free)], extras)
        sums, point = self.block_sums(), Point(np.zeros(basis.size))
        objectives = [
            Newton(self.source, sums, basis, s, self.outcome.longest_step) for s in starts
        ]
        objective = objectives[0]
        if len(objectives) > 1:
            deviances = [candidate.evaluate(point, False).deviance for candidate in objectives]
            objective = objectives[int(np.argmin(np.nan_to_num(deviances, nan=np.inf)))]
        control = self.control
        most = control.maxit if control.stops_early else max(control.maxit, _MOST_STEPS)
        small = max(control.epsilon * self._mean_weight, 1e-15 * self.total_weight)
        # A step's length is the root mean square of its moves, so this bounds that of any row.
        negligible = _NEGLIGIBLE_MOVE**2 / self.nobs
        rule = Rule(most, 0.0, small, trace, negligible)
        run = iterate(objective, point, rule, self.first_state(objective))
        if run is None:
            raise overflow()
        return objective, run

    def first_state(self, objective: Newton) -> State:
        """Override this where the sums at the start are known already."""
        return objective.evaluate(Point(np.zeros(objective.basis.size)), True)

    def restarts(self, free: Bools, objective: Newton, run: Run) -> Iterable[Floats]:
        """Where the likelihood is not concave: starts that may lead higher than the first run."""
        return ()

    def _highest(self, free: Bools, trace: bool = False) -> tuple[Newton, Run]:
        best = self.maximize(free, self.starts(free), trace)
        for start in () if self.control.stops_early else self.restarts(free, *best):
            with suppress(FitError):  # The likelihood need not be finite at every start.
                found = self.maximize(free, [start], trace)
                if found[1].state.deviance < best[1].state.deviance - _TIE * self._mean_weight:
                    best = found
        return best

    def _refit(self, objective: Newton, run: Run) -> Refit:
        values = self._without_intercept(objective.parameters(run.point))
        return Refit(run.state.deviance, objective.basis.size, values, run.converged)

    @quietly
    def restricted(self, free: Bools, near: Floats | None = None) -> Refit:
        return self._refit(*self._highest(free))

    @quietly
    def profiled(self, free: Bools, start: Floats, previous: Floats) -> Refit:
        return self._refit(*self.maximize(free, [start, np.where(free, previous, start)]))

    def find_divergence(self, basis: Basis, values: Floats) -> Divergence | None:
        if not basis.size or not self.source.total(partial(_has_margins, self.outcome), 1):
            return None
        return find_separation(self.source, self.outcome, basis, values, self.converged)

    @cached_property
    def divergent_directions(self) -> Floats | None:
        return self._without_intercept(self.divergence.directions) if self.divergence else None

    @cached_property
    def separation(self) -> Separation | None:
        if self.divergence is None or self.divergent_directions is None:
            return None
        free = np.ones(self.predictors.size, bool)
        lengths = [np.linalg.norm(d.basis.columns, axis=1) for d in self._each_design(free)]
        typical = np.concatenate([*lengths, np.ones(self.predictors.extras)])
        moved = np.linalg.norm(self.divergent_directions, axis=1) > 1e-7 * typical
        names = [self.parameters.names[j] for j in np.flatnonzero(moved)]
        perfect = self.divergence.perfect_rows
        return Separation(names, perfect, perfect == self.nobs)

    def is_unbounded(self, position: int, sign: float) -> bool:
        if not self.divergence or not self.separation:
            return False
        if self.parameters.names[position] not in self.separation.coefficients:
            return False
        moves = self._without_intercept(self.divergence.moves)[position]
        return self.divergence.cone.can_raise(sign * moves)

    def explained(self, separation: Separation, rows: int) -> tuple[str, str]:
        """The cause of a separation that involves this many rows, and its remedy."""
        return (
            f"{'Complete' if separation.complete else 'Partial'} separation: the predictors "
            f"rule out an outcome with certainty in {rows:,} row(s)",
            "Merge or drop the classes or levels concerned, or use fewer terms.",
        )

    @property
    def faults(self) -> list[Fault]:
        if not self.divergence or not self.separation:
            return super().faults
        cause, remedy = self.explained(self.separation, self.divergence.narrowed_rows)
        message = (
            f"{cause}, so there is no finite estimate for "
            f"{listing(self.separation.coefficients, 30)}. The values and standard errors shown "
            f"for those mean nothing. {remedy}"
        )
        return [Fault(message, SeparationWarning), *super().faults]

    @property
    def _rows(self) -> FittedRows:
        return FittedRows(self.outcome, self.predictors, self.parameters.values)

    def scores(self) -> Callable[[Block], Derivatives]:
        return self._rows.scores

    def residuals(self, kind: str) -> ByRow:
        return partial(self._rows.residuals, kind)

    def simulate(self, rng: np.random.Generator, count: int) -> Frame:
        return self._rows.simulate(self.source, rng, count)


def _rows_and_weight(block: Block) -> tuple[int, float]:
    weights = block.prior_weights()
    return int(np.count_nonzero(weights)), float(weights.sum())


def _weighted_sum(function: Callable[[Floats], Floats], block: Block) -> Floats:
    block = block.weighted()
    return function(block.y) @ block.prior_weights()


def _offset_sums(predictors: Predictors, block: Block) -> Floats:
    weights = block.prior_weights()
    offsets = [design.offset for design in predictors.designs(block)]
    return np.array([0.0 if offset is None else offset @ weights for offset in offsets])


def _has_margins(likelihood: RowLikelihood, block: Block) -> bool:
    return likelihood.margins(block.y[:1]) is not None
