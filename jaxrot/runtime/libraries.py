"""Keep BLAS from running a pool of its own inside ours."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import Lock
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

_lock = Lock()
_limits: list[int] = []
_original: dict[Any, int] = {}


@contextmanager
def library_threads(count: int) -> Iterator[None]:
    """The setting is the whole process's. So the least of all limits in force holds, and the last
    caller to leave restores it, in whatever order threads come and go.
    """
    with _lock:
        if not _limits:
            _original.update((each, each.num_threads) for each in _libraries(len(sys.modules)))
        _limits.append(count)
        _apply()
    try:
        yield
    finally:
        with _lock:
            _limits.remove(count)
            _apply()
            if not _limits:
                _original.clear()


def _apply() -> None:
    for library, count in _original.items():
        library.set_num_threads(min([count, *_limits]))
    # Until then OpenBLAS's setting belongs to this thread, and any other's change is ignored.
    OpenBLASController.clear_controlling_thread()


@lru_cache(maxsize=1)
def _libraries(modules: int) -> list[Any]:
    """The search takes milliseconds, and only an import can change what it finds."""
    return ThreadpoolController().select(user_api="blas").lib_controllers
