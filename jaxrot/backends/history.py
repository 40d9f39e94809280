"""How often work has recurred, which decides whether compiling for it pays.

Counts decide, never the clock, so that a program gives the same bits every time it is run.
"""

from collections import OrderedDict
from collections.abc import Hashable
from threading import Lock

_REMEMBERED = 256
_lock = Lock()
_totals: OrderedDict[Hashable, float] = OrderedDict()


def add(key: Hashable, amount: float) -> float:
    """The total so far, with this amount."""
    with _lock:
        _totals[key] = total = _totals.pop(key, 0) + amount
        if len(_totals) > _REMEMBERED:
            _totals.popitem(last=False)
    return total


def forget() -> None:
    with _lock:
        _totals.clear()
