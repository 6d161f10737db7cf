"""Where each column of a design lives in a block: among the dense ones, or in a group's codes."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyglm.arrays import Bools, Floats, Ints
from pyglm.design.schema import Schema, TermColumns
from pyglm.rlang.contrasts import Coding

_ALL_DENSE_CELLS = 30_000
"""A design with fewer numbers than this is quickest as one plain matrix."""
_SHARED_CELLS = 512
"""Factors share one set of codes while their cells are this few: one count then serves them all."""
_FEWEST_GROUPED_COLUMNS = 4
_MOST_GROUPS = 40
"""Every pair of groups costs a count, so beyond these the smallest are quicker dense."""

Values: TypeAlias = Mapping[str, NDArray[Any]]
Multiplier: TypeAlias = tuple[str, int | None]
"""A numeric variable, and which of its columns if it is a matrix."""


class Piece(NamedTuple):
    """The columns of one term that share a product of numbers."""

    multipliers: tuple[Multiplier, ...]
    factors: Mapping[str, Coding]
    columns: Sequence[int]

    def coded(self, codes: Values) -> Floats:
        """The factors' columns, one to a row of the result; the first factor varies fastest."""
        parts = [coding.columns(codes[label]) for label, coding in self.factors.items()]
        product = parts[0]
        for part in parts[1:]:
            product = (part[:, None] * product).reshape(len(part) * len(product), product.shape[1])
        return product


class GroupLayout(NamedTuple):
    """Columns that are a coding of the cells of some factors, times one product of numbers."""

    multipliers: tuple[Multiplier, ...]
    factors: Mapping[str, int]
    """Each factor's number of levels. In a cell's code the first varies fastest."""
    coding: Coding
    columns: Ints

    def spread(self, coefficients: Floats) -> Floats:
        """What the design's coefficients add up to in each cell."""
        if self.coding.matrix is not None:
            return self.coding.matrix @ coefficients[self.columns]
        table = np.zeros((self.coding.levels, *coefficients.shape[1:]))
        table[self.coding.indicated] = coefficients[self.columns]
        return table

    def collect(self, by_cell: Floats) -> Floats:
        """Sums by cell, on the first axis, as sums by column."""
        if self.coding.matrix is not None:
            return self.coding.matrix.T @ by_cell
        return by_cell[self.coding.indicated]


@dataclass(frozen=True, eq=False)
class Layout:
    width: int
    has_intercept: bool
    pieces: tuple[Piece, ...]
    dense_columns: Ints
    groups: tuple[GroupLayout, ...]
    centres: Floats | None = None
    """Taken off the dense columns, which keeps cross-products accurate. Needs an intercept."""

    @cached_property
    def is_plain(self) -> bool:
        """Whether the dense columns are the whole design, in its order."""
        return bool(self.dense_columns.tolist() == list(range(self.width)))

    @property
    def numbers_in_row(self) -> int:
        """How many a block holds for each row of the design, codes aside."""
        return len(self.dense_columns) + sum(bool(group.multipliers) for group in self.groups)

    def narrowed(self, needed: Bools) -> tuple["Layout", Ints, list[int]] | None:
        """A layout with little besides `needed`, and the dense columns and groups that it keeps."""
        dense = needed[self.dense_columns]
        dense[:1] |= self.has_intercept
        groups = [g for g, group in enumerate(self.groups) if needed[group.columns].any()]
        if dense.sum() > 0.7 * len(dense):
            if len(groups) == len(self.groups):
                return None
            dense[:] = True
        kept = tuple(self.groups[g] for g in groups)
        layout = replace(self, dense_columns=self.dense_columns[dense], groups=kept)
        return layout, np.flatnonzero(dense), groups


