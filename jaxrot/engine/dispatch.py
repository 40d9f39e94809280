"""Hand a job on concrete arrays to the back end that suits it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from jaxrot.engine import accelerator, cpu, memory, placement
from jaxrot.engine.batch import Batch, Collector
from jaxrot.engine.plan import Outcome, Plan, Shared
from jaxrot.engine.processors import cores
from jaxrot.engine.traced import run_traced
from jaxrot.trees import take


def run(
    plan: Plan,
    shared: Shared,
    batch: Batch,
    devices: tuple[Any, ...] | None,
    out: Path | None,
    progress: bool,
) -> Outcome:
    """JAX loadings give results where the loadings are; others give NumPy results."""
    homes = () if out else placement.homes(batch.items.matrix)
    devices = devices or placement.choose_devices(plan, shared, batch)
    shared = jax.tree.map(np.asarray, shared)
    # The context keeps concrete work out of any trace that the caller has open.
    with jax.core.eval_context(), progress_bar(len(batch), "matrices", progress) as advance:
        if len(batch) and set(homes) == set(devices) and placement.vectorised(devices):
            return accelerator.run_resident(plan, shared, batch, homes, advance)
        batch = Batch(jax.tree.map(np.asarray, batch.items), batch.shape, batch.dtype)
        if len({each.process_index for each in devices}) > 1:
            outcome = _on_machines(plan, shared, batch, devices, out, advance)
        else:
            outcome = _on_this_machine(plan, shared, batch, devices, out, advance)
        return jax.device_put(outcome, homes[0]) if homes else outcome


def _on_this_machine(
    plan: Plan,
    shared: Shared,
    batch: Batch,
    devices: tuple[Any, ...],
    out: Path | None,
    advance: Callable[[int], Any],
) -> Outcome:
    if not len(batch):
        shapes = jax.eval_shape(lambda: run_traced(plan, shared, batch, None))
        return jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), shapes)
    kept = 0 if out else memory.outcome_bytes(plan, batch.items.matrix.shape)
    advice = (
        "; stream the results to disk (out=, or --output FILE.npy)" if batch.shape and kept else ""
    )
    collector = Collector(batch, out, advance)
    if placement.vectorised(devices):
        memory.affordable(0, 1, kept, advice)
        accelerator.run(plan, shared, batch, devices, collector)
    else:
        each = memory.climb_bytes(plan, len(shared.starts)) + memory.passing_bytes(plan, batch)
        threads = memory.affordable(each, cores(), kept, advice)
        cpu.run(plan, shared, batch, threads, collector)
    return collector.outcome


def _on_machines(
    plan: Plan,
    shared: Shared,
    batch: Batch,
    devices: tuple[Any, ...],
    out: Path | None,
    advance: Callable[[int], Any],
) -> Outcome:
    """Every process holds the batch, solves a share on its own devices, and receives the rest."""
    processes = jax.process_count()
    if out or len({each.process_index for each in devices}) != processes:
        raise ValueError(
            "across machines, device must include every process, and out is not supported"
        )
    local = tuple(each for each in devices if each.process_index == jax.process_index())
    if not len(batch):
        return _on_this_machine(plan, shared, batch, local, None, advance)
    size = -(-len(batch) // processes)
    begin = jax.process_index() * size
    share = Batch(batch.piece(begin, min(begin + size, len(batch)), size), (size,), batch.dtype)
    own = _on_this_machine(
        plan, shared, share, local, None, lambda count: advance(count * processes)
    )
    return batch.unflattened(take(process_allgather(own, tiled=True), slice(len(batch))))


@contextmanager
def progress_bar(total: int, unit: str, shown: bool) -> Iterator[Callable[[int], Any]]:
    if not shown:
        yield lambda count: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, unit=f" {unit}", delay=1, leave=False) as bar:
        yield bar.update
