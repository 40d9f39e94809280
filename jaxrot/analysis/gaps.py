"""Fill the gaps of a row with what its other values lead one to expect, so that it gets scores."""

import numpy as np

from jaxrot.runtime import memory


def filled(
    standard: np.ndarray, loadings: np.ndarray, noise: np.ndarray, prior: float
) -> np.ndarray:
    """By uncorrelated factors, of variance 1 / `prior`, and the variances of the variables' noise.

    A row without any value stays NaN. All have leading axes that broadcast.
    """
    if not np.isnan(standard).any():
        return standard
    batch = np.broadcast_shapes(standard.shape[:-2], loadings.shape[:-2])
    rows = np.broadcast_to(standard, batch + standard.shape[-2:]).copy()
    loadings = np.broadcast_to(loadings, batch + loadings.shape[-2:])
    noise, factors = np.broadcast_to(noise, loadings.shape[:-1]), loadings.shape[-1]
    for index in np.ndindex(batch):
        own, absent = loadings[index], np.isnan(rows[index])
        if not np.isfinite(weighted := own.conj() / noise[index][:, None]).all():
            continue
        # Only the columns with gaps differ from row to row, and they may be few.
        holed = np.flatnonzero(absent.any(axis=1) & ~absent.all(axis=1))
        lacking = absent[holed].any(axis=0)
        memory.require(int(lacking.sum()) * factors**2 * own.itemsize)
        products = weighted[lacking, :, None] * own[lacking, None, :]
        shared = weighted[~lacking].T @ own[~lacking] + prior * np.eye(factors)
        for some in np.array_split(holed, len(holed) * factors**2 // 2**20 + 1):
            known = np.where(absent[some], 0, rows[index][some])
            precision = shared + np.tensordot(~absent[some][:, lacking], products, 1)
            scores = np.linalg.solve(precision, (known @ weighted)[..., None])
            rows[index][some] = np.where(absent[some], scores[..., 0] @ own.T, known)
    return rows
