"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Advance = Callable[[float], Any]


@contextmanager
def progress_bar(total: int, unit: str, shown: bool) -> Iterator[Advance]:
    if not shown:
        yield lambda count: None
        return
    from tqdm.auto import tqdm

    # A long matrix counts in fractions.
    shape = "{l_bar}{bar}| {n:.0f}/{total} " + unit + " [{elapsed}<{remaining}]"
    with tqdm(total=total, bar_format=shape, miniters=0, delay=1, leave=False) as bar:
        yield lambda count: bar.update(min(count, total - bar.n))
