"""Correlation and covariance matrices: from centred data, or as the user gave them."""

from typing import Any

import numpy as np

from jaxrot.analysis.correlations.moments import Centred, data_array
from jaxrot.labels import labels_of, listed, matched
from jaxrot.rotation import arrays
from jaxrot.runtime import memory
from jaxrot.tuning import MOST_PAIRWISE_VARIABLES


def correlations(
    centred: Centred, constants_allowed: bool = False, estimated: np.ndarray | None = None
) -> np.ndarray:
    """Pearson's, unless others were `estimated`; checked.

    NaN throughout for a bad member of a batch; an error for a single table.
    """
    memory.require(40 * centred.deviation.size * centred.deviation.shape[-1])
    matrix = centred.correlations() if estimated is None else estimated
    constant = centred.deviation == 0
    undefined = constant[..., None] | constant[..., None, :]
    matrix = np.where(undefined, 0 if constants_allowed else np.nan, matrix)
    if matrix.ndim == 2 and not np.isfinite(matrix).all():
        require_variation(centred.deviation, centred.variables, constants_allowed)
        pair = np.argwhere(~np.isfinite(matrix))[0]
        raise ValueError(
            f"{listed(centred.variables, pair)} share too few rows that vary to be correlated; "
            "drop one, or for a factor analysis of continuous items give missing='fiml'"
        )
    sound = centred.valid & np.isfinite(matrix).all(axis=(-2, -1))
    return np.where(sound[..., None, None], matrix, np.nan)


def cross_products(
    centred: Centred, standardize: bool, weights: Any = 1.0
) -> tuple[np.ndarray, np.ndarray | None]:
    """The correlations or covariances; for wide data, the n x n matrix with their eigenvalues.

    That comes with the rows whose products it holds. `weights` multiply the variables.
    """
    rows, columns = centred.table.shape[-2:]
    require_variation(centred.deviation, centred.variables, excused=not standardize)
    scaled = standardize or np.ndim(weights) > 0
    with np.errstate(all="ignore"):
        factors = weights / centred.deviation if standardize else weights + 0 * centred.deviation
        if columns > rows and not centred.pairwise:
            numbers = centred.valid.size * rows * (scaled * columns + 3 * rows)
            memory.require(numbers * centred.values.itemsize)
            root = centred.root() * factors[..., None, :] if scaled else centred.root()
            degrees = np.asarray(centred.sample.n_obs)[..., None, None] - 1
            return root.conj() @ root.mT / degrees, root
    if columns > max(rows, MOST_PAIRWISE_VARIABLES):
        raise ValueError(
            f"pairwise deletion would need a {columns} x {columns} matrix; "
            "fill in the missing values, or give missing='complete'"
        )
    matrix = correlations(centred, constants_allowed=not standardize)
    if np.ndim(weights) or not standardize:
        spread = factors * centred.deviation
        matrix = matrix * spread[..., :, None] * spread[..., None, :]
    return matrix, None


def require_variation(deviation: np.ndarray, variables: Any, excused: bool = False) -> None:
    constant = np.flatnonzero(deviation == 0)
    if deviation.ndim == 1 and len(constant) and not excused:
        raise ValueError(
            f"a constant variable has no correlations; drop {listed(variables, constant)}"
        )


def given_correlations(corr: Any) -> tuple[np.ndarray, Any, np.ndarray]:
    """A covariance or correlation matrix standardised, its variables, and their deviations."""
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
    deviation = np.sqrt(np.where(sound[..., 0], variances, np.nan))
    return np.where(sound, (standard + standard.conj().mT) / 2, np.nan), variables, deviation


def is_definite(matrices: np.ndarray) -> np.ndarray:
    shifted = matrices - 1e-10 * np.eye(matrices.shape[-1])
    try:
        np.linalg.cholesky(shifted)  # far quicker than eigenvalues, but it speaks for all at once
    except np.linalg.LinAlgError:
        return np.linalg.eigvalsh(shifted)[..., 0] > 0
    return np.full(matrices.shape[:-2], True)


def why_indefinite(matrix: np.ndarray, variables: Any, n_obs: Any) -> str:
    if n_obs is not None and n_obs <= len(matrix):
        return (
            f"{n_obs:.0f} rows are too few for {len(matrix)} variables, so that the correlation "
            "matrix is not positive definite"
        )
    values, vectors = np.linalg.eigh(matrix)
    weights = np.abs(vectors[:, 0])
    involved = np.argsort(-weights, kind="stable")[: np.sum(weights > 0.3 * weights.max())]
    return (
        f"the correlation matrix is not positive definite (least eigenvalue {values[0]:.2g}), "
        f"chiefly through {listed(variables, involved)}"
    )


def smoothed(matrices: np.ndarray) -> np.ndarray:
    """Positive definite. A negative eigenvalue shows how large the errors are, so none stays below
    its size; an eigenvalue near zero would rule the inverse.
    """
    values, vectors = np.linalg.eigh(matrices)
    least = values[..., :1]
    raised = np.maximum(values, np.where(least > 1e-10, 0, np.maximum(-least, 1e-3)))
    rebuilt = (vectors * raised[..., None, :]) @ vectors.mT
    deviations = np.sqrt(np.diagonal(rebuilt, axis1=-2, axis2=-1))[..., None]
    return np.where(least[..., None] > 1e-10, matrices, rebuilt / (deviations * deviations.mT))
