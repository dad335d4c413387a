"""The step of a small problem with as many residuals as parameters."""

import numpy as np
from scipy.linalg import lapack


def solve_dense(matrix: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    """Return the solution by LU factorization, or NaN if `matrix` is singular."""
    *_, solution, status = lapack.dgesv(matrix, right_side)
    return np.full_like(right_side, np.nan) if status else solution
