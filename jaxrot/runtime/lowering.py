"""Choose code when the caller's program is lowered. Only then is it known what that is for."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir


class Target(Enum):
    HERE = auto()  # one CPU device of this process, so the program may call back
    CPU = auto()  # several, or an export
    ACCELERATOR = auto()


def for_target(function: Callable[..., Any], results: Any, *arguments: Any) -> Any:
    """`function(target, *arguments)`, shaped like `results`. It is traced late, and only once.

    This has no derivative, and must stand inside a `jit`.
    """
    (leaves, structure), x64 = jax.tree.flatten(arguments), jax.enable_x64.value

    def flat(target: Target, *leaves: Any) -> list[Any]:
        with jax.enable_x64(x64):
            return jax.tree.leaves(function(target, *jax.tree.unflatten(structure, leaves)))

    kinds = tuple((leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(results))
    filled = _late.bind(*leaves, function=flat, kinds=kinds)
    return jax.tree.unflatten(jax.tree.structure(results), filled)


def _describe(*given: Any, function: Any, kinds: Any) -> list[Any]:
    """Inside shard_map, the results belong to the arguments' mesh."""
    mesh = min((each.sharding.mesh for each in given), key=lambda mesh: mesh.empty)
    whole = partial(jax.sharding.NamedSharding, mesh)
    return [
        jax.core.ShapedArray(shape, dtype, sharding=whole(jax.P(*[None] * len(shape))))
        for shape, dtype in kinds
    ]


def _lower(target: Target, context: Any, *values: Any, function: Any, kinds: Any) -> Any:
    module = context.module_context
    alone = getattr(module.axis_context, "num_devices", None) == 1
    if target is Target.CPU and alone and not module.lowering_parameters.for_export:
        target = Target.HERE
    return mlir.lower_fun(partial(function, target))(context, *values)


def _batch(values: Any, axes: Any, function: Any, kinds: Any) -> tuple[Any, Any]:
    """In turn on a CPU, where no loop should wait for another."""
    values = [
        value if axis is None else jnp.moveaxis(value, axis, 0)
        for value, axis in zip(values, axes, strict=True)
    ]
    size = next(len(value) for value, axis in zip(values, axes, strict=True) if axis is not None)

    def mapped(target: Target, *leaves: Any) -> list[Any]:
        def one(own: list[Any]) -> list[Any]:
            pairs = zip(leaves, own, strict=True)
            return function(target, *(leaf if part is None else part for leaf, part in pairs))

        stacks = [None if axis is None else leaf for leaf, axis in zip(leaves, axes, strict=True)]
        return jax.vmap(one)(stacks) if target is Target.ACCELERATOR else lax.map(one, stacks)

    kinds = tuple(((size, *shape), dtype) for shape, dtype in kinds)
    return _late.bind(*values, function=mapped, kinds=kinds), [0] * len(kinds)


_late = Primitive("jaxrot_for_target")
_late.multiple_results = True
_late.def_abstract_eval(_describe)
mlir.register_lowering(_late, partial(_lower, Target.CPU), platform="cpu")
mlir.register_lowering(_late, partial(_lower, Target.ACCELERATOR))
batching.primitive_batchers[_late] = _batch
