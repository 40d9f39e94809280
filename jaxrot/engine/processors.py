"""How many threads can run at once."""

import math
import os
from functools import cache

from jaxrot.engine.control_groups import processor_quota

_quota = cache(processor_quota)  # reading it takes as long as a small rotation


def cores() -> int:
    """Those that the process may run on, as far as its quota of time can keep them busy."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(allowed or 1, _quota()))
