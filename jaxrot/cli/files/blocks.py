"""Take one table from a program's output, which may wrap it into blocks and print more below."""

import re
from itertools import pairwise, takewhile

import numpy as np
import pandas as pd

from jaxrot.cli.files.numbers import is_number, is_value, numbers_and_words
from jaxrot.cli.files.rows import find_rows
from jaxrot.cli.files.summaries import is_communality, numbered_alike

_TITLE = re.compile(r"Loadings:$|Rotation \(n x k\)")  # R's
_APPENDIX = re.compile(
    r"(?i)\bss loadings|(factor|component) (correlation|transformation|rotation m)"
    r"|variance explained by each"
)


def without_appendix(grid: pd.DataFrame) -> pd.DataFrame:
    """What programs print below loadings, unless the variables come again there; and R above."""
    texts = [" ".join(row).strip() for row in grid.to_numpy()[:, :8]]
    if len(titles := [row for row, text in enumerate(texts) if _TITLE.match(text)]) == 1:
        grid, texts = grid.iloc[titles[0] :], texts[titles[0] :]
    for row in (row for row in range(4, len(grid)) if _APPENDIX.search(texts[row])):
        counted = numbers_and_words(grid.iloc[: row + 1])[0].any(axis=1)
        if not counted[-2:].all() and len(above := np.flatnonzero(counted[:-1])) > 2:
            again = grid.iat[above[-1], 0] in {*grid.iloc[row:, 0]} - {""}
            return grid if again else grid.iloc[: above[-1] + 1]
    return grid


def unwrapped(grid: pd.DataFrame, data: bool, factors: bool) -> pd.DataFrame:
    """Blocks that end in the same labels, side by side; anything else is left as it is.

    `factors` must be named alike, or the blocks may be two solutions.
    """
    rows = [[cell for cell in row if cell] for row in grid.to_numpy()]
    last = next((row[0] for row in reversed(rows) if _has_values(row)), None)
    ends = [end for end, row in enumerate(rows, 1) if _has_values(row) and row[0] == last]
    if len(ends) < 2:
        return grid
    first, width = grid.iloc[: ends[0]], len(rows[ends[0] - 1])
    parts, names = [first.iloc[:, :width]], list[str]()
    for begin, end in pairwise(ends):
        if not (header := _continuation(rows[: ends[0]], rows[begin:end])):
            return grid
        count, added = header
        part = grid.iloc[end - count : end, 1 : len(added) + 1]
        parts, names = [*parts, part.set_axis(first.index[-count:])], [*names, *added]
    if (head := find_rows(first, None, False, data, True)[0]) is None:
        return grid
    whole = pd.concat(parts, axis=1, ignore_index=True)
    own = rows[grid.index.get_loc(head)]
    names = [*own[1 - width :], *names]
    alike = numbered_alike([name for name in names if not is_communality(name)])
    if len({*names}) != whole.shape[1] - 1 or len(own) > width or factors and not alike:
        return grid
    whole.loc[head] = [own[0] if len(own) == width else "", *names]
    return pd.concat([whole, grid.iloc[ends[-1] :]]).fillna("").astype(object)


def _has_values(row: list[str]) -> bool:
    return len(row) > 1 and (is_number(row[1]) or is_value(row[-1]))


def _continuation(first: list[list[str]], block: list[list[str]]) -> tuple[int, list[str]] | None:
    """How many of its last rows go on from those of the first block, and the names above them."""
    pairs = zip(reversed(first), reversed(block), strict=False)
    same = (_has_values(own) and own[0] == other[0] for own, other in pairs)
    count, width = len(list(takewhile(bool, same))), len(block[-1]) - 1
    if count == len(block) or max(map(len, block[-count:])) > width + 1:
        return None
    *titles, header = block[:-count]
    cornered = len(header) == width + 1 and not is_number(header[0])
    fits = (len(header) == width or cornered) and not any(map(_has_values, titles))
    return (count, header[-width:]) if fits else None
