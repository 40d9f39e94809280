"""Every run ends, or can be ended. Each test has an interpreter of its own, and a time-out."""

import signal
import subprocess
import sys
import time

import pytest

from tests.support import ENVIRONMENT, run_script, thorough

LAPACK = """
import os
if hasattr(os, "sched_setaffinity"):  # XLA then has two threads too, which two callers can starve
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
import jax, jax.numpy as jnp, numpy as np, optax
from jaxrot import rotate, simulate_loadings
from jaxrot.runtime import threads
threads.cores = lambda: 2

def halves(L):
    return jnp.sum(jnp.linalg.svd(jnp.stack([L, L[::-1]] * 8) ** 2, compute_uv=False) ** 2)

for columns, options in [
    (21, {"init": np.eye(21)}),
    (40, {"init": np.eye(40), "criterion": "quartimin"}),
    (21, {"criterion": "target", "per_matrix": {"target": simulate_loadings(16, 63, 21, seed=1)}}),
    (32, {"normalize": "cureton-mulaik"}),
    (40, {"criterion": "promax"}),
    (24, {"seed": jax.random.key(1), "n_starts": 3}),
    (21, {"solver": optax.lbfgs()}),
    (20, {"criterion": halves, "tol": 1e-3}),
]:
    print(columns, *options, flush=True)
    stack = simulate_loadings(16, 3 * columns, columns)
    assert rotate(stack, **{"n_starts": 1, **options}).converged.all()
"""


@pytest.mark.thorough
def test_options_that_call_lapack_on_two_threads():
    run_script(LAPACK)


def test_the_benchmark_command_on_21_factors():
    words = "benchmark --simulate 2 63 21 --starts 1 --solvers lbfgs".split()  # noqa: SIM905
    run_script("import sys, jaxrot.cli.main as m; sys.exit(m.run(sys.argv[1:]))", *words)


INTERRUPTED = """
import signal, sys, jaxrot
from tqdm.auto import tqdm
signal.signal(signal.SIGINT, signal.default_int_handler)
tqdm.update = lambda bar, count: 0 < count < 1 and print("within one matrix", flush=True)
stack = jaxrot.simulate_loadings(*map(int, sys.argv[2:]))
try:
    jaxrot.rotate(stack, sys.argv[1], oblique=True, n_starts=10_000, progress=True)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("job", [thorough("lp 4 200 20"), "quartimin 1 1000 30"])
def test_a_long_matrix_shows_progress_and_can_be_interrupted(job):
    command = [sys.executable, "-c", INTERRUPTED, *job.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=ENVIRONMENT) as process:
        try:
            assert b"within one matrix" in process.stdout.readline()
            time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130  # the whole job takes hours
        finally:
            process.kill()


FORKED = """
import multiprocessing, warnings, pytest, jaxrot
warnings.simplefilter("ignore")
stack = jaxrot.simulate_loadings(2, 6, 2)
jaxrot.rotate(stack, backend="loops")
with multiprocessing.get_context("fork").Pool(1) as pool:
    for function in (jaxrot.rotate, jaxrot.check_criterion):
        argument = stack if function is jaxrot.rotate else "varimax"
        with pytest.raises(RuntimeError, match="spawn.*joblib"):
            pool.apply_async(function, (argument,)).get(60)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_worker_is_told_what_to_do():
    run_script(FORKED)
