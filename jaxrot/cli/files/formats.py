"""Files that say for themselves what is a name, a number or a gap. A library reads each kind."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy from openpyxl import load_workbook

from jaxrot.cli.files.columns import chosen
from jaxrot.names import unknown
from jaxrot.runtime import memory

_BY_READSTAT = {
    ".sav": "sav",
    ".zsav": "sav",
    ".por": "por",
    ".dta": "dta",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}
TABLES, FIELDS, WORKBOOKS = (*_BY_READSTAT, ".parquet"), (".nc", ".nc4"), (".xlsx", ".xlsm")
UNREAD = (".xls", ".ods", ".rds", ".rdata", ".mat", *FIELDS)  # as tables
_MOST_CELLS = 50_000_000


def require_few_cells(rows: int, columns: int) -> None:
    if rows * columns > _MOST_CELLS:
        raise ValueError(f"it spans over {_MOST_CELLS:,} cells; save it as .parquet or .npy")


def library(name: str, extra: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(
            f'such files need {name}: in the clone, pip install ".[{extra}]"'
        ) from error


@contextmanager
def opening(path: Path, kind: str) -> Iterator[None]:
    """A damaged file can make a library raise anything."""
    path.stat()
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            yield
    except ImportError, MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"{path.name} is not a whole {kind} file ({error})") from error


def read_table(path: Path) -> pd.DataFrame:
    """A file's own codes for missing values are gaps, and labelled answers keep their numbers."""
    with opening(path, suffix := path.suffix.lower()):
        if suffix == ".parquet":
            library("pyarrow", "parquet")
            return pd.read_parquet(path)
        return getattr(library("pyreadstat", "stats"), f"read_{_BY_READSTAT[suffix]}")(str(path))[0]


def read_array(path: Path, columns: str | None) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, mode="r")  # which never unpickles
    except ValueError as error:
        raise ValueError(f"it is not a whole .npy file of numbers ({error})") from error
    if not (columns and array.ndim):
        return array
    return array[..., chosen(range(1, array.shape[-1] + 1), columns)]


def read_field(path: Path, variable: str | None) -> Any:
    with opening(path, "NetCDF"):
        library("netCDF4", "netcdf")
        dataset = library("xarray", "netcdf").open_dataset(path, decode_coords="all")
    with dataset:
        names = [str(name) for name, each in dataset.data_vars.items() if each.ndim > 1]
        if variable is None and len(names) != 1:
            raise ValueError(
                f"{path} has the fields {', '.join(names)}; choose one with --variable"
            )
        if variable is not None and variable not in names:
            raise ValueError(unknown(f"field in {path}", variable, names))
        memory.require(
            3 * (field := dataset[variable or names[0]]).size * 8, "; in Python, use dask"
        )
        return field.load()


def read_sheet(path: Path, sheet: str | None) -> pd.DataFrame:
    """As text, indexed by line. Only the rows and columns that hold something take memory."""

    def filled(data_only: bool) -> dict[str, dict[tuple[int, int], Any]]:
        with closing(load_workbook(path, read_only=True, data_only=data_only)) as book:
            for each in book.worksheets:
                each.reset_dimensions()
            return {
                each.title: {
                    (row, column): value
                    for row, values in enumerate(each.iter_rows(values_only=True), 1)
                    for column, value in enumerate(values)
                    if value is not None and str(value).strip()
                }
                for each in book.worksheets
                if sheet in (None, each.title)
            } | {name: {} for name in book.sheetnames if sheet not in (None, name)}

    with opening(path, "Excel"):
        sheets = filled(data_only=False)
    names = list(sheets) if sheet else [name for name, cells in sheets.items() if cells]
    if len(names) > 1 if sheet is None else sheet not in names:
        raise ValueError(f"it has the sheets {', '.join(names)}; choose one with --sheet")
    cells = sheets[name := sheet or next(iter(names or sheets))]
    # A formula that was never worked out stays as it is, and is named as no number.
    if any(not isinstance(x, int | float | str) or str(x).startswith("=") for x in cells.values()):
        with opening(path, "Excel"):
            cells |= filled(data_only=True)[name]
    rows, columns = ({place[axis] for place in cells} for axis in (0, 1))
    require_few_cells(len(rows), len(columns))
    texts = pd.Series({place: str(value).strip() for place, value in cells.items()}, dtype=object)
    return texts.unstack(fill_value="") if cells else pd.DataFrame()
