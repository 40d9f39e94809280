"""What a table may hold beside answers: codes for missing values, and identifiers."""

import re
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from jaxrot.labels import Axis, Labels, listed
from jaxrot.names import unknown

_IDENTIFIER = re.compile(
    r"(.*[ _.])?id|(?-i:.*[a-z]I[Dd])"
    r"|(case|subject|participant|respondent|person|row|item|variable|var|obs)"
    r"[ _.]?(id|no\.?|nr\.?|number)?|no\.?|nr\.?|#|index|unnamed: 0|\.\.\.1",
    re.IGNORECASE,
)
_SHORT_CODES = np.array([7, 8, 9, -1, -7, -8, -9])
_REPEATED = [int(digit * length) for digit in "6789" for length in range(2, 8)]
_NINES = [10**length - below for length in range(2, 8) for below in (2, 3)]  # 98, 97, 998, ...
_LONG_CODES = np.outer([1, -1], [*_REPEATED, *_NINES, 99.9, 99.99, 999.9, 999.99]).ravel()
_CODES = np.concatenate([_SHORT_CODES, _LONG_CODES])
_MOST_CATEGORIES = 11

Codes = float | Iterable[float] | Mapping[Any, float | Iterable[float]]


def is_identifier(name: object) -> bool:
    return _IDENTIFIER.fullmatch(str(name)) is not None


def identifiers(values: np.ndarray, names: Iterable[object]) -> list[int]:
    """The columns that count upwards in whole numbers, or that have such a name and vary."""
    values = values.real
    whole = (values[:10] % 1 == 0) | np.isnan(values[:10])

    def counts(column: np.ndarray) -> bool:
        return bool((np.diff(column) > 0).all() and (column % 1 == 0).all())

    many = min(len(values) / 2, _MOST_CATEGORIES)
    rising = (np.diff(values[:10], axis=0) > 0).all(axis=0) & whole.all(axis=0)
    rising &= len(values) > (9 if whole.all() else 4)
    return [
        place
        for place, name in enumerate(names)
        if rising[place] and counts(values[:, place])
        or is_identifier(name) and len(np.unique(values[:, place])) > many
    ]  # fmt: skip


def refuse_identifiers(values: np.ndarray, labels: Labels) -> None:
    if labels.columns is None or values.ndim != 2:
        return
    if found := identifiers(values, labels.columns.names):
        raise ValueError(
            f"column {listed(labels.columns, found[:1])} looks like an identifier; drop it or make "
            "it the index. If it is a variable, give the data as an array"
        )


class Declared(NamedTuple):
    """The codes of each column, in the order of a fit's variables."""

    columns: tuple[np.ndarray, ...]


NO_CODES = Declared(())


def of_some(codes: Declared | None, kept: np.ndarray) -> Declared | None:
    return codes and Declared(tuple(compress(codes.columns, kept)))


def may_hold_codes(codes: Declared | None) -> bool:
    """Unless it was declared that there are none."""
    return codes is None or any(map(len, codes.columns))


def by_column(codes: Any, variables: Axis | None, count: int) -> Declared | None:
    """A mapping names the columns, or else numbers them from 0."""
    if codes is None or isinstance(codes, Declared):
        return codes
    if not isinstance(codes, Mapping):
        return Declared((_numbers(codes),) * count)
    names = range(count) if variables is None else variables.names.tolist()
    for name in codes.keys() - set(names):
        raise ValueError(unknown("column in na_values", name, map(str, names)))
    return Declared(tuple(_numbers(codes.get(name, ())) for name in names))


def decoded(values: np.ndarray, codes: Any, variables: Axis | None, stride: int = 1) -> np.ndarray:
    """With NaN for the declared codes. Others, in every `stride`th row, are refused, unless it was
    declared that there are none.
    """
    if (declared := by_column(codes, variables, values.shape[-1])) is not None:
        if not may_hold_codes(declared):
            return values
        if all(each is declared.columns[0] for each in declared.columns):
            coded = np.isin(values, declared.columns[0])
        else:
            columns = zip(np.moveaxis(values, -1, 0), declared.columns, strict=True)
            coded = np.stack([np.isin(*each) for each in columns], axis=-1)
        values = np.where(coded, np.nan, values) if coded.any() else values
    _refuse_codes(values[..., ::stride, :], variables)
    return values


