"""One loop for one matrix, and the rules that plug into it."""

from jaxrot.solvers.base import Move, Proposal, Solver
from jaxrot.solvers.bfgs import BFGS
from jaxrot.solvers.gradient import BarzilaiBorwein, GradientProjection
from jaxrot.solvers.lbfgs import LBFGS
from jaxrot.solvers.line_search import LineSearch

SOLVERS: dict[str, Solver] = {
    "lbfgs": LBFGS(),
    "bfgs": BFGS(),
    "gradient-projection": GradientProjection(),
    "barzilai-borwein": BarzilaiBorwein(),
}

__all__ = [
    "BFGS",
    "LBFGS",
    "SOLVERS",
    "BarzilaiBorwein",
    "GradientProjection",
    "LineSearch",
    "Move",
    "Proposal",
    "Solver",
]
