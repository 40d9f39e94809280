"""Hand a job to the back end that suits it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxrot.engine import cpu
from jaxrot.engine.batch import Batch, Collector, in_memory
from jaxrot.engine.finish import solve
from jaxrot.engine.plan import Item, Outcome, Plan, Shared
from jaxrot.engine.problem import prepare


def run(plan: Plan, shared: Shared, batch: Batch, progress: bool) -> Outcome:
    """For concrete arrays. JAX loadings give JAX results, others NumPy results."""
    matrix = batch.items.matrix
    shared, items = jax.tree.map(np.asarray, (shared, batch.items))
    batch = Batch(items, batch.shape, batch.dtype)
    if not len(batch):
        shapes = jax.eval_shape(lambda: run_traced(plan, shared, batch))
        outcome = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), shapes)
    else:
        with _progress(len(batch), progress) as advance, jax.core.eval_context():
            collector = Collector(batch, in_memory, advance)
            cpu.run(plan, shared, batch, collector)
        outcome = collector.outcome
    finished: Outcome = jax.tree.map(
        jnp.asarray if isinstance(matrix, jax.Array) else lambda leaf: leaf[()], outcome
    )
    return finished


def run_traced(plan: Plan, shared: Shared, batch: Batch) -> Outcome:
    """Inside a caller's jit, vmap or grad."""

    def flatten(leaf: Any) -> Any:
        leaf = leaf if isinstance(leaf, jax.Array) else np.array(leaf)
        return leaf.reshape(len(batch), *leaf.shape[len(batch.shape) :])

    items = jax.tree.map(flatten, batch.items)
    flat = _traceable(plan)(shared, items._replace(matrix=items.matrix.astype(batch.dtype)))
    outcome: Outcome = jax.tree.map(lambda leaf: leaf.reshape(batch.shape + leaf.shape[1:]), flat)
    return outcome


@lru_cache(maxsize=64)
def _traceable(plan: Plan) -> Callable[[Shared, Item], Outcome]:
    def one(shared: Shared, item: Item) -> Outcome:
        return solve(plan, shared, prepare(plan, shared, item))

    return jax.jit(lambda shared, items: lax.map(partial(one, shared), items))


@contextmanager
def _progress(total: int, shown: bool) -> Iterator[Callable[[int], Any]]:
    if not shown:
        yield lambda count: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, unit=" matrices", delay=1, leave=False) as bar:
        yield bar.update
