"""A criterion as g(sums over the rows of h(row)), so that any rows can stand in for all of them.

The matrix is so tall that an axis of its length is taken for the rows. Every operation on such an
axis must keep the rows apart, or add them up. An h may read the results of other sums.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrot.staging.program import Instruction, Program
from jaxrot.staging.replay import ELEMENTWISE, REDUCTIONS, run

LOADINGS, PHI = 0, 1
_POINTWISE = ELEMENTWISE | {"asinh", "atan", "atanh", "cosh", "erf", "erfc", "exp2", "sinh", "tan"}
_REARRANGING = frozenset({"broadcast_in_dim", "concatenate", "slice", "squeeze", "transpose"})
_LINEAR = _REARRANGING | {"add", "copy", "neg", "reduce_sum", "reshape", "rev", "sub"}


@dataclass(frozen=True, eq=False)
class RowSums:
    """Its numbers are slots of the program."""

    program: Program
    kinds: Mapping[int, Any]  # the shape and type of each value
    axes: Mapping[int, int]  # where the rows are, in each value that has them
    sums: tuple[int, ...]  # except the quadratic ones, which a root of A'A gives as well as A
    carried: tuple[int, ...]  # the values without rows that change, and that the h's read

    def evaluate(self, known: Mapping[int, Array], wanted: Sequence[int], weights: Array) -> Any:
        """On as many rows as there are weights. All values are transposed, as in `replay`."""
        slots = dict(known)
        run(self._on_rows(_needed(self.program, wanted, known), slots, weights), slots)
        return [slots[slot] for slot in wanted]

    def terms(self, known: Mapping[int, Array], weights: Array) -> list[Array]:
        """The sums. One that another reads is `known` to that one, and worked out all the same."""
        makers = {each.outputs[0]: each for each in self.program.instructions if each.outputs}
        operands = [slot for each in self.sums for slot in makers[each].inputs]
        ready = dict(zip(operands, self.evaluate(known, operands, weights), strict=True))
        own = ({slot: ready[slot] for slot in makers[each].inputs} for each in self.sums)
        return [
            self.evaluate(x, [each], weights)[0] for x, each in zip(own, self.sums, strict=True)
        ]

    def blanks(self, slots: Iterable[int]) -> list[np.ndarray]:
        """Ones in the shapes of these values."""
        kinds = (self.kinds[slot] for slot in slots)
        return [np.ones(kind.shape[::-1], kind.dtype) for kind in kinds]

    def _on_rows(
        self, instructions: Iterable[Instruction], slots: dict[int, Array], weights: Array
    ) -> Iterable[Instruction]:
        """Resized, and with the terms of each sum weighted just before it runs."""
        rows = self.program.arguments[0].shape[0]
        for each in instructions:
            settings = dict(each.equation.params)
            if each.outputs[0] in self.axes:
                for name in settings.keys() & {"shape", "new_sizes", "limit_indices"}:
                    settings[name] = tuple(len(weights) if n == rows else n for n in settings[name])
            elif each.inputs and each.inputs[0] in self.axes:
                terms, behind = slots[each.inputs[0]], self.axes[each.inputs[0]]
                slots[-1] = terms * weights.astype(terms.dtype).reshape(-1, *[1] * behind)
                each = replace(each, inputs=(-1, *each.inputs[1:]))
            for name in settings.keys() & {"new_dtype", "preferred_element_type", "dtype"}:
                settings[name] = _as_precise(settings[name], weights.dtype)
            yield replace(each, equation=each.equation.replace(params=settings))


def _as_precise(dtype: Any, real: Any) -> Any:
    """The weights' precision is that of the whole evaluation."""
    single = {"float64": jnp.dtype("float32"), "complex128": jnp.dtype("complex64")}
    return single.get(str(dtype), dtype) if real == "float32" else dtype


def _needed(program: Program, wanted: Iterable[int], known: Iterable[int]) -> list[Instruction]:
    known = set(known)
    missing, needed = set(wanted) - known, []
    for each in reversed(program.instructions):
        if not missing.isdisjoint(each.outputs):
            needed.append(each)
            missing |= set(each.inputs) - known
    return needed[::-1]


