"""The conditional logit model: the fit to its sets, and what that says of its rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.keys import row_keys
from pyglm.blocks.recipe import Recipe
from pyglm.blocks.responses import Response, family_response
from pyglm.blocks.sample import Sample
from pyglm.blocks.source import MemorySource, quietly
from pyglm.design.schema import LevelSurvey, Variable
from pyglm.errors import DataError, FitError, SeparationWarning, listing
from pyglm.families import binomial
from pyglm.interface.model import ByRow, Fault, Model, Refit
from pyglm.interface.parameters import Derivatives, Inputs
from pyglm.likelihood.basis import Basis, DesignBasis
from pyglm.likelihood.designs import Design
from pyglm.likelihood.model import LikelihoodModel
from pyglm.likelihood.newton import BlockSums, Newton, inverse_of
from pyglm.likelihood.rows import Average, RowLikelihood
from pyglm.likelihood.separation import Divergence, find_separation
from pyglm.linalg import CrossProducts, cholesky
from pyglm.models.clogit.concordance import concordance
from pyglm.models.clogit.differences import Differences, Pairs
from pyglm.models.clogit.likelihood import case_probabilities, draw_cases, set_sums
from pyglm.models.clogit.sets import Sets, Table
from pyglm.optimize.control import Control
from pyglm.optimize.least_squares import MOST_INFLATION, with_empty
from pyglm.optimize.loop import Point, State
from pyglm.rformat import Frame
from pyglm.rlang.evaluator import per_row
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Node


class CaseResponse(NamedTuple):
    variable: Variable
    success: str | None

    def read(self, values: Floats, weights: Floats | None, row: Callable[[int], str]) -> Response:
        y, label = values.astype(np.float64), self.variable.node.label
        if (wrong := (y != 0) & (y != 1)).any():
            first = int(wrong.argmax())
            raise DataError(
                f"the response {label} is {y[first]:g} in {row(first)}, but clogit needs 1 for a "
                f"case and 0 for a control. Say which are the cases, as in {label} == {y[first]:g}."
            )
        return Response(y, None)


def case_response(node: Node, scope: Scope, survey: LevelSurvey) -> CaseResponse:
    vector = per_row(node, scope)
    if vector.data.ndim == 2 or (vector.is_coded and len(list(survey(node))) > 2):
        raise DataError(
            f"the response {node.label} must say of each row whether it is a case or a control. "
            "Give one column of 0 and 1, or a condition such as status == 'case'."
        )
    variable, _, success = family_response(binomial(), node, scope, survey)
    if variable.levels and len(variable.levels) > 2:
        raise DataError(f"the response {node.label} is the same in every row used: widen the data.")
    return CaseResponse(variable, success)


class RelativeOdds(RowLikelihood):
    """Each set has an intercept that is never estimated, so only differences mean anything."""

    description = "conditional logit"
    links = ("logit",)
    kinds = ("link", "risk")
    longest_step = 5.0

    def require(self, kind: str) -> None:
        if kind == "response":
            self.mean(())
        if kind == "lp":
            raise FitError(
                'survival\'s "lp" is centred within each set. Use type="link", which is not: '
                "link - link.groupby(sets).transform('mean') gives R's values."
            )
        super().require(kind)

    def mean(self, inputs: Inputs) -> NoReturn:
        raise FitError(
            "a conditional logit has no absolute probabilities, since each set's own level is "
            "not estimated. Use odds_ratios() or effect(), predict(type='risk') for relative "
            "odds, or fitted_values for the probabilities within the sets."
        )

    mean_gradient = mean

    def predict(self, kind: str, inputs: Inputs) -> Sequence[Floats]:
        return [np.exp(inputs[0])] if kind == "risk" else super().predict(kind, inputs)

    def gradient(self, kind: str, inputs: Inputs) -> Sequence[Derivatives]:
        return [[np.exp(inputs[0])]] if kind == "risk" else super().gradient(kind, inputs)

    def range_of(self, kind: str) -> tuple[float, float] | None:
        return (0, np.inf) if kind == "risk" else None

    def start(self, average: Average) -> Sequence[float]:
        return [0.0]

    def rows(self, y: Floats, inputs: Inputs) -> NoReturn:
        raise FitError("a conditional likelihood has a term for each set, and none for a row.")

    def margins(self, y: Floats) -> Floats:
        """Of a case less a control."""
        return np.ones((1, 1, len(y)))


class _Counts(NamedTuple):
    cases: int
    sets: int
    dropped_sets: int
    dropped_rows: int
    pairs: int
    information: float
    """What a column with a variance of 1 in each set has, where all the odds are equal."""


def _census(is_local: bool, block: Block) -> tuple[list[Any], _Counts]:
    """Also the tables of data in memory, or else the keys of a partition's sets."""
    assert block.extra is not None
    sets = order, starts, sizes, cases = Sets.of(block)
    pairs = cases * (sizes - cases)
    counts = cases, pairs > 0, pairs == 0, sizes[pairs == 0], pairs, pairs / sizes
    found = list(sets.tables(block.layout.width)) if is_local else [block.extra[order[starts]]]
    return found, _Counts(*(count.sum().item() for count in counts))


