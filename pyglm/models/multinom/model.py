"""The multinomial likelihood: a linear predictor for each class but the first."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.classes import ClassResponse, class_shares
from pyglm.blocks.sample import Sample
from pyglm.errors import DataError
from pyglm.inference.prediction import Prediction
from pyglm.interface.parameters import Derivatives, Inputs
from pyglm.likelihood.model import LikelihoodModel
from pyglm.likelihood.rows import Average, RowLikelihood, RowTerms
from pyglm.optimize.control import Control
from pyglm.results.classes import CLASS_KINDS
from pyglm.rformat import Frame


class Multinomial(RowLikelihood):
    description = "multinomial, logit link"
    kinds = CLASS_KINDS

    def __init__(self, classes: Sequence[str], is_ordered: bool) -> None:
        self.classes, self.is_ordered = classes, is_ordered
        self.parts, self.links = classes[1:], ["logit"] * (len(classes) - 1)

    def _softmax(self, inputs: Inputs) -> tuple[Floats, Floats]:
        """The probabilities and their logarithms, by class and row."""
        logs = np.zeros((len(self.classes), len(inputs[0])))
        logs[1:] = inputs
        logs -= np.maximum.reduce(logs)
        probabilities = np.exp(logs)
        totals = np.add.reduce(probabilities)
        probabilities /= totals
        logs -= np.log(totals)
        return probabilities, logs

    def mean(self, inputs: Inputs) -> Sequence[Floats]:
        return list(self._softmax(inputs)[0])

    def mean_gradient(self, inputs: Inputs) -> Sequence[Derivatives]:
        p = self._softmax(inputs)[0]
        return [own * (unit[1:, None] - p[1:]) for own, unit in zip(p, np.eye(len(p)), strict=True)]

    def start(self, average: Average) -> Sequence[float]:
        shares = np.maximum(average(lambda y: class_shares(y, len(self.classes))), 1e-9)
        return list(np.log(shares[1:] / shares[0]))

    def rows(self, y: Floats, inputs: Inputs) -> RowTerms:
        (p, logs), observed = self._softmax(inputs), class_shares(y, len(self.classes))
        p = p[1:]
        pairs = combinations_with_replacement(range(len(p)), 2)
        hessian = {(j, k): p[j] * (p[k] - 1 if j == k else p[k]) for j, k in pairs}
        return RowTerms(np.einsum("kn,kn->n", observed, logs), observed[1:] - p, hessian)

    def margins(self, y: Floats) -> Floats:
        """The log odds of the class observed against each other. Among counts, classes that are
        observed together may not drift apart in either direction."""
        observed, units = class_shares(y, len(self.classes)), np.eye(len(self.classes))[:, 1:]
        leads: Floats = units[observed.argmax(axis=0)].T - units[:, :, None]
        return np.vstack([leads, -leads * (observed > 0)[:, None]]) if y.ndim == 2 else leads


def _totals(block: Block) -> Floats:
    return block.prior_weights() if block.trials is None else block.trials


class MultinomialModel(LikelihoodModel):
    interval_method = "wald"

    def __init__(self, sample: Sample, likelihood: RowLikelihood, control: Control) -> None:
        classes = len(likelihood.classes)
        if classes > 2 and sample.request.offsets:
            raise DataError(
                f"an offset needs a response of two classes, and this one has {classes:,}. "
                "Leave it out, or enter it as a predictor."
            )
        response = sample.recipe.response
        assert isinstance(response, ClassResponse)
        response.refuse_measurement(sample.source.rows)
        self.is_binary = len(response.variable.levels or ()) == 2
        """Whether nnet treats the fit as a logistic regression, with no class in its labels."""
        self.weights_count_cases = response.variable.levels is not None
        super().__init__(sample, likelihood, control)
        self.df_residual = self.nobs * (classes - 1) - self.parameters.rank

    def names(self) -> list[str]:
        columns = self.sample.schema.names
        if self.is_binary:
            return columns
        return [f"{label}:{name}" for label in self.outcome.parts for name in columns]

    def means_df(self) -> float:
        """emmeans takes nnet's count of parameters."""
        return self.parameters.rank

    def simulate(self, rng: np.random.Generator, count: int) -> Frame:
        """A matrix of counts is drawn as counts with the same total in each row."""
        response = self.sample.recipe.response
        if response is None or response.variable.levels is not None:
            return super().simulate(rng, count)
        probabilities = Prediction.of(self, "response").on(self.source)
        totals = self.source.per_row(_totals).to_numpy()
        used = ~np.isnan(totals)
        if not np.allclose(totals[used], whole := np.rint(totals[used]), rtol=1e-9):
            raise DataError("counts can be drawn only if each row's total is a whole number.")
        drawn = np.full((count, *probabilities.shape), np.nan)
        drawn[:, used] = rng.multinomial(
            whole.astype(int), probabilities[used], (count, len(whole))
        )
        names = [f"sim_{k + 1}" for k in range(count)]
        columns = pd.MultiIndex.from_product([names, list(self.outcome.classes)])
        return Frame(np.hstack(list(drawn)), probabilities.index, columns)

    @property
    def bic(self) -> float:
        """As in nnet, the sample size is the sum of the weights."""
        return self.deviance + math.log(self.total_weight) * self.parameter_count
