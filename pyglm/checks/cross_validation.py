"""The prediction error by cross-validation, as `boot::cv.glm` estimates it."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from pyglm.arrays import Bools, Floats, Ints
from pyglm.blocks.source import quietly
from pyglm.blocks.spec import OFFSET
from pyglm.blocks.whole_rows import collected
from pyglm.checks.observed import NewRows, responses_of
from pyglm.checks.resampling import QuickFits, Resampler, as_columns, batches, unwarned
from pyglm.errors import FitError, PyglmError, warn
from pyglm.inference.prediction import Prediction, undetermined_rows
from pyglm.inference.simulation import count_of, random_generator
from pyglm.interface.model import Model
from pyglm.linalg import one_blas_thread
from pyglm.rformat import Frame, Report, Tabular, format_numbers, named_vector
from pyglm.rlang.scope import Scope
from pyglm.rlang.syntax import Call

Cost: TypeAlias = Callable[[Floats, Floats], float]
_SAME_SPAN = {"factor", "as.factor", "ordered", "relevel", "C", "poly", "scale"}
"""What these learn from the rows changes no prediction of a model with its lower-order terms."""


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Tabular):
    """`delta` is the cross-validated cost, and that cost adjusted for fitting to fewer rows.

    `left_out` counts the rows that their fold could not predict, and `separated` the folds whose
    fit had an infinite estimate.
    """

    delta: Floats
    K: int
    left_out: int
    separated: int
    _cost: str

    @property
    def table(self) -> Frame:
        """The two numbers of `delta`."""
        return Frame({"delta": self.delta}, ["raw", "adjusted"])

    def _notes(self) -> list[str]:
        notes = []
        if self.left_out:
            notes.append(
                f"{self.left_out:,} row(s) are left out of the cost: they have a level, or need a "
                "coefficient, that the other folds lack. Merge rare levels to count them."
            )
        if self.separated:
            notes.append(
                f"The fit without {self.separated:,} of the folds was separated, so some of its "
                "predictions are extreme."
            )
        return notes

    def _report(self) -> Report:
        return Report(
            self.table, f"{self._cost} by {self.K:,}-fold cross-validation", self._notes()
        )

    def __str__(self) -> str:
        values = named_vector(["raw", "adjusted"], format_numbers(self.delta, 7))
        return "\n".join([self._report().title, "", values, *self._notes()])


def _squared_error(y: Floats, predicted: Floats) -> float:
    errors = (y - predicted).ravel()
    return float(errors @ errors) / len(y)


def _checked(cost: Cost) -> Cost:
    def checked(y: Floats, predicted: Floats) -> float:
        value = cost(y.copy(), predicted.copy())
        if not isinstance(value, numbers.Real):
            raise PyglmError(
                f"cost(y, predicted) must return one number, not a {type(value).__name__}. "
                "Take the mean over the rows."
            )
        return float(value)

    if not callable(cost):
        raise PyglmError(f"cost must be a function of (y, predicted), not {cost!r:.60}.")
    return checked


def _learns_a_basis(model: Model) -> bool:
    """Whether knots or the like come from the rows. Each fold must then find its own."""
    nodes = (part for node in model.formula.variables for part in node.walk())
    labels = [n.label for n in nodes if isinstance(n, Call) and n.function not in _SAME_SPAN]
    keys = model.spec.learned.values
    is_learned = any(key.startswith(f"call {label} ") for key in keys for label in labels)
    return is_learned or not model.formula.is_r


class _Folds:
    """Refits the model without some rows, and predicts every row."""

    def __init__(self, resampler: Resampler, new_rows: Callable[[Model], NewRows]) -> None:
        self._resampler, self._new_rows, model = resampler, new_rows, resampler.model
        self.y = responses_of(model.outcome, collected(model.source, lambda block: block.y)).T
        if resampler.sets is None:
            self.fitted = collected(model.source, Prediction.of(model, "response"))
        else:
            self.fitted = self.y[:, 0] - collected(model.source, model.residuals("response"))
        self.y, self.separated = self.y.reshape(self.fitted.shape), 0

    def predictions(self, training: Bools) -> Floats:
        """NaN for the rows that these cannot predict."""
        resampler, classes = self._resampler, list(self._resampler.model.outcome.classes)
        model = resampler.refit(training.astype(np.intp), keeps_bases=False)
        if not (model.converged or model.separation):
            raise FitError("the fit did not converge. Raise maxit in glm_control().")
        self.separated += model.separation is not None
        rows = np.flatnonzero(self._has_known_levels(training))
        table, predicted = resampler.table(rows), np.full(self.y.shape, np.nan)
        if resampler.sets is None:
            columns = as_columns(table, table.positions)
            source = self._new_rows(model)(columns, columns.get(OFFSET.name))
            values = Prediction.of(model, "response").on(source)
            predicted[rows] = values.reindex(columns=classes, fill_value=0.0) if classes else values
        else:  # The probability of each row, given how many cases its set has.
            scope = Scope(table).for_new_data(resampler.constants, model.sample.scope.learned)
            keys = resampler.model.sample.request.extra
            source = replace(model.sample.recipe, extra=keys).build(scope)
            predicted[rows] = self.y[rows] - collected(source, model.residuals("response"))
        if model.bread.null_space is not None:
            is_arbitrary = undetermined_rows(model, model.bread.null_space)
            marks = source.per_row(lambda block: is_arbitrary(block) * 1.0)
            predicted[rows[marks.to_numpy() > 0]] = np.nan
        return predicted

    def _has_known_levels(self, training: Bools) -> Bools:
        sample, used = self._resampler.model.sample, self._resampler.rows.used
        known, scope = np.ones(len(training), bool), sample.scope.forked()
        for variable in sample.variables.values():
            if variable.levels:
                codes = variable.values(scope, used)[slice(None) if used is None else used]
                known &= np.bincount(codes, training)[codes] > 0
        sets = self._resampler.sets
        return known if sets is None else np.bincount(sets, ~known)[sets] == 0


def _fold_numbers(resampler: Resampler, count: int | None, folds: Any, seed: Any) -> Ints:
    if folds is not None and count is not None:
        raise PyglmError("folds= already says how many folds there are. Leave out K.")
    units, rng = resampler.units(folds, "folds"), random_generator(seed)
    if count is None:
        return units
    if hasattr(count, "columns"):
        raise PyglmError("cv_glm uses the rows of the fit, and takes no data: cv_glm(fit, K=10).")
    size = int(units.max()) + 1
    if not 2 <= count_of("K", count) <= size:
        raise PyglmError(
            f"K must be from 2 to {size:,}, which leaves out one at a time, not {count}."
        )
    return (rng.permutation(size) % int(count))[units]


@quietly
def cross_validate(
    model: Model,
    quick: QuickFits | None,
    new_rows: Callable[[Model], NewRows],
    count: int | None,
    cost: Cost | None,
    folds: Any,
    seed: Any,
) -> CrossValidation:
    resampler = Resampler(model, "cross-validation")
    if (cases := resampler.cases) is not None:  # A whole row left out takes its class with it.
        if folds is not None:
            folds = np.repeat(resampler.units(folds, "folds"), cases)
        resampler = Resampler(resampler.one_row_a_case(cases), "cross-validation")
    fold, refits = _fold_numbers(resampler, count, folds, seed), _Folds(resampler, new_rows)
    count, quick = int(fold.max()) + 1, None if _learns_a_basis(model) else quick
    y, measure = refits.y, _squared_error if cost is None else _checked(cost)
    held_out, adjustment, counted = 0.0, measure(y, refits.fitted), 0
    with unwarned(), one_blas_thread():
        for batch in batches(count, quick, "cross-validation"):
            training = fold != batch[:, None]
            means = quick.means(quick(training)) if quick else np.full((1, 1), np.nan)
            for k, kept, predicted in zip(batch, training, means, strict=True):
                own = np.flatnonzero(~kept)
                share = len(own) / len(y)
                if np.isnan(predicted[0]):
                    try:
                        predicted = refits.predictions(kept)
                    except PyglmError as error:
                        raise FitError(f"without fold {k + 1} of {count:,}, {error}") from None
                    is_missing = np.isnan(predicted)
                    own = own[~is_missing[own].reshape(len(own), -1).any(axis=1)]
                    predicted = np.where(is_missing, refits.fitted, predicted)
                if len(own):
                    held_out += len(own) * measure(y[own], predicted[own])
                counted += len(own)
                adjustment -= share * measure(y, predicted)
    if not counted:
        raise FitError(
            "no fold can be predicted from the others, which lack its levels. Use other folds."
        )
    name = "Mean squared error" if cost is None else "Cost"
    delta = held_out / counted + np.array([0.0, adjustment])
    result = CrossValidation(delta, count, len(y) - counted, refits.separated, name)
    if result.left_out:
        warn(result._notes()[0])
    return result
