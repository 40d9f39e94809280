"""Stacks on disk, jobs that cannot fit, and long-lived processes."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from jaxrot import rotate
from tests.support import HARMAN8, assert_close, jittered


def test_a_stack_streams_from_disk_to_disk(tmp_path):
    np.save(tmp_path / "stack.npy", jittered(HARMAN8, 200_000))
    stack = np.load(tmp_path / "stack.npy", mmap_mode="r")
    expected = rotate(stack[-50:], n_starts=1)
    tracemalloc.start()
    rotate(stack, n_starts=1, out=tmp_path / "results")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < stack.nbytes / 10
    assert_close(np.load(tmp_path / "results" / "loadings.npy")[-50:], expected.loadings, 0)
    assert not np.load(tmp_path / "results" / "status.npy").any()
    with pytest.raises(FileExistsError, match="not empty"):
        rotate(stack, out=tmp_path / "results")


def test_a_job_larger_than_the_machine_is_refused():
    with pytest.raises(MemoryError, match=r"GB.*out="):
        rotate(np.broadcast_to(HARMAN8, (10**12, 8, 2)))


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")
def test_a_memory_cap_is_respected():
    script = """
import resource, numpy as np, psutil, pytest, jaxrot
jaxrot.rotate(np.eye(2))
cap = psutil.Process().memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
with pytest.raises(MemoryError, match="are available"):
    jaxrot.rotate(np.broadcast_to(np.arange(10.0), (5_000_000, 10)))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
