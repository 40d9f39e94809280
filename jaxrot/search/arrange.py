"""Sort columns by variance and fix their signs, as far as criterion and geometry allow."""

from collections.abc import Callable
from typing import NamedTuple

from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Geometry, Point
from jaxrot.geometry.algebra import adjoint, generic, identity_like
from jaxrot.precision import precision
from jaxrot.search import signs
from jaxrot.solvers.objective import Objective
from jaxrot.trees import choose


class Sizes(NamedTuple):
    """What decides the columns' order and signs. It adds up over sets of rows."""

    keys: Array
    cubes: tuple[Array, Array, Array]

    @classmethod
    def of(cls, loadings: Array, structure: Array, places: Array, rows: int) -> Sizes:
        """Of two variances that tie, that of the earlier variables comes first."""
        earliness = 1 + precision(loadings.dtype).tie * (1 - places / rows) ** 2
        keys = xp.sum((loadings * structure.conj()).real * earliness, axis=1)
        return cls(keys, signs.cubes(loadings, places))

    def wishes(self) -> tuple[Array, Array]:
        return self.keys, signs.from_cubes(*self.cubes)


class _Arrangement(NamedTuple):
    move: Array
    point: Point
    keys: Array
    turns: Array
    slope: tuple[Array, Array] | None  # the gradient, and the size of the terms behind it
    beside: Point | None = None  # where that is measured, if not at the point itself


def arrange(
    objective: Objective,
    sizes: Callable[[Point], Sizes],
    point: Point,
    value: Array,
    margins: tuple[Array, Array | None],
    like: Array | None,
    kinked: bool,
) -> Point:
    """Try all changes at once, which most criteria allow; otherwise try them one by one.

    A change must keep the value within the first margin. Since values can agree by chance, it
    must keep the gradient within the second, if there is one. Given a rotation `like`, the order
    and signs to seek are those nearest to its own.
    """
    geometry, algebra = objective.geometry, objective.geometry.algebra
    columns = len(point.rotation) // geometry.groups
    index, identity = xp.arange(columns), identity_like(point.rotation)
    last = 2 + columns + columns**2

    def candidate(move: Array, keys: Array, turns: Array) -> tuple[Array, Array]:
        """The column that goes to each place, and the unit number to multiply it by."""
        left, right = xp.divmod(xp.maximum(move - 2 - columns, 0), columns)
        swapped = xp.where(index == left, right, xp.where(index == right, left, index))
        misplaced = (left < right) & (keys[left] < keys[right]) & geometry.permits(swapped)
        sources = xp.where(move == 0, geometry.order(keys), xp.where(misplaced, swapped, index))
        # A criterion that pins the signs of phi still lets all columns turn together.
        together = xp.where((move == 1) & (xp.sum(keys * turns.real) < 0), -1, 1)
        return sources, xp.where(
            (move == 0) | (move == 2 + index), turns, together.astype(turns.dtype)
        )

    def attempt(now: _Arrangement) -> _Arrangement:
        sources, factors = candidate(now.move, now.keys, now.turns)
        picks = index[:, None] == sources
        change = _change(geometry, sources, factors)

        def judge() -> tuple[_Arrangement, Array]:
            moved, beside = (x and x.rearranged(algebra, change) for x in (now.point, now.beside))
            assert moved is not None
            new = now._replace(point=moved, beside=beside)
            if now.slope is None or margins[1] is None:
                return new, xp.abs(objective.value(moved) - value) <= margins[0]
            there, (gradient, size) = objective.evaluate(beside or moved), now.slope
            expected = algebra.product(adjoint(change), algebra.product(gradient, change))
            gap = xp.max(xp.abs(there.gradient - expected))
            gap = xp.maximum(gap, xp.abs(there.size - size) - size / 2)
            reached = objective.value(moved) if beside else there.value
            same = (xp.abs(reached - value) <= margins[0]) & ~(gap > margins[1])
            return new._replace(slope=(there.gradient, there.size)), same | (now.move < 0)

        new, allowed = ops.cond(
            xp.any(change != identity) | (now.move < 0), judge, lambda: (now, xp.array(True))
        )
        left_over = xp.where(factors == now.turns, 1, now.turns * factors.conj())
        keys, turns = (xp.where(picks, x[:, None], 0).sum(0) for x in (now.keys, left_over))
        after = choose(allowed, new._replace(keys=keys, turns=turns), now)
        return after._replace(move=xp.where(allowed & (now.move == 0), last, now.move + 1))

    wishes = sizes(point).wishes() if like is None else _by_likeness(geometry, point, like)
    start = _Arrangement(xp.int32(0), point, *wishes, None)
    if margins[1] is not None:  # a move of -1 changes nothing, and measures the gradient
        start = start._replace(move=xp.int32(-1), slope=(identity, value))
        if kinked:  # on a kink, the gradient picks a side at will
            step = precision(value.dtype).epsilon ** 0.5 * geometry.tangent(
                xp.asarray(generic(identity))
            )
            rotation = point.rotation + algebra.product(point.rotation, step)
            start = start._replace(beside=point._replace(rotation=rotation))
    return ops.while_loop(lambda now: now.move < last, attempt, start).point


