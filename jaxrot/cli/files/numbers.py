"""Read numbers and missing values from the text of cells."""

import re
from functools import lru_cache, partial

import numpy as np
import pandas as pd

# A slip begins as a number does, but is none. Whole numbers are those that can count rows.
GAP, WORD, SLIP, WHOLE, NUMBER = range(5)

_NUMERAL = re.compile(r"[(<[]?[-\N{MINUS SIGN}]? ?[.,]?\d(?!\d*[.)]? ?[^\W\d]{2})")  # not `1. Mood`
_GAPS = {"", ".", "?", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "nan"}
_GAPS |= {"na", "n/a", "#n/a", "null", "#null!", "<na>"}
_WORDS = dict.fromkeys(_GAPS, np.nan) | {"true": 1.0, "false": 0.0}
_COMPLEX = re.compile(r"\(?[+-]?[\d.]+(?:e[+-]?\d+)?[+-]{1,2}[\d.]+(?:e[+-]?\d+)?[ij]\)?")
_MINUS = re.compile(r"--(?=[.\d])|[-\N{MINUS SIGN}\N{EN DASH}\N{HYPHEN}] ?")
_FORTRAN = re.compile(r"(?<=\d)d(?=[-+]\d)")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")


def _value(swapped: bool, cell: str) -> complex | None:
    """NaN for a gap, and None for text. If `swapped`, commas mark decimals and points thousands."""
    text = cell.replace(".", "'").replace(",", ".").replace("'", ",") if swapped else cell
    try:
        return None if "_" in text else float(text)  # Python would read 3_4 as 34
    except ValueError:
        text = _MINUS.sub("-", _FORTRAN.sub("e", text.lower()))
    try:
        if _COMPLEX.fullmatch(text):
            return complex(text.replace("i", "j").replace("+-", "-"))
        return float(text.replace(",", "") if _THOUSANDS.fullmatch(text) else text)
    except ValueError:
        return _WORDS.get(cell.lower())


@lru_cache(maxsize=2**16)
def sort_of(cell: str) -> int:
    """All that is known of a cell until the table has been found."""
    if cell.lower() in _GAPS:
        return GAP
    if _value(False, cell) is None and _value(True, cell) is None:
        return SLIP if _NUMERAL.match(cell) else WORD
    return WHOLE if cell.removesuffix(".").isdecimal() else NUMBER


def sorts_of(cells: pd.DataFrame) -> np.ndarray:
    places, texts = pd.factorize(cells.to_numpy(object).ravel())
    return np.array(list(map(sort_of, texts)), int)[places].reshape(cells.shape)


def is_number(cell: str) -> bool:
    return sort_of(cell) >= WHOLE


def is_value(cell: str) -> bool:
    return sort_of(cell) not in (WORD, SLIP)


def could_head(cells: list[str]) -> bool:
    """Words, or whole numbers that rise by equal steps."""
    steps = {*np.diff([float(cell) for cell in cells if sort_of(cell) == WHOLE])}
    return NUMBER not in map(sort_of, cells) and len(steps) < 2 and min(steps, default=1) > 0


def to_numbers(cells: pd.DataFrame, decimal: str | None) -> np.ndarray:
    """An error names the first cell that is neither a number nor missing."""
    flat = cells.to_numpy(object).ravel().tolist()

    def named(place: int) -> str:
        row, column = divmod(place, cells.shape[1])
        return f"{flat[place]!r} on line {cells.index[row]}, in column '{cells.columns[column]}',"

    if not decimal and (comma := next((x for x in flat if "," in x and is_number(x)), None)):
        point = next((text for text in flat if "." in text and is_number(text)), None)
        if point or all(_THOUSANDS.fullmatch(text) for text in flat if "," in text):
            doubt = f"and {named(flat.index(point))} a point" if point else "perhaps for thousands"
            remedies = "correct that, or give --decimal , or --decimal ."
            raise ValueError(f"{named(flat.index(comma))} has a comma, {doubt}; {remedies}")
        decimal = ","
    values = np.array(list(map(partial(_value, decimal == ","), flat)))
    if values.dtype == object:
        remedies = "correct it, or see --drop, --header, --skip, --decimal and, for data, --na"
        raise ValueError(f"{named(values.tolist().index(None))} is not a number; {remedies}")
    return values.reshape(cells.shape)
