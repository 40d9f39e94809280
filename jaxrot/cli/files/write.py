"""Write results whole or not at all."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import xarray

from jaxrot.names import printable

FORMATS = (".csv", ".xlsx", ".json", ".npy", ".npz")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` if the block succeeds."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".jaxrot-", dir=path.parent) as folder:
        scratch = Path(folder) / path.name
        yield scratch
        os.replace(scratch, path)


def require_room(path: Path | None, rows: int, columns: int) -> None:
    """Before the work, so that none is lost."""
    if path and path.suffix.lower() == ".xlsx" and (rows >= 2**20 or columns > 2**14 - 8):
        raise ValueError(
            f"a worksheet cannot hold {rows:,} rows by {columns:,} columns; write .csv or .npy"
        )


def write(path: Path, fields: Mapping[str, Any], row_kind: str = "variable") -> None:
    """CSV and .npy take the first field; the other formats take them all."""
    main, suffix = next(iter(fields.values())), path.suffix.lower()
    with replacing(path) as scratch:
        if suffix == ".csv":
            _spreadsheet_safe(main, row_kind).to_csv(scratch, encoding="utf-8")
        elif suffix == ".nc":
            arrays = {
                name: each for name, each in fields.items() if isinstance(each, xarray.DataArray)
            }
            xarray.Dataset(arrays).to_netcdf(scratch)
        elif suffix == ".json":
            scratch.write_text(to_json(fields) + "\n", encoding="utf-8")
        elif suffix == ".xlsx":
            with pd.ExcelWriter(scratch, engine="openpyxl") as book:
                for name, value in fields.items():
                    if getattr(value, "ndim", 0):
                        _spreadsheet_safe(value, row_kind).to_excel(
                            book, sheet_name=name, merge_cells=False
                        )
                facts = pd.json_normalize(
                    _jsonable(
                        {
                            name: value
                            for name, value in fields.items()
                            if not getattr(value, "ndim", isinstance(value, list))
                        }
                    )
                ).T
                facts = _spreadsheet_safe(facts, "name")
                facts.to_excel(book, sheet_name="summary", header=["value"])
        else:
            with scratch.open("wb") as file:
                if suffix == ".npy":
                    np.save(file, np.asarray(main), allow_pickle=False)
                else:
                    np.savez(file, **{name: _plain_array(value) for name, value in fields.items()})  # type: ignore[arg-type]


def _plain_array(value: Any) -> np.ndarray:
    if (
        isinstance(value, pd.DataFrame)
        and any(each.kind == "O" for each in value.dtypes)
        or isinstance(value, list | dict)
    ):
        return np.array(to_json(value))
    array = np.asarray(value)
    return array.astype(str) if array.dtype == object else array


def _spreadsheet_safe(value: Any, row_kind: str) -> pd.DataFrame:
    """A table whose labels a spreadsheet will not run as formulas."""

    def inert(label: Any) -> Any:
        if not isinstance(label, str):
            return label
        return printable(f"'{label}" if _FORMULA.match(label) else label)

    table = value if isinstance(value, pd.DataFrame | pd.Series) else _as_table(np.asarray(value))
    table = pd.DataFrame(table).rename(index=inert, columns=inert)
    table = table.apply(lambda column: column.map(inert) if column.dtype.kind == "O" else column)
    return table.rename_axis(index=[inert(name) or row_kind for name in table.index.names])


def _as_table(array: np.ndarray) -> pd.DataFrame:
    """A stack becomes one long table, with a column that counts the matrices from 0."""
    if array.ndim < 2:
        return pd.DataFrame({"value": array}).rename_axis("index")
    columns = [f"F{number + 1}" for number in range(array.shape[-1])]
    axes = [*map(range, array.shape[:-2]), range(1, array.shape[-2] + 1)]
    index = pd.MultiIndex.from_product(axes, names=["matrix"] * (array.ndim - 2) + [None])
    return pd.DataFrame(array.reshape(-1, array.shape[-1]), index, columns)


def to_json(value: Any) -> str:
    """Strict JSON: NaN and infinity become null, complex arrays a real and an imaginary part."""
    return json.dumps(_jsonable(value), allow_nan=False, ensure_ascii=False)


def _jsonable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(name): _jsonable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_jsonable, value))
    if isinstance(value, pd.DataFrame) and value.dtypes.nunique() > 1:  # its columns need names
        return _jsonable(value.reset_index().to_dict("records"))
    array = np.asarray(value)
    if array.dtype.kind == "c":
        return {"real": _jsonable(array.real), "imaginary": _jsonable(array.imag)}
    if array.dtype.kind == "f":
        return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
    return array.tolist()
