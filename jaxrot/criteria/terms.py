"""Building blocks whose values and gradients stay finite at exact zeros."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrot.dialect import xp


def squares(loadings: ArrayLike) -> Array:
    """Squared magnitudes, for real and complex loadings."""
    values = jnp.asarray(loadings)
    return (values * values.conj()).real if jnp.iscomplexobj(values) else values**2


def share(part: Array, whole: Array) -> Array:
    """`part / whole`, where an empty whole has no shares."""
    return part * (1 / jnp.where(whole > 0, whole, 1))


def kaiser_weights(values: Array, axis: int = 1) -> Array:
    """What gives each row unit length (Kaiser 1958), from its squares; none for mere rounding."""
    rows = xp.sum(values, axis=axis, keepdims=True)
    rounding = rows <= (16 * xp.finfo(values.dtype).eps) ** 2 * xp.mean(rows)
    return xp.where(rounding, 0, 1 / xp.sqrt(xp.where(rounding, 1, rows)))


def shannon(values: Array) -> Array:
    """-sum(x log x), with 0 log 0 = 0."""
    return -jnp.sum(values * jnp.log(jnp.where(values > 0, values, 1)))


def row_products(values: Array) -> Array:
    """The sum over rows of the products of all ordered pairs of different columns."""
    return jnp.sum(jnp.sum(values, axis=1) ** 2) - jnp.sum(values**2)


def root(values: Array, power: ArrayLike) -> Array:
    """`values ** power` for values that may be zero, where the gradient is taken as zero."""
    present = values > 0
    return jnp.where(present, jnp.exp(power * jnp.log(jnp.where(present, values, 1))), 0)


def checked(value: Any, valid: Callable[[Any], Any], demand: str) -> Any:
    """A parameter of any numeric type. One that is traced cannot raise, and becomes NaN."""
    if isinstance(value, jax.core.Tracer):
        return jnp.where(valid(value), value, jnp.nan)
    if np.asarray(value).dtype.kind not in "iuf" or not np.all(valid(np.asarray(value))):
        raise ValueError(f"{demand}, not {value!r}")
    return value


def at_least(value: Any, least: float) -> bool:
    """False for a value that is traced, and so unknown."""
    return not isinstance(value, jax.core.Tracer) and bool(np.all(np.asarray(value) >= least))
