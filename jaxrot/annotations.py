"""The types of what goes in and what comes out."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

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


Plain: TypeAlias = np.ndarray | jax.Array
Table: TypeAlias = Plain | Labelled  # of the kind that was given
HostTable: TypeAlias = np.ndarray | Labelled  # from an analysis, which runs in NumPy
Numbers: TypeAlias = np.ndarray | np.number | jax.Array  # one for each matrix of a batch
TableLike: TypeAlias = Table | Sequence[Any]
