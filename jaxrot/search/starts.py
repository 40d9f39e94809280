"""The random starts, which all matrices share so that none depends on its place in a batch."""

from functools import lru_cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

FEWEST_STARTS, MOST_STARTS = 16, 128
_WORK = 4.5e8  # starts x p x m^2 that the default search may spend
_MOST_REMEMBERED = 2**20  # numbers; a longer list must not outlive its job


def default_limits(rows: int, columns: int) -> tuple[int, int]:
    """The fewest and most starts of the default search. Only huge matrices get fewer."""
    most = min(max(int(_WORK / (max(rows, columns) * columns**2)), 2), MOST_STARTS)
    return min(FEWEST_STARTS, most), most


def capacity(starts: int) -> int:
    """Round up, so that another number of starts seldom means another compilation."""
    sizes = (1, FEWEST_STARTS, MOST_STARTS, 2 ** (starts - 1).bit_length())
    return next(size for size in sizes if size >= starts)


def random_starts(count: int, columns: int, dtype: np.dtype, seed: int) -> np.ndarray:
    """Haar-distributed matrices (Mezzadri 2007); a longer list begins with the shorter one."""
    draw = _remembered if count * columns**2 <= _MOST_REMEMBERED else _draw
    return draw(count, columns, dtype, seed)


def _draw(count: int, columns: int, dtype: np.dtype, seed: int) -> np.ndarray:
    normal = np.random.default_rng(seed).normal(size=(count, 2, columns, columns))
    unitary, triangle = np.linalg.qr(
        normal[:, 0] + 1j * normal[:, 1] if dtype.kind == "c" else normal[:, 0]
    )
    pivots = np.diagonal(triangle, axis1=1, axis2=2)
    return (unitary * (pivots / np.abs(pivots))[:, None]).astype(dtype)


_remembered = lru_cache(maxsize=16)(_draw)


@partial(jax.jit, static_argnums=(1, 2, 3))
def keyed_starts(key: Array, count: int, columns: int, dtype: np.dtype) -> Array:
    """Haar-distributed. A longer list begins with the shorter one, in any precision."""

    def start(index: Array) -> Array:
        single = np.complex64 if dtype.kind == "c" else np.float32
        normal = jax.random.normal(jax.random.fold_in(key, index), (columns, columns), single)
        unitary, triangle = jnp.linalg.qr(normal.astype(dtype))
        return unitary * jnp.sign(jnp.diagonal(triangle))

    return lax.map(start, jnp.arange(count, dtype=jnp.uint32))
