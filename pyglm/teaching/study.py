"""The sampling distribution of the estimates, by drawing and fitting many times."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyglm.arrays import Bools, Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import quietly
from pyglm.blocks.whole_rows import collected
from pyglm.design.formula import FormulaLike
from pyglm.errors import DataError, FitError, listing, one_of, short_traceback
from pyglm.families import FamilyLike, binomial
from pyglm.inference.intervals import interval_labels
from pyglm.inference.probabilities import cutoff
from pyglm.inference.simulation import count_of, random_generator
from pyglm.linalg import one_blas_thread
from pyglm.models.glm.irls.replicates import Replicates, batch_size, can_batch
from pyglm.models.glm.outcome import FamilyOutcome
from pyglm.models.glm.simulation import trials_of
from pyglm.optimize.least_squares import regress
from pyglm.plots import canvas
from pyglm.plots.curve import Scale, draw_band
from pyglm.plots.histogram import draw_histogram
from pyglm.plots.sweep import Sweep, swept_variables
from pyglm.progress import progress
from pyglm.rformat import Frame, Report, Tabular
from pyglm.teaching.maximum import Maximum
from pyglm.teaching.population import Population

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_HISTOGRAMS = 23
_NUMBERS_REMEMBERED = 2**20


class _Fitter:
    """Fits each distinct response once: in a batch if that converges, and otherwise as `glm`."""

    def __init__(self, population: Population) -> None:
        self._population, source = population, population.sample.source
        self._width = width = source.layout.width
        weights = collected(source, Block.prior_weights)
        self._kept = kept = weights > 0
        self._weights, self._trials = weights[kept], collected(source, trials_of)[kept]
        self._batch = None
        # Separated samples are slow to fit, and a small design draws the same ones again and again.
        self._remembered = lru_cache(_NUMBERS_REMEMBERED // source.rows)(self._alone)
        if can_batch(population.family, len(self._weights), width):
            design = collected(source, lambda block: block.columns(np.arange(width)))
            offset = collected(source, lambda block: block.predictor(np.zeros(width)))
            self._batch = Replicates(population.family, design[kept], offset[kept])

    def _alone(self, response: bytes) -> tuple[Floats | float, bool]:
        population, y = self._population, np.frombuffer(response)
        try:
            sample = population.sample_with(np.where(self._kept, y, np.nan_to_num(y, nan=1.0)))
            maximum = Maximum(sample, population.family)
        except (FitError, DataError):
            return np.nan, False
        is_found = maximum.converged and maximum.estimated.all() and not maximum.separation
        return maximum.coefficients if is_found else np.nan, bool(maximum.separation)

    def fit(self, responses: Floats) -> tuple[Floats, Bools]:
        """The estimates for each response, NaN where it has none, and whether it is separated."""
        keys = np.ascontiguousarray(responses).view(f"V{8 * responses.shape[1]}").ravel()
        _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
        distinct = responses[firsts]
        estimates: Floats = np.full((len(distinct), self._width), np.nan)
        separated = np.zeros(len(distinct), bool)
        if self._batch:
            fits = self._batch.fit(distinct[:, self._kept], self._weights, trials=self._trials)
            estimates, separated = fits.coefficients, fits.separated
        for k in np.flatnonzero(np.isnan(estimates[:, 0]) & ~separated):
            estimates[k], separated[k] = self._remembered(distinct[k].tobytes())
        return estimates[copies], separated[copies]


def _require_identified(population: Population) -> None:
    source, names = population.sample.source, population.sample.schema.names
    every = np.ones(len(names), bool)
    step = regress(source, every, lambda block: (block.prior_weights(), np.zeros(block.rows)))
    if not names or step is None:
        raise DataError("the design has no coefficient that can be estimated. Check the formula.")
    if aliased := [names[j] for j in np.flatnonzero(~step.factorization.estimated)]:
        raise DataError(
            f"no sample from this design can estimate {listing(aliased)}, which the other columns "
            "determine. Drop that term, or add rows."
        )


def _quantiles(estimates: Floats, level: float, block: Block) -> Floats:
    probabilities = [0.5, (1 - level) / 2, (1 + level) / 2]
    offset = block.predictor(np.zeros(estimates.shape[1]))
    parts = [np.quantile(p.times(estimates.T), probabilities, axis=1) for p in _few_rows(block)]
    return np.hstack(parts).T + offset[:, None]


def _few_rows(block: Block) -> list[Block]:
    return [block.take(slice(start, start + 16)) for start in range(0, block.rows, 16)]


class SamplingStudy(Tabular):
    """The result of a study. `estimates` has a row for each replicate, and `separated` a flag.

    A separated sample has no finite estimate. Its row is NaN, as is that of a sample that could not
    be fitted, and the summary and the plots leave such rows out.
    """

    def __init__(self, population: Population, estimates: Floats, separated: Bools) -> None:
        self._population, self._names = population, population.sample.schema.names
        self._finite = estimates[~np.isnan(estimates[:, 0])]
        index = pd.RangeIndex(len(separated), name="replicate")
        self.estimates = Frame(estimates, index, self._names)
        self.separated = pd.Series(separated, index, name="separated")

    def _counts(self) -> str:
        total, separated = len(self.separated), int(self.separated.sum())
        failed = total - separated - len(self._finite)
        others = f" and {failed:,} could not be fitted" if failed else ""
        if not separated and not failed:
            return f"{total:,} samples, none separated"
        return f"Of {total:,} samples, {separated:,} are separated{others}: these are left out"

    def __str__(self) -> str:
        table = self.summary().iloc[:, :-2].to_string(float_format="{:.4g}".format)
        return f"{self._counts()}.\n{table}"

    def _report(self) -> Report:
        return Report(self.summary().iloc[:, :-2], notes=[f"{self._counts()}."])

    @quietly
    def summary(self, level: float = 0.95) -> Frame:
        """Each true coefficient, with the mean, `sd` and quantiles of the samples `used`."""
        cutoff(level)
        finite = pd.DataFrame(self._finite, columns=self._names)
        ends = finite.quantile([(1 - level) / 2, (1 + level) / 2]).to_numpy()
        columns = {
            "true": self._population.coefficients,
            "mean": finite.mean().to_numpy(),
            "sd": finite.std().to_numpy(),
            **dict(zip(interval_labels(level), ends, strict=True)),
            "used": len(finite),
            "separated": int(self.separated.sum()),
        }
        return Frame(columns, self._names)

    def _require_estimates(self) -> None:
        if not len(self._finite):
            raise FitError(
                f"no sample has a finite estimate to draw. {self._counts()}. "
                "Use more rows or smaller coefficients."
            )

    @quietly
    def plot_histogram(self, coefficient: str, *, ax: "Axes | None" = None) -> "Axes":
        """The estimates of one coefficient, with their mean and the truth."""
        j = self._names.index(one_of("coefficient", coefficient, self._names))
        self._require_estimates()
        panel = self._panel(ax)
        draw_histogram(panel, self._finite[:, j], self._population.coefficients[j], coefficient)
        return panel

    def _panel(self, ax: "Axes | None") -> "Axes":
        panel = canvas.panel(ax)
        if ax is None:
            panel.figure.suptitle(self._counts(), fontsize="medium")
        return panel

    @quietly
    def plot_band(
        self,
        variable: str | None = None,
        scale: str = "response",
        *,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The true curve, the median fitted curve, and the band that holds `level` of the fits."""
        cutoff(level)
        self._require_estimates()
        sample, truth = self._population.sample, self._population.coefficients
        sweep, on = (
            Sweep(sample, variable, at=at),
            Scale(FamilyOutcome(self._population.family), scale),
        )
        band, name = partial(_quantiles, self._finite, level), canvas.percent(level)
        panel = self._panel(ax)
        draw_band(sample, sweep, on, band, truth, f"median, {name} band", panel)
        return panel

    def plot(self, variable: str | None = None, *, level: float = 0.95) -> "Figure":
        """The histograms, and the band along `variable`: by default the formula's first."""
        self._require_estimates()
        names = self._names[:_MOST_HISTOGRAMS]
        variable = variable or next(iter(swept_variables(self._population.sample)), None)
        count = len(names) + (variable is not None)
        across = 2 if count == 4 else min(count, 3)
        down = -(-count // across)
        figure = canvas.new_figure(max(3.7 * across, 5.5), 3.3 * down)
        figure.suptitle(self._counts(), fontsize="medium")
        for place, name in enumerate(names, 1):
            self.plot_histogram(name, ax=figure.add_subplot(down, across, place))
        if variable is not None:
            self.plot_band(variable, level=level, ax=figure.add_subplot(down, across, count))
        return figure


@short_traceback
@quietly
def sampling_study(
    formula: FormulaLike,
    data: Any,
    family: FamilyLike = binomial,
    *,
    coefficients: Any,
    replicates: int = 1_000,
    dispersion: float = 1.0,
    seed: Any = None,
    **options: Any,
) -> SamplingStudy:
    """Draw `replicates` responses as `simulate` does, and fit each as `glm` does.

    >>> study = sampling_study("low ~ age", birthwt, coefficients=[0.4, -0.05], seed=1)
    >>> study.estimates.shape, bool(study.separated.any())
    ((1000, 2), False)
    """
    population = Population(formula, data, family, coefficients, dispersion, options)
    _require_identified(population)
    source = population.sample.source
    count = count_of("replicates", replicates, 4 * source.layout.width)
    rng, fitter = random_generator(seed), _Fitter(population)
    size, parts = batch_size(source.rows, source.layout.width), []
    with progress(count, "samples") as bar, one_blas_thread():
        for start in range(0, count, size):
            parts.append(fitter.fit(population.draw(rng, min(size, count - start))))
            bar.update(len(parts[-1][0]))
    estimates, separated = (np.concatenate(column) for column in zip(*parts, strict=True))
    return SamplingStudy(population, estimates, separated)
