"""How much memory a job needs."""

import math
from functools import lru_cache, partial
from typing import Any

import jax

from jaxrot import tuning
from jaxrot.backends.batch import Batch, Destination, Job
from jaxrot.runtime.memory import TRIFLE, affordable, require
from jaxrot.search.plan import Plan, outcome_shapes
from jaxrot.solvers import LBFGS
from jaxrot.staging.footprint import gradient_bytes, size_in_bytes

_MOST_PLACES = 2**23  # for starts; a search takes time as their square, and days beyond this
_COMPILED_PAIR = 2**23  # bytes that the compiler needs for each step in L-BFGS's unrolled memory


@lru_cache(maxsize=64)
def climb_bytes(plan: Plan, starts: int) -> int:
    """The working memory of one climb, and of the search that it belongs to."""
    loadings = plan.loadings
    rows, columns = loadings.shape
    numbers = 7 * rows * columns + 60 * columns**2 + 8 * plan.history_length
    return (
        numbers * loadings.dtype.itemsize
        + gradient_bytes(plan.criterion)
        + 3 * _solver_bytes(plan)
        + _tally_bytes(plan, starts)
    )


def huge_bytes(job: Job) -> int:
    """The working memory for a matrix that is taken in blocks of rows."""
    plan, shared, batch = job
    loadings, whole = plan.loadings, bool(plan.anchor or plan.second_stage)
    copies = 6 * whole + 2 * bool(plan.weighting) + (batch.items.matrix.dtype != batch.dtype)
    numbers = copies * loadings.size + 60 * loadings.shape[1] ** 2 + 8 * plan.history_length
    blocks = passing_bytes(plan, batch) - outcome_bytes(plan, loadings.shape)
    blocks += size_in_bytes(shared.criterion.arrays)
    searching = 3 * _solver_bytes(plan) + _tally_bytes(plan, len(shared.starts))
    return numbers * loadings.dtype.itemsize + blocks + searching


def _solver_bytes(plan: Plan) -> int:
    loadings = plan.loadings
    tangent = jax.ShapeDtypeStruct(loadings.shape[1:] * 2, loadings.dtype)
    if isinstance(plan.solver, LBFGS):  # even to describe a long memory would fill the machine's
        require(plan.solver.memory * _COMPILED_PAIR, "; give L-BFGS a shorter memory")
        return 2 * plan.solver.memory * size_in_bytes([tangent])
    return size_in_bytes(
        jax.tree.leaves(jax.eval_shape(partial(plan.solver.begin, plan.geometry), tangent))
    )


def _tally_bytes(plan: Plan, starts: int) -> int:
    """A search reserves a place for each start's optimum, and its loops hold copies of them."""
    loadings = plan.loadings
    points = (starts + plan.optima if plan.optima else 0) * (1 + plan.geometry.correlated)
    return (8 * starts + 3 * points * loadings.shape[1] ** 2) * loadings.dtype.itemsize


@lru_cache(maxsize=64)
def outcome_bytes(plan: Plan, shape: tuple[int, ...]) -> int:
    """The size of the result for loadings of this shape."""
    return size_in_bytes(jax.tree.leaves(outcome_shapes(plan, shape)))


def passing_bytes(plan: Plan, batch: Batch) -> int:
    """What each matrix of a piece brings to a back end and takes away, whatever its climb needs."""
    axes = len(batch.shape)
    inputs = sum(math.prod(leaf.shape[axes:]) for leaf in jax.tree.leaves(batch.items))
    return inputs * batch.dtype.itemsize + outcome_bytes(plan, batch.items.matrix.shape[axes:])


def longest_piece(plan: Plan, batch: Batch) -> int:
    """How many matrices may travel together without a thought for their memory."""
    return max(TRIFLE // passing_bytes(plan, batch), 1)


def affordable_threads(job: Job, destination: Destination, each: int, most: int) -> int:
    """How many tasks of `each` bytes fit beside the outcome, which itself must fit."""
    plan, _, batch = job
    kept = 0 if destination.folder else outcome_bytes(plan, batch.items.matrix.shape)
    advice = "; stream the results to disk (out=, or --output FILE.npy)"
    return affordable(each, most, kept, advice if batch.shape and kept else "")


def climbs_that_fit(job: Job, device: Any) -> int:
    """On one device, with room for a second piece and for the compiler's copies."""
    require(each := climb_bytes(job.plan, len(job.shared.starts)), device=device)
    room = (device.memory_stats() or {}).get("bytes_limit", 2**31) // 4
    return int(min(max(room // each, 1), tuning.MOST_LANES))


def require_starts(plan: Plan, starts: int) -> None:
    """Before the random starts are drawn, which takes eight copies of them."""
    loadings = plan.loadings
    drawn = (
        8
        * starts
        * (loadings.shape[1] // plan.geometry.groups) ** 2
        * (16 if loadings.dtype.kind == "c" else 8)
    )
    needed = drawn + _tally_bytes(plan, starts)
    if starts > _MOST_PLACES:
        raise MemoryError(
            f"so many starts need about {needed / 1e9:.3g} GB of tables, which each of them has to "
            f"read; n_starts can be at most {_MOST_PLACES:,}"
        )
    require(needed, "; ask for fewer starts" * (starts > 1))
