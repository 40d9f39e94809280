"""Sort columns by variance and fix their signs, as far as the criterion's value allows."""

import jax.numpy as jnp
from jax import Array, lax

from jaxrot.engine import signs
from jaxrot.geometry import Algebra, Point
from jaxrot.geometry.algebra import adjoint
from jaxrot.precision import precision
from jaxrot.solvers.objective import Objective
from jaxrot.trees import choose


def arrange(
    objective: Objective,
    matrix: Array,
    point: Point,
    value: Array,
    margin: Array,
    like: Array | None,
) -> Point:
    """Try all changes at once, which most criteria allow; otherwise try them one by one.

    Given a rotation `like`, the order and signs to seek are those nearest to its own.
    """
    algebra, columns = objective.geometry.algebra, len(matrix)
    loadings = algebra.product(point.rotation.T, matrix)
    index, identity = jnp.arange(columns), jnp.eye(columns, dtype=matrix.dtype)
    last = 2 + columns + columns**2

    def candidate(move: Array, keys: Array, turns: Array) -> tuple[Array, Array]:
        """The column that goes to each place, and the unit number to multiply it by."""
        ahead = (keys[:, None] > keys) | (keys[:, None] == keys) & (index[:, None] < index)
        ranks = jnp.sum(ahead, axis=0)
        everything = jnp.sum(jnp.where(ranks == index[:, None], index, 0), axis=1)
        left, right = jnp.divmod(jnp.maximum(move - 2 - columns, 0), columns)
        swapped = jnp.where(index == left, right, jnp.where(index == right, left, index))
        misplaced = (left < right) & (keys[left] < keys[right])
        sources = jnp.where(move == 0, everything, jnp.where(misplaced, swapped, index))
        # A criterion that pins the signs of phi still lets all columns turn together.
        together = jnp.where((move == 1) & (jnp.sum(keys * turns.real) < 0), -1, 1)
        return sources, jnp.where(
            (move == 0) | (move == 2 + index), turns, together.astype(turns.dtype)
        )

    def attempt(carried: tuple[Array, Point, Array, Array]) -> tuple[Array, Point, Array, Array]:
        move, point, keys, turns = carried
        sources, factors = candidate(move, keys, turns)
        picks = index[:, None] == sources
        change = jnp.where(picks, factors[:, None], 0)

        def judge() -> tuple[Point, Array]:
            moved = _apply(algebra, point, change)
            return moved, jnp.abs(objective.value(moved) - value) <= margin

        moved, allowed = lax.cond(
            jnp.any(change != identity), judge, lambda: (point, jnp.array(True))
        )
        left_over = jnp.where(factors == turns, 1, turns * factors.conj())
        keys_after, turns_after = (
            jnp.where(picks, x[:, None], 0).sum(0) for x in (keys, left_over)
        )
        after = moved, keys_after, turns_after
        point, keys, turns = choose(allowed, after, (point, keys, turns))
        return jnp.where(allowed & (move == 0), last, move + 1), point, keys, turns

    if like is None:
        wishes = _keys(algebra, loadings, point.phi), signs.turns(loadings)
    else:
        wishes = _resemblance(algebra, point, like)
    start = jnp.int32(0), point, *wishes
    return lax.while_loop(lambda carried: carried[0] < last, attempt, start)[1]


def _apply(algebra: Algebra, point: Point, change: Array) -> Point:
    phi = (
        None if point.phi is None else algebra.product(change.T, algebra.product(point.phi, change))
    )
    return Point(algebra.product(point.rotation, change), phi)


def _keys(algebra: Algebra, loadings: Array, phi: Array | None) -> Array:
    """The variances; of two that tie, the factor of the earlier variables comes first."""
    structure = loadings if phi is None else algebra.product(phi, loadings)
    rows, tie = loadings.shape[1], precision(loadings.dtype).tie
    earliness = 1 - jnp.arange(rows, dtype=loadings.real.dtype) / rows
    return jnp.sum((loadings * structure.conj()).real * (1 + tie * earliness**2), axis=1)


def _resemblance(algebra: Algebra, point: Point, like: Array) -> tuple[Array, Array]:
    """Keys and turns that pair each column with one of `like`, the closest pair first."""
    overlap = algebra.product(adjoint(point.rotation), like)
    if point.phi is not None:
        overlap = algebra.product(point.phi, overlap)  # now the inverse of the rotation times it
    index = jnp.arange(len(overlap))
    cells = index[:, None] * len(index) + index

    def pair(_: Array, carried: tuple[Array, Array]) -> tuple[Array, Array]:
        sizes, pairs = carried
        chosen = cells == jnp.min(jnp.where(sizes == jnp.max(sizes), cells, cells.size))
        counts = chosen.astype(sizes.dtype)
        taken = counts.sum(axis=1, keepdims=True) + counts.sum(axis=0) > 0
        return jnp.where(taken, -1, sizes), pairs + counts

    sizes = jnp.nan_to_num(jnp.abs(overlap))
    pairs = lax.fori_loop(0, len(index), pair, (sizes, jnp.zeros_like(sizes)))[1]
    matched = jnp.sum(pairs * overlap, axis=1)
    keys = jnp.sum(pairs * (len(index) - index).astype(sizes.dtype), axis=1)
    return keys, jnp.where(jnp.abs(matched) > 0, jnp.sign(matched), 1)
