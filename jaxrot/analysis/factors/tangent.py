"""How a fitted factor model follows small changes in the correlations."""

from typing import Any

import numpy as np

from jaxrot.runtime import memory


class Tangent:
    """Weighted least squares, linearised at the loadings. Maximum likelihood is that too, with
    weights of one over the products of the uniquenesses. A free uniqueness has a weight of zero.
    """

    def __init__(self, loadings: np.ndarray, weights: np.ndarray, bending: Any = 0.0) -> None:
        size, factors = loadings.shape
        memory.require(40 * loadings.size**2)
        normal = np.einsum("ij,ja,ib->iajb", weights, loadings, loadings)
        own = np.arange(size)
        normal[own, :, own, :] += (weights[:, None, :] * loadings.T) @ loadings
        normal = normal.reshape(size * factors, size * factors) + weights.mean() * turning(loadings)
        normal -= bending
        # The ridge is for a factor with too few variables to determine it.
        self._inverse = np.linalg.inv(normal + 1e-10 * weights.mean() * np.eye(len(normal)))
        self._loadings, self._weights = loadings, weights

    def followed(self, changes: np.ndarray) -> np.ndarray:
        """The changes in the loadings, for a stack of changes in the correlations."""
        pulls = (changes * self._weights).reshape(-1, len(self._weights)) @ self._loadings
        moves = pulls.reshape(len(changes), self._loadings.size) @ self._inverse.T
        return moves.reshape(len(changes), *self._loadings.shape)

    def unexplained(self, changes: np.ndarray) -> np.ndarray:
        """What the model cannot follow, times the roots of the weights."""
        moves, size = self.followed(changes), len(self._weights)
        half = (moves.reshape(len(moves) * size, moves.shape[-1]) @ self._loadings.T).reshape(
            changes.shape
        )
        return (changes - half - half.mT) * np.sqrt(self._weights)


def bending(loadings: np.ndarray, weighted_residuals: np.ndarray, rises: np.ndarray) -> np.ndarray:
    """What a model's misfit adds to the curvature.

    `rises` is how fast each variable's weights rise with its communality, relatively.
    """
    own = (
        np.eye(loadings.shape[1])
        + 2 * rises[:, None, None] * loadings[:, :, None] * loadings[:, None]
    )
    return np.einsum("ij,jab->iajb", weighted_residuals, own).reshape(loadings.size, -1)


def turning(loadings: np.ndarray) -> np.ndarray:
    """Curvature along the rotations of the loadings, where a fit has none, and nowhere else."""
    own = np.kron(loadings @ loadings.T, np.eye(loadings.shape[1]))
    return own - np.einsum("ib,ja->iajb", loadings, loadings).reshape(own.shape)


def implied(loadings: np.ndarray, uniquenesses: np.ndarray) -> np.ndarray:
    return loadings @ loadings.mT + uniquenesses[..., None] * np.eye(uniquenesses.shape[-1])
