"""Where the variables of a flat analysis lie in the user's container, some of which are masked."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from jaxrot.labels.adapter import Axis
from jaxrot.labels.tables import any_axis, is_labelled, labelled, labels_of, selected, unlabelled


@dataclass(frozen=True, eq=False)
class Layout(ABC):
    """An array's `axes` are letters: variable, row, factor, other factor or unrotated factor."""

    kept: np.ndarray  # for each place, whether it is a variable

    @property
    @abstractmethod
    def variables(self) -> Axis | None:
        """The names of those that are kept."""

    def row_names(self) -> Axis | None:
        """The same, also for a batch, whose flat results bear none."""
        return self.variables

    @abstractmethod
    def table(self, data: Any) -> tuple[Any, Any]:
        """The rows by all places, and what `dressed` needs to know of the rows."""

    @abstractmethod
    def dressed(self, values: Any, axes: str, factors: Any, rows: Any = None) -> Any:
        """In the user's kind of container."""

    def scores(self, scores: Any, factors: Any) -> tuple[Any, Any]:
        """As `table`, for rows by factors."""
        return scores, labels_of(scores).rows

    def for_each_row(self, groups: Any, data: Any) -> Any:
        return groups

    def members(self, index: Any) -> Self:
        """For a part of a batch."""
        return self

    def keeping(self, kept: np.ndarray) -> Self:
        return replace(self, kept=kept)

    def narrowed(self, values: Any, axis: int = -1) -> Any:
        if self.kept.all():
            return values
        places = np.flatnonzero(self.kept)
        return values.take(places, axis) if hasattr(values, "take") else values[..., places]

    def widened(self, values: np.ndarray, axis: int) -> np.ndarray:
        if self.kept.all():
            return values
        shape = list(values.shape)
        shape[axis] = len(self.kept)
        whole = np.full(shape, np.nan, np.result_type(values, np.float32))
        np.moveaxis(whole, axis, 0)[self.kept] = np.moveaxis(values, axis, 0)
        return whole

    def plain(self, option: Any) -> Any:
        """An option whose rows are the places, such as a target, for the flat analysis."""
        if isinstance(option, partial):
            return partial(option.func, *option.args, **self.plain(option.keywords))
        if isinstance(option, Mapping):
            return {name: self.plain(value) for name, value in option.items()}
        if self.kept.all() or getattr(option, "shape", ())[:1] != self.kept.shape:
            return option
        if (rows := labels_of(option).rows) is None:
            return option[self.kept]
        names = self.variables.names if self.variables else ()
        by_name = rows.names.isin(names)
        return rows.adapter.take(option, np.flatnonzero(by_name if by_name.any() else self.kept), 0)


@dataclass(frozen=True, eq=False)
class Columns(Layout):
    """Those of an array or a table."""

    names: Axis | None

    @property
    def variables(self) -> Axis | None:
        return self.names and replace(self.names, names=self.names.names[self.kept])

    def table(self, data: Any) -> tuple[Any, Any]:
        values = unlabelled(selected(data, self.names), "the data")
        values = np.ma.filled(values, np.nan) if np.ma.isMaskedArray(values) else values
        values = values if hasattr(values, "shape") else np.asarray(values, float)
        if values.shape[-1] != len(self.kept):
            raise ValueError(
                f"the data have {values.shape[-1]} variables, but the fit has {len(self.kept)}"
            )
        return values, labels_of(data).rows

    def for_each_row(self, groups: Any, data: Any) -> Any:
        return named_column(groups, data)

    def dressed(self, values: Any, axes: str, factors: Any, rows: Any = None) -> Any:
        if "v" not in axes and "r" not in axes:
            return values
        array = np.asarray(values)
        if "v" in axes:
            array = self.widened(array, axes.index("v") - len(axes))
        named = {"v": self.names, "r": rows, "f": any_axis(factors)}
        return labelled(array, *map(named.get, axes)) if array.ndim == len(axes) else array


def named_column(groups: Any, data: Any) -> Any:
    """A name stands for a column of the table, or for a level of its index."""
    if not isinstance(groups, str):
        return groups
    rows, columns = labels_of(data)
    if is_labelled(data) and columns and groups in columns.names:
        return np.asarray(data[groups])
    if rows and groups in rows.names.names:
        return rows.names.get_level_values(groups)
    raise ValueError(f"the data have no column or level of the index called {groups!r}")
