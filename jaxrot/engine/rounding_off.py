"""A staged criterion with its kinks rounded off, by a width that is its last argument.

Each rule tends to its primitive as the width tends to zero. Sorting is left as it is.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import ClosedJaxpr, Literal

from jaxrot.engine.replay import replay
from jaxrot.engine.staging import Constants, Program, primitives, trace

_COMPARISONS = {"gt": 1, "ge": 1, "lt": -1, "le": -1}
_NESTED = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}


def _magnitude(width: Array, values: Array) -> Array:
    return jnp.sqrt((values * values.conj()).real + width**2)


def _larger(sign: int, width: Array, first: Array, second: Array) -> Array:
    return (first + second + sign * _magnitude(width, first - second)) / 2


def _largest(sign: int, width: Array, values: Array, axes: Any, **_: Any) -> Array:
    return sign * width * jax.nn.logsumexp(sign * values / width, axes)


_RULES: dict[str, Callable[..., Array]] = {
    "abs": _magnitude,
    "sign": lambda width, values: values / _magnitude(width, values),
    "sqrt": lambda width, values, **_: jnp.sqrt(values + width**2),
    "max": partial(_larger, 1),
    "min": partial(_larger, -1),
    "reduce_max": partial(_largest, 1),
    "reduce_min": partial(_largest, -1),
}
_ROUNDED = frozenset({*_RULES, *_COMPARISONS})


def can_round_off(program: Program) -> bool:
    return not _ROUNDED.isdisjoint(program.primitives)


def rounded_off(program: Program, constants: Constants) -> tuple[Program, Constants]:
    def sharp(*arguments: Array) -> Array:
        return replay(program, constants, *(each.T for each in arguments))

    def smooth(*arguments: Array) -> Array:
        inputs = [(each, None) for each in arguments[:-1]]
        result: Array = _evaluate(jax.make_jaxpr(sharp)(*arguments[:-1]), inputs, arguments[-1])[0][
            0
        ]
        return result

    real = np.finfo(program.arguments[0].dtype).dtype
    return trace(smooth, [*program.arguments, jax.ShapeDtypeStruct((), real)])


def _evaluate(closed: ClosedJaxpr, inputs: list[Any], width: Array) -> list[Any]:
    """Values come paired with None or, if they are comparisons, with how true they are."""
    jaxpr = closed.jaxpr
    known = dict(zip(jaxpr.invars, inputs, strict=True))
    known.update((name, (x, None)) for name, x in zip(jaxpr.constvars, closed.consts, strict=True))

    def read(atom: Any) -> Any:
        return (
            (jnp.asarray(atom.val, getattr(atom.aval, "dtype", None)), None)
            if isinstance(atom, Literal)
            else known[atom]
        )

    for equation in jaxpr.eqns:
        name, given = equation.primitive.name, list(map(read, equation.invars))
        values = [value for value, _ in given]
        if name in _NESTED and (_ROUNDED | {"select_n"}).intersection(primitives(equation)):
            results = _evaluate(equation.params[_NESTED[name]], given, width)
        else:
            primitive = equation.primitive
            exact = primitive.bind(*values, **primitive.get_bind_params(equation.params))
            results = [(each, None) for each in (exact if primitive.multiple_results else [exact])]
            if not primitive.multiple_results and values:
                results = [_soften(name, equation.params, given, exact, width)]
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def _soften(name: str, settings: Any, given: list[Any], exact: Array, width: Array) -> Any:
    values, truth = [value for value, _ in given], given[0][1]
    if name == "broadcast_in_dim" and truth is not None:
        return exact, jax.lax.broadcast_in_dim(truth, exact.shape, settings["broadcast_dimensions"])
    if not jnp.issubdtype(values[-1].dtype, jnp.inexact):
        return exact, None
    # Infinite bounds, and the branches that a guard avoids, must not reach the sums.
    finite = jnp.all(jnp.isfinite(jnp.stack(jnp.broadcast_arrays(*values))), axis=0)
    safe = [jnp.where(finite, each, 1) for each in values]
    if name in _COMPARISONS:
        lead = _COMPARISONS[name] * (safe[0] - safe[1])
        return exact, jnp.where(finite, (1 + lead / _magnitude(width, lead)) / 2, exact)
    if name == "select_n" and truth is not None:
        soft = safe[1] + truth * (safe[2] - safe[1])
    elif name.startswith("reduce_") and name in _RULES:
        return _RULES[name](width, *values, **settings).astype(exact.dtype), None
    elif name in _RULES:
        soft = _RULES[name](width, *safe, **settings)
    else:
        return exact, None
    return jnp.where(
        finite, soft, jax.lax.stop_gradient(exact) if name == "sqrt" else exact
    ).astype(exact.dtype), None
