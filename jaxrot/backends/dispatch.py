"""Hand a job on concrete arrays to a back end, on this machine or on several."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from jaxrot.backends import Backend, Loops, huge, placement
from jaxrot.backends.batch import Batch, Destination, Job
from jaxrot.backends.continuation import Solve
from jaxrot.backends.cpu import direct
from jaxrot.backends.execution import Execution
from jaxrot.backends.remedies import Leeway, thoroughly
from jaxrot.backends.revision import revision
from jaxrot.dialect import in_jax, in_numpy
from jaxrot.runtime.progress import progress_bar
from jaxrot.search.plan import Item, Outcome, Plan, Shared, outcome_shapes
from jaxrot.status import Status
from jaxrot.trees import on_host, take, unmerged

Remedy = Callable[[Solve, Plan, Shared, Item, Outcome, Any], Outcome]  # as `continuation.follow`
_RERUN_NUMBERS = 2**22  # loadings at a time


def run(job: Job, execution: Execution) -> Outcome:
    """JAX loadings give results where the loadings are; others give NumPy results."""
    matrix = job.batch.items.matrix
    job = job._replace(shared=jax.tree.map(on_host, job.shared))
    execution = execution.for_job(job)
    with progress_bar(len(job.batch), "matrices", execution.progress) as advance:
        destination = Destination(execution.folder, advance)
        outcome = _uncompiled(job, execution, destination) or _compiled(job, execution, destination)
    stays = isinstance(matrix, jax.Array) and not execution.folder
    return placement.beside(matrix, outcome) if stays else outcome


def _uncompiled(job: Job, execution: Execution, destination: Destination) -> Outcome | None:
    if not len(job.batch):
        return _blank(job.plan, job.batch.items.matrix.shape)
    devices = execution.devices or placement.homes(job.batch.items.matrix)
    if execution.backend or len(devices) > 1 or execution.devices and devices[0].platform != "cpu":
        return None
    return None if huge.suits(job) else direct.attempt(job, destination)


def _compiled(job: Job, execution: Execution, destination: Destination) -> Outcome:
    devices = execution.devices or placement.choose_devices(job)
    backend = execution.backend_on(devices[0])
    on_processor = len(devices) == 1 and devices[0].platform == "cpu"
    if backend == Loops() and on_processor and huge.suits(job):
        return huge.run(job.on_host(), destination, partial(run, execution=execution.nearby()))
    spread = len({each.process_index for each in devices}) > 1
    if spread and (execution.folder or not placement.is_resident(job.batch, devices)):
        return _on_machines(backend, job.on_host(), devices, destination)
    return backend.run(job, devices, destination)


def solve(execution: Execution, plan: Plan, shared: Shared, items: Item, wanted: Any) -> Outcome:
    """As `Backend.solve`, but for NumPy arrays."""
    job = Job(plan, shared, Batch(items, wanted.shape, plan.loadings.dtype))
    with in_jax():
        if wanted.all():
            return run(job, execution)
        return rerun(job, execution, _blank(plan, items.matrix.shape), wanted)


def solve_thoroughly(
    execution: Execution, leeway: Leeway, plan: Plan, shared: Shared, items: Item
) -> Outcome:
    """With the remedies that a trace has."""
    with in_numpy():
        return thoroughly(partial(solve, execution), leeway, plan, shared, items)


def afresh(solve: Solve, plan: Plan, shared: Shared, items: Item, _: Any, wanted: Any) -> Outcome:
    return solve(plan, shared, items, wanted)


def rerun(
    job: Job, execution: Execution, outcome: Outcome, chosen: np.ndarray, remedy: Remedy = afresh
) -> Outcome:
    """Solve the `chosen` matrices of a batch again, and replace their part of its outcome."""
    places, nearby = np.flatnonzero(chosen), partial(solve, execution.nearby())
    revised = revision(job.batch, outcome)
    stride = max(_RERUN_NUMBERS // math.prod(job.batch.items.matrix.shape[-2:]), 1)
    for begin in range(0, len(places), stride):
        some = places[begin : begin + stride]
        given = job.plan, job.shared, *revised.read(some)
        with in_numpy():
            again = remedy(nearby, *given, np.full(len(some), True))
        revised.write(some, again)
    return revised.outcome


def _blank(plan: Plan, shape: tuple[int, ...]) -> Outcome:
    blank = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), outcome_shapes(plan, shape))
    return blank._replace(status=blank.status + Status.INVALID_INPUT.value)


def _on_machines(
    backend: Backend, job: Job, devices: tuple[Any, ...], destination: Destination
) -> Outcome:
    """Every process holds the batch, solves a part on its own devices, and receives the rest."""
    processes, batch = jax.process_count(), job.batch
    if destination.folder or len({each.process_index for each in devices}) != processes:
        raise ValueError(
            "across machines, device must include every process, and out is not supported"
        )
    size = -(-len(batch) // processes)
    begin = jax.process_index() * size
    part = Batch(batch.piece(begin, min(begin + size, len(batch)), size), (size,), batch.dtype)
    for_all = Destination(None, lambda count: destination.advance(count * processes))
    own = backend.run(job._replace(batch=part), placement.local(devices), for_all)
    return unmerged(take(process_allgather(own, tiled=True), slice(len(batch))), batch.shape)
