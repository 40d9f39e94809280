"""Arrays with an axis of rows, cut into blocks that fit the cache, and passes over them."""

import math
from collections.abc import Callable, Hashable, Mapping
from copy import copy
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax

from jaxrot import tuning
from jaxrot.dialect import in_jax
from jaxrot.runtime.compiler import IN_SEQUENCE, compile_here, processor, remembered
from jaxrot.runtime.threads import Team
from jaxrot.trees import take, zeros

_ALIGNMENT = 64  # bytes; XLA copies an array that lies otherwise


class Block(NamedTuple):
    """Its arrays are transposed. The last rows of all are repeated to fill it, and not counted."""

    arrays: Mapping[Any, Array]
    places: Array  # of its rows in the matrix
    counted: Array  # ones and zeros


class Blocks:
    """A copy of the arrays, in shares for the threads. No result depends on their number."""

    def __init__(self, arrays: Mapping[Any, tuple[np.ndarray, int]], like: Any, team: Team) -> None:
        """Each array comes with the axis of its rows; `like` describes the loadings."""
        self.rows, columns = like.shape
        wanted = max(tuning.BLOCK_LOADINGS // columns, tuning.FEWEST_BLOCK_ROWS)
        work = tuning.evaluation_microseconds(like, 0) / tuning.SHARE_MICROSECONDS
        shares = 2 ** math.floor(math.log2(np.clip(min(work, self.rows / wanted), 2, 256)))
        self._count = max(round(self.rows / shares / wanted), 1)
        self._size = 8 * math.ceil(self.rows / shares / self._count / 8)
        self._real, self._team = np.finfo(like.dtype).dtype, team
        stores = {name: self._store(*each, shares) for name, each in arrays.items()}
        self._shares = team(partial(self._share, arrays, stores), shares)

    def led_by(self, team: Team) -> Blocks:
        other = copy(self)
        other._team = team
        return other

    def total(self, task: Callable[..., Any], static: Hashable, *arguments: Any) -> Any:
        """The sum over the blocks of `task(static, block, *arguments)`, a JAX function."""
        return reduce(_added, self._pass(_summed, task, static, arguments))

    def plain_total(self, task: Callable[[Block], Any]) -> Any:
        """The same for a function in NumPy."""

        def work(number: int) -> Any:
            share = jax.tree.map(np.asarray, self._shares[number])
            parts = (take(share, index) for index in range(self._count))
            shape = self.rows, self._size, self._real
            return reduce(_added, (task(_block(*shape, *each)) for each in parts))

        return reduce(_added, self._team(work, len(self._shares)))

    def stack(self, task: Callable[..., Any], static: Hashable, *arguments: Any) -> Any:
        """Its results for each block in turn."""
        parts = self._pass(_stacked, task, static, arguments)
        return jax.tree.map(lambda *each: np.concatenate(each), *parts)

    def _pass(self, loop: Any, task: Any, static: Hashable, arguments: Any) -> list[Any]:
        key = loop, task, static, self.rows, self._size, self._real
        kernel = _compile(key, (self._shares[0], arguments))

        def work(number: int) -> Any:
            return jax.tree.map(np.asarray, kernel(self._shares[number], arguments))

        return self._team(work, len(self._shares))

    def _store(self, array: np.ndarray, axis: int, shares: int) -> list[np.ndarray]:
        """One allocation for all shares, since malloc would keep small ones from the system."""
        shape = (*array.shape[:axis], self._size, *array.shape[axis + 1 :], self._count)[::-1]
        dtype = jax.dtypes.canonicalize_dtype(array.dtype)
        size = math.prod(shape) * dtype.itemsize
        stride = size + -size % _ALIGNMENT
        raw = np.empty(shares * stride + _ALIGNMENT, np.uint8)
        rows = raw[-raw.ctypes.data % _ALIGNMENT :][: shares * stride].reshape(shares, stride)
        return [row[:size].view(dtype).reshape(shape) for row in rows]

    def _share(
        self, arrays: Mapping[Any, tuple[np.ndarray, int]], stores: Mapping[Any, Any], number: int
    ) -> Any:
        firsts = (number * self._count + np.arange(self._count, dtype=np.int32)) * self._size
        cut = {name: self._cut(*arrays[name], firsts, stores[name][number]) for name in arrays}
        return jax.device_put((cut, firsts), processor(), may_alias=True)

    def _cut(
        self, array: np.ndarray, axis: int, firsts: np.ndarray, blocks: np.ndarray
    ) -> np.ndarray:
        for block, first in zip(blocks, firsts, strict=True):
            rows: Any = slice(first, first + self._size)
            if rows.stop > self.rows:
                rows = np.minimum(np.arange(first, rows.stop), self.rows - 1)
            block[...] = array[(*[slice(None)] * axis, rows)].T
        return blocks


def _block(rows: int, size: int, real: Any, arrays: Any, first: Any) -> Block:
    places = first + np.arange(size, dtype=np.int32)
    return Block(arrays, places.astype(real), (places < rows).astype(real))


_added = partial(jax.tree.map, np.add)


@remembered
def _compile(key: Any, examples: Any) -> Callable[..., Any]:
    loop, task, static, rows, size, real = key

    def share(given: Any, arguments: Any) -> Any:
        return loop(lambda each: task(static, _block(rows, size, real, *each), *arguments), given)

    with in_jax():
        return compile_here(share, examples, IN_SEQUENCE)


def _summed(one: Callable[[Any], Any], blocks: Any) -> Any:
    one = jax.jit(one)  # traced once for its two uses
    blank = zeros(one.eval_shape(take(blocks, 0)))

    def add(sums: Any, block: Any) -> tuple[Any, None]:
        # Without the barrier XLA adds each term to the running sum, which swamps it.
        return jax.tree.map(lax.add, sums, lax.optimization_barrier(one(block))), None

    return lax.scan(add, blank, blocks)[0]


_stacked = lax.map
