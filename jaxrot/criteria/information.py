"""Criteria that read the squared loadings S as frequencies. H(x) is -sum(x log x)."""

import jax.numpy as jnp
from jax import Array

from jaxrot.criteria.catalogue import built_in
from jaxrot.criteria.terms import shannon, share, squares


@built_in(scale_free=True, instead="infomax")
def entropy(loadings: Array) -> Array:
    """-H(S) (Jennrich 2004).

    >>> round(float(entropy(jnp.full((1, 4), 0.5))), 4)
    -1.3863
    """
    return -shannon(squares(loadings))


@built_in(scale_free=True, delicate=True)
def infomax(loadings: Array) -> Array:
    """The mutual information of rows and columns in the table S (McKeon 1968).

    >>> round(float(infomax(jnp.eye(2))), 4)
    0.6931
    """
    values = squares(loadings)
    joint = share(values, jnp.sum(values))
    return shannon(jnp.sum(joint, axis=0)) + shannon(jnp.sum(joint, axis=1)) - shannon(joint)


@built_in(scale_free=True, instead="infomax", delicate=True)
def mccammon(loadings: Array) -> Array:
    """-H(S as shares of its columns) / H(the columns' shares of S) (McCammon 1966).

    >>> round(float(mccammon(jnp.ones((2, 2)))), 4)
    -2.0
    """
    values = squares(loadings)
    totals = jnp.sum(values, axis=0)
    return -share(shannon(share(values, totals)), shannon(share(totals, jnp.sum(totals))))
