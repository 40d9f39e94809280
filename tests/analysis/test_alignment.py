"""Aligned draws against brute force and closed forms."""

import itertools
from functools import partial

import jax
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy.linalg import orthogonal_procrustes
from scipy.optimize import linear_sum_assignment

from jaxrot import RotationWarning, align, pca, rotate
from tests.support import HOLZINGER9, SCORES9, assert_close, jittered, random_orthogonal

SIGNED = np.array(
    [
        np.eye(3)[list(order)] * signs
        for order in itertools.permutations(range(3))
        for signs in itertools.product([1, -1], repeat=3)
    ]
)


def test_signed_permutations_have_no_spread_afterwards():
    loadings = jittered(np.repeat(np.eye(3), 3, axis=0))
    loadings /= np.linalg.norm(loadings, axis=0)  # equal variances
    phi, scores = (
        np.array([[1, 0.5, -0.2], [0.5, 1, 0.1], [-0.2, 0.1, 1]]),
        jittered(np.zeros((4, 3))),
    )
    result = align(loadings @ SIGNED, phi=SIGNED.mT @ phi @ SIGNED, scores=scores @ SIGNED)
    for field in (result.loadings, result.phi, result.scores):
        assert not np.ptp(field, axis=0).any()
    assert_close(result.congruence, 1, 1e-12)
    assert_close(
        result.scores @ result.loadings.mT, np.broadcast_to(scores @ loadings.T, (48, 4, 9)), 1e-12
    )


def test_the_best_of_all_signed_permutations_is_found():
    stack = np.random.default_rng(0).normal(size=(2, 100, 9, 3))
    least = np.linalg.norm(stack[:, :, None] @ SIGNED - HOLZINGER9, axis=(-2, -1)).min(axis=-1)
    assert_close(
        np.linalg.norm(align(stack, HOLZINGER9).loadings - HOLZINGER9, axis=(-2, -1)), least, 1e-12
    )


def test_procrustes():
    turned = HOLZINGER9 @ np.stack([random_orthogonal(3, seed) for seed in range(5)])
    assert_close(np.ptp(align(turned, method="procrustes").loadings, axis=0), 0, 1e-12)
    target = jittered(HOLZINGER9)
    assert_close(
        align(turned, target, method="procrustes").transform[2],
        orthogonal_procrustes(turned[2], target)[0],
        1e-12,
    )


def test_a_batch_result_brings_its_phi_and_rotation():
    stack = jittered(HOLZINGER9, 30)
    rotated = rotate(stack, "quartimin")
    result = align(rotated)
    assert_close(stack @ result.rotation, result.loadings, 1e-12)
    assert_close(result.loadings @ result.phi @ result.loadings.mT, stack @ stack.mT, 1e-10)
    assert result.loadings.std(axis=0).max() < rotated.loadings.std(axis=0).max() / 2
    with pytest.raises(ValueError, match="correlated factors"):
        align(rotated, method="procrustes")


def test_a_bad_draw_is_left_out():
    stack = HOLZINGER9 @ SIGNED[:4]
    stack[0, 0, 0] = np.nan
    with pytest.warns(RotationWarning, match="1 of 4"):
        result = align(stack)
    assert np.isnan(result.loadings[0]).all()
    assert not np.ptp(result.loadings[1:], axis=0).any()


@pytest.mark.parametrize("criterion", ["varimax", "quartimin"])
def test_unrotated_scores_are_carried_through_the_rotation(criterion):
    stack, scores = jittered(HOLZINGER9, 30), jittered(np.zeros((5, 3)), 30, seed=1, size=1)
    rotated = rotate(stack, criterion)
    result = align(rotated, unrotated_scores=scores)
    assert_close(result.scores @ result.loadings.mT, scores @ stack.mT, 1e-12)
    with pytest.raises(ValueError, match="as unrotated_scores"):
        align(rotated, scores=scores)
    with pytest.raises(ValueError, match="need the rotation"):
        align(stack, unrotated_scores=scores)
    with pytest.raises(ValueError, match="not both"):
        align(stack, rotation=rotated.rotation, scores=scores, unrotated_scores=scores)


def test_a_fit_takes_its_own_scores():
    fit = pca(SCORES9, 3, rotation="quartimin")
    scores, plain = fit.scores(SCORES9), pca(SCORES9, 3).scores(SCORES9)
    expected = np.asarray(scores) @ SIGNED[9]
    reference = np.asarray(fit.loadings) @ SIGNED[9]
    assert_close(align(fit, reference, scores=scores).scores, expected, 1e-12)
    assert_close(align(fit, reference, unrotated_scores=plain.iloc[:, ::-1]).scores, expected)


def test_the_printout_names_the_reference():
    stack = jittered(HOLZINGER9, 2)
    assert "with the mean of the draws" in repr(align(stack))
    assert "with the given reference" in repr(align(stack, HOLZINGER9))


