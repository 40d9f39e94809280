"""Confirm a maximum at a kink, where no derivative can: leave it, and see if the climb returns."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxrot.geometry import Point
from jaxrot.geometry.algebra import generic
from jaxrot.precision import precision
from jaxrot.solvers.base import Move, Proposal
from jaxrot.trees import choose

_HARD_KICK = 0.1  # radians
_FLAT = 0.005  # an equal value this far away shows a flat ridge, not a blurred peak
_MOST_VAIN_KICKS = 8


class Rest(NamedTuple):
    """Where the climb last came to rest."""

    rotation: Array
    phi: Array  # unused in an orthogonal rotation
    value: Array  # NaN before the first rest
    highest: Array
    kicks: Array
    vain_kicks: Array  # since the last that led any higher
    stay: Array  # steps in a row that the climb has since spent beside it

    @classmethod
    def none(cls, tangent: Array) -> "Rest":
        unknown, count = jnp.array(jnp.nan, tangent.real.dtype), jnp.int32(0)
        return cls(tangent, tangent, unknown, unknown, count, count, count)

    def point(self, like: Point) -> Point:
        return Point(self.rotation, None if like.phi is None else self.phi)


def watch(rest: Rest, move: Move, spent: Array, step: Array) -> tuple[Rest, Proposal]:
    """Propose `step` or, if the rule is `spent`, a kick; and say when the climb is over."""
    # Only differences of rotations are cheap enough to take at every step.
    beside = jnp.max(jnp.abs(move.point.rotation - rest.rotation)) <= move.allowed
    rest = rest._replace(stay=jnp.where(beside & (rest.kicks > 0), rest.stay + 1, 0))
    no = jnp.array(False)
    return lax.cond(
        spent | (rest.stay == 3 + 2 * len(step)),
        lambda: _judge(rest, move, spent, step),
        lambda: (rest, Proposal(step, kick=no, at_kink=no, stalled=no)),
    )


def _judge(rest: Rest, move: Move, spent: Array, step: Array) -> tuple[Rest, Proposal]:
    limits = precision(move.size.dtype)
    distance = move.separation(rest.point(move.point))
    rounding = 64 * limits.epsilon * (move.size + jnp.abs(move.value))
    level = jnp.abs(move.value - rest.value) <= rounding
    back = (rest.kicks > 0) & (distance <= move.allowed / 2)
    flat = spent & level & (distance >= _FLAT)
    vain_kicks = jnp.where(move.value <= rest.highest + rounding, rest.vain_kicks + 1, 0)

    size = jnp.where(level & (vain_kicks > 2), _HARD_KICK, limits.epsilon**0.25)
    turns = (1000 + 1000 * rest.kicks).astype(move.size.dtype)  # another direction each time
    pattern = generic(step)
    kick = size.astype(turns.dtype) * pattern * jnp.sin(turns * jnp.abs(pattern))
    proposal = Proposal(
        jnp.where(spent, kick, step),
        kick=spent,
        at_kink=back | flat | spent & move.outdone,
        stalled=spent & (vain_kicks > _MOST_VAIN_KICKS),
    )
    phi = rest.phi if move.point.phi is None else move.point.phi
    highest, zero = jnp.fmax(rest.highest, move.value), jnp.zeros_like(rest.stay)
    here = Rest(move.point.rotation, phi, move.value, highest, rest.kicks + 1, vain_kicks, zero)
    # Of two places that agree, the higher is the answer.
    moves = jnp.where(back, move.value > rest.value, spent)
    return choose(moves, here, rest._replace(stay=zero)), proposal
