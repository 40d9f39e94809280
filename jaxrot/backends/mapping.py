"""A whole batch as one traceable function."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrot.backends import Backend
from jaxrot.runtime.settings import own_settings
from jaxrot.runtime.shards import on_each_shard
from jaxrot.search.plan import Item, Outcome, Plan, Shared
from jaxrot.staging.inspection import LAPACK
from jaxrot.status import Status
from jaxrot.trees import choose


def for_each(
    plan: Plan, backend: Backend, one: Callable[[Any, Any], Any], common: Any, stack: Any, axes: int
) -> Any:
    """`one(common, item)` over the leading axes, for work on a problem that is not a search."""

    def each(common: Any, flat: Any) -> Any:
        # On a CPU, only one batch of LAPACK calls at a time is safe: see `prepare_all`.
        more_lapack = plan.weighting == "cureton-mulaik" or LAPACK & plan.criterion.primitives
        if more_lapack and not backend.side_by_side:
            return lax.map(partial(one, common), flat)
        return jax.vmap(partial(one, common))(flat)

    return on_each_shard(each, common, stack, axes)


def _solve_thoroughly(plan: Plan, backend: Backend, shared: Shared, items: Item) -> Outcome:
    """With the fallback compiled in, for callers who cannot look at the outcome first."""
    outcome = backend.solve(plan, shared, items, jnp.full(len(items.matrix), True))
    if plan.fallback is None:
        return outcome
    stalled = outcome.status == Status.STALLED

    def retry() -> Outcome:
        again = backend.solve(plan.thorough, shared, items, stalled)
        return jax.vmap(choose)(stalled, again, outcome)

    return lax.cond(stalled.any(), retry, lambda: outcome)


@lru_cache(maxsize=64)
def stack_solver(plan: Plan, backend: Backend) -> Callable[[Shared, Item], Outcome]:
    """For any leading axes. `vmap` adds one, so that no matrix waits for the others' loops."""

    @own_settings()
    def solve_stack(shared: Shared, items: Item) -> Outcome:
        local = partial(_solve_thoroughly, plan, backend)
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
