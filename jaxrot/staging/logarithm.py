"""Sums of logarithms with one logarithm each.

XLA's CPU back end calls the C library for every double-precision logarithm, which is half
the cost of geomin and of criteria like it.
"""

import math
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrot.tuning import UNROLLED_LOGARITHMS

MOST_TERMS = 1000  # their fractions, each below two, must multiply to less than 2^1024


@jax.custom_jvp
def summed_logarithms(values: Array) -> Array:
    """`log(values).sum(axis=0)`. Other devices have quick logarithms, and some no bit casts."""
    return lax.platform_dependent(
        values, cpu=_by_parts, default=lambda each: jnp.sum(jnp.log(each), axis=0)
    )


def _by_parts(values: Array) -> Array:
    """The exponents add and the fractions multiply."""
    bits = lax.bitcast_convert_type(values, np.int64)
    exponents = (bits >> 52) - 1023
    fractions = lax.bitcast_convert_type(bits - (exponents << 52), np.float64)
    # Zero, infinity, NaN and negative numbers pass their logarithm on as the exponent.
    special = jnp.where(values == 0, -jnp.inf, jnp.where(values > 0, jnp.inf, jnp.nan))
    powers = jnp.where((values > 0) & (values < jnp.inf), exponents.astype(np.int32), special)
    if len(values) in UNROLLED_LOGARITHMS:
        return jnp.log(reduce(lax.mul, fractions)) + math.log(2) * reduce(lax.add, powers)
    return jnp.log(jnp.prod(fractions, axis=0)) + math.log(2) * jnp.sum(powers, axis=0)


summed_logarithms.defjvps(lambda tangent, result, values: jnp.sum(tangent / values, axis=0))
