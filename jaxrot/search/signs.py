"""The convention for a column's sign, or for its phase if it is complex."""

from typing import Any

from jaxrot.geometry.algebra import squared
from jaxrot.precision import precision


def turns(factors: Any) -> Any:
    """What makes the sum of the cubes L |L|^2 along the last axis real and positive.

    Cubes let the large loadings decide, and unlike plain sums they seldom vanish. Where they
    do, the earlier variables decide. NumPy arrays are answered with NumPy arrays.
    """
    xp = factors.__array_namespace__()
    cubes = factors * squared(factors)
    total = xp.sum(cubes, axis=-1)
    early = xp.sum(cubes / (1 + xp.arange(cubes.shape[-1], dtype=cubes.real.dtype)), axis=-1)
    threshold = precision(cubes.dtype).tolerance ** 0.5 * xp.sum(xp.abs(cubes), axis=-1)
    lead = xp.where(xp.abs(total) > threshold, total, early)
    return xp.where(xp.abs(lead) > 0, xp.sign(lead).conj(), 1)
