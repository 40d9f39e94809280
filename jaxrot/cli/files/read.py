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

from jaxrot.analysis.correlations.answers import identifiers
from jaxrot.cli.files.columns import chosen
from jaxrot.cli.files.formats import FIELDS, TABLES, WORKBOOKS, read_sheet, read_table
from jaxrot.cli.files.grid import read_text
from jaxrot.cli.files.layout import Layout, Table, from_cells, from_columns, from_text
from jaxrot.cli.files.triangles import symmetric, without_brackets

_MARKS = re.compile(r"(?<=\d)[*\N{DAGGER}]+|_{3,}")  # of significance, and Mplus's rules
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
        return self._read(path, _check_data, data=True)

    def correlations(self, path: Path) -> Any:
        return self._read(path, symmetric)

    def _read(self, path: Path, check: Callable[[Table], Any], data: bool = False) -> Any:
        suffix = path.suffix.lower()
        if suffix in (".xls", ".ods", ".rds", ".rdata", ".mat", *FIELDS):
            raise ValueError(f"{path}: such files are not read here; save it as .csv or .xlsx")
        if suffix == ".npy":
            array = _load_array(path)
            if self.layout.columns and array.ndim:
                array = array[..., chosen(range(1, array.shape[-1] + 1), self.layout.columns)]
            self.say(f"Read {path}: {array.dtype} array of shape {array.shape}")
            return array

        def tidy(grid: pd.DataFrame) -> pd.DataFrame:
            grid = grid if data else grid.map(partial(_MARKS.sub, "")).astype(object)
            return without_brackets(grid) if check is symmetric else grid

        if suffix in TABLES:
            parse = partial(from_columns, read_table(path))
        elif suffix in WORKBOOKS:
            parse = partial(from_cells, tidy(read_sheet(path, self.sheet)))
        else:
            parse = partial(from_text, read_text(path, self.encoding, self.delimiter), tidy=tidy)
        try:
            values = check(table := parse(self.layout, data))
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
    gaps = table.lines[-1] + 1 - table.start - len(table.lines)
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
            f"line {table.lines[row]} has no loading in column '{values.columns[column]}'; "
            "small loadings are not zeros, so save the table again without suppressing them"
        )
    if guessed and table.spaced and table.has_labels and values.shape[1] == 1:
        raise ValueError("each row has one loading; if none is suppressed, give --delimiter space")
    unsettled = not table.has_header and table.layout.header is None
    if unsettled and values[:1].to_numpy().tolist() == [[0]]:  # as pandas names a lone column
        raise ValueError("the first 0 may be a name or a loading; give --header or --no-header")
    if guessed and not table.has_header and values.shape[1] == 2 and len(values) > 2:
        whole, rest = values.to_numpy().real.T
        if (np.abs(whole) < 2).all() and not (values.to_numpy().real % 1).any() and rest.max() > 9:
            raise ValueError("the commas may mark decimals; if so, give --delimiter ';'")
    return values


def _check_data(table: Table) -> pd.DataFrame:
    _refuse_intruders(table)
    if table.has_labels:
        return table.values
    # Numbered past any empty rows, so that scores can be put back beside the data.
    return table.values.set_axis(table.lines + 1 - table.start)


def _refuse_intruders(table: Table) -> None:
    """Identifiers among the columns, and totals below the rows."""
    values = table.values
    _refuse(
        table, "column", values.columns[identifiers(values.to_numpy(), values)], "an identifier"
    )
    totals = takewhile(_SUMMARY_ROW.fullmatch, map(str, values.index[:0:-1]))
    _refuse(table, "row", totals, "a summary")


def _refuse(table: Table, axis: str, names: Iterable[Any], what: str) -> None:
    first = [str(table.values.columns[0])] if table.layout.labels is False else []
    for name in map(str, names):
        if name not in (*table.layout.keep, *first):
            raise ValueError(
                f"{axis} {name!r} looks like {what}; give --drop {name!r}, or --keep {name!r}"
            )
