"""A staged program as a function of the loadings and phi, in either dialect."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import ClosedJaxpr
from jax.interpreters.partial_eval import dce_jaxpr

from jaxrot.dialect import in_jax, is_numpy
from jaxrot.runtime.compiler import compile_here
from jaxrot.solvers.derivatives import Differentiable
from jaxrot.staging.program import Constants, Program
from jaxrot.staging.replay import replay
from jaxrot.staging.translation import UntranslatableError, translate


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
        leaves, structure = jax.tree.flatten((numbers, arguments))
        kinds = tuple([(leaf.shape, leaf.dtype) for leaf in leaves])
        run, results = _for_host(task, program, structure, kinds, jax.enable_x64.value)
        return results.unflatten(run(*leaves))

    def curvature(self, place: Any) -> Callable[[Any], Any]:
        return partial(self.apply, _bent, place)


def _bent(function: Callable[..., Array], place: Any, moved: Any) -> Any:
    return Differentiable(function).curvature(place)(moved)


@lru_cache(maxsize=256)
def _for_host(
    task: Callable[..., Any], program: Program, structure: Any, kinds: tuple[Any, ...], x64: bool
) -> tuple[Callable[..., Any], Any]:
    def flat(*leaves: Array) -> Any:
        numbers, arguments = structure.unflatten(leaves)
        return task(partial(_replayed, program, *numbers, rewrite=False), *arguments)

    examples = [jax.ShapeDtypeStruct(*each) for each in kinds]
    with in_jax():
        closed, results = jax.make_jaxpr(flat, return_shape=True)(*examples)
        needed = dce_jaxpr(closed.jaxpr, [True] * len(closed.out_avals), instantiate=True)[0]
        try:
            run = translate(ClosedJaxpr(needed, closed.consts))
        except UntranslatableError:
            quickly = {"xla_backend_optimization_level": 0}
            run = partial(_fetched, compile_here(flat, examples, quickly))
    return run, jax.tree.structure(results)


def _fetched(compiled: Callable[..., Any], *leaves: Any) -> list[Any]:
    return [np.asarray(each)[()] for each in jax.tree.leaves(compiled(*leaves))]
