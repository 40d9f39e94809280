"""Array operations on whole pytrees."""

import math
from typing import Any

import jax
import numpy as np
from jax import Array
lazy from jax.experimental.multihost_utils import process_allgather

from jaxrot.dialect import is_numpy, ops, xp


def choose[Tree](condition: Array, first: Tree, second: Tree) -> Tree:
    if is_numpy():
        return first if condition else second
    return jax.tree.map(lambda one, other: xp.where(condition, one, other), first, second)


def choose_each[Tree](conditions: Array, first: Tree, second: Tree) -> Tree:
    """With a condition for each item along the leading axis."""
    return jax.tree.map(lambda one, other: xp.where(conditions, one.T, other.T).T, first, second)


def take[Tree](stack: Tree, index: Any) -> Tree:
    return jax.tree.map(lambda leaf: leaf[index], stack)


def put[Tree](stack: Tree, index: Any, item: Tree) -> Tree:
    """Replace one item along the leading axis, without the scatter that `.at` would emit."""
    return jax.tree.map(
        lambda leaf, value: ops.dynamic_update_index_in_dim(leaf, value, index, 0), stack, item
    )


def zeros[Tree](item: Tree, *leading: int) -> Tree:
    """Zeros shaped like `item` (arrays or their descriptions), with extra leading axes."""
    return jax.tree.map(lambda leaf: xp.zeros((*leading, *leaf.shape), leaf.dtype), item)


def merged[Tree](stack: Tree, shape: tuple[int, ...]) -> Tree:
    """With the leading axes `shape` as one."""
    return jax.tree.map(
        lambda leaf: leaf.reshape(math.prod(shape), *leaf.shape[len(shape) :]), stack
    )


def unmerged[Tree](stack: Tree, shape: tuple[int, ...]) -> Tree:
    return jax.tree.map(lambda leaf: leaf.reshape(shape + leaf.shape[1:]), stack)


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def is_key(value: Any) -> bool:
    """Whether it holds JAX's typed random keys, which NumPy cannot."""
    return hasattr(value, "dtype") and jax.numpy.issubdtype(value.dtype, jax.dtypes.prng_key)


def on_host(array: Any) -> np.ndarray:
    """Also for an array spread over processes, all of which must then ask for it."""
    if isinstance(array, Array) and not array.is_fully_addressable:
        return process_allgather(array, tiled=True)
    return np.asarray(array)
