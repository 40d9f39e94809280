"""Take the coefficients from among the tests and counts that a table of correlations may hold."""

import re
from collections import Counter
from itertools import compress

import numpy as np
import pandas as pd

from jaxrot.cli.files.numbers import WHOLE, WORD, sort_of, sorts_of

_TESTS = re.compile(r"Sig\w*\.? \(([12]-\w+|(bi|uni)lat\w+)\)")  # in SPSS's languages
_KIND = re.compile(r" (Pearson's r|Spearman's rho|Pearson Correlation)$")  # joined to a label
_BRACKETED = re.compile(r"\(0?[.,]\d+\)|\[0?\.\d+\]")  # a reliability, an error or a probability


def coefficients(grid: pd.DataFrame) -> pd.DataFrame:
    if (tests := grid.iloc[:, :3].map(_TESTS.fullmatch).notna().any(axis=1)).sum() == 1:
        grid = grid[~tests.cummax()]  # a block of their own
    if grid.shape[1] > 2 and (counts := grid.iloc[:, 1] == "n").sum() > 2:  # JASP puts them first
        labels = grid.iloc[:, 0].mask(counts.shift(fill_value=False), grid.iloc[:, 0].shift())
        grid = pd.concat([labels, grid.iloc[:, 1:]], axis=1)[~counts]
    return _without_tests(grid).map(_bare).astype(object)


def _bare(cell: str) -> str:
    if cell[-1:].isdigit():  # as nearly all do
        return cell
    return "-" if _BRACKETED.fullmatch(cell) else _KIND.sub("", cell)


def _without_tests(grid: pd.DataFrame) -> pd.DataFrame:
    """A row of these has no name, or one that recurs below every variable."""

    def name(row: np.ndarray) -> tuple[int, str] | None:
        place = int(np.argmax(row != ""))
        return (place, row[place]) if sort_of(row[place]) == WORD else None

    names, sorts = list(map(name, grid.to_numpy())), sorts_of(grid)
    values = (sorts != WORD) & (grid.to_numpy() != "")
    begun = np.logical_or.accumulate((values & (sorts != WHOLE)).any(axis=1))  # below the header
    counts = Counter(compress(names, valued := begun & values.any(axis=1)))
    recurring = [each is None or counts[each] >= max(len(counts) / 2, 3) for each in names]
    tests = valued & np.array(recurring, bool)
    variables = np.flatnonzero(valued & ~tests)
    return grid[~tests] if len(variables) > 2 and np.mean(np.diff(variables) > 1) >= 0.5 else grid


def typed_rows(body: pd.DataFrame) -> pd.DataFrame:
    """SPSS and SAS save means and counts too, and say in the first column what each row holds."""
    if str(body.columns[0]).upper() not in ("ROWTYPE_", "_TYPE_"):
        return body
    kinds = body.iloc[:, 0].str.strip().str.upper()
    wanted = kinds == ("CORR" if (kinds == "CORR").any() else "COV")
    return body[wanted].iloc[:, 1:] if wanted.any() else body
