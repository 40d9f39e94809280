"""Criteria of the fourth degree. S holds the squared loadings, in p rows and m columns."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrot.criteria.catalogue import built_in
from jaxrot.criteria.terms import row_products, share, squares

_CF_VARIMAX = "crawford_ferguson with kappa = 1/p (CF-varimax), or promax"


@built_in(scale_free=True, instead=_CF_VARIMAX)
def varimax(loadings: Array) -> Array:
    """The summed variances of the columns of S (Kaiser 1958).

    >>> float(varimax(jnp.eye(2)))
    0.5
    """
    return orthomax(loadings, gamma=1.0) * (1 / len(loadings))


@built_in(scale_free=True, instead="quartimin")
def quartimax(loadings: Array) -> Array:
    """The sum of the fourth powers (Neuhaus and Wrigley 1954).

    >>> float(quartimax(jnp.array([[1.0, 2.0]])))
    17.0
    """
    return jnp.sum(squares(loadings) ** 2)


@built_in(scale_free=True, instead="crawford_ferguson with kappa = gamma/p")
def orthomax(loadings: Array, gamma: float = 1.0) -> Array:
    """sum(S^2) - gamma/p sum(column sums of S, squared): quartimax at 0, varimax at 1.

    Harman (1976).

    >>> float(orthomax(jnp.eye(2), gamma=0.5))
    1.5
    """
    values = squares(loadings)
    return jnp.sum(values**2) - gamma / len(values) * jnp.sum(jnp.sum(values, axis=0) ** 2)


@built_in(scale_free=True, instead="an orthogonal rotation")
def varimin(loadings: Array) -> Array:
    """Minus varimax: seeks the most complex structure (Ertel 2013).

    >>> float(varimin(jnp.eye(2)))
    -0.5
    """
    return -varimax(loadings)


@built_in(scale_free=True)
def crawford_ferguson(loadings: Array, kappa: float = 0.0) -> Array:
    """-(1 - kappa) (products of S within rows) - kappa (products within columns).

    The products run over ordered pairs of different cells (Crawford and Ferguson 1970).

    >>> float(crawford_ferguson(jnp.ones((3, 2)), kappa=0.5))
    -9.0
    """
    values = squares(loadings)
    rows, columns = jnp.sum(values, axis=1), jnp.sum(values, axis=0)
    return jnp.sum(values**2) - (1 - kappa) * jnp.sum(rows**2) - kappa * jnp.sum(columns**2)


@built_in(scale_free=True)
def equamax(loadings: Array) -> Array:
    """Crawford-Ferguson with kappa = m / 2p.

    >>> float(equamax(jnp.ones((4, 2))))
    -12.0
    """
    rows, columns = loadings.shape
    return crawford_ferguson(loadings, columns / (2 * rows))


@built_in(scale_free=True)
def parsimax(loadings: Array) -> Array:
    """Crawford-Ferguson with kappa = (m - 1) / (p + m - 2).

    >>> float(parsimax(jnp.ones((4, 2))))
    -12.0
    """
    rows, columns = loadings.shape
    return crawford_ferguson(loadings, (columns - 1) / max(rows + columns - 2, 1))


@built_in(scale_free=True, oblique=True)
def quartimin(loadings: Array) -> Array:
    """Minus the products of S within rows (Carroll 1953; Jennrich and Sampson 1966).

    >>> float(quartimin(jnp.array([[1.0, 2.0]])))
    -8.0
    """
    return -row_products(squares(loadings))


@built_in(scale_free=True, oblique=True)
def oblimin(loadings: Array, gamma: float = 0.0) -> Array:
    """Quartimin + gamma/p (products of the column sums of S) (Jennrich and Sampson 1966).

    Factors correlate more as gamma grows, and may collapse once it is positive.

    >>> float(oblimin(jnp.eye(2), gamma=0.5))
    0.5
    """
    values = squares(loadings)
    totals = jnp.sum(values, axis=0, keepdims=True)
    return gamma / len(values) * row_products(totals) - row_products(values)


@built_in(scale_free=True, oblique=True)
def binormamin(loadings: Array) -> Array:
    """Quartimin of loadings whose columns have unit length.

    >>> float(binormamin(jnp.ones((2, 2))))
    -1.0
    """
    values = squares(loadings)
    return -row_products(share(values, jnp.sum(values, axis=0)))


@built_in(scale_free=True, oblique=True)
def oblimax(loadings: Array) -> Array:
    """The kurtosis sum(S^2) / sum(S)^2 (Saunders 1961).

    Applied to the pattern, as here, it usually lets three or more factors collapse.

    >>> float(oblimax(jnp.eye(2)))
    0.5
    """
    values = squares(loadings)
    return share(jnp.sum(values**2), jnp.sum(values) ** 2)


@built_in(scale_free=True, ordered=True, delicate=True, quick=lambda L: quartimin(L[:, 1:]))
def bifactor(loadings: Array) -> Array:
    """Quartimin of all columns but the first, the general factor (Jennrich and Bentler 2011).

    >>> float(bifactor(jnp.array([[9.0, 1.0, 2.0]])))
    -8.0
    """
    if loadings.shape[1] == 2:
        raise ValueError("bifactor needs a general and at least two group factors, not 2 columns")
    # Sums of products, since quartimin's difference of squares cancels in a dominant row.
    values, index = squares(loadings), np.arange(loadings.shape[1])
    pairs = (index[:, None] > 0) & (index[:, None] < index)
    return -2 * jnp.sum(
        values * jnp.matmul(values, pairs.astype(values.dtype), precision="highest")
    )
