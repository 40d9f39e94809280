"""Make a table of the cells of a text file or a worksheet: find its body, and name its columns."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from jaxrot.analysis.correlations.answers import is_identifier
from jaxrot.cli.files.blocks import unwrapped, without_appendix
from jaxrot.cli.files.coefficients import coefficients
from jaxrot.cli.files.layout import SAMPLED_ROWS, Layout, Table, select
from jaxrot.cli.files.numbers import is_number, numbers_and_words, to_numbers
from jaxrot.cli.files.printed import unmarked
from jaxrot.cli.files.rows import could_label, find_rows, repeated_headers
from jaxrot.cli.files.summaries import beside_correlations, beside_loadings

type Kind = Literal["data", "loadings", "correlations", "matrix"]


def from_cells(
    grid: pd.DataFrame, spaced: bool, layout: Layout, kind: Kind, rest: Any = None
) -> Table:
    """Any `rest` reads on from the grid's body."""
    data, grid = kind == "data", _one_table(grid, spaced, layout, kind)
    head, start, end = find_rows(grid, layout.header, bool(layout.skip), data, spaced)
    over = grid.loc[:start]
    inside = (grid.index >= start) & (grid.index <= end)
    if head is not None:
        inside &= ~grid.index.isin(repeated_headers(grid.loc[start:end], grid.loc[head], data))
    shown = inside | (grid.index == head)
    grid, ignored = _filled(grid[shown]), grid.index[~shown]
    body = grid.loc[start:]
    if body.empty:
        raise ValueError("it holds no values below its header")
    names = _names(body, over, head, layout, data, spaced)
    short = body.index[body.iloc[:, -1] == ""]
    for line in short[:1] if spaced and kind in ("data", "matrix") else ():
        raise ValueError(
            f"line {line} is short of values; between spaces, write NA for a gap, "
            "and put quotes round a name of several words"
        )
    numbers, words = numbers_and_words(body[:SAMPLED_ROWS])
    text = words.sum(axis=0) > np.maximum(numbers.sum(axis=0), len(body) > 1)
    if rest:
        body, ignored = rest(body, text, layout.decimal), ignored[ignored < start]
    spare = _spare([*map(str, names)], body.iloc[:, 0], layout, kind)
    layout = layout._replace(drop=(*layout.drop, *spare))
    table = select(body.set_axis(names, axis=1), text, layout, data, start)
    cells = table.values.set_axis(table.lines)
    found = cells.to_numpy(float) if rest else to_numbers(cells, layout.decimal)
    return table.holding(found)._replace(
        head=head, ignored=tuple(ignored), summaries=tuple(spare), spaced=spaced
    )


def _one_table(grid: pd.DataFrame, spaced: bool, layout: Layout, kind: Kind) -> pd.DataFrame:
    """Its header and values, with any titles and notes but no empty row or column."""
    grid = grid.mask(grid.isin(layout.gaps), "NA") if layout.gaps else grid
    grid = _filled(grid[grid.index > layout.skip])
    grid = grid if kind == "data" else without_appendix(grid.map(unmarked).astype(object))
    grid = _filled(coefficients(grid)) if kind == "correlations" else grid
    return unwrapped(grid, kind == "data", kind == "loadings") if spaced else grid


def _filled(grid: pd.DataFrame) -> pd.DataFrame:
    filled = grid.to_numpy().astype(bool)
    return grid.loc[filled.any(axis=1), filled.any(axis=0)]


def _names(
    body: pd.DataFrame,
    over: pd.DataFrame,
    head: int | None,
    layout: Layout,
    data: bool,
    spaced: bool,
) -> list[Any]:
    """Of the body's columns, from the rows `over` it."""
    if head is None:
        return list(range(1, body.shape[1] + 1))
    names = list(over.loc[head, body.columns])
    # A survey may name some columns above the others.
    if data and not spaced and head - 1 in over.index and (over.loc[head - 1] != "").sum() > 1:
        names = [name or over.at[head - 1, at] for at, name in zip(body, names, strict=True)]
    if not names[0] or names[-1] or layout.labels is False:
        return names
    # R's write.table leaves out the corner of the header.
    named = is_identifier(names[0]) and (not spaced or is_number(body.iat[0, 0]))
    if not layout.labels and (named or not could_label(body.iloc[:, 0])):
        raise ValueError(
            f"line {head} has one name too few; "
            "name the last column, or give --labels if the first one holds labels"
        )
    return ["", *names[:-1]]


def _spare(names: list[str], labels: pd.Series, layout: Layout, kind: Kind) -> list[str]:
    """The summaries to leave out, unless the user has spoken of them."""
    beside = {"loadings": beside_loadings, "correlations": beside_correlations}.get(kind)
    settled = {*layout.keep, *layout.drop, *(names if layout.columns else ())}
    return [name for name in beside(names, [*labels]) if name not in settled] if beside else []
