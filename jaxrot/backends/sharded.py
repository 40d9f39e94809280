"""Run a back end on pieces that fit the devices' memory, sharded over the devices."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxrot.backends import demand, placement
from jaxrot.backends.batch import Destination, Job
from jaxrot.backends.collector import Collector
from jaxrot.runtime.threads import in_threads, interruptibly
from jaxrot.search.plan import Item, Outcome, Plan, Shared
from jaxrot.trees import merged, unmerged

if TYPE_CHECKING:
    from jaxrot.backends.base import Backend

_SPLIT, _COPIED = PartitionSpec("batch"), PartitionSpec()
Solve = Callable[[Item], Outcome]


def run(
    backend: "Backend", job: Job, devices: tuple[Any, ...], destination: Destination
) -> Outcome:
    local = placement.local(devices)[0]
    backend = backend.sized(job, local)
    size = _piece_size(
        len(job.batch), demand.climbs_that_fit(job, local) // backend.climbs, devices
    )
    mesh = Mesh(np.array(devices), ("batch",))

    def solve(piece: Item) -> Outcome:
        placed = jax.device_put(piece, NamedSharding(mesh, _SPLIT))
        return jax.block_until_ready(_compiled(backend, job.plan, mesh)(job.shared, placed))

    if placement.is_resident(job.batch, devices) and not destination.folder:
        return _resident(solve, job, size, destination)
    # One piece travels while another is solved. A CPU gains nothing, and its LAPACK could hang.
    return _streamed(solve, job.on_host(), size, destination, 1 if local.platform == "cpu" else 2)


def _streamed(solve: Solve, job: Job, size: int, destination: Destination, flying: int) -> Outcome:
    demand.affordable_threads(job, destination, 0, 1)
    batch, collector = job.batch, Collector(job.batch, destination)

    def work(begin: int) -> None:
        end = min(begin + size, len(batch))
        collector.store(begin, end, jax.device_get(solve(batch.piece(begin, end, size))))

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
        piece = jax.tree.map(partial(_padded, begin, count, size), items)
        outcome = interruptibly(partial(solve, piece))
        pieces.append(outcome if count == size else _first(count, outcome))
        destination.advance(count)
    if len(pieces) > 1:
        pieces = [jax.tree.map(lambda *parts: jnp.concatenate(parts), *pieces)]
    return unmerged(pieces[0], batch.shape)


def _padded(begin: int, count: int, size: int, leaf: Any) -> Any:
    """Padding repeats a real matrix, which converges like one."""
    module = jnp if isinstance(leaf, jax.Array) else np
    padding = [(0, size - count)] + [(0, 0)] * (leaf.ndim - 1)
    part = leaf[begin : begin + count]
    return part if count == size else module.pad(part, padding, mode="edge")


@partial(jax.jit, static_argnums=0)
def _first(count: int, outcome: Outcome) -> Outcome:
    return jax.tree.map(lambda leaf: leaf[:count], outcome)


def _piece_size(count: int, most: int, devices: tuple[Any, ...]) -> int:
    """For `count` matrices, of which each device can take `most` at a time."""
    pieces = -(-count // (most * len(devices)))
    needed = -(-count // (pieces * len(devices)))
    # Four sizes to an octave: new batch sizes seldom recompile, and pad by a quarter at most.
    grain = 2 ** max(needed.bit_length() - 3, 0)
    return min(-(-needed // grain) * grain, most) * len(devices)


@lru_cache(maxsize=64)
def _compiled(backend: "Backend", plan: Plan, mesh: Mesh) -> Callable[[Shared, Item], Outcome]:
    """Each device loops on its own shard, without a word to the others."""

    def solve(shared: Shared, items: Item) -> Outcome:
        return backend.solve(plan, shared, items, jnp.full(len(items.matrix), True))

    specifications: Any = {"in_specs": (_COPIED, _SPLIT), "out_specs": _SPLIT}
    return jax.jit(jax.shard_map(solve, mesh=mesh, check_vma=False, **specifications))