class _SetModel(LikelihoodModel):
    """The fit to the differences within sets, in which the intercept is zero."""

    def __init__(self, sample: Sample, differences: Any, control: Control, counts: _Counts) -> None:
        self.differences, self._counts = differences, counts
        super().__init__(sample, RelativeOdds(), control)

    def _estimate(self) -> None:
        """The rows were counted as they are stored, which saves writing them out."""
        self.sample = replace(self.sample, source=self.differences)
        super()._estimate()

    def block_sums(self) -> BlockSums:
        return set_sums

    def objective(self, design: DesignBasis) -> Newton:
        basis = Basis(self.predictors, [design], np.empty((0, 0)))
        return Newton(self.source, set_sums, basis, np.zeros(self.predictors.size))

    @cached_property
    def _at_zero(self) -> State:
        """On the design's own columns. Every submodel starts here, and reads its design from it."""
        own = self.objective(DesignBasis(np.eye(self.predictors.size), None, True))
        return own.evaluate(Point(own.origin), True)

    def first_state(self, objective: Newton) -> State:
        basis = objective.basis
        if objective.origin.any() or not basis.designs[0].is_well_conditioned:
            return super().first_state(objective)
        known, matrix = self._at_zero, basis.matrix
        assert known.score is not None
        information = matrix.T @ known.information @ matrix
        return known._replace(score=known.score @ matrix, information=information)

    @cached_property
    def is_constant(self) -> Bools:
        """Which columns are the same throughout each set."""
        found: Bools = ~(self._at_zero.information.diagonal() > 0)
        if found[1:].any():  # Squares may also have underflowed or overflowed.
            found[self.source.layout.dense_columns] &= ~self.source.total(_varies)
        return found

    def _each_design(self, free: Bools) -> list[Design]:
        columns = np.arange(len(free))
        free, empty = free & (columns > 0), free & (columns > 0) & self.is_constant
        products = CrossProducts(len(free), columns, self._at_zero.information)
        found = cholesky(products.select(free & ~empty), MOST_INFLATION)
        if found is None or self.sample.request.offsets:  # An offset may hide some rows.
            return super()._each_design(free)
        # The mean square of a difference is twice the variance.
        basis = DesignBasis(found.root * math.sqrt(self._counts.information / 2), None, True)
        if empty.any():
            found = found._replace(null_space=with_empty(found, free, empty))
        return [Design(basis, found, np.zeros(len(free)))]

    def starts(self, free: Bools) -> list[Floats]:
        return [np.zeros(len(free))]

    def find_divergence(self, basis: Basis, values: Floats) -> Divergence | None:
        if not basis.size:
            return None
        pairs: Any = Pairs(self.differences, self._counts.pairs)
        return find_separation(pairs, self.outcome, basis, values, self.converged)


def _varies(block: Block) -> Bools:
    return np.asarray(block.dense.any(axis=1))


def _residuals(values: Floats, block: Block) -> Floats:
    return block.y - case_probabilities(values, block)


def _response_as_score(block: Block) -> Derivatives:
    return [block.y]


@dataclass(frozen=True, eq=False)
class _ResidualRecipe(Recipe):
    """Blocks with the residuals as `y` and clusters as `extra`, which may then be split freely."""

    strata: tuple[Node, ...] = ()
    values: Any = None
    reads_extra = True

    @quietly
    def build(self, scope: Scope) -> MemorySource:
        source, scope = super().build(scope), scope.forked()
        (block,) = source.blocks
        assert block.extra is not None
        sets = block._replace(extra=row_keys(self.strata, scope, self.selection.rows(scope)))
        order, starts, sizes, cases = Sets.of(sets)
        if (block.extra[order] != np.repeat(block.extra[order[starts]], sizes)).any():
            raise DataError(
                "a matched set is split between clusters. Each cluster must hold whole sets; "
                "for the set itself as the unit, use vcov='HC0'."
            )
        weights = np.empty(block.rows)
        weights[order] = np.repeat((cases > 0) & (cases < sizes), sizes)
        return source.with_blocks(
            [block._replace(y=_residuals(self.values, sets), weights=weights)]
        )


