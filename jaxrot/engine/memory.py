"""Estimate what a job needs, and refuse one that cannot fit before it allocates."""

import math
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import psutil

from jaxrot.engine.plan import Plan
from jaxrot.solvers import BFGS

_TRIFLE = 2**28  # bytes: not worth asking the system about


@lru_cache(maxsize=64)
def climb_bytes(plan: Plan) -> int:
    """The working memory of one climb."""
    loadings = plan.criterion.arguments[0]
    rows, columns = loadings.shape
    results = (each.aval for step in plan.criterion.instructions for each in step.equation.outvars)
    largest = max((getattr(each, "size", 0) for each in results), default=0)
    numbers = 7 * rows * columns + 2 * largest + 60 * columns**2 + 8 * plan.history_length
    if isinstance(plan.solver, BFGS):
        numbers += 3 * columns**4
    return (numbers + plan.optima * columns**2) * loadings.dtype.itemsize


def outcome_bytes(plan: Plan, shape: tuple[int, ...]) -> int:
    """The size of the result for loadings of this shape."""
    *batch, rows, columns = shape
    numbers = rows * columns + (2 + plan.optima) * columns**2 + 4 * plan.history_length + 4
    return math.prod(batch) * numbers * plan.criterion.arguments[0].dtype.itemsize


def affordable(each: int, most: int, fixed: int = 0, advice: str = "") -> int:
    """How many tasks of `each` bytes, up to `most`, fit at once beside `fixed` bytes."""
    if fixed + most * each < _TRIFLE:
        return most
    available = available_bytes()
    if fixed + each > available:
        raise MemoryError(
            f"this job needs about {(fixed + each) / 1e9:.3g} GB of memory, but only "
            f"{available / 1e9:.3g} GB are available{advice}"
        )
    return min(most, (available - fixed) // max(each, 1))


def available_bytes() -> int:
    """The least that the machine, the container and the process's own limits leave."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS"):
        for limit, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (ceiling := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                room.append(ceiling - taken)
    with suppress(OSError, ValueError):  # no container, or no limit on it
        room.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - used.rss + used.shared)
    return max(min(room), 0)
