"""Which factor takes which place in a mask of the pairs that may correlate."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, islice

import numpy as np
from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry.base import ranks

Mask = tuple[tuple[bool, ...], ...]  # symmetric; its diagonal means nothing

_MOST_SYMMETRIES = 5040  # as of seven equal blocks; beyond, the order is valid but not the best
_DESCENTS, _MOST_LEADS = 64, 63


def permitted_order(mask: Mask, keys: Array) -> Array:
    """Of the orders that leave the mask as it is, the one with the largest keys first."""
    twins, symmetries = _symmetries(mask)
    index, rank = np.arange(len(mask)), ranks(keys)
    # Twins may take each other's places in any order, so they are sorted among themselves.
    among_twins = xp.sum(twins & (rank[:, None] < rank), axis=0)
    wanted = np.sum(twins & (index[:, None] < index), axis=0)
    within = xp.sum(xp.where(twins & (among_twins == wanted[:, None]), index, 0), axis=1)
    orders = within[symmetries.copy()]  # JAX ties an array to the precision of its first use
    merits = xp.sum(keys[orders] * (0.5**index).astype(keys.dtype), axis=1)
    return orders[xp.argmax(merits)]


@lru_cache(maxsize=64)
def _symmetries(mask: Mask) -> tuple[np.ndarray, np.ndarray]:
    """Which places are twins, and the symmetries that keep each set of twins in its order."""
    size = len(mask)
    links, twins = np.array(mask) | np.eye(size, dtype=bool), np.eye(size, dtype=bool)
    for pair in combinations(range(size), 2):
        twins[pair] = twins[pair[::-1]] = np.delete(links[pair[0]] == links[pair[1]], pair).all()
    kinds = list(zip(links.sum(axis=0), twins.sum(axis=0), np.triu(twins).sum(axis=0), strict=True))

    def extend(order: list[int]) -> Iterator[list[int]]:
        if (place := len(order)) == size:
            yield order
            return
        for source in range(size):
            if (
                source not in order
                and kinds[source] == kinds[place]
                and all(
                    (each[source, order] == each[place, :place]).all() for each in (links, twins)
                )
            ):
                yield from extend([*order, source])

    return twins, np.array(list(islice(extend([]), _MOST_SYMMETRIES)))


def likely_orders(mask: Mask, costs: Array) -> Array:
    """Orders in which the pairs that the mask keeps apart cost little, the cheapest first.

    They are the ends of descents by swaps, and the neighbours of the best few. The order as it
    stands comes second, since a criterion may give each column a role.
    """
    size, index = len(mask), np.arange(len(mask))
    apart = (~np.array(mask) & (index[:, None] != index)).astype(costs.dtype)
    costs = costs * (index[:, None] != index)
    left, right = np.triu_indices(size, 1)
    one, other = left[:, None], right[:, None]
    swaps = xp.asarray(np.where(index == one, other, np.where(index == other, one, index)))

    def improve(_: Array, order: Array) -> Array:
        seated = costs[order][:, order]
        sums = xp.matmul(apart, seated, precision="highest")
        changes = sums - xp.diagonal(sums) + apart * seated
        changes = (changes + changes.T)[left, right]
        return xp.where(changes.min() < 0, order[swaps[changes.argmin()]], order)

    total = ops.vmap(lambda order: xp.sum(apart * costs[order][:, order]))
    shuffled = np.random.default_rng(0).permuted(np.tile(index, (_DESCENTS, 1)), axis=1)
    ends = ops.vmap(lambda order: ops.fori_loop(0, size, improve, order))(xp.asarray(shuffled))

    def cheapest(pool: Array, count: int) -> Array:
        """Orders of equal cost differ only by a symmetry of the mask, so they come last."""
        totals = total(pool)
        ranking = xp.argsort(totals)
        gaps = xp.diff(totals[ranking], prepend=-xp.inf)
        repeated = gaps <= 64 * xp.finfo(costs.dtype).eps * totals[ranking]
        return pool[ranking[xp.argsort(repeated, stable=True)[:count]]]

    neighbours = cheapest(ends, 4)[:, swaps].reshape(-1, size)
    best = cheapest(xp.concatenate([ends, neighbours]), min(_seatings(mask), _MOST_LEADS))
    return xp.concatenate([best[:1], xp.asarray(index)[None], best[1:]])


def _seatings(mask: Mask) -> int:
    """How many differ by more than a symmetry."""
    twins, symmetries = _symmetries(mask)
    among_twins = math.prod(np.triu(twins).sum(axis=0).tolist())
    return math.factorial(len(mask)) // (among_twins * len(symmetries))
