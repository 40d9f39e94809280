"""A staged program as a function of the loadings and phi, in either dialect."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrot.dialect import is_numpy
from jaxrot.solvers.derivatives import Differentiable
from jaxrot.staging.hosting import hosted
from jaxrot.staging.program import Constants, Program
from jaxrot.staging.replay import replay


def bound(
    program: Program, constants: Constants | None, parameters: tuple[Array, ...]
) -> Differentiable:
    assert constants is not None
    function = partial(_replayed, program, constants, parameters)
    return _OnHost(function) if is_numpy() else Differentiable(function)


def _replayed(
    program: Program,
    constants: Constants,
    parameters: tuple[Array, ...],
    loadings: Array,
    phi: Array | None,
    rewrite: bool = True,
) -> Array:
    phi = jnp.eye(len(loadings), dtype=loadings.dtype) if phi is None else phi
    return replay(program, constants, loadings, phi, *parameters, rewrite=rewrite)


@dataclass(frozen=True)
class _OnHost(Differentiable):
    """JAX traces and differentiates the program once, and NumPy runs that trace."""

    function: partial[Array]

    def apply(self, task: Callable[..., Any], *arguments: Any) -> Any:
        program, *numbers = self.function.args
        return hosted(_applied, (task, program), numbers, arguments)

    def curvature(self, place: Any) -> Callable[[Any], Any]:
        return partial(self.apply, _bent, place)


def _bent(function: Callable[..., Array], place: Any, moved: Any) -> Any:
    return Differentiable(function).curvature(place)(moved)


def _applied(static: tuple[Callable[..., Any], Program], numbers: Any, arguments: Any) -> Any:
    task, program = static
    constants, parameters = numbers
    return task(partial(_replayed, program, constants, parameters, rewrite=False), *arguments)
