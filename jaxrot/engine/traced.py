"""A job inside the caller's jit, vmap, grad or shard_map."""

from typing import Any

from jaxrot.engine import accelerator, placement
from jaxrot.engine.batch import Batch
from jaxrot.engine.derivative import differentiable
from jaxrot.engine.plan import Item, Outcome, Plan, Shared


def run_traced(
    plan: Plan, shared: Shared, batch: Batch, devices: tuple[Any, ...] | None, limited: bool
) -> Outcome:
    """The caller's transformation places the work; `devices` only picks the strategy."""
    device = devices[0] if devices else placement.default_device()
    solve = differentiable(plan, accelerator.layout(plan, shared, device)[0], limited)

    def local(shared: Shared, items: Item) -> Outcome:
        part = Batch(items, items.matrix.shape[:-2], batch.dtype)
        return part.unflattened(solve(shared, part.flattened()))

    return local(shared, batch.items)
