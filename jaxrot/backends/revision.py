"""Read some matrices of a finished batch into NumPy, and replace their part of its outcome."""

from functools import partial
from typing import Any

import jax
import numpy as np

from jaxrot.backends.batch import Batch
from jaxrot.search.plan import Item, Outcome
from jaxrot.trees import merged, on_host, take, unmerged


class Revision:
    """Places are flat indices. The work is done on a copy, unless the outcome is in NumPy."""

    def __init__(self, batch: Batch, outcome: Outcome) -> None:
        self._batch, self._old = batch.on_host(), outcome
        self._fields = jax.tree.map(
            lambda leaf: leaf if isinstance(leaf, np.ndarray) else np.array(on_host(leaf)), outcome
        )
        self._flat = merged(self._fields, batch.shape)  # views

    def read(self, places: np.ndarray) -> tuple[Item, Outcome]:
        return self._batch.at(places), take(self._flat, places)

    def write(self, places: np.ndarray, part: Outcome) -> None:
        for whole, new in zip(jax.tree.leaves(self._flat), jax.tree.leaves(part), strict=True):
            with np.errstate(over="ignore"):  # a value that only double precision can hold
                whole[places] = new

    @property
    def outcome(self) -> Outcome:
        def like(old: Any, new: np.ndarray) -> Any:
            if isinstance(old, jax.Array):
                return jax.make_array_from_callback(new.shape, old.sharding, new.__getitem__)
            return new if new.ndim else new[()]

        return jax.tree.map(like, self._old, self._fields)


class RemoteRevision:
    """The same on an accelerator, where moving the whole batch would take longer than solving."""

    def __init__(self, batch: Batch, outcome: Outcome) -> None:
        self._batch, self.outcome = batch, outcome

    def read(self, places: np.ndarray) -> tuple[Item, Outcome]:
        shape, padded = self._batch.shape, _padded(places)

        def rows(leaf: Any) -> np.ndarray:
            if isinstance(leaf, jax.Array):
                return np.asarray(_taken(shape, leaf, padded))[: len(places)]
            return leaf[np.unravel_index(places, shape)]

        items, part = jax.tree.map(rows, (self._batch.items, self.outcome))
        return items._replace(matrix=items.matrix.astype(self._batch.dtype)), part

    def write(self, places: np.ndarray, part: Outcome) -> None:
        padded = jax.tree.map(_padded, (places, part))
        self.outcome = _replaced(self._batch.shape, self.outcome, *padded)


def revision(batch: Batch, outcome: Outcome) -> Revision | RemoteRevision:
    devices = outcome.status.devices() if isinstance(outcome.status, jax.Array) else ()
    remote = len(batch) > 1 and len(devices) == 1 and next(iter(devices)).platform != "cpu"
    return RemoteRevision(batch, outcome) if remote else Revision(batch, outcome)


def _padded(rows: np.ndarray) -> np.ndarray:
    """With repeats, to a power of four, since each length is compiled for."""
    size = 4 ** -(-(len(rows) - 1).bit_length() // 2)
    return rows[np.arange(size) % len(rows)]


@partial(jax.jit, static_argnums=0)
def _taken[Tree](shape: tuple[int, ...], stack: Tree, places: Any) -> Tree:
    return take(merged(stack, shape), places)


@partial(jax.jit, static_argnums=0)
def _replaced[Tree](shape: tuple[int, ...], stack: Tree, places: Any, part: Tree) -> Tree:
    def replace(whole: Any, new: Any) -> Any:
        return whole.at[places].set(new.astype(whole.dtype))

    return unmerged(jax.tree.map(replace, merged(stack, shape), part), shape)
