"""Several devices and several processes. Each needs an interpreter of its own."""

import socket
import subprocess
import sys

import pytest

from tests.support import ENVIRONMENT, run_script

SEVERAL_DEVICES = """
import jax, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
jax.config.update("jax_num_cpu_devices", 3)
jax.config.update("jax_enable_x64", True)
from jaxrot import rotate
from tests.support import HOLZINGER9, assert_close, jittered

stack = jittered(HOLZINGER9, 12)
expected = rotate(stack, "oblimin").loadings
assert_close(rotate(stack[:10], "oblimin", device=jax.devices()).loadings, expected[:10])

mesh, split = Mesh(np.array(jax.devices()), ("draws",)), PartitionSpec("draws")
sharded = jax.device_put(stack, NamedSharding(mesh, split))
result = rotate(sharded, "oblimin")
assert result.loadings.devices() == set(jax.devices())
assert_close(result.loadings, expected)

# A pause after every few evaluations changes nothing, and shows progress within a matrix.
from jaxrot.backends import sharded as driver
from jaxrot.runtime.progress import Progress
driver._PAUSE_SECONDS, pauses = 1e-5, []
Progress.add = lambda _, done: pauses.append(done)
paused = rotate(sharded, "oblimin")
assert len(pauses) > 10
assert np.array_equal(paused.loadings, result.loadings)
assert np.array_equal(paused.evaluations, result.evaluations)
"""

TWO_PROCESSES = """
import sys, jax, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
address, rank = sys.argv[1], int(sys.argv[2])
jax.distributed.initialize(
    address, 2, rank, coordinator_bind_address=address, cluster_detection_method="deactivate",
    initialization_timeout=120,
)
from jaxrot import rotate
from jaxrot.trees import on_host
from tests.support import HOLZINGER9, assert_close, jittered

stack = jittered(HOLZINGER9, 7)
expected = rotate(stack).loadings
for count in (7, 1):
    assert_close(rotate(stack[:count], device=jax.devices()).loadings, expected[:count], 1e-9)

sharding = NamedSharding(Mesh(np.array(jax.devices()), ("draws",)), PartitionSpec("draws"))
single = stack[:6].astype(np.float32)
spread = jax.make_array_from_callback(single.shape, sharding, lambda index: single[index])
assert_close(on_host(rotate(spread).loadings), expected[:6], 1e-4)
"""


def test_several_devices():
    run_script(SEVERAL_DEVICES)


@pytest.mark.thorough
def test_two_processes():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    processes = [
        subprocess.Popen([sys.executable, "-c", TWO_PROCESSES, address, rank], env=ENVIRONMENT)
        for rank in "01"
    ]
    try:
        assert [process.wait(240) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
