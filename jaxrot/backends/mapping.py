"""A whole batch as one traceable function."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrot import tuning
from jaxrot.backends import Backend, Loops
from jaxrot.backends.cpu import embedded
from jaxrot.backends.remedies import Leeway, thoroughly
from jaxrot.runtime.lowering import Target, for_target
from jaxrot.runtime.settings import own_settings
from jaxrot.runtime.shards import on_each_shard
from jaxrot.search.plan import Item, Outcome, Plan, Shared, outcome_shapes
from jaxrot.staging.inspection import LAPACK, calls_back
from jaxrot.trees import merged, take, unmerged, zeros


class Strategy(NamedTuple):
    """How a traced batch is solved: the part of that which is known when it is traced."""

    backend: Backend | None  # None to choose by what the caller's program is lowered for
    lanes: Backend
    leeway: Leeway
    starts: int  # the fewest
    n_jobs: int

    def solve(self, plan: Plan, target: Target, shared: Shared, items: Item) -> Outcome:
        with own_settings():
            if self.backend is None and target is Target.HERE:
                return embedded.solve(self.leeway, self.starts, self.n_jobs, plan, shared, items)
            backend = self.backend or (self.lanes if target is Target.ACCELERATOR else Loops())
            return thoroughly(backend.solve, self.leeway, plan, shared, items)


def for_each(plan: Plan, one: Callable[[Any, Any], Any], common: Any, stack: Any, axes: int) -> Any:
    """`one(common, item)` over the leading axes, for work on a problem that is not a search."""

    def each(common: Any, flat: Any) -> Any:
        # On a CPU, only one batch of LAPACK calls at a time is safe: see `prepare_all`.
        more_lapack = plan.weighting == "cureton-mulaik" or LAPACK & plan.criterion.primitives
        count, most = len(jax.tree.leaves(flat)[0]), tuning.CACHED_LOADINGS // plan.loadings.size
        side_by_side = jax.vmap(partial(one, common))
        if not more_lapack and count <= 2 * most or count <= 1:
            return side_by_side(flat)
        in_groups = partial(_in_groups, side_by_side, 1 if more_lapack else max(most, 1))
        return lax.platform_dependent(flat, cpu=in_groups, default=side_by_side)

    return on_each_shard(each, common, stack, axes)


def _in_groups(function: Callable[[Any], Any], size: int, flat: Any) -> Any:
    """The last group is filled up with the last item."""
    count = len(jax.tree.leaves(flat)[0])
    shape = -(-count // size), size

    def filled(leaf: Array) -> Array:
        return jnp.concatenate([leaf, leaf[-1:].repeat(-count % size, axis=0)])

    groups = unmerged(jax.tree.map(filled, flat), shape)
    return take(merged(lax.map(function, groups), shape), slice(count))


@lru_cache(maxsize=64)
def stack_solver(plan: Plan, strategy: Strategy) -> Callable[[Shared, Item], Outcome]:
    """For any leading axes. `vmap` adds one, so that no matrix waits for the others' loops."""

    def solve_flat(shared: Shared, items: Item) -> Outcome:
        results = outcome_shapes(plan, items.matrix.shape)
        if not len(items.matrix):
            return zeros(results)
        if calls_back(plan.criterion):  # JAX must know of that before it lowers anything
            return strategy.solve(plan, Target.CPU, shared, items)
        return for_target(partial(strategy.solve, plan), results, shared, items)

    @own_settings()
    def solve_stack(shared: Shared, items: Item) -> Outcome:
        return on_each_shard(solve_flat, shared, items, items.matrix.ndim - 2)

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
