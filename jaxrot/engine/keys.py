"""Random starts from a JAX key, which may be traced."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax


@partial(jax.jit, static_argnums=(1, 2, 3))
def keyed_starts(key: Array, count: int, columns: int, dtype: np.dtype) -> Array:
    """Haar-distributed. A longer list begins with the shorter one, in any precision."""

    def start(index: Array) -> Array:
        single = np.complex64 if dtype.kind == "c" else np.float32
        normal = jax.random.normal(jax.random.fold_in(key, index), (columns, columns), single)
        unitary, triangle = jnp.linalg.qr(normal.astype(dtype))
        return unitary * jnp.sign(jnp.diagonal(triangle))

    return lax.map(start, jnp.arange(count, dtype=jnp.uint32))