def sorted_freely(geometry: Geometry, matrix: Array, point: Point) -> Point:
    """Where no criterion has a say. The order and signs have no derivative."""
    keys, turns = column_sizes(geometry, *ops.stop_gradient((matrix, point))).wishes()
    return point.rearranged(geometry.algebra, _change(geometry, geometry.order(keys), turns))


def _change(geometry: Geometry, sources: Array, turns: Array) -> Array:
    """The signed permutation, which all groups share."""
    change = xp.where(xp.arange(len(sources))[:, None] == sources, turns[:, None], 0)
    return change if geometry.groups == 1 else geometry.point(change).rotation


def column_sizes(geometry: Geometry, matrix: Array, point: Point) -> Sizes:
    loadings = geometry.algebra.product(point.rotation.T, matrix)
    structure = (
        loadings if point.phi is None else geometry.algebra.product(point.phi.conj(), loadings)
    )
    loadings, structure = (xp.hstack(xp.split(x, geometry.groups)) for x in (loadings, structure))
    rows = loadings.shape[1]
    return Sizes.of(loadings, structure, xp.arange(rows, dtype=loadings.real.dtype), rows)


def _by_likeness(geometry: Geometry, point: Point, like: Array) -> tuple[Array, Array]:
    """Keys and turns that pair each column with one of `like`, the closest pair first."""
    algebra, groups = geometry.algebra, geometry.groups
    overlap = algebra.product(adjoint(point.rotation), like)
    if point.phi is not None:
        overlap = algebra.product(point.phi, overlap)  # now the inverse of the rotation times it
    if groups > 1:
        overlap = overlap.reshape(2 * (groups, len(overlap) // groups)).sum(axis=(0, 2))
    index = xp.arange(len(overlap))
    cells = index[:, None] * len(index) + index

    def pair(_: Array, carried: tuple[Array, Array]) -> tuple[Array, Array]:
        sizes, pairs = carried
        chosen = cells == xp.min(xp.where(sizes == xp.max(sizes), cells, cells.size))
        counts = chosen.astype(sizes.dtype)
        taken = counts.sum(axis=1, keepdims=True) + counts.sum(axis=0) > 0
        return xp.where(taken, -1, sizes), pairs + counts

    sizes = xp.nan_to_num(xp.abs(overlap))
    pairs = ops.fori_loop(0, len(index), pair, (sizes, xp.zeros_like(sizes)))[1]
    matched = xp.sum(pairs * overlap, axis=1)
    keys = xp.sum(pairs * (len(index) - index).astype(sizes.dtype), axis=1)
    return keys, xp.where(xp.abs(matched) > 0, xp.sign(matched), 1)
