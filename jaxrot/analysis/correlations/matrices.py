"""Correlation and covariance matrices: from centred data, or as the user gave them."""

from typing import Any

import numpy as np

from jaxrot.analysis.correlations.moments import Centred, centre, data_array
from jaxrot.labels import labels_of, listed, matched
from jaxrot.rotation import arrays
from jaxrot.runtime import memory

_MOST_PAIRWISE_VARIABLES = 4000


def correlations(centred: Centred, constants_allowed: bool = False) -> np.ndarray:
    """NaN throughout for a bad member of a batch; an error for a single table."""
    memory.require(40 * centred.deviation.size * centred.deviation.shape[-1])
    matrix, constant = centred.correlations(), centred.deviation == 0
    undefined = constant[..., None] | constant[..., None, :]
    matrix = np.where(undefined, 0 if constants_allowed else np.nan, matrix)
    if matrix.ndim == 2 and not np.isfinite(matrix).all():
        require_variation(centred, constants_allowed)
        pair = np.argwhere(~np.isfinite(matrix))[0]
        raise ValueError(
            f"{listed(centred.variables, pair)} share too few rows that vary to be correlated"
        )
    sound = centred.valid & np.isfinite(matrix).all(axis=(-2, -1))
    return np.where(sound[..., None, None], matrix, np.nan)


def cross_products(centred: Centred, standardize: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """The correlations or covariances; for wide data, the n x n matrix with their eigenvalues.

    That comes with the rows whose products it holds.
    """
    rows, columns = centred.table.shape[-2:]
    require_variation(centred, excused=not standardize)
    if columns > rows and not centred.pairwise:
        memory.require(
            centred.valid.size * rows * (standardize * columns + 3 * rows) * centred.values.itemsize
        )
        with np.errstate(all="ignore"):
            root = (
                centred.root() / centred.deviation[..., None, :] if standardize else centred.root()
            )
            degrees = np.asarray(centred.sample.n_obs)[..., None, None] - 1
            return root.conj() @ root.mT / degrees, root
    if columns > max(rows, _MOST_PAIRWISE_VARIABLES):
        raise ValueError(
            f"pairwise deletion would need a {columns} x {columns} matrix; "
            "fill in the missing values, or give missing='complete'"
        )
    matrix = correlations(centred, constants_allowed=not standardize)
    if not standardize:
        matrix = matrix * centred.deviation[..., :, None] * centred.deviation[..., None, :]
    return matrix, None


def require_variation(centred: Centred, excused: bool = False) -> None:
    constant = np.flatnonzero(centred.deviation == 0)
    if centred.deviation.ndim == 1 and len(constant) and not excused:
        raise ValueError(
            f"a constant variable has no correlations; drop {listed(centred.variables, constant)}"
        )


def given_correlations(corr: Any) -> tuple[np.ndarray, Any]:
    """Standardise a covariance or correlation matrix, and name its variables."""
    rows, variables = labels_of(corr)
    if rows and variables and set(rows.names) == set(variables.names):
        corr = matched(corr, "corr", variables)
    matrix = data_array(corr)
    if matrix.shape[-1] != matrix.shape[-2]:
        raise ValueError(f"corr must be square, not of shape {matrix.shape}; raw data goes first")
    memory.require(5 * matrix.nbytes)
    variances = np.diagonal(matrix, axis1=-2, axis2=-1).real
    with np.errstate(all="ignore"):
        standard = matrix / np.sqrt(variances[..., None] * variances[..., None, :])
        lopsided = np.abs(standard - standard.conj().mT) > 1e-6
    if matrix.ndim == 2:
        arrays.require_finite(matrix, "corr", labels_of(corr))
        if (variances <= 0).any():
            culprits = listed(variables, np.flatnonzero(variances <= 0))
            raise ValueError(f"corr gives no positive variance for {culprits}")
        if lopsided.any():
            raise ValueError(
                f"corr is not symmetric for the pair {listed(variables, np.argwhere(lopsided)[0])}"
            )
    sound = (np.isfinite(standard) & ~lopsided).all(axis=(-2, -1), keepdims=True)
    return np.where(sound, (standard + standard.conj().mT) / 2, np.nan), variables


def data_or_correlations(
    data: Any, corr: Any, n_obs: Any, missing: str
) -> tuple[np.ndarray, Any, Any, Centred | None]:
    """The correlations, the variables' names, the sample size, and the data if there are any."""
    if (data is None) == (corr is None):
        raise TypeError("give either data or corr; with corr, name the other arguments too")
    if corr is not None:
        if n_obs is not None and not np.all(arrays.numeric(n_obs, "n_obs") > 1):
            raise ValueError(f"n_obs must be above 1, not {n_obs}")
        return *given_correlations(corr), None if n_obs is None else np.array(n_obs)[()], None
    if n_obs is not None:
        raise TypeError("n_obs goes with corr; raw data are counted")
    centred = centre(data, missing)
    return correlations(centred), centred.variables, centred.sample.n_obs, centred
