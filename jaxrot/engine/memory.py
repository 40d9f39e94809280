"""Estimate what a job needs, and refuse one that cannot fit before it allocates."""

import math
from functools import lru_cache
from typing import Any

import jax
import psutil

from jaxrot.engine.batch import Batch
from jaxrot.engine.control_groups import memory_room
from jaxrot.engine.footprint import gradient_bytes, size_in_bytes
from jaxrot.engine.plan import Plan
from jaxrot.solvers import LBFGS

_TRIFLE = 2**26  # bytes: not worth asking the system about
_MOST_PLACES = 2**23  # for starts; a search takes time as their square, and days beyond this
_COMPILED_PAIR = 2**23  # bytes that the compiler needs for each step in L-BFGS's unrolled memory


@lru_cache(maxsize=64)
def climb_bytes(plan: Plan, starts: int) -> int:
    """The working memory of one climb, and of the search that it belongs to."""
    loadings = plan.criterion.arguments[0]
    rows, columns = loadings.shape
    numbers = 7 * rows * columns + 60 * columns**2 + 8 * plan.history_length
    return (
        numbers * loadings.dtype.itemsize
        + gradient_bytes(plan.criterion)
        + 3 * _solver_bytes(plan)
        + _tally_bytes(plan, starts)
    )


def _solver_bytes(plan: Plan) -> int:
    loadings = plan.criterion.arguments[0]
    tangent = jax.ShapeDtypeStruct(loadings.shape[1:] * 2, loadings.dtype)
    if isinstance(plan.solver, LBFGS):  # even to describe a long memory would fill the machine's
        require(plan.solver.memory * _COMPILED_PAIR, "; give L-BFGS a shorter memory")
        return 2 * plan.solver.memory * size_in_bytes([tangent])
    return size_in_bytes(jax.tree.leaves(jax.eval_shape(plan.solver.init, tangent)))


def _tally_bytes(plan: Plan, starts: int) -> int:
    """A search reserves a place for each start's optimum, and its loops hold copies of them."""
    loadings = plan.criterion.arguments[0]
    points = (starts + plan.optima if plan.optima else 0) * (1 + plan.oblique)
    return (8 * starts + 3 * points * loadings.shape[1] ** 2) * loadings.dtype.itemsize


def outcome_bytes(plan: Plan, shape: tuple[int, ...]) -> int:
    """The size of the result for loadings of this shape."""
    *batch, rows, columns = shape
    numbers = rows * columns + 2 * columns**2 + plan.optima * (columns**2 + 2)
    numbers += 4 * plan.history_length + 4
    return math.prod(batch) * numbers * plan.criterion.arguments[0].dtype.itemsize


def passing_bytes(plan: Plan, batch: Batch) -> int:
    """What each matrix of a piece brings to a back end and takes away, whatever its climb needs."""
    axes = len(batch.shape)
    inputs = sum(math.prod(leaf.shape[axes:]) for leaf in jax.tree.leaves(batch.items))
    return inputs * batch.dtype.itemsize + outcome_bytes(plan, batch.items.matrix.shape[axes:])


def longest_piece(plan: Plan, batch: Batch) -> int:
    """How many matrices may travel together without a thought for their memory."""
    return max(_TRIFLE // passing_bytes(plan, batch), 1)


def require_starts(plan: Plan, starts: int) -> None:
    """Before the random starts are drawn, which takes eight copies of them."""
    loadings = plan.criterion.arguments[0]
    drawn = 8 * starts * loadings.shape[1] ** 2 * (16 if loadings.dtype.kind == "c" else 8)
    needed = drawn + _tally_bytes(plan, starts)
    if starts > _MOST_PLACES:
        raise MemoryError(
            f"so many starts need about {needed / 1e9:.3g} GB of tables, which each of them has to "
            f"read; n_starts can be at most {_MOST_PLACES:,}"
        )
    require(needed, "; ask for fewer starts" * (starts > 1))


def require(needed: int, advice: str = "", device: Any = None) -> None:
    """Refuse a job of `needed` bytes on the host, or on a device with a memory of its own."""
    if device is None or device.platform == "cpu":
        affordable(needed, 1, advice=advice)
    elif needed > (limit := (device.memory_stats() or {}).get("bytes_limit", math.inf)):
        raise _refusal(needed, limit, f" on {device}{advice}")


def affordable(each: int, most: int, fixed: int = 0, advice: str = "") -> int:
    """How many tasks of `each` bytes, up to `most`, fit at once beside `fixed` bytes."""
    if fixed + most * each < _TRIFLE:
        return most
    available = available_bytes()
    if fixed + each > available:
        raise _refusal(fixed + each, available, advice)
    return min(most, (available - fixed) // max(each, 1))


def _refusal(needed: int, available: int, advice: str) -> MemoryError:
    return MemoryError(
        f"this job needs about {needed / 1e9:.3g} GB of memory, but only "
        f"{available / 1e9:.3g} GB are available{advice}"
    )


def available_bytes() -> int:
    """The least that the machine, the control groups and the process's own limits leave."""
    room = [psutil.virtual_memory().available, memory_room()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        used = process.memory_info()
        for limit, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (ceiling := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                room.append(ceiling - taken)
    return int(max(min(room), 0))
