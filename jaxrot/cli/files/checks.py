"""Refuse what stands in a table, but does not belong to it."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from jaxrot.analysis.correlations.answers import identifiers
from jaxrot.cli.files import summaries
from jaxrot.cli.files.layout import Table
from jaxrot.cli.files.triangles import symmetric


def loadings(table: Table, guessed: bool) -> pd.DataFrame:
    """`guessed`: the user gave no delimiter."""
    values, sizes = table.values, np.abs(table.values.to_numpy())
    squares, whole = (sizes**2).sum(axis=1), (sizes == sizes.round()).all(axis=0)
    _refuse_intruders(table)
    if len(values) > 3 and whole.mean() < 0.5:
        _refuse(table, "column", values.columns[whole & sizes.any(axis=0)], "a code or a key")
    _refuse(table, "column", filter(summaries.COLUMN.fullmatch, map(str, values)), "a summary")
    _refuse(table, "column", summaries.odd_columns([*map(str, values)]), "no factor")
    for name in values.columns[values.columns.duplicated()].difference(table.layout.keep)[:1]:
        raise ValueError(
            f"two columns are called {name!r}; if they belong to one table, give --keep {name!r}"
        )
    if table.has_labels and len(values.columns) > 1:
        _refuse(table, "row", _set_apart(table), "a summary or a note")
        high = (values.to_numpy().real > 0.55).all(axis=1) & (squares > 1)
        at_end = high.mean() < 0.4 and high[len(high) - high.sum() :].all()
        if at_end and (squares[~high] < 1.05).all():
            _refuse(table, "row", values.index[high], "a summary, such as reliabilities")
        blank = np.isnan(sizes).all(axis=1)
        if not np.isnan(sizes[~blank]).any():  # or else small loadings are suppressed
            _refuse(table, "row", values.index[blank], "a heading")
    for row, column in np.argwhere(np.isnan(sizes))[:1]:
        raise ValueError(
            f"line {table.lines[row]} has no loading in column '{values.columns[column]}'; "
            "small loadings are not zeros, so save the table again without suppressing them"
        )
    if min(sizes.shape) > 2:
        below, beside = (sizes[:-1] ** 2).sum(axis=0), (sizes[:, :-1] ** 2).sum(axis=1)
        if np.allclose(values.iloc[-1], below, 0.02, 0):
            _refuse(table, "row", values.index[-1:], "the sums of squares")
        if any(
            np.ptp(each) > 0.1 and np.allclose(values.iloc[:, -1], each, 0, 0.015)
            for each in (beside, 1 - beside)
        ):
            _refuse(table, "column", values.columns[-1:], "a summary")
    large, largest = sizes > 1.5, sizes.max()
    if large.sum() == 1 < len(sizes) - 3 and largest >= 10 and not largest % 1:
        _refuse(table, "row", values.index[large.any(axis=1)], "it lacks a decimal point")
    single = table.spaced and table.has_labels and values.shape[1] == 1
    if guessed and single and values.index.name != "":
        raise ValueError("each row has one loading; if none is suppressed, give --delimiter space")
    if guessed and not table.head and values.shape[1] == 2 and len(values) > 2:
        whole, rest = sizes.T
        if (whole < 2).all() and not (sizes % 1).any() and rest.max() > 9:
            raise ValueError("the commas may mark decimals; if so, give --delimiter ';'")
    return values


def data(table: Table) -> pd.DataFrame:
    values, numbers = table.values, table.values.to_numpy().real
    if "Duration (in seconds)" in values and not table.layout.columns:
        raise ValueError("it holds a survey's records too; choose the items with --columns")
    _refuse_intruders(table)
    if len(values) > 20 and values.shape[1] > 2 and not np.isinf(numbers).any():
        below = _totals(real := pd.DataFrame(numbers[:, :50], values.index))
        _refuse(table, "row", values.index[len(values) - below :], "totals or means")
        above, last = real.iloc[:-3], real.iloc[-3:]
        beyond = ((last < above.min()) | (last > above.max())).any(axis=1).astype(int)
        signs = beyond + (last.count(axis=1) == 1) + last.index.isin(_set_apart(table))
        _refuse(table, "row", last.index[signs > 1], "a note")
    return values


def correlations(table: Table) -> pd.DataFrame:
    if table.head and table.has_labels:
        names, labels = ([*map(str, axis)] for axis in table.values.axes[::-1])
        _refuse(table, "row or column", summaries.descriptives(names, labels), "a statistic")
    return symmetric(table)


def _set_apart(table: Table) -> pd.Index:
    """The last few rows, if the table's only empty rows stand before them."""
    lines = table.lines.union(table.dropped)
    breaks = np.flatnonzero(np.diff(lines) > 1) + 1
    few = len(breaks) == 1 and len(lines) - breaks[0] <= min(3, breaks[0] / 3)
    return table.values.index[table.lines >= (lines[breaks[0]] if few else np.inf)]


def _totals(values: pd.DataFrame) -> int:
    """How many of the last rows, from one that sums or averages all those above it."""
    for count in range(1, 5):
        above, row = values.iloc[:-count], values.iloc[-count]
        margin = 0.02 * above.std()
        if any(((row - each).abs() < margin).all() for each in (above.sum(), above.mean())):
            return count
    return 0


def _refuse_intruders(table: Table) -> None:
    """Identifiers among the columns; among the rows, summaries and any that seem commented out."""
    values = table.values
    last = values.index[-len(values.columns) :]
    if table.has_labels and 1 < len(last) < len(values) and last.equals(values.columns):
        _refuse(table, "row", last, "a row of correlations")
    if table.has_labels:
        marked = values.index.astype(str).str.match("#(?! of )")
        _refuse(table, "row", values.index[marked & (marked.mean() < 0.5)], "a comment")
    found = values.columns[identifiers(values.to_numpy(), values)]
    _refuse(table, "column", found, "an identifier")
    upwards = map(str, values.index[:0:-1])
    _refuse(table, "row", takewhile(summaries.ROW.fullmatch, upwards), "a summary")


def _refuse(table: Table, axis: str, names: Iterable[Any], what: str) -> None:
    first = [str(table.values.columns[0])] if table.layout.labels is False else []
    found = [name for name in map(str, names) if name not in (*table.layout.keep, *first)]
    if found:
        dropped = " ".join(f"--drop {name!r}" for name in found[:8])
        raise ValueError(
            f"{axis} {found[0]!r} looks like {what}; give {dropped}, or --keep {found[0]!r}"
        )
