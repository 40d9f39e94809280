"""Run a back end on pieces that fit the devices' memory, sharded over the devices."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxrot import tuning
from jaxrot.backends import demand, effort, placement
from jaxrot.backends.batch import Destination, Job
from jaxrot.backends.collector import Collector
from jaxrot.runtime.compiler import UNTUNED, compile_with, remembered
from jaxrot.runtime.progress import Progress
from jaxrot.runtime.threads import give_up_if_unwanted, in_threads, interruptibly
from jaxrot.search.climbing import ENDLESS
from jaxrot.search.plan import Item, Outcome, Plan, Shared
from jaxrot.trees import merged, unmerged, zeros
lazy from jaxrot.backends.base import Backend

_SPLIT, _COPIED = PartitionSpec("batch"), PartitionSpec()
_PAUSE_SECONDS = 0.5  # each pause prepares and finishes the whole piece again
Solve = Callable[[Item, Progress], Outcome]


def run(backend: Backend, job: Job, devices: tuple[Any, ...], destination: Destination) -> Outcome:
    local = placement.local(devices)[0]
    backend = backend.sized(job, local)
    size = _piece_size(job, demand.climbs_that_fit(job, local) // backend.climbs, devices)
    mesh = Mesh(np.array(devices), ("batch",))

    # Processes must make the same calls, which their clocks would not.
    pauses = len(placement.local(devices)) == len(devices)
    solve = partial(_solve, backend, job, mesh, pauses)
    if placement.is_resident(job.batch, devices) and not destination.folder:
        return _resident(solve, job, size, destination)
    # One piece travels while another is solved. A CPU gains nothing, and its LAPACK could hang.
    return _streamed(solve, job.on_host(), size, destination, 1 if local.platform == "cpu" else 2)


def _streamed(solve: Solve, job: Job, size: int, destination: Destination, flying: int) -> Outcome:
    demand.affordable_threads(job, destination, 0, 1)
    batch, collector = job.batch, Collector(job, destination)

    def work(begin: int) -> None:
        end = min(begin + size, len(batch))
        progress = Progress(collector.advance, effort.search_evaluations(job), end - begin)
        outcome = solve(
            _piece(batch.piece(begin, end, end - begin), 0, end - begin, size), progress
        )
        collector.store(begin, end, jax.device_get(outcome), progress.reported)

    tasks = range(0, len(batch), size)
    in_threads(work, tasks[:1], 1)  # alone, since it compiles
    in_threads(work, tasks[1:], flying)
    return collector.outcome


def _resident(solve: Solve, job: Job, size: int, destination: Destination) -> Outcome:
    """For a batch on the devices, where the outcome stays too."""
    batch = replace(job.batch, items=jax.tree.map(placement.freely_sharded, job.batch.items))
    items, pieces = merged(batch.whole(), batch.shape), []
    for begin in range(0, len(batch), size):
        count = min(size, len(batch) - begin)
        piece = _piece(items, begin, count, size)
        progress = Progress(destination.advance, effort.search_evaluations(job), count)
        outcome = interruptibly(partial(solve, piece, progress))
        pieces.append(outcome if count == size else _first(count, outcome))
        destination.advance(count - progress.reported)
    if len(pieces) > 1:
        pieces = [jax.tree.map(lambda *parts: jnp.concatenate(parts), *pieces)]
    return unmerged(pieces[0], batch.shape)


def _piece(items: Item, begin: int, count: int, size: int) -> Item:
    """Padding is a matrix of NaN, on which no search begins."""

    def padded(leaf: Any, **how: Any) -> Any:
        module = jnp if isinstance(leaf, jax.Array) else np
        part = leaf if count == len(leaf) else leaf[begin : begin + count]
        padding = [(0, size - count)] + [(0, 0)] * (leaf.ndim - 1)
        return part if count == size else module.pad(part, padding, **how)

    others = jax.tree.map(partial(padded, mode="edge"), items._replace(matrix=None))
    return others._replace(matrix=padded(items.matrix, constant_values=np.nan))


@partial(jax.jit, static_argnums=0)
def _first(count: int, outcome: Outcome) -> Outcome:
    return jax.tree.map(lambda leaf: leaf[:count], outcome)


def _piece_size(job: Job, most: int, devices: tuple[Any, ...]) -> int:
    """A power of two for each device, up to `most`, so that a new batch size seldom compiles."""
    needed, loadings = -(-len(job.batch) // len(devices)), job.plan.loadings
    if devices[0].platform != "cpu":
        needed = max(needed, tuning.FEWEST_PIECE_BYTES // (loadings.size * loadings.dtype.itemsize))
    return 2 ** min((needed - 1).bit_length(), most.bit_length() - 1) * len(devices)


def _solve(
    backend: Backend, job: Job, mesh: Mesh, pauses: bool, piece: Item, progress: Progress
) -> Outcome:
    piece = jax.device_put(piece, NamedSharding(mesh, _SPLIT))
    blank, resume = _compiled(backend, job.plan, mesh, (job.shared, piece))
    memory, each = blank(job.shared, piece), len(piece.matrix) // mesh.size
    lanes, on_cpu = backend.abreast(job.plan, each), mesh.devices.flat[0].platform == "cpu"
    trip = effort.evaluation_microseconds(job.plan) * lanes
    trip = trip * mesh.size if on_cpu else tuning.TRIP_MICROSECONDS + trip / tuning.ACCELERATION
    fuel, compiled = _PAUSE_SECONDS * 1e6 / trip if pauses else ENDLESS, False
    while True:
        began, trips = time.perf_counter(), np.int32(np.clip(fuel, 1, ENDLESS))
        outcome, memory, unfinished = jax.block_until_ready(
            resume(job.shared, piece, memory, trips)
        )
        if not pauses or not np.any(jax.device_get(unfinished)):
            return outcome
        give_up_if_unwanted()
        progress.add(int(trips) * lanes / each)
        if compiled:  # then the clock may correct the estimate
            fuel = trips * _PAUSE_SECONDS / (time.perf_counter() - began)
        compiled = True


@remembered
def _compiled(
    backend: Backend, plan: Plan, mesh: Mesh, arguments: tuple[Shared, Item]
) -> tuple[Callable[..., Any], ...]:
    """Each device loops on its own shard, without a word to the others."""

    def lowered(function: Any, places: Any, *given: Any, **how: Any) -> Any:
        each = jax.shard_map(
            function, mesh=mesh, in_specs=places, out_specs=_SPLIT, check_vma=False
        )
        shardings = tuple(NamedSharding(mesh, place) for place in places)
        return jax.jit(each, in_shardings=shardings, **how).lower(*given)

    def blank(shared: Shared, items: Item) -> Any:
        return zeros(jax.eval_shape(partial(backend.memory, plan), shared, items))

    begin = lowered(blank, (_COPIED, _SPLIT), *arguments)
    given = *arguments, begin.out_info, ENDLESS
    resume = lowered(
        partial(backend.resume, plan), (_COPIED, _SPLIT, _SPLIT, _COPIED), *given, donate_argnums=2
    )
    return compile_with(begin, UNTUNED), compile_with(resume, UNTUNED)
