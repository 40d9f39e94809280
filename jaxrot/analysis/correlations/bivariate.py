"""The probabilities of the cells into which thresholds cut a bivariate normal distribution."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
lazy from scipy.special import log_ndtr, ndtr, owens_t

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)
_MOST_BY_QUADRATURE = 0.7  # up to here its error is below 1e-14
_LEAST_PROBABILITY = 1e-13  # the rest is rounding


class Cells(NamedTuple):
    """For each pair, a flat table: probabilities, and their derivatives in the correlation."""

    probabilities: np.ndarray
    slopes: np.ndarray
    bends: np.ndarray


class Grid(NamedTuple):
    """What does not depend on the correlation, with a row for each pair."""

    first: np.ndarray  # thresholds
    second: np.ndarray
    corners: np.ndarray  # for each, the sum of its thresholds' squares, and their product
    independent: np.ndarray  # the probabilities at a correlation of zero


def grid(first: np.ndarray, second: np.ndarray) -> Grid:
    h, k = first[:, :, None], second[:, None, :]
    corners = np.stack([h**2 + k**2, h * k], axis=1).reshape(len(first), 2, -1)
    margins = [np.diff(ndtr(each), prepend=0, append=1) for each in (first, second)]
    independent = (margins[0][:, :, None] * margins[1][:, None, :]).reshape(len(first), -1)
    return Grid(first, second, corners, independent)


def cells(pairs: Grid, correlation: np.ndarray) -> Cells:
    first, second, (squares, products) = pairs.first, pairs.second, pairs.corners.swapaxes(0, 1)
    excess = _by_quadrature(pairs.corners, correlation)
    if (strong := np.abs(correlation) > _MOST_BY_QUADRATURE).any():
        excess[strong] = _by_owen(first[strong], second[strong], correlation[strong])
    rho = correlation[:, None]
    rest = 1 - rho**2
    exponent = (2 * rho * products - squares) / (2 * rest)
    density = np.exp(np.maximum(exponent, -600)) / (2 * np.pi * np.sqrt(rest))
    bend = density * (rho + products + 2 * rho * exponent) / rest
    steps = _differences(first.shape[1])
    probabilities = np.maximum(pairs.independent + excess @ steps, _LEAST_PROBABILITY)
    return Cells(probabilities, density @ steps, bend @ steps)


def _by_quadrature(corners: np.ndarray, rho: np.ndarray) -> np.ndarray:
    """What the correlation adds to the distribution function: its density, integrated from zero."""
    half = np.arcsin(np.clip(rho, -_MOST_BY_QUADRATURE, _MOST_BY_QUADRATURE))[:, None] / 2
    sines = np.sin(half * (1 + _NODES))
    factors = np.stack([np.full_like(sines, -0.5), sines], axis=2) / (1 - sines**2)[..., None]
    terms = factors @ corners
    return _WEIGHTS @ np.exp(terms, out=terms) * (half / (2 * np.pi))


def _by_owen(first: np.ndarray, second: np.ndarray, rho: np.ndarray) -> np.ndarray:
    """The same from Owen's (1956) function, which is slower."""
    h, k = (np.where(each == 0, 1e-100, each) for each in (first[:, :, None], second[:, None, :]))
    rho = rho[:, None, None]
    root = np.sqrt(1 - rho**2)
    both = (ndtr(h) + ndtr(k) - (h * k < 0)) / 2
    both -= owens_t(h, (k / h - rho) / root) + owens_t(k, (h / k - rho) / root)
    return (both - ndtr(h) * ndtr(k)).reshape(len(rho), -1)


@lru_cache(maxsize=16)
def _differences(cuts: int) -> np.ndarray:
    """From a function at the inner corners, which vanishes at the outer ones, to the cells."""
    steps = np.eye(cuts, cuts + 1) - np.eye(cuts, cuts + 1, 1)
    return np.kron(steps, steps)


def density(values: np.ndarray) -> np.ndarray:
    return np.exp(-(values**2) / 2) / np.sqrt(2 * np.pi)


def edge_ratios(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normal density at both ends of an interval, over its probability; also far in a tail."""
    upper = low > -high
    near, far = log_ndtr(np.where(upper, -low, high)), log_ndtr(np.where(upper, -high, low))
    chance = near + np.log1p(-np.exp(np.minimum(far - near, -1e-12))) + np.log(2 * np.pi) / 2
    return np.exp(-(low**2) / 2 - chance), np.exp(-(high**2) / 2 - chance)
