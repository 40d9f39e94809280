"""Read loadings, targets, data and correlations, each with the checks that suit it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxrot.analysis.correlations.answers import identifiers, is_identifier
from jaxrot.cli.files.columns import chosen
from jaxrot.cli.files.formats import FIELDS, TABLES, read_table
from jaxrot.cli.files.grid import read_grid
from jaxrot.cli.files.layout import Layout, Table, parse_table, refuse_text
from jaxrot.cli.files.triangles import symmetric, without_brackets
from jaxrot.labels import unlabelled
from jaxrot.names import unknown

_SUMMARY_COLUMN = re.compile(
    r"[hu](2|²|\^2)|com|communalit.*|uniqueness.*|complexity|extraction", re.I
)
_SUMMARY_ROW = re.compile(
    r"total|sum|mean|average|sd|share( of .*)?|cumulative|eigenvalues?|ss loadings"
    r"|(%|prop|cum|explained).* var.*|variance( expl.*)?"
    r"|proportion explained|cumulative proportion",
    re.I,
)


@dataclass(frozen=True)
class Reader:
    """Each method returns a DataFrame (an array for .npy), and tells `say` what it read."""

    say: Callable[[str], None]
    layout: Layout = field(default_factory=Layout)
    encoding: str = "utf-8"
    delimiter: str | None = None
    sheet: str | None = None

    def loadings(self, path: Path) -> Any:
        return self._read(path, partial(_check_loadings, guessed=self.delimiter is None))

    def matrix(self, path: Path) -> Any:
        """Any matrix; blank cells are NaN."""
        return self._read(path, lambda table: table.values)

    def data(self, path: Path) -> Any:
        return self._read(path, _check_data, whole_numbers=True)

    def correlations(self, path: Path) -> Any:
        return self._read(path, symmetric)

    def _read(self, path: Path, check: Callable[[Table], Any], whole_numbers: bool = False) -> Any:
        if path.suffix.lower() in (".xls", ".ods", ".rds", ".rdata", ".mat", *FIELDS):
            raise ValueError(
                f"{path}: this kind of file is not read here; save it as .csv or .xlsx"
            )
        if path.suffix.lower() == ".npy":
            array = _load_array(path)
            if self.layout.columns and array.ndim:
                array = array[..., chosen(range(1, array.shape[-1] + 1), self.layout.columns)]
            self.say(f"Read {path}: {array.dtype} array of shape {array.shape}")
            return array
        typed = path.suffix.lower() in TABLES
        reading = self.encoding, self.delimiter, self.sheet, not whole_numbers
        grid = read_table(path) if typed else read_grid(path, *reading)
        grid = without_brackets(grid) if check is symmetric and not typed else grid
        try:
            table = (
                _typed(grid, self.layout)
                if typed
                else parse_table(grid, self.layout, whole_numbers)
            )
            values = check(table)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
        self.say(f"Read {path}: {_describe(table)}")
        return values


def _load_array(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")  # which never unpickles
    except ValueError as error:
        raise ValueError(f"{path} is not a whole .npy file of numbers ({error})") from error


def _describe(table: Table) -> str:
    def span(names: pd.Index, given: bool, absent: str) -> str:
        shown = [*names[:1], "...", names[-1]] if len(names) > 3 else names
        return ", ".join(map(str, shown)) if given else absent

    values = table.values
    rows = f"{len(values)} rows ({span(values.index, table.has_labels, 'no labels')})"
    columns = f"{values.shape[1]} columns ({span(values.columns, table.has_header, 'no header')})"
    skipped = f"; skipped the text on line {', '.join(map(str, table.ignored[:8]))}"
    gaps = table.lines[-1] - table.origin - len(table.lines)
    empty = f"; left out {gaps} empty or dropped rows" if gaps else ""
    return f"{rows} by {columns}{skipped if table.ignored else ''}{empty}"


def _check_loadings(table: Table, guessed: bool) -> pd.DataFrame:
    values = table.values
    _refuse_intruders(table)
    _refuse(
        table, "column", filter(_SUMMARY_COLUMN.fullmatch, map(str, values.columns)), "a summary"
    )
    if values.isna().to_numpy().any():
        row, column = np.argwhere(values.isna().to_numpy())[0]
        raise ValueError(
            f"line {table.lines[row]} has no loading in column {values.columns[column]!r}; "
            "small loadings are not zeros, so save the table again without suppressing them"
        )
    if guessed and table.spaced and table.has_labels and values.shape[1] == 1:
        raise ValueError("each row has one loading; if none is suppressed, give --delimiter space")
    if guessed and not table.has_header and values.shape[1] == 2 and len(values) > 2:
        whole, rest = values.to_numpy().real.T
        if (np.abs(whole) < 2).all() and not (values.to_numpy().real % 1).any() and rest.max() > 9:
            raise ValueError("the commas may mark decimals; if so, give --delimiter ';'")
    return values


def _check_data(table: Table) -> pd.DataFrame:
    _refuse_intruders(table)
    if table.ragged:
        raise ValueError(
            f"line {table.ragged} is short of values; between spaces, write NA for a missing one"
        )
    if table.has_labels:
        return table.values
    # Numbered past any empty rows, so that scores can be put back beside the data.
    return table.values.set_axis(table.lines - table.origin)


def _refuse_intruders(table: Table) -> None:
    """Identifiers among the columns, and totals below the rows."""
    values = table.values
    _refuse(
        table, "column", values.columns[identifiers(values.to_numpy(), values)], "an identifier"
    )
    totals = takewhile(_SUMMARY_ROW.fullmatch, map(str, values.index[:0:-1]))
    _refuse(table, "row", totals, "a summary")


def _refuse(table: Table, axis: str, names: Iterable[Any], what: str) -> None:
    for name in map(str, names):
        if name not in table.kept:
            raise ValueError(
                f"{axis} {name!r} looks like {what}; give --drop {name!r}, or --keep {name!r}"
            )


def _typed(frame: pd.DataFrame, layout: Layout) -> Table:
    """From a file whose columns have types."""
    frame = frame.rename(columns=str)
    for name in set(layout.drop) - set(frame):
        raise ValueError(unknown("column to drop", name, frame))
    frame = frame.drop(columns=list(layout.drop))
    text = [
        name
        for name, kind in frame.dtypes.items()
        if kind.kind not in "biufc" and not getattr(kind, "ordered", False)
    ]
    places = chosen(list(frame), layout.columns) if layout.columns else range(frame.shape[1])
    names, labels = list(frame.columns[places]), [*text, *filter(is_identifier, frame.columns[:1])]
    labels = [name for name in labels[:1] if frame[name].is_unique and name not in layout.keep]
    if labels and isinstance(frame.index, pd.RangeIndex) and layout.labels is not False:
        frame, names = frame.set_index(labels), [name for name in names if name not in labels]
    refuse_text(pd.Index([name for name in names if name in text]))
    values = pd.DataFrame(unlabelled(frame[names], "the file"), frame.index, names)
    if values.empty:
        raise ValueError("it holds no values")
    lines, labelled = pd.RangeIndex(1, len(values) + 1), not isinstance(values.index, pd.RangeIndex)
    return Table(
        values, lines, True, labelled, (), frozenset(layout.keep), False, None, 0, layout.diagonal
    )
