"""Cholesky factorization of the normal equations of a block-sparse least-squares problem.

The unknowns are in equal blocks, one for each element. A row holds one element or two. A row `a.x + b.y` of two equals
the minimum over a trace unknown `t` of `(sqrt(2) a.x - t)^2 + (-sqrt(2) b.y - t)^2`, which separates the elements
(hybridization). Each element is eliminated by itself, and the traces by nested dissection in dense fronts.
"""

from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.linalg import LinAlgError, blas, lapack

from pdedsl.training.threads import threads_for

_MAX_LEAF_TRACES = 200
"""A part of the graph with at most this many traces is one front."""
_MIN_THREADED_SIZE = 500
_RIDGES = (1e-14, 1e-12, 1e-10, 1e-7, 1e-3)
"""Damping relative to the diagonal, tried in turn. It fixes the features that vanish on the domain in a cut cell."""

type Runs = list[tuple[slice, slice]]
"""Contiguous ranges of a child's rows, each with its range in the parent's front."""


@dataclass
class _Front:
    eliminated: slice
    """The traces are numbered in the order of their elimination."""
    remaining: np.ndarray
    child_runs: list[Runs] = field(default_factory=list)
    element_runs: list[tuple[int, Runs]] = field(default_factory=list)


class EliminationTree:
    """The symbolic factorization, which depends on the sparsity pattern alone."""

    def __init__(self, pairs: np.ndarray, centres: np.ndarray) -> None:
        """`pairs`, shaped `(2, rows)`, has the elements of each coupling row. `centres` is `(elements, axes)`."""
        self.trace_count, self._centres = pairs.shape[1], centres
        self._links, link_of_row, self._link_sizes = _find_links(pairs, len(centres))
        self._link_starts, self._next_trace = np.zeros(len(self._link_sizes), int), 0
        parts: list[tuple[slice, np.ndarray, np.ndarray]] = []
        self._dissect(np.arange(len(centres)), np.arange(len(self._link_sizes)), np.zeros(len(centres), int), parts)
        traces = np.empty(self.trace_count, int)
        traces[np.argsort(self._link_starts[link_of_row], kind="stable")] = np.arange(self.trace_count)

        half_rows = np.lexsort([np.tile(traces, 2), pairs.ravel()])
        half_traces, counts = np.tile(traces, 2)[half_rows], np.bincount(pairs.ravel(), minlength=len(centres))
        starts = np.append(0, np.cumsum(counts))
        self.batches: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        """Elements with similar row counts, their half rows and their traces. Padding has the index after the last."""
        classes = np.floor(3 * np.log2(np.maximum(counts, 32)))
        for elements in (np.flatnonzero(classes == value) for value in np.unique(classes)):
            offsets = np.arange(counts[elements].max())
            positions = np.where(offsets < counts[elements, None], starts[elements, None] + offsets, -1)
            rows, batch_traces = np.append(half_rows, 2 * len(traces)), np.append(half_traces, len(traces))
            self.batches.append((elements, rows[positions], batch_traces[positions]))

        self.fronts: list[_Front] = []
        stack: list[np.ndarray] = []
        for eliminated, remaining_links, leaf_elements in parts:
            front = _Front(eliminated, self._list_traces(remaining_links))
            indices = np.append(np.arange(eliminated.start, eliminated.stop), front.remaining)
            for element in leaf_elements.tolist():
                front.element_runs.append((element, _find_runs(half_traces[slice(*starts[element:][:2])], indices)))
            front.child_runs = [_find_runs(stack.pop(), indices) for _ in range(0 if len(leaf_elements) else 2)]
            stack.append(front.remaining)
            self.fronts.append(front)

    def _dissect(self, elements: np.ndarray, links: np.ndarray, labels: np.ndarray, parts: list) -> None:
        """Append the fronts of `elements` to `parts` in postorder. `links` are those that touch these elements."""
        labels[self._links[:, links]], labels[elements] = -1, 0
        is_internal = (labels[self._links[:, links]] == 0).all(axis=0)
        separator, leaf_elements = links[is_internal], elements
        if len(elements) > 1 and self._link_sizes[links].sum() > _MAX_LEAF_TRACES:
            labels[elements] = is_right = self._bisect(elements, separator)
            sides = labels[self._links[:, links]]
            separator, leaf_elements = links[is_internal & (sides[0] != sides[1])], elements[:0]
            for side in (0, 1):
                self._dissect(elements[is_right == side], links[(sides == side).any(axis=0)], labels, parts)
        # In this order, the part of the separator that borders a descendant is contiguous.
        midpoints = self._centres[self._links[:, separator]].sum(axis=0)
        if len(separator) > 1:
            separator = separator[np.argsort(midpoints[:, np.ptp(midpoints, axis=0).argmax()], kind="stable")]
        ends = self._next_trace + np.append(0, np.cumsum(self._link_sizes[separator]))
        self._link_starts[separator], self._next_trace = ends[:-1], int(ends[-1])
        parts.append((slice(int(ends[0]), int(ends[-1])), links[~is_internal], leaf_elements))

    def _bisect(self, elements: np.ndarray, links: np.ndarray) -> np.ndarray:
        """Return the side of each element for the coordinate cut with the fewest traces per element cut off."""
        count, ends = len(elements), np.searchsorted(elements, self._links[:, links])
        smaller_sides = np.minimum(np.arange(1, count), np.arange(count - 1, 0, -1))
        best_cost, best_sides = np.inf, np.arange(count) >= count // 2
        for column in self._centres[elements].T:
            ranks = np.argsort(np.argsort(column, kind="stable"))
            first, last = np.sort(ranks[ends], axis=0)
            changes = np.bincount(first, self._link_sizes[links], count) - np.bincount(
                last, self._link_sizes[links], count
            )
            costs = np.where(smaller_sides >= count // 5, (np.cumsum(changes)[:-1] + 1) / smaller_sides, np.inf)
            if costs.min() < best_cost:
                best_cost, best_sides = costs.min(), ranks > costs.argmin()
        return best_sides

    def _list_traces(self, links: np.ndarray) -> np.ndarray:
        starts, sizes = self._link_starts[links], self._link_sizes[links]
        return np.sort(np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum()))


