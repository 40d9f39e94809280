"""The transformations that bring columns closest to a reference's, given their products."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
lazy from optax.assignment import hungarian_algorithm
lazy from scipy.optimize import linear_sum_assignment

from jaxrot.analysis.alignment.namespace import numpy_like
from jaxrot.runtime.shards import on_each_shard


def signed_permutations(products: Any) -> Any:
    """For complex columns, the signs are phases."""
    xp = products.__array_namespace__()
    sizes = abs(products)
    places = _places(sizes) if xp is np else _traced_places(lax.stop_gradient(sizes))
    chosen = places[..., None] == xp.arange(products.shape[-1])
    # JAX takes the derivative of `sign` to be zero, which that of a phase is not.
    nonzero = xp.where(sizes > 0, products, 1)
    signs = nonzero / xp.abs(nonzero) if xp.iscomplexobj(products) else xp.sign(nonzero)
    return xp.where(chosen, signs, 0)


def _places(sizes: np.ndarray) -> np.ndarray:
    places = sizes.argmax(axis=-1)
    # Where no two columns want the same place, giving each its wish is optimal.
    contested = (np.sort(places, axis=-1) != np.arange(sizes.shape[-1])).any(axis=-1)
    for draw in map(tuple, np.argwhere(contested)):
        places[draw] = linear_sum_assignment(sizes[draw], maximize=True)[1]
    return places


def _traced_places(sizes: Array) -> Array:
    """Optax's loops pass neither shard_map's checks nor those of a mesh with explicit axes."""
    return on_each_shard(lambda _, stack: _assignments(stack), None, sizes, sizes.ndim - 2)


@jax.jit
def _assignments(sizes: Array) -> Array:
    def assign(sizes: Array) -> Array:
        rows, columns = hungarian_algorithm(-jnp.where(sizes < jnp.inf, sizes, 0))  # or it loops
        return columns[jnp.argsort(rows)]

    return jax.vmap(assign)(sizes)


def procrustes(products: Any) -> Any:
    return _polar(products) if isinstance(products, np.ndarray) else _traced_polar(products)


def _polar(products: Any) -> Any:
    left, _, right = products.__array_namespace__().linalg.svd(products)
    return left @ right


_traced_polar = jax.custom_jvp(_polar)


@_traced_polar.defjvp
def _polar_tangent(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """The derivative of the SVD fails at equal singular values, where this one is regular.

    With A = QP and dQ = QW, W solves WP + PW = Q'dA - dA'Q.
    """
    with numpy_like():
        turn = _traced_polar(*primals)
        stretch, push = (turn.conj().mT @ each for each in (*primals, *tangents))
        values, vectors = jnp.linalg.eigh(lax.stop_gradient(stretch))
        # Without full rank the best turn is not unique, and has no derivative.
        floor = 4 * values.shape[-1] * jnp.finfo(values.dtype).eps * values[..., -1:]
        values = jnp.where(values > floor, values, jnp.nan)
        sums = values[..., None] + values[..., None, :]

        def solve(basis: Array, right: Array) -> Array:
            return basis @ (basis.conj().mT @ right @ basis / sums) @ basis.conj().mT

        spin = lax.custom_linear_solve(
            lambda spin: spin @ stretch + stretch @ spin,
            push - push.conj().mT,
            lambda _, right: solve(vectors, right),
            lambda _, right: solve(vectors.conj(), right),
        )
        return turn, turn @ spin
