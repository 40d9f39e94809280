"""Run compiled pieces of work side by side; XLA releases the interpreter's lock."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax


def in_threads(
    work: Callable[[int], Any],
    tasks: range,
    threads: int,
    proceed: Callable[[Any], bool] = lambda _: True,
) -> None:
    """Run tasks a few ahead of `proceed`, which sees their results in order and may stop them."""
    if len(tasks) == 1:
        proceed(work(tasks[0]))
        return
    x64 = jax.enable_x64.value

    def scoped(task: int) -> Any:
        with jax.enable_x64(x64):  # scoped settings do not reach other threads
            return work(task)

    pool = ThreadPoolExecutor(threads)

    def results() -> Iterator[Any]:
        """`pool.map`, without a future for every task of a huge batch at once."""
        pending = [pool.submit(scoped, task) for task in tasks[: 8 * threads]]
        for task in tasks[8 * threads :]:
            pending.append(pool.submit(scoped, task))
            yield pending.pop(0).result()
        while pending:
            yield pending.pop(0).result()

    try:
        all(map(proceed, results()))
    finally:
        pool.shutdown(cancel_futures=True)
