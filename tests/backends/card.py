"""Compile searches for an H100, which XLA can do without one, and count the work of a trip.

`JAX_PLATFORMS=cpu python -m tests.backends.card` prints the counts. It needs jax-cuda13-plugin,
jax-cuda13-pjrt, nvidia-cuda-nvcc, nvidia-cuda-runtime and nvidia-nvvm.
"""

import math
import re
import time
from types import SimpleNamespace
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.experimental import topologies

from jaxrot import rotate
from jaxrot.backends.lanes.window import window_shape
from jaxrot.runtime.compiler import UNTUNED

H100 = """
platform_name: "CUDA" device_description_str: "NVIDIA H100 80GB HBM3"
runtime_version { major: 13 } dnn_version_info { major: 9 minor: 22 }
gpu_device_info {
  cuda_compute_capability { major: 9 } core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472 l2_cache_size: 52428800
  device_memory_size: 85049802752 memory_bandwidth: 3352320000000
}"""
GEOMIN = {"criterion": "geomin", "oblique": True}
WORKLOADS = {
    "varimax": ((2**20, 25, 5), "float32", {}),
    "oblique geomin": ((6400, 500, 23), "float64", GEOMIN),
    "shared by 16 starts": ((6400, 500, 23), "float64", GEOMIN | {"n_starts": 16}),
    "user-written": ((2**18, 40, 8), "float32", {"criterion": lambda L: jnp.sum(L**4)}),
}
KERNELS = ("fusion", "copy", "custom-call")
OPERATION = re.compile(r"(?m)^ *(?:ROOT )?(%\S+) = (.*?) ([a-z-]+)\((.*?)\)")


class Trip(NamedTuple):
    passes: float  # the kernels' operands and results, over the loadings that climb side by side
    kernels: int
    seconds: float  # to compile the whole program


def measure(name):
    shape, dtype, options = WORKLOADS[name]
    options = {"n_starts": 1} | options
    card = topologies.get_topology_desc(platform="cuda", target_config=H100, topology="1x1x1")
    place = jax.sharding.make_single_device_sharding(card.devices[0])
    with jax.enable_x64(dtype == "float64"):
        stack, began = jax.ShapeDtypeStruct(shape, dtype, sharding=place), time.perf_counter()
        search = jax.jit(lambda stack: rotate(stack, **options).loadings)
        text = search.lower(stack).compile(UNTUNED).as_text()
    seconds = time.perf_counter() - began
    assert "callback" not in text
    loops = [
        OPERATION.findall(re.search(rf"(?ms)^{re.escape(body)} .*?^}}", text)[0])
        for body in set(re.findall(r"body=(%[\w.-]+)", text))
    ]
    # The trip is the longest loop that holds no other. One inside it would wait on the host.
    innermost = [loop for loop in loops if all(kind != "while" for _, _, kind, _ in loop)]
    moved, kernels = _work(max(innermost, key=len))
    matrix = jax.ShapeDtypeStruct(shape[1:], dtype)
    lanes = window_shape(SimpleNamespace(loadings=matrix), shape[0], options["n_starts"])
    return Trip(moved / (math.prod(lanes) * matrix.size * matrix.dtype.itemsize), kernels, seconds)


def _work(loop):
    sizes = {result: _bytes(shapes) for result, shapes, _, _ in loop}
    touched = [
        {result, *re.findall(r"%[\w.-]+", operands)}
        for result, _, kind, operands in loop
        if kind in KERNELS
    ]
    return sum(sizes[each] for arrays in touched for each in arrays), len(touched)


def _bytes(shapes):
    return sum(
        int(bits or 8) // 8 * math.prod(map(int, re.findall(r"\d+", lengths)))
        for bits, lengths in re.findall(r"(\d*)\[(.*?)\]", shapes)
    )


if __name__ == "__main__":
    for name in WORKLOADS:
        print("{}: {:.1f} passes, {} kernels, {:.1f} s".format(name, *measure(name)))
