"""The adapter for pandas."""

import sys
from typing import Any

import numpy as np

from jaxrot.labels.adapter import Adapter


class Pandas(Adapter):
    def holds(self, value: object) -> bool:
        pandas = sys.modules.get("pandas")  # whoever has a DataFrame has imported it
        return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)

    def names(self, table: Any) -> tuple[Any, ...]:
        return tuple(table.axes)

    def numbers(self, table: Any, what: str) -> np.ndarray:
        table = table.infer_objects()
        types = list(table.dtypes.items()) if table.ndim == 2 else [(table.name, table.dtype)]
        for name, dtype in types:
            if dtype.kind not in "biufc":
                raise TypeError(
                    f"column {name!r} of {what} is not numeric; if it holds labels, make it the "
                    "index"
                )
        plain = (
            getattr(each, "numpy_dtype", each) if each.kind in "fc" else float for _, each in types
        )
        return table.to_numpy(np.result_type(np.float32, *plain), na_value=np.nan)

    def take(self, table: Any, places: np.ndarray, axis: int) -> Any:
        return table.take(places, axis)

    def wrap(self, values: np.ndarray, names: tuple[Any, ...]) -> Any:
        import pandas

        return (pandas.Series if values.ndim == 1 else pandas.DataFrame)(values, *names)
