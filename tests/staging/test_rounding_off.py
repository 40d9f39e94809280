"""A criterion with its kinks rounded off tends to the criterion, and has no kinks left."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrot import criteria
from jaxrot.staging.program import trace
from jaxrot.staging.replay import replay
from jaxrot.staging.rounding_off import rounded_off
from tests.support import HOLZINGER9, assert_close

MASK = np.eye(9, 3)
ON_A_KINK = HOLZINGER9 * (1 - MASK)


@pytest.mark.parametrize(
    "function",
    [
        lambda L: jnp.sum(jnp.abs(L)) + jnp.trace(L.T @ L[:, :2]),
        lambda L: jnp.sum(jnp.where(L > 0, L, -2 * L) * jnp.where(jnp.asarray(MASK) > 0, 3, 1)),
        lambda L: jnp.sum(jnp.sign(L) * L + jnp.sqrt(L**2)),
        lambda L: jnp.sum(jax.nn.relu(L) + jnp.clip(L, -jnp.inf, 0) / 2),
        lambda L: jnp.max(-(L[:2, :2] ** 2) + L[0, 0]) + jnp.min(jnp.stack([L[0, 0], L[1, 1]])),
        criteria.lp,
    ],
)
def test_the_limit_is_the_function_and_the_slope_is_continuous(function):
    with jax.enable_x64(True):
        shapes = [jax.ShapeDtypeStruct(shape, np.float64) for shape in ((9, 3), (3, 3))]
        program, constants = rounded_off(*trace(lambda L, phi: function(L), shapes))
        smooth = jax.jit(
            jax.value_and_grad(lambda L, width: replay(program, constants, L.T, jnp.eye(3), width))
        )
        for matrix in (HOLZINGER9, ON_A_KINK):
            assert_close(smooth(matrix, 1e-10)[0], function(jnp.asarray(matrix)), 1e-8)
        step = 1e-9 * MASK * [1, -1, 2]
        assert_close(smooth(ON_A_KINK + step, 1e-3)[1], smooth(ON_A_KINK - step, 1e-3)[1], 1e-4)


def test_sums_of_logarithms_keep_their_gradient():
    def criterion(loadings, phi):
        return jnp.sum(jnp.log(loadings**2 + 0.1)) - jnp.abs(loadings[0, 0])

    given = np.random.default_rng(0).normal(size=(6, 3)), np.eye(3)
    with jax.enable_x64(True):
        staged = trace(criterion, [jax.ShapeDtypeStruct(each.shape, float) for each in given])
        smooth = rounded_off(*staged)
        slopes = jax.grad(lambda values: replay(*smooth, values.T, given[1], jnp.array(1e-9)))
        assert_close(slopes(given[0]), jax.grad(criterion)(*given))
