"""A staged criterion with its kinks rounded off, by a width that is its last argument.

Each rule tends to its primitive as the width tends to zero. Sorting is left as it is.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Jaxpr, JaxprEqn, Var

from jaxrot.staging.program import Constants, Program, primitives, trace
from jaxrot.staging.replay import replay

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
    "sqrt": lambda width, values: jnp.sqrt(values + width**2),
    "pow": lambda width, base, power: jnp.where(base < 0, base, base + width**2) ** power,
    "log": lambda width, values: jnp.log(values + width**2),  # as in a root written with exp
    "max": partial(_larger, 1),
    "min": partial(_larger, -1),
    "reduce_max": partial(_largest, 1),
    "reduce_min": partial(_largest, -1),
}
_ROUNDED = frozenset({*_RULES, *_COMPARISONS})


def can_round_off(program: Program) -> bool:
    return not _ROUNDED.isdisjoint(program.primitives - {"log"})


class _Value(NamedTuple):
    array: Array
    varies: bool = False  # with the rotation; a tie between constants must stay as it is
    truth: Array | None = None  # of a comparison, from zero to one
    unsigned: bool = False  # never negative, so that comparing it with zero is a guard, not a kink


def rounded_off(program: Program, constants: Constants) -> tuple[Program, Constants]:
    def sharp(*arguments: Array) -> Array:
        return replay(program, constants, *(each.T for each in arguments), rewrite=False)

    def smooth(*arguments: Array) -> Array:
        *given, width = arguments
        inputs = [_Value(each, varies=place < 2) for place, each in enumerate(given)]
        return _evaluate(jax.make_jaxpr(sharp)(*given), inputs, width)[0].array

    real = np.finfo(program.arguments[0].dtype).dtype
    return trace(smooth, [*program.arguments, jax.ShapeDtypeStruct((), real)])


def _evaluate(jaxpr: Jaxpr, inputs: list[_Value], width: Array) -> list[_Value]:
    known = dict(zip(jaxpr.invars, inputs, strict=True))
    known.update(zip(jaxpr.constvars, map(_Value, jaxpr.consts), strict=True))

    def read(atom: Any) -> _Value:
        return (
            known[atom] if isinstance(atom, Var) else _Value(jnp.array(atom.val, atom.aval.dtype))
        )

    for equation in jaxpr.eqns:
        primitive, given = equation.primitive, list(map(read, equation.invars))
        name, varies = primitive.name, any(each.varies for each in given)
        if name in _NESTED and (_ROUNDED | {"select_n"}).intersection(primitives(equation)):
            results = _evaluate(equation.params[_NESTED[name]], given, width)
        else:
            settings = primitive.get_bind_params(equation.params)
            exact = primitive.bind(*(each.array for each in given), **settings)
            if primitive.multiple_results:
                results = [_Value(each, varies) for each in exact]
            else:
                results = [
                    _soften(name, settings, given, exact, width) if varies else _Value(exact)
                ]
            if _is_unsigned(equation, given):
                results = [results[0]._replace(unsigned=True)]
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def _is_unsigned(equation: JaxprEqn, given: list[_Value]) -> bool:
    name = equation.primitive.name
    if name in ("add", "real", "reduce_sum", "transpose", "broadcast_in_dim"):
        return all(each.unsigned for each in given)
    if name == "mul":
        return given[0].array is given[1].array or all(each.unsigned for each in given)
    return name in ("abs", "square") or name == "integer_pow" and equation.params["y"] % 2 == 0


def _soften(name: str, settings: Any, given: list[_Value], exact: Array, width: Array) -> _Value:
    values, truth = [each.array for each in given], given[0].truth
    if name == "broadcast_in_dim" and truth is not None:
        axes = settings["broadcast_dimensions"]
        return _Value(exact, True, jax.lax.broadcast_in_dim(truth, exact.shape, axes))
    chooses = name == "select_n" and truth is not None
    if not (chooses or name in _ROUNDED) or not jnp.issubdtype(values[-1].dtype, jnp.inexact):
        return _Value(exact, True)
    if name.startswith("reduce_"):
        return _Value(_RULES[name](width, *values, **settings).astype(exact.dtype), True)

    # Infinite bounds, and the branches that a guard avoids, must not reach the sums.
    finite = reduce(jnp.logical_and, map(jnp.isfinite, values))
    safe = [jnp.where(finite, each, 1) for each in values]
    if name in _COMPARISONS:
        lead = _COMPARISONS[name] * (safe[0] - safe[1])
        finite &= ~(given[0].unsigned & (values[1] == 0))
        share = (1 + lead / _magnitude(width, lead)) / 2
        return _Value(exact, True, jnp.where(finite, share, exact))
    if name == "select_n" and truth is not None:
        soft = (1 - truth) * safe[1] + truth * safe[2]
    else:
        soft = _RULES[name](width, *safe)
    # These have an infinite slope at zero, which would spoil the other branch.
    otherwise = values[0] if name in ("sqrt", "pow", "log") else exact
    return _Value(jnp.where(finite, soft, otherwise).astype(exact.dtype), True)
