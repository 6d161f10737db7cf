"""A preconditioner for a factor whose levels are only weakly linked, as firms are by movers.

The system of such a factor is the Laplacian of a graph. Conjugate gradients carry a correction
along one link in each iteration, so they crawl where paths are long. Solving also on coarser and
coarser graphs, whose nodes are clumps of levels, carries it everywhere at once.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from pyglm.arrays import Floats, Ints
from pyglm.models.absorbed.tables import Matrix

_COARSEST = 300
_SHIFT = 1e-12
"""This share is added to the coarsest diagonal, lest a very faint link leave it singular."""


def reciprocals(values: Floats, floor: Floats | float = 0.0) -> Floats:
    """Zero for a level that has no weight of its own, and so takes no step."""
    return np.divide(1.0, values, out=np.zeros(len(values)), where=values > floor)


class Multilevel:
    def __init__(self, laplacian: Matrix) -> None:
        links = sparse.coo_array(laplacian)
        size = links.shape[0]
        self._levels: list[tuple[Floats, Ints]] = []
        while True:
            is_link = (links.row != links.col) & (links.data < 0)
            places = links.row[is_link], links.col[is_link]
            graph = sparse.csr_array((-links.data[is_link], places), (size, size))
            degrees = graph.sum(axis=1)
            if size <= _COARSEST:
                break
            clumps, size = _clumps(graph)
            self._levels.append((reciprocals(degrees), clumps))
            places = clumps[places[0]], clumps[places[1]]
            links = sparse.coo_array((links.data[is_link], places), (size, size))
        # A Laplacian is singular, so one node of each component is held at zero.
        components = connected_components(graph, directed=False)[1]
        heaviest_first = np.argsort(-degrees)
        held = heaviest_first[np.unique(components[heaviest_first], return_index=True)[1]]
        self._free = np.delete(np.arange(size), held)
        coarsest = np.diag(degrees * (1 + _SHIFT)) - graph.toarray()
        self._root = lapack.dpotrf(coarsest[np.ix_(self._free, self._free)])[0]

    def __call__(self, residual: Floats, depth: int = 0) -> Floats:
        """Roughly solves the system, by adding up a correction from each graph."""
        if depth == len(self._levels):
            solution = np.zeros(len(residual))
            if len(self._free):
                solution[self._free] = lapack.dpotrs(self._root, residual[self._free])[0]
            return solution
        inverse, clumps = self._levels[depth]
        coarse = self(np.bincount(clumps, residual * (inverse > 0)), depth + 1)  # type: ignore[arg-type]
        return (inverse * residual + coarse.take(clumps)) * (inverse > 0)


def _clumps(graph: Matrix) -> tuple[Ints, int]:
    """Each node joins its strongest neighbour. Those that have none are set aside together."""
    size, degrees = graph.shape[0], np.diff(graph.indptr)
    linked = np.flatnonzero(degrees)
    partners = np.full(size, np.argmin(degrees))
    if len(linked):
        # Ties would chain far-apart nodes into one clump, so they are broken at random.
        strengths = graph.data * np.random.default_rng(0).uniform(1, 1.01, graph.nnz)
        strongest = np.maximum.reduceat(strengths, graph.indptr[linked])
        chosen = np.flatnonzero(strengths == np.repeat(strongest, degrees[linked]))
        partners[np.repeat(np.arange(size), degrees)[chosen]] = graph.indices[chosen]
    pairs = sparse.csr_array((np.ones(size), partners, np.arange(size + 1)), (size, size))
    count, clumps = connected_components(pairs, directed=False)
    return clumps.astype(np.intp), int(count)
