"""Maximise many likelihoods of one correlation each, side by side."""

from collections.abc import Callable

import numpy as np

STRONGEST = 0.999
_LAST_STEP = 1e-4  # Newton's, after which the error is about its square
_MOST_STEPS = 40

Derivatives = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def most_likely(derivatives: Derivatives, start: np.ndarray) -> np.ndarray:
    """`derivatives(places, correlations)` are the first and second. NaN starts stay so."""
    rho = np.clip(start, -0.9, 0.9)
    low, high = np.full_like(rho, -STRONGEST), np.full_like(rho, STRONGEST)
    active = np.flatnonzero(np.isfinite(rho))
    for _ in range(_MOST_STEPS):
        if not len(active):
            break
        here = rho[active]
        slope, bend = derivatives(active, here)
        low[active] = np.where(slope >= 0, here, low[active])
        high[active] = np.where(slope <= 0, here, high[active])
        newton = here - slope / np.minimum(bend, -1e-100)
        inside = (newton >= low[active]) & (newton <= high[active])
        rho[active] = np.where(inside, newton, (low[active] + high[active]) / 2)
        last = np.where(inside, _LAST_STEP * (1 - here**2), _LAST_STEP**2)
        active = active[np.abs(rho[active] - here) > last]
    return rho
