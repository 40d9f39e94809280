"""The one owner of threads. Workers divide their caller's budget, so pools never multiply.

Compiled code cannot be interrupted. So it runs on other threads, in short calls, while the
calling thread only waits: Ctrl-C reaches it at once, and the others give up at their next pause.
"""

import numbers
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from typing import Any

import jax

from jaxrot.runtime.libraries import library_threads
from jaxrot.runtime.processors import cores
from jaxrot.runtime.settings import own_settings

Team = Callable[[Callable[[int], Any], int], list[Any]]
_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())
_budget: ContextVar[int | None] = ContextVar("budget", default=None)
_MACHINE = os.cpu_count() or 1


def budget() -> int:
    """How many threads the work at hand may keep busy."""
    return _budget.get() or cores()


@contextmanager
def limited(n_jobs: int | None) -> Iterator[None]:
    """As in joblib, -1 is every core and -2 all but one. An outer limit is never raised."""
    count = budget()
    if n_jobs is not None:
        if isinstance(n_jobs, bool) or not isinstance(n_jobs, numbers.Integral):
            raise TypeError(f"n_jobs must be a whole number or None, not {n_jobs!r}")
        if not n_jobs:
            raise ValueError("n_jobs must not be 0; give 1 for one thread, or -1 for every core")
        wanted = int(n_jobs) if n_jobs > 0 else max(cores() + 1 + int(n_jobs), 1)
        count = min(wanted, _budget.get() or wanted)
    token = _budget.set(count)
    try:
        with library_threads(count) if count < _MACHINE else nullcontext():
            yield
    finally:
        _budget.reset(token)


def is_worker() -> bool:
    """Whether this is one of several tasks, which may reach any line in any order."""
    return bool(_stops.get())


def give_up_if_unwanted() -> None:
    """For a long task to call between its steps."""
    if any(stop.is_set() for stop in _stops.get()):
        raise CancelledError


def interruptibly[Result](work: Callable[[], Result]) -> Result:
    results: list[Result] = []
    in_threads(lambda _: results.append(work()), range(1), 1)
    return results[0]


def in_threads(
    work: Callable[[int], Any],
    tasks: range,
    threads: int,
    proceed: Callable[[Any], bool] = lambda _: True,
) -> None:
    """Run tasks a few ahead of `proceed`, which sees their results in order and may stop them."""
    threads = min(threads, len(tasks), budget())
    if threads <= 1 and is_worker():  # someone else is already waiting for this thread
        all(proceed(work(task)) for task in tasks)
        return
    share = budget() // max(threads, 1)
    with library_threads(share) if threads > 1 else nullcontext():
        _pool(work, tasks, threads, share, proceed)


def _pool(
    work: Callable[[int], Any],
    tasks: range,
    threads: int,
    share: int,
    proceed: Callable[[Any], bool],
) -> None:
    stop, x64 = threading.Event(), jax.enable_x64.value
    queue: SimpleQueue[tuple[int, Future[Any]] | None] = SimpleQueue()

    def serve() -> None:
        _stops.set((*_stops.get(), stop))
        _budget.set(share)
        with jax.enable_x64(x64), own_settings(eager=True):  # they do not reach other threads
            for task, future in iter(queue.get, None):
                try:
                    give_up_if_unwanted()
                    future.set_result(work(task))
                except BaseException as error:
                    future.set_exception(error)

    workers = [threading.Thread(target=copy_context().run, args=(serve,)) for _ in range(threads)]
    pending: deque[Future[Any]] = deque()
    waiting, patient = iter(tasks), True
    try:
        for worker in workers:
            worker.start()
        while True:
            while len(pending) < 8 * threads and (task := next(waiting, None)) is not None:
                pending.append(Future())
                queue.put((task, pending[-1]))
            if not pending or not proceed(_awaited(pending.popleft())):
                break
    except KeyboardInterrupt:
        patient = False
        raise
    finally:
        stop.set()
        for _ in workers:
            queue.put(None)
        for worker in workers if patient else ():
            worker.join()


@contextmanager
def team() -> Iterator[Team]:
    """Threads that stay, for many rounds of short tasks. It gives their results in order.

    The caller takes tasks too: if it slept, the system would often wake two helpers on its core.
    BLAS has one thread meanwhile: its idle ones would spin, and take the cores from these.
    """
    x64, helpers = jax.enable_x64.value, budget() - 1

    def run(work: Callable[[int], Any], count: int) -> list[Any]:
        give_up_if_unwanted()
        waiting, results = deque(range(count)), {}

        def serve() -> None:
            try:
                with jax.enable_x64(x64):
                    while (task := _next(waiting)) is not None:
                        results[task] = work(task)
            finally:
                waiting.clear()

        helping = [pool.submit(serve) for _ in range(min(helpers, count - 1))]
        serve()
        for each in helping:
            if not each.cancel():
                _awaited(each)
        return [results[task] for task in range(count)]

    with ThreadPoolExecutor(max(helpers, 1)) as pool, library_threads(1):
        yield run


def _next(waiting: deque[int]) -> int | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None


def _awaited[Result](future: Future[Result]) -> Result:
    # A signal may land on another thread, and on Windows it ends no wait.
    while not future.done():
        wait([future], 0.2)
    return future.result()
