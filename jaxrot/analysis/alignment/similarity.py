"""How alike the columns of two loading matrices are."""

import math
from typing import Any

import numpy as np

from jaxrot.analysis.alignment.namespace import array_module
from jaxrot.annotations import Table, TableLike
from jaxrot.labels import factor_axis, is_labelled, is_xarray, labelled, labels_of
from jaxrot.labels.view import unpacked
from jaxrot.rotation import arrays
from jaxrot.rotation.factors import Factors
from jaxrot.runtime import memory


def congruence(first: TableLike | Factors, second: TableLike | Factors) -> Table:
    """Tucker's coefficient of each column of `first` (rows) with each of `second` (columns).

    It is the cosine of the angle between two columns, and zero if either is zero. For complex
    columns it is complex, a'b / |a||b| with a conjugated; its modulus ignores their phases.

    Args:
        first: Loadings of shape (..., p, m), or a result.
        second: Likewise, with any number of factors; leading axes broadcast. The rows of two
            DataFrames are matched by name, and a DataFrame gives a DataFrame.

    >>> congruence([[3, 0], [4, 1]], [[1], [0]]).tolist()
    [[0.6], [0.0]]
    """
    first, layout = unpacked(first)
    second = layout.plain(loadings_of(second)) if layout else unpacked(second)[0]
    tables = [loadings_of(each) for each in (first, second)]
    labels = [labels_of(each) for each in tables]
    pair = [
        arrays.loadings_array(arrays.numeric(table, f"the {place} matrix", labels[0].rows))
        for table, place in zip(tables, ("first", "second"), strict=True)
    ]
    batch = _common_batch(*(each.shape for each in pair))
    if layout:  # only the cells that both have
        shared = ~np.isnan(pair[1]).all(axis=-1, keepdims=True)
        pair = [np.where(shared, each, 0) for each in pair]
    with array_module(pair) as xp:
        if xp is np:
            entries = math.prod(batch) * pair[0].shape[-1] * pair[1].shape[-1]
            memory.require(16 * (pair[0].size + pair[1].size + entries))
        with np.errstate(invalid="ignore"):  # a column that is not finite has NaN throughout
            left, right = (_moderate(floating(each, xp)) for each in pair)
            lengths = column_lengths(left)[..., None] * column_lengths(right)[..., None, :]
            result = cosines(left.conj().mT @ right, lengths)
    rows, columns = (each.columns for each in labels)
    if xp is not np:
        return result
    return labelled(result, rows or factor_axis(columns, result.shape[-2]), columns)


def loadings_of(value: Any) -> Any:
    """A DataFrame's attributes are its columns, one of which may be called "loadings"."""
    return value if is_labelled(value) or is_xarray(value) else getattr(value, "loadings", value)


def floating(array: Any, xp: Any) -> Any:
    """In the working precision, or as much of it as a caller's transformation allows."""
    array = xp.asarray(array)
    return array.astype(arrays.working_dtype(array), copy=False)


def column_lengths(loadings: Any) -> Any:
    xp = loadings.__array_namespace__()
    return xp.sqrt(xp.einsum("...ij,...ij->...j", loadings, loadings.conj()).real)


def cosines(products: Any, lengths: Any) -> Any:
    return products / products.__array_namespace__().where(lengths == 0, 1, lengths)


def _moderate(loadings: Any) -> Any:
    """Squares of tiny or huge loadings would leave the range."""
    return cosines(loadings, abs(loadings).max(axis=-2, keepdims=True))


def _common_batch(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    shapes = f"but the shapes are {first} and {second}"
    if first[-2] != second[-2]:
        raise ValueError(f"congruence needs the same variables in the rows of both, {shapes}")
    try:
        return np.broadcast_shapes(first[:-2], second[:-2])
    except ValueError as error:
        raise ValueError(f"the leading axes must broadcast, {shapes}") from error
