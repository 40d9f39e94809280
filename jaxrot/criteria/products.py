"""Criteria built on products across columns. S holds the squared loadings."""

import jax.numpy as jnp
from jax import Array, lax

from jaxrot.criteria.catalogue import built_in
from jaxrot.criteria.terms import at_least, checked, squares

_ONLY_ORTHOGONAL = "an orthogonal rotation, or geomin"


def _is_rounded(epsilon: float = 0.01) -> bool:
    """As epsilon vanishes, geomin grows a cusp at each zero loading."""
    return at_least(epsilon, 1e-5)


@built_in(proven=_is_rounded)
def geomin(loadings: Array, epsilon: float = 0.01) -> Array:
    """Minus the summed geometric means of the rows of S + epsilon (Yates 1987; Browne 2001).

    >>> round(float(geomin(jnp.array([[0.0, 2.0]]), epsilon=0.5)), 4)
    -1.5
    """
    epsilon = checked(epsilon, lambda epsilon: epsilon >= 0, "epsilon must not be negative")
    logarithms = jnp.log(squares(loadings) + epsilon)
    return -jnp.sum(jnp.exp(jnp.sum(logarithms, axis=1) * (1 / max(loadings.shape[1], 1))))


@built_in(ordered=True, proven=_is_rounded)
def bigeomin(loadings: Array, epsilon: float = 0.01) -> Array:
    """Geomin of all columns but the first, the general factor.

    >>> round(float(bigeomin(jnp.array([[9.0, 0.0, 2.0]]), epsilon=0.5)), 4)
    -1.5
    """
    return geomin(loadings[:, 1:], epsilon)


@built_in(scale_free=True)
def bentler(loadings: Array) -> Array:
    """log det(U'U), where U is S with columns of unit length (Bentler 1977).

    >>> round(float(jnp.exp(bentler(jnp.array([[1.0, 1.0], [0.0, 1.0]])))), 4)
    0.5
    """
    values = squares(loadings)
    unit = values / jnp.sqrt(jnp.sum(values**2, axis=0) + jnp.finfo(values.dtype).tiny)
    cosines = jnp.sum(unit[:, :, None] * unit[:, None, :], axis=0)
    identity = jnp.eye(len(cosines), dtype=values.dtype)

    # Elimination, which unlike LAPACK fuses into the solver's kernel.
    def eliminate(rest: Array, pick: Array) -> tuple[Array, Array]:
        row = jnp.sum(rest * pick, axis=1)
        pivot = jnp.sum(row * pick)
        pivot = jnp.where(pivot > 0, pivot, 0) + jnp.finfo(values.dtype).eps  # equal columns
        return rest - row[:, None] * (row / pivot), jnp.log(pivot)

    return jnp.sum(lax.scan(eliminate, jnp.where(identity > 0, 1, cosines), identity)[1])


@built_in(scale_free=True, instead=_ONLY_ORTHOGONAL)
def tandem1(loadings: Array) -> Array:
    """sum((LL')^2 SS'), elementwise: correlated variables share factors (Comrey 1967).

    Summed factor by factor, it takes O(p m^3) time and no p x p matrix.

    >>> float(tandem1(jnp.ones((2, 1))))
    4.0
    """
    weighted = squares(loadings)[:, :, None] * loadings.conj()[:, None, :]
    return jnp.sum(squares(jnp.tensordot(weighted, loadings, (0, 0))))


@built_in(instead=_ONLY_ORTHOGONAL)
def tandem2(loadings: Array) -> Array:
    """-sum((1 - (LL')^2) SS'): uncorrelated variables avoid each other (Comrey 1967).

    >>> float(tandem2(jnp.full((2, 1), 0.5)))
    -0.234375
    """
    return tandem1(loadings) - jnp.sum(jnp.sum(squares(loadings), axis=0) ** 2)
