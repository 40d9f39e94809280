"""A job, and its batch, which is read piece by piece so that memory stays bounded."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrot.runtime.progress import Advance
from jaxrot.search.plan import Item, Plan, Shared
from jaxrot.trees import on_host


@dataclass(frozen=True)
class Batch:
    """Items with leading axes `shape`. They may be views, memory maps or of any numeric type."""

    items: Item
    shape: tuple[int, ...]
    dtype: np.dtype

    def __len__(self) -> int:
        return math.prod(self.shape)

    def piece(self, begin: int, end: int, size: int) -> Item:
        """A copy of items `begin` to `end`, padded to `size` with the last of them."""
        return self.at(np.minimum(np.arange(begin, begin + size), end - 1) if self.shape else None)

    def at(self, places: Any) -> Item:
        """A copy of the items at these flat indices."""
        index = np.unravel_index(places, self.shape) if self.shape else None
        piece = jax.tree.map(lambda leaf: leaf[index], self.items)
        return piece._replace(matrix=piece.matrix.astype(self.dtype, copy=False))

    def on_host(self) -> Batch:
        return replace(self, items=jax.tree.map(on_host, self.items))

    def whole(self) -> Item:
        """For JAX: views are copied, or it would tie them to the precision of their first use."""
        items = jax.tree.map(lambda x: x if isinstance(x, jax.Array) else np.array(x), self.items)
        return items._replace(matrix=items.matrix.astype(self.dtype))


class Job(NamedTuple):
    plan: Plan
    shared: Shared
    batch: Batch

    def on_host(self) -> Job:
        return self._replace(batch=self.batch.on_host())


class Destination(NamedTuple):
    """Where the outcome goes, if not into memory, and whom to tell of progress."""

    folder: Path | None
    advance: Advance
