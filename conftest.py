"""Compiling takes most of the tests' time, so the processes of one run share what they compile."""

import gc
import os
import sys
import tempfile

import pytest

if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="jaxrot-tests-")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _cache.name
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.3"
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the processes share a GPU
    os.environ["JAX_INCLUDE_FULL_TRACEBACKS_IN_LOCATIONS"] = "false"
    # This cuts the compiling outside the single kernels, which set their own level.
    _flags = os.environ.get("XLA_FLAGS", "")
    _flags = f"--xla_cpu_parallel_codegen_split_count=1 {_flags}"  # the cores are busy already
    os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=0 {_flags}"

gc.set_threshold(50_000, 20, 100)  # traced programs are millions of objects that stay alive


@pytest.fixture(autouse=True)
def _nothing_has_been_seen():
    """Or earlier tests would decide which calls run in NumPy, and which are compiled."""
    if history := sys.modules.get("jaxrot.backends.history"):
        history.forget()


def pytest_runtest_setup(item):
    import jax

    if item.get_closest_marker("gpu") and jax.default_backend() != "gpu":
        pytest.skip("no GPU")


def pytest_unconfigure():
    if "PYTEST_XDIST_WORKER" not in os.environ:
        _cache.cleanup()