def test_a_traced_assignment_is_exact():
    stack = np.random.default_rng(0).normal(size=(2, 100, 12, 8)).astype(np.float32)
    reference = stack[0, 0] * 1e-12
    stack[1, 1], stack[1, 2] = 0, np.round(stack[1, 2, :, :1])  # ties
    best = [
        sizes[linear_sum_assignment(sizes, maximize=True)].sum()
        for sizes in np.abs(stack.mT @ stack[0, 0]).reshape(-1, 8, 8)
    ]
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        result = jax.jit(jax.vmap(align, (0, None)))(stack, reference)
    assert_close((result.loadings * stack[0, 0]).sum(axis=(-2, -1)).ravel(), best, 1e-4)
    assert_close(result.transform @ result.transform.mT - np.eye(8), 0, 0)
    assert "200 aligned draws" in repr(result)


def test_a_rotation_is_a_layer():
    scores, reference = jittered(np.zeros((5, 3)), size=1), HOLZINGER9 @ SIGNED[9]

    def layer(matrix):
        rotated = rotate(matrix, "quartimin", n_starts=1, tol=1e-11)
        result = align(rotated, reference, unrotated_scores=scores)
        return result.loadings, result.phi, result.scores

    step = jittered(np.zeros((9, 3)), size=1)
    with jax.enable_x64(True):
        values, slopes = jax.jit(lambda each: jax.jvp(layer, (each,), (step,)))(HOLZINGER9)
    above, below = layer(HOLZINGER9 + 1e-5 * step), layer(HOLZINGER9 - 1e-5 * step)
    for value, slope, high, low in zip(values, slopes, above, below, strict=True):
        assert_close(value, (high + low) / 2)
        assert_close(slope, (high - low) / 2e-5, 1e-4)


@pytest.mark.parametrize("method", ["permutation", "procrustes"])
@pytest.mark.parametrize("phase", [1, np.exp(1j)], ids=["real", "complex"])
def test_derivatives_agree_with_differences(method, phase):
    """Orthonormal columns make all singular values equal, where the SVD has no derivative."""
    reference = np.eye(5, 3) * phase

    @jax.jit
    def aligned(draw, reference):
        result = align(draw, reference, method=method)
        return result.loadings, result.congruence

    with jax.enable_x64(True):
        check_grads(aligned, (reference @ SIGNED[9] * phase, reference), 1, eps=1e-6)
        check_grads(aligned, (reference @ SIGNED[9] * phase, reference), 2, ["fwd"], eps=1e-6)


@pytest.mark.parametrize("method", ["permutation", "procrustes"])
def test_a_bad_traced_draw_spoils_no_other(method):
    stack = jittered(HOLZINGER9, 3)
    stack[0, 0, 0] = np.inf

    def loss(stack, reference):
        result = align(stack, reference, method=method)
        return (result.loadings[-2:] ** 3).sum() + result.congruence[-2:].sum(), result

    gradient = jax.jit(jax.grad(loss, (0, 1), has_aux=True))
    (own, shared), result = gradient(stack, HOLZINGER9)
    (expected_own, expected_shared), _ = gradient(stack[[1, 1, 2]], HOLZINGER9)
    assert all(np.isnan(each[0]).all() for each in (own, result.loadings, result.congruence))
    assert_close(own[1:], expected_own[1:])
    assert_close(shared, expected_shared)
    assert np.isnan(gradient(stack, np.nan * HOLZINGER9)[1].loadings).all()


def test_a_turn_that_is_not_unique_has_no_derivative():
    gradient = jax.grad(lambda each: align(each, HOLZINGER9, method="procrustes").transform.sum())
    assert np.isnan(jax.jit(gradient)(HOLZINGER9 * [1, 0, 0])).all()


def test_what_cannot_be_traced_is_refused():
    with pytest.raises(ValueError, match="needs a reference"):
        jax.jit(align)(jittered(HOLZINGER9, 2))
    turn = partial(align, reference=HOLZINGER9, method="procrustes")
    with pytest.raises(ValueError, match="correlated factors"):
        jax.jit(turn)(rotate(jittered(HOLZINGER9, 2), "quartimin"))
    assert np.isnan(jax.jit(turn)(HOLZINGER9, phi=np.eye(3) + 0.1).loadings).all()


def test_sharded_draws():
    mesh = jax.make_mesh((1,), ("draws",), (jax.sharding.AxisType.Explicit,))
    stack = jax.device_put(HOLZINGER9 @ SIGNED, jax.NamedSharding(mesh, jax.P("draws")))

    def aligned(draws):
        return align(draws, HOLZINGER9).loadings

    mapped = jax.shard_map(aligned, mesh=mesh, in_specs=jax.P("draws"), out_specs=jax.P("draws"))
    for function in (aligned, mapped):
        assert_close(np.asarray(jax.jit(function)(stack)) - HOLZINGER9, 0)
