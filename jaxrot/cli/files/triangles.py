"""Correlations as papers print them: either triangle, with or without the diagonal."""

import re

import numpy as np
import pandas as pd

from jaxrot.cli.files.layout import Table

_TEST = re.compile(r"Sig\w*\.? \(([12]-\w+|(bi|uni)lat\w+)\)")  # in SPSS's languages
_BRACKETED = re.compile(r"[(\[]0?[.,]\d+[)\]]")
_DESCRIPTIVE = re.compile(
    r"m|mean|s\.?d\.?|n|alpha|range|min|max|\N{GREEK SMALL LETTER ALPHA}", re.I
)


def coefficients(grid: pd.DataFrame) -> pd.DataFrame:
    """Without the rows and the words that SPSS prints between them."""
    marks = grid.map(_TEST.fullmatch).notna()
    tests, place = marks.any(axis=1), marks.any().to_numpy().argmax() if marks.size else 0
    counts = tests.shift(fill_value=False) & (grid == "N").any(axis=1)
    beside = tests.cummax() if tests.sum() == 1 else tests | counts  # a block, or a row for each
    grid = grid[~beside].mask(grid.isin(["Correlation", "Korrelation"]), "")
    if tests.any():  # the labels stand next to the names of these rows
        grid.iloc[:, [*range(place - 1), place]] = ""
    return _without_brackets(grid)


def _without_brackets(grid: pd.DataFrame) -> pd.DataFrame:
    """Those round the reliabilities, all along a diagonal. Elsewhere they may mean a minus."""
    rows, columns = np.nonzero(grid.map(_BRACKETED.fullmatch).notna().to_numpy())
    if (
        len(rows) > 2
        and (np.diff(rows) == 1).all()
        and (np.diff(columns) == 1).all()
        and (grid[rows[-1] + 1 :] != "").any(axis=1).sum() < 3
    ):
        for cell in zip(rows, columns, strict=True):
            grid.iat[cell] = grid.iat[cell][1:-1]
    return grid


def symmetric(table: Table) -> pd.DataFrame:
    values = table.values
    if table.head and table.has_labels:
        for own, other in ((values.index, values.columns), (values.columns, values.index)):
            extra = [
                x
                for x in own
                if _DESCRIPTIVE.fullmatch(str(x)) and x not in {*other, *table.layout.keep}
            ]
            if extra:
                options = " ".join(f"--drop {name}" for name in extra)
                raise ValueError(f"it holds descriptive statistics too; give {options}")
    if table.head and values.index.is_unique and set(values.columns) == set(values.index):
        values = values[values.index]
    matrix = values.to_numpy()
    counts = np.sum(~np.isnan(matrix), axis=1)
    if table.spaced and (np.diff(counts) == -1).all():  # spaces leave no trace of the blanks
        matrix = np.array(
            [np.roll(row, matrix.shape[1] - n) for row, n in zip(matrix, counts, strict=True)]
        )
    matrix, names = _squared(matrix, values, table)
    mirrored = np.where(np.isnan(matrix), matrix.T, matrix)
    diagonal, apart = np.diagonal(mirrored).real, ~np.eye(len(matrix), dtype=bool)
    if np.isnan(diagonal).all():
        if np.nanmax(np.abs(mirrored), initial=0) > 1:
            raise ValueError("covariances need their diagonal")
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
    lower = np.isnan(matrix[0, 1:]).all()
    named = table.head and table.has_labels and not (np.diagonal(matrix) == 1).all()
    offset = named and (rows[:-1].equals(columns[1:]) or rows[1:].equals(columns[:-1]))
    if len(rows) == len(columns) and (offset or table.layout.diagonal == "absent"):
        matrix = np.pad(matrix, [(1, 0), (0, 1)][:: 1 if lower else -1], constant_values=np.nan)
        if not offset:
            return matrix, pd.RangeIndex(1, len(matrix) + 1)
        return matrix, columns[:1].append(rows) if lower else rows[:1].append(columns)
    if len(rows) == len(columns) + 1 and lower and np.isnan(matrix[0]).all():
        return np.pad(matrix, [(0, 0), (0, 1)], constant_values=np.nan), rows
    if len(columns) == len(rows) + 1 and np.isnan(matrix[:, [0, -1]]).all(axis=0).any():
        padding = (0, 1) if np.isnan(matrix[:, 0]).all() else (1, 0)
        return np.pad(matrix, [padding, (0, 0)], constant_values=np.nan), columns
    if len(rows) != len(columns):
        raise ValueError(
            f"a correlation matrix must be square, but this is {len(rows)} by {len(columns)}"
        )
    return matrix, names
