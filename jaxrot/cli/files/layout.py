"""Find the title, header, labels and numbers in a grid of cells. Doubt is an error."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxrot.analysis.correlations.answers import is_identifier
from jaxrot.cli.files.columns import chosen
from jaxrot.cli.files.grid import is_number, numbers_and_words, plain_numbers, to_numbers
from jaxrot.labels import any_axis, listed
from jaxrot.names import unknown

_SAMPLED_ROWS = 200


@dataclass(frozen=True)
class Layout:
    """What the user has settled; None leaves it to the file."""

    header: bool | None = None
    labels: bool | None = None
    decimal: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # rows and columns that hold values, whatever they look like
    skip: int = 0
    columns: str | None = None
    diagonal: str | None = None


@dataclass(frozen=True)
class Table:
    values: pd.DataFrame  # NaN where a cell is blank or marked as missing
    lines: pd.Index  # where each row stood in the file
    has_header: bool
    has_labels: bool
    ignored: tuple[int, ...]  # the lines of titles and notes
    kept: frozenset[str]  # names that the user vouches for
    spaced: bool
    ragged: int | None  # a line that is short of cells, with no telling which
    origin: int  # the line before the first row
    diagonal: str | None  # what the user says of a correlation matrix's


def parse_table(grid: pd.DataFrame, layout: Layout, whole_numbers: bool) -> Table:
    """`whole_numbers`: the values may well be integers, as raw data often are."""
    spaced, grid = grid.attrs.pop("spaced"), grid.loc[grid.index > layout.skip]
    numbers, words = numbers_and_words(grid)
    if not numbers.to_numpy().any():
        raise ValueError("it holds no numbers; if it should, give --delimiter")
    head, first, last = _find_body(
        grid, numbers, words.sum(axis=1).to_numpy(), layout, whole_numbers
    )
    # Between the names and the values may stand units, or a survey's questions.
    while (
        whole_numbers and head and not spaced and _could_head(grid.iloc[head - 1], grid.iloc[head])
    ):
        head -= 1
    while whole_numbers and head is not None and first < last and not numbers.iloc[first].any():
        if words.iloc[first][numbers.mean() > 0.3].mean() < 0.3:
            break
        first += 1
    ignored = (*grid.index[:first].delete([] if head is None else head), *grid.index[last + 1 :])
    used = (grid.iloc[first if head is None else head : last + 1] != "").any(axis=0)
    body = grid.iloc[first : last + 1].loc[:, used]
    names = None if head is None else list(grid.iloc[head][used])
    # R's write.table leaves out the corner of the header.
    if names and len(names) > 1 and names[0] and not names[-1] and (body.iloc[:, -1] != "").any():
        if layout.labels is None and (is_identifier(names[0]) or not _could_label(body.iloc[:, 0])):
            raise ValueError(
                f"line {grid.index[head]} has one name too few; "
                "name the last column, or give --labels if the first one holds labels"
            )
        names = ["", *names[:-1]] if layout.labels is not False else names
    body.columns = pd.Index(names or range(1, body.shape[1] + 1))

    unmatched = set(layout.drop) - set(map(str, body.columns))
    body = body.loc[:, [str(name) not in layout.drop for name in body.columns]]
    if body.empty:
        raise ValueError("no column is left")
    body = _labels_first(body) if layout.labels is None and not layout.columns else body
    has_labels = _has_labels(body, whole_numbers) if layout.labels is None else layout.labels
    if layout.columns:
        places = chosen(list(body.columns), layout.columns)
        has_labels = has_labels and 0 not in places and body.iloc[:, 0].is_unique
        body = body.iloc[:, [0] * has_labels + places]
    labels = body.iloc[:, 0] if has_labels else pd.Series("", body.index)
    for name in unmatched - set(labels):
        raise ValueError(unknown("row or column to drop", name, [*map(str, body.columns), *labels]))
    body = body.iloc[:, int(has_labels) :].loc[~labels.isin(unmatched)]
    if body.empty or layout.decimal == "," or (cells := plain_numbers(body)) is None:
        _require_numbers(body)
        cells = to_numbers(body, layout.decimal)
    index = (
        pd.Index(labels[body.index].astype(str)) if has_labels else pd.RangeIndex(1, len(body) + 1)
    )
    values = pd.DataFrame(cells, index.rename(index.name if names else None), body.columns)
    origin = grid.index[first - 1] if head is not None else body.index[0] - 1
    kept = {*layout.keep, *([str(body.columns[0])] if layout.labels is False else [])}
    short = body.index[body.iloc[:, -1] == ""] if spaced else []
    return Table(
        values,
        body.index,
        head is not None,
        has_labels,
        ignored,
        frozenset(kept),
        spaced,
        next(iter(short), None),
        origin,
        layout.diagonal,
    )


def _could_head(row: pd.Series, below: pd.Series) -> bool:
    names = row[row != ""]
    return bool(
        names.is_unique
        and len(names) >= max((below != "").sum(), 2)
        and (row != "")[below != ""].all()
    )


def _labels_first(body: pd.DataFrame) -> pd.DataFrame:
    """They may stand in any column, if no other holds text."""
    worded = np.flatnonzero(numbers_and_words(body[:_SAMPLED_ROWS])[1].mean() > 0.5)
    if len(worded) != 1 or not body.iloc[:, worded[0]].is_unique or body.columns[0] == "":
        return body
    return body.iloc[:, np.argsort(np.arange(body.shape[1]) != worded[0], kind="stable")]


def _find_body(
    grid: pd.DataFrame,
    numbers: pd.DataFrame,
    words: np.ndarray,
    layout: Layout,
    whole_numbers: bool,
) -> tuple[int | None, int, int]:
    """The positions of the header and of the first and last rows of values."""
    filled, counts = (grid != "").sum(axis=1).to_numpy(), numbers.sum(axis=1).to_numpy()
    last = len(grid) - 1
    # A note is a phrase without numbers, or in print with one; a lone word may be a variable whose
    # cells are blank.
    while (
        last
        and filled[last] == words[last] + counts[last]
        and " " in " ".join(grid.iloc[last]).strip()
    ):
        if counts[last] and (whole_numbers or words[last] <= counts[last] + np.median(words)):
            break
        last -= 1
    if layout.header is not None and layout.skip or layout.header is False:
        return (0, 1, last) if layout.header else (None, 0, last)

    valued = np.flatnonzero(counts)
    usual_words, usual_count = np.median(words[valued]), np.median(counts[valued])
    sparse = counts[valued[0]] < usual_count / 2
    first = int(valued[np.argmax(words[valued] <= usual_words)])
    numbered = grid.iloc[first].str.cat() == "".join(map(str, range(1, int(usual_count) + 1)))
    if numbered and not whole_numbers and usual_words == 1 and filled[first] == usual_count > 1:
        return first, first + 1, last  # as SPSS and Mplus print them, without a corner
    # A title may hold a number, as in "Table 3"; then names follow it.
    if sparse and first + 1 < last and not counts[first + 1] and words[first + 1] > 1:
        first = int(valued[valued > first][0])
    while first > 1 and not counts[first - 1] and filled[first - 1] > words[first - 1]:
        first -= 1  # a row of missing values
    if (
        first > 1
        and filled[first - 1] == 1
        and grid.iat[first - 1, 0] in {*grid.iloc[first - 2]} - {""}
    ):
        first -= 1  # the empty row of a triangle

    # A header may lack its corner, but a lone cell over several columns is a title.
    needed = max(usual_count - 1, min(usual_count, 2), filled[valued].max() / 2)
    names = np.flatnonzero((counts[:first] == 0) & (filled[:first] >= needed))
    if len(names) and (counts[names[-1] + 1 : first] >= usual_count / 2).all():
        first = int(names[-1]) + 1  # the first rows of values hold more text than most
    head = first - 1 if first and filled[first - 1] >= needed else None
    if head is not None and counts[head] and words[head] <= counts[head] and layout.header is None:
        raise ValueError(
            f"line {grid.index[head]} mixes names and numbers; give --header if it is the header, "
            "or correct it"
        )
    if head is None and first < last:
        numbered = _is_numbered_header(grid.iloc[first : last + 1], whole_numbers, layout.header)
        head, first = (first, first + 1) if numbered else (None, first)
    for row in range(first if head is None else head):
        if counts[row] >= max(usual_count - 1, 2):
            raise ValueError(
                f"line {grid.index[row]} looks like values above the table; see --skip"
            )
    return head, first, last


def _is_numbered_header(rows: pd.DataFrame, whole_numbers: bool, said: bool | None) -> bool:
    """SPSS and pandas number the columns; spectra name them by wavelength."""
    if said is not None:
        return said
    rows = rows.loc[:, (rows != "").any(axis=0)]
    corner, *rest = rows.iloc[0]
    below = rows.iloc[1:, 0]
    if not corner and all(rest) and _could_label(below):
        return True
    numeric_corner = bool(is_number(rows.iloc[:1, :1]).to_numpy().all())
    cells = [cell for cell in ([corner] if numeric_corner else []) + rest if cell]
    values = pd.to_numeric(
        pd.Series(cells, dtype=str).str.replace(",", "."), errors="coerce"
    ).to_numpy()
    steps, whole = np.diff(values), all(cell.isdecimal() for cell in cells)
    if not len(steps) or not ((steps > 0).all() or (steps < 0).all()):
        return False
    counting = whole and values[0] <= 1 and (steps == 1).all()
    inner = rows.iloc[1:, 1:].stack()
    fractional = inner[inner.str.contains(r"\d")].str.contains(r"[.,]\d*[1-9]").mean() > 0.5
    if counting and (len(cells) > 9 or len(cells) > 2 and fractional):
        return True
    axis = (
        whole_numbers and len(cells) > 3 and (np.allclose(steps, steps[0], 0.1) or len(cells) > 9)
    )
    if axis or whole and fractional and steps[0] > 0:
        raise ValueError(
            f"line {rows.index[0]} may be column numbers or values; give --header or --no-header"
        )
    return False


def _could_label(column: pd.Series) -> bool:
    """Text, or different whole numbers."""
    if is_number(column.to_frame()).to_numpy().all():
        return bool(column.is_unique and column.str.isdecimal().all())
    return bool((column != "").all())


def _has_labels(body: pd.DataFrame, whole_numbers: bool) -> bool:
    first, name = body.iloc[:, :1], body.columns[0]
    words = numbers_and_words(first)[1].to_numpy()
    if words.mean() > 0.5 or name == "":
        return True
    cells = first.iloc[:, 0]
    if body.shape[1] == 1 or not (cells.str.isdecimal().all() and cells.is_unique):
        return False
    values = cells.astype(float)
    if is_identifier(name) and (not whole_numbers or len(values) > 9):
        return True
    ordered = values.is_monotonic_increasing and len(values) > 4
    odd_one_out = len(values) > 2 and not body.stack().str.fullmatch(r"-?\d+").all()
    if ordered or odd_one_out and not whole_numbers:
        raise ValueError(
            "the first column may hold row numbers or values; give --labels or --no-labels"
        )
    return False


def _require_numbers(body: pd.DataFrame) -> None:
    if body.empty:
        raise ValueError("it holds no values beside its labels; see --delimiter and --no-labels")
    wrong = numbers_and_words(body)[1].to_numpy()
    refuse_text(
        body.columns[(wrong.sum(axis=0) > (body != "").sum(axis=0) / 2) & (wrong.sum(axis=0) > 1)]
    )
    for row, column in np.argwhere(wrong)[:1]:
        name = body.columns[column]
        raise ValueError(
            f"{body.iat[row, column]!r} on line {body.index[row]}, in column {name!r}, "
            f"is not a number; correct it, or give --drop {str(name)!r}"
        )


def refuse_text(names: pd.Index) -> None:
    if len(names):
        raise ValueError(
            f"there is text in {listed(any_axis(names), range(len(names)))}; choose the "
            f"variables with --columns, or give --drop {str(names[0])!r}"
            + " and so on"
            * (len(names) > 1)
        )
