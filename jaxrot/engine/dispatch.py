"""Hand a job on concrete arrays to the back end that suits it."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from jaxrot.engine import accelerator, continuation, cpu, memory, placement
from jaxrot.engine.batch import Batch, Collector
from jaxrot.engine.plan import Outcome, Plan, Shared
from jaxrot.engine.processors import cores
from jaxrot.engine.traced import run_traced
from jaxrot.trees import on_host, take

_RERUN_NUMBERS = 2**22  # loadings at a time


def run(
    plan: Plan,
    shared: Shared,
    batch: Batch,
    devices: tuple[Any, ...] | None,
    out: Path | None,
    progress: bool,
) -> Outcome:
    """JAX loadings give results where the loadings are; others give NumPy results."""
    matrix = batch.items.matrix
    homes = () if out else placement.homes(matrix)
    devices = devices or placement.choose_devices(plan, shared, batch)
    shared = jax.tree.map(on_host, shared)
    with progress_bar(len(batch), "matrices", progress) as advance:
        if len(batch) and set(homes) == set(devices) and placement.vectorised(devices):
            batch = replace(batch, items=jax.tree.map(placement.freely_sharded, batch.items))
            outcome = accelerator.run_resident(plan, shared, batch, homes, advance)
        elif len({each.process_index for each in devices}) > 1:
            outcome = _on_machines(plan, shared, batch.on_host(), devices, out, advance)
        else:
            outcome = _on_this_machine(plan, shared, batch.on_host(), devices, out, advance)
    return placement.beside(matrix, outcome) if homes else outcome


def rerun(
    plan: Plan,
    shared: Shared,
    batch: Batch,
    devices: tuple[Any, ...] | None,
    progress: bool,
    outcome: Outcome,
    chosen: np.ndarray,
    continued: bool = False,
) -> Outcome:
    """Solve the `chosen` matrices of a batch again, and replace their part of its outcome.

    `continued`: follow the maxima from where they stalled, instead of searching afresh.
    """
    places, batch = np.flatnonzero(chosen), batch.on_host()
    devices = devices and tuple(
        each for each in devices if each.process_index == jax.process_index()
    )
    fields = jax.tree.map(
        lambda leaf: leaf if isinstance(leaf, np.ndarray) else np.array(on_host(leaf)), outcome
    )
    solve = partial(run, devices=devices, out=None, progress=progress)
    stride = max(_RERUN_NUMBERS // math.prod(batch.items.matrix.shape[-2:]), 1)
    for some in np.split(places, range(stride, len(places), stride)):
        part = Batch(batch.at(some), some.shape, batch.dtype)
        if continued:
            old = jax.tree.map(partial(_rows, some, batch.shape), fields)
            again = continuation.follow(solve, plan, shared, part, old)
        else:
            again = solve(plan, shared, part)
        for whole, new in zip(jax.tree.leaves(fields), jax.tree.leaves(again), strict=True):
            with np.errstate(over="ignore"):  # a value that only double precision can hold
                whole.reshape(len(batch), *new.shape[1:])[some] = new

    def like(old: Any, new: np.ndarray) -> Any:
        if isinstance(old, jax.Array):
            return jax.make_array_from_callback(new.shape, old.sharding, new.__getitem__)
        return new if new.ndim else new[()]

    return jax.tree.map(like, outcome, fields)


def _rows(places: np.ndarray, shape: tuple[int, ...], leaf: np.ndarray) -> np.ndarray:
    return leaf.reshape(math.prod(shape), *leaf.shape[len(shape) :])[places]


def _on_this_machine(
    plan: Plan,
    shared: Shared,
    batch: Batch,
    devices: tuple[Any, ...],
    out: Path | None,
    advance: Callable[[float], Any],
) -> Outcome:
    if not len(batch):
        shapes = jax.eval_shape(lambda: run_traced(plan, shared, batch, None, False))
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
    advance: Callable[[float], Any],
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
def progress_bar(total: int, unit: str, shown: bool) -> Iterator[Callable[[float], Any]]:
    if not shown:
        yield lambda count: None
        return
    from tqdm.auto import tqdm

    # A long matrix counts in fractions.
    shape = "{l_bar}{bar}| {n:.0f}/{total} " + unit + " [{elapsed}<{remaining}]"
    with tqdm(total=total, bar_format=shape, miniters=0, delay=1, leave=False) as bar:
        yield lambda count: bar.update(min(count, total - bar.n))
