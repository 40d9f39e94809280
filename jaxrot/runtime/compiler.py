"""Compile for the processor, on an XLA client that jaxrot has to itself.

It runs a call on the caller's thread, which saves a hand-over. It starts no accelerator. And since
it shares no threads or queue with JAX's own, the caller's compiled code may wait for it.
"""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial, wraps
from threading import Lock
from typing import Any

import jax
from jaxlib import xla_client

from jaxrot.runtime import forks
from jaxrot.runtime.threads import interruptibly

QUICKLY = {"xla_backend_optimization_level": 0}  # half the time, for code several times slower
# For loops around library products, on a thread that is one of several. Left to itself, XLA spends
# a third of such a loop in handing operations to its pool.
IN_SEQUENCE = {
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
}
# Timing rival kernels doubles the compiling for a GPU, and lets the clock decide the last digits.
UNTUNED = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}
_lock = Lock()


def processor() -> Any:
    """The device. No array on it may reach a user."""
    with _lock:
        return _client().local_devices()[0]


@cache
def _client() -> Any:
    forks.note_threads()
    return xla_client.make_cpu_client(asynchronous=False, num_devices=1)


def remembered[Compiled](
    compile: Callable[..., Compiled], most: int = 64
) -> Callable[..., Compiled]:
    """The last argument is a tree of arrays, of which `compile` sees only the shapes and types.

    The `most` last used are kept. Threads that want the same one compile it once.
    """
    places: Any = lru_cache(maxsize=most)(lambda *key: (Lock(), []))

    @wraps(compile)
    def recall(*given: Any) -> Compiled:
        leaves, structure = jax.tree.flatten(given[-1])
        kinds = tuple([(leaf.shape, leaf.dtype) for leaf in leaves])
        lock, found = places(jax.enable_x64.value, structure, kinds, *given[:-1])
        with lock:
            if not found:
                usable = partial(jax.dtypes.canonicalize_dtype, allow_extended_dtype=True)
                examples = [jax.ShapeDtypeStruct(shape, usable(dtype)) for shape, dtype in kinds]
                found.append(compile(*given[:-1], jax.tree.unflatten(structure, examples)))
        return found[0]

    return recall


def described(arguments: Any) -> Any:
    """The shapes and types of a tree of arrays, as they will be on the processor."""
    place = jax.sharding.make_single_device_sharding(processor())

    def describe(leaf: Any) -> jax.ShapeDtypeStruct:
        dtype = jax.dtypes.canonicalize_dtype(leaf.dtype)
        return jax.ShapeDtypeStruct(leaf.shape, dtype, sharding=place)

    return jax.tree.map(describe, arguments)


def compile_here(
    function: Callable[..., Any], arguments: Any, options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """For NumPy arrays like `arguments`, or results of such functions."""
    lowered = jax.jit(function, keep_unused=True).lower(*described(arguments))
    return interruptibly(partial(compile_with, lowered, options or {}))


def compile_with(lowered: Any, options: Mapping[str, Any]) -> Any:
    return _compiled(_with_scoped_callbacks(lowered), options)


def _compiled(lowered: Any, options: Mapping[str, Any]) -> Any:
    """Without any option that this version of XLA turns down; they change only the speed."""
    try:
        return lowered.compile(dict(options))
    except jax.errors.JaxRuntimeError as error:
        known = {name: value for name, value in options.items() if name not in str(error)}
        if known == options:
            raise
        return _compiled(lowered, known)


def _with_scoped_callbacks(lowered: Any) -> Any:
    """XLA calls back on threads of its own, where JAX would narrow doubles to singles."""
    callbacks = lowered._lowering.compile_args.get("host_callbacks", [])
    x64 = jax.enable_x64.value

    def scoped(callback: Callable[..., Any], *values: Any) -> Any:
        with jax.enable_x64(x64):
            return callback(*values)

    for place, callback in enumerate(callbacks):
        callbacks[place] = partial(scoped, callback)
    return lowered