def _pieces(schema: Schema, entry: TermColumns) -> list[Piece]:
    factors: dict[str, Coding] = {}
    numbers: dict[str, int] = {}
    for node, coding in zip(entry.term.variables, entry.codings, strict=True):
        if coding:
            factors[node.label] = coding
        else:
            numbers[node.label] = len(schema.variables[node.label].suffixes)
    if sum(numbers.values()) == len(numbers):
        return [Piece(tuple(dict.fromkeys(numbers).items()), factors, entry.columns)]
    labels = [node.label for node in entry.term.variables]
    shape = [numbers.get(label) or len(factors[label].names) for label in labels]
    positions = np.reshape(entry.columns, shape, order="F")
    pieces = []
    for choice in itertools.product(*map(range, numbers.values())):
        chosen = dict(zip(numbers, choice, strict=True))
        columns = positions[tuple(chosen.get(label, slice(None)) for label in labels)]
        multipliers = tuple((k, j if numbers[k] > 1 else None) for k, j in chosen.items())
        pieces.append(Piece(multipliers, factors, np.ravel(columns, order="F").tolist()))
    return pieces


def _levels(pieces: Sequence[Piece]) -> dict[str, int]:
    return {label: coding.levels for piece in pieces for label, coding in piece.factors.items()}


def _group(pieces: Sequence[Piece]) -> GroupLayout:
    factors = _levels(pieces)
    shape = tuple(factors.values())
    cells = math.prod(shape)
    indicated = [coding.indicated for coding in pieces[0].factors.values()]
    if len(pieces) == 1 and all(levels is not None for levels in indicated):
        chosen = np.ravel_multi_index(np.ix_(*indicated), shape, order="F")
        coding = Coding(cells, (), chosen.ravel(order="F"))
    else:
        codes = dict(
            zip(factors, np.unravel_index(np.arange(cells), shape, order="F"), strict=True)
        )
        coding = Coding(cells, (), matrix=np.vstack([piece.coded(codes) for piece in pieces]).T)
    columns = np.array([column for piece in pieces for column in piece.columns])
    return GroupLayout(pieces[0].multipliers, factors, coding, columns)


def _can_share(pieces: Sequence[Piece]) -> bool:
    same_numbers = pieces[0].multipliers == pieces[-1].multipliers
    return same_numbers and math.prod(_levels(pieces).values()) <= _SHARED_CELLS


def _is_worth_grouping(pieces: Sequence[Piece]) -> bool:
    columns = sum(len(piece.columns) for piece in pieces)
    cells = math.prod(_levels(pieces).values())
    return columns >= _FEWEST_GROUPED_COLUMNS and cells <= max(_SHARED_CELLS, 16 * columns)


def _bundles(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """The pieces to keep as codes, a list for each group, the largest last."""
    bundles: list[list[Piece]] = []
    for piece in (piece for piece in pieces if piece.factors):
        home = next((bundle for bundle in bundles[-50:] if _can_share([*bundle, piece])), None)
        if home is None:
            bundles.append([piece])
        else:
            home.append(piece)
    worthwhile = filter(_is_worth_grouping, bundles)
    return sorted(worthwhile, key=lambda b: sum(len(p.columns) for p in b))[-_MOST_GROUPS:]


def plan_layout(schema: Schema, rows: int) -> Layout:
    return _planned(schema, rows * schema.width > _ALL_DENSE_CELLS)


@lru_cache(maxsize=16)
def _planned(schema: Schema, is_large: bool) -> Layout:
    pieces = [piece for entry in schema.terms for piece in _pieces(schema, entry)]
    groups: tuple[GroupLayout, ...] = ()
    if is_large:
        bundles = _bundles(pieces)
        grouped = {id(piece) for bundle in bundles for piece in bundle}
        pieces = [piece for piece in pieces if id(piece) not in grouped]
        groups = tuple(map(_group, bundles))
    intercept = schema.formula.has_intercept
    columns = [0] * intercept + [column for piece in pieces for column in piece.columns]
    return Layout(schema.width, intercept, tuple(pieces), np.array(columns, np.intp), groups)
