"""Gather the outcomes of pieces into that of a batch."""

from threading import Lock
from typing import Any

import jax
import numpy as np

from jaxrot.backends.batch import Batch, Destination
from jaxrot.search.plan import Outcome
from jaxrot.solvers.diagnostics import RUNNING


class Collector:
    """Arrays for a whole batch's outcome, in memory or in a folder, filled from any thread."""

    def __init__(self, batch: Batch, destination: Destination) -> None:
        self._batch, (self._folder, self._advance) = batch, destination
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
