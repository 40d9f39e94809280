"""User functions compile once, and never go stale."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrot import criteria, rotate, tuning
from jaxrot.staging.inspection import has_kinks, is_even
from jaxrot.staging.program import trace
from jaxrot.staging.replay import replay
from tests.support import HARMAN8, HOLZINGER9, assert_close, compilations, distance, jittered

GAMMA = 0.0


def orthomax(loadings, gamma):
    return jnp.sum(loadings**4) - gamma / len(loadings) * jnp.sum(jnp.sum(loadings**2, 0) ** 2)


@pytest.fixture
def compiling(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_DIRECT_CALLS", 0)


@pytest.mark.usefixtures("compiling")
def test_fresh_lambdas_partials_and_values_share_one_compilation():
    expected = {0: rotate(HARMAN8, "quartimax").loadings, 1: rotate(HARMAN8).loadings}
    with compilations(1):
        for gamma in (0.0, 1.0, 0, 1):
            assert_close(
                rotate(HARMAN8, lambda L, g=gamma: orthomax(L, g)).loadings, expected[gamma]
            )
            assert_close(rotate(HARMAN8, partial(orthomax, gamma=gamma)).loadings, expected[gamma])
    rotate(HARMAN8, partial(criteria.orthomax, gamma=0.5))
    with compilations(0):
        assert_close(rotate(HARMAN8, partial(criteria.orthomax, gamma=0.0)).loadings, expected[0])


@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit])
def test_a_changed_global_is_seen(wrap, monkeypatch):
    @wrap
    def criterion(loadings):
        return orthomax(loadings, GAMMA)

    assert_close(rotate(HARMAN8, criterion).loadings, rotate(HARMAN8, "quartimax").loadings)
    monkeypatch.setitem(globals(), "GAMMA", 1.0)
    assert_close(rotate(HARMAN8, criterion).loadings, rotate(HARMAN8).loadings)


@pytest.mark.usefixtures("compiling")
def test_an_array_changed_in_place_is_seen():
    target = HARMAN8.copy()

    def criterion(loadings):
        return -jnp.sum((loadings - target) ** 2)

    assert_close(rotate(HARMAN8, criterion).loadings, target)
    target[:] = -HARMAN8[:, ::-1]
    with compilations(0):
        assert_close(rotate(HARMAN8, criterion).loadings, target)


def test_values_captured_in_nested_programs_are_seen():
    def looped(gamma):
        return lambda L: jax.lax.fori_loop(0, 1, lambda _, total: total + orthomax(L, gamma), 0.0)

    assert_close(rotate(HARMAN8, looped(0.0)).loadings, rotate(HARMAN8, "quartimax").loadings)
    assert_close(rotate(HARMAN8, looped(1.0)).loadings, rotate(HARMAN8).loadings)


@pytest.mark.usefixtures("compiling")
@pytest.mark.thorough
def test_custom_derivative_rules_are_part_of_the_program():
    def with_rule(sign):
        fourth = jax.custom_jvp(lambda x: x**4)
        fourth.defjvps(lambda tangent, _, x: sign * 4 * x**3 * tangent)
        return lambda L: jnp.sum(fourth(L))

    expected = rotate(HARMAN8, "quartimax").loadings
    assert_close(rotate(HARMAN8, with_rule(1.0)).loadings, expected)
    with compilations(0):
        rotate(HARMAN8, with_rule(1.0))
    with pytest.warns(UserWarning):
        assert not rotate(HARMAN8, with_rule(-1.0), max_steps=50).converged


@pytest.mark.usefixtures("compiling")
def test_batch_sizes_and_limits_do_not_recompile():
    rotate(jittered(HARMAN8, 2), n_starts=1)
    with compilations(0):
        for shape in ((3,), (700,), (4, 5)):
            rotate(jittered(HARMAN8, *shape), n_starts=1, tol=1e-9, max_steps=99, seed=3)


@pytest.mark.parametrize(
    "quartimax",
    [
        lambda L: jnp.sum(jnp.sort(L**4, axis=1)),
        lambda L: jnp.sum(L[np.array([8, 7, 6, 5, 4, 3, 2, 1, 0])] ** 4),
        lambda L: jnp.sum(jnp.linalg.svd(L**2, compute_uv=False) ** 2),
        lambda L: jnp.trace((L * L).T @ (L * L)),
        jax.jit(lambda L: jnp.sum(jax.vmap(lambda row: jnp.cumsum(row**4)[-1])(L))),
    ],
)
def test_criteria_that_sort_index_or_call_linear_algebra(quartimax):
    result = rotate(HOLZINGER9, quartimax)
    assert distance(result.loadings, rotate(HOLZINGER9, "quartimax").loadings) < 1e-6


def staged(function):
    shapes = [jax.ShapeDtypeStruct(shape, np.float64) for shape in ((9, 3), (3, 3))]
    return trace(lambda loadings, phi: function(loadings), shapes)


@pytest.mark.parametrize(
    "function",
    [
        lambda L: jnp.sum(jnp.log(L**2).sum(axis=1) * np.arange(9)) + jnp.log(1 + L**2).sum(),
        lambda L: jnp.log(L**2).sum(axis=0)[1] + jnp.max(L[1::2, :2] * np.array([2.0, 3.0])),
        lambda L: jnp.prod(L[:, :, None] + L[:, None, :2], axis=(0, 2))[1],
        lambda L: jnp.linalg.slogdet(L.T @ L)[1] + jax.nn.softplus(L).reshape(-1)[4],
        lambda L: jnp.sum(jnp.log(jnp.where(L > 0, L, 0))),
        lambda L: jnp.sum(jnp.log(L)),
    ],
)
def test_replay_computes_the_function_and_its_gradient(function):
    with jax.enable_x64(True):
        program, constants = staged(function)
        replayed = jax.value_and_grad(lambda L: replay(program, constants, L.T, jnp.eye(3)))
        for actual, expected in zip(
            jax.jit(replayed)(HOLZINGER9),
            jax.jit(jax.value_and_grad(function))(HOLZINGER9),
            strict=True,
        ):
            np.testing.assert_allclose(actual, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("function", "even", "kinked"),
    [
        (criteria.geomin, True, False),
        (criteria.bifactor, True, False),
        (lambda L: jnp.sum(jnp.abs(L) ** 4), True, False),
        (lambda L: jnp.sum(jnp.abs(L)), True, True),
        (lambda L: jnp.sum((L - 1) ** 2), False, False),
        (lambda L: jnp.sum(jax.nn.relu(L)), False, True),
    ],
)
def test_inspection(function, even, kinked):
    with jax.enable_x64(True):
        program, _ = staged(function)
    assert (is_even(program), has_kinks(program)) == (even, kinked)
