"""Take labels off, match tables by them, and put them back, through the adapters."""

from collections.abc import Iterable
from typing import Any

import numpy as np
lazy from pandas import DataFrame, Index, RangeIndex

from jaxrot.labels.adapter import Adapter, Axis, Labels
from jaxrot.labels.foreign import Narwhals, Xarray
from jaxrot.labels.frames import Pandas

ADAPTERS: tuple[Adapter, ...] = (Pandas(), Narwhals(), Xarray())
_MOST_LISTED = 8


def _adapter(value: object) -> Adapter | None:
    if isinstance(value, np.ndarray):
        return None
    return next((each.like(value) for each in ADAPTERS if each.holds(value)), None)


def is_labelled(value: object) -> bool:
    return _adapter(value) is not None


def labels_of(value: object) -> Labels:
    adapter = _adapter(value)
    return (
        Labels(*(Axis(names, adapter) for names in adapter.names(value))) if adapter else Labels()
    )


def unlabelled(value: Any, what: str) -> Any:
    adapter = _adapter(value)
    return adapter.numbers(value, what) if adapter else value


def words_of(table: Any) -> dict[Any, list[Any]]:
    adapter = _adapter(table)
    return adapter.words(table) if adapter and len(table.shape) == 2 else {}


def worded(table: Any, words: dict[Any, list[Any]] | None) -> Any:
    adapter = _adapter(table)
    return adapter.worded(table, words) if adapter and words else table


def matched(
    table: Any, what: str, wanted: Axis | None, optional: bool = False, axis: int = 0
) -> Any:
    """In the order of `wanted`, whose names it must have, unless either side only counts.

    `optional`: a table that shares no name with them is about something else, such as factors.
    """
    own = labels_of(table)[axis]
    if own is None or wanted is None or own.names.equals(wanted.names):
        return table
    if own.names.is_unique and set(own.names) == set(wanted.names):
        return own.adapter.take(table, own.names.get_indexer(wanted.names), axis)
    if _counts(own) or _counts(wanted) or optional and not own.names.isin(wanted.names).any():
        return table
    stray = [*wanted.names.difference(own.names), *own.names.difference(wanted.names)]
    reason = f"{stray[0]!r} is in only one of them" if stray else "some are repeated"
    kind = "column" if axis else "row"
    raise ValueError(f"the {kind} labels of {what} do not match those of the loadings: {reason}")


def _counts(axis: Axis) -> bool:
    return isinstance(axis.names, RangeIndex)


def selected(data: Any, variables: Axis | None) -> Any:
    """The columns that bear these names, of a table that may have others too."""
    own = labels_of(data).columns
    if own is None or variables is None or own.names.equals(variables.names):
        return data
    absent = np.flatnonzero(~variables.names.isin(own.names))
    if len(absent):
        raise ValueError(f"the data lack {listed(variables, absent)}")
    return own.adapter.take(data, own.names.get_indexer_for(variables.names), 1)


def labelled(values: Any, rows: Axis | None, columns: Axis | None = None) -> Any:
    """A vector or a table if its rows have names. Columns are factors unless they have too."""
    if rows is None or values.ndim > 2:
        return values
    if values.ndim == 1:
        return rows.adapter.wrap(np.asarray(values), (rows.names,))
    names = factor_names(values.shape[1]) if columns is None else columns.names
    return rows.adapter.wrap(np.asarray(values), (rows.names, names))


def labelled_like(values: Any, table: Any) -> Any:
    return labelled(values, *labels_of(table))


def factor_names(count: int) -> list[str]:
    return [f"F{number}" for number in range(1, count + 1)]


def any_axis(names: Iterable[Any]) -> Axis:
    """For names that came without a table."""
    return Axis(names if isinstance(names, Index) else Index(names), ADAPTERS[0])


def named_axis(beside: Axis | None, names: Iterable[Any]) -> Axis | None:
    """An axis is named if the one beside it is."""
    return beside and Axis(any_axis(names).names, beside.adapter)


def factor_axis(beside: Axis | None, count: int) -> Axis | None:
    return named_axis(beside, factor_names(count))


def counting_axis(beside: Axis | None, count: int) -> Axis | None:
    """Places in place of names."""
    return named_axis(beside, range(count))


def as_frame(loadings: Any) -> Any:
    """One matrix as a DataFrame to print or plot, whether or not it came with labels."""
    values, (rows, columns) = np.asarray(unlabelled(loadings, "the loadings")), labels_of(loadings)
    values = values.astype(np.float32) if values.dtype.itemsize <= 2 else values
    names = columns.names if columns else factor_names(values.shape[1])
    return DataFrame(values, rows.names if rows else None, names)


def listed(variables: Axis | None, which: Iterable[Any]) -> str:
    """The variables at these places, for a message."""
    places = [int(place) for place in which]
    shown = [
        f"column {place}" if variables is None else repr(variables.names.tolist()[place])
        for place in places[:_MOST_LISTED]
    ]
    more = len(places) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")
