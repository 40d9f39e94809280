"""Tell the header and the values from titles, units and notes. Doubt is an error."""

import re

import numpy as np
import pandas as pd

from jaxrot.cli.files.numbers import is_number, is_whole, numbers_and_words

_SAMPLED_CELLS = 30_000
_NUMERAL = re.compile(r"[-(\u2212]? ?[.,]?\d")


def find_rows(
    grid: pd.DataFrame, header: bool | None, at_top: bool, data: bool, spaced: bool
) -> tuple[int | None, int, int]:
    """The lines of the header and of the first and last values. `at_top`: there is no title.

    A row is judged by what it holds in the columns of numbers, so labels and comments do not count.
    """
    end = max(30, _SAMPLED_CELLS // max(grid.shape[1], 1))
    grid = pd.concat([grid[:end], grid[end:][-end:]])
    numbers, words = numbers_and_words(grid)
    if not numbers.any():
        raise ValueError("it holds no numbers; if it should, give --delimiter")
    filled, counts, texts = (grid != "").sum(axis=1).to_numpy(), numbers.sum(1), words.sum(1)
    usual_text, lines = np.median(texts[counts > 0]), grid.index
    usual = (counts > 0) & (texts <= usual_text)
    numeric = numbers[usual].sum(axis=0) > words[usual].sum(axis=0)
    values, names = numbers[:, numeric].sum(axis=1), words[:, numeric].sum(axis=1)

    # A lone word below the table may be a variable whose cells are blank.
    prose = (filled == texts + counts) & (
        (counts == 0) | (not data) & (texts > counts + usual_text)
    )
    # Nor is a row a note if it has answers in words, or numbers that are mistyped.
    garbled = (
        grid.iloc[:, 1:].loc[:, numeric[1:]].map(_NUMERAL.match).notna().any(axis=1).to_numpy()
    )
    shaped = (not spaced) & (garbled | data & (names >= max(numeric.sum(), 2)))
    last = len(grid) - 1
    while last and prose[last] and not shaped[last] and " " in " ".join(grid.iloc[last]).strip():
        last -= 1
    if header is False or header and at_top:
        return (lines[0], lines[0] + 1, lines[last]) if header else (None, lines[0], lines[last])

    full = int(np.argmax((values >= np.median(values[usual])) & (values > names)))
    width = max(numeric.sum() - 1, min(numeric.sum(), 2))  # a header may lack a name
    wide = filled >= (min(width, max(numeric.sum() / 2, 3)) if data and not spaced else width)
    heading = wide & ((names > values) | (counts == 0) & prose)
    if not data:  # as in `M SD 1 2 3`
        heading |= (
            wide & (names > 1) & grid.map(lambda cell: "." not in cell).all(axis=1).to_numpy()
        )
    heads = np.flatnonzero(heading[:full])
    head = int(heads[-1]) if len(heads) else None
    if data and not spaced and len(heads):  # below the names may stand units, or questions
        head = max(heads.tolist(), key=lambda row: len({*grid.iloc[row][numeric]} - {""}))
    top = int(np.argmax((counts >= np.minimum(filled, 2)) & (values > names)))
    if head is None and header or _numbers_columns(grid[top : last + 1], data, head is not None):
        head = top if head is None or top > head else head
    first = 0 if head is None else head + 1
    again = (heading & (names > 1 - spaced) | (names > 0) & (values == 0)) & ~garbled & (not data)
    again &= head is None or (grid != grid.iloc[head]).any(axis=1).to_numpy()
    for row in full + np.flatnonzero(again[full:last])[:1]:
        raise second_table(lines[row])
    for row in np.flatnonzero(((values >= max(width, 2)) & (values > names))[: head or 0])[:1]:
        raise ValueError(f"line {lines[row]} looks like values above the table; see --skip")

    units = (names > 0) | (grid.loc[:, numeric] == "-").all(axis=1).to_numpy()
    above = units & (values == 0) if head is not None else prose & (counts == 0)
    if head is not None and not data:  # a labelled row may be a variable whose cells are blank
        above &= (grid.iloc[:, 0] == "").to_numpy()
    ahead = np.flatnonzero(above[first:] & (values[first:].cumsum() == 0) & values[first:].any())
    first += int(ahead[-1]) + 1 if len(ahead) else 0
    start = lines[first - 1] + 1 if head is not None else lines[first]
    return None if head is None else lines[head], start, lines[last]


def repeated_headers(body: pd.DataFrame, header: pd.Series, data: bool) -> pd.Index:
    """The lines at which the table goes on, from another file or on another page."""
    if data and all(map(is_number, filter(None, header))):  # then a row may well equal it
        return body.index[:0]
    place = 1 % len(header)  # one column rules out nearly every row
    alike = body[body.iloc[:, place] == header.iloc[place]]
    lines = alike.index[(alike == header).all(axis=1)]
    if data:
        for line in lines[~(lines - 1).isin(body.index)][:1]:  # after an empty line
            raise second_table(line)
    elif len(lines):
        labels = body.iloc[:, 0].drop(lines)
        if not (all(header) and labels.is_unique and could_label(labels)):
            raise second_table(lines[0])
    return lines


def second_table(line: int) -> ValueError:
    return ValueError(f"line {line} begins another table or block; keep only one")


def could_label(column: pd.Series) -> bool:
    """Text, or different whole numbers."""
    if all(map(is_number, column)):
        return column.is_unique and all(map(is_whole, column))
    return all(column)


def _numbers_columns(rows: pd.DataFrame, data: bool, headed: bool) -> bool:
    """Whether the first row does: SPSS and pandas number them, and spectra go by wavelength."""
    if len(rows) < 2 or headed and data:
        return False
    rows = rows.loc[:, (rows != "").any(axis=0)]
    corner, *rest = rows.iloc[0]
    if not headed and not corner and all(rest) and could_label(rows.iloc[1:, 0]):
        return True
    axis, below = _numbers(rows.iloc[:1]), _numbers(rows.iloc[1:30, -max(len(rest), 1) :])
    steps, whole = (
        np.diff(axis),
        all(map(is_whole, filter(is_number, rows.iloc[0]))),
    )
    monotonic = (steps > 0).all() or (steps < 0).all()
    if len(axis) < min(rows.shape[1], 2) or not monotonic or not len(below):
        return False
    fractional = np.mean(below % 1 != 0) > 0.5
    counting = whole and axis[0] <= 1 and (steps == 1).all()
    unlike_values = len(axis) > 2 or not data and rest and (axis[0] or not rest[-1])
    if counting and (len(axis) > 9 or fractional and unlike_values):
        return True
    regular = data and (len(axis) > 9 or len(axis) > 3 and np.allclose(steps, steps[0], 0.1))
    answers = data and len(rows) > 20 and len(axis) > 2 and not (below % 1).any()
    unlike = whole and fractional or answers and (axis[-1] > below.max() or not whole)
    if not headed and (regular or unlike and (steps > 0).all()):
        doubt = f"line {rows.index[0]} may be column numbers or values"
        raise ValueError(f"{doubt}; give --header or --no-header")
    return False


def _numbers(cells: pd.DataFrame) -> np.ndarray:
    texts = pd.Series(cells.to_numpy().ravel(), dtype=str).str.replace(",", ".")
    return pd.to_numeric(texts, errors="coerce").dropna().to_numpy(float)
