"""Inputs on which optimisers stop at the wrong place."""

import jax.numpy as jnp
import numpy as np
import pytest

from jaxrot import RotationWarning, Status, criteria, rotate
from tests.support import (
    BFI25,
    CLUSTERS,
    HARMAN8,
    HOLZINGER9,
    assert_close,
    assert_consistent,
    distance,
    random_orthogonal,
    turn,
)

MINIMUM = np.repeat([[0.6, 0.5], [0.6, -0.5]], 4, axis=0)
MAXIMUM = np.repeat([[1.1, 0.1], [0.1, 1.1]], 4, axis=0) / np.sqrt(2)


def varimax_in_the_plane(matrix):
    """Kaiser's (1958) closed form for the angle."""
    points = (matrix[:, 0] + 1j * matrix[:, 1]) ** 2
    return matrix @ turn(np.angle((points**2).sum() - points.sum() ** 2 / len(points)) / 4)


@pytest.mark.parametrize("n_starts", [1, None])
def test_a_start_at_the_minimum_is_left(n_starts):
    assert_close(rotate(MINIMUM, n_starts=n_starts).loadings, MAXIMUM)
    assert_close(rotate(CLUSTERS @ turn(0.3), n_starts=n_starts).loadings, CLUSTERS)


def test_a_saddle_behind_a_symmetry_is_left():
    matrix, expected = np.zeros((16, 4)), np.zeros((16, 4))
    matrix[:8, :2], matrix[8:, 2:] = MINIMUM, CLUSTERS @ turn(0.3)
    expected[:8, :2], expected[8:, 2:] = MAXIMUM, CLUSTERS
    assert distance(rotate(matrix, n_starts=1).loadings, expected) < 1e-6


def test_an_optimal_input_comes_back_exactly():
    result = rotate(CLUSTERS)
    assert result.converged
    assert (result.loadings == CLUSTERS).all()


def test_accuracy_against_the_closed_form():
    stack = np.random.default_rng(0).normal(size=(500, 8, 2))
    for matrix, loadings in zip(stack, rotate(stack, n_starts=1).loadings, strict=True):
        assert distance(loadings, varimax_in_the_plane(matrix)) < 1e-6 * np.abs(loadings).max()


@pytest.mark.parametrize("weakest", [1e-1, 1e-3, 1e-5])
def test_weak_factors_are_rotated_too(weakest):
    truth = np.repeat(np.diag([1, 0.9, 2 * weakest, weakest]), 4, axis=0)
    for seed in range(5):
        assert (
            distance(rotate(truth @ random_orthogonal(4, seed), n_starts=1).loadings, truth) < 1e-6
        )


@pytest.mark.parametrize("criterion", ["varimax", "quartimin", "promax", "entropy"])
def test_the_scale_of_the_data_does_not_matter(criterion):
    expected = rotate(HARMAN8, criterion).rotation
    for scale in (1e-300, 1e-150, 1e-4, 1e4, 1e150, 1e300):
        result = rotate(HARMAN8 * scale, criterion)
        assert_close(result.rotation, expected)
        assert_close(result.loadings / scale, HARMAN8 @ expected)


def test_the_value_is_that_of_the_given_scale():
    assert rotate(HARMAN8 * 1e-30).value == pytest.approx(
        rotate(HARMAN8).value * 1e-120, rel=1e-12, abs=0
    )


@pytest.mark.parametrize(("factor", "offset"), [(1e-8, 0.0), (1e8, 0.0), (1.0, 1e3), (1e-8, 1e3)])
def test_the_scale_of_the_criterion_does_not_matter(factor, offset):
    result = rotate(HOLZINGER9, lambda L: factor * criteria.varimax(L) + offset)
    assert_close(result.loadings, rotate(HOLZINGER9).loadings)


def test_a_users_criterion_that_leaves_the_range_is_an_error():
    for scale in (1e-150, 1e150):
        with pytest.raises(ValueError, match="rescale"):
            rotate(HARMAN8 * scale, lambda L: jnp.sum(L**4))


@pytest.mark.parametrize("criterion", [lambda L: 1.0, lambda L: jnp.sum(L**2)])
def test_a_constant_criterion_returns_the_input(criterion):
    result = rotate(HARMAN8, criterion)
    assert result.converged
    assert (result.loadings == HARMAN8).all()


def test_collapsing_factors_are_not_called_converged():
    with pytest.warns(RotationWarning, match="collapsed.*smaller gamma"):
        result = rotate(BFI25, "oblimin", parameters={"gamma": 0.8})
    assert result.status == Status.COLLAPSED
    assert not result.converged


def test_the_step_limit_is_reported():
    with pytest.warns(RotationWarning, match="max_steps"):
        result = rotate(HOLZINGER9, max_steps=2)
    assert (result.status, result.steps) == (Status.MAX_STEPS, 2)
    assert_consistent(HOLZINGER9, result)


def degenerate_matrices():
    zero_row = HOLZINGER9 * (np.arange(9) > 0)[:, None]
    few_rows = HOLZINGER9 * (np.arange(9) < 2)[:, None]
    return np.stack(
        [zero_row, few_rows, HOLZINGER9 * [1, 1, 0], HOLZINGER9[:, [0, 1, 1]], 0 * HOLZINGER9]
    )


@pytest.mark.parametrize("normalize", [None, "kaiser", "cureton-mulaik"])
def test_degenerate_matrices_reach_an_orthogonal_optimum(normalize):
    stack = degenerate_matrices()
    result = rotate(stack, normalize=normalize)
    assert result.converged.all()
    assert_consistent(stack, result)
    turned = rotate(stack @ random_orthogonal(3), normalize=normalize)
    assert_close(turned.value, result.value, 1e-10)


@pytest.mark.filterwarnings("ignore::jaxrot.RotationWarning")
@pytest.mark.parametrize("criterion", ["quartimin", "promax", lambda L: criteria.quartimin(L)])
def test_degenerate_matrices_converge_or_collapse_obliquely(criterion):
    stack = degenerate_matrices()
    result = rotate(stack, criterion, oblique=True)
    assert set(result.status) <= {Status.CONVERGED, Status.COLLAPSED}
    assert result.converged[0]
    assert_consistent(stack, result, 1e-7)


def test_one_column():
    assert (rotate(-HARMAN8[:, :1]).loadings == HARMAN8[:, :1]).all()
    assert (rotate(-HARMAN8[:, :1], "oblimin").loadings == HARMAN8[:, :1]).all()
    column = HARMAN8[:, :1]
    assert_close(rotate(column, lambda L: -jnp.sum((L + column) ** 2)).loadings, -column)
