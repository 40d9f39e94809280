"""Stacks on disk, jobs that cannot fit, and long-lived processes."""

import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax import lax

import jaxrot
from jaxrot import rotate
from jaxrot.backends.collector import Collector
from jaxrot.runtime import memory
from jaxrot.solvers import LBFGS
from tests.support import HARMAN8, SCORES9, assert_close, jittered


def test_a_stack_streams_from_disk_to_disk(tmp_path):
    np.save(tmp_path / "stack.npy", jittered(HARMAN8, 200_000))
    stack = np.load(tmp_path / "stack.npy", mmap_mode="r")
    expected = rotate(stack[-50:], n_starts=1, backend="loops")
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


TALL = jittered(np.zeros((20_000, 2)))  # its p x p products take 3.2 GB
MANY = np.broadcast_to(HARMAN8, (10**8, 8, 2))


def products(loadings):
    return jnp.sum(jnp.tanh(loadings @ loadings.T))


def by_rows(wrap):
    """No step makes more than a row of the products, but the way back needs them all."""
    return lambda loadings: lax.map(
        wrap(lambda row: jnp.tanh(loadings @ row).sum()), loadings
    ).sum()


@jax.custom_jvp
def costly_rule(loadings):
    return jnp.sum(loadings**4)


costly_rule.defjvps(lambda step, _, loadings: jnp.sum(jax.grad(products)(loadings) * step))


def chained(loadings):
    """Each product fits, but all are kept."""
    matrix = loadings[:3000] @ loadings[:3000].T
    for _ in range(30):
        matrix = jnp.tanh(matrix @ matrix)
    return matrix.sum()


TOO_LARGE = {
    "starts": lambda: rotate(HARMAN8, n_starts=8_000_000),
    "starts of a batch": lambda: rotate(MANY[:2], n_starts=8_000_000),
    "optima": lambda: rotate(MANY[:5000], n_starts=10_000, optima=10_000),
    "history": lambda: rotate(HARMAN8, history=True, max_steps=10**8),
    "L-BFGS": lambda: rotate(HARMAN8, solver=LBFGS(memory=10**9)),
    "optax": lambda: rotate(HARMAN8, solver=optax.lbfgs(memory_size=10**8)),
    "basis": lambda: rotate(TALL, basis=np.broadcast_to(1.0, (20_000, 10_000))),
    "checkpoint": lambda: rotate(TALL, jax.checkpoint(products)),
    "cond": lambda: rotate(TALL, lambda each: lax.cond(each[0, 0] > 0, products, jnp.sum, each)),
    "residuals": lambda: rotate(TALL, by_rows(lambda step: step)),
    "derivative rule": lambda: rotate(TALL, costly_rule),
    "chain": lambda: rotate(TALL, chained),
    "traced": lambda: jax.jit(lambda each: rotate(each, jax.checkpoint(products)))(TALL),
    "check": lambda: jaxrot.check_criterion(products, TALL),
    "bootstrap": lambda: jaxrot.pca(SCORES9, 3).bootstrap(SCORES9, 10**7),
    "parallel analysis": lambda: jaxrot.parallel_analysis(SCORES9, replicates=10**8),
    "simulation": lambda: jaxrot.simulate_loadings(10**6, 25, 5),
    "simulated factors": lambda: jaxrot.simulate_loadings(1, 1, 20_000),
    "comparison": lambda: jaxrot.compare_solvers(HARMAN8, n_starts=10**7),
    "data": lambda: jaxrot.pca(MANY, 1),
    "correlations": lambda: jaxrot.factor_analysis(
        corr=np.broadcast_to(np.eye(9), (10**6, 9, 9)), n_factors=1
    ),
    "alignment": lambda: jaxrot.align(MANY),
    "congruence": lambda: jaxrot.congruence(MANY[:20_000, None], MANY[:20_000]),
}


@pytest.fixture
def one_gigabyte(monkeypatch):
    monkeypatch.setattr(memory, "memory_room", lambda: 10**9)


@pytest.mark.parametrize("name", TOO_LARGE)
def test_whatever_inflates_a_job_is_refused_before_it_allocates(name, one_gigabyte):
    tracemalloc.start()
    try:
        with pytest.raises(MemoryError, match="only 1 GB are available"):
            TOO_LARGE[name]()
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()


def test_no_machine_takes_thirty_million_starts(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**15)
    with pytest.raises(MemoryError, match="n_starts can be at most"):
        rotate(HARMAN8, n_starts=30_000_000)


def test_a_loop_that_keeps_little_is_accepted(one_gigabyte):
    result = jax.eval_shape(lambda each: rotate(each, by_rows(jax.checkpoint)), TALL)
    assert result.loadings.shape == TALL.shape


def test_a_piece_is_not_padded_with_long_histories(monkeypatch):
    sizes, store = [], Collector.store

    def measured(self, begin, end, piece):
        sizes.append(piece.history.value.nbytes)
        store(self, begin, end, piece)

    monkeypatch.setattr(Collector, "store", measured)
    result = rotate(MANY[:2], n_starts=1, history=True, max_steps=500_000)
    assert max(sizes) <= 2 * result.history.value.nbytes


def test_an_accelerator_has_a_limit_of_its_own(one_gigabyte):
    device = SimpleNamespace(platform="gpu", memory_stats=lambda: {"bytes_limit": 8 * 10**9})
    memory.require(7 * 10**9, device=device)
    with pytest.raises(MemoryError, match="only 8 GB"):
        memory.require(9 * 10**9, device=device)
