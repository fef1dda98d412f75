"""Steps on sparse matrices. None goes through BLAS, whose sums depend on its threads."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from oplt.compiled.arrays import Array

Matrix = Any
"""A SciPy CSR array of float32."""

# A label keeps about this many of its heaviest features. More costs time and memory.
_KEPT_FEATURES = 500
# Sums are made for about this many labels of examples at a time, and cut before the next.
_PAIRS = 20_000


def sums_by_label(labels: Matrix, rows: Matrix) -> Matrix:
    """For each label, the sum of its examples' rows, cut to its heaviest entries, at length 1."""
    examples = labels.T.tocsr()
    steps = np.searchsorted(examples.indptr, np.arange(0, examples.nnz, _PAIRS))
    cuts = np.unique(np.append(steps, examples.shape[0]))
    pieces = [unit_rows(_heaviest(examples[low:high] @ rows)) for low, high in pairwise(cuts)]
    return sparse.vstack(pieces, format="csr")


def _heaviest(matrix: Matrix) -> Matrix:
    for row in np.flatnonzero(np.diff(matrix.indptr) > _KEPT_FEATURES):
        values = matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]]
        sizes = np.abs(values)
        values[sizes < np.partition(sizes, -_KEPT_FEATURES)[-_KEPT_FEATURES]] = 0
    matrix.eliminate_zeros()
    return matrix


def squared_lengths(matrix: Matrix) -> Array:
    squares = sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), shape=matrix.shape)
    lengths: Array = squares @ np.ones(matrix.shape[1], np.float32)
    return lengths


def unit_rows(matrix: Matrix) -> Matrix:
    lengths = np.sqrt(squared_lengths(matrix)).clip(min=1e-20)
    values = matrix.data / np.repeat(lengths, np.diff(matrix.indptr))
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def shared_columns(matrix: Matrix) -> Matrix:
    """Without the columns that fewer than two rows have, which make no rows alike.

    So the work on a node follows its own size, and not that of the whole vocabulary.
    """
    shared = np.bincount(matrix.indices, minlength=matrix.shape[1]) > 1
    return matrix[:, np.flatnonzero(shared)]
