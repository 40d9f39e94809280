"""Many matrices give what each would give alone."""

import _thread
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrot import RotationWarning, Status, criteria, rotate, tuning
from jaxrot.backends.cpu import kernel
from tests.support import (
    BFI25,
    BOX26,
    HARMAN8,
    HOLZINGER9,
    assert_close,
    assert_consistent,
    jittered,
)


def test_a_matrix_gives_the_same_answer_anywhere():
    stack = jittered(HOLZINGER9, 300)
    result = rotate(stack)
    order = np.random.default_rng(0).permutation(300)[:120].reshape(4, 30)
    shuffled = rotate(stack[order])
    assert (shuffled.loadings == result.loadings[order]).all()
    assert shuffled.n_starts.shape == shuffled.converged.shape == (4, 30)
    assert_close(rotate(stack[17]).loadings, result[17].loadings, 1e-10)
    assert_consistent(stack, result)
    assert (shuffled[..., 3].loadings == shuffled.loadings[:, 3]).all()


def test_bad_matrices_are_flagged_with_one_warning():
    stack = jittered(HOLZINGER9, 6)
    clean = rotate(stack)
    stack[1, 2, 0], stack[4, 0, 0] = np.nan, np.inf
    with pytest.warns(RotationWarning, match="4 of 6.*index 1.*NaN") as caught:
        result = rotate(stack)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert list(np.flatnonzero(result.status == Status.INVALID_INPUT)) == [1, 4]
    assert np.isnan(result.loadings[[1, 4]]).all()
    assert (result.loadings[result.converged] == clean.loadings[result.converged]).all()


def test_an_empty_batch_gives_an_empty_result():
    result = rotate(np.empty((0, 8, 2)))
    assert (result.loadings.shape, result.phi.shape, result.converged.shape) == (
        (0, 8, 2),
        (0, 2, 2),
        (0,),
    )
    assert "0 of 0" in str(result)


def test_parameters_and_starts_for_each_matrix():
    stack = np.stack([HARMAN8, HARMAN8])
    result = rotate(stack, criteria.orthomax, per_matrix={"gamma": [0, 1]})
    assert_close(
        result.loadings, [rotate(HARMAN8, name).loadings for name in ("quartimax", "varimax")]
    )
    targets = np.stack([HARMAN8[:, ::-1], -HARMAN8])
    assert_close(rotate(stack, "target", per_matrix={"target": targets}).loadings, targets, 1e-12)
    warm = rotate(
        stack, criteria.orthomax, per_matrix={"gamma": [0, 1]}, init=result.rotation, n_starts=1
    )
    assert_close(warm.loadings, result.loadings)


def test_a_batch_keeps_optima_only_when_asked():
    stack = np.stack([BOX26, -BOX26])
    result = rotate(stack, "geomin", oblique=True, optima=2)
    single = rotate(BOX26, "geomin", oblique=True)
    assert_close(
        [each.value for each in result[1].optima], [each.value for each in single.optima[:2]]
    )
    with pytest.raises(ValueError, match="optima="):
        _ = rotate(jittered(HOLZINGER9, 2))[0].optima


@pytest.mark.thorough
def test_starts_shared_among_threads_give_the_sequential_result():
    matrix = np.random.default_rng(0).normal(size=(200, 14)) / 4
    shared, sequential = (rotate(matrix, "geomin", n_jobs=count) for count in (3, 1))
    assert shared.n_optima > 1
    assert (shared.n_starts, shared.hits) == (sequential.n_starts, sequential.hits)
    assert_close(shared.loadings, sequential.loadings)


def test_the_single_kernel_agrees_with_the_ordinary_path(monkeypatch):
    fused = rotate(BFI25, "oblimin")
    monkeypatch.setattr(tuning, "single_kernel_pays", lambda *_: False)
    monkeypatch.setattr(kernel, "_compile_for_cpu", kernel._compile_for_cpu.__wrapped__)
    assert_close(rotate(BFI25, "oblimin").loadings, fused.loadings)


def test_host_memory_is_bounded_by_the_output():
    stack = np.broadcast_to(HARMAN8, (200_000, 8, 2))
    rotate(stack[:2], n_starts=1)
    tracemalloc.start()
    result = rotate(stack, n_starts=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(leaf.nbytes for leaf in jax.tree.leaves(result)) + 5e6


def test_an_interrupt_stops_a_long_run(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    stack = np.broadcast_to(HOLZINGER9, (2_000_000, 9, 3))
    rotate(stack[:2])
    threads = set(threading.enumerate())
    timer = threading.Timer(0.3, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        rotate(stack, n_starts=128)
    timer.join()
    for thread in set(threading.enumerate()) - threads:
        thread.join(30)
        assert not thread.is_alive()


def test_progress_counts_every_matrix(monkeypatch):
    from tqdm.auto import tqdm

    counts = []
    monkeypatch.setattr(tqdm, "update", lambda self, count: counts.append(count))
    rotate(jittered(HOLZINGER9, 300), progress=True)
    assert sum(counts) == 300


def test_calls_from_several_threads():
    stacks = [jittered(HOLZINGER9, 100, seed=seed) for seed in range(6)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(rotate, stacks))
    for stack, result in zip(stacks, results, strict=True):
        assert (result.loadings == rotate(stack).loadings).all()


def test_inside_jit_and_vmap():
    stack = jittered(HARMAN8, 3)
    result = jax.jit(jax.vmap(rotate))(jnp.asarray(stack))
    assert result.loadings.dtype == np.float32
    assert result.converged.all()
    assert_close(result.loadings, rotate(stack).loadings, 1e-4)


def test_a_traced_parameter_with_concrete_loadings():
    swept = jax.vmap(lambda gamma: rotate(HARMAN8, lambda L: criteria.orthomax(L, gamma)).loadings)
    expected = [rotate(HARMAN8, name).loadings for name in ("quartimax", "varimax")]
    assert_close(swept(jnp.array([0.0, 1.0])), expected, 1e-4)


def test_concrete_arguments_inside_jit():
    scaled = jax.jit(lambda factor: factor * rotate(HARMAN8).loadings)
    assert_close(scaled(2.0), 2 * rotate(HARMAN8).loadings)
    matrix, weights = jnp.asarray(HARMAN8), jnp.ones(8)
    scaled = jax.jit(lambda factor: factor * rotate(matrix, normalize=weights).loadings)
    assert_close(scaled(2.0), 2 * rotate(HARMAN8).loadings, 1e-4)
