"""Split a text file into cells."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from jaxrot.cli.files.formats import require_few_cells
from jaxrot.cli.files.numbers import is_number
from jaxrot.runtime import memory

SPACES = r"\s+"
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": SPACES, " ": SPACES}
_MOST_BYTES, _SAMPLED_LINES = 500_000_000, 40
_GAP = r"(?i:n/?an?|null)\b"
_WORD = rf'(?!{_GAP})[^\W\d][^\s"]*'
# A label of several words, followed by nothing but values.
_PHRASE = re.compile(rf"^((?:\d+\. )?{_WORD}(?: {_WORD})*)(?=(?:\s+(?:[-.,*\d\u2014]+|{_GAP}))+$)")
_SPACED_DECIMALS = re.compile(r"\d +-?\d*,\d")  # as in `0,83 -0,39`


def read_text(path: Path, encoding: str, delimiter: str | None) -> tuple[pd.DataFrame, str]:
    """The stripped cells, indexed by line, and what separated them."""
    if (size := path.stat().st_size) > _MOST_BYTES:
        raise ValueError(f"{path} is over {_MOST_BYTES // 10**6} MB; save it as .parquet or .npy")
    memory.require(40 * size)
    try:
        text = path.read_text("utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding)
    except (UnicodeError, LookupError) as error:
        remedy = "give --encoding, such as cp1252 or utf-16"
        raise ValueError(f"{path} is not {encoding} text; {remedy}") from error
    # numpy.savetxt writes its header as a comment.
    lines = [line.removeprefix("# ") for line in text.replace("\xa0", " ").split("\n")]
    delimiter = _guess(lines) if delimiter is None else _DELIMITERS.get(delimiter, delimiter)
    if delimiter == SPACES:
        lines, widths = [line.strip() for line in lines], {len(line.split()) for line in lines}
        if len(widths - {0}) > 1:
            lines = [_PHRASE.sub(r'"\1"', line, 1) for line in lines]
    else:
        widths = {line.count(delimiter) for line in lines}
    require_few_cells(path, len(lines), width := 1 + max(widths))
    try:
        cells = pd.read_csv(
            io.StringIO("\n".join(lines) + "\n"),
            sep=delimiter,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise ValueError(f"{path} is not a table; is a quote left open? ({error})") from error
    stripped = np.frompyfunc(str.strip, 1, 1)(cells.to_numpy())
    return pd.DataFrame(stripped, pd.RangeIndex(1, len(cells) + 1), dtype=object), delimiter


def _guess(lines: list[str]) -> str:
    """The delimiter that makes most numbers of the last lines, or else spaces."""
    sample = [line[:2000] for line in lines if line.strip(" \t,;")][-_SAMPLED_LINES:]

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
    return SPACES if typed or best == "," and decimals or not numbers(best) else best
