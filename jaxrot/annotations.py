"""The types of what goes in and what comes out."""

from collections.abc import Sequence
from typing import Any, Protocol

import jax
import numpy as np


class Labelled(Protocol):
    """A DataFrame or a Series, with whatever methods its library gives it."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __array__(self, *arguments: Any, **options: Any) -> np.ndarray: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any, /) -> Any: ...
    def __matmul__(self, other: Any, /) -> Any: ...
    def __sub__(self, other: Any, /) -> Any: ...
    def __getattr__(self, name: str, /) -> Any: ...


type Plain = np.ndarray | jax.Array
type Table = Plain | Labelled  # of the kind that was given
type HostTable = np.ndarray | Labelled  # from an analysis, which runs in NumPy
type Numbers = np.ndarray | np.number | jax.Array  # one for each matrix of a batch
type TableLike = Table | Sequence[Any]
