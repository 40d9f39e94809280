"""Read loadings, targets, data and correlations, each with the checks that suit it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from jaxrot.cli.files import checks
from jaxrot.cli.files.bulk import in_bulk
from jaxrot.cli.files.cells import from_cells
from jaxrot.cli.files.coefficients import typed_rows
from jaxrot.cli.files.formats import TABLES, UNREAD, WORKBOOKS, read_array, read_sheet, read_table
from jaxrot.cli.files.grid import cells, read_lines
from jaxrot.cli.files.layout import Kind, Layout, Table, from_columns
from jaxrot.cli.files.printed import unmarked

_TOP_LINES = 60  # by which a long file is judged


class Reader(NamedTuple):
    """Each method returns a DataFrame (an array for .npy), and tells `say` what it read."""

    say: Callable[[str], None]
    layout: Layout = Layout()
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None

    def loadings(self, path: Path) -> Any:
        return self._read(
            path, "loadings", partial(checks.loadings, guessed=self.delimiter is None)
        )

    def matrix(self, path: Path) -> Any:
        """Any matrix; blank cells are NaN, as is a target's `*`."""
        free = self._replace(layout=self.layout._replace(gaps=("*",)))
        return free._read(path, "matrix", lambda table: table.values)

    def data(self, path: Path) -> Any:
        return self._read(path, "data", checks.data)

    def correlations(self, path: Path) -> Any:
        return self._read(path, "correlations", checks.correlations)

    def _read(self, path: Path, kind: Kind, check: Callable[[Table], Any]) -> Any:
        try:
            if path.suffix.lower() == ".npy":
                values = read_array(path, self.layout.columns)
                found = f"{values.dtype} array of shape {values.shape}"
            else:
                values = check(table := self._table(path, kind))
                found = _describe(table)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
        self.say(f"Read {path}: {found}")
        return values

    def _table(self, path: Path, kind: Kind) -> Table:
        data = kind == "data"
        if (suffix := path.suffix.lower()) in UNREAD:
            raise ValueError("such files are not read here; save it as .csv or .xlsx")
        if suffix in TABLES:
            frame = read_table(path)
            frame = typed_rows(frame) if kind == "correlations" else frame
            return from_columns(frame, self.layout, data)
        if suffix in WORKBOOKS:
            grid, spaced = read_sheet(path, self.sheet), False
            grid = grid if data else grid.map(lambda cell: unmarked(cell).strip()).astype(object)
        else:
            lines, delimiter = read_lines(path, self.encoding, self.delimiter, data)
            spaced, top = delimiter == " ", self.layout.skip + _TOP_LINES
            if data and len(lines) > 2 * top:
                rest = partial(in_bulk, lines, delimiter)
                with suppress(ValueError):  # then every cell is looked at, which names the cause
                    grid = cells(lines[:top], delimiter, data)
                    return from_cells(grid, spaced, self.layout, kind, rest)
            grid = cells(lines, delimiter, data)
        return from_cells(grid, spaced, self.layout, kind)


def _describe(table: Table) -> str:
    def span(names: pd.Index, given: bool, absent: str) -> str:
        shown = [*names[:1], "...", names[-1]] if len(names) > 3 else names
        return ", ".join(map(str, shown)) if given else absent

    values = table.values
    rows = f"{len(values)} rows ({span(values.index, table.has_labels, 'no labels')})"
    columns = f"{values.shape[1]} columns ({span(values.columns, bool(table.head), 'no header')})"
    remarks = [f"{rows} by {columns}"]
    if table.ignored:
        remarks.append(f"skipped the text on line {', '.join(map(str, table.ignored[:8]))}")
    if table.spare:
        remarks.append(f"left out {', '.join(table.spare[:8])}")
    if gaps := table.lines[-1] + 1 - table.start - len(table.lines):
        remarks.append(f"left out {gaps} empty or dropped rows")
    return "; ".join(remarks)
