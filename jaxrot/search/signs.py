"""The convention for a column's sign, or for its phase if it is complex."""

from typing import Any

import numpy as np

from jaxrot.geometry.algebra import squared
from jaxrot.precision import precision


def turns(factors: Any) -> Any:
    """What makes the sum of the cubes L |L|^2 along the last axis real and positive.

    Cubes let the large loadings decide, and unlike plain sums they seldom vanish. Where they
    do, the earlier variables decide. NumPy arrays are answered with NumPy arrays.
    """
    return from_cubes(*cubes(factors, np.arange(factors.shape[-1], dtype=factors.real.dtype)))


def cubes(factors: Any, places: Any) -> tuple[Any, Any, Any]:
    """Sums that add up over sets of variables, which stand at these places."""
    terms = factors * squared(factors)
    return terms.sum(axis=-1), (terms * (1 / (1 + places))).sum(axis=-1), abs(terms).sum(axis=-1)


def from_cubes(total: Any, early: Any, size: Any) -> Any:
    xp = total.__array_namespace__()
    lead = xp.where(xp.abs(total) > precision(total.dtype).tolerance ** 0.5 * size, total, early)
    return xp.where(xp.abs(lead) > 0, xp.sign(lead).conj(), 1)
