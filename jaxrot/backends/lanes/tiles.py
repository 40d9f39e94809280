"""Map a function over lanes that lie on the last axis of every array, a tile of them at a time.

`vmap` puts them first. Neighbouring threads then read a small matrix apart, and each transpose
or sum of one becomes a kernel of its own. In tiles, threads read neighbours whatever the operation.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from jaxrot.staging.replay import ELEMENTWISE, REDUCTIONS, bind

_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "eval_jaxpr": "call_jaxpr"}
# These count their axes from the front, and so take a further one as they are.
_INDIFFERENT = REDUCTIONS.union(
    "concatenate optimization_barrier reduce_and reduce_or split squeeze stack unstack".split()  # noqa: SIM905
)


def tiled[Tree](lanes: Tree, size: int) -> Tree:
    """From (lanes, ...) to (tiles, ..., size)."""
    return jax.tree.map(
        lambda leaf: jnp.moveaxis(leaf.reshape(len(leaf) // size, size, *leaf.shape[1:]), 1, -1),
        lanes,
    )


def untiled[Tree](tiles: Tree) -> Tree:
    return jax.tree.map(lambda leaf: lax.collapse(jnp.moveaxis(leaf, -1, 1), 0, 2), tiles)


def over_tiles(function: Callable[..., Any], *tiles: Any) -> Any:
    """As `jax.vmap(function)`, for arguments and results in tiles."""
    lane = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[1:-1], leaf.dtype), tiles)
    program, results = jax.make_jaxpr(function, return_shape=True)(*lane)
    leaves = jax.tree.leaves(tiles)
    size = leaves[0].shape[-1]

    def one_tile(*given: Array) -> list[Array]:
        values = _run(program, size, [_Value(leaf, True) for leaf in given])
        return [value.spread(size) for value in values]

    return jax.tree.unflatten(jax.tree.structure(results), jax.vmap(one_tile)(*leaves))


class _Value(NamedTuple):
    array: Any
    varies: bool  # it has the axis of lanes

    def spread(self, size: int, shape: tuple[int, ...] | None = None) -> Array:
        array = self.array if self.varies else jnp.expand_dims(self.array, -1)
        return jnp.broadcast_to(array, (*(array.shape[:-1] if shape is None else shape), size))


def _run(jaxpr: Jaxpr, size: int, arguments: Sequence[_Value]) -> list[_Value]:
    given = [_Value(each, False) for each in jaxpr.consts] + list(arguments)
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], given, strict=True))

    def read(atom: Any) -> _Value:
        if isinstance(atom, Literal):
            return _Value(jnp.asarray(atom.val, getattr(atom.aval, "dtype", None)), False)
        return values[atom]

    for equation in jaxpr.eqns:
        operands = list(map(read, equation.invars))
        if (called := equation.params.get(_CALLS.get(equation.primitive.name, ""))) is not None:
            results = _run(called, size, operands)
        elif any(each.varies for each in operands):
            results = [_Value(each, True) for each in _mapped(equation, size, operands)]
        else:
            results = [_Value(each, False) for each in bind(equation, *(x for x, _ in operands))]
        values.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def _mapped(equation: JaxprEqn, size: int, operands: list[_Value]) -> Sequence[Array]:
    name, settings, first = equation.primitive.name, equation.params, operands[0].array
    shape = getattr(equation.outvars[0].aval, "shape", ()) if equation.outvars else ()
    if name in ELEMENTWISE:
        return bind(equation, *(each.spread(size, shape) for each in operands))
    if name in _INDIFFERENT:
        return bind(equation, *(each.spread(size) for each in operands))
    if name == "reduce":
        terms, zeros = operands[: len(operands) // 2], operands[len(operands) // 2 :]
        if not any(each.varies for each in zeros):
            return bind(equation, *(each.spread(size) for each in terms), *(x for x, _ in zeros))
    if name == "broadcast_in_dim":
        axes = (*settings["broadcast_dimensions"], len(shape))
        return [lax.broadcast_in_dim(first, (*shape, size), axes)]
    if name == "transpose":
        return [lax.transpose(first, (*settings["permutation"], len(shape)))]
    if name == "reshape" and settings["dimensions"] is None:
        return [first.reshape(*shape, size)]
    if name == "cond" and operands[0].varies:
        branches = [_run(each, size, operands[1:]) for each in settings["branches"]]
        cases = [[each.spread(size) for each in same] for same in zip(*branches, strict=True)]
        return [lax.select_n(jnp.broadcast_to(first, each[0].shape), *each) for each in cases]
    places = [-1 if each.varies else None for each in operands]
    return jax.vmap(partial(bind, equation), tuple(places), -1)(*(x for x, _ in operands))
