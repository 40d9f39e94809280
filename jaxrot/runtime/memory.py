"""Refuse a job that cannot fit, before it allocates."""

import math
from typing import Any

import numpy as np
import psutil

from jaxrot.runtime.control_groups import memory_room

TRIFLE = 2**26  # bytes: not worth asking the system about


def keep_at_hand(size: int) -> None:
    """Before a NumPy loop with so many bytes of temporaries, which page faults would slow.

    glibc returns freed memory to the system beyond twice the largest block (to 32 MB) it has freed.
    """
    np.empty(min(size, 31 * 2**20), np.uint8)


def require(needed: int, advice: str = "", device: Any = None) -> None:
    """Refuse a job of `needed` bytes on the host, or on a device with a memory of its own."""
    if device is None or device.platform == "cpu":
        affordable(needed, 1, advice=advice)
    elif needed > (limit := (device.memory_stats() or {}).get("bytes_limit", math.inf)):
        raise _refusal(needed, limit, f" on {device}{advice}")


def affordable(each: int, most: int, fixed: int = 0, advice: str = "") -> int:
    """How many tasks of `each` bytes, up to `most`, fit at once beside `fixed` bytes."""
    if fixed + most * each < TRIFLE:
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
