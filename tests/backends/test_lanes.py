"""The lanes back end: on the CPU, lowered for CUDA, and run on any GPU."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrot import RotationWarning, Status, rotate, simulate_loadings, tuning
from jaxrot.backends import dispatch, sharded
from jaxrot.backends.revision import RemoteRevision
from tests.support import BOX26, HOLZINGER9, assert_close, compilations, distance, jittered

STACK = jittered(HOLZINGER9, 70)
PHASES = np.exp(1j * np.arange(27).reshape(9, 3) / 9)
HAS_GPU = jax.default_backend() == "gpu"


def called_back(loadings):
    one = jax.pure_callback(np.ones_like, loadings, jax.lax.stop_gradient(loadings))
    return jnp.sum(one * loadings**4)


JOBS = {
    "orthogonal": (STACK, {"init": np.eye(3)[::-1]}),
    "oblique": (
        jittered(BOX26, 9, size=0.01),
        {"criterion": "geomin", "oblique": True, "optima": 2},
    ),
    "unitary": (STACK[:5] * PHASES, {"normalize": "kaiser"}),
    "many factors": (simulate_loadings(3, 60, 14), {"criterion": "quartimin", "n_starts": 1}),
    "own criterion": (
        STACK[:32],
        {"criterion": lambda L: -jnp.sum(jnp.log(jnp.cosh(3 * L))), "oblique": True},
    ),
    "eight factors": (simulate_loadings(32, 40, 8), {"criterion": "geomin", "n_starts": 1}),
    "keys that vmap would mix up": (
        STACK[:32],
        {
            "criterion": lambda L, key: jnp.sum(jax.random.uniform(key, (9, 1)) * L**4),
            "per_matrix": {"key": jax.random.split(jax.random.key(0, impl="rbg"), 32)},
            "n_starts": 1,
        },
    ),
    "a callback": (STACK[:3], {"criterion": called_back, "n_starts": 1}),
    "promax": (STACK[:5], {"criterion": "promax"}),
    "procrustes": (STACK, {"criterion": "target", "per_matrix": {"target": STACK[::-1]}}),
}


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def accelerated(request):
    """`rotate` on lanes."""

    def call(*arguments, **options):
        return rotate(*arguments, device=request.param, backend="lanes", **options)

    call.device = jax.devices(request.param)[0]
    return call


@pytest.mark.parametrize("name", JOBS)
def test_the_same_results_as_loops(name, accelerated):
    stack, options = JOBS[name]
    result, expected = accelerated(stack, **options), rotate(stack, device="cpu", **options)
    for field in ("loadings", "phi", "value", "n_starts", "hits", "n_optima", "status"):
        assert_close(getattr(result, field), getattr(expected, field))
    if expected.found is not None:
        assert_close(result.found.rotation, expected.found.rotation)


def test_pieces_stragglers_and_bad_matrices(accelerated, monkeypatch):
    stack = np.random.default_rng(0).normal(size=(3, 61, 10, 3))
    at_once = accelerated(stack, n_starts=1)
    monkeypatch.setattr(tuning, "WINDOW_BYTES", 5000)
    monkeypatch.setattr(tuning, "MOST_LANES", 64)
    stack[1, 5] = np.nan
    with pytest.warns(RotationWarning):
        result, expected = accelerated(stack, n_starts=1), rotate(stack, n_starts=1, device="cpu")
    assert result.status[1, 5] == Status.INVALID_INPUT
    assert_close(result.loadings, expected.loadings)
    assert np.mean(result.steps == at_once.steps) > 0.95
    assert result.evaluations.sum() < 1.02 * expected.evaluations.sum()


def test_matrices_that_wait_for_a_place_end_as_those_that_have_one(accelerated, monkeypatch):
    stack, options = JOBS["oblique"]
    shared = accelerated(stack, **options)
    monkeypatch.setattr(tuning, "WINDOW_BYTES", 32 * stack[0].nbytes)
    queued = accelerated(stack, **options | {"optima": 3})  # another plan, so it is traced anew
    for field in ("loadings", "phi", "n_starts", "hits", "n_optima", "status"):
        assert_close(getattr(queued, field), getattr(shared, field))


@pytest.mark.parametrize("count", [3, 50])
def test_one_product_serves_all_starts_of_a_matrix(count, monkeypatch):
    monkeypatch.setattr(tuning, "WINDOW_BYTES", 3 * 16 * 60 * 14 * 4)
    search = jax.jit(lambda stack: rotate(stack, n_starts=16, backend="lanes").loadings)
    text = search.lower(jax.ShapeDtypeStruct((count, 60, 14), np.float32)).as_text()
    assert "(tensor<3x16x14x14xf32>, tensor<3x14x60xf32>) -> tensor<3x16x14x60xf32>" in text


def test_pausing_changes_no_result_and_moves_the_bar(accelerated, monkeypatch):
    from tqdm.auto import tqdm

    stack, options = JOBS["oblique"]
    expected, counts = accelerated(stack, **options), []
    monkeypatch.setattr(sharded, "_PAUSE_SECONDS", 1e-9)
    monkeypatch.setattr(tqdm, "update", lambda self, count: counts.append(count))
    paused = accelerated(stack, progress=True, **options)
    assert jax.tree.all(jax.tree.map(partial(np.array_equal, equal_nan=True), paused, expected))
    assert len(counts) > 20
    assert_close(sum(counts), len(stack))


def test_jax_arrays_stay_on_their_device_in_single_precision(accelerated):
    stack = jax.device_put(STACK.astype(np.float32), accelerated.device)
    result = accelerated(stack, lambda L: jnp.trace((L * L).T @ (L * L)))
    assert result.loadings.devices() == {accelerated.device}
    assert (
        max(map(distance, result.loadings, rotate(STACK, "quartimax").loadings, strict=True)) < 1e-4
    )


def test_matrices_that_stall_are_solved_again_and_put_back(accelerated, monkeypatch):
    monkeypatch.setattr(
        dispatch, "revision", lambda *given: used.append(1) or RemoteRevision(*given)
    )
    stack, used = STACK[:12].reshape(3, 4, 9, 3).astype(np.float32), []
    stack[1, 1:, :, 2] *= 3e-3  # too weak for single precision
    options = {"criterion": "quartimin", "normalize": np.linspace(1, 2, 9), "n_starts": 1}
    result = accelerated(jax.device_put(stack, accelerated.device), **options)
    assert used
    assert result.converged.all()
    assert (result.loadings.devices(), result.loadings.dtype) == ({accelerated.device}, np.float32)
    assert_close(result.loadings, rotate(stack.astype(float), **options).loadings, 1e-4)


def test_a_criterion_with_kinks(accelerated):
    options = {"criterion": "lp", "parameters": {"p": 1}, "n_starts": 1}
    result, expected = accelerated(STACK[:32], **options), rotate(STACK[:32], **options)
    assert result.converged.all()
    assert_close(result.value, expected.value, 1e-6)


def test_columns_are_turned_though_loadings_lie_exactly_on_a_kink(accelerated):
    result = accelerated(simulate_loadings(33, 12, 3), lambda L: -jnp.abs(L).sum(), n_starts=1)
    assert ((result.loadings**3).sum(axis=1) > 0).all()


def test_an_empty_batch_inside_jit():
    search = jax.jit(lambda stack: rotate(stack, backend="lanes").loadings)
    assert search(jnp.zeros((0, 12, 3))).shape == (0, 12, 3)


@pytest.mark.parametrize("columns", [3, 14])
def test_values_and_gradients_inside_jit(columns, accelerated):
    stack = simulate_loadings(32, 4 * columns, columns)

    def loss(stack, backend):
        result = rotate(stack, "quartimin", n_starts=1, backend=backend)
        return jnp.sum(jnp.sin(result.loadings)) + jnp.sum(result.phi**2)

    with jax.enable_x64(True):
        both = jax.jit(jax.value_and_grad(loss), static_argnums=1)
        value, gradient = both(jax.device_put(stack, accelerated.device), "lanes")
        direction = np.random.default_rng(0).normal(size=stack.shape)
        above, below = (loss(stack + step * direction, None) for step in (1e-4, -1e-4))
    assert gradient.devices() == {accelerated.device}
    assert float(value) == pytest.approx(float(above + below) / 2, rel=1e-5)
    assert np.vdot(gradient, direction) == pytest.approx(float(above - below) / 2e-4, rel=1e-2)


def test_a_new_batch_size_seldom_compiles(accelerated):
    accelerated(STACK[:70], n_starts=1)
    with compilations(0):
        for count in (65, 67, 69):
            assert accelerated(STACK[:count], n_starts=1).converged.all()


@pytest.mark.parametrize("columns", [3, 14])
def test_it_lowers_for_cuda_with_full_precision_products(columns):
    @jax.custom_vjp
    def gram(squares):
        return squares.T @ squares

    gram.defvjp(
        lambda squares: (gram(squares), squares), lambda squares, bar: (squares @ (bar + bar.T),)
    )
    function = jax.jit(
        lambda stack: (
            rotate(
                stack, lambda L: -jnp.triu(gram(L * L), 1).sum(), oblique=True, backend="lanes"
            ).loadings
        )
    )
    exported = jax.export.export(function, platforms=["cuda"])(
        jax.ShapeDtypeStruct((64, 40, columns), np.float32)
    )
    text = exported.mlir_module()
    products = re.findall(r"stablehlo\.dot_general.*", text)
    assert products
    assert all("precision = [HIGHEST, HIGHEST]" in product for product in products)
    assert not re.search("lapack|xla_cpu|callback", text)


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_a_missing_gpu_is_named():
    with pytest.raises(ValueError, match="no 'gpu' device"):
        rotate(STACK, device="gpu")
