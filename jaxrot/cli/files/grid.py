"""Split a text file into cells."""

import csv
import io
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxrot.cli.files.formats import require_few_cells
from jaxrot.cli.files.numbers import GAPS, is_number
from jaxrot.runtime import memory

_SPACES = r"\s+"
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": _SPACES, " ": _SPACES}
_MOST_BYTES, _SAMPLED_LINES = 500_000_000, 40
_GAP = r"(?i:n/?an?|null)\b"
_WORD = rf'(?!{_GAP})[^\W\d][^\s"]*'
# A label of several words, followed by nothing but values.
_PHRASE = re.compile(
    rf"^((?:\d+\. )?{_WORD}(?: {_WORD})*)(?=(?:\s+(?:[-.,*\d\u2013\u2014\u2212]+|{_GAP}))+$)"
)
_RULE = re.compile(r"[ \t+|:]*[-_=]{3}[-_= \t+|:]*")
_SPACED_DECIMALS = re.compile(r"\d +-?\d*,\d")  # as in `0,83 -0,39`


class Text(NamedTuple):
    lines: list[str]
    delimiter: str
    width: int

    @property
    def spaced(self) -> bool:
        return self.delimiter == _SPACES

    def cells(self, most_lines: int | None = None) -> pd.DataFrame:
        """Stripped, and indexed by line."""
        cells = self._parse(0, most_lines, dtype=object, na_filter=False)
        stripped = np.frompyfunc(str.strip, 1, 1)(cells.to_numpy())
        return pd.DataFrame(stripped, cells.index, dtype=object)

    def in_bulk(self, start: int, used: pd.Index, worded: pd.Index) -> pd.DataFrame:
        """From line `start` on, as numbers but for the words and the first column.

        It is twenty times as quick as `cells`, and refuses anything irregular.
        """
        plain, texts = (
            [each for each in range(self.width) if each not in worded],
            worded.union(used[:1]),
        )
        kinds = dict.fromkeys(plain, float) | dict.fromkeys(texts, object)
        body = self._parse(start - 1, None, dtype=kinds, na_values=dict.fromkeys(plain, GAPS))
        found, counted = body.notna(), used[1:].difference(worded)
        short = self.spaced and (not found[used[-1]].all() or used[-1] in worded)
        if short or found.drop(columns=used).any(axis=None) or not found[counted].any(axis=1).all():
            raise ValueError("an irregular table")
        body[texts] = body[texts].map(str.strip, na_action="ignore")
        return body[used]

    def require_even_rows(self) -> None:
        """A row of numbers with a cell too few or too many is a slip."""
        counts = np.array([line.count(self.delimiter) for line in self.lines])
        even = counts == (usual := np.bincount(counts).argmax())
        omits_blanks = even.mean() < 0.95  # as some programs do at the ends of rows
        for row in np.flatnonzero(~even & (np.cumsum(even) > 0)):
            line = self.lines[row].rstrip(self.delimiter + " ")
            odd = line.count(self.delimiter) > usual or counts[row] < usual and not omits_blanks
            if odd and '"' not in line and self._is_row(line):
                raise ValueError(f"line {row + 1} has {counts[row] + 1} cells, not {usual + 1}")

    def _is_row(self, line: str) -> bool:
        cells = line.split(None if self.spaced else self.delimiter)
        return sum(is_number(cell.strip()) for cell in cells) > max(self.width / 3, 1)

    def _parse(self, skipped: int, count: int | None, **options: Any) -> pd.DataFrame:
        options |= {"keep_default_na": False, "skip_blank_lines": False, "skipinitialspace": True}
        source = io.BytesIO("\n".join([*self.lines[:count], ""]).encode())
        try:
            cells = pd.read_csv(
                source, sep=self.delimiter, names=range(self.width), skiprows=skipped, **options
            )
        except pd.errors.ParserError as error:
            raise ValueError(f"it is not a table; is a quote left open? ({error})") from error
        if count is None and skipped + len(cells) < len(self.lines):
            for cell in cells.select_dtypes(object).to_numpy().ravel():
                if any(map(self._is_row, str(cell).split("\n")[1:])):
                    raise ValueError(f"the quote before {cell[:20]!r} takes in rows; close it")
        return cells.set_axis(pd.RangeIndex(len(cells)) + skipped + 1)


def read_text(path: Path, encoding: str, delimiter: str | None) -> Text:
    if (size := path.stat().st_size) > _MOST_BYTES:
        raise ValueError(f"{path} is over {_MOST_BYTES // 10**6} MB; save it as .parquet or .npy")
    memory.require(40 * size)
    try:
        text = path.read_text("utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding)
    except (UnicodeError, LookupError) as error:
        remedy = "give --encoding, such as cp1252 or utf-16"
        raise ValueError(f"{path} is not {encoding} text; {remedy}") from error
    # numpy.savetxt writes its header as a comment.
    lines = [line.removeprefix("# ") for line in text.replace("\xa0", " ").rstrip("\n").split("\n")]
    lines = ["" if _RULE.fullmatch(line) else line for line in lines]
    delimiter = _guess(lines) if delimiter is None else _DELIMITERS.get(delimiter, delimiter)
    if delimiter == _SPACES:
        lines = [line.replace("|", " ").strip() for line in lines]
        widths = {len(line.split()) for line in lines}
        if len(widths - {0}) > 1:
            lines = [_PHRASE.sub(r'"\1"', line, 1) for line in lines]
    else:
        widths = {line.count(delimiter) for line in lines}
    require_few_cells(path, len(lines), width := 1 + max(widths))
    return Text(lines, delimiter, width)


def _guess(lines: list[str]) -> str:
    """The delimiter that makes most numbers of the later lines, or else spaces."""
    filled = [line for line in lines if line.strip(" \t,;")]
    step = max(len(filled) // (2 * _SAMPLED_LINES), 1)
    sample = [line[:2000] for line in filled[::step][-_SAMPLED_LINES:]]

    def numbers(delimiter: str) -> int:
        if 2 * sum(delimiter in line for line in sample) < len(sample):
            return 0
        rows = (next(csv.reader([line], delimiter=delimiter)) for line in sample)
        return sum(is_number(cell.strip(" *")) for row in rows for cell in row)

    best = max("\t;,", key=numbers)
    # Some tabs may have been typed as spaces, and commas may mark decimals.
    uneven_tabs = len({line.count("\t") for line in sample[1:]}) > 1
    typed = best == "\t" and uneven_tabs and len({len(line.split()) for line in sample[1:]}) == 1
    decimals = 2 * sum(bool(_SPACED_DECIMALS.search(line)) for line in sample) > len(sample)
    return _SPACES if typed or best == "," and decimals or not numbers(best) else best
