"""The accelerator strategy: pieces that fit the devices' memory, sharded over the devices."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxrot.engine import placement
from jaxrot.engine.batch import Batch, Collector
from jaxrot.engine.mapping import solve_all
from jaxrot.engine.memory import climb_bytes, require
from jaxrot.engine.plan import Item, Outcome, Plan, Shared
from jaxrot.engine.starts import FEWEST_STARTS
from jaxrot.engine.threads import in_threads, interruptibly

_IN_FLIGHT = 2  # one piece travels while another is solved
_MOST_LANES = 2**20  # far more than any device runs at once
_SPLIT, _COPIED = PartitionSpec("batch"), PartitionSpec()


def run(
    plan: Plan, shared: Shared, batch: Batch, devices: tuple[Any, ...], collector: Collector
) -> None:
    """For a batch on the host."""
    size, solve, sharding = _setup(plan, shared, len(batch), devices)

    def work(begin: int) -> None:
        end = min(begin + size, len(batch))
        outcome = solve(shared, jax.device_put(batch.piece(begin, end, size), sharding))
        collector.store(begin, end, jax.device_get(outcome))

    tasks = range(0, len(batch), size)
    in_threads(work, tasks[:1], 1)  # alone, since it compiles
    in_threads(work, tasks[1:], _IN_FLIGHT)


def run_resident(
    plan: Plan,
    shared: Shared,
    batch: Batch,
    devices: tuple[Any, ...],
    advance: Callable[[float], Any],
) -> Outcome:
    """For a batch on the devices, where the outcome stays too."""
    size, solve, sharding = _setup(plan, shared, len(batch), devices)
    items, pieces = batch.flattened(), []

    def finished(piece: Item) -> Outcome:
        return jax.block_until_ready(solve(shared, piece))

    for begin in range(0, len(batch), size):
        count = min(size, len(batch) - begin)
        piece = jax.tree.map(partial(_padded, begin, count, size), items)
        outcome = interruptibly(partial(finished, jax.device_put(piece, sharding)))
        pieces.append(outcome if count == size else _first(count, outcome))
        advance(count)
    whole = (
        pieces[0]
        if len(pieces) == 1
        else jax.tree.map(lambda *parts: jnp.concatenate(parts), *pieces)
    )
    return batch.unflattened(whole)


def _padded(begin: int, count: int, size: int, leaf: Any) -> Any:
    """Padding repeats a real matrix, which converges like one."""
    module = jnp if isinstance(leaf, jax.Array) else np
    padding = [(0, size - count)] + [(0, 0)] * (leaf.ndim - 1)
    part = leaf[begin : begin + count]
    return part if count == size else module.pad(part, padding, mode="edge")


@partial(jax.jit, static_argnums=0)
def _first(count: int, outcome: Outcome) -> Outcome:
    return jax.tree.map(lambda leaf: leaf[:count], outcome)


def layout(plan: Plan, shared: Shared, device: Any) -> tuple[int, int]:
    """How many starts of how many matrices one device takes at a time.

    The width is zero for a device that solves one matrix after another.
    """
    budget = (device.memory_stats() or {}).get("bytes_limit", 2**31) // (2 * _IN_FLIGHT)
    require(each := climb_bytes(plan, len(shared.starts)), device=device)
    lanes = int(np.clip(budget // each, 1, _MOST_LANES))
    width = min(int(shared.limits.fewest_starts), FEWEST_STARTS, lanes)
    return width if placement.vectorised((device,)) else 0, lanes // width


def _setup(
    plan: Plan, shared: Shared, count: int, devices: tuple[Any, ...]
) -> tuple[int, Callable[[Shared, Item], Outcome], NamedSharding]:
    width, most = layout(
        plan, shared, next(each for each in devices if each.process_index == jax.process_index())
    )
    pieces = -(-count // (most * len(devices)))
    needed = -(-count // (pieces * len(devices)))
    # Four sizes to an octave: new batch sizes seldom recompile, and pad by a quarter at most.
    grain = 2 ** max(needed.bit_length() - 3, 0)
    mesh = Mesh(np.array(devices), ("batch",))
    size = min(-(-needed // grain) * grain, most) * len(devices)
    return size, _sharded(plan, width, mesh), NamedSharding(mesh, _SPLIT)


@lru_cache(maxsize=64)
def _sharded(plan: Plan, width: int, mesh: Mesh) -> Callable[[Shared, Item], Outcome]:
    """Each device loops on its own shard, without a word to the others."""
    solve = partial(solve_all, plan, width)
    return jax.jit(
        jax.shard_map(
            solve, mesh=mesh, in_specs=(_COPIED, _SPLIT), out_specs=_SPLIT, check_vma=False
        )
    )
