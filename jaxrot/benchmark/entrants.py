"""The solvers that a comparison knows by name."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

lazy import optax

from jaxrot.names import look_up
from jaxrot.rotation.policy import as_solver
from jaxrot.solvers import SOLVERS, Solver

DEFAULT_SOLVERS = ("lbfgs", "barzilai-borwein", "gradient-projection", "optax-lbfgs")
_FROM_OPTAX = ("optax-lbfgs", "adam", "momentum")


def entrants(solvers: Iterable[str] | Mapping[str, Any]) -> dict[str, Solver]:
    known = {name: name for name in (*SOLVERS, *_FROM_OPTAX)}
    if not isinstance(solvers, Mapping):
        names = (
            known if solvers == "all" else [solvers] if isinstance(solvers, str) else list(solvers)
        )
        if not all(isinstance(name, str) for name in names):
            raise TypeError("give solver objects a label each: solvers={'label': solver}")
        solvers = {name: name for name in names}
    if not solvers:
        raise ValueError("a comparison needs at least one solver")
    return {
        label: _named(look_up("solver", each, known)) if isinstance(each, str) else as_solver(each)
        for label, each in solvers.items()
    }


@cache
def _named(name: str) -> Solver:
    """Made once, since each new transformation would be compiled anew."""
    if name in SOLVERS:
        return SOLVERS[name]
    schedule = optax.exponential_decay(0.05, 100, 0.5, end_value=1e-4)
    made = optax.lbfgs(), optax.adam(schedule), optax.sgd(0.2, momentum=0.8)
    return as_solver(made[_FROM_OPTAX.index(name)])
