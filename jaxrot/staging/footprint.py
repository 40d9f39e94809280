"""The working memory of a criterion's gradient, read from its operations."""

from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import Jaxpr, Literal, jaxprs_in_params

from jaxrot.staging.program import Program
from jaxrot.staging.replay import ELEMENTWISE, replay

# XLA computes these where they are used, and keeps their operands instead.
_FUSED = ELEMENTWISE | {"add_any", "broadcast_in_dim", "iota", "reshape", "squeeze", "transpose"}
_NEGLIGIBLE = 2**22  # bytes: not worth tracing the gradient for


@lru_cache(maxsize=64)
def gradient_bytes(program: Program) -> int:
    """Only the gradient's own trace shows what loops and checkpoints keep for the way back."""
    equations = [each.equation for each in program.instructions]
    everything = sum(size_in_bytes(each.aval for each in step.outvars) for step in equations)
    nested = any(list(jaxprs_in_params(step.params)) for step in equations)
    if everything < _NEGLIGIBLE and not nested:
        return everything
    loadings, phi, own, constants = program.abstract_inputs()
    gradient = jax.value_and_grad(partial(replay, program), (1, 2))
    return peak_bytes(jax.make_jaxpr(gradient)(constants, loadings, phi, *own))


def peak_bytes(jaxpr: Jaxpr) -> int:
    """The most that is stored at once, and room for the largest result beside it."""
    stored, largest = _survey(jaxpr)
    return max(stored, largest) + largest


def size_in_bytes(descriptions: Iterable[Any]) -> int:
    return sum(each.size * each.dtype.itemsize for each in descriptions if hasattr(each, "size"))


def _survey(jaxpr: Jaxpr) -> tuple[int, int]:
    sources: dict[Any, set[Any]] = {}  # the stored results that each value is computed from
    lives: dict[Any, list[int]] = {}  # the first and the last step of each of those
    held, largest = np.zeros(len(jaxpr.eqns)), 0
    for step, equation in enumerate(jaxpr.eqns):
        operands = (each for each in equation.invars if not isinstance(each, Literal))
        needed = set().union(*(sources.get(each, ()) for each in operands))
        for each in needed:
            lives[each][1] = step
        for result in equation.outvars:
            largest = max(largest, size_in_bytes([result.aval]))
            if equation.primitive.name in _FUSED:
                sources[result] = needed
            else:
                sources[result], lives[result] = {result}, [step, step]
        for stored, inner_largest in map(_survey, jaxprs_in_params(equation.params)):
            held[step], largest = max(held[step], stored), max(largest, inner_largest)
    for result, (first, last) in lives.items():
        held[first : last + 1] += float(size_in_bytes([result.aval]))
    return int(held.max(initial=0)), largest
