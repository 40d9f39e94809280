"""A whole batch as one traceable function."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrot.engine.finish import solve
from jaxrot.engine.lanes import solve_lanes
from jaxrot.engine.plan import Item, Outcome, Plan, Shared
from jaxrot.engine.problem import prepare
from jaxrot.engine.settings import own_settings
from jaxrot.engine.shards import on_each_shard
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


def _solve_thoroughly(plan: Plan, width: int, shared: Shared, items: Item) -> Outcome:
    """With the fallback compiled in, for callers who cannot look at the outcome first."""
    outcome = solve_all(plan, width, shared, items)
    if plan.fallback is None:
        return outcome
    stalled = outcome.status == Status.STALLED

    def retry() -> Outcome:
        again = solve_all(plan.thorough, width, shared, items, stalled)
        return jax.vmap(choose)(stalled, again, outcome)

    return lax.cond(stalled.any(), retry, lambda: outcome)


@lru_cache(maxsize=64)
def stack_solver(plan: Plan, width: int) -> Callable[[Shared, Item], Outcome]:
    """For any leading axes. `vmap` adds one, so that no matrix waits for the others' loops."""

    @own_settings()
    def solve_stack(shared: Shared, items: Item) -> Outcome:
        local = partial(_solve_thoroughly, plan, width)
        return on_each_shard(local, shared, items, items.matrix.ndim - 2)

    solver = jax.custom_batching.custom_vmap(solve_stack)

    @solver.def_vmap
    def rule(size: int, mapped: Any, shared: Shared, items: Item) -> tuple[Outcome, Any]:
        def widened(leaf: Array, is_mapped: bool) -> Array:
            return leaf if is_mapped else jnp.broadcast_to(leaf, (size, *leaf.shape))

        if any(jax.tree.leaves(mapped[0])):
            axes = jax.tree.map(lambda is_mapped: 0 if is_mapped else None, tuple(mapped))
            outcome = jax.vmap(solve_stack, axes)(shared, items)
        else:
            outcome = solver(shared, jax.tree.map(widened, items, mapped[1]))
        return outcome, jax.tree.map(lambda _: True, outcome)

    return solver
