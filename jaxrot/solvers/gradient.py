"""The textbook baselines: steps along the gradient, without a preconditioner."""

from dataclasses import dataclass
from typing import ClassVar

from jax import Array

from jaxrot.dialect import xp
from jaxrot.geometry.algebra import inner
from jaxrot.solvers.base import Move, Proposal, Solver
from jaxrot.solvers.line_search import Backtracking, LineSearch


@dataclass(frozen=True)
class GradientProjection(Solver):
    """Jennrich (2001, 2002): double the last rate, then halve it until the gain suffices."""

    line_search: ClassVar[LineSearch] = Backtracking(sufficient=0.5, most_shrinking=0.5)
    max_steps: ClassVar[int] = 100_000

    def propose(self, memory: None, move: Move) -> tuple[None, Proposal]:
        return None, Proposal(_doubled_rate(move) * move.gradient)


@dataclass(frozen=True)
class BarzilaiBorwein(Solver):
    """The rate s's / s'y (Barzilai and Borwein 1988), with a non-monotone line search."""

    line_search: ClassVar[LineSearch] = Backtracking(forgiveness=0.85)
    max_steps: ClassVar[int] = 100_000

    def propose(self, memory: None, move: Move) -> tuple[None, Proposal]:
        bend = inner(move.step, move.gradient_drop)
        rate = xp.where(bend > 0, inner(move.step, move.step) / bend, _doubled_rate(move))
        return None, Proposal(rate * move.gradient)


def _doubled_rate(move: Move) -> Array:
    previous = move.previous_gradient
    rate = inner(move.step, previous) / inner(previous, previous)
    return xp.where((rate > 0) & (rate < xp.inf) & ~move.stuck, 2 * rate, 1)
