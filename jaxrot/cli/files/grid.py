"""Split a text file into cells."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from jaxrot.cli.files.formats import require_few_cells
from jaxrot.cli.files.numbers import is_number
from jaxrot.cli.files.printed import undecorated, unmarked, without_comments
from jaxrot.cli.files.spacing import split_at_spaces
from jaxrot.runtime import memory

_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}
_MOST_BYTES, _SAMPLED_LINES = 500_000_000, 40
_SPACED_DECIMALS = re.compile(r"(?<![.\d])\d+ +-?\d*,\d")  # as in `0,83 -0,39`


def read_lines(
    path: Path, encoding: str | None, delimiter: str | None, data: bool
) -> tuple[list[str], str]:
    """With their delimiter."""
    if (size := path.stat().st_size) > _MOST_BYTES:
        raise ValueError(f"it is over {_MOST_BYTES // 10**6} MB; save it as .parquet or .npy")
    memory.require(40 * size)
    try:
        text = (raw := path.read_bytes()).decode(encoding or json.detect_encoding(raw))
    except (UnicodeError, LookupError) as error:
        advice = "give --encoding, such as cp1252 for Excel on Windows"
        raise ValueError(f"it is not {encoding or 'Unicode'} text; {advice}") from error
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")
    lines = undecorated(text.replace("\xa0", " ").split("\n"))
    lines = lines if data else list(map(unmarked, lines))
    lines = lines if delimiter else _untabbed(lines, data)
    delimiter = _DELIMITERS.get(delimiter, delimiter) if delimiter else _guess(lines)
    require_few_cells(len(lines), max(widths(lines[:: len(lines) // 100 + 1], delimiter)))
    return without_comments(lines, delimiter), delimiter


def _untabbed(lines: list[str], data: bool) -> list[str]:
    """Without the tabs that a typist repeats to line up the columns."""
    tabbed = [line for line in lines[: _SAMPLED_LINES if data else None] if "\t" in line.strip()]
    uneven = not data and len(widths(tabbed, "\t")) > 1
    if uneven and len({len(re.split("\t+", line.rstrip())) for line in tabbed}) == 1:
        return [re.sub("\t+", "\t", line) for line in lines]
    leads = [lead[0] for line in tabbed if (lead := re.match(r"[^\t]*\t+", line))]
    if len({lead.count("\t") for lead in leads}) > 1 and leads[0].count("\t") > 1:
        for size in 8, 4:  # values must begin below the first name, and never before it
            first, *others = (len(lead.expandtabs(size)) for lead in leads)
            if first == min(others):
                return [line.expandtabs(size) for line in lines]
    return lines


def widths(lines: list[str], delimiter: str) -> set[int]:
    """How many cells they have, if none is quoted."""
    return {len(x.split()) if delimiter == " " else 1 + x.count(delimiter) for x in lines}


def cells(lines: list[str], delimiter: str, data: bool) -> pd.DataFrame:
    """Stripped, and indexed by line."""
    rows = split_at_spaces(lines, data) if delimiter == " " else _split(lines, delimiter)
    require_few_cells(len(rows), width := max(map(len, rows)))
    if delimiter != " ":
        _refuse_slips(rows, delimiter, data, len(rows) < len(lines))
    padded = np.array([row + [""] * (width - len(row)) for row in rows], object)
    return pd.DataFrame(padded, range(1, len(rows) + 1), dtype=object)


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    try:
        rows = csv.reader((f"{x}\n" for x in lines), delimiter=delimiter, skipinitialspace=True)
        return [list(map(str.strip, row)) for row in rows]
    except (csv.Error, TypeError) as error:
        raise ValueError(f"it is not a table; is a quote left open? ({error})") from error


def _guess(lines: list[str]) -> str:
    """The delimiter that makes most numbers of the later lines, or else spaces."""
    filled = [line for line in lines if line.strip(" \t,;")]
    step = max(len(filled) // (2 * _SAMPLED_LINES), 1)
    sample = [line[:2000] for line in filled[::step][-_SAMPLED_LINES:]]

    def numbers(mark: str) -> int:
        texts = (cell for line in sample for cell in _split([line], mark)[0])
        common = 2 * sum(mark in line for line in sample) >= len(sample)
        return common and sum(map(is_number, texts))

    best = max("\t;,&|", key=numbers)
    # Some tabs may have been typed as spaces, and commas may mark decimals.
    uneven_tabs = len({line.count("\t") for line in sample[1:]}) > 1
    typed = best == "\t" and uneven_tabs and len({len(line.split()) for line in sample[1:]}) == 1
    typed |= best == "|" and any(re.search(r"\.\d+ +-?\d*\.\d", line) for line in sample)
    decimals = 2 * sum(bool(_SPACED_DECIMALS.search(line)) for line in sample) > len(sample)
    return " " if typed or best == "," and decimals or not numbers(best) else best


def _refuse_slips(rows: list[list[str]], delimiter: str, even: bool, quoted: bool) -> None:
    """A row of numbers with a cell too few or too many, or inside another's quotes."""
    counts = np.array(list(map(len, rows)))
    usual = np.bincount(counts, counts > 0).argmax()

    def is_row(texts: list[str]) -> bool:
        return sum(map(is_number, texts)) > max(usual / 3, 1)

    for cell in (cell for row in rows for cell in row if "\n" in cell) if quoted else ():
        if any(is_row(line.split(delimiter)) for line in cell.split("\n")[1:]):
            raise ValueError(f"the quote before {cell[:20]!r} takes in rows; close it")
    regular = counts == usual
    strict = regular.sum() >= 0.95 * np.count_nonzero(counts)  # some programs omit the last blanks
    for place in np.flatnonzero(even & ~regular & (np.cumsum(regular) > 0)):
        row = rows[place]
        if (any(row[usual:]) or len(row) < usual and strict) and is_row(row):
            raise ValueError(f"line {place + 1} has {len(row)} cells, not {usual}")
