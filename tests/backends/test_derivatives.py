"""Implicit derivatives against central differences of the whole rotation."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrot import criteria, rotate, simulate_loadings
from tests.support import HARMAN8, HOLZINGER9, assert_close, jittered, thorough


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def summary(result):
    """One number that depends on every field."""
    fields = (result.loadings, result.rotation, result.phi, result.value)
    return sum(
        (field * np.cos(np.arange(field.size)).reshape(field.shape)).sum() for field in fields
    )


def difference(function, point, direction, step=1e-5):
    return (function(point + step * direction) - function(point - step * direction)) / (2 * step)


@pytest.mark.parametrize(
    ("matrix", "options"),
    [
        (jittered(HOLZINGER9, 2), {"normalize": "kaiser"}),
        (HOLZINGER9, {"criterion": "geomin", "oblique": True, "normalize": "cureton-mulaik"}),
        thorough(HOLZINGER9, {"criterion": "promax"}),
        (HARMAN8, {"criterion": "target", "parameters": {"target": HARMAN8[::-1]}}),
        thorough(simulate_loadings(1, 56, 14)[0], {"criterion": "quartimin", "n_starts": 1}),
    ],
    ids=["batch", "oblique", "promax", "procrustes", "matrix-free"],
)
def test_with_respect_to_the_loadings(matrix, options):
    def function(matrix):
        return summary(rotate(matrix, tol=1e-12, **options))

    direction = jittered(0 * matrix, seed=1, size=1)
    expected = difference(function, matrix, direction)
    forward, gradient = jax.jit(
        lambda x: (jax.jvp(function, (x,), (direction,))[1], jax.grad(function)(x))
    )(matrix)
    np.testing.assert_allclose([forward, np.sum(gradient * direction)], expected, rtol=1e-5)


@pytest.mark.thorough
def test_with_respect_to_parameters_and_weights_to_second_order():
    def function(kappa):
        weights = 1 + kappa * np.arange(8)
        result = rotate(
            HARMAN8,
            lambda L: criteria.crawford_ferguson(L, kappa),
            oblique=True,
            normalize=weights,
            tol=1e-12,
        )
        return summary(result)

    slope = jax.jit(jax.grad(function))
    np.testing.assert_allclose(slope(0.1), difference(function, 0.1, 1), rtol=1e-6)
    np.testing.assert_allclose(
        jax.jit(jax.hessian(function))(0.1), difference(slope, 0.1, 1), rtol=1e-5
    )


@pytest.mark.parametrize("columns", [4, 14])
@pytest.mark.thorough
def test_flat_directions_stay_finite(columns):
    matrix = simulate_loadings(1, 30, columns)[0]

    def function(matrix):  # the other columns are free to turn
        return jnp.sum(
            rotate(matrix, lambda L: jnp.sum(L[:, 0] ** 4), tol=1e-12, n_starts=1).loadings[:, 0]
            ** 2
        )

    direction = jittered(0 * matrix, size=1)
    gradient = jax.jit(jax.grad(function))(matrix)
    np.testing.assert_allclose(
        np.sum(gradient * direction), difference(function, matrix, direction), rtol=1e-4
    )


def test_a_bad_matrix_leaves_a_shared_gradient_alone():
    def function(gamma, stack):
        return rotate(stack, "orthomax", parameters={"gamma": gamma}).loadings[0, 0, 0]

    slope = jax.jit(jax.grad(function))
    clean = slope(0.5, np.stack([HARMAN8, HARMAN8]))
    assert abs(clean) > 1e-3
    assert_close(slope(0.5, np.stack([HARMAN8, np.nan * HARMAN8])), clean, 1e-12)


@pytest.mark.thorough
def test_a_kink_gives_nan_rather_than_a_wrong_number():
    assert np.isnan(jax.jit(jax.jacfwd(lambda x: rotate(x, "lp").loadings))(HARMAN8)).all()


@pytest.mark.thorough
def test_a_run_cut_short_has_the_derivative_of_its_steps():
    def cut(matrix):
        return rotate(matrix, n_starts=1, max_steps=4)

    length = jax.jit(jax.grad(lambda matrix: jnp.sum(cut(matrix).loadings ** 2)))
    assert_close(length(HOLZINGER9), 2 * HOLZINGER9, 1e-10)
    function, direction = jax.jit(lambda x: summary(cut(x))), jittered(0 * HOLZINGER9, size=1)
    np.testing.assert_allclose(
        jax.jvp(function, (HOLZINGER9,), (direction,))[1],
        difference(function, HOLZINGER9, direction, 1e-6),
        rtol=1e-5,
    )


def test_a_failed_matrix_has_nan_for_its_gradient_not_zero():
    stack = np.stack([HARMAN8, np.inf * HARMAN8])
    slopes = jax.jit(jax.grad(lambda x: jnp.sum(rotate(x).loadings ** 2)))(stack)
    assert_close(slopes[0], 2 * HARMAN8)
    assert np.isnan(slopes[1]).all()


@pytest.mark.thorough
def test_single_precision_with_one_dominant_row():
    matrix = simulate_loadings(1, 56, 14)[0] * np.where(np.arange(56) == 0, 100, 1)[:, None]
    direction = jittered(0 * matrix, size=1)
    optimum = rotate(matrix, tol=1e-12).rotation

    def function(matrix, **options):
        return rotate(matrix, init=optimum, n_starts=1, sort=False, **options).loadings

    expected = difference(partial(function, tol=1e-13), matrix, direction, 1e-4)
    single = [np.float32(each) for each in (matrix, direction)]
    tangent = jax.jit(lambda x, v: jax.jvp(function, (x,), (v,))[1])(*single)
    assert np.linalg.norm(tangent - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.thorough
def test_a_direction_too_soft_for_single_precision_gives_nan_not_zero():
    def corner(matrix, weight):
        def penalised(L):
            return jnp.sum(L**4) - weight * (L[0, 0] - L[1, 1]) ** 2

        return rotate(matrix, penalised, n_starts=1).loadings[2, 2]

    matrix, slopes = simulate_loadings(4, 9, 3, seed=1)[0], jax.jit(jax.grad(corner))
    direction = np.outer(np.eye(9)[4], np.eye(3)[0])
    expected = difference(partial(corner, weight=1e4), matrix, direction, 1e-3)
    assert_close(slopes(np.float32(matrix), np.float32(1e4))[4, 0], expected, 1e-3)
    assert np.isnan(slopes(np.float32(matrix), np.float32(1e6))).all()


@pytest.mark.parametrize("criterion", ["quartimin", lambda L: jnp.sum(L[:, :4] ** 4)])
@pytest.mark.thorough
def test_many_factors_to_second_order_with_and_without_flat_directions(criterion):
    matrix = simulate_loadings(1, 39, 13)[0]
    change = np.random.default_rng(0).normal(size=matrix.shape)

    def loss(step):
        result = rotate(matrix + step * change, criterion, n_starts=1, tol=1e-12, sort=False)
        return jnp.sum(result.loadings[:, :4] ** 6)

    with jax.enable_x64(True):
        slope = jax.jit(jax.value_and_grad(jax.grad(loss)))
        (first, second), step = slope(0.0), 1e-5
        np.testing.assert_allclose(first, (loss(step) - loss(-step)) / (2 * step), 1e-6)
        np.testing.assert_allclose(second, (slope(step)[0] - slope(-step)[0]) / (2 * step), 1e-5)


@pytest.mark.thorough
def test_a_stiff_penalty_leaves_the_soft_directions_their_derivative():
    def function(matrix):
        def penalised(L):
            return criteria.varimax(L) - 1e6 * (L[0, 0] - 0.4) ** 2

        return summary(rotate(matrix, penalised, n_starts=1, tol=1e-10, sort=False))

    direction = jittered(0 * HOLZINGER9, size=1)
    np.testing.assert_allclose(
        jax.jit(lambda x: jax.jvp(function, (x,), (direction,))[1])(HOLZINGER9),
        difference(function, HOLZINGER9, direction),
        rtol=1e-4,
    )
