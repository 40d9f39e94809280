"""Correlations as papers print them: either triangle, with or without the diagonal."""

import numpy as np
import pandas as pd

from jaxrot.cli.files.layout import Table


def symmetric(table: Table) -> pd.DataFrame:
    values = table.values
    if table.head and values.index.is_unique and set(values.columns) == set(values.index):
        values = values[values.index]
    matrix = values.to_numpy()
    counts = np.sum(~np.isnan(matrix), axis=1)
    if table.spaced and (steps := {*np.diff(counts)}) in ({1}, {-1}):  # which settle the blanks
        order = np.argsort(np.isnan(matrix) == (steps == {1}), axis=1, stable=True)
        matrix = np.take_along_axis(matrix, order, axis=1)
    matrix, names = _squared(matrix, values, table)
    mirrored = np.where(np.isnan(matrix), matrix.T, matrix)
    diagonal, apart = np.diagonal(mirrored).real, ~np.eye(len(matrix), dtype=bool)
    for row, column in np.argwhere(np.isnan(mirrored) & apart)[:1]:
        pair = f"'{names[row]}' and '{names[column]}'"
        raise ValueError(f"it has no number for {pair}; one in brackets does not count")
    if np.isnan(diagonal).all():
        if np.nanmax(np.abs(mirrored), initial=0) > 1:
            raise ValueError(
                "it has values above 1 and no diagonal; covariances need theirs, "
                "and correlations no means or counts among them"
            )
        mirrored = np.where(apart, mirrored, 1)
    elif _may_be_correlations(mirrored, diagonal, table):
        raise ValueError(
            "the diagonal is below 1 throughout, as reliabilities are, or a triangle without its "
            "diagonal; give --diagonal variances, reliabilities or absent"
        )
    elif table.layout.diagonal == "reliabilities":
        mirrored = np.where(apart, mirrored, 1)
    return pd.DataFrame(mirrored, names, names)


def _may_be_correlations(matrix: np.ndarray, diagonal: np.ndarray, table: Table) -> bool:
    """Printed ones have few digits; computed covariances have many."""
    printed = np.allclose(matrix, matrix.round(3), 0, 1e-12, equal_nan=True)
    return table.layout.diagonal is None and printed and bool((diagonal < 1).all())


def _squared(matrix: np.ndarray, values: pd.DataFrame, table: Table) -> tuple[np.ndarray, pd.Index]:
    """With the row or the column that a triangle without its diagonal leaves out."""
    rows, columns = values.index, values.columns
    names = rows if table.has_labels else columns
    lower, ones = np.isnan(matrix[0, 1:]).all(), (np.diagonal(matrix) == 1).all()
    if not (table.has_labels or table.head) and (free := _free_format(matrix)) is not None:
        return free, pd.RangeIndex(1, len(free) + 1)
    named = table.head and table.has_labels and not ones
    offset = named and (rows[:-1].equals(columns[1:]) or rows[1:].equals(columns[:-1]))
    if len(rows) == len(columns) and (offset or table.layout.diagonal == "absent"):
        matrix = np.pad(matrix, [(1, 0), (0, 1)][:: 1 if lower else -1], constant_values=np.nan)
        if not offset:
            return matrix, pd.RangeIndex(1, len(matrix) + 1)
        return matrix, columns[:1].append(rows) if lower else rows[:1].append(columns)
    if (
        len(rows) == len(columns) + 1
        and lower
        and (np.isnan(matrix[0, 0]) or ones and table.has_labels)
    ):
        return np.column_stack([matrix, [np.nan] * len(columns) + [matrix[0, 0]]]), rows
    if len(columns) == len(rows) + 1 and (lower and not ones or np.isnan(matrix[:, 0]).all()):
        padding = (1, 0) if lower else (0, 1)
        return np.pad(matrix, [padding, (0, 0)], constant_values=np.nan), columns
    if len(rows) != len(columns):
        raise ValueError(
            f"a correlation matrix must be square, but this is {len(rows)} by {len(columns)}"
        )
    return matrix, names


def _free_format(matrix: np.ndarray) -> np.ndarray | None:
    """A lower triangle whose lines break anywhere, as LISREL and Mplus take it, if the ones fit."""
    numbers = matrix[~np.isnan(matrix)]
    lower = np.tri(int(np.sqrt(2 * len(numbers))), dtype=bool)
    if lower.sum() != len(numbers) or len(lower) < 3:
        return None
    triangle = np.full(lower.shape, np.nan, matrix.dtype)
    triangle[lower] = numbers
    return triangle if (np.diagonal(triangle) == 1).all() else None
