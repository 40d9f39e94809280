"""Call a JAX function on NumPy arrays, at the least cost for a first call."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr

from jaxrot.dialect import in_jax
from jaxrot.runtime.compiler import QUICKLY, compile_here, remembered
from jaxrot.staging.translation import UntranslatableError, translate


def hosted(function: Callable[..., Any], static: Hashable, *arguments: Any) -> Any:
    """`function(static, *arguments)`. JAX traces it once, and NumPy runs the trace if it can."""
    run, results = _prepared(function, static, arguments)
    return results.unflatten(run(*jax.tree.leaves(arguments)))


@partial(remembered, most=256)
def _prepared(
    function: Callable[..., Any], static: Hashable, arguments: Any
) -> tuple[Callable[..., Any], Any]:
    examples, structure = jax.tree.flatten(arguments)

    def flat(*leaves: Any) -> Any:
        return function(static, *jax.tree.unflatten(structure, leaves))

    with in_jax():
        jaxpr, results = jax.make_jaxpr(flat, return_shape=True)(*examples)
        needed = dce_jaxpr(jaxpr, [True] * len(jaxpr.out_avals), instantiate=True)[0]
        try:
            run = translate(needed.with_consts(jaxpr.consts))
        except UntranslatableError:
            run = partial(_fetched, compile_here(flat, examples, QUICKLY))
    return run, jax.tree.structure(results)


def _fetched(compiled: Callable[..., Any], *leaves: Any) -> list[Any]:
    return [np.asarray(each)[()] for each in jax.tree.leaves(compiled(*leaves))]
