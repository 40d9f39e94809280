"""Rotation towards a given matrix, or towards one derived from the loadings."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrot.criteria.catalogue import built_in, is_wrapped
from jaxrot.criteria.terms import checked, kaiser_weights, root, share, squares


def _target_matrix(loadings: Array, target: ArrayLike, weights: ArrayLike | None = None) -> Array:
    if np.shape(target) != loadings.shape:
        raise ValueError(
            f"the target has shape {np.shape(target)} but the loadings have {loadings.shape}; "
            "mark free cells with NaN, and give one target for each matrix through per_matrix"
        )
    return jnp.asarray(target)


def _is_procrustes(target: Any, weights: Any = None) -> bool:
    return weights is None and bool(np.isfinite(target).all())


def _is_unweighted(target: Any, weights: Any = None) -> bool:
    """Weights can make it as stiff as any penalty."""
    return weights is None


@built_in(ordered=True, proven=_is_unweighted, anchor=_target_matrix, exact=_is_procrustes)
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


def _sharpened(
    loadings: Array, power: float = 4.0, kaiser: bool = True, variant: str = "r"
) -> Array:
    power = checked(power, lambda power: power >= 1, "promax needs a power of at least 1")
    if variant == "spss":
        loadings = loadings * kaiser_weights(squares(loadings))
    values = squares(loadings)
    return loadings * root(share(values, jnp.max(values, axis=0)), (power - 1) / 2)


@built_in(scale_free=True, oblique=True, instead="varimax", second_target=_sharpened)
def promax(loadings: Array, power: float = 4.0, kaiser: bool = True, variant: str = "r") -> Array:
    """Varimax, then an oblique fit to the loadings raised to `power` (Hendrickson and White 1964).

    Promax is a procedure. This function is the criterion of its first stage, varimax with Kaiser
    weights unless `kaiser` is false; `rotate` adds the second. Variant `"r"` raises the varimax
    loadings as they are, like R's `stats::promax`; `"spss"` first gives their rows unit length.

    >>> round(float(promax(3 * jnp.eye(2))), 4)
    0.5
    """
    if is_wrapped(promax):
        raise ValueError(
            "promax has a second stage, which another function cannot pass on; give it to rotate "
            "itself, as in rotate(A, 'promax', parameters={'power': 3})"
        )
    if not isinstance(variant, str) or variant not in ("r", "spss"):
        raise ValueError(f"the variant of promax must be 'r' or 'spss', not {variant!r}")
    values = squares(loadings)
    shares = values * kaiser_weights(values) ** 2 if kaiser else values
    return jnp.sum(shares**2) / len(shares) - jnp.sum(jnp.mean(shares, axis=0) ** 2)
