"""A job inside the caller's jit, vmap, grad or shard_map."""

from typing import Any

import jax
import numpy as np

from jaxrot.engine import accelerator, placement
from jaxrot.engine.batch import Batch
from jaxrot.engine.derivative import differentiable
from jaxrot.engine.plan import Outcome, Plan, Shared


def run_traced(
    plan: Plan, shared: Shared, batch: Batch, devices: tuple[Any, ...] | None, limited: bool
) -> Outcome:
    """The caller's transformation places the work; `devices` only picks the strategy."""
    device = devices[0] if devices else placement.default_device()
    solve = differentiable(plan, accelerator.layout(plan, shared, device)[0], limited)
    # Copies of views, which JAX would otherwise tie to the precision mode of their first use.
    items = jax.tree.map(lambda x: x if isinstance(x, jax.Array) else np.array(x), batch.items)
    return solve(shared, items._replace(matrix=items.matrix.astype(batch.dtype)))
