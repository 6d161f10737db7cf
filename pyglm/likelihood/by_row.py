"""The scores, residuals and random draws of a fitted likelihood. It holds no rows itself."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyglm.arrays import Floats
from pyglm.blocks.block import Block
from pyglm.blocks.source import MemorySource, Source
from pyglm.interface.parameters import Derivatives, Predictors
from pyglm.likelihood.rows import RowLikelihood
from pyglm.rformat import Frame


class FittedRows(NamedTuple):
    likelihood: RowLikelihood
    predictors: Predictors
    values: Floats

    def scores(self, block: Block) -> Derivatives:
        score = self.likelihood.rows(block.y, self.predictors.inputs(self.values, block)).score
        weights = block.prior_weights()
        return [np.where(weights > 0, weights * by_row, 0.0) for by_row in score]

    def residuals(self, kind: str, block: Block) -> Floats:
        inputs = self.predictors.inputs(self.values, block)
        columns = self.likelihood.residuals(kind, block.y, block.prior_weights(), inputs)
        return np.transpose(columns) if self.likelihood.classes else columns[0]

    def simulate(self, source: Source, rng: np.random.Generator, count: int) -> Frame:
        """The rows are drawn all together, so that a seed means the same for any blocks."""
        assert isinstance(source, MemorySource)
        linear, (stream,) = len(self.predictors.spans), rng.spawn(1)
        by_block = source.total(lambda block: [self.predictors.inputs(self.values, block)[:linear]])
        inputs = [
            *map(np.concatenate, zip(*by_block, strict=True)),
            *self.values[self.predictors.first_extra :],
        ]
        draws = np.column_stack([self.likelihood.draw(stream, inputs) for _ in range(count)])
        names = [f"sim_{k + 1}" for k in range(count)]
        drawn = source.without_design().with_extra(draws).per_row(attrgetter("extra"), names)
        if classes := list(self.likelihood.classes):
            levels = classes, self.likelihood.is_ordered
            drawn = drawn.fillna(-1).astype(int).apply(pd.Categorical.from_codes, args=levels)
        return Frame(drawn)
