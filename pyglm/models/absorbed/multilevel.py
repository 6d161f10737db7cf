"""A preconditioner for a factor whose levels are only weakly linked, as firms are by movers.

The system of such a factor is the Laplacian of a graph. Conjugate gradients carry a correction
along one link in each iteration, so they crawl where paths are long. Solving also on coarser and
coarser graphs, whose nodes are clumps of levels, carries it everywhere at once.
"""

from typing import NamedTuple

import numpy as np
import scipy  # It loads its sparse arrays on first use.
from scipy.linalg import lapack

from pyglm.arrays import Floats, Ints
from pyglm.models.absorbed.tables import Matrix

_COARSEST = 300
_DAMPING = 0.9
_OVERSHOOT = 1.5
"""A correction that is constant on each clump falls short of the smooth one that is needed."""
_SHIFT = 1e-12
"""This share is added to the coarsest diagonal, lest a very faint link leave it singular."""


def reciprocals(values: Floats, floor: Floats | float = 0.0) -> Floats:
    """Zero for a level that has no weight of its own, and so takes no step."""
    return np.divide(1.0, values, out=np.zeros(len(values)), where=values > floor)


class _Graph(NamedTuple):
    links: Matrix
    """The strength of each link. The Laplacian is diag(degrees) - links."""
    degrees: Floats

    @classmethod
    def of(cls, links: Matrix) -> "_Graph":
        """Takes over `links`, and sets its diagonal aside."""
        links = scipy.sparse.csr_array(links)
        links.data[links.indices == _rows_of_entries(links)] = 0.0
        links.eliminate_zeros()
        return cls(links, links @ np.ones(links.shape[0]))

    def times(self, values: Floats) -> Floats:
        product: Floats = self.degrees * values - self.links @ values
        return product

    def merged(self) -> tuple[Ints, "_Graph"]:
        """Each node joins its strongest neighbour. Those that have none are set aside together."""
        links, size = self.links, len(self.degrees)
        counts, rows = np.diff(links.indptr), _rows_of_entries(links)
        partners, strongest = np.full(size, np.argmin(counts)), np.zeros(size)
        # Ties would chain far-apart nodes into one clump, so they are broken at random.
        strengths = links.data * np.random.default_rng(0).uniform(1, 1.01, links.nnz)
        np.maximum.at(strongest, rows, strengths)
        chosen = np.flatnonzero(strengths == strongest.take(rows))
        partners[rows[chosen]] = links.indices[chosen]
        count, clumps = scipy.sparse.csgraph.connected_components(
            _indicators(partners, size), directed=False
        )
        to_clumps = scipy.sparse.csr_array(
            (links.data, clumps[links.indices], links.indptr), (size, count)
        )
        return clumps.astype(np.intp), _Graph.of(_indicators(clumps, count).T.tocsr() @ to_clumps)


def _rows_of_entries(matrix: Matrix) -> Ints:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def _indicators(codes: Ints, size: int) -> Matrix:
    starts = np.arange(len(codes) + 1, dtype=codes.dtype)
    return scipy.sparse.csr_array((np.ones(len(codes)), codes, starts), (len(codes), size))


class Multilevel:
    def __init__(self, links: Matrix) -> None:
        self.graph = graph = _Graph.of(links)
        self._levels: list[tuple[_Graph, Floats, Ints]] = []
        while len(graph.degrees) > _COARSEST:
            clumps, coarser = graph.merged()
            self._levels.append((graph, _DAMPING * reciprocals(graph.degrees), clumps))
            graph = coarser
        # A Laplacian is singular, so one node of each component is held at zero.
        components = scipy.sparse.csgraph.connected_components(graph.links, directed=False)[1]
        heaviest_first = np.argsort(-graph.degrees)
        held = heaviest_first[np.unique(components[heaviest_first], return_index=True)[1]]
        self._free = np.delete(np.arange(len(components)), held)
        coarsest = np.diag(graph.degrees * (1 + _SHIFT)) - graph.links.toarray()
        self._root = lapack.dpotrf(coarsest[np.ix_(self._free, self._free)])[0]

    def __call__(self, residual: Floats, depth: int = 0) -> Floats:
        """Roughly solves the system: a Jacobi step, a correction by clump, and a Jacobi step."""
        if depth == len(self._levels):
            solution = np.zeros(len(residual))
            if len(self._free):
                solution[self._free] = lapack.dpotrs(self._root, residual[self._free])[0]
            return solution
        graph, inverse, clumps = self._levels[depth]
        solution = inverse * residual
        coarse = self(np.bincount(clumps, residual - graph.times(solution)), depth + 1)  # type: ignore[arg-type]
        solution += _OVERSHOOT * coarse.take(clumps)
        return solution + inverse * (residual - graph.times(solution))
