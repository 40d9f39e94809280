"""Read numbers and missing values from the text of cells."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

GAPS = {"", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "NaN"}
GAPS |= {"NA", "N/A", "#N/A", "NAN", "NULL", "#NULL!", "<NA>"}
_TRUTH = frozendict(true="1", false="0")
_REAL = re.compile(r"[+-]?(?:(?:\d[\d.,]*|[.,]\d+)(?:e[+-]?\d+)?|inf)")
_COMPLEX = re.compile(r"\(?[+-]?[\d.]+(?:e[+-]?\d+)?[+-]{1,2}[\d.]+(?:e[+-]?\d+)?[ij]\)?")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_SWAPPED = str.maketrans(",.", ".,")


def _plain(cell: str) -> str:
    return _TRUTH.get(cell := cell.lower(), cell).replace("\N{MINUS SIGN}", "-")


def is_number(cell: str) -> bool:
    return bool(_REAL.fullmatch(plain := _plain(cell)) or _COMPLEX.fullmatch(plain))


def numbers_and_words(cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Which cells are which. The others are missing values."""
    places, texts = pd.factorize(cells.to_numpy(object).ravel())
    numbers = np.array([is_number(text) for text in texts], bool)
    words = ~numbers & np.array([text.upper() not in GAPS for text in texts], bool)
    return numbers[places].reshape(cells.shape), words[places].reshape(cells.shape)


def to_numbers(cells: pd.DataFrame, decimal: str | None) -> np.ndarray:
    """An error names the first cell that is neither a number nor missing."""
    flat = cells.to_numpy(object).ravel()
    if decimal != "," and "_" not in "".join(flat):  # Python would read 3_4 as 34
        with suppress(ValueError):
            gaps = pd.Series(flat, dtype=object).isin(GAPS)
            return np.where(gaps, "nan", flat).astype(float).reshape(cells.shape)
    places, texts = pd.factorize(flat)

    def named(text: str) -> str:
        row, column = divmod(int(np.argmax(flat == text)), cells.shape[1])
        return f"{text!r} on line {cells.index[row]}, in column '{cells.columns[column]}',"

    if decimal is None and (commas := [text for text in texts if "," in text and is_number(text)]):
        points = any("." in text and is_number(text) for text in texts)
        if points or all(map(_THOUSANDS.fullmatch, commas)):
            raise ValueError(
                f"the comma in {named(commas[0])} may mark decimals or thousands; "
                "give --decimal , or --decimal ."
            )
        decimal = ","
    values = [_value(text, decimal) for text in texts]
    if None in values:
        raise ValueError(
            f"{named(texts[values.index(None)])} is not a number; correct it, "
            "or see --drop, --header, --skip and --decimal"
        )
    return np.array(values)[places].reshape(cells.shape)


def _value(cell: str, decimal: str | None) -> complex | None:
    if cell.upper() in GAPS:
        return np.nan
    text = _plain(cell).translate(_SWAPPED) if decimal == "," else _plain(cell)
    with suppress(ValueError):
        if _REAL.fullmatch(text):
            return float(text.replace(",", "") if _THOUSANDS.fullmatch(text) else text)
        if _COMPLEX.fullmatch(text):
            return complex(text.replace("i", "j").replace("+-", "-"))
    return None
