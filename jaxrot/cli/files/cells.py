"""Make a table of the cells of a text file or a worksheet: find its body, and name its columns."""

from typing import Any

import numpy as np
import pandas as pd

from jaxrot.analysis.correlations.answers import is_identifier
from jaxrot.cli.files.blocks import repeated_headers, without_appendix, wrapped
from jaxrot.cli.files.coefficients import coefficients, typed_rows
from jaxrot.cli.files.layout import SAMPLED_ROWS, Kind, Layout, Table, select
from jaxrot.cli.files.numbers import GAP, SLIP, WHOLE, WORD, is_number, sorts_of, to_numbers
from jaxrot.cli.files.rows import Rows, could_label, second_table
from jaxrot.cli.files.spare import without_spare
from jaxrot.cli.files.summaries import numbered_alike


def from_cells(
    grid: pd.DataFrame, spaced: bool, layout: Layout, kind: Kind, rest: Any = None
) -> Table:
    """Any `rest` reads on from the grid's body."""
    data, grid = kind == "data", _filled(grid[grid.index > layout.skip])
    grid = grid.mask(grid.isin(layout.gaps), "NA") if layout.gaps else grid
    grid = grid if data else without_appendix(grid)
    grid = coefficients(grid) if kind == "correlations" else grid
    grid, blocks = wrapped(grid) if spaced else (grid, [])
    head, start, end = Rows(grid, data, spaced).find(layout.header, bool(layout.skip))
    body = grid.loc[start:end]
    body = body.drop(repeated_headers(body, grid.loc[head], data)) if head else body
    shown = grid.index.isin(body.index) | (grid.index == head)
    body, ignored = _filled(grid[shown]).loc[start:], grid.index[~shown]
    if body.empty:
        raise ValueError("it holds no values below its header")
    if blocks and head is None:
        raise second_table(end + 1)
    names, spare = _names(body, grid, head, layout, data, spaced), tuple[str, ...]()
    if rest:
        text, ignored = _is_text(body), ignored[ignored < start]
        body = rest(body, text, layout.decimal).set_axis(names, axis=1)
    else:
        body = _joined(body.set_axis(names, axis=1), blocks, kind)
        _refuse_misplaced(body, spaced and kind in ("data", "matrix"))
        if not (data or layout.columns):
            body = typed_rows(body) if kind == "correlations" else body
            body, layout, spare = without_spare(body, layout, kind)
        text = _is_text(body)
    table = select(body, text, layout, data, start)
    cells = table.values.set_axis(table.lines)
    found = cells.to_numpy(float) if rest else to_numbers(cells, layout.decimal)
    return table.holding(found)._replace(
        head=head, ignored=tuple(ignored), spare=spare, spaced=spaced
    )


def _filled(grid: pd.DataFrame) -> pd.DataFrame:
    filled = grid.to_numpy().astype(bool)
    return grid.loc[filled.any(axis=1), filled.any(axis=0)]


def _names(
    body: pd.DataFrame, grid: pd.DataFrame, head: Any, layout: Layout, data: bool, spaced: bool
) -> list[Any]:
    if head is None:
        return list(range(1, body.shape[1] + 1))
    names = list(grid.loc[head, body.columns])
    # A survey may name some columns above the others.
    if data and not spaced and head - 1 in grid.index and (grid.loc[head - 1] != "").sum() > 1:
        names = [name or grid.at[head - 1, at] for at, name in zip(body, names, strict=True)]
    remarks = sorts_of(body.iloc[:SAMPLED_ROWS, -1:]).max() == WORD and not all(body.iloc[:, -1])
    if not names[0] or names[-1] or remarks or layout.labels is False:
        return names
    # R's write.table leaves out the corner of the header.
    named = is_identifier(names[0]) and (not spaced or is_number(body.iat[0, 0]))
    if not layout.labels and (named or not could_label(body.iloc[:, 0])):
        raise ValueError(
            f"line {head} has one name too few; "
            "name the last column, or give --labels if the first one holds labels"
        )
    return ["", *names[:-1]]


def _joined(body: pd.DataFrame, blocks: list[pd.DataFrame], kind: Kind) -> pd.DataFrame:
    if not blocks:
        return body
    body = pd.concat([body, *blocks], axis=1).loc[body.index].fillna("")
    alike = kind != "loadings" or numbered_alike([*map(str, body)][1:])  # or two solutions
    if not (body.columns.is_unique and alike):
        raise second_table(body.index[-1] + 1)
    return body


def _refuse_misplaced(body: pd.DataFrame, full_rows: bool) -> None:
    """Values that may have slid into another column."""
    for place in np.flatnonzero(body.columns[1:] == "") + 1:
        sorts = sorts_of(body.iloc[:, [place]])
        if (sorts == GAP).any() and (sorts >= WHOLE).any():
            raise ValueError(f"column {place + 1} has numbers but no name; are some tabs repeated?")
    short = body.index[body.iloc[:, -1] == ""]
    for line in short[:1] if full_rows else ():
        raise ValueError(
            f"line {line} is short of values; between spaces, write NA for a gap, "
            "and put quotes round a name of several words"
        )
    return body


def _is_text(body: pd.DataFrame) -> np.ndarray:
    sorts = sorts_of(body[:SAMPLED_ROWS])
    numbers = np.maximum((sorts >= WHOLE).sum(axis=0), len(body) > 1)
    return np.isin(sorts, (WORD, SLIP)).sum(axis=0) > numbers
