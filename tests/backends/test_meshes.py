"""Meshes of several devices, which need an interpreter of their own."""

import pytest

from tests.support import run_script

SETUP = """
import jax, jax.numpy as jnp, numpy as np
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_enable_x64", True)
from jaxrot import align, criteria, rotate
from tests.support import HOLZINGER9, assert_close, jittered

stack, split = jittered(HOLZINGER9, 18), jax.P("draws")

def turned(part, gamma):
    return rotate(part, "orthomax", parameters={"gamma": gamma}, n_starts=2).loadings

def gradient(function):
    return jax.grad(lambda *inputs: jnp.sum(function(*inputs) ** 3), (0, 1))

expected = turned(stack, 0.7)
"""

EXPLICIT = """
slopes = gradient(turned)(stack, 0.7)
mesh = jax.make_mesh((2,), ("draws",), (jax.sharding.AxisType.Explicit,))
sharded = jax.device_put(stack, jax.NamedSharding(mesh, split))
assert_close(turned(sharded, 0.7), expected)
assert_close(jax.jit(turned)(sharded, 0.7), expected)
with jax.set_mesh(mesh):
    assert_close(turned(stack, 0.7), expected)
    assert_close(turned(jnp.asarray(stack[0]), 0.7), expected[0])
    assert turned(sharded, 0.7).sharding.is_equivalent_to(sharded.sharding, 3)
    assert_close(jax.jit(jax.vmap(turned, (0, None)))(sharded, 0.7), expected)
    jax.tree.map(assert_close, jax.jit(gradient(turned))(sharded, 0.7), slopes)
    mapped = jax.vmap(turned, (0, None))
    jax.tree.map(assert_close, jax.jit(gradient(mapped))(sharded, 0.7), slopes)
    # Sharded along the variables, which no climb can be.
    tall = jax.device_put(np.vstack(stack[:2]), split)
    assert_close(jax.jit(turned)(tall, 0.7), turned(np.asarray(tall), 0.7))
    flipped = jax.device_put(-expected[..., ::-1], split)
    assert_close(jax.jit(lambda x: align(x, expected[0]).loadings)(flipped),
                 align(expected, expected[0]).loadings)
assert_close(turned(stack, 0.7), expected)
"""

SHARD_MAP = """
slopes = gradient(turned)(stack, 0.7)
mesh = jax.sharding.Mesh(np.array(jax.devices()), ("draws",))
own = jax.shard_map(turned, mesh=mesh, in_specs=(split, jax.P()), out_specs=split)
assert_close(own(stack, 0.7), expected)
jax.tree.map(assert_close, jax.jit(gradient(own))(stack, 0.7), slopes)
inside = jax.shard_map(
    gradient(turned), mesh=mesh, in_specs=(split, jax.P()), out_specs=(split, jax.P())
)
jax.tree.map(assert_close, jax.jit(inside)(stack, 0.7), slopes)
"""


@pytest.mark.parametrize("script", [EXPLICIT, SHARD_MAP], ids=["explicit", "shard_map"])
@pytest.mark.thorough
def test_values_and_gradients_are_those_of_one_device(script):
    run_script(SETUP + script)
