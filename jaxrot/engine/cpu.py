"""The CPU strategy: one matrix after another in compiled loops, on a thread for each core."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jaxrot.engine import memory, search
from jaxrot.engine.batch import Batch, Collector
from jaxrot.engine.finish import finish, solve
from jaxrot.engine.kernel import Fuse, compile_for_cpu
from jaxrot.engine.plan import Item, Outcome, Plan, Shared
from jaxrot.engine.problem import Problem, calls_libraries, prepare
from jaxrot.engine.threads import in_threads
from jaxrot.trees import put, take, zeros

_PIECE_MICROSECONDS = 3000  # long enough to hide Python, short enough to share out evenly
_WORTH_A_THREAD = 300  # microseconds


def start_microseconds(plan: Plan) -> float:
    """A rough cost of one start. It only ever decides how work is shared out."""
    rows, columns = plan.criterion.arguments[0].shape
    return 5 + max(rows, columns) * columns**2 / 100


def run(plan: Plan, shared: Shared, batch: Batch, threads: int, collector: Collector) -> None:
    count, cost = len(batch), start_microseconds(plan)
    if count < threads and len(shared.starts) > 1 and cost > _WORTH_A_THREAD:
        for index in range(count):
            item = batch.piece(index, index + 1, 1)
            collector.store(index, index + 1, _share_starts(plan, shared, item, threads))
        return

    # The size of a piece depends on the batch only in being one or not, so it seldom recompiles.
    cost *= min(len(shared.starts), 8)
    size = 1 if count == 1 else 2 ** max(0, round(np.log2(_PIECE_MICROSECONDS / cost)))
    size = min(size, memory.longest_piece(plan, batch)) if size > 1 else 1
    stride = min(size, max(-(-count // threads), int(_WORTH_A_THREAD / cost), 1))
    first = batch.piece(0, min(stride, count), size)
    kernel = compiled(_solve_piece, plan, shared, first, np.int32(0))

    def work(begin: int) -> None:
        end = min(begin + stride, count)
        piece = batch.piece(begin, end, size) if begin else first
        collector.store(begin, end, kernel(shared, piece, np.int32(end - begin)))

    in_threads(work, range(0, count, stride), threads)


def _solve_piece(plan: Plan, fuse: Fuse, shared: Shared, items: Item, count: Array) -> Outcome:
    ahead = calls_libraries(plan, shared, items)
    size = len(items.matrix)

    @jax.jit  # traced once for its two uses
    def one(shared: Shared, given: Any) -> Outcome:
        return solve(plan, shared, given if ahead else prepare(plan, shared, given))

    def loop(shared: Shared, inputs: Any, count: Array) -> Outcome:
        if size == 1:
            return take(one(shared, take(inputs, 0)), None)
        blank = zeros(one.eval_shape(shared, take(inputs, 0)), size)
        return lax.fori_loop(
            0, count, lambda index, done: put(done, index, one(shared, take(inputs, index))), blank
        )

    return fuse(
        loop, shared, jax.vmap(partial(prepare, plan, shared))(items) if ahead else items, count
    )


def _share_starts(plan: Plan, shared: Shared, item: Item, threads: int) -> Outcome:
    """For too few matrices to occupy the cores. The result is that of starts made in turn."""
    shared = jax.device_put(shared, jax.local_devices(backend="cpu")[0])
    problem, tally = compiled(_begin, plan, shared, item)(shared, item)
    climb = compiled(_climb, plan, shared, problem, np.int32(0))
    record = None

    def attempt(index: int) -> Any:
        return jax.block_until_ready(climb(shared, problem, np.int32(index)))

    def keep(result: Any) -> bool:
        nonlocal tally, record
        record = record or compiled(_record, plan, shared, tally, result)
        tally = record(shared, tally, result)
        return bool(tally.unfinished)

    if tally.unfinished:
        in_threads(attempt, range(int(np.asarray(shared.limits)[3])), threads, keep)
    outcome: Outcome = compiled(_finish, plan, shared, problem, tally)(shared, problem, tally)
    return outcome


def _begin(plan: Plan, fuse: Fuse, shared: Shared, item: Item) -> tuple[Problem, search.Tally]:
    problem = prepare(plan, shared, take(item, 0))
    return problem, search.blank_tally(plan, shared, problem)


def _climb(plan: Plan, fuse: Fuse, *arguments: Any) -> Any:
    return fuse(partial(search.climb, plan), *arguments)


def _record(plan: Plan, fuse: Fuse, *arguments: Any) -> search.Tally:
    return search.record(*arguments)


def _finish(plan: Plan, fuse: Fuse, *arguments: Any) -> Outcome:
    return take(fuse(partial(finish, plan), *arguments), None)


def compiled(function: Callable[..., Any], plan: Plan, *arguments: Any) -> Callable[..., Any]:
    leaves, structure = jax.tree.flatten(arguments)
    shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
    return _compile(function, plan, structure, shapes, jax.enable_x64.value)


@lru_cache(maxsize=64)
def _compile(
    function: Callable[..., Any], plan: Plan, structure: Any, shapes: tuple[Any, ...], x64: bool
) -> Callable[..., Any]:
    place = jax.device_put(0, jax.local_devices(backend="cpu")[0]).sharding
    leaves = [
        jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(dtype), sharding=place)
        for shape, dtype in shapes
    ]
    return compile_for_cpu(function, plan, *jax.tree.unflatten(structure, leaves))
