"""What jaxrot needs to know of a kind of labelled table."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Adapter(ABC):
    """One for each library whose tables users bring."""

    @abstractmethod
    def holds(self, value: object) -> bool:
        """Whether `value` is one of its tables or vectors. This must not import the library."""

    @abstractmethod
    def names(self, table: Any) -> tuple[Any, ...]:
        """The names along each axis, as pandas indexes."""

    @abstractmethod
    def numbers(self, table: Any, what: str) -> np.ndarray:
        """With NaN for what is missing. An error speaks of the table as `what`."""

    @abstractmethod
    def take(self, table: Any, places: np.ndarray, axis: int) -> Any:
        """The rows or columns at these places."""

    @abstractmethod
    def wrap(self, values: np.ndarray, names: tuple[Any, ...]) -> Any:
        """A table or vector with these names along its axes."""

    def words(self, table: Any) -> dict[Any, list[Any]]:
        """The answers, in their order, of each column of ordered categories that are no numbers."""
        return {}

    def worded(self, table: Any, words: dict[Any, list[Any]]) -> Any:
        """With these categories in those columns."""
        return table

    def like(self, table: Any) -> Adapter:
        """The adapter that wraps results as this table is."""
        return self


@dataclass(frozen=True, eq=False)
class Axis:
    """The names along one axis, and the kind of table that they came in and will leave in."""

    names: Any
    adapter: Adapter


class Labels(NamedTuple):
    """Both are None for a plain array."""

    rows: Axis | None = None
    columns: Axis | None = None
