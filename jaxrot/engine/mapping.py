"""A whole batch as one traceable function."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrot.engine.finish import solve
from jaxrot.engine.lanes import solve_lanes
from jaxrot.engine.plan import Item, Outcome, Plan, Shared
from jaxrot.engine.problem import prepare
from jaxrot.status import Status
from jaxrot.trees import choose


def solve_all(
    plan: Plan, width: int, shared: Shared, items: Item, wanted: Array | None = None
) -> Outcome:
    """`width` starts side by side; a width of zero solves one matrix after another."""
    wanted = jnp.full(len(items.matrix), True) if wanted is None else wanted
    if width:
        return solve_lanes(plan, width, shared, items, wanted)

    def one(given: tuple[Item, Array]) -> Outcome:
        problem = prepare(plan, shared, given[0])
        return solve(plan, shared, problem._replace(valid=problem.valid & given[1]))

    return lax.map(one, (items, wanted))


def solve_thoroughly(plan: Plan, width: int, shared: Shared, items: Item) -> Outcome:
    """With the fallback compiled in, for callers who cannot look at the outcome first."""
    outcome = solve_all(plan, width, shared, items)
    if plan.fallback is None:
        return outcome
    stalled = outcome.status == Status.STALLED

    def retry() -> Outcome:
        again = solve_all(plan.thorough, width, shared, items, stalled)
        return jax.vmap(choose)(stalled, again, outcome)

    return lax.cond(stalled.any(), retry, lambda: outcome)
