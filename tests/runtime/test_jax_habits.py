"""What JAX programs bring along: keys, pytrees, callbacks, strict settings and half precision."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxrot import RotationWarning, criteria, rotate
from tests.support import (
    CLUSTERS,
    HARMAN8,
    HARMAN8_VARIMAX,
    HOLZINGER9,
    assert_close,
    distance,
    jittered,
    turn,
)

GAMMA = 0.0


def test_a_key_as_the_seed():
    def search(seed):  # one step from each start, so that the result shows the starts
        return rotate(HOLZINGER9, n_starts=8, seed=seed, max_steps=1).loadings

    with pytest.warns(RotationWarning):
        one, raw, other = map(search, [jax.random.key(1), jax.random.PRNGKey(1), jax.random.key(2)])
    assert (one == raw).all()
    assert distance(one, other) > 1e-3
    traced = jax.jit(jax.vmap(search))(jax.vmap(jax.random.key)(np.array([1, 2])))
    assert_close(traced, [one, other], 1e-4)


def test_keys_in_closures_and_in_pytrees_for_each_matrix():
    def noisy(loadings, extra):
        noise = jax.random.normal(extra["key"], loadings.shape, jnp.float32)
        return -jnp.sum((loadings - extra["size"][0] * noise) ** 2)

    keys, sizes = jax.random.split(jax.random.key(0), 3), np.array([1.0, -1, 2])
    stack = np.stack([HARMAN8] * 3)
    result = rotate(stack, noisy, per_matrix={"extra": {"key": keys, "size": (sizes,)}})
    for key, size, loadings in zip(keys, sizes, result.loadings, strict=True):
        left, _, right = np.linalg.svd(HARMAN8.T @ np.array(jax.random.normal(key, (8, 2))) * size)
        assert_close(loadings, HARMAN8 @ left @ right)
    closed = rotate(HARMAN8, lambda L: noisy(L, {"key": keys[0], "size": [1.0]}))
    assert_close(closed.loadings, result.loadings[0])


@jax.custom_vjp
def fourth_powers(values):
    return jax.pure_callback(lambda x: np.asarray(x) ** 4, values, values, vmap_method="sequential")


fourth_powers.defvjp(lambda x: (fourth_powers(x), x), lambda x, bar: (4 * x**3 * bar,))


@pytest.mark.parametrize(
    "quartimax",
    [
        lambda L: jnp.sum(fourth_powers(L)),
        lambda L: jnp.sum(L**4) / jnp.sum(L < 2, dtype=jnp.int32),
    ],
    ids=["callback", "count"],
)
def test_callbacks_and_narrow_integers(quartimax):
    assert_close(rotate(HARMAN8, quartimax).loadings[0], (0.89876, 0.19482), 1e-5)


def test_strict_settings():
    def corner(matrix):
        return rotate(matrix, n_starts=2).loadings[0, 0]

    single = jnp.asarray(HARMAN8, jnp.float32)
    expected = jax.jit(jax.grad(corner))(single)
    with (
        jax.disable_jit(),
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
        jax.debug_nans(True),
    ):
        assert_close(rotate(HARMAN8).loadings[0], HARMAN8_VARIMAX, 1e-4)
        assert_close(rotate(single).communalities, (HARMAN8**2).sum(1), 1e-5)
        assert_close(jax.jit(jax.grad(corner))(single), expected, 1e-4)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])
def test_half_precision_comes_back_in_its_own_type(dtype):
    half = jnp.asarray(HARMAN8, dtype)
    for result in (rotate(half), rotate(np.asarray(half)), jax.jit(rotate)(half)):
        assert result.loadings.dtype == result.rotation.dtype == result.phi.dtype == dtype
        assert_close(np.asarray(result.loadings, float)[0], HARMAN8_VARIMAX, 1e-2)
        assert_close(np.asarray(result.optima[0].loadings, float)[0], HARMAN8_VARIMAX, 2e-2)
        assert "0.88" in str(result)
        assert result.table().shape[0] >= 8


@pytest.mark.parametrize("n_starts", [1, None])
def test_unsorted_columns_stay_with_the_start(n_starts):
    for excess in (1.001, 0.999):
        truth = CLUSTERS * [excess, -1]
        result = rotate(truth @ turn(0.2), init=np.eye(2), n_starts=n_starts, sort=False)
        assert_close(result.loadings, truth)
    swap = np.array([[0, -1], [1, 0]])
    for criterion in ("varimax", "quartimin", "promax"):
        result = rotate(CLUSTERS @ turn(0.2), criterion, init=swap, n_starts=n_starts, sort=False)
        assert_close(result.loadings, CLUSTERS @ swap)


def in_a_loop(carry, loadings):
    return carry, criteria.orthomax(loadings, GAMMA)


def in_a_branch(loadings):
    return criteria.orthomax(loadings, GAMMA)


def test_a_global_inside_a_named_body_is_read_anew(monkeypatch):
    def criterion(L):
        looped = jax.lax.scan(in_a_loop, 0, L[None])[1][0]
        branched = jax.lax.cond(L[0, 0] < 9, in_a_branch, jnp.sum, L)
        return looped + branched + jax.checkpoint(in_a_branch)(L)

    assert_close(rotate(HARMAN8, criterion).loadings[0], (0.89876, 0.19482), 1e-5)
    monkeypatch.setitem(globals(), "GAMMA", 1.0)
    assert_close(rotate(HARMAN8, criterion).loadings[0], HARMAN8_VARIMAX, 1e-4)


@pytest.mark.thorough
def test_optax_lbfgs_inside_jit():
    stack, solver = jittered(HOLZINGER9, 2), optax.lbfgs()
    with jax.enable_x64(True):
        result = jax.jit(lambda A: rotate(A, "quartimin", solver=solver, n_starts=1))(stack)
    assert (
        max(map(distance, result.loadings, rotate(stack, "quartimin").loadings, strict=True)) < 1e-6
    )
