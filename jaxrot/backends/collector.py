"""Gather the outcomes of pieces into that of a batch."""

from threading import Lock
from typing import Any

import jax
import numpy as np

from jaxrot.backends.batch import Destination, Job
from jaxrot.search.plan import Outcome, outcome_shapes
from jaxrot.solvers.diagnostics import RUNNING
from jaxrot.trees import merged


class Collector:
    """Arrays for a whole batch's outcome, in memory or in a folder, filled from any thread."""

    def __init__(self, job: Job, destination: Destination) -> None:
        self._shape, (self._folder, self._advance) = job.batch.shape, destination
        self._lock = Lock()
        shapes = outcome_shapes(job.plan, job.batch.items.matrix.shape)
        self._whole = jax.tree.map_with_path(self._field, shapes)
        self.flat = merged(self._whole, self._shape)  # views

    @property
    def outcome(self) -> Outcome:
        if self._shape or self._folder:
            return self._whole
        return jax.tree.map(lambda field: field if field.ndim else field[()], self._whole)

    def advance(self, matrices: float) -> None:
        with self._lock:
            self._advance(matrices)

    def store(self, begin: int, end: int, piece: Outcome, reported: float = 0) -> None:
        """`reported` is the progress that has already been counted for this piece."""
        for whole, part in zip(jax.tree.leaves(self.flat), jax.tree.leaves(piece), strict=True):
            whole[begin:end] = np.asarray(part)[: end - begin]
        paused = np.count_nonzero(self.flat.status[begin:end] == RUNNING)
        self.advance(end - begin - paused - reported)

    def _field(self, path: Any, kind: jax.ShapeDtypeStruct) -> np.ndarray:
        if self._folder is None:
            return np.empty(kind.shape, kind.dtype)
        name = "_".join(key.name for key in path)
        whole = np.lib.format.open_memmap(
            self._folder / f"{name}.npy", "w+", kind.dtype, kind.shape
        )
        # Until a matrix is stored, its place must not read as converged.
        if name == "status":
            whole[...] = RUNNING
        return whole
