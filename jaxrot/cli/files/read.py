"""Read loadings, targets, data and correlations, each with the checks that suit it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxrot.cli.files import checks
from jaxrot.cli.files.columns import chosen
from jaxrot.cli.files.formats import FIELDS, TABLES, WORKBOOKS, read_sheet, read_table
from jaxrot.cli.files.grid import read_text
from jaxrot.cli.files.layout import Layout, Table, from_cells, from_columns, from_text
from jaxrot.cli.files.triangles import symmetric, without_brackets

_MARKS = re.compile(r"(?<=\d)[*\N{DAGGER}]+")  # of significance


@dataclass(frozen=True)
class Reader:
    """Each method returns a DataFrame (an array for .npy), and tells `say` what it read."""

    say: Callable[[str], None]
    layout: Layout = field(default_factory=Layout)
    encoding: str = "utf-8"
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
