"""Read numbers and missing values from the text of cells."""

import re
from functools import partial

import numpy as np
import pandas as pd

_GAPS = {"", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "nan"}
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


def is_number(cell: str) -> bool:
    return cell.lower() not in _GAPS and any(_value(x, cell) is not None for x in (False, True))


def is_whole(cell: str) -> bool:
    """As rows and columns are numbered."""
    return cell.removesuffix(".").isdecimal()


def is_value(word: str) -> bool:
    """A number or a gap, with any stars."""
    return bool(word) and (word.lower() in _GAPS or is_number(word.rstrip("*\N{DAGGER}")))


def numbers_and_words(cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Which cells are which. The others are missing values."""
    places, texts = pd.factorize(cells.to_numpy(object).ravel())
    kinds = np.array([(is_number(text), text.lower() in _GAPS) for text in texts], bool)
    numbers, gaps = kinds.reshape(-1, 2)[places].T.reshape(2, *cells.shape)
    return numbers, ~numbers & ~gaps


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
        remedies = "correct it, or see --na, --drop, --header, --skip and --decimal"
        raise ValueError(f"{named(values.tolist().index(None))} is not a number; {remedies}")
    return values.reshape(cells.shape)
