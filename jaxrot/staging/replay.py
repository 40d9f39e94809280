"""Run a staged program with the axes of every array reversed.

The solver keeps loadings as m x p so that loops run along the long axis. XLA's CPU back end
does not move transposes through a program, so a criterion called on the transpose would
still run along the short one, at half the speed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import JaxprEqn

from jaxrot.dialect import xp
from jaxrot.geometry.algebra import total
from jaxrot.staging.logarithm import MOST_TERMS, summed_logarithms
from jaxrot.staging.program import Constants, Instruction, Program, fingerprint
from jaxrot.trees import is_key

ELEMENTWISE = frozenset(
    """abs add and atan2 complex conj convert_element_type copy cos div eq exp expm1 ge gt imag
    integer_pow is_finite le log log1p logistic lt max min mul ne neg not or pow real rsqrt
    select_n sign sin sqrt square stop_gradient sub tanh""".split()  # noqa: SIM905
)
REDUCTIONS = frozenset({"reduce_sum", "reduce_prod", "reduce_max", "reduce_min"})


def replay(
    program: Program, constants: Constants, *arguments: Array, rewrite: bool = True
) -> Array:
    """The arguments and the result are transposed; the constants are not.

    `rewrite` allows quicker forms, whose derivatives rest on rules of their own.
    """
    slots = loaded(program, constants, *arguments)
    run(program.instructions, slots, rewrite)
    return slots[program.result]


def loaded(program: Program, constants: Constants, *arguments: Any) -> dict[int, Any]:
    """The slots before the first instruction."""
    slots = dict(enumerate(arguments))
    scalars, arrays = iter(range(len(constants.scalars))), iter(constants.arrays)
    for constant in program.constants:
        value = constants.scalars[next(scalars)] if constant.shape is None else next(arrays)
        slots[constant.slot] = xp.asarray(value, constant.dtype).T
    return slots


def run(instructions: Iterable[Instruction], slots: dict[int, Array], rewrite: bool = True) -> None:
    """Fill the slots that the instructions write."""
    logged: dict[int, Array] = {}  # the arguments of logarithms, by their results' slots
    with jax.default_matmul_precision("highest"):
        for instruction in instructions:
            operands = [slots[slot] for slot in instruction.inputs]
            if rewrite and instruction.name == "log" and _suits_summed_logarithms(operands[0]):
                logged[instruction.outputs[0]] = operands[0]
            axes = instruction.equation.params["axes"] if instruction.name == "reduce_sum" else ()
            if 1 in axes and instruction.inputs[0] in logged:
                sums = summed_logarithms(logged[instruction.inputs[0]])
                results: Sequence[Array] = [jnp.sum(sums) if 0 in axes else sums]
            else:
                results = _reversed(instruction, operands)
            slots.update(zip(instruction.outputs, results, strict=True))


def with_derivative_rules(program: Program, constants: Constants) -> Program:
    """Custom derivative rules can capture values too, which only tracing them reveals."""
    if not program.has_custom_rules:
        return program
    gradient = jax.grad(lambda numbers, *values: replay(program, numbers, *values).sum(), (1, 2))
    loadings, phi, own, _ = program.abstract_inputs()
    traced = jax.make_jaxpr(gradient)(constants, loadings, phi, *own)
    return replace(program, derivative_rules=fingerprint(traced))


def _suits_summed_logarithms(values: Array) -> bool:
    return values.dtype == "float64" and values.ndim == 2 and len(values) <= MOST_TERMS


def _reversed(instruction: Instruction, operands: list[Array]) -> Sequence[Array]:
    name, equation, settings = instruction.name, instruction.equation, instruction.equation.params
    if name in ELEMENTWISE:
        return bind(equation, *operands)
    if name == "reduce_sum" and len(settings["axes"]) == operands[0].ndim == 2:
        return [total(operands[0])]
    if name in REDUCTIONS:
        axes = tuple(operands[0].ndim - 1 - axis for axis in reversed(settings["axes"]))
        return bind(equation, *operands, axes=axes)
    if name == "broadcast_in_dim":
        shape, kept = settings["shape"], settings["broadcast_dimensions"]
        axes = tuple(len(shape) - 1 - axis for axis in reversed(kept))
        return [lax.broadcast_in_dim(operands[0], shape[::-1], axes)]
    if name == "slice":
        bounds = (settings[key] for key in ("start_indices", "limit_indices", "strides"))
        return [lax.slice(operands[0], *(bound and bound[::-1] for bound in bounds))]
    apply = partial(bind, equation)
    if name == "pure_callback" and settings["vmap_method"] is None:  # or lanes could not map it
        apply = partial(apply, vmap_method="sequential")
    if name.startswith("random_") and any(map(_ignores_later_keys, operands)):
        apply = jax.custom_batching.sequential_vmap(apply)
    return [result.T for result in apply(*(operand.T for operand in operands))]


def _ignores_later_keys(operand: Array) -> bool:
    """Under `vmap`, these generators draw everything from the first key."""
    return is_key(operand) and "rbg" in str(jax.random.key_impl(operand))


def bind(equation: JaxprEqn, *operands: Any, **changes: Any) -> Sequence[Array]:
    """Apply a traced operation to other operands, with `changes` to its settings."""
    settings = equation.primitive.get_bind_params({**equation.params, **changes})
    mesh = jax.sharding.get_abstract_mesh()  # the caller's now, not the one at staging
    with equation.ctx.manager, jax.sharding.use_abstract_mesh(mesh):
        results = equation.primitive.bind(*operands, **settings)
    return results if equation.primitive.multiple_results else [results]