def _numbers(codes: Any) -> np.ndarray:
    numbers = np.array(list(codes) if isinstance(codes, Iterable) else [codes])
    if numbers.dtype.kind not in "iuf":
        raise TypeError(f"na_values must be numbers, not {codes!r}; replace any text by NaN")
    return np.concatenate([numbers, numbers.astype(np.float32)])  # as data may have been stored


def _refuse_codes(values: np.ndarray, variables: Axis | None) -> None:
    """A usual code that stands far from all other values of its column is no answer."""
    if np.iscomplexobj(values) or not values.size:
        return
    values = values.reshape(-1, values.shape[-1])
    suspects = np.flatnonzero(np.isin(extremes(values), _CODES).any(axis=0))
    found = {place: _stray_codes(values[:, place]) for place in suspects}
    found = {place: codes for place, codes in found.items() if len(codes)}
    # A single digit could be a rare count, unless no column has anything between it and the rest.
    for codes in found.values():
        for code in codes:
            places = [place for place, others in found.items() if code in others]
            if _is_in_a_tail(values, code, places):
                continue
            if not -1 <= code <= 9 or len(places) > 1 and _is_alone(values, code):
                raise _undeclared(code, np.hstack([*found.values()]), variables, places)


def _undeclared(code: float, codes: np.ndarray, variables: Axis | None, places: Any) -> ValueError:
    shown = [f"{each:.7g}" for each in np.unique(codes)]
    return ValueError(
        f"{code:.7g} in {listed(variables, places)} looks like a code for missing values; "
        f"declare it with na_values=[{', '.join(shown)}] (--na={' --na='.join(shown)}), or give "
        "na_values=[] (--na none) if it is a true value"
    )


def extremes(values: np.ndarray) -> np.ndarray:
    """The least and the largest value of each column."""
    values = values.reshape(-1, values.shape[-1]).real
    return np.array([np.fmin.reduce(values), np.fmax.reduce(values)])


def refuse_new_codes(values: np.ndarray, fitted: np.ndarray, variables: Axis | None) -> None:
    """A few new rows show no gap before a code, but the `extremes` that were fitted do."""
    ends, width = extremes(values), fitted[1] - fitted[0]
    far = np.isin(ends, _CODES) & (
        np.maximum(fitted[0] - ends, ends - fitted[1]) > np.maximum(width, 3)
    )
    far &= (width <= _MOST_CATEGORIES) | (ends < np.nanmin(fitted)) | (ends > 2 * np.nanmax(fitted))
    for code in ends[far]:
        raise _undeclared(
            code, ends[far], variables, np.flatnonzero((far & (ends == code)).any(axis=0))
        )


def _stray_codes(column: np.ndarray) -> np.ndarray:
    """The codes at the ends of a column that are further from the rest than that is wide."""
    levels = np.unique(column[np.isfinite(column)])
    for candidates in (_LONG_CODES, _CODES):
        plain = levels[~np.isin(levels, candidates)]
        if len(plain) < 2:
            continue
        gaps, width = np.maximum(plain[0] - levels, levels - plain[-1]), plain[-1] - plain[0]
        stray = gaps > width
        if len(plain) <= _MOST_CATEGORIES and not (plain % 1).any():
            stray |= gaps > (1 if len(plain) == width + 1 else 3)  # as 8 is on a scale of six
        elif candidates is _CODES:
            break
        if stray.any():
            return levels[stray]
    return levels[:0]


def _is_in_a_tail(values: np.ndarray, code: float, places: Any) -> bool:
    """Among many skewed columns, as of rainfall, some have a lone maximum like a code."""
    fine = all(len(np.unique(values[:, place])) > _MOST_CATEGORIES + 2 for place in places)
    near = values[np.abs(values - code) <= abs(code) / 10] if fine else values[:0]
    return bool(np.sum(~np.isin(near, _CODES)) > np.sum(near == code))


def _is_alone(values: np.ndarray, code: float) -> bool:
    """8 and 9 are often codes together."""
    return not ((np.abs(values - code) < 2) & (values != code) & (np.abs(values) < 8)).any()
