"""Pieces of a batch in compiled loops, on a thread for each core."""

from contextlib import nullcontext
from functools import lru_cache
from threading import RLock
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrot import tuning
from jaxrot.backends import demand, effort
from jaxrot.backends.batch import Destination, Job
from jaxrot.backends.collector import Collector
from jaxrot.backends.cpu import stepwise
from jaxrot.backends.cpu.kernel import Fuse, compiled
from jaxrot.runtime.memory import TRIFLE
from jaxrot.runtime.threads import budget, give_up_if_unwanted, in_threads
from jaxrot.search.finish import solve
from jaxrot.search.plan import Item, Outcome, Plan, Shared
from jaxrot.search.problem import prepare_ahead, prepared
from jaxrot.solvers.diagnostics import RUNNING
from jaxrot.staging.inspection import has_batched_lapack
from jaxrot.trees import put, take, zeros

_UNREACHED = -9  # a status
_lapack_turn = RLock()


def run(job: Job, destination: Destination) -> Outcome:
    """Matrices go in pieces, except those that take so long that they must pause on the way."""
    plan, shared, batch = job
    if not (batch.shape or destination.folder) and (outcome := _run_trifle(job)) is not None:
        return outcome
    alone, cost = has_batched_lapack(plan.criterion), effort.start_microseconds(plan)
    each = demand.climb_bytes(plan, len(shared.starts)) + demand.passing_bytes(plan, batch)
    threads = demand.affordable_threads(job, destination, each, 1 if alone else budget())
    collector = Collector(job, destination)
    too_few = len(batch) < threads and len(shared.starts) > 1 and cost > tuning.WORTH_A_THREAD
    too_long = cost * shared.limits.fewest_starts > effort.PAUSE_MICROSECONDS / 2
    with _lapack_turn if alone else nullcontext():
        slow: Any = range(len(batch))
        if plan.closed_form or not (too_few or too_long):
            slow = _run_pieces(job, threads, collector)
        if slow:
            stepwise.run(job, slow, threads, collector)
    return collector.outcome


def _run_trifle(job: Job) -> Outcome | None:
    """One small matrix, which takes less time to solve than to share out. None if it is not."""
    plan, shared, batch = job
    if (bounds := _trifle_bounds(plan, len(shared.starts), shared.limits.fewest_starts)) is None:
        return None
    piece = batch.piece(0, 1, 1)
    outcome = compiled(_solve_piece, plan, shared, piece, bounds)(shared, piece, bounds)
    outcome = jax.tree.map(lambda leaf: np.array(leaf)[0], outcome)
    return None if outcome.status < 0 else outcome


@lru_cache(maxsize=64)
def _trifle_bounds(plan: Plan, places: int, starts: float) -> np.ndarray | None:
    brief = effort.start_microseconds(plan) * starts < tuning.WORTH_A_THREAD
    light = demand.climb_bytes(plan, places) < TRIFLE and not has_batched_lapack(plan.criterion)
    return np.array([1, _fuel(plan)], np.int32) if brief and light else None


def _fuel(plan: Plan) -> float:
    return 2 * effort.PAUSE_MICROSECONDS / effort.evaluation_microseconds(plan) + 1


def _run_pieces(job: Job, threads: int, collector: Collector) -> list[int]:
    """Returns the matrices that used up their fuel."""
    plan, shared, batch = job
    count, cost = len(batch), effort.start_microseconds(plan) * min(len(shared.starts), 8)
    fuel = _fuel(plan)
    # The size of a piece depends on the batch only in being one or not, so it seldom recompiles.
    size = 1 if count == 1 else 2 ** max(0, round(np.log2(tuning.PIECE_MICROSECONDS / cost)))
    size = min(size, demand.longest_piece(plan, batch)) if size > 1 else 1
    stride = min(size, max(-(-count // threads), int(tuning.WORTH_A_THREAD / cost), 1))
    first = batch.piece(0, min(stride, count), size)
    kernel = compiled(_solve_piece, plan, shared, first, np.zeros(2, np.int32))
    slow: list[int] = []

    def work(begin: int) -> None:
        end = min(begin + stride, count)
        while begin < end:
            piece = batch.piece(begin, end, size) if begin else first
            outcome = kernel(shared, piece, np.array([end - begin, fuel], np.int32))
            status, reached = np.asarray(outcome.status)[: end - begin], end
            if status.min() < 0:
                reached = begin + int(np.count_nonzero(status != _UNREACHED))
                slow.extend(begin + np.flatnonzero(status == RUNNING))
                give_up_if_unwanted()
            collector.store(begin, reached, outcome)
            begin = reached

    if count <= stride and cost < tuning.PIECE_MICROSECONDS:
        work(0)  # too short to be worth a thread, or to need interrupting
    else:
        in_threads(work, range(0, count, stride), threads)
    return sorted(slow)


def _solve_piece(plan: Plan, fuse: Fuse, shared: Shared, items: Item, bounds: Array) -> Outcome:
    """`bounds` are the number of matrices and the fuel: for each, and after which none begins."""
    size = len(items.matrix)

    @jax.jit  # traced once for its two uses
    def one(shared: Shared, given: Any, fuel: Array) -> Outcome:
        return solve(plan, shared, prepared(plan, shared, given), fuel)

    def loop(shared: Shared, inputs: Any, bounds: Array) -> Outcome:
        count, fuel = bounds
        if size == 1:
            return take(one(shared, take(inputs, 0), fuel), None)

        def solve_next(carried: tuple[Array, Array, Outcome]) -> tuple[Array, Array, Outcome]:
            index, spent, done = carried
            outcome = one(shared, take(inputs, index), fuel)
            return index + 1, spent + outcome.evaluations, put(done, index, outcome)

        blank = zeros(one.eval_shape(shared, take(inputs, 0), fuel), size)
        start = jnp.int32(0), jnp.int32(0), blank._replace(status=blank.status + _UNREACHED)
        return lax.while_loop(lambda at: (at[0] < count) & (at[1] < fuel), solve_next, start)[2]

    return fuse(loop, shared, prepare_ahead(plan, shared, items), bounds)