@lru_cache(maxsize=64)
def row_sums(program: Program, by_root: bool = True) -> RowSums | None:
    """None if the rows meet in any other way, as in a maximum, a sort or a difference.

    Unless `by_root`, quadratic sums are like any others.
    """
    loadings = program.arguments[0]
    rows, real = loadings.shape[0], loadings.dtype.kind == "f"
    kinds: dict[int, Any] = dict(enumerate(program.arguments))
    instructions = _needed(program, [program.result], ())
    for each in instructions:
        kinds.update(zip(each.outputs, (x.aval for x in each.equation.outvars), strict=True))
    shapes = {slot: each.shape for slot, each in kinds.items()}
    shapes |= {each.slot: each.shape or () for each in program.constants}
    if any(shape.count(rows) > 1 for shape in shapes.values()):
        return None
    axes = {slot: shape.index(rows) for slot, shape in shapes.items() if rows in shape}

    degrees = {slot: 1 if slot == LOADINGS else math.nan for slot in axes}
    varying, sums = {LOADINGS, PHI}, []
    for each in instructions:
        if not varying.isdisjoint(each.inputs):
            varying.update(each.outputs)
        if axes.keys().isdisjoint((*each.inputs, *each.outputs)):
            continue
        if not _keeps_rows_apart(each, axes, shapes):
            return None
        degree, (slot,) = _degree(each, [degrees.get(x, 0) for x in each.inputs]), each.outputs
        if slot in axes:
            degrees[slot] = degree
        elif not (by_root and real and degree == 2):
            sums.append(slot)

    read = _read_by_rows(instructions, sums, axes)
    carried = tuple(sorted(read & (varying | _made_from(instructions, axes))))
    if any(not jnp.issubdtype(kinds[slot].dtype, jnp.inexact) for slot in (*sums, *carried)):
        return None
    return RowSums(program, kinds, axes, tuple(sums), carried)


def is_polynomial(program: Program) -> bool:
    return (
        _LINEAR | {"convert_element_type", "integer_pow", "mul", "square"}
    ) >= program.primitives


@lru_cache(maxsize=64)
def is_quartic(split: RowSums) -> bool:
    """Whether each sum is a polynomial of at most the second degree in a row's squared loadings."""
    degrees = dict.fromkeys(split.axes, math.nan)
    for each in _needed(split.program, split.sums, ()):
        name, power = each.name, each.equation.params.get("y", 2)
        given = [degrees[slot] if slot in split.axes else 0 for slot in each.inputs]
        degree = _degree(each, [float(np.max(given))] if name in _LINEAR else given)
        if {*each.inputs} == {LOADINGS} and name in ("mul", "square", "integer_pow"):
            degree = power / 2 if power > 0 and power % 2 == 0 else math.nan
        degrees[each.outputs[0]] = degree
    return bool(split.sums) and all(degrees[slot] <= 2 for slot in split.sums)


def _made_from(instructions: Iterable[Instruction], slots: Iterable[int]) -> set[int]:
    made = set(slots)
    for each in instructions:
        made.update(() if made.isdisjoint(each.inputs) else each.outputs)
    return made


def _read_by_rows(instructions: Sequence[Instruction], sums: Any, axes: Any) -> set[int]:
    """The values without rows that the terms of these sums are made from."""
    reached, read = set(sums), set[int]()
    for each in reversed(instructions):
        if each.outputs[0] in reached:
            reached.update(slot for slot in each.inputs if slot in axes)
            read.update(slot for slot in each.inputs if slot not in axes)
    return read


def _keeps_rows_apart(instruction: Instruction, axes: Mapping[int, int], shapes: Any) -> bool:
    """Or adds them up. What cuts or joins the rows changes their number, and so is no such sum."""
    name, settings = instruction.name, instruction.equation.params
    given, made = [axes.get(slot) for slot in instruction.inputs], axes.get(instruction.outputs[0])
    if name in _POINTWISE:
        return True
    if name in REDUCTIONS:
        return name == "reduce_sum" or made is not None
    if name == "dot_general":
        pairs = [pair for kind in settings["dimension_numbers"] for pair in zip(*kind, strict=True)]
        return tuple(given) in pairs if None not in given else made is not None
    if made is None or None in given and name != "broadcast_in_dim":
        return name == "iota" and settings["dimension"] != made
    if name == "reshape":
        before, after = shapes[instruction.inputs[0]], shapes[instruction.outputs[0]]
        ahead = math.prod(before[: given[0]]) == math.prod(after[:made])
        return ahead and settings["dimensions"] is None
    return name in _REARRANGING or name == "rev" and made not in settings["dimensions"]


def _degree(instruction: Instruction, given: list[float]) -> float:
    """As a homogeneous polynomial in one row of the loadings; NaN if it is none."""
    name = instruction.name
    if name in ("mul", "dot_general"):
        return sum(given)
    if name in ("square", "integer_pow"):
        power = instruction.equation.params.get("y", 2)
        return given[0] * power if power >= 0 else math.nan
    if name == "div" and given[1] == 0:
        return given[0]
    alike = all(each == given[0] for each in given[1:])
    return given[0] if given and alike and (name in _LINEAR or given[0] == 0) else math.nan