class ConditionalModel(Model):
    """Its source has one block for each part of the data, with the keys of the sets as `extra`.

    As in survival, the sample size is the number of cases.
    """

    interval_method = "wald"
    description = RelativeOdds.description
    residual_kinds = ("response",)

    @quietly
    def __init__(self, sample: Sample, control: Control) -> None:
        self.sample, self.outcome, self.control = sample, RelativeOdds(), control
        self.assumptions = self.description, frozenset(n.label for n in sample.request.groups)
        with self.source.exclusive():
            tables, counts = self._count_sets()
            sets = Differences(self.source, tables, sample.request.tuning)
            self._fit = fit = _SetModel(sample, sets, control, counts)
        shown = slice(1, None)
        self.parameters = fit.parameters._replace(coefficients=shown, tabulated=shown)
        self.predictors, self.bread = fit.predictors, fit.bread
        self.deviance, self.log_lik = fit.deviance, fit.log_lik
        self.converged, self.iterations = fit.converged, fit.iterations
        self.df_residual = self.nobs - self.parameters.rank
        self.separation, self.divergent_directions = fit.separation, fit.divergent_directions
        if self.separation:
            is_complete = self.separation.perfectly_predicted == counts.pairs
            self.separation = replace(self.separation, complete=is_complete)
        self.constant = [self.parameters.names[j] for j in np.flatnonzero(fit.is_constant)[1:]]

    def _count_sets(self) -> tuple[list[Table] | None, _Counts]:
        found, counts = self.source.total(partial(_census, self.source.is_local))
        tables, keys = (found, []) if self.source.is_local else (None, found)
        self.rows = self.source.rows
        self.nobs, self.sets, self.dropped_sets, self.dropped_rows = counts[:4]
        if len(keys) > 1 and len(np.unique(np.concatenate(keys))) < sum(map(len, keys)):
            raise DataError(
                "a matched set has rows in more than one partition. Bring each set together "
                "first, as in data.shuffle(on='set').persist()."
            )
        if not self.sets:
            raise DataError(
                f"none of the {self.dropped_sets:,} sets has both a case and a control, so there "
                "is nothing to compare. Check the response and strata()."
            )
        return tables, counts

    def on(self, sample: Sample) -> Self:
        return type(self)(sample, self.control)

    def restricted(self, free: Bools, near: Floats | None = None) -> Refit:
        return self._fit.restricted(free, near)

    def profiled(self, free: Bools, start: Floats, previous: Floats) -> Refit:
        return self._fit.profiled(free, start, previous)

    def is_unbounded(self, position: int, sign: float) -> bool:
        return self._fit.is_unbounded(position, sign)

    def scores(self) -> Callable[[Block], Derivatives]:
        """Of blocks that hold whole sets. For any others, use `for_clusters`."""
        values = self.parameters.values
        return lambda block: [_residuals(values, block)]

    def for_clusters(self) -> Model:
        """This fit, with scores that stay right however its blocks are split."""
        sample, scored = self.sample, object.__new__(_ScoredModel)
        own: dict[str, Any] = {"strata": sample.request.groups, "values": self.parameters.values}
        recipe = _ResidualRecipe(**vars(sample.recipe) | own)
        vars(scored).update(vars(self), sample=replace(sample, recipe=recipe), nobs=self.sets)
        return scored

    def residuals(self, kind: str) -> ByRow:
        return partial(_residuals, self.parameters.values)

    def simulate(self, rng: np.random.Generator, count: int) -> Frame:
        visit = partial(draw_cases, self.parameters.values, rng, count)
        return Frame(self.source.per_row(visit, [f"sim_{k + 1}" for k in range(count)]))

    @cached_property
    @quietly
    def null(self) -> tuple[float, float]:
        """The log likelihood and the score statistic with every coefficient at zero."""
        design = self._fit._each_design(np.ones(self.predictors.size, bool))[0].basis
        state = self._fit.first_state(self._fit.objective(design))
        score = state.score
        assert score is not None
        return -state.deviance / 2, float(score @ inverse_of(state.information).solve(score))

    @cached_property
    @quietly
    def concordance(self) -> tuple[float, float]:
        return concordance(self._fit.differences, self.parameters.values)

    @property
    def faults(self) -> list[Fault]:
        if not self.separation:
            return super().faults
        message = (
            f"{'Complete' if self.separation.complete else 'Partial'} separation: the predictors "
            f"tell the case from the control with certainty in "
            f"{self.separation.perfectly_predicted:,} pair(s), so there is no finite estimate for "
            f"{listing(self.separation.coefficients, 30)}. The values and standard errors shown "
            "for those mean nothing. Use confint(method='profile'), merge levels, or drop terms."
        )
        return [Fault(message, SeparationWarning), *super().faults]

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.dropped_sets:
            notes.append(
                f"{self.dropped_sets:,} set(s) of {self.dropped_rows:,} row(s) in all have no case "
                f"or no control, and are dropped. The estimates rest on the other {self.sets:,}."
            )
        if self.constant:
            notes.append(
                f"Constant within every set, and so not estimated: {listing(self.constant, 30)}. "
                "Such a variable can enter only in an interaction."
            )
        return notes + super().notes


class _ScoredModel(ConditionalModel):
    def scores(self) -> Callable[[Block], Derivatives]:
        return _response_as_score
