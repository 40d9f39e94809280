"""One loop for one matrix, and the rules that plug into it."""

from dataclasses import replace

from jaxrot.solvers.base import Move, Preconditionable, Proposal, Solver, UnsuitedError
from jaxrot.solvers.bfgs import BFGS
from jaxrot.solvers.classics import Pairwise, SVDIteration
from jaxrot.solvers.gradient import BarzilaiBorwein, ConjugateGradient, GradientProjection
from jaxrot.solvers.lbfgs import LBFGS
from jaxrot.solvers.line_search import AnyStep, Backtracking, LineSearch, StrongWolfe, WeakWolfe
from jaxrot.solvers.newton import Newton

SOLVERS: dict[str, Solver] = {
    "lbfgs": LBFGS(),
    "bfgs": BFGS(),
    "newton": Newton(),
    "gradient-projection": GradientProjection(),
    "barzilai-borwein": BarzilaiBorwein(),
    "conjugate-gradient": ConjugateGradient(),
    "svd": SVDIteration(),
    "pairwise": Pairwise(),
}
SOLVERS |= {
    f"{'plain' if each.preconditioned else 'preconditioned'}-{name}": replace(
        each, preconditioned=not each.preconditioned
    )
    for name, each in SOLVERS.items()
    if isinstance(each, Preconditionable)
}

__all__ = [
    "BFGS",
    "LBFGS",
    "SOLVERS",
    "AnyStep",
    "Backtracking",
    "BarzilaiBorwein",
    "ConjugateGradient",
    "GradientProjection",
    "LineSearch",
    "Move",
    "Newton",
    "Pairwise",
    "Preconditionable",
    "Proposal",
    "SVDIteration",
    "Solver",
    "StrongWolfe",
    "UnsuitedError",
    "WeakWolfe",
]
