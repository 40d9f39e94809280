"""How many threads can run at once."""

import math
import os
from functools import cache

from jaxrot.runtime.control_groups import processor_quota

_quota = cache(processor_quota)  # reading it takes as long as a small rotation


def cores() -> int:
    """Those that the process may run on, as far as its quota of time can keep them busy.

    joblib and cluster schedulers tell each worker its share through OMP_NUM_THREADS.
    """
    told = os.environ.get("OMP_NUM_THREADS", "")
    share = int(told) if told.isdecimal() else 0
    return math.ceil(min(os.process_cpu_count() or 1, _quota(), share or math.inf))
