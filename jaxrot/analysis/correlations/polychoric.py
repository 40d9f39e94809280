"""Correlations of two ordinal items, by maximum likelihood at given thresholds (Olsson 1979)."""

from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import ndtr

from jaxrot.analysis.correlations.bivariate import Grid, cells, density, grid
from jaxrot.analysis.correlations.categories import FAR, threshold_influence
from jaxrot.analysis.correlations.roots import most_likely
from jaxrot.tuning import POLYCHORIC_CELLS

_ROWS = 400  # in a block, which stays in the cache


def cross_tables(indicators: np.ndarray, repeats: np.ndarray | None) -> np.ndarray:
    """All of them from one product, with the axes (..., item, item, category, category)."""
    *batch, items, width, rows = indicators.shape
    exact: Any = np.float32 if rows < 2**24 else np.float64
    flat = indicators.reshape(*batch, -1, rows)
    if repeats is None:
        blocks = (flat[..., begin : begin + _ROWS].astype(exact) for begin in range(0, rows, _ROWS))
        products = reduce(iadd, (block @ block.mT for block in blocks))
    else:
        flat = flat.T.astype(exact, order="C")
        kept = ((flat[each > 0], each[each > 0, None].astype(exact)) for each in repeats)
        products = np.array([(some * weights).T @ some for some, weights in kept])
    return products.reshape(*products.shape[:-2], items, width, items, width).swapaxes(-3, -2)


def polychoric(tables: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """NaN for two items that do not both vary in the rows that they share."""
    items, cuts = thresholds.shape[-2:]
    first, second = np.triu_indices(items, 1)
    counts = tables[..., first, second, :, :].reshape(-1, cuts + 1, cuts + 1).astype(float)
    pairs = [thresholds[..., each, :].reshape(-1, cuts) for each in (first, second)]
    rho, stride = np.empty(len(counts)), max(POLYCHORIC_CELLS // (cuts + 1) ** 2, 1)
    for begin in range(0, len(rho), stride):
        some = slice(begin, begin + stride)
        rho[some] = _estimate(counts[some], pairs[0][some], pairs[1][some])
    matrix = np.ones(tables.shape[:-2])
    matrix[..., first, second] = matrix[..., second, first] = rho.reshape(*matrix.shape[:-2], -1)
    return matrix


def _estimate(counts: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    used = [counts.sum(axis=axis) > 0 for axis in (2, 1)]
    sizes = np.array([each.sum(axis=1) for each in used])
    for pair in np.flatnonzero((sizes == 2).all(axis=0) & ((counts > 0).sum(axis=(1, 2)) == 3)):
        # One empty cell of four would give a correlation of one. Half an answer goes there, from
        # its neighbours, so that the margins stay (Brown and Benedetti 1977).
        square = np.ix_(used[0][pair], used[1][pair])
        leaning = -1 if np.diagonal(counts[pair][square]).all() else 1
        counts[pair][square] += leaning * np.array([[0.5, -0.5], [-0.5, 0.5]])
    flat, whole = counts.reshape(len(counts), -1), grid(first, second)

    def derivatives(pairs: np.ndarray, rho: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities, slopes, bends = cells(Grid(*(each[pairs] for each in whole)), rho)
        weights = flat[pairs] / probabilities
        slope = np.vecdot(weights, slopes)
        # Beside a correlation of one, the slope of a cell that has no chance is lost in rounding.
        impossible = weights.max(axis=1) > 1e12
        bend = np.vecdot(weights, bends - slopes**2 / probabilities)
        return np.where(impossible & (np.abs(rho) > 0.5), -rho, slope), np.where(
            impossible, 0, bend
        )

    start = np.where((sizes > 1).all(axis=0), _first_order(counts, first, second), np.nan)
    return most_likely(derivatives, start)


def _first_order(counts: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The correlation of the categories' means, freed of its attenuation."""
    means, variances = [], []
    for cuts in (first, second):
        shares = np.maximum(np.diff(ndtr(cuts), prepend=0, append=1), 1e-12)
        means.append(-np.diff(density(cuts), prepend=0, append=0) / shares)
        variances.append(np.vecdot(shares, means[-1] ** 2))
    products = np.vecdot(means[0], (counts @ means[1][..., None])[..., 0])
    return products / np.maximum(counts.sum(axis=(1, 2)) * variances[0] * variances[1], 1e-12)


class Effects(NamedTuple):
    """The first two axes are the items. The last category of each stands for no answer."""

    cells: np.ndarray  # what a row with these two answers adds to the correlation
    variances: np.ndarray


def effects(thresholds: np.ndarray, rho: np.ndarray, shared: np.ndarray) -> Effects:
    """Linearised at `rho`, through the table and through the thresholds. `shared` counts rows."""
    items, cuts = thresholds.shape
    first, second = np.indices((items, items)).reshape(2, -1)
    own, other, rho = thresholds[first], thresholds[second], np.clip(rho, -0.99, 0.99).ravel()
    probabilities, slopes, _ = cells(grid(own, other), rho)
    scores = slopes / probabilities
    information = np.maximum(np.vecdot(scores, slopes), 1e-8)
    scores = (scores / information[:, None]).reshape(-1, cuts + 1, cuts + 1)

    rho = rho[:, None, None]
    beside = ndtr((other[:, None, :] - rho * own[:, :, None]) / np.sqrt(1 - rho**2))
    pulls = np.vecdot(np.diff(scores, axis=1), np.diff(beside, prepend=0, append=1))
    margins = threshold_influence(pulls * (np.abs(own) < FAR), ndtr(own))
    margins = margins.reshape(items, items, -1) / np.diagonal(shared)[:, None, None]

    table = np.zeros((items, items, cuts + 2, cuts + 2))
    table[..., :-1, :-1] = scores.reshape(items, items, cuts + 1, -1) / shared[..., None, None]
    table[..., :-1, :] += margins[..., None]
    table[..., :, :-1] += margins.swapaxes(0, 1)[..., None, :]
    table[np.arange(items), np.arange(items)] = 0
    return Effects(table, 1 / (information.reshape(items, items) * shared))
