"""Read a batch piece by piece, and gather the results, so that memory stays bounded."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock
from typing import Any

import jax
import numpy as np

from jaxrot.engine.plan import Item, Outcome
from jaxrot.solvers.loop import RUNNING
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
        return self.at(np.minimum(np.arange(begin, begin + size), end - 1))

    def at(self, places: np.ndarray) -> Item:
        """A copy of the items at these flat indices."""
        index = np.unravel_index(places, self.shape) if self.shape else None
        piece = jax.tree.map(lambda leaf: leaf[index], self.items)
        return piece._replace(matrix=piece.matrix.astype(self.dtype, copy=False))

    def on_host(self) -> "Batch":
        return replace(self, items=jax.tree.map(on_host, self.items))

    def flattened(self) -> Item:
        """With a single leading axis."""

        def flatten(leaf: Any) -> Any:
            leaf = leaf if isinstance(leaf, jax.Array) else np.array(leaf)
            return leaf.reshape(len(self), *leaf.shape[len(self.shape) :])

        items = jax.tree.map(flatten, self.items)
        return items._replace(matrix=items.matrix.astype(self.dtype))

    def unflattened(self, outcome: Outcome) -> Outcome:
        return jax.tree.map(lambda leaf: leaf.reshape(self.shape + leaf.shape[1:]), outcome)


class Collector:
    """Arrays for a whole batch's outcome, in memory or in a folder, filled from any thread."""

    def __init__(self, batch: Batch, folder: Path | None, advance: Callable[[float], Any]) -> None:
        self._batch, self._folder, self._advance = batch, folder, advance
        self._lock = Lock()
        self._flat: list[np.ndarray] = []
        self.outcome: Outcome

    def advance(self, matrices: float) -> None:
        with self._lock:
            self._advance(matrices)

    def store(self, begin: int, end: int, piece: Outcome, reported: float = 0) -> None:
        """`reported` is the progress that has already been counted for this piece."""
        if not self._batch.shape and self._folder is None:
            self.outcome = jax.tree.map(lambda part: np.asarray(part)[0].copy(), piece)
            return
        with self._lock:
            if not self._flat:
                self.outcome = jax.tree.map_with_path(self._field, piece)
        for whole, part in zip(self._flat, jax.tree.leaves(piece), strict=True):
            whole[begin:end] = np.asarray(part)[: end - begin]
        paused = np.count_nonzero(np.asarray(piece.status)[: end - begin] == RUNNING)
        self.advance(end - begin - paused - reported)

    def _field(self, path: Any, part: Any) -> np.ndarray:
        name = "_".join(key.name for key in path)
        shape = self._batch.shape + part.shape[1:]
        if self._folder is None:
            whole = np.empty(shape, part.dtype)
        else:
            whole = np.lib.format.open_memmap(self._folder / f"{name}.npy", "w+", part.dtype, shape)
            # Until a matrix is stored, its place must not read as converged.
            if name == "status":
                whole[...] = RUNNING
        self._flat.append(whole.reshape(len(self._batch), *part.shape[1:]))
        return whole
