"""Split a text file or a worksheet into cells, and read numbers from cells."""

import io
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from jaxrot.cli.files.formats import MOST_CELLS, WORKBOOKS, read_sheet
from jaxrot.runtime import memory

MISSING = [
    "",
    ".",
    "-",
    "--",
    "\N{EN DASH}",
    "\N{EM DASH}",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "#null!",
    "<na>",
]
_NUMBER = r"[+-]?(?:(?:\d[\d.,]*|[.,]\d+)(?:e[+-]?\d+)?|inf)"
_COMPLEX = r"\(?[+-]?[\d.]+(?:e[+-]?\d+)?[+-]{1,2}[\d.]+(?:e[+-]?\d+)?[ij]\)?"
_unstarred = partial(re.compile(r"(?<=\d)[*\N{DAGGER}]+|_{3,}").sub, "")  # and without rules
_GAP = r"(?i:n/?an?|null)\b"
_WORD = rf'(?!{_GAP})[^\W\d][^\s"]*'
_PHRASE = re.compile(rf"^((?:\d+\. )?{_WORD}(?: {_WORD})*)(?=(?:\s+(?:[-.,\d\u2014]+|{_GAP}))+$)")
_MOST_BYTES = 500_000_000
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_SPACES, _SAMPLED_LINES = r"\s+", 40
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": _SPACES, " ": _SPACES}


def read_grid(
    path: Path, encoding: str, delimiter: str | None, sheet: str | None, printed: bool
) -> pd.DataFrame:
    """Stripped text cells without the empty rows and columns, indexed by line number.

    `printed` numbers may bear stars. `attrs["spaced"]` says that spaces separate the cells, so
    that a blank one leaves no trace.
    """
    if (size := path.stat().st_size) > _MOST_BYTES:
        raise ValueError(f"{path} is over {_MOST_BYTES // 10**6} MB; save it as .parquet or .npy")
    if path.suffix.lower() in WORKBOOKS:
        grid, delimiter = read_sheet(path, sheet), None
        grid = grid.map(_unstarred) if printed else grid
    else:
        memory.require(40 * size)
        lines = _lines(path, encoding, printed)
        delimiter = _guess(lines) if delimiter is None else _DELIMITERS.get(delimiter, delimiter)
        try:
            grid = _split(lines, delimiter)
        except pd.errors.ParserError as error:
            raise ValueError(f"{path} is not a table; is a quote left open? ({error})") from error
        grid.index = pd.RangeIndex(1, len(grid) + 1)
    filled = grid.to_numpy() != ""
    grid = grid.loc[filled.any(axis=1), filled.any(axis=0)]
    grid.attrs["spaced"] = delimiter == _SPACES
    return grid


def _lines(path: Path, encoding: str, printed: bool) -> list[str]:
    try:
        text = path.read_text("utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} is not {encoding} text; give --encoding, such as cp1252 or utf-16"
        ) from error
    text = _unstarred(text) if printed else text
    # numpy.savetxt writes its header as a comment.
    return [line.removeprefix("# ") for line in text.replace("\xa0", " ").split("\n")]


