"""Tell the header and the values from titles, units and notes. Doubt is an error."""

import numpy as np
import pandas as pd

from jaxrot.cli.files.numbers import NUMBER, SLIP, WHOLE, WORD, is_number, sort_of, sorts_of

_SAMPLED_CELLS = 30_000


class Rows:
    """A row is judged by what it holds in the columns of numbers, so that labels do not count."""

    def __init__(self, grid: pd.DataFrame, data: bool, spaced: bool) -> None:
        reach = max(30, _SAMPLED_CELLS // max(grid.shape[1], 1))
        self.grid = grid = pd.concat([grid[:reach], grid[reach:][-reach:]])
        self.data, self.spaced, self.lines, sorts = data, spaced, grid.index, sorts_of(grid)
        numbers, words = sorts >= WHOLE, np.isin(sorts, (WORD, SLIP))
        if not numbers.any():
            raise ValueError("it holds no numbers; if it should, give --delimiter")
        filled, counts, texts = (grid.to_numpy() != "").sum(1), numbers.sum(1), words.sum(1)
        labels = np.median(texts[counts > 0])
        usual = (counts > 0) & (texts <= labels)
        self.numeric = numeric = numbers[usual].sum(axis=0) > words[usual].sum(axis=0)
        self.values, self.names = values, names = numbers @ (1 * numeric), words @ (1 * numeric)

        width = max(numeric.sum() - 1, min(numeric.sum(), 2))  # a header may lack a name
        wide = filled >= (min(width, max(numeric.sum() / 2, 3)) if data and not spaced else width)
        counted = (names > 1) & (sorts != NUMBER).all(axis=1) & (not data)  # as in `M SD 1 2 3`
        self.text = filled == texts
        noted = np.array([cell.startswith(("Note.", "Note:")) for cell in grid.iloc[:, 0]])
        sentence = (filled == texts + counts) & (texts > counts + labels)
        self.prose = self.text | sentence & (noted | (not data))
        self.heading = wide & ((names > values) | self.text | counted)
        self.mistyped = (sorts[:, 1:][:, numeric[1:]] == SLIP).any(axis=1)
        # The first line of numbers, and the first with as many as most: a triangle's come later.
        self.top = self.lines[np.argmax((values > names) & (counts >= np.minimum(filled, 2)))]
        given = (grid.to_numpy()[:, numeric] != "").sum(axis=1) - names
        self.full = self.lines[np.argmax((values > names) & (given >= np.median(given[usual])))]

    def find(self, header: bool | None, at_top: bool) -> tuple[int | None, int, int]:
        """The lines of the header and of the first and last values. `at_top`: there is no title."""
        top, last = self.lines[0], self._last()
        if header is False or header and at_top:
            return (top, top + 1, last) if header else (None, top, last)
        self._refuse_other_tables(head := self._header(bool(header), last), last)
        return head, self._first(head), last

    def _last(self) -> int:
        """Above any notes. A lone word may be a variable whose cells are blank."""
        answers = self.data & (self.names >= max(self.numeric.sum(), 2))
        notes = self.lines[self.prose & (self.spaced | ~(self.mistyped | answers))]
        for line in self.lines[::-1]:
            if line not in notes or " " not in " ".join(self.grid.loc[line]).strip():
                break
        return line

    def _header(self, wanted: bool, last: int) -> int | None:
        """The last heading above the values; but in data, units or questions may follow it."""
        heads = [*self.lines[self.heading & (self.lines < self.full)]]
        if self.data and not self.spaced and heads:
            return max(heads, key=lambda line: len({*self.grid.loc[line, self.numeric]} - {""}))
        rows = self.grid.loc[self.top : last]
        numbered = wanted and not heads or _numbers_columns(rows, self.data, bool(heads))
        return max([*heads, self.top] if numbered else heads, default=None)

    def _first(self, head: int | None) -> int:
        """Below any titles or units."""
        below = self.lines > (head or 0)
        ahead = below & (self.lines < self.lines[np.argmax(below & (self.values > 0))])
        if head is None:
            return self.lines[max(np.flatnonzero(ahead & self.text), default=-1) + 1]
        units = (self.names > 0) | (self.grid.loc[:, self.numeric] == "-").all(axis=1)
        units &= self.data | (self.grid.iloc[:, 0] == "")  # or it is a variable with blank cells
        return max(self.lines[ahead & units], default=head) + 1

    def _refuse_other_tables(self, head: int | None, last: int) -> None:
        lines, names, values = self.lines, self.names, self.values
        for line in lines[
            (names > values) & ~self.mistyped & (lines >= self.full) & (lines < last)
        ]:
            if not (self.data or head and self.grid.loc[line].equals(self.grid.loc[head])):
                raise second_table(line)
        full = (values > names) & (values >= max(self.numeric.sum() - 1, 2))
        for line in lines[full & (lines < (head or 0))][:1]:
            raise ValueError(f"line {line} looks like values above the table; see --skip")


def second_table(line: int) -> ValueError:
    return ValueError(f"line {line} begins another table or block; keep only one")


def could_label(column: pd.Series) -> bool:
    """Text, or different whole numbers."""
    if all(map(is_number, column)):
        return column.is_unique and {*map(sort_of, column)} <= {WHOLE}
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
    steps, whole = np.diff(axis), NUMBER not in map(sort_of, rows.iloc[0])
    monotonic = (steps > 0).all() or (steps < 0).all()
    if len(axis) < min(rows.shape[1], 2) or not monotonic or not len(below):
        return False
    fractional = np.mean(below % 1 != 0) > (0.5 if data else 0.2)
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
