"""Make a table of a file's cells: name its columns, find its labels, and choose its variables."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from jaxrot.analysis.correlations.answers import is_identifier
from jaxrot.cli.files.blocks import unwrapped, without_appendix
from jaxrot.cli.files.coefficients import coefficients
from jaxrot.cli.files.columns import chosen
from jaxrot.cli.files.numbers import is_number, numbers_and_words, to_numbers
from jaxrot.cli.files.printed import unmarked
from jaxrot.cli.files.rows import could_label, find_rows, repeated_headers
from jaxrot.cli.files.summaries import beside_correlations, beside_loadings
from jaxrot.labels import any_axis, listed, unlabelled
from jaxrot.names import unknown

type Kind = Literal["data", "loadings", "correlations", "matrix"]

_SAMPLED_ROWS = 50


class Layout(NamedTuple):
    """What the user has settled; None leaves it to the file."""

    header: bool | None = None
    labels: bool | None = None
    decimal: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # rows and columns that hold values, whatever they look like
    skip: int = 0
    columns: str | None = None
    diagonal: str | None = None
    gaps: tuple[str, ...] = ()  # further words for a missing value


class Table(NamedTuple):
    values: pd.DataFrame  # NaN where a cell is blank or marked as missing
    lines: pd.Index  # where each row stood in the file
    has_labels: bool
    layout: Layout
    dropped: pd.Index  # the lines that it leaves out
    start: int  # the line of the first row
    head: int | None = 1  # and of the header
    ignored: tuple[int, ...] = ()  # the lines of titles and notes
    summaries: tuple[str, ...] = ()  # the rows and columns that were left out as such
    spaced: bool = False  # then a blank cell leaves no trace

    def holding(self, numbers: np.ndarray) -> Table:
        return self._replace(values=pd.DataFrame(numbers, self.values.index, self.values.columns))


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
    numbers, words = numbers_and_words(body[:_SAMPLED_ROWS])
    text = words.sum(axis=0) > np.maximum(numbers.sum(axis=0), len(body) > 1)
    if rest:
        body, ignored = rest(body, text, layout.decimal), ignored[ignored < start]
    spare = _spare([*map(str, names)], body.iloc[:, 0], layout, kind)
    layout = layout._replace(drop=(*layout.drop, *spare))
    table = _select(body.set_axis(names, axis=1), text, layout, data, start)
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


def from_columns(frame: pd.DataFrame, layout: Layout, data: bool) -> Table:
    """From a file whose columns have types."""
    if not isinstance(frame.index, pd.RangeIndex):
        frame = frame.set_axis(frame.index.to_flat_index().map(_joined).rename("")).reset_index()
    frame = frame.rename(columns=str).set_axis(pd.RangeIndex(1, len(frame) + 1))
    text = [not (kind.kind in "biufc" or getattr(kind, "ordered", False)) for kind in frame.dtypes]
    table = _select(frame, np.array(text, bool), layout, data, 1)
    return table.holding(unlabelled(table.values, "the file"))


def _select(body: pd.DataFrame, text: np.ndarray, layout: Layout, data: bool, start: int) -> Table:
    """With its cells as they are. `text` marks the columns that hold no numbers."""
    unmatched = set(layout.drop) - set(map(str, body.columns))
    left = np.array([str(name) not in layout.drop for name in body.columns], bool)
    body, text = body.loc[:, left], text[left]
    if body.empty:
        raise ValueError("no column is left")
    places = chosen(list(body), layout.columns) if layout.columns else range(body.shape[1])
    label = _label_column(body, text, layout, data)
    if layout.columns and layout.labels is not False:
        named = [place for place, name in enumerate(body) if is_identifier(name)]
        rivals = [
            place for place in (*named * (not layout.labels), label) if place not in (None, *places)
        ]
        label = next((place for place in rivals if body.iloc[:, place].is_unique), None)
    places = [place for place in places if place != label]
    # Data are numbered past any empty rows, so that scores can be put back beside them.
    numbers = body.index + 1 - start if data else range(1, len(body) + 1)
    labels = pd.Index(numbers if label is None else _texts(body, label))
    for name in unmatched and unmatched - set(map(str, labels)):
        known = [*body, *labels[: 0 if label is None else None]]
        raise ValueError(unknown("row or column to drop", name, map(str, known)))
    if len(worded := body.columns[places][text[places]]):
        raise ValueError(
            f"there is text in {listed(any_axis(worded), range(len(worded)))}; choose the variables"
            f" with --columns, or give --drop {str(worded[0])!r}{' and so on' * (len(worded) > 1)}"
        )
    rows = ~labels.astype(str).isin(unmatched)
    body, dropped = body.iloc[rows, places], body.index[~rows]
    if body.empty:
        raise ValueError("it holds no values beside its labels; see --delimiter and --no-labels")
    labels = labels[rows].rename(labels.name if isinstance(labels.name, str) else None)
    return Table(body.set_axis(labels), body.index, label is not None, layout, dropped, start)


def _joined(label: object) -> str:
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _texts(body: pd.DataFrame, place: int) -> pd.Series:
    return body.iloc[:, place].convert_dtypes().astype(str).fillna("")


def _label_column(body: pd.DataFrame, text: np.ndarray, layout: Layout, data: bool) -> int | None:
    """The first, if it holds text or numbers the rows; or else the only one with text."""
    if layout.labels is not None or text[0] or body.columns[0] == "":
        return None if layout.labels is False else 0
    if text.sum() == 1 and body.iloc[:, place := int(text.argmax())].is_unique:
        return place
    cells = _texts(body, 0)
    numbered = cells.is_unique and cells.str.isdecimal().all()
    if body.shape[1] == 1 or str(body.columns[0]) in layout.keep or not numbered:
        return None
    if is_identifier(body.columns[0]) and (not data or len(cells) > 9):
        return 0
    rising = len(cells) > 4 and cells.astype(float).is_monotonic_increasing
    fractions = (
        not data and not body[:_SAMPLED_ROWS].astype(str).stack().str.fullmatch(r"-?\d+").all()
    )
    if not layout.columns and (rising or fractions and len(cells) > 2):
        raise ValueError(
            "the first column may hold row numbers or values; give --labels or --no-labels"
        )
    return None
