"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

lazy from tqdm.auto import tqdm

Advance = Callable[[float], Any]


class Progress:
    """How much of one piece of work is done. Its length is unknown, so the bar slows down."""

    def __init__(self, advance: Advance, expected: float, worth: int = 1) -> None:
        self._advance, self._expected, self._worth = advance, expected, worth
        self._lock, self._done, self.reported = Lock(), 0.0, 0.0

    def add(self, done: float) -> None:
        with self._lock:
            self._done += done
            reached = self._worth * self._done / (self._done + self._expected / 2)
            self._advance(reached - self.reported)
            self.reported = reached

    def rest(self) -> Advance:
        """For other means, which take over what is left and report it as their whole."""
        left, self.reported = self._worth - self.reported, self._worth
        return lambda done: self._advance(done * left)


@contextmanager
def progress_bar(total: int, unit: str, shown: bool) -> Iterator[Advance]:
    if not shown:
        yield lambda count: None
        return
    # A long matrix counts in fractions.
    shape = "{l_bar}{bar}| {n:.0f}/{total} " + unit + " [{elapsed}<{remaining}]"
    with tqdm(total=total, bar_format=shape, miniters=0, delay=1, leave=False) as bar:
        yield lambda count: bar.update(min(count, total - bar.n))
