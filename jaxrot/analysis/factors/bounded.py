"""Least squares with a bound on the communalities."""

from typing import Any

import numpy as np

_MOST_STEPS, _TOLERANCE = 3000, 1e-9


def shortened(loadings: np.ndarray, most: Any) -> np.ndarray:
    """With no row's sum of squares above `most`."""
    squares = np.sum(loadings**2, axis=-1, keepdims=True)
    return loadings / np.sqrt(np.maximum(squares / most, 1))


def bounded_loadings(correlations: np.ndarray, start: np.ndarray, most: float) -> np.ndarray:
    """On their principal axes. Projected gradients, with momentum that is dropped when it misleads
    (O'Donoghue and Candès 2015).
    """
    off, best = 1 - np.eye(correlations.shape[-1]), shortened(start, most)
    rate = 1 / (2.5 * np.linalg.norm(best, 2, axis=(1, 2), keepdims=True) ** 2)
    active, ahead, age = np.arange(len(best)), best.copy(), np.zeros_like(rate)
    for _ in range(_MOST_STEPS):
        uphill = ((correlations - ahead @ ahead.mT) * off) @ ahead
        there = shortened(ahead + rate * uphill, most)
        moved, step = there - best[active], there - ahead
        age = np.where(np.sum(moved * step, axis=(1, 2), keepdims=True) > 0, age + 1, 0)
        best[active], ahead = there, there + age / (age + 3) * moved
        going = np.abs(step).max(axis=(1, 2)) > _TOLERANCE
        if not going.all():
            active, ahead, age, rate, correlations = (
                each[going] for each in (active, ahead, age, rate, correlations)
            )
        if not len(active):
            break
    return best @ np.linalg.eigh(best.mT @ best)[1][..., ::-1]
