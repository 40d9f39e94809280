"""Criteria that charge each loading by its size alone."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jaxrot.criteria.catalogue import built_in
from jaxrot.criteria.terms import checked, root, squares


@built_in(proven=None)
def component_loss(loadings: Array, loss: Callable[[Array], Array]) -> Array:
    """-sum(loss(|L|)) for any increasing, elementwise `loss` (Jennrich 2004, 2006).

    >>> float(component_loss(jnp.array([[4.0, -9.0]]), jnp.sqrt))
    -5.0
    """
    sizes = jnp.abs(loadings)
    # A loss may be infinitely steep at zero.
    return -jnp.sum(loss(jnp.where(sizes > 0, sizes, lax.stop_gradient(sizes))))


@built_in(scale_free=True, kinked=True)
def lp(loadings: Array, p: float = 1.0) -> Array:
    """-sum(|L|^p) for 0 < p < 2, without smoothing (Liu, Wallin, Chen and Moustaki 2023).

    >>> round(float(lp(jnp.array([[4.0, -9.0]]), p=0.5)), 4)
    -5.0
    """
    p = checked(p, lambda p: (p > 0) & (p < 2), "lp rewards simple structure only for 0 < p < 2")
    return -jnp.sum(root(squares(loadings), p / 2))


@built_in()
def linear_right_constant(loadings: Array, cutoff: float = 0.3) -> Array:
    """-sum(min(|L| / cutoff, 1)): all salient loadings cost the same (Jennrich 2006).

    >>> float(linear_right_constant(jnp.array([[0.25, -2.0]]), cutoff=0.5))
    -1.5
    """
    cutoff = checked(cutoff, lambda cutoff: cutoff > 0, "the cutoff must be positive")
    return component_loss(loadings, lambda sizes: jnp.minimum(sizes / cutoff, 1))


@built_in(kinked=False)
def quadratic_right_constant(loadings: Array, cutoff: float = 0.3) -> Array:
    """-sum(min(|L| / cutoff, 1)^2) (Jennrich 2004).

    Survo and FactorRotations.jl call this one linear right constant, since it is linear in S.

    >>> float(quadratic_right_constant(jnp.array([[0.25, -2.0]]), cutoff=0.5))
    -1.25
    """
    cutoff = checked(cutoff, lambda cutoff: cutoff > 0, "the cutoff must be positive")
    return -jnp.sum(jnp.minimum(squares(loadings) / cutoff**2, 1))


@built_in(scale_free=True, oblique=True, kinked=False)
def simplimax(loadings: Array, k: int | None = None) -> Array:
    """Minus the sum of the k smallest squared loadings; k is p unless given (Kiers 1994).

    >>> float(simplimax(jnp.array([[1.0, 2.0], [4.0, 3.0]]), k=3))
    -14.0
    """
    values = squares(loadings)
    k = len(values) if k is None else k
    demand = f"simplimax needs a whole k from 1 to {values.size}"
    k = checked(k, lambda k: (k % 1 == 0) & (k >= 1) & (k <= values.size), demand)
    limit = _order_statistic(lax.stop_gradient(values), k)
    below, tied = values < limit, values == limit
    remainder = (k - jnp.sum(below)) / jnp.sum(tied)
    return -jnp.sum(jnp.where(below, values, jnp.where(tied, remainder * values, 0)))


def _order_statistic(values: Array, rank: int) -> Array:
    """Bisect on the bits, which order like the non-negative numbers: XLA's sort is far slower."""
    width = jnp.finfo(values.dtype).bits
    bits = lax.bitcast_convert_type(values, f"int{width}")

    def refine(done: Array, low: Array) -> Array:
        trial = low + (1 << (width - 2 - done).astype(bits.dtype))
        return jnp.where(jnp.sum(bits < trial) < rank, trial, low)

    found = lax.fori_loop(0, width - 1, refine, jnp.zeros((), bits.dtype))
    return lax.bitcast_convert_type(found, values.dtype)
