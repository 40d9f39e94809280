"""The fourth moments of a huge matrix, after which a quartic criterion needs no rows.

A sum that is quadratic in the squared loadings depends on the rows only through the first two
moments of those squares. A few weighted nodes with the same moments then stand in for all rows.
"""

from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrot.backends.huge import passes
from jaxrot.backends.huge.blocks import Block, Blocks
from jaxrot.geometry import Algebra
from jaxrot.solvers.objective import stiffness
from jaxrot.staging.hosting import hosted
from jaxrot.staging.rows import LOADINGS, RowSums

_BAND = 4  # second indices to a product


class Moments:
    """Of the rows times the inverse root, whose columns are all of one size."""

    def __init__(self, blocks: Blocks, root: np.ndarray, inverse: np.ndarray) -> None:
        self._rows, self._root = blocks.rows, root
        self._gram, *bands = blocks.plain_total(partial(_moments, inverse))
        self._fourth = np.concatenate([band.ravel() for band in bands])[_sources(len(root))]

    def terms(self, split: RowSums, turn: np.ndarray, *given: Any) -> Any:
        """As `passes.modelled_terms`, over all rows."""
        turn, (first, second) = turn @ self._root, np.triu_indices(len(turn))
        pairs = turn[:, first] * turn[:, second] * np.where(first == second, 1, 2)
        by_pairs, by_turn = pairs @ self._fourth, turn @ self._gram
        moments = np.float64(self._rows), np.vecdot(by_turn, turn), by_pairs @ pairs.T
        sums, (of_sums, of_products, of_carried), model = hosted(_on_nodes, split, moments, *given)
        of_pairs = ((of_products + of_products.T) @ by_pairs)[:, _pair_numbers(len(turn))]
        of_turn = 2 * (np.vecdot(of_pairs, turn[:, None]) + of_sums[:, None] * by_turn)
        return (sums, of_turn @ self._root.T, of_carried), model


def _moments(inverse: np.ndarray, block: Block) -> list[np.ndarray]:
    """By symmetry, the products of indices a <= b <= c <= d are all there are.

    NumPy makes them as quickly as compiled code, which would take a second to compile.
    """
    rows, size = inverse @ passes.judged(block) * block.counted, len(inverse)
    uppers = np.diagonal(_pair_numbers(size))
    lowers = np.cumsum([*range(size + 1), *[0] * _BAND])
    earlier, later = np.empty((2, lowers[size], rows.shape[1]))
    for b, row in enumerate(rows):
        np.multiply(row, rows[: b + 1], out=earlier[lowers[b] : lowers[b + 1]])
        np.multiply(row, rows[b:], out=later[uppers[b] : uppers[b] + size - b])
    bands = [
        earlier[lowers[b] : lowers[b + _BAND]] @ later[uppers[b] :].T for b in range(0, size, _BAND)
    ]
    return [rows @ rows.T, *bands]


@lru_cache(maxsize=4)
def _pair_numbers(size: int) -> np.ndarray:
    numbers, (first, second) = np.empty((size, size), int), np.triu_indices(size)
    numbers[first, second] = numbers[second, first] = np.arange(len(first))
    return numbers


@lru_cache(maxsize=4)
def _sources(size: int) -> np.ndarray:
    """Where in the bands the moment of each two pairs stands."""
    numbers, pairs = _pair_numbers(size), np.array(np.triu_indices(size))
    skipped = np.diagonal(numbers)[np.arange(size) // _BAND * _BAND]
    widths = pairs.shape[1] - skipped
    begins = np.cumsum(lengths := widths * np.arange(1, size + 1)) - lengths
    both = np.broadcast_arrays(*pairs[:, :, None], *pairs[:, None, :])
    a, b, c, d = np.sort(both, axis=0)
    return begins[b] + a * widths[b] + numbers[c, d] - skipped[b]


def _on_nodes(split: RowSums, moments: Any, fixed: Any, carried: Any, weights: Any) -> Any:
    """The nodes are the mean squares, one and two steps from them, and a step in each two ways."""
    rows, totals, products = moments
    size, unit = len(totals), np.eye(len(totals))
    first, second = (unit[each].T for each in np.triu_indices(size, 1))
    mean, step = totals / rows, jnp.sqrt(jnp.sum(products * unit, axis=1) / rows)
    steps = np.hstack([np.zeros((size, 1)), unit, 2 * unit, first + second])
    nodes = jnp.sqrt(mean[:, None] + step[:, None] * steps)

    def sums(nodes: Array, totals: Array, products: Array, carried: Any) -> Any:
        shift = totals - rows * mean
        about = products - jnp.outer(mean, shift) - jnp.outer(totals, mean)
        shift, about = shift / step, about / jnp.outer(step, step)
        own, crossed = jnp.sum(about * unit, axis=1), jnp.sum(first * (about @ second), axis=0)
        twice = (own - shift) / 2
        shares = jnp.concatenate([shift - (first + second) @ crossed - 2 * twice, twice, crossed])
        shares = jnp.concatenate([(rows - shares.sum())[None], shares])
        known = {**fixed, **dict(zip(split.carried, carried, strict=True)), LOADINGS: nodes}
        return split.terms(known, shares)

    results, pull_back = jax.vjp(sums, nodes, totals, products, carried)
    slopes, *of_moments = pull_back(weights)
    return results, of_moments, stiffness(Algebra(), nodes, slopes)
