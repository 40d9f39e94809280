"""Run a staged program with the axes of every array reversed.

The solver keeps loadings as m x p so that loops run along the long axis. XLA's CPU back end
does not move transposes through a program, so a criterion called on the transpose would
still run along the short one, at half the speed.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrot.engine.staging import Constants, Instruction, Program, fingerprint

ELEMENTWISE = frozenset(
    """abs add and atan2 complex conj convert_element_type copy cos div eq exp expm1 ge gt imag
    integer_pow is_finite le log log1p logistic lt max min mul ne neg not or pow real rsqrt
    select_n sign sin sqrt square stop_gradient sub tanh""".split()  # noqa: SIM905
)
REDUCTIONS = frozenset({"reduce_sum", "reduce_prod", "reduce_max", "reduce_min"})


def replay(program: Program, constants: Constants, *arguments: Array) -> Array:
    """The arguments and the result are transposed; the constants are not."""
    slots: dict[int, Array] = dict(enumerate(arguments))
    scalars, arrays = iter(range(len(constants.scalars))), iter(constants.arrays)
    for constant in program.constants:
        value = constants.scalars[next(scalars)] if constant.shape is None else next(arrays)
        slots[constant.slot] = jnp.asarray(value, constant.dtype).T
    with jax.default_matmul_precision("highest"):
        for instruction in program.instructions:
            results = _reversed(instruction, [slots[slot] for slot in instruction.inputs])
            slots.update(zip(instruction.outputs, results, strict=True))
    return slots[program.result]


def with_derivative_rules(program: Program, constants: Constants) -> Program:
    """Custom derivative rules can capture values too, which only tracing them reveals."""
    if not program.has_custom_rules:
        return program
    gradient = jax.grad(lambda numbers, *values: replay(program, numbers, *values).sum(), (1, 2))
    shapes = [jax.ShapeDtypeStruct(each.shape[::-1], each.dtype) for each in program.arguments]
    traced = jax.make_jaxpr(gradient)(constants, *shapes)
    return replace(program, derivative_rules=fingerprint(traced))


def _reversed(instruction: Instruction, operands: list[Array]) -> Sequence[Array]:
    name, settings = instruction.name, instruction.equation.params
    if name in ELEMENTWISE:
        return _bind(instruction, operands)
    if name in REDUCTIONS:
        axes = tuple(operands[0].ndim - 1 - axis for axis in reversed(settings["axes"]))
        return _bind(instruction, operands, axes=axes)
    if name == "broadcast_in_dim":
        shape, kept = settings["shape"], settings["broadcast_dimensions"]
        axes = tuple(len(shape) - 1 - axis for axis in reversed(kept))
        return [lax.broadcast_in_dim(operands[0], shape[::-1], axes)]
    if name == "slice":
        bounds = (settings[key] for key in ("start_indices", "limit_indices", "strides"))
        return [lax.slice(operands[0], *(bound and bound[::-1] for bound in bounds))]
    return [result.T for result in _bind(instruction, [operand.T for operand in operands])]


def _bind(instruction: Instruction, operands: list[Array], **changes: Any) -> Sequence[Array]:
    equation = instruction.equation
    settings = equation.primitive.get_bind_params({**equation.params, **changes})
    with equation.ctx.manager:
        results = equation.primitive.bind(*operands, **settings)
    return results if equation.primitive.multiple_results else [results]
