"""Take the coefficients from among the tests and counts that a table of correlations may hold."""

import re
from collections import Counter
from itertools import compress

import numpy as np
import pandas as pd

from jaxrot.cli.files.numbers import is_value, is_whole

_TESTS = re.compile(r"Sig\w*\.? \(([12]-\w+|(bi|uni)lat\w+)\)")  # in SPSS's languages
_BRACKETED = re.compile(r"[(\[]0?[.,]\d+[)\]]")
_NAME = re.compile(r"[^\W\d]{2}|^[^\W\d]| [^\W\d]")


def coefficients(grid: pd.DataFrame) -> pd.DataFrame:
    if (tests := grid.iloc[:, :3].map(_TESTS.fullmatch).notna().any(axis=1)).sum() == 1:
        grid = grid[~tests.cummax()]  # a block of their own
    return grid if grid.empty else _without_brackets(_without_tests(grid))


def _without_tests(grid: pd.DataFrame) -> pd.DataFrame:
    """A row of these has no name, or one that recurs below every variable."""

    def name(row: np.ndarray) -> tuple[int, str] | None:
        place = int(np.argmax(row != ""))
        return (place, row[place]) if _NAME.search(row[place]) else None

    names = list(map(name, rows := grid.to_numpy()))
    valued = np.array([any(is_value(cell.lstrip("< ")) for cell in row) for row in rows])
    # A header has no fraction.
    begun = np.logical_or.accumulate(
        [any(is_value(cell) and not is_whole(cell) for cell in row) for row in rows]
    )
    counts = Counter(compress(names, begun & valued))
    recurring = np.array([counts[each] >= max(len(counts) / 2, 3) for each in names])
    tests = begun & (recurring & valued | [each is None for each in names])
    variables = np.flatnonzero(begun & valued & ~tests)
    if len(variables) > 2 and np.mean(np.diff(variables) > 1) >= 0.5:
        grid, valued = grid[~tests], valued[~tests]
    for place in range(min(3, grid.shape[1] - 2)):  # a column may only say "Correlation"
        if len(words := {*grid.iloc[valued, place]} - {""}) == 1 and _NAME.search(*words):
            grid.iloc[:, place] = ""
    return grid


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
