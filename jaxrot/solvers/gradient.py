"""The textbook baselines that need only gradients."""

from dataclasses import dataclass, field
from typing import ClassVar

from jax import Array

from jaxrot.dialect import xp
from jaxrot.geometry.algebra import inner
from jaxrot.solvers.base import Move, Preconditionable, Proposal
from jaxrot.solvers.line_search import Backtracking, LineSearch, StrongWolfe


@dataclass(frozen=True)
class _Plain(Preconditionable):
    preconditioned: bool = field(default=False, kw_only=True)

    max_steps: ClassVar[int] = 100_000

    def _last_rate(self, move: Move) -> Array:
        """The multiple of the last gradient, as this rule shapes it, that the step was."""
        previous = move.previous_gradient
        return inner(move.step, previous) / inner(previous, self.shaped(move, previous))

    def _doubled_rate(self, move: Move) -> Array:
        return _or_one(2 * self._last_rate(move), move)


def _or_one(rate: Array, move: Move) -> Array:
    return xp.where((rate > 0) & (rate < xp.inf) & ~move.stuck, rate, 1)


@dataclass(frozen=True)
class GradientProjection(_Plain):
    """Jennrich (2001, 2002): double the last rate, then halve it until the gain suffices."""

    line_search: ClassVar[LineSearch] = Backtracking(sufficient=0.5, most_shrinking=0.5)

    def propose(self, memory: None, move: Move) -> tuple[None, Proposal]:
        return None, Proposal(self._doubled_rate(move) * self.shaped(move, move.gradient))


@dataclass(frozen=True)
class BarzilaiBorwein(_Plain):
    """The rate s's / s'y (Barzilai and Borwein 1988), with a non-monotone line search."""

    line_search: ClassVar[LineSearch] = Backtracking(forgiveness=0.85)

    def propose(self, memory: None, move: Move) -> tuple[None, Proposal]:
        bend, square = inner(move.step, move.gradient_drop), inner(move.step, move.step)
        if self.preconditioned:  # the step's length in the model's norm
            square = self._last_rate(move) * inner(move.step, move.previous_gradient)
        rate = xp.where((bend > 0) & (square > 0), square / bend, self._doubled_rate(move))
        return None, Proposal(rate * self.shaped(move, move.gradient))


@dataclass(frozen=True)
class ConjugateGradient(_Plain):
    """Hestenes and Stiefel's rule, with restarts, and a strong Wolfe search.

    Tangents are in the frame of the loadings, so carrying one along leaves its numbers as they are.
    """

    line_search: ClassVar[LineSearch] = StrongWolfe()

    def propose(self, memory: None, move: Move) -> tuple[None, Proposal]:
        uphill, drop = self.shaped(move, move.gradient), move.gradient_drop
        bend = inner(move.step, drop)
        share = xp.where((bend > 0) & ~move.stuck, xp.maximum(-inner(uphill, drop) / bend, 0), 0)
        direction = uphill + share * move.step
        direction = xp.where(inner(direction, move.gradient) > 0, direction, uphill)
        # The first trial expects the curvature of the last step.
        rate = inner(direction, move.gradient) / inner(direction, direction)
        rate *= inner(move.step, move.step) / bend
        if self.preconditioned:
            rate = bend / inner(drop, self.shaped(move, drop))
        return None, Proposal(_or_one(rate, move) * direction)
