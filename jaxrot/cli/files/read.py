"""Read loadings, targets, data and correlations, each with the checks that suit it."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from jaxrot.cli.files import checks
from jaxrot.cli.files.bulk import in_bulk
from jaxrot.cli.files.formats import TABLES, UNREAD, WORKBOOKS, read_array, read_sheet, read_table
from jaxrot.cli.files.grid import cells, read_lines
from jaxrot.cli.files.layout import Layout, Table, from_cells, from_columns
from jaxrot.cli.files.triangles import coefficients, symmetric

_TOP_LINES = 60  # by which a long file is judged
_MARKS = re.compile(r"(?<=\d)[*\N{DAGGER}]+")  # of significance


class Reader(NamedTuple):
    """Each method returns a DataFrame (an array for .npy), and tells `say` what it read."""

    say: Callable[[str], None]
    layout: Layout = Layout()
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None

    def loadings(self, path: Path) -> Any:
        return self._read(path, partial(checks.loadings, guessed=self.delimiter is None))

    def matrix(self, path: Path) -> Any:
        """Any matrix; blank cells are NaN."""
        return self._read(path, lambda table: table.values)

    def data(self, path: Path) -> Any:
        return self._read(path, checks.data, data=True)

    def correlations(self, path: Path) -> Any:
        return self._read(path, symmetric)

    def _read(self, path: Path, check: Callable[[Table], Any], data: bool = False) -> Any:
        try:
            if path.suffix.lower() == ".npy":
                values = read_array(path, self.layout.columns)
                found = f"{values.dtype} array of shape {values.shape}"
            else:
                values = check(table := self._table(path, data, check is symmetric))
                found = _describe(table)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
        self.say(f"Read {path}: {found}")
        return values

    def _table(self, path: Path, data: bool, square: bool) -> Table:
        if (suffix := path.suffix.lower()) in UNREAD:
            raise ValueError("such files are not read here; save it as .csv or .xlsx")
        if suffix in TABLES:
            return from_columns(read_table(path), self.layout, data)
        if suffix in WORKBOOKS:
            grid, spaced = read_sheet(path, self.sheet), False
        else:
            lines, delimiter = read_lines(path, self.encoding, self.delimiter)
            spaced, top = delimiter == " ", self.layout.skip + _TOP_LINES
            if data and len(lines) > 2 * top:
                rest = partial(in_bulk, lines, delimiter)
                with suppress(ValueError):  # then every cell is looked at, which names the cause
                    grid = cells(lines[:top], delimiter, data)
                    return from_cells(grid, spaced, self.layout, data, rest)
            grid = cells(lines, delimiter, data)
        grid = grid if data else grid.map(partial(_MARKS.sub, "")).astype(object)
        return from_cells(coefficients(grid) if square else grid, spaced, self.layout, data)


def _describe(table: Table) -> str:
    def span(names: pd.Index, given: bool, absent: str) -> str:
        shown = [*names[:1], "...", names[-1]] if len(names) > 3 else names
        return ", ".join(map(str, shown)) if given else absent

    values = table.values
    rows = f"{len(values)} rows ({span(values.index, table.has_labels, 'no labels')})"
    columns = f"{values.shape[1]} columns ({span(values.columns, bool(table.head), 'no header')})"
    skipped = f"; skipped the text on line {', '.join(map(str, table.ignored[:8]))}"
    gaps = table.lines[-1] + 1 - table.start - len(table.lines)
    empty = f"; left out {gaps} empty or dropped rows" if gaps else ""
    return f"{rows} by {columns}{skipped if table.ignored else ''}{empty}"
