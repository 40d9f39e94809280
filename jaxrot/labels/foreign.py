"""The adapters for tables that are not pandas', which are read as if they were."""

import sys
from typing import Any

import numpy as np
lazy import narwhals
lazy from pandas import Categorical, DataFrame, Index, RangeIndex, Series

from jaxrot.labels.frames import Pandas


class Narwhals(Pandas):
    """Polars, Arrow and their like. They have no index, so a lone column of different words names
    the rows, and a result with named rows leaves as a pandas table.
    """

    def __init__(self, library: Any = None) -> None:
        self._library = library

    def holds(self, value: object) -> bool:
        if not hasattr(type(value), "__arrow_c_stream__"):
            return False
        return narwhals.dependencies.is_into_dataframe(
            value
        ) or narwhals.dependencies.is_into_series(value)

    def names(self, table: Any) -> tuple[Any, ...]:
        frame = _wrapped(table)
        if len(frame.shape) == 1:
            return (RangeIndex(len(frame)),)
        rows = _row_names(frame)
        columns = Index([name for name in frame.columns if name != rows.name])
        return rows, columns

    def numbers(self, table: Any, what: str) -> np.ndarray:
        return super().numbers(self._as_pandas(table), what)

    def take(self, table: Any, places: np.ndarray, axis: int) -> Any:
        return super().take(self._as_pandas(table), places, axis)

    def words(self, table: Any) -> dict[Any, list[Any]]:
        kinds = _wrapped(table).schema.items()
        return {name: list(kind.categories) for name, kind in kinds if kind == narwhals.Enum}

    def worded(self, table: Any, words: dict[Any, list[Any]]) -> Any:
        return super().worded(self._as_pandas(table), words)

    def like(self, table: Any) -> Narwhals:
        return Narwhals(_wrapped(table).implementation.value)

    def wrap(self, values: np.ndarray, names: tuple[Any, ...]) -> Any:
        if values.ndim == 1 or values.dtype.kind == "c" or not isinstance(names[0], RangeIndex):
            return super().wrap(values, names)
        columns = dict(zip(map(str, names[1]), values.T, strict=True))
        return narwhals.from_dict(columns, backend=self._library).to_native()

    def _as_pandas(self, table: Any) -> Any:
        frame, (rows, *columns) = _wrapped(table), self.names(table)
        if not columns:
            return Series(_values(frame), rows)
        return DataFrame({name: _values(frame[name]) for name in columns[0]}, rows)


def _wrapped(table: Any) -> Any:
    return narwhals.from_native(table, eager_only=True, allow_series=True)


def _row_names(frame: Any) -> Any:
    words = [name for name, kind in frame.schema.items() if kind == narwhals.String]
    if len(words) == 1 and frame[words[0]].n_unique() == len(frame):
        return Index(frame[words[0]].to_list(), name=words[0])
    return RangeIndex(len(frame))


def _values(column: Any) -> Any:
    if column.dtype == narwhals.Enum:
        return Categorical(column.to_list(), column.dtype.categories, ordered=True)
    countable = column.dtype.is_numeric() or column.dtype == narwhals.Boolean
    plain = countable and not column.dtype.is_float()
    return (column.cast(narwhals.Float64) if plain else column).to_numpy()


def is_xarray(value: object) -> bool:
    xarray = sys.modules.get("xarray")  # whoever has one has imported it
    return xarray is not None and isinstance(value, xarray.DataArray)


class Xarray(Pandas):
    """A DataArray where a table is wanted. `grids.py` has those of any dimensions."""

    def holds(self, value: Any) -> bool:
        return is_xarray(value) and value.ndim in (1, 2)

    def names(self, table: Any) -> tuple[Any, ...]:
        sizes = table.sizes.items()
        return tuple(table.indexes.get(name, RangeIndex(size)) for name, size in sizes)

    def numbers(self, table: Any, what: str) -> np.ndarray:
        return table.to_numpy()

    def words(self, table: Any) -> dict[Any, list[Any]]:
        return {}

    def take(self, table: Any, places: np.ndarray, axis: int) -> Any:
        return table.isel({table.dims[axis]: places})
