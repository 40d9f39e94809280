"""Kicks, for climbs along kinks.

They confirm a maximum where no derivative can: leave it, and see if the climb returns. And they
free a climb that hugs a curved ridge so closely that it can only crawl.
"""

from typing import NamedTuple

from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Point
from jaxrot.geometry.algebra import generic
from jaxrot.precision import precision
from jaxrot.solvers.base import Move, Proposal
from jaxrot.trees import choose

_HARD_KICK, _FREEING_KICK = 0.1, 1e-3  # radians
_FLAT = 0.005  # an equal value this far away shows a flat ridge, not a blurred peak
_MOST_VAIN_KICKS = 10


class Rest(NamedTuple):
    """Where the climb last came to rest."""

    rotation: Array
    phi: Array  # unused in an orthogonal rotation
    value: Array  # NaN before the first rest
    highest: Array
    kicks: Array
    vain_kicks: Array  # since the last that led higher and elsewhere
    left: Array  # the kick took the climb away, and was not stopped by a wall
    stay: Array  # steps in a row that the climb has since spent beside it

    @classmethod
    def none(cls, tangent: Array) -> Rest:
        unknown, count = xp.array(xp.nan, tangent.real.dtype), xp.int32(0)
        return cls(tangent, tangent, unknown, unknown, count, count, xp.array(False), count)

    def point(self, like: Point) -> Point:
        return Point(self.rotation, None if like.phi is None else self.phi)


def watch(rest: Rest, move: Move, spent: Array, step: Array) -> tuple[Rest, Proposal]:
    """Propose `step` or, if the rule is `spent`, a kick; and say when the climb is over."""
    # Only differences of rotations are cheap enough to take at every step.
    turn = xp.max(xp.abs(move.point.rotation - rest.rotation))
    left = (rest.kicks > 0) & (rest.left | (turn > _gentle_kick(move) / 10))
    rest = rest._replace(left=left, stay=xp.where(left & (turn <= move.allowed), rest.stay + 1, 0))
    no = xp.array(False)
    return ops.cond(
        spent | (rest.stay == 3 + 2 * len(step)),
        lambda: _judge(rest, move, spent, step, turn),
        lambda: (rest, Proposal(step, kick=no, at_kink=no, stalled=no)),
    )


def _judge(rest: Rest, move: Move, spent: Array, step: Array, turn: Array) -> tuple[Rest, Proposal]:
    limits = precision(move.size.dtype)
    distance = move.separation(rest.point(move.point))
    # Among weak factors, even a kick that is never undone moves the loadings very little.
    undone = (turn <= _gentle_kick(move) / 20) | (distance <= limits.polished)
    back = rest.left & undone & (distance <= move.allowed / 2)

    rounding = 64 * limits.epsilon * (move.size + xp.abs(move.value))
    level = xp.abs(move.value - rest.value) <= rounding
    # A stiff penalty can blur values so much that a slope looks level.
    telling = rounding <= 0.03 * distance**2 * xp.abs(move.value)
    telling |= (xp.abs(move.value) <= rounding) & (not limits.single)
    flat = spent & level & telling & (distance >= _FLAT)
    onwards = ~(move.value <= rest.highest + rounding) & (distance > 30 * move.allowed)
    vain_kicks = xp.where(onwards, 0, rest.vain_kicks + spent)

    size = xp.where(level & (vain_kicks > 4), _HARD_KICK, _gentle_kick(move))
    kick = _kick(move, size, rest.kicks)
    proposal = Proposal(
        xp.where(spent, kick, step),
        kick=spent,
        at_kink=back | flat | spent & move.outdone,
        stalled=spent & (vain_kicks > _MOST_VAIN_KICKS),
    )
    phi = rest.phi if move.point.phi is None else move.point.phi
    highest, zero = xp.fmax(rest.highest, move.value), xp.zeros_like(rest.stay)
    counts = rest.kicks + 1, vain_kicks
    here = Rest(move.point.rotation, phi, move.value, highest, *counts, xp.array(False), zero)
    # Of two places that agree, the higher is the answer.
    moves = xp.where(back, move.value > rest.value, spent)
    return choose(moves, here, rest._replace(stay=zero)), proposal


def _gentle_kick(move: Move) -> float:
    return float(precision(move.size.dtype).epsilon ** 0.25)


def _kick(move: Move, size: Array | float, number: Array) -> Array:
    """In another direction for each `number`."""
    pattern, turns = generic(move.step), (1000 + 1000 * number).astype(move.size.dtype)
    return xp.asarray(size, turns.dtype) * pattern * xp.sin(turns * xp.abs(pattern))


class Pace(NamedTuple):
    """The gains of a climb, over windows of steps since its last kick."""

    window: Array
    steps: Array
    value: Array  # when this window began
    gain: Array  # in the one before

    @classmethod
    def none(cls, tangent: Array) -> Pace:
        unknown = xp.array(xp.nan, tangent.real.dtype)
        return cls(xp.int32(50 + 2 * tangent.size), xp.int32(0), unknown, unknown)


def hurry(pace: Pace, move: Move, proposal: Proposal) -> tuple[Pace, Proposal]:
    """Kick if the gains neither shrink, as near a maximum, nor grow."""

    def review() -> tuple[Pace, Proposal]:
        gain = move.value - pace.value
        crawling = ~proposal.kick & (gain > 0.3 * pace.gain) & (gain < 10 * pace.gain)
        kick = crawling | proposal.kick
        step = xp.where(crawling, _kick(move, _FREEING_KICK, move.number % 100), proposal.step)
        # Longer windows leave time for a climb that is merely slow.
        window = pace.window + xp.where(crawling, pace.window // 4, 0)
        marks = (xp.where(kick, xp.nan, mark) for mark in (move.value, gain))
        return Pace(window, xp.int32(0), *marks), proposal._replace(step=step, kick=kick)

    pace = pace._replace(steps=pace.steps + 1)
    return ops.cond(proposal.kick | (pace.steps > pace.window), review, lambda: (pace, proposal))
