"""Inside a caller's program, the code is chosen by what that is lowered for."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrot import criteria, rotate, simulate_loadings
from tests.support import HOLZINGER9, assert_close, jittered, run_script

STACK = jittered(HOLZINGER9, 400)


@pytest.fixture(autouse=True)
def _double():
    with jax.enable_x64(True):
        yield


def loadings(matrices):
    return rotate(matrices).loadings


@pytest.mark.parametrize("function", [loadings, jax.vmap(loadings)])
def test_a_batch_is_solved_as_it_is_outside(function):
    assert "callback" in jax.jit(function).lower(STACK).as_text()
    assert np.array_equal(jax.jit(function)(STACK), rotate(STACK, backend="loops").loadings)


def test_one_small_matrix_after_another_is_a_kernel_of_the_program():
    program = jax.jit(lambda stack: jax.lax.map(loadings, stack)).lower(STACK).compile()
    assert 'xla_cpu_small_call="true"' in program.as_text()
    assert "callback" not in program.as_text()
    assert_close(program(STACK), loadings(STACK))


def test_an_export_is_whole():
    exported = jax.export.export(jax.jit(loadings), platforms=["cpu", "cuda"])(STACK)
    assert "callback" not in exported.mlir_module()
    assert_close(exported.call(STACK), loadings(STACK))


def test_a_mapped_parameter():
    def fitted(gamma):
        return rotate(STACK, "orthomax", parameters={"gamma": gamma}).loadings

    assert_close(jax.vmap(fitted)(jnp.array([0.0, 1.0]))[1], loadings(STACK))


@pytest.mark.parametrize("backend", [None, "loops"])
@pytest.mark.thorough
def test_a_steep_curved_kink_is_followed(backend):
    matrix = simulate_loadings(1, 25, 5)[0]

    def exact(loadings):
        return criteria.varimax(loadings) - 100 * jnp.abs(loadings[0, 0] - 0.4)

    result = jax.jit(lambda given: rotate(given, exact, n_starts=2, backend=backend))(matrix)
    assert result.converged
    assert_close(result.loadings[0, 0], 0.4, 1e-8)
    assert_close(result.loadings, rotate(matrix, exact, n_starts=2).loadings)


CROWDED = """
import os
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
from concurrent.futures import ThreadPoolExecutor
import jax, numpy as np, jaxrot
stack = jaxrot.simulate_loadings(8, 400, 24).astype(np.float32)
rotated = jax.jit(lambda x: jaxrot.rotate(x, init=np.eye(24), n_starts=1).loadings)

def chain(x):
    for _ in range(40):  # more than JAX keeps in flight
        x = rotated(x)
    return np.isfinite(x).all()

with ThreadPoolExecutor(4) as pool:
    assert all(pool.map(chain, [stack] * 4))
"""


@pytest.mark.thorough
def test_many_callers_on_one_core_do_not_wait_for_each_other():
    run_script(CROWDED, seconds=200)
