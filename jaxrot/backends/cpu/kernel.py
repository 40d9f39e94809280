"""Compile for the CPU, as a single kernel where that pays.

With few factors, XLA's runtime spends longer dispatching operations than running them.
An undocumented attribute makes it emit a whole call as one kernel. Everything that depends
on that attribute is here, and whatever it cannot compile runs the ordinary way.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata

from jaxrot import tuning
from jaxrot.geometry import Algebra
from jaxrot.runtime.compiler import IN_SEQUENCE, QUICKLY, compile_here, remembered
from jaxrot.runtime.settings import own_settings
from jaxrot.search.plan import Plan
from jaxrot.staging.replay import ELEMENTWISE, REDUCTIONS
from jaxrot.trees import choose, zeros

Fuse = Callable[..., Any]  # fuse(part, *arguments) is part(*arguments)

_FUSED_OPTIONS: dict[str, Any] = {
    "xla_cpu_experimental_ynn_fusion_type": "",  # library calls cannot be part of the kernel
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "tree_reduction_rewriter",  # it splits sums that vectorise whole
}
# No sort, scatter (the gradient of indexing), FFT, LAPACK or callback.
_FUSABLE = (ELEMENTWISE | REDUCTIONS).union(
    """bitcast_convert_type broadcast_in_dim concatenate cond custom_jvp_call dot_general
    dynamic_slice iota jit pad reshape rev scan shift_left slice split squeeze stack transpose
    while""".split()  # noqa: SIM905
)
_ALGEBRA = Algebra(fused=True)
# A caller's program lacks our options, and without them XLA makes larger sums twice as slow.
_INLINE_ALGEBRA = Algebra(fused=True, largest_sum=4095)


def compiled(function: Callable[..., Any], plan: Plan, *arguments: Any) -> Callable[..., Any]:
    return _compile_for_cpu(function, plan, arguments)


def inline(function: Callable[..., Any], plan: Plan, *arguments: Any) -> Any:
    """`function(plan, *arguments)` as one kernel of a caller's program; None if it cannot be."""

    @jax.jit  # traced once for its two uses
    def whole(*values: Any) -> Any:
        return _as_kernel(partial(function, plan.using(_INLINE_ALGEBRA)), values)

    if not _suits_kernel(plan):
        return None
    try:  # Anything that was not foreseen must fail here, and not in the caller's program.
        with own_settings(eager=True):
            compile_here(whole, arguments, QUICKLY)
    except jax.errors.JaxRuntimeError:
        return None
    return whole(*arguments)


def _suits_kernel(plan: Plan) -> bool:
    return tuning.single_kernel_pays(plan.loadings) and plan.criterion.primitives <= _FUSABLE


@remembered
def _compile_for_cpu(
    function: Callable[..., Any], plan: Plan, arguments: Any
) -> Callable[..., Any]:
    """Compile `function(plan, fuse, *arguments)`, which calls its hot part through `fuse`."""
    if _suits_kernel(plan):
        with suppress(jax.errors.JaxRuntimeError):  # as from a derivative rule that scatters
            return _compile_fused(function, plan.using(_ALGEBRA), arguments)
    options = IN_SEQUENCE if plan.loadings.size <= tuning.MOST_IN_SEQUENCE else {}
    ordinary = partial(function, plan, lambda part, *rest: part(*rest))
    return compile_here(ordinary, arguments, options)


def _compile_fused(function: Callable[..., Any], plan: Plan, arguments: Any) -> Callable[..., Any]:
    unrolled = tuning.unrolling_pays(plan.loadings.shape[1], plan.geometry.correlated)
    level = 3 if unrolled and not plan.examined else 2
    options = {**_FUSED_OPTIONS, "xla_backend_optimization_level": level}
    fused = partial(function, plan, lambda part, *inputs: _as_kernel(part, inputs))
    return compile_here(fused, arguments, options)


def _as_kernel(part: Callable[..., Any], inputs: Any) -> Any:
    """XLA aborts the process on a kernel with a parameter that nothing reads.

    So empty arrays stay outside, a barrier keeps constants from replacing parameters, and every
    result seems to depend on every input, whichever results are used.
    """
    leaves, structure = jax.tree.flatten(inputs)

    def kernel(*filled: Array) -> Any:
        rest = iter(filled)
        whole = [next(rest) if leaf.size else np.empty(leaf.shape, leaf.dtype) for leaf in leaves]
        read = sum((leaf.ravel()[0] != 0).astype(jnp.int32) for leaf in filled)
        results = part(*jax.tree.unflatten(structure, whole))
        return choose(jnp.asarray(read) >= 0, results, zeros(results))

    results = jax.jit(kernel)(*lax.optimization_barrier([leaf for leaf in leaves if leaf.size]))
    return set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")
