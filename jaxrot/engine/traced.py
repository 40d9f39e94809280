"""A job inside the caller's jit, vmap, grad or shard_map."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import jax
from jax import lax

from jaxrot.engine import accelerator, memory, placement
from jaxrot.engine.batch import Batch
from jaxrot.engine.finish import solve
from jaxrot.engine.implicit import outcome_tangent
from jaxrot.engine.lanes import solve_lanes
from jaxrot.engine.plan import Item, Outcome, Plan, Shared
from jaxrot.engine.problem import prepare


def run_traced(
    plan: Plan, shared: Shared, batch: Batch, devices: tuple[Any, ...] | None
) -> Outcome:
    """The caller's transformation places the work; `devices` only picks the strategy."""
    device = devices[0] if devices else placement.default_device()
    memory.require(memory.climb_bytes(plan, len(shared.starts)), device=device)
    width = accelerator.layout(plan, shared, device)[0] if placement.vectorised((device,)) else 0
    return batch.unflattened(on_each_shard(_differentiable(plan, width), shared, batch.flattened()))


def on_each_shard(function: Callable[..., Any], *inputs: Any) -> Any:
    """Inside shard_map, JAX tracks which values differ between devices, and rejects loops that
    begin with constants. Here all may differ, so the tracking is paused. It has no public switch.
    """

    def varying(leaf: Any) -> frozenset[str]:
        kind = jax.typeof(leaf)
        return kind.mat.varying if hasattr(kind, "mat") else kind.vma

    def spread(leaf: Any) -> Any:
        return lax.pcast(leaf, tuple(axes - varying(leaf)), to="varying")

    axes = frozenset().union(*map(varying, jax.tree.leaves(inputs)))
    if not axes:
        return function(*inputs)
    from jax._src.config import _check_vma

    inputs = jax.tree.map(spread, inputs)
    with _check_vma(False):
        outcome = function(*jax.tree.map(lambda leaf: leaf * leaf.dtype.type(1), inputs))
    return jax.tree.map(spread, outcome)


@lru_cache(maxsize=64)
def _differentiable(plan: Plan, width: int) -> Callable[[Shared, Item], Outcome]:
    """A `width` of zero solves one matrix after another."""

    @jax.custom_jvp
    def solve_all(shared: Shared, items: Item) -> Outcome:
        if width:
            return solve_lanes(plan, width, shared, items)
        return lax.map(lambda item: solve(plan, shared, prepare(plan, shared, item)), items)

    @solve_all.defjvp
    def rule(inputs: tuple[Shared, Item], tangents: tuple[Shared, Item]) -> tuple[Outcome, Outcome]:
        outcome = optimum = solve_all(*inputs)
        if plan.sequel is not None:
            optimum = _differentiable(replace(plan, oblique=False, sequel=None), width)(*inputs)
        each = jax.vmap(partial(outcome_tangent, plan), ((None, 0), (None, 0), 0, 0))
        return outcome, each(inputs, tangents, optimum, outcome)

    return jax.jit(solve_all)
