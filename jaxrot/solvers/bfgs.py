"""Full BFGS, for criteria with kinks."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrot.geometry.algebra import generic
from jaxrot.precision import precision
from jaxrot.solvers.base import Move, Proposal, Solver
from jaxrot.solvers.line_search import LineSearch


class _Memory(NamedTuple):
    inverse: Array  # of the Hessian
    gained: Array  # since the last kick; infinite before the first
    barren: Array  # steps since then that gained nothing


@dataclass(frozen=True)
class BFGS(Solver):
    """With a weak Wolfe search, BFGS learns to slide along kinks (Lewis and Overton 2013).

    At a kink the gradient does not vanish. There the rule waits until it expects no more gain,
    then kicks the point away and starts afresh; a climb that gets no higher confirms the maximum.
    Memory and time per step grow as m^4.
    """

    line_search: ClassVar[LineSearch] = LineSearch(flatten=0.9)
    max_steps: ClassVar[int] = 50_000

    def init(self, tangent: Array) -> _Memory:
        flat = _flatten(tangent)
        return _Memory(
            jnp.eye(len(flat), dtype=flat.dtype), jnp.array(jnp.inf, flat.dtype), jnp.int32(0)
        )

    def propose(self, memory: _Memory, move: Move) -> tuple[_Memory, Proposal]:
        limits = precision(move.metric.scale.dtype)
        step, drop, gradient = map(_flatten, (move.step, move.gradient_drop, move.gradient))
        bend = jnp.sum(step * drop)
        weight = jnp.where(bend > 0, 1 / bend, 0)
        image = jnp.sum(memory.inverse * drop, axis=1)
        change = weight * ((1 + weight * jnp.sum(drop * image)) / 2 * step - image)
        inverse = memory.inverse + change[:, None] * step + step[:, None] * change
        direction = jnp.sum(inverse * gradient, axis=1)

        # Steps gain nothing at a smooth maximum either, but there the gradient shrinks too.
        kick, scale = limits.epsilon**0.25, move.metric.scale
        barren = (move.gain <= 16 * limits.epsilon * scale) & (
            jnp.abs(gradient).sum() > kick * scale
        )
        barren = memory.barren + barren
        spent = (
            (barren > 3 + 2 * len(move.step)) | move.stuck | ~(jnp.sum(direction * gradient) >= 0)
        )
        gained = memory.gained + jnp.where(move.first, 0, move.gain)
        at_kink = spent & (gained <= limits.distinct * scale)

        fresh = jnp.where(spent, kick, 0.1) / (scale + limits.tiny)
        restart = spent | move.first
        inverse = jnp.where(restart, fresh * jnp.eye(len(step), dtype=step.dtype), inverse)
        proposed = jnp.where(move.first, fresh * move.gradient, _restore(direction, move.step))
        proposed = jnp.where(spent, kick * generic(move.step), proposed)
        memory = _Memory(inverse, jnp.where(spent, 0, gained), jnp.where(spent, 0, barren))
        return memory, Proposal(proposed, softness=10.0, kick=spent, at_kink=at_kink)


def _flatten(tangent: Array) -> Array:
    parts = (tangent.real, tangent.imag) if jnp.iscomplexobj(tangent) else (tangent,)
    return jnp.stack(parts).ravel()


def _restore(flat: Array, like: Array) -> Array:
    parts = flat.reshape(-1, *like.shape)
    return parts[0] + 1j * parts[1] if jnp.iscomplexobj(like) else parts[0]
