"""The starts of one search on several threads, with the result of starts made in turn."""

import time
from collections.abc import Callable

from jaxrot.runtime.threads import give_up_if_unwanted, in_threads
from jaxrot.search.tally import Tally
from jaxrot.solvers.diagnostics import Run


def overlapped(
    attempt: Callable[[int, Run], Run],
    record: Callable[[Tally, Run], Tally],
    tally: Tally,
    most_starts: int,
    threads: int,
) -> Tally:
    """Go on from `tally`. An attempt gets the number of its start, and the best run so far."""
    first, bests = int(tally.n_starts), [tally.best]

    def work(index: int) -> Run:
        # Each start knows the best of a fixed number of earlier ones, or timing would decide.
        earlier = max(index - first - 2 * (threads - 1), 0)
        while len(bests) <= earlier:
            give_up_if_unwanted()
            time.sleep(1e-4)
        return attempt(index, bests[earlier])

    def keep(run: Run) -> bool:
        nonlocal tally
        tally = record(tally, run)
        bests.append(tally.best)
        return bool(tally.unfinished)

    if tally.unfinished:
        in_threads(work, range(first, most_starts), threads, keep)
    return tally
