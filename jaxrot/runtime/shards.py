"""Run loops inside the caller's meshes: each device on its own matrices, unheard by the others."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jaxrot.trees import merged, unmerged


def on_each_shard(function: Callable[[Any, Any], Any], common: Any, stack: Any, axes: int) -> Any:
    """`function(common, stack)`, which sees the `axes` leading axes of `stack` as one."""

    def flattened(common: Any, stack: Any) -> Any:
        shape = jax.tree.leaves(stack)[0].shape[:axes]
        return unmerged(function(common, merged(stack, shape)), shape)

    local = partial(_untracked, flattened)
    shardings = [jax.typeof(leaf).sharding for leaf in jax.tree.leaves((stack, common))]
    mesh = next((each.mesh for each in shardings if any(each.spec)), None)
    if mesh is None:
        return local(common, stack)
    along = (each.spec[:axes] for each in shardings[: len(jax.tree.leaves(stack))])
    split = jax.P(*next(filter(any, along), ()))
    with jax.sharding.use_abstract_mesh(mesh):
        return jax.shard_map(
            local,
            in_specs=(jax.P(), split),
            out_specs=split,
            check_vma=False,
        )(jax.reshard(common, jax.P()), jax.reshard(stack, split))


def _untracked(function: Callable[..., Any], *inputs: Any) -> Any:
    """Inside shard_map, JAX tracks which values differ between devices, and rejects loops that
    begin with constants. Here all may differ, so the marks come off, and go back on afterwards.
    """
    axes = frozenset().union(*map(_varying, jax.tree.leaves(inputs)))
    if not axes:
        return function(*inputs)

    def spread(leaf: Any) -> Any:
        return lax.pcast(leaf, tuple(axes - _varying(leaf)), to="varying")

    def marked(tree: Any, old: frozenset[str], new: frozenset[str]) -> Any:
        return jax.tree.map(lambda leaf: _mark.bind(leaf, old=old, new=new), tree)

    @jax.jit
    @jax.checkpoint  # so that no unmarked value leaves the shard_map, to wait for the way back
    def unmarked(inputs: Any) -> Any:
        return marked(function(*marked(inputs, axes, frozenset())), frozenset(), axes)

    return unmarked(jax.tree.map(spread, inputs))


def _varying(leaf: Any) -> frozenset[str]:
    return frozenset(jax.typeof(leaf).manual_axis_type.varying)


# The identity on values. Unlike `pcast`, it does not become a sum over devices in reverse mode.
_mark = Primitive("jaxrot_mark")
_mark.def_abstract_eval(
    lambda kind, old, new: kind.update(manual_axis_type=kind.manual_axis_type.update(varying=new))
)
mlir.register_lowering(_mark, lambda context, value, old, new: [value])
ad.deflinear2(_mark, lambda cotangent, _, old, new: [_mark.bind(cotangent, old=new, new=old)])
batching.defvectorized(_mark)
