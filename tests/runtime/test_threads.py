"""One budget of threads, which workers and BLAS divide."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from jaxrot import factor_analysis, rotate
from jaxrot.runtime import processors, threads
from jaxrot.runtime.libraries import library_threads
from tests.support import HOLZINGER9, SCORES9, jittered


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture
def most_workers(monkeypatch):
    """The most threads of jaxrot's that were ever at work together, and BLAS's beside them."""
    seen, busy, pool = [], set(), threads._pool

    def watched(work, *rest):
        def task(number):
            busy.add(threading.current_thread())
            seen.append((len(busy), max(blas_threads())))
            try:
                return work(number)
            finally:
                busy.discard(threading.current_thread())

        pool(task, *rest)

    monkeypatch.setattr(threads, "_pool", watched)
    with threadpool_limits(2, "blas"):
        yield lambda: tuple(np.max(seen, axis=0))
        assert blas_threads() == {2}


def test_one_job_is_one_thread(most_workers):
    rotate(jittered(HOLZINGER9, 2000), n_jobs=1)
    factor_analysis(SCORES9, 3, n_jobs=1).bootstrap(SCORES9, 600)
    assert most_workers() == (1, 1)


def test_pools_do_not_nest(most_workers):
    budgets = []

    def outer(_):
        with threads.limited(8):
            threads.in_threads(lambda _: budgets.append(threads.budget()), range(4), 4)

    with threads.limited(3):
        threads.in_threads(outer, range(6), 3)
    assert budgets == [1] * 24
    assert most_workers() <= (3, 1)


def test_a_limit_works_on_any_thread_and_is_lifted_by_the_last_to_leave():
    first, second, before = library_threads(1), library_threads(1), blas_threads()
    rotate(HOLZINGER9, n_jobs=1)
    with ThreadPoolExecutor(1) as other:
        other.submit(first.__enter__).result()
        assert blas_threads() == {1}
        second.__enter__()
        other.submit(first.__exit__, None, None, None).result()
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before


def test_a_team_keeps_the_order_and_passes_on_an_error():
    with threads.limited(3), threads.team() as team:
        assert team(lambda number: number**2, 50) == [number**2 for number in range(50)]
        with pytest.raises(ZeroDivisionError):
            team(lambda number: 1 / (number - 7), 50)


def test_the_default_follows_joblib_and_negative_counts_leave_cores_free(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert processors.cores() == 1
    monkeypatch.setattr(threads, "cores", lambda: 8)
    for n_jobs, expected in ((None, 8), (-1, 8), (-3, 6), (-20, 1), (12, 12)):
        with threads.limited(n_jobs):
            assert threads.budget() == expected
    for n_jobs in (0, 1.5, True):
        with pytest.raises((TypeError, ValueError), match="n_jobs must"):
            rotate(HOLZINGER9, n_jobs=n_jobs)
