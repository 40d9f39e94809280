"""Aligned draws against brute force and closed forms."""

import itertools

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes

from jaxrot import RotationWarning, align, rotate
from tests.support import HOLZINGER9, assert_close, jittered, random_orthogonal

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
