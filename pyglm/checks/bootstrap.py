"""The case bootstrap, with percentile and BCa intervals as in Davison and Hinkley (1997)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from pyglm.arrays import Bools, Floats, Ints
from pyglm.blocks.block import Block
from pyglm.blocks.source import quietly
from pyglm.blocks.whole_rows import collected
from pyglm.checks.resampling import QuickFits, Resampler, batches, unwarned
from pyglm.errors import FitError, PyglmError, listing, one_of, warn
from pyglm.inference.intervals import interval_labels
from pyglm.inference.probabilities import cutoff
from pyglm.inference.simulation import count_of, random_generator
from pyglm.interface.model import Model
from pyglm.linalg import one_blas_thread
from pyglm.rformat import Frame, Report, Series, Tabular, numeric_matrix

_FEWEST_JACKKNIFE_GROUPS = 50


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Tabular):
    """`replicates` has a row for each resample, which is NaN if it `failed`.

    A `separated` replicate has an infinite estimate, shown where its iteration stopped. It counts
    as an extreme value in the intervals, and is left out of the bias and the standard error.
    """

    estimate: "pd.Series[float]"
    replicates: Frame
    acceleration: "pd.Series[float]"
    """The skewness that BCa intervals allow for, from the jackknife."""
    _is_separated: Bools
    _first_failure: str
    _resampled: str
    _has_counts: bool

    @property
    def failed(self) -> int:
        """How many resamples had no fit, lost a coefficient or gave no statistic."""
        return int(self.replicates.isna().any(axis=1).sum())

    @property
    def separated(self) -> int:
        """How many resamples had a coefficient with no finite estimate."""
        return int(self._is_separated.sum())

    @property
    def table(self) -> Frame:
        """The `estimate` from the data, and the `bias` and `std_error` from the replicates."""
        finite = self.replicates[~self._is_separated]
        bias = finite.mean() - self.estimate
        return Frame({"estimate": self.estimate, "bias": bias, "std_error": finite.std()})

    @quietly
    def confint(self, level: float = 0.95, type: Literal["bca", "percentile"] = "bca") -> Frame:
        """Intervals from the replicates, as `boot::boot.ci` gives them."""
        kind = one_of("type", "percentile" if str(type) == "perc" else type, ["bca", "percentile"])
        values = np.sort(self.replicates.dropna().to_numpy(), axis=0)
        z = np.tile([-cutoff(level), cutoff(level)], (values.shape[1], 1))
        varies = values[0] < values[-1]
        if kind == "bca":
            bias = special.ndtri((values < self.estimate.to_numpy()).mean(axis=0))[:, None]
            moved = bias + (bias + z) / (1 - self.acceleration.to_numpy()[:, None] * (bias + z))
            z = np.where(varies[:, None], moved, z)
        scores = special.ndtri(np.arange(1, len(values) + 1) / (len(values) + 1))
        if (unsure := varies & ~(np.abs(z) < scores[-1]).all(axis=1)).any():
            warn(
                f"the interval for {listing(list(self.estimate.index[unsure]))} reaches past the "
                'most extreme replicate, so it is unreliable. Raise R, or use type="percentile".'
            )
        ends = [np.interp(own, scores, column) for own, column in zip(z, values.T, strict=True)]
        frame = Frame(ends, self.estimate.index, list(interval_labels(level)))
        for note in self._notes():
            frame = frame.with_note(note)
        return frame

    def _notes(self) -> list[str]:
        notes = []
        if self.failed:
            notes.append(
                f"{self.failed:,} replicate(s) failed and are left out. In the first, "
                f"{self._first_failure}"
            )
        if self.separated:
            notes.append(
                f"{self.separated:,} replicate(s) were separated. They count in the intervals, "
                "but not in the bias or the standard error."
            )
        if self._has_counts:
            notes.append(
                "Each row is drawn whole, with its weight or its trials. If those count "
                "independent cases, give each case a row of its own."
            )
        return notes

    def _report(self) -> Report:
        title = f"Bootstrap of {self._resampled}, {len(self.replicates):,} replicates"
        return Report(self.table, title, self._notes())

    def __str__(self) -> str:
        report = self._report()
        frame = report.frame
        body = numeric_matrix(frame.index, frame.columns, frame.to_numpy(), 4)
        return "\n".join([report.title, "", body, *report.notes])


def _coefficients(model: Model) -> "pd.Series[float]":
    parameters = model.parameters
    shown = np.arange(len(parameters.names))[parameters.tabulated]
    shown = shown[parameters.estimated[shown]]
    return pd.Series(parameters.values[shown], [parameters.names[j] for j in shown])


def _as_numbers(value: Any) -> "pd.Series[float]":
    try:
        if isinstance(value, pd.Series | Mapping):
            return pd.Series(value, dtype=float)
        values = np.array(value, float, ndmin=1)
        return pd.Series(values, [f"t{k + 1}" for k in range(len(values))])
    except (TypeError, ValueError):
        raise PyglmError(
            "statistic must return a number, a list, a dict or a Series of numbers, not a "
            f"{type(value).__name__}. From a table of results, take .table['estimate']."
        ) from None


class _Units:
    """Rows, matched sets or clusters, each taken whole. Counts are by resample and row."""

    def __init__(self, resampler: Resampler, cluster: Any, rng: np.random.Generator) -> None:
        self._units, self._rng = resampler.units(cluster, "cluster"), rng
        self.size = int(self._units.max()) + 1
        self.name = (
            "clusters" if cluster is not None else "rows" if resampler.sets is None else "sets"
        )
        self.refit = partial(resampler.refit, keeps_bases=True)

    def _by_row(self, counts: Ints) -> Ints:
        return counts.take(self._units, axis=1) if self.size < len(self._units) else counts

    def draw(self, numbers: Ints) -> Ints:
        places = self._rng.integers(self.size, size=(len(numbers), self.size))
        places += self.size * np.arange(len(numbers))[:, None]
        return self._by_row(
            np.bincount(places.ravel(), minlength=places.size).reshape(places.shape)
        )

    def jackknife(self, groups: int) -> Callable[[Ints], Ints]:
        group = self._rng.permutation(self.size) % groups
        return lambda out: self._by_row((group != out[:, None]).astype(np.intp))


class _Cases:
    """The cases of a table of frequencies, which may be far too many to list."""

    name = "cases"

    def __init__(self, resampler: Resampler, cases: Ints, rng: np.random.Generator) -> None:
        self._cases, self._rng, self.size = cases, rng, int(cases.sum())
        self.refit = resampler.reweighted

    def draw(self, numbers: Ints) -> Ints:
        return self._rng.multinomial(self.size, self._cases / self.size, len(numbers))

    def jackknife(self, groups: int) -> Callable[[Ints], Ints]:
        left, to_come = self._cases.copy(), iter(range(groups, 0, -1))

        def without_next_group() -> Ints:
            group = self._rng.binomial(left, 1 / next(to_come))
            left[:] -= group
            return self._cases - group

        return lambda out: np.array([without_next_group() for _ in out])


class _Replicator:
    """Computes the statistic with each row taken some number of times."""

    def __init__(
        self,
        model: Model,
        refit: Callable[[Ints], Model],
        statistic: Callable[[Model], Any] | None,
        quick: QuickFits | None,
    ) -> None:
        self._model, self._refit = model, refit
        self._statistic, self._quick = statistic or _coefficients, None if statistic else quick
        self.estimate, self.first_failure = _as_numbers(self._statistic(self._model)), ""
        if not len(self.estimate) or not np.isfinite(self.estimate).all():
            raise FitError("the statistic has no finite value for the fit itself. Choose another.")

    def run(self, count: int, counts_of: Callable[[Ints], Ints], what: str) -> tuple[Floats, Bools]:
        """The statistic in each of `count` resamples, and whether that one was separated."""
        values, separated = np.full((count, len(self.estimate)), np.nan), np.zeros(count, bool)
        for numbers in batches(count, self._quick, what):
            counts = counts_of(numbers)
            if self._quick:
                values[numbers] = self._quick(counts)[:, self._model.parameters.estimated]
            for k in np.flatnonzero(np.isnan(values[numbers, 0])):
                try:
                    values[numbers[k]], separated[numbers[k]] = self._one(counts[k])
                except PyglmError as error:
                    self.first_failure = self.first_failure or str(error)
        return values, separated

    def _one(self, counts: Ints) -> tuple[Floats, bool]:
        model, own = self._refit(counts), self._model.parameters
        if model.parameters.names != own.names or model.parameters.rank != own.rank:
            raise FitError("a rare level or value was not drawn, so a coefficient was lost.")
        if not (model.converged or model.separation):
            raise FitError("the fit did not converge.")
        value = _as_numbers(self._statistic(model))
        if not value.index.equals(self.estimate.index) or not np.isfinite(value).all():
            raise FitError("the statistic was not finite, or had other entries.")
        return value.to_numpy(), model.separation is not None


def _acceleration(replicator: _Replicator, units: _Units | _Cases, groups: int) -> Floats:
    """From the jackknife. Many units are left out in random groups, to save time."""
    groups = min(groups, units.size)
    values, separated = replicator.run(groups, units.jackknife(groups), "jackknife")
    influence = replicator.estimate.to_numpy() - values[~separated]
    skewness: Floats = np.nansum(influence**3, 0) / np.nansum(influence**2, 0) ** 1.5
    return np.nan_to_num(skewness / 6)


@quietly
def bootstrap(
    model: Model,
    quick: QuickFits | None,
    count: int,
    statistic: Callable[[Model], Any] | None,
    cluster: Any,
    seed: Any,
) -> Bootstrap:
    resampler = Resampler(model, "the bootstrap", keeps_all_columns=statistic is not None)
    if (count := count_of("R", count, 3 * len(model.parameters.names))) < 2:
        raise PyglmError("R must be 2 or more. Intervals need about 1,000 replicates.")
    if model.separation:
        raise FitError(
            f"{listing(model.separation.coefficients)} have no finite estimate, in this fit or in "
            "any resample. Merge the levels or drop the terms concerned."
        )
    rng, cases = random_generator(seed), resampler.cases if cluster is None else None
    units = _Units(resampler, cluster, rng) if cases is None else _Cases(resampler, cases, rng)
    replicator = _Replicator(model, units.refit, statistic, quick)
    estimate = replicator.estimate
    with unwarned(), one_blas_thread():
        values, separated = replicator.run(count, units.draw, "bootstrap")
        if np.count_nonzero(~np.isnan(values[:, 0])) < max(count / 2, 2):
            raise FitError(
                f"most resamples failed. In the first, {replicator.first_failure} Merge rare "
                "levels or use fewer terms, or use robust errors: vcov='HC0' or cluster=."
            )
        acceleration = _acceleration(replicator, units, max(count // 5, _FEWEST_JACKKNIFE_GROUPS))
    weights = collected(model.source, Block.prior_weights)
    return Bootstrap(
        Series(estimate),
        Frame(values, columns=estimate.index),
        Series(acceleration, estimate.index),
        separated,
        replicator.first_failure,
        f"{units.size:,} {units.name}",
        cluster is None and cases is None and weights.max() > 1 and not (weights % 1).any(),
    )
