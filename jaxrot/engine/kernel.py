"""Compile for the CPU, as a single kernel where that pays.

For small matrices XLA's runtime spends far longer dispatching operations than running them.
An undocumented attribute makes it emit a whole call as one kernel. Everything that depends
on that attribute is here, and whatever it cannot compile runs the ordinary way.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
from jax.experimental.xla_metadata import set_xla_metadata

from jaxrot.engine.plan import Plan
from jaxrot.geometry import Algebra

Wrap = Callable[[Callable[..., Any]], Callable[..., Any]]

_FUSED_OPTIONS: dict[str, Any] = {
    "xla_cpu_experimental_ynn_fusion_type": "",  # library calls cannot be part of the kernel
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "tree_reduction_rewriter",  # it splits sums that vectorise whole
}
_MOST_FUSED_COLUMNS, _MOST_FUSED_WORK = 16, 60_000
_MOST_SWEPT_COLUMNS = 12


def compile_for_cpu(
    function: Callable[..., Any], plan: Plan, *arguments: Any
) -> Callable[..., Any]:
    """Compile `function(plan, fuse, *arguments)`, which wraps its hot part in `fuse`."""
    rows, columns = plan.criterion.arguments[0].shape

    def build(algebra: Algebra, fuse: Wrap, options: dict[str, Any]) -> Callable[..., Any]:
        tuned = replace(plan, algebra=algebra)
        jitted = jax.jit(lambda *values: function(tuned, fuse, *values))
        return jitted.lower(*arguments).compile(options)

    if columns <= _MOST_FUSED_COLUMNS and rows * columns**2 <= _MOST_FUSED_WORK:
        try:
            return build(Algebra(fuse_products=True, fuse_inverses=True), _fuse, _FUSED_OPTIONS)
        except jax.errors.JaxRuntimeError:
            pass  # the criterion sorts, scatters or calls LAPACK
    return build(Algebra(fuse_inverses=columns <= _MOST_SWEPT_COLUMNS), lambda part: part, {})


def _fuse(part: Callable[..., Any]) -> Callable[..., Any]:
    def fused(*arguments: Any) -> Any:
        results = jax.jit(part)(*arguments)
        return set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")

    return fused