def _split(lines: list[str], delimiter: str) -> pd.DataFrame:
    spaced = delimiter == _SPACES
    lines = [line.strip() for line in lines] if spaced else lines
    if spaced and len({len(line.split()) for line in lines if line}) > 1:  # labels of several words
        lines = [_PHRASE.sub(r'"\1"', line, 1) for line in lines]
    width = 1 + max(len(line.split()) if spaced else line.count(delimiter) for line in lines)
    if width * len(lines) > MOST_CELLS:
        raise ValueError(
            f"the file spans more than {MOST_CELLS:,} cells; save it as .parquet or .npy"
        )
    grid = pd.read_csv(
        io.StringIO("\n".join(lines) + "\n"),
        sep=delimiter,
        header=None,
        names=range(width),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    cells = np.frompyfunc(str.strip, 1, 1)(grid.to_numpy(dtype=object))
    return pd.DataFrame(cells, dtype=object)


def _guess(lines: list[str]) -> str:
    """The delimiter under which the largest share of the last lines' cells are numbers."""
    sample = [line for line in lines if line.strip(" \t\r,;")][-_SAMPLED_LINES:] or [""]

    def share(delimiter: str) -> float:
        if delimiter != _SPACES and 2 * sum(delimiter in line for line in sample) < len(sample):
            return -1
        try:
            cells = _split(sample, delimiter)
        except pd.errors.ParserError:
            return -1
        numbers = is_number(cells)
        if delimiter == _SPACES:  # or "1,2,3" would pass for one number
            numbers &= _each_cell(cells, lambda each: each.str.count(",") < 2)[0]
        return float(numbers.sum().sum() / max((cells != "").sum().sum(), 1))

    # Only commas can also stand inside cells, so other delimiters go first if they give numbers.
    commas = share(",")
    for delimiter in ("\t", ";"):
        if share(delimiter) >= max(commas - 0.25, 1e-9):
            # Some tabs may have been typed as spaces.
            even = len({len(line.split()) for line in sample[1:]}) == 1
            ragged = len({line.count("\t") for line in sample[1:]}) > 1
            return _SPACES if delimiter == "\t" and even and ragged else delimiter
    by_commas = commas >= max(share(_SPACES) - 0.25, 1e-9) and not _spaced_decimals(sample)
    return "," if by_commas else _SPACES


def _spaced_decimals(sample: list[str]) -> bool:
    """As in `0,83 -0,39`."""
    return bool(pd.Series(sample).str.contains(r"\d +-?\d*,\d").mean() > 0.5)


def _cells(grid: pd.DataFrame) -> np.ndarray:
    return grid.to_numpy(dtype=object).ravel()


def _forms(cells: np.ndarray) -> tuple[np.ndarray, pd.Series]:
    """The cells' distinct texts with every digit as 0, and which of them each cell has.

    Millions of numbers have a few dozen forms, and only these need looking at.
    """
    # The cells are joined by a byte that UTF-8 never holds.
    joined = "\udcff".join(cells).encode(errors="surrogateescape").translate(_ZEROS)
    places, forms = pd.factorize(np.array(joined.split(b"\xff")[: len(cells)], object))
    return places, pd.Series([each.decode() for each in forms], dtype=str)


def _each_cell(grid: pd.DataFrame, *tests: Callable[[pd.Series], pd.Series]) -> list[pd.DataFrame]:
    """For tests that tell no digit from another."""
    places, forms = _forms(_cells(grid))
    passed = (test(forms).to_numpy(dtype=bool)[places].reshape(grid.shape) for test in tests)
    return [pd.DataFrame(each, grid.index, grid.columns) for each in passed]


def _plain(cells: pd.Series) -> pd.Series:
    return cells.str.lower().str.replace("\N{MINUS SIGN}", "-").replace({"true": "1", "false": "0"})


def _is_number(cells: pd.Series) -> pd.Series:
    return _plain(cells).str.fullmatch(f"{_NUMBER}|{_COMPLEX}")


def _is_missing(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(MISSING)


def is_number(grid: pd.DataFrame) -> pd.DataFrame:
    return _each_cell(grid, _is_number)[0]


def numbers_and_words(grid: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Which cells are which. The others are missing values."""
    numbers, missing = _each_cell(grid, _is_number, _is_missing)
    return numbers, ~numbers & ~missing


def plain_numbers(grid: pd.DataFrame) -> np.ndarray | None:
    """Quickly, if all cells are missing or written as Python writes numbers."""
    places, forms = _forms(cells := _cells(grid))
    missing = _is_missing(forms)
    if not (missing | forms.str.fullmatch(r"[+-]?(?:0+\.?0*|\.0+)(?:[eE][+-]?0+)?")).all():
        return None
    return np.where(missing.to_numpy()[places], "nan", cells).astype(float).reshape(grid.shape)


def to_numbers(grid: pd.DataFrame, decimal: str | None) -> np.ndarray:
    """Every cell must be a number or missing."""
    cells = _plain(pd.Series(_cells(grid), dtype=str))
    cells = cells.mask(cells.isin(MISSING), "nan")

    def describe(where: pd.Series) -> str:
        row, column = divmod(int(where.to_numpy().argmax()), grid.shape[1])
        return f"{grid.iat[row, column]!r} on line {grid.index[row]}"

    commas, points = (cells.str.contains(mark, regex=False) for mark in ",.")
    if decimal is None and commas.any():
        if points.any() or cells[commas].str.fullmatch(r"-?[1-9]\d{0,2}(?:,\d{3})+").all():
            raise ValueError(
                f"the comma in {describe(commas)} may mark decimals or thousands; "
                "give --decimal , or --decimal ."
            )
        decimal = ","
    if decimal is not None:
        grouping, grouped = (".", points) if decimal == "," else (",", commas)
        pattern = rf"-?[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+(?:[{decimal}]\d*)?"
        stray = grouped & ~cells.str.fullmatch(pattern)
        if stray.any():
            raise ValueError(f"{describe(stray)} is no number with {decimal!r} as decimal mark")
        cells = cells.str.replace(grouping, "").str.replace(",", ".")
    broken = (cells.str.count(r"\.") > 1) & ~cells.str.fullmatch(_COMPLEX)
    if broken.any():
        raise ValueError(f"{describe(broken)} is not a number; see --decimal and --delimiter")
    if cells.str.contains(r"[ij]\)?$").any():
        cells = cells.str.replace(r"i(\)?)$", r"j\1", regex=True).str.replace("+-", "-")
        return np.array([complex(cell) for cell in cells]).reshape(grid.shape)
    return cells.to_numpy(dtype=object).astype(float).reshape(grid.shape)
