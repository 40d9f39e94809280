"""Rough costs on one core. They decide how work is shared out and paused, never a result."""

from functools import lru_cache
from typing import Any

from jax.extend.core import JaxprEqn, jaxprs_in_params

from jaxrot import tuning
from jaxrot.backends.batch import Job
from jaxrot.search.plan import Plan
from jaxrot.solvers import BFGS, LBFGS
from jaxrot.staging.inspection import LAPACK, is_callback

PAUSE_MICROSECONDS = 200_000  # between chances to report progress and to give up
_UNKNOWN_TRIPS, _CALLBACK = 100, 1e6


@lru_cache(maxsize=64)
def evaluation_microseconds(plan: Plan) -> float:
    numbers = sum(_numbers(each.equation) for each in plan.criterion.instructions)
    microseconds = tuning.evaluation_microseconds(plan.loadings, numbers)
    if not isinstance(plan.solver, BFGS):
        return microseconds
    coordinates = int(plan.geometry.cells(plan.loadings.shape[1])[0].sum())
    return microseconds + tuning.bfgs_microseconds(coordinates)


def direct_microseconds(plan: Plan) -> float:
    """An evaluation in NumPy, with the solver's work on it."""
    return tuning.DIRECT_MICROSECONDS + tuning.DIRECT_SLOWDOWN * evaluation_microseconds(plan)


def compile_microseconds(plan: Plan) -> float:
    parts = 1 + 1.5 * plan.examined + plan.solver.finds_kinks + 3 * (not plan.geometry.modelled)
    return parts * tuning.COMPILE_MICROSECONDS


def start_evaluations(plan: Plan) -> int:
    columns: int = plan.loadings.shape[1]
    if isinstance(plan.solver, BFGS):
        return 50 * columns**2
    return (20 + columns) * (1 if isinstance(plan.solver, LBFGS) else 4)


def search_evaluations(job: Job) -> float:
    return start_evaluations(job.plan) * float(job.shared.limits.fewest_starts)


def start_microseconds(plan: Plan) -> float:
    return start_evaluations(plan) * evaluation_microseconds(plan)


def _numbers(equation: JaxprEqn) -> float:
    """How many an operation reads and writes; a product or a factorisation counts for more."""
    name = equation.primitive.name
    nested: Any = [each for jaxpr in jaxprs_in_params(equation.params) for each in jaxpr.eqns]
    if nested:
        trips = _UNKNOWN_TRIPS if name == "while" else equation.params.get("length", 1)
        return trips * sum(map(_numbers, nested))
    sizes = [getattr(each.aval, "size", 0) for each in (*equation.invars, *equation.outvars)]
    largest = max(sizes, default=0)
    if is_callback(name):
        return _CALLBACK + largest
    heavy = name in ("dot_general", "sort") or name in LAPACK
    return 10 + largest * (1 + largest**0.5 / 4 if heavy else 1)
