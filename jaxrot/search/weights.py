"""Row weights. Each scheme takes a transposed matrix, and gives what to multiply it by."""

from collections.abc import Callable

from jax import Array

from jaxrot.criteria.terms import kaiser_weights
from jaxrot.dialect import xp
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
    axis = xp.linalg.eigh(xp.matmul(matrix, adjoint(matrix), precision="highest"))[1][:, -1]
    cosines = xp.abs(xp.sum(axis.conj()[:, None] * (matrix * weights), axis=0))
    angles = xp.arccos(xp.minimum(cosines, 1 - precision(matrix.dtype).epsilon))
    ideal = xp.arccos(xp.asarray(len(matrix) ** -0.5, angles.dtype))
    room = xp.where(angles <= ideal, ideal, xp.pi / 2 - ideal)
    return weights * (xp.cos((angles - ideal) / room * xp.pi / 2) ** 2 + 0.001)


WEIGHTINGS: dict[str, Callable[[Array], Array]] = {
    "kaiser": kaiser,
    "cureton-mulaik": cureton_mulaik,
}
