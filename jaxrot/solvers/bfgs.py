"""Full BFGS, for criteria with kinks and for narrow valleys."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Geometry, Point
from jaxrot.geometry.algebra import inner
from jaxrot.precision import precision
from jaxrot.solvers.base import Move, Proposal, Solver
from jaxrot.solvers.kicks import Pace, Rest, hurry, watch
from jaxrot.solvers.line_search import LineSearch, WeakWolfe

_BARREN = 4  # units in the last place


class _Memory(NamedTuple):
    root: Array  # J, where J J' is the inverse of the Hessian
    guide: Array  # J' times the gradient
    direction: Array  # J times that
    barren: Array  # steps since the last kick that promised nothing
    rest: Rest
    pace: Pace


@dataclass(frozen=True)
class BFGS(Solver):
    """With a weak Wolfe search, BFGS learns to slide along kinks (Lewis and Overton 2013).

    At a kink the gradient does not vanish. There the rule waits until it expects no more gain,
    then kicks the point away and starts afresh: coming back to the same place confirms the
    maximum. The update is in product form, which stays definite however sharp the ridge.
    Memory and time per step grow as m^4.
    """

    line_search: ClassVar[LineSearch] = WeakWolfe()
    max_steps: ClassVar[int] = 100_000
    finds_kinks: ClassVar[bool] = True

    def begin(self, geometry: Geometry, tangent: Array) -> _Memory:
        flat = _flatten(geometry, tangent)
        root = xp.zeros((len(flat), len(flat)), flat.dtype)
        return _Memory(root, flat, flat, xp.int32(0), Rest.none(tangent), Pace.none(tangent))

    def kink(self, memory: _Memory, last: Point, value: Array) -> tuple[Point, Array]:
        return memory.rest.point(last), memory.rest.value

    def propose(self, memory: _Memory, move: Move) -> tuple[_Memory, Proposal]:
        limits = precision(move.size.dtype)
        frame, product = move.geometry.frame(move.point), move.geometry.algebra.product
        gradient = move.gradient if frame is None else product(frame.T, move.gradient)
        gradient = _flatten(move.geometry, gradient)
        guide = xp.sum(memory.root * gradient[:, None], axis=0)
        # The step was a multiple of J times the old guide, so J^-1 takes it back to that.
        length = inner(move.step, move.previous_gradient) / xp.sum(memory.guide**2)
        step, drop = length * memory.direction, memory.guide - guide
        bend = length * xp.sum(memory.guide * drop)
        change = memory.guide * ops.rsqrt(xp.sum(memory.guide**2) * bend) - drop / bend
        usable = (bend > 0) & xp.isfinite(change).all()
        step, change = xp.where(usable, step, 0), xp.where(usable, change, 0)
        root = memory.root + step[:, None] * change
        guide += change * xp.sum(step * gradient)
        flat_direction = xp.sum(root * guide, axis=1)
        direction = _restore(move.geometry, flat_direction, move.step)
        direction = direction if frame is None else product(frame, direction)

        barren = memory.barren + (xp.sum(guide**2) <= _BARREN * limits.epsilon * move.size)
        # On a curved ridge the last digits take many steps, each of which gains next to nothing.
        patience = (3 + 2 * len(move.step)) * (1 + 5 * xp.clip(memory.rest.kicks - 1, 0, 8))
        spent = ~move.first & ((barren > patience) | move.stuck)
        rest, proposal = watch(memory.rest, move, spent, direction)
        pace, proposal = hurry(memory.pace, move, proposal)
        spent = xp.asarray(proposal.kick)

        # The first step has no curvature to go by, nor has the one after a kick.
        reach = xp.where(spent, xp.sqrt(inner(proposal.step, proposal.step)), 0.1)
        fresh = xp.sqrt(reach / (xp.where(spent, move.size, move.metric.scale) + limits.tiny))
        restart = spent | move.first
        root = xp.where(restart, fresh * xp.eye(len(step), dtype=step.dtype), root)
        memory = _Memory(
            root,
            xp.where(restart, 0, guide),
            flat_direction,
            xp.where(spent, 0, barren),
            rest,
            pace,
        )
        step = xp.where(move.first, fresh**2 * move.gradient, proposal.step)
        return memory, proposal._replace(step=step, softness=10.0)


def _flatten(geometry: Geometry, tangent: Array) -> Array:
    """Orthonormal coordinates, without those that the geometry ties to others."""
    if xp.iscomplexobj(tangent):
        return xp.stack([tangent.real, tangent.imag]).ravel()
    own, mirrored = geometry.cells(len(tangent))
    if own.all() or not own.any():
        return tangent.ravel()
    lengths = np.sqrt(1 + mirrored.T[own]).astype(tangent.dtype)
    return tangent.ravel()[np.flatnonzero(own)] * lengths


def _restore(geometry: Geometry, flat: Array, like: Array) -> Array:
    if xp.iscomplexobj(like):
        return ops.complex(*flat.reshape(2, *like.shape))
    own, mirrored = geometry.cells(len(like))
    if own.all() or not own.any():
        return flat.reshape(like.shape)
    places = np.where(own, np.cumsum(own).reshape(own.shape) - 1, 0)
    weights = (own.astype(float) - mirrored) / np.sqrt(1 + (mirrored | mirrored.T))
    return flat[np.where(mirrored, places.T, places)] * weights.astype(like.dtype)
