"""The adapter for pandas."""

import sys
from typing import Any

import numpy as np
lazy import pandas
lazy from pandas import CategoricalDtype

from jaxrot.labels.adapter import Adapter


class Pandas(Adapter):
    def holds(self, value: object) -> bool:
        pandas = sys.modules.get("pandas")  # whoever has a DataFrame has imported it
        return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)

    def names(self, table: Any) -> tuple[Any, ...]:
        return tuple(table.axes)

    def numbers(self, table: Any, what: str) -> np.ndarray:
        types = _types(table)
        if any(dtype.kind == "O" for _, dtype in types):
            table = table.infer_objects()
            table = table.apply(_category_numbers) if table.ndim == 2 else table
            types = _types(table)
        for name, dtype in types:
            if dtype.kind not in "biufc":
                advice = "drop it, or if it holds labels, make it the index"
                if dtype.name == "category":
                    advice += "; if it holds answers, give its categories their order"
                raise TypeError(f"column {name!r} of {what} is not numeric; {advice}")
        plain = {
            getattr(each, "numpy_dtype", each) if each.kind in "fc" else float for _, each in types
        }
        masked = not all(isinstance(each, np.dtype) for _, each in types)
        gaps = {"na_value": np.nan} if masked else {}  # which costs a copy
        return table.to_numpy(np.result_type(np.float32, *plain), **gaps)

    def words(self, table: Any) -> dict[Any, list[Any]]:
        kinds = ((name, each) for name, each in _types(table) if getattr(each, "ordered", False))
        return {
            name: list(x.categories) for name, x in kinds if x.categories.dtype.kind not in "biuf"
        }

    def worded(self, table: Any, words: dict[Any, list[Any]]) -> Any:
        table = table.copy(deep=False)
        for name in words.keys() & set(table.columns):
            column = table[name].astype(object)
            for stray in column[column.notna() & ~column.isin(words[name])][:1]:
                raise ValueError(
                    f"{name!r} was fitted with the answers {words[name]}, not {stray!r}"
                )
            table[name] = column.astype(CategoricalDtype(words[name], ordered=True))
        return table

    def take(self, table: Any, places: np.ndarray, axis: int) -> Any:
        return table.take(places, axis)

    def wrap(self, values: np.ndarray, names: tuple[Any, ...]) -> Any:
        return (pandas.Series if values.ndim == 1 else pandas.DataFrame)(values, *names)


def _types(table: Any) -> list[tuple[Any, Any]]:
    if table.ndim == 1:
        return [(table.name, table.dtype)]
    return list(zip(table.columns.tolist(), table.dtypes.tolist(), strict=True))


def _category_numbers(column: Any) -> Any:
    """Categories that are numbers count as these, and others by their order, if they have one."""
    if column.dtype.name != "category":
        return column.convert_dtypes() if column.dtype == object else column  # booleans with gaps
    if column.cat.categories.dtype.kind in "biuf":
        return column.astype(float)
    return column.cat.codes.where(column.notna()) if column.cat.ordered else column
