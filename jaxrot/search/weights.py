"""Row weights. Each scheme takes a transposed matrix, and gives what to multiply it by."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from jaxrot.criteria.terms import kaiser_weights
from jaxrot.geometry.algebra import adjoint, squared
from jaxrot.precision import precision


def kaiser(matrix: Array) -> Array:
    """Give every variable unit length."""
    return kaiser_weights(squared(matrix), axis=0)


def cureton_mulaik(matrix: Array) -> Array:
    """Kaiser's, then favour variables likely to load on one factor (Cureton and Mulaik 1975).

    Such variables make the angle arccos(m^-1/2) with the first principal axis. The weight is
    a squared cosine that falls from there to zero on the axis and at right angles to it.
    """
    weights = kaiser(matrix)
    if len(matrix) == 1:
        return weights
    axis = jnp.linalg.eigh(jnp.matmul(matrix, adjoint(matrix), precision="highest"))[1][:, -1]
    cosines = jnp.abs(jnp.sum(axis.conj()[:, None] * (matrix * weights), axis=0))
    angles = jnp.arccos(jnp.minimum(cosines, 1 - precision(matrix.dtype).epsilon))
    ideal = jnp.arccos(jnp.asarray(len(matrix) ** -0.5, angles.dtype))
    room = jnp.where(angles <= ideal, ideal, jnp.pi / 2 - ideal)
    return weights * (jnp.cos((angles - ideal) / room * jnp.pi / 2) ** 2 + 0.001)


WEIGHTINGS: dict[str, Callable[[Array], Array]] = {
    "kaiser": kaiser,
    "cureton-mulaik": cureton_mulaik,
}
