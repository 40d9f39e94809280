"""Read from a staged criterion what suits it. No verdict on a climb rests on a guess here."""

from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr

from jaxrot.staging.program import Instruction, Program, equations, primitives
from jaxrot.staging.replay import replay

LAPACK = frozenset(
    """cholesky eig eigh geqp3 geqrf hessenberg householder_product lu ormqr qr schur svd
    triangular_solve tridiagonal tridiagonal_solve""".split()  # noqa: SIM905
)
_LOADINGS, _PHI = 0, 1
_ODD, _EVEN, _MIXED = "odd", "even", "mixed"
_KEEP_PARITY = frozenset(
    """broadcast_in_dim conj convert_element_type copy dynamic_slice gather imag neg real reshape
    slice split squeeze stop_gradient transpose""".split()  # noqa: SIM905
)
# Smooth to any order, so that a program of these alone needs no further tracing.
_PLAIN = frozenset(
    """add broadcast_in_dim conj div dot_general exp integer_pow log log1p mul neg pow real
    reduce_prod reduce_sum reshape slice sqrt square squeeze sub transpose""".split()  # noqa: SIM905
)
_KINKS = frozenset({"abs", "clamp", "max", "min", "reduce_max", "reduce_min", "sort", "top_k"})
_SATURATING = frozenset({"erf", "erfc", "exp", "exp2", "logistic", "pow", "reduce_prod", "tanh"})


def is_callback(primitive: str) -> bool:
    return "callback" in primitive


def calls_back(program: Program) -> bool:
    """To Python: to compute, or to print."""
    effects = any(each.equation.effects for each in program.instructions)
    return effects or any(map(is_callback, program.primitives))


def is_rational(program: Program) -> bool:
    """Then it has no kink, however it is written."""
    arithmetic = _PLAIN - {"exp", "log", "log1p", "pow", "sqrt"}
    return program.primitives <= arithmetic | (_KEEP_PARITY - {"stop_gradient"}) | {"jit"}


def uses_phi(program: Program) -> bool:
    return any(_PHI in instruction.inputs for instruction in program.instructions)


def is_even(program: Program) -> bool:
    """Whether the criterion sees each loading only through its magnitude."""
    parities = {_LOADINGS: _ODD, _PHI: _MIXED}
    for instruction in program.instructions:
        seen = [parities[slot] for slot in instruction.inputs if slot in parities]
        if seen:
            parities.update(dict.fromkeys(instruction.outputs, _parity(instruction, seen)))
    return parities.get(program.result) == _EVEN


def _parity(instruction: Instruction, seen: list[str]) -> str:
    name, odd = instruction.name, seen.count(_ODD)
    if _MIXED in seen:
        return _MIXED
    if not odd or name in ("abs", "square", "pow"):
        return _EVEN
    if name == "integer_pow":
        return _ODD if instruction.equation.params["y"] % 2 else _EVEN
    if name in ("mul", "div") or name in _KEEP_PARITY:
        return _ODD if odd % 2 else _EVEN
    return _MIXED


@lru_cache(maxsize=64)
def has_kinks(program: Program) -> bool:
    """Whether the loadings pass through a known kink. Others show when a climb stalls."""
    varying = {_LOADINGS, _PHI}
    for instruction in program.instructions:
        if instruction.name == "stop_gradient" or varying.isdisjoint(instruction.inputs):
            continue
        varying.update(instruction.outputs)
        if not _KINKS.isdisjoint(primitives(instruction.equation)):
            users = [each for each in program.instructions if instruction.outputs[0] in each.inputs]
            # abs(L) ** 2 is how complex loadings are squared, and it is smooth.
            if not users or any(each.name not in ("integer_pow", "square") for each in users):
                return True
    return False


def may_underflow(program: Program) -> bool:
    """Whether slopes that are all zero more likely underflowed than met a plateau."""
    powers = [
        each.equation.params["y"] for each in program.instructions if each.name == "integer_pow"
    ]
    steep = not _SATURATING.isdisjoint(program.primitives) or any(power > 8 for power in powers)
    return steep and _KINKS.isdisjoint(program.primitives - {"abs"})


@lru_cache(maxsize=64)
def has_batched_lapack(program: Program) -> bool:
    """Two such programs at once can starve XLA's threads, as `prepare_all` explains."""
    nested = (each for step in program.instructions for each in equations(step.equation))
    operands: Any = (each.invars[0] for each in nested if each.primitive.name in LAPACK)
    return any(operand.aval.ndim > 2 for operand in operands)


@lru_cache(maxsize=64)
def is_stepped(program: Program) -> bool:
    """Whether the value depends on the rotation, but only in ways that have no slope."""
    if _PLAIN.issuperset(program.primitives):
        return False

    def slopes(cotangent: Any, loadings: Any, phi: Any, *rest: Any) -> Any:
        return jax.vjp(lambda *both: _replayed(program, *both, *rest), loadings, phi)[1](cotangent)

    inputs = program.abstract_inputs()
    value = jax.ShapeDtypeStruct((), np.finfo(inputs[0].dtype).dtype)
    varies = any(_needed(partial(_replayed, program), *inputs)[:2])
    return varies and not _needed(slopes, value, *inputs)[0]


def _needed(function: Any, *inputs: Any) -> list[bool]:
    jaxpr = jax.make_jaxpr(function)(*inputs)
    return dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars))[1]


@lru_cache(maxsize=64)
def is_twice_differentiable(program: Program) -> bool:
    """A derivative rule that calls back to Python, or loops, has no derivative of its own."""
    if _PLAIN.issuperset(program.primitives):
        return True

    def curvature(loadings: Any, *rest: Any) -> Any:
        slopes = jax.grad(lambda values: _replayed(program, values, *rest))
        return jax.vjp(slopes, loadings)[1](loadings)

    try:
        jax.eval_shape(curvature, *program.abstract_inputs())
    except ValueError, TypeError, NotImplementedError:
        return False
    return True


def _replayed(program: Program, loadings: Any, phi: Any, own: Any, constants: Any) -> Any:
    return replay(program, constants, loadings, phi, *own)
