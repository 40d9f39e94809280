"""Trace a function into a program without its numbers, to be compiled once and reused.

A criterion is traced anew on each call, so it never goes stale. Its constants become
arguments, so that a fresh lambda or a new parameter value meets an equal program.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal, jaxprs_in_params

from jaxrot.trees import is_key

_CUSTOM_RULES = frozenset({"custom_jvp_call", "custom_vjp_call"})
_REMEMBERED = frozenset({"checkpoint", "cond", "remat2", "scan", "while"})
_occasion, _occasions = jax.make_user_context(), itertools.count()  # part of JAX's cache keys


class Constants(NamedTuple):
    scalars: Any  # one vector, since each argument costs time to pass
    arrays: tuple[Any, ...]


@dataclass(frozen=True)
class Instruction:
    """One primitive, reading and writing numbered slots."""

    name: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    settings: Hashable
    equation: JaxprEqn = field(compare=False)


class Constant(NamedTuple):
    slot: int
    dtype: Any
    shape: tuple[int, ...] | None  # None for an element of `Constants.scalars`


@dataclass(frozen=True)
class Program:
    """The arguments fill the first slots. Equal programs compute the same function."""

    arguments: tuple[jax.ShapeDtypeStruct, ...]
    constants: tuple[Constant, ...]
    instructions: tuple[Instruction, ...]
    result: int
    derivative_rules: Hashable = None

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.arguments, self.constants, self.instructions, self.derivative_rules))

    @cached_property
    def primitives(self) -> frozenset[str]:
        return frozenset(name for each in self.instructions for name in primitives(each.equation))

    @property
    def has_custom_rules(self) -> bool:
        return not _CUSTOM_RULES.isdisjoint(self.primitives)

    def abstract_inputs(self) -> tuple[Any, Any, tuple[Any, ...], Constants]:
        """The loadings, phi and the other arguments, all transposed, and the constants."""
        describe = jax.ShapeDtypeStruct
        loadings, phi, *own = (describe(each.shape[::-1], each.dtype) for each in self.arguments)
        scalars = sum(each.shape is None for each in self.constants)
        arrays = (
            describe(each.shape, each.dtype) for each in self.constants if each.shape is not None
        )
        real = np.finfo(loadings.dtype).dtype
        return loadings, phi, tuple(own), Constants(describe((scalars,), real), tuple(arrays))


def trace(
    function: Callable[..., Any], arguments: Sequence[jax.ShapeDtypeStruct]
) -> tuple[Program, Constants]:
    """`function` must be a fresh object: JAX remembers the trace of one that it has seen."""
    program, constants = _trace(function, arguments)
    if _REMEMBERED.isdisjoint(program.primitives):
        return program, constants
    # JAX remembers the bodies of loops and branches too, and with them the globals that they read.
    with _occasion(next(_occasions)):
        return _trace(function, arguments)


def _trace(
    function: Callable[..., Any], arguments: Sequence[jax.ShapeDtypeStruct]
) -> tuple[Program, Constants]:
    with jax.default_matmul_precision("highest"):
        jaxpr = jax.make_jaxpr(function)(*arguments)
    builder = _Builder(len(arguments))
    (result,) = builder.inline(jaxpr, range(len(arguments)))
    program = Program(
        tuple(arguments), tuple(builder.constants), tuple(builder.instructions), result
    )
    return program, Constants(np.array(builder.scalars, np.float64), tuple(builder.arrays))


class _Builder:
    def __init__(self, slots: int) -> None:
        self.slots = slots
        self.constants: list[Constant] = []
        self.instructions: list[Instruction] = []
        self.scalars: list[float] = []
        self.arrays: list[Any] = []

    def inline(self, jaxpr: Jaxpr, inputs: Sequence[int]) -> list[int]:
        slots = dict(zip(jaxpr.invars, inputs, strict=True))
        for variable, value in zip(jaxpr.constvars, jaxpr.consts, strict=True):
            slots[variable] = self._constant(value, variable.aval)

        def read(atom: Any) -> int:
            return self._constant(atom.val, atom.aval) if isinstance(atom, Literal) else slots[atom]

        for equation in jaxpr.eqns:
            name, operands = equation.primitive.name, tuple(map(read, equation.invars))
            if name == "jit":
                outputs = self.inline(equation.params["jaxpr"], operands)
            else:
                outputs = [self._slot() for _ in equation.outvars]
                settings = fingerprint(equation.params, name)
                self.instructions.append(
                    Instruction(name, operands, tuple(outputs), settings, equation)
                )
            slots.update(zip(equation.outvars, outputs, strict=True))
        return list(map(read, jaxpr.outvars))

    def _slot(self) -> int:
        self.slots += 1
        return self.slots - 1

    def _constant(self, value: Any, description: Any) -> int:
        dtype, shape = description.dtype, description.shape
        if is_key(description):  # it travels as plain integers
            data = self._constant(bits := jax.random.key_data(value), bits)
            wrap = partial(jax.random.wrap_key_data, impl=jax.random.key_impl(value))
            return self.inline(jax.make_jaxpr(wrap)(bits), [data])[0]
        if not isinstance(value, jax.Array):
            # A copy: JAX ties an array object to the precision mode it was first seen in.
            value = np.array(value, dtype)
            if shape == () and (dtype.kind == "f" or dtype.kind in "biu" and abs(value) < 2**24):
                shape = None
        (self.scalars if shape is None else self.arrays).append(value)
        self.constants.append(Constant(self._slot(), dtype, shape))
        return self.constants[-1].slot


def fingerprint(value: Any, primitive: str = "") -> Hashable:
    """A key that is equal only for settings, or nested programs, that mean the same."""
    if isinstance(value, dict):
        # The rules themselves are opaque closures; `Program.derivative_rules` stands for them.
        names = ("call_jaxpr", "num_consts") if primitive in _CUSTOM_RULES else value
        return tuple((name, fingerprint(value[name])) for name in names)
    if isinstance(value, tuple | list):
        return tuple(map(fingerprint, value))
    if isinstance(value, Jaxpr):
        return _structure(value), tuple(map(_content, value.consts))
    return _content(value) if isinstance(value, np.ndarray) else value


def _structure(jaxpr: Jaxpr) -> Hashable:
    numbers: dict[Any, int] = {}

    def name(atoms: Sequence[Any]) -> Hashable:
        return tuple(
            _content(atom.val)
            if isinstance(atom, Literal)
            else (numbers.setdefault(atom, len(numbers)), atom.aval)
            for atom in atoms
        )

    head = name([*jaxpr.constvars, *jaxpr.invars])
    body = tuple(
        (
            each.primitive,
            name(each.invars + each.outvars),
            fingerprint(each.params, str(each.primitive)),
        )
        for each in jaxpr.eqns
    )
    return head, body, name(jaxpr.outvars)


def _content(value: Any) -> Hashable:
    array = np.asarray(jax.random.key_data(value) if is_key(value) else value)
    return array.dtype, array.shape, array.tobytes()


def equations(equation: JaxprEqn) -> Iterator[JaxprEqn]:
    """An equation, and all that are nested in it."""
    yield equation
    for jaxpr in jaxprs_in_params(equation.params):
        for inner in jaxpr.eqns:
            yield from equations(inner)


def primitives(equation: JaxprEqn) -> Iterator[str]:
    return (each.primitive.name for each in equations(equation))
