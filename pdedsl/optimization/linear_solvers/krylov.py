"""Krylov methods that stop on the size of the correction, which is what a Gauss-Newton step needs.

SciPy's stop on the unpreconditioned residual, whose size says little about the error of a differential equation.
"""

from collections.abc import Callable

import numpy as np

type Operator = Callable[[np.ndarray], np.ndarray]


def solve_gmres(
    multiply: Operator, right_side: np.ndarray, tolerance: float, max_iterations: int
) -> tuple[np.ndarray, float, int]:
    """Solve `multiply(x) = right_side` for a real vector, without restarts.

    Returns `x`, the norm of its residual, and the number of products. The system must be preconditioned on the left.
    """
    norm = float(np.linalg.norm(right_side))
    if not 0 < norm < np.inf:
        return right_side, norm, 0
    basis, hessenberg = np.empty((max_iterations + 1, len(right_side))), np.zeros((max_iterations + 1, max_iterations))
    np.divide(right_side, norm, out=basis[0])
    null_vector = np.ones(max_iterations + 1)  # Left null vector of the Hessenberg matrix; it gives the residual.
    for count in range(1, max_iterations + 1):
        vector = multiply(basis[count - 1])
        hessenberg[:count, count - 1] = projections = basis[:count] @ vector
        vector = vector - projections @ basis[:count]
        hessenberg[count, count - 1] = length = np.linalg.norm(vector)
        if not np.isfinite(length):
            return right_side, np.inf, count
        null_vector[count] = -(null_vector[:count] @ projections) / max(length, 1e-100)
        if norm <= tolerance * np.linalg.norm(null_vector[: count + 1]):
            break
        np.divide(vector, length, out=basis[count])
    matrix, target = hessenberg[: count + 1, :count], np.eye(count + 1)[0] * norm
    weights = np.linalg.lstsq(matrix, target)[0]
    return weights @ basis[:count], float(np.linalg.norm(matrix @ weights - target)), count


def solve_conjugate_gradients(
    multiply: Operator,
    precondition: Operator,
    right_side: np.ndarray,
    measure: Callable[[np.ndarray], float],
    tolerances: tuple[float, float],
    max_iterations: int,
) -> tuple[np.ndarray, float, int]:
    """Solve a positive semidefinite system, until the preconditioned residual is small in `measure` and in energy.

    `tolerances` are absolute, and relative to the solution. Returns the solution, that norm, and the product count.
    """
    solution, residual = np.zeros_like(right_side), right_side
    direction = correction = precondition(residual)
    product, error, count = np.vdot(residual, correction), 0.0, 0
    first_product = product
    while count < max_iterations and product > 0:
        image, count = multiply(direction), count + 1
        if not (curvature := np.vdot(direction, image)) > 0:
            break
        solution, residual = solution + product / curvature * direction, residual - product / curvature * image
        correction = precondition(residual)
        product, previous_product = np.vdot(residual, correction), product
        if (error := measure(correction)) <= max(tolerances[0], tolerances[1] * measure(solution)) and (
            product <= max(100 * tolerances[0] ** 2, tolerances[1] ** 2 * first_product)
        ):
            break
        direction = correction + product / previous_product * direction
    return solution, error, count
