"""One loop for one matrix, and the rules that plug into it."""

from jaxrot.solvers.base import Move, Proposal, Solver
from jaxrot.solvers.bfgs import BFGS
from jaxrot.solvers.gradient import BarzilaiBorwein, GradientProjection
from jaxrot.solvers.lbfgs import LBFGS
from jaxrot.solvers.line_search import AnyStep, Backtracking, LineSearch, WeakWolfe
from jaxrot.solvers.newton import Newton

SOLVERS: dict[str, Solver] = {
    "lbfgs": LBFGS(),
    "bfgs": BFGS(),
    "newton": Newton(),
    "gradient-projection": GradientProjection(),
    "barzilai-borwein": BarzilaiBorwein(),
}

__all__ = [
    "BFGS",
    "LBFGS",
    "SOLVERS",
    "AnyStep",
    "Backtracking",
    "BarzilaiBorwein",
    "GradientProjection",
    "LineSearch",
    "Move",
    "Newton",
    "Proposal",
    "Solver",
    "WeakWolfe",
]
