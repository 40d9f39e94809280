"""Find a table's labels and choose its variables, as far as the user has left that open."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from jaxrot.analysis.correlations.answers import is_identifier
from jaxrot.cli.files.columns import chosen
from jaxrot.labels import any_axis, listed, unlabelled
from jaxrot.names import unknown

type Kind = Literal["data", "loadings", "correlations", "matrix"]
SAMPLED_ROWS = 50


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
    spare: tuple[str, ...] = ()  # the rows and columns that were left out unasked
    spaced: bool = False  # then a blank cell leaves no trace

    def holding(self, numbers: np.ndarray) -> Table:
        return self._replace(values=pd.DataFrame(numbers, self.values.index, self.values.columns))


def from_columns(frame: pd.DataFrame, layout: Layout, data: bool) -> Table:
    """From a file whose columns have types."""
    if not isinstance(frame.index, pd.RangeIndex):
        frame = frame.set_axis(frame.index.to_flat_index().map(_joined).rename("")).reset_index()
    frame = frame.rename(columns=str).set_axis(pd.RangeIndex(1, len(frame) + 1))
    text = [not (kind.kind in "biufc" or getattr(kind, "ordered", False)) for kind in frame.dtypes]
    table = select(frame, np.array(text, bool), layout, data, 1)
    return table.holding(unlabelled(table.values, "the file"))


def select(body: pd.DataFrame, text: np.ndarray, layout: Layout, data: bool, start: int) -> Table:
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
        not data
        and not pd.Series(body[:SAMPLED_ROWS].to_numpy().ravel())
        .astype(str)
        .str.fullmatch(r"-?\d+")
        .all()
    )
    if not layout.columns and (rising or fractions and len(cells) > 2):
        raise ValueError(
            "the first column may hold row numbers or values; give --labels or --no-labels"
        )
    return None
