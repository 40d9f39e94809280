"""Compiling takes most of the tests' time, so the processes of one run share what they compile."""

import gc
import os
import tempfile

if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="jaxrot-tests-")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _cache.name
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.3"
    os.environ["JAX_INCLUDE_FULL_TRACEBACKS_IN_LOCATIONS"] = "false"

gc.set_threshold(50_000, 20, 100)  # traced programs are millions of objects that stay alive


def pytest_unconfigure():
    if "PYTEST_XDIST_WORKER" not in os.environ:
        _cache.cleanup()
