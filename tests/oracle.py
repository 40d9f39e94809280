"""The distance from a maximum by dense Newton steps, using nothing of jaxrot.

Rotations are charted in another way than the solver's, and always in double precision.
"""

import jax
import jax.numpy as jnp
import numpy as np


def chart(matrix, rotation, oblique):
    """Loadings and phi as a function of free coordinates that are zero at `rotation`."""
    size = matrix.shape[1]
    cells = np.nonzero(1 - np.eye(size)) if oblique else np.triu_indices(size, 1)

    def at(coordinates):
        step = jnp.zeros((size, size)).at[cells].set(coordinates)
        if not oblique:
            turn = jnp.linalg.solve(jnp.eye(size) - step + step.T, jnp.eye(size) + step - step.T)
            return matrix @ rotation @ turn, jnp.eye(size)
        axes = jnp.linalg.inv(rotation).T @ (jnp.eye(size) + step)
        axes = axes / jnp.linalg.norm(axes, axis=0)
        return matrix @ jnp.linalg.inv(axes).T, axes.T @ axes

    return at, np.zeros(len(cells[0]))


def admissible(rotation, oblique):
    """A single-precision rotation is one only to seven digits."""
    rotation = np.asarray(rotation, float)
    left, _, right = np.linalg.svd(rotation)
    return rotation if oblique else left @ right


def newton_judge(criterion, oblique):
    """`judge(matrix, result, *parameters)` gives the relative distance from the maximum that
    Newton's method finds, or infinity if it finds none, and the Hessian's condition number.
    """

    @jax.jit
    def derivatives(coordinates, matrix, rotation, parameters):
        at = chart(matrix, rotation, oblique)[0]

        def value(coordinates):
            return criterion(at(coordinates)[0], *parameters)

        return jax.grad(value)(coordinates), jax.hessian(value)(coordinates), at(coordinates)[0]

    def judge(matrix, result, *parameters):
        matrix, rotation = np.asarray(matrix, float), admissible(result.rotation, oblique)
        with jax.enable_x64(True):
            size = matrix.shape[1]
            coordinates = np.zeros(size * (size - 1) // (1 if oblique else 2))
            for number in range(11):
                gradient, hessian, loadings = jax.device_get(
                    derivatives(coordinates, matrix, rotation, parameters)
                )
                if not np.isfinite(hessian).all():
                    return np.inf, np.inf
                values, vectors = np.linalg.eigh(-hessian)
                # The criterion is flat, as far as double precision can tell, along the others.
                firm = np.abs(values) > 1e-14 * np.abs(values).max()
                # Beside a stiff valley the soft curvatures mean nothing, so it is entered first.
                damped = (
                    np.maximum(values, 10 * np.abs(gradient).max() + 1e-300)
                    if number < 3
                    else values
                )
                coordinates += vectors[:, firm] @ (gradient @ vectors[:, firm] / damped[firm])
        if (values[firm] < 0).any():
            return np.inf, np.inf
        gap = np.abs(loadings - np.asarray(result.loadings)).max() / np.abs(loadings).max()
        return gap, values.max() / max(values.min(), 1e-300) if firm.any() else np.inf

    return judge


def l1_distance(matrix, result, oblique):
    """For -sum(|L|): solve the optimality conditions with the small loadings held at zero.

    Infinite unless the multipliers lie in [-1, 1], which makes it a maximum.
    """
    loadings = np.asarray(result.loadings, float)
    zeros = np.abs(loadings) < 3 * np.finfo(result.loadings.dtype).eps ** 0.5
    signs = np.where(zeros, 0, np.sign(loadings))
    with jax.enable_x64(True):
        unknowns = np.asarray(matrix, float), admissible(result.rotation, oblique), signs, zeros
        size = loadings.shape[1]
        point = np.zeros(size * (size - 1) // (1 if oblique else 2)), np.zeros(loadings.shape)
        for _ in range(4):
            *point, exact = _l1_step(*point, *unknowns, oblique)
    if not np.abs(point[1]).max() <= 1 + 1e-6:
        return np.inf
    return np.abs(exact - loadings).max() / np.abs(loadings).max()


def _l1_step(coordinates, multipliers, matrix, rotation, signs, zeros, oblique):
    parts = _l1_parts(coordinates, signs + multipliers, matrix, rotation, oblique)
    loadings, jacobian, hessian = jax.device_get(parts)
    held = jacobian[zeros]
    system = np.block([[hessian, held.T], [held, np.zeros((len(held), len(held)))]])
    right = np.concatenate([np.tensordot(signs, jacobian), loadings[zeros]])
    solution = np.linalg.lstsq(system, -right)[0]
    multipliers = np.zeros(signs.shape)
    multipliers[zeros] = solution[len(coordinates) :]
    return coordinates + solution[: len(coordinates)], multipliers, loadings


@jax.jit(static_argnums=4)
def _l1_parts(coordinates, weights, matrix, rotation, oblique):
    def loadings(coordinates):
        return chart(matrix, rotation, oblique)[0](coordinates)[0]

    hessian = jax.hessian(lambda coordinates: jnp.sum(weights * loadings(coordinates)))
    return loadings(coordinates), jax.jacfwd(loadings)(coordinates), hessian(coordinates)
