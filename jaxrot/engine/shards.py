"""Run loops inside the caller's meshes."""

from collections.abc import Callable
from typing import Any

import jax
from jax import lax


def on_each_shard(function: Callable[..., Any], *inputs: Any) -> Any:
    """Inside shard_map, JAX tracks which values differ between devices, and rejects loops that
    begin with constants. Here all may differ, so the tracking is paused. It has no public switch.
    """

    def varying(leaf: Any) -> frozenset[str]:
        kind = jax.typeof(leaf)
        return kind.mat.varying if hasattr(kind, "mat") else kind.vma

    def spread(leaf: Any) -> Any:
        return lax.pcast(leaf, tuple(axes - varying(leaf)), to="varying")

    axes = frozenset().union(*map(varying, jax.tree.leaves(inputs)))
    if not axes:
        return function(*inputs)
    from jax._src.config import _check_vma

    inputs = jax.tree.map(spread, inputs)
    with _check_vma(False):
        outcome = function(*jax.tree.map(lambda leaf: leaf * leaf.dtype.type(1), inputs))
    return jax.tree.map(spread, outcome)
