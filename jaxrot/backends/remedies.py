"""Slower and surer means for the matrices of a flat batch that failed, in either dialect."""

from typing import Any, NamedTuple

from jax import Array

from jaxrot.backends.continuation import Solve, can_follow, follow
from jaxrot.dialect import ops, xp
from jaxrot.search.plan import Item, Outcome, Plan, Shared
from jaxrot.status import Status
from jaxrot.trees import choose_each


class Leeway(NamedTuple):
    """What the caller has left open."""

    solver: bool
    steps: bool  # then a run that reached the limit has failed too


def failed(status: Any, or_slow: bool) -> Any:
    return (status == Status.STALLED.value) | or_slow & (status == Status.MAX_STEPS.value)


def doubtful(plan: Plan, leeway: Leeway, status: Array) -> Array | None:
    """The matrices that `thoroughly` would solve again; None if it never would."""
    if leeway.solver and can_follow(plan):
        return failed(status, leeway.steps)
    return failed(status, False) if plan.fallback else None


def thoroughly(solve: Solve, leeway: Leeway, plan: Plan, shared: Shared, items: Item) -> Outcome:
    """The fallback after the solver, and last the kinks rounded off."""
    outcome = solve(plan, shared, items, xp.full(len(items.matrix), True))
    if plan.fallback:
        stalled = failed(outcome.status, False)
        outcome = ops.cond(
            stalled.any(),
            lambda: choose_each(stalled, solve(plan.thorough, shared, items, stalled), outcome),
            lambda: outcome,
        )
    if not (leeway.solver and can_follow(plan)):
        return outcome
    stuck = failed(outcome.status, leeway.steps)
    return ops.cond(
        stuck.any(), lambda: follow(solve, plan, shared, items, outcome, stuck), lambda: outcome
    )
