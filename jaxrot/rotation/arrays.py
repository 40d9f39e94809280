"""Accept the arrays that users bring, or say what is wrong with them."""

import sys
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrot.engine.plan import Outcome


class Labels(NamedTuple):
    rows: Any
    columns: Any


def is_pandas(value: Any) -> bool:
    pandas = sys.modules.get("pandas")  # whoever has a DataFrame has imported it
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def labels_of(value: Any) -> Labels | None:
    return Labels(value.index, value.columns) if is_pandas(value) and value.ndim == 2 else None


def numeric(value: Any, what: str, labels: Labels | None = None, optional: bool = False) -> Any:
    """An array of numbers, uncopied if possible. Labelled rows are matched to `labels`.

    `optional`: rows that share no label with them are about something else, such as factors.
    """
    if isinstance(value, jax.Array):
        return value
    if is_pandas(value):
        if labels is not None and not (optional and not value.index.isin(labels.rows).any()):
            value = _matched(value, what, labels.rows)
        value = _from_pandas(value, what)
    elif isinstance(value, np.ma.MaskedArray):
        value = np.where(value.mask, np.nan, value.data)
    elif isinstance(value, list | tuple) and _holds_tracer(value):
        return jax.numpy.asarray(value)
    try:
        array = np.asarray(value)
        if array.dtype == object and array.ndim:
            array = np.array(np.where(np.equal(array, np.array(None)), np.nan, array).tolist())
    except ValueError as error:
        raise ValueError(f"{what} must be rectangular, with rows of equal length") from error
    if array.dtype.kind not in "biufc" and not jax.numpy.issubdtype(array.dtype, np.floating):
        found = "text" if array.dtype.kind in "US" else type(value).__name__
        raise TypeError(f"{what} must hold numbers, not {found}")
    return array


def matched_options(options: dict[str, Any], labels: Labels | None) -> dict[str, Any]:
    """Options of `rotate` in the row order of `labels`, for a call on an unlabelled stack."""

    def plain(value: Any) -> Any:
        if isinstance(value, partial):
            return partial(value.func, *value.args, **matched_options(value.keywords, labels))
        if isinstance(value, dict):
            return matched_options(value, labels)
        return numeric(value, "an option", labels, optional=True) if is_pandas(value) else value

    return {name: value if name == "init" else plain(value) for name, value in options.items()}


def _holds_tracer(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return isinstance(value, jax.core.Tracer)


def _matched(table: Any, what: str, rows: Any) -> Any:
    import pandas

    if table.index.equals(rows):
        return table
    if table.index.is_unique and set(table.index) == set(rows):
        return table.loc[rows]
    if isinstance(table.index, pandas.RangeIndex) or isinstance(rows, pandas.RangeIndex):
        return table
    stray = [*rows.difference(table.index), *table.index.difference(rows)]
    reason = f"{stray[0]!r} is in only one of them" if stray else "some are repeated"
    raise ValueError(f"the row labels of {what} do not match those of the loadings: {reason}")


def _from_pandas(table: Any, what: str) -> np.ndarray:
    table = table.infer_objects()
    types = list(table.dtypes.items()) if table.ndim == 2 else [(table.name, table.dtype)]
    for name, dtype in types:
        if dtype.kind not in "biufc":
            raise TypeError(
                f"column {name!r} of {what} is not numeric; if it holds labels, make it the index"
            )
    plain = (
        getattr(each, "numpy_dtype", each) if each.kind in "fc" else float for _, each in types
    )
    dtype = np.result_type(np.float32, *plain)
    array: np.ndarray = table.to_numpy(dtype, na_value=np.nan)
    return array


def working_dtype(array: Any) -> np.dtype:
    """Single precision stays single; everything else is computed in double precision."""
    dtype = np.dtype(array.dtype)
    if dtype.kind == "c":
        return np.dtype(np.complex64 if dtype.itemsize == 8 else np.complex128)
    if dtype.kind not in "biu":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    if isinstance(array, jax.Array):
        return np.dtype(jax.dtypes.canonicalize_dtype(np.float64))
    return np.dtype(np.float64)


def cast(array: Any, dtype: np.dtype) -> Any:
    return array.astype(dtype) if isinstance(array, jax.core.Tracer) else np.asarray(array, dtype)


def narrowed(outcome: Outcome, given: Any) -> Outcome:
    """Half precision is computed in single, and handed back. Values would overflow, and stay."""
    if np.dtype(given).itemsize > 2 or np.dtype(given).kind in "biu":
        return outcome
    loadings, rotation, phi = (each.astype(given) for each in outcome[:3])
    return outcome._replace(loadings=loadings, rotation=rotation, phi=phi)


def widened(array: Any) -> np.ndarray:
    """On the host, in a type that NumPy's linear algebra and pandas can take."""
    values = np.asarray(array)
    return values.astype(np.float32) if values.dtype.itemsize <= 2 else values


def loadings_array(loadings: Any) -> Any:
    array = numeric(loadings, "the loadings")
    if array.ndim < 2:
        raise ValueError(
            "the loadings must be a matrix of variables by factors, or a stack of them, "
            f"but have shape {array.shape}; a single factor is a column, shape (p, 1)"
        )
    if 0 in array.shape[-2:]:
        raise ValueError(f"the loading matrix is empty: its shape is {array.shape[-2:]}")
    return array


def require_finite(array: np.ndarray, what: str, labels: Labels | None = None) -> None:
    finite = np.isfinite(array)
    if finite.all():
        return
    place = [int(index) for index in np.argwhere(~finite)[0]]
    names = (
        place
        if labels is None
        else [axis.tolist()[index] for axis, index in zip(labels, place, strict=False)]
    )
    if array.ndim > 2:
        cell = f"index {tuple(place)}"
    else:
        cell = ", ".join(
            f"{axis} {name!r}" for axis, name in zip(("row", "column"), names, strict=False)
        )
    note = " (counting from 0)" if labels is None else ""
    raise ValueError(f"{what} must be finite, but {cell}{note} is {array[tuple(place)]}")
