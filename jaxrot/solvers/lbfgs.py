"""The default solver: limited-memory BFGS on top of a cheap model of the Hessian."""

from dataclasses import dataclass
from typing import NamedTuple

from jax import Array

from jaxrot.dialect import xp
from jaxrot.geometry.algebra import inner
from jaxrot.solvers.base import Move, Preconditionable, Proposal


class _Pair(NamedTuple):
    step: Array
    drop: Array
    weight: Array  # 1 / <step, drop>, or zero for a pair to ignore


class _Memory(NamedTuple):
    pairs: tuple[_Pair, ...]  # newest first
    stretch: Array  # the last step's length over what the model predicts
    softness: Array  # the same for the flattest direction met lately


@dataclass(frozen=True)
class LBFGS(Preconditionable):
    """The two-loop recursion (Nocedal 1980) over the last `memory` steps."""

    memory: int = 2

    def init(self, tangent: Array) -> _Memory:
        zero = xp.zeros((), tangent.real.dtype)
        return _Memory((_Pair(tangent, tangent, zero),) * (self.memory - 1), zero + 1, zero + 1)

    def propose(self, memory: _Memory, move: Move) -> tuple[_Memory, Proposal]:
        drop = move.gradient_drop
        bend = inner(move.step, drop)
        concave = (bend > 0) & ~move.stuck
        # Where the criterion curves upwards the last step was too timid.
        timid = xp.where(move.first | move.stuck, 1, xp.clip(2 * memory.stretch, 1, 1e3))
        stretch = xp.where(concave, bend / inner(drop, self.shaped(move, drop)), timid)
        pairs = (_Pair(move.step, drop, 1 / bend), *memory.pairs)
        pairs = tuple(pair._replace(weight=xp.where(concave, pair.weight, 0)) for pair in pairs)

        direction, shares = move.gradient, []
        for pair in pairs:
            shares.append(pair.weight * inner(pair.step, direction))
            direction = direction - shares[-1] * pair.drop
        direction = stretch * self.shaped(move, direction)
        for pair, share in zip(pairs[::-1], shares[::-1], strict=True):
            direction = direction + (share - pair.weight * inner(pair.drop, direction)) * pair.step
        seen = inner(move.step, move.metric.curvature * move.step) / bend
        # The longer a climb lasts, the more seldom it steps along its flattest direction.
        fading = 1 - 4 / xp.maximum(move.number, 40).astype(bend.dtype)
        floor = xp.maximum(fading * memory.softness, 1)
        softness = xp.clip(xp.where(concave, seen, 1), floor, 1e8)
        return _Memory(pairs[:-1], stretch, softness), Proposal(direction, softness)
