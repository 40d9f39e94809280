"""Take one table from a program's output, which may wrap it into blocks and print more below."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from jaxrot.cli.files.numbers import WHOLE, WORD, could_head, is_number, sorts_of
from jaxrot.cli.files.rows import could_label, second_table

_TITLE = re.compile(r"Loadings:$|Rotation \(n x k\)")  # R's
_APPENDIX = re.compile(
    r"(?i)\bss loadings|(factor|component) (correlation|transformation|rotation m)"
    r"|variance explained by each|^\$center$"
)


def without_appendix(grid: pd.DataFrame) -> pd.DataFrame:
    """What programs print below loadings, unless the variables come again there; and R above."""
    texts = [" ".join(row).strip() for row in grid.to_numpy()[:, :8]]
    if len(titles := [row for row, text in enumerate(texts) if _TITLE.match(text)]) == 1:
        grid, texts = grid.iloc[titles[0] :], texts[titles[0] :]
    for row in (row for row in range(4, len(grid)) if _APPENDIX.search(texts[row])):
        counted = (sorts_of(grid.iloc[: row + 1]) >= WHOLE).any(axis=1)
        if not counted[-2:].all() and len(above := np.flatnonzero(counted[:-1])) > 2:
            again = grid.iat[above[-1], 0] in {*grid.iloc[row:, 0]} - {""}
            return grid if again else grid.iloc[: above[-1] + 1]
    return grid


def wrapped(grid: pd.DataFrame) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    """If blocks end in the same labels: the first, and the named columns that each other adds."""
    cells, labels = grid.iloc[:, 1:10], grid.iloc[:, :1].to_numpy().ravel()
    words = (sorts_of(cells) == WORD).sum(axis=1)
    valued = (cells.to_numpy() != "").sum(axis=1) >= np.maximum(2 * words, 1)
    valued &= labels != ""
    ends, added = np.flatnonzero(valued & np.isin(labels, labels[valued][-1:])) + 1, []
    for begin, end in pairwise(ends):
        reach = min(ends[0], end - begin)  # from the bottom: a triangle's later blocks are shorter
        first = slice(ends[0] - reach, ends[0])
        same = valued[first] & (labels[first] == labels[end - reach : end])
        count = np.cumprod(same[::-1]).sum()
        head, body = end - count - 1, grid.iloc[end - count : end, 1:]
        names, width = [*filter(None, grid.iloc[head])], (body != "").any().sum()
        fits = len(names) == width or len(names) == width + 1 and not is_number(names[0])
        if head < begin or valued[begin:head].any() or not (fits and could_head(names)):
            return grid, []
        lines = grid.index[ends[0] - count : ends[0]]
        added.append(pd.DataFrame(body.to_numpy()[:, :width], lines, names[-width:], object))
    return grid.iloc[: ends[0]] if added else grid, added


def repeated_headers(body: pd.DataFrame, header: pd.Series, data: bool) -> pd.Index:
    """The lines at which the table goes on, from another file or on another page."""
    if data and all(map(is_number, filter(None, header))):  # then a row may well equal it
        return body.index[:0]
    place = 1 % len(header)  # one column rules out nearly every row
    alike = body[body.iloc[:, place] == header.iloc[place]]
    lines = alike.index[(alike == header).all(axis=1)]
    if data:
        for line in lines[~(lines - 1).isin(body.index)][:1]:  # after an empty line
            raise second_table(line)
    elif len(lines):
        labels = body.iloc[:, 0].drop(lines)
        if not (labels.is_unique and could_label(labels)) or labels.isin(header).any():
            raise second_table(lines[0])
    return lines
