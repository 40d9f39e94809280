"""Rotation towards a given matrix, or towards one derived from the loadings."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrot.criteria.catalogue import built_in
from jaxrot.criteria.terms import root, share, squares


def _target_matrix(loadings: Array, target: ArrayLike, weights: ArrayLike | None = None) -> Array:
    if np.shape(target) != loadings.shape:
        raise ValueError(
            f"the target has shape {np.shape(target)} but the loadings have {loadings.shape}; "
            "mark free cells with NaN, and give one target for each matrix through per_matrix"
        )
    return jnp.asarray(target)


def _is_procrustes(target: Any, weights: Any = None) -> bool:
    return weights is None and bool(np.isfinite(target).all())


@built_in(ordered=True, anchor=_target_matrix, exact=_is_procrustes)
def target(loadings: Array, target: ArrayLike, weights: ArrayLike | None = None) -> Array:
    """-sum(weights (L - target)^2) over the cells where the target is not NaN (Browne 1972).

    >>> float(target(jnp.ones((1, 3)), jnp.array([[0.0, jnp.nan, 3.0]])))
    -5.0
    """
    goal = _target_matrix(loadings, target)
    errors = squares(jnp.where(jnp.isnan(goal), 0, loadings - goal))
    if weights is None:
        return -jnp.sum(errors)
    if np.shape(weights) not in (goal.shape, (len(goal), 1), (1, goal.shape[1])):
        raise ValueError(
            f"the target's weights have shape {np.shape(weights)}; they need the target's "
            f"shape {goal.shape}, or to be one column or one row of it"
        )
    return -jnp.sum(jnp.where(jnp.isnan(goal), 0, jnp.asarray(weights)) * errors)


def _sharpened(loadings: Array, power: float = 4.0, kaiser: bool = True) -> Array:
    values = squares(loadings)
    return loadings * root(share(values, jnp.max(values, axis=0)), (power - 1) / 2)


@built_in(scale_free=True, oblique=True, instead="varimax", sequel=_sharpened)
def promax(loadings: Array, power: float = 4.0, kaiser: bool = True) -> Array:
    """Varimax, then an oblique fit to the loadings raised to `power` (Hendrickson and White 1964).

    Promax is a procedure. This function is the criterion of its first stage, varimax with Kaiser
    weights unless `kaiser` is false; `rotate` adds the second.

    >>> float(promax(3 * jnp.eye(2)))
    0.5
    """
    if isinstance(power, int | float) and power < 1:
        raise ValueError(f"promax needs a power of at least 1, not {power}")
    values = squares(loadings)
    rows = jnp.sum(values, axis=1, keepdims=True)
    rounding = rows <= (16 * jnp.finfo(values.dtype).eps) ** 2 * jnp.sum(rows)
    shares = share(values, jnp.where(rounding, 0, rows)) if kaiser else values
    return jnp.sum(shares**2) / len(shares) - jnp.sum(jnp.mean(shares, axis=0) ** 2)