def _find_links(pairs: np.ndarray, element_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct pairs of elements, the index among them of each row, and their row counts."""
    keys, link_of_row, sizes = np.unique(pairs[0] * element_count + pairs[1], return_inverse=True, return_counts=True)
    return np.array(np.divmod(keys, element_count)), link_of_row, sizes


def _find_runs(traces: np.ndarray, front_traces: np.ndarray) -> Runs:
    if not len(traces):
        return []
    positions = np.searchsorted(front_traces, traces)
    bounds = [0, *(np.flatnonzero(np.diff(positions) != 1) + 1).tolist(), len(traces)]
    starts = positions[bounds[:-1]].tolist()
    return [(slice(a, b), slice(start, start + b - a)) for (a, b), start in zip(pairwise(bounds), starts, strict=True)]


class MultifrontalCholesky:
    def __init__(self, tree: EliminationTree, grams: np.ndarray, half_rows: np.ndarray) -> None:
        """Factorize the normal matrix of all rows.

        `grams`, shaped `(elements, n, n)`, has the normal matrix of the rows of one element. `half_rows`, shaped
        `(2 * rows + 1, n)`, has `sqrt(2) a` for each coupling row, then `-sqrt(2) b` for each, and then zeros.
        """
        self._tree = tree
        for ridge in _RIDGES:
            try:
                self._eliminate_elements(grams, half_rows, ridge)
                self._eliminate_traces(ridge)
            except LinAlgError:
                if ridge == _RIDGES[-1]:
                    raise
            else:
                break

    def _eliminate_elements(self, grams: np.ndarray, half_rows: np.ndarray, ridge: float) -> None:
        self._inverses, self._couplings = [], []
        for elements, rows, _ in self._tree.batches:
            couplings = half_rows[rows]
            matrices = grams[elements] + couplings.mT @ couplings
            diagonals = np.einsum("eii->ei", matrices)
            diagonals += 10 * ridge * (diagonals + 1e-6)
            for matrix in matrices:  # LAPACK works in place on the transposes, which are in Fortran order.
                if lapack.dpotrf(matrix.T, overwrite_a=True)[1]:
                    raise LinAlgError("the normal matrix of an element is not positive definite")
                lapack.dtrtri(matrix.T, overwrite_c=True)
            self._inverses.append(matrices)
            self._couplings.append(couplings @ matrices.mT)

    def _eliminate_traces(self, ridge: float) -> None:
        """Only the lower triangle of a front is used."""
        pairs = zip(self._tree.batches, self._couplings, strict=True)
        couplings = {e: block for (elements, *_), blocks in pairs for e, block in zip(elements, blocks, strict=True)}
        self._factors: list[tuple[np.ndarray, np.ndarray]] = []
        complements: list[np.ndarray] = []
        for front in self._tree.fronts:
            count = front.eliminated.stop - front.eliminated.start
            matrix = np.zeros((count + len(front.remaining),) * 2, order="F")
            for element, runs in front.element_runs:
                complement = (couplings[element] @ couplings[element].T).T
                for rows, front_rows in runs:
                    for columns, front_columns in runs:
                        matrix[front_rows, front_columns] -= complement[rows, columns]
            for runs in front.child_runs:
                complement = complements.pop()
                for index, (rows, front_rows) in enumerate(runs):
                    for columns, front_columns in runs[: index + 1]:
                        matrix[front_rows, front_columns] += complement[rows, columns]
            factor, border, complement = matrix[:count, :count], matrix[count:, :count], matrix[count:, count:]
            with threads_for(50 * count * len(matrix) ** 2) if len(matrix) > _MIN_THREADED_SIZE else nullcontext():
                if count:
                    np.einsum("ii->i", factor)[:] += 2 + ridge
                    factor, status = lapack.dpotrf(factor, lower=True, clean=False)
                    if status:
                        raise LinAlgError("the normal matrix of the traces is not positive definite")
                if border.size:
                    border = blas.dtrsm(1.0, factor, border, side=True, lower=True, trans_a=True)
                    complement = blas.dsyrk(-1.0, border, 1.0, complement, lower=True)
            self._factors.append((factor, border))
            complements.append(complement)

    def solve(self, right_side: np.ndarray) -> np.ndarray:
        """Apply the inverse of the normal matrix to `right_side`, shaped `(elements, n)`."""
        tree, traces = self._tree, np.zeros(self._tree.trace_count + 1)
        batches = list(zip(tree.batches, self._inverses, self._couplings, strict=True))
        reduced = [np.matvec(inverses, right_side[elements]) for (elements, *_), inverses, _ in batches]
        for ((*_, indices), _, couplings), vectors in zip(batches, reduced, strict=True):
            traces += np.bincount(indices.ravel(), np.matvec(couplings, vectors).ravel(), len(traces))
        fronts = [(front, *pair) for front, pair in zip(tree.fronts, self._factors, strict=True) if pair[0].size]
        for front, factor, border in fronts:
            traces[front.eliminated] = part = blas.dtrsv(factor, traces[front.eliminated], lower=True)
            traces[front.remaining] -= border @ part
        for front, factor, border in reversed(fronts):
            part = traces[front.eliminated] - traces[front.remaining] @ border
            traces[front.eliminated] = blas.dtrsv(factor, part, lower=True, trans=True)
        solution = np.empty_like(right_side)
        for ((elements, _, indices), inverses, couplings), vectors in zip(batches, reduced, strict=True):
            solution[elements] = np.vecmat(vectors + np.vecmat(traces[indices], couplings), inverses)
        return solution
