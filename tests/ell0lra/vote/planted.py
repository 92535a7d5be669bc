"""Low-rank matrices with planted errors, for the tests and the benchmark."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd


class Planted(NamedTuple):
    A: np.ndarray
    L: np.ndarray
    errors: np.ndarray

    def distance(self, low_rank):
        """Return the relative error of a recovered matrix."""
        return np.linalg.norm(low_rank - self.L) / np.linalg.norm(self.L)


def planted(shape, rank, share, kind="gaussian", seed=0):
    """Return a matrix with `share` of its entries wrong, by amounts as large as the entries.

    The kinds are gaussian, integer, scales (log-normal row scales), block (the errors form one
    block), zeros (wrong entries are 0) and layered (95% of the rows lie in a proper subspace).
    """
    rng = np.random.default_rng(seed)
    m, n = (shape, shape) if isinstance(shape, int) else shape
    U, W = rng.standard_normal((m, rank)), rng.standard_normal((n, rank))
    if kind == "integer":
        U, W = rng.integers(-9, 10, (m, rank)), rng.integers(-9, 10, (n, rank))
    if kind == "scales":
        U *= rng.lognormal(0, 2, (m, 1))
    if kind == "layered":
        U[rng.permutation(m)[m // 20 :], -1] = 0
    L, errors = U @ W.T, rng.random((m, n)) < share
    if kind == "block":
        rows, columns = (rng.permutation(size) < size * share**0.5 for size in (m, n))
        errors = np.outer(rows, columns)
    A, count = L.copy(), np.count_nonzero(errors)
    if kind == "integer":
        A[errors] += rng.integers(1, 100, count) * rng.choice([-1, 1], count)
    elif kind == "zeros":
        A[errors] = 0
    else:
        A[errors] += rng.uniform(-3, 3, count) * rank**0.5
    return Planted(A, L, errors)


def spoiled(L, share, seed=7):
    """Return a given matrix with standard normal errors in `share` of its entries."""
    rng = np.random.default_rng(seed)
    errors = rng.random(L.shape) < share
    return Planted(L + errors * rng.standard_normal(L.shape), L, errors)


def employment():
    """Return monthly US employment by sector, which has rank 16."""
    path = Path(__file__).parents[3] / "docs" / "examples" / "us-employment.csv"
    return pd.read_csv(path, index_col=0).iloc[:, :-1]
