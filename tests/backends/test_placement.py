"""Which device takes a job, and that an accelerator costs nothing until it does."""

from unittest.mock import Mock

import jax
import numpy as np
import pytest

from jaxrot import Status, factor_analysis, rotate
from jaxrot.backends import Lanes, Loops, placement
from jaxrot.runtime.threads import in_threads
from tests.support import HOLZINGER9, SCORES9, jittered, run_script

SMALL_JOBS = """
import jax.numpy as jnp, numpy as np, jaxrot
from tests.support import HOLZINGER9, SCORES9, assert_close, jittered

stack = jittered(HOLZINGER9, 300)
expected = jaxrot.rotate(stack[0], "geomin", oblique=True).loadings
assert_close(jaxrot.rotate(stack, "geomin", oblique=True).loadings[0], expected)
assert_close(jaxrot.rotate(stack, "geomin", oblique=True, device="cpu").loadings[0], expected)
assert jaxrot.check_criterion(lambda L: jnp.sum(L**4)).usable
fit = jaxrot.factor_analysis(SCORES9, 3)
assert np.isfinite(fit.standard_errors().loadings).all(axis=None)
assert fit.bootstrap(SCORES9, 20).n_failed == 0
"""
NOTHING_STARTED = """
from jax._src import xla_bridge
assert not xla_bridge.backends_are_initialized()
"""
# As under JAX_PLATFORMS=cuda, JAX has one platform, and none by the name of "cpu".
ANOTHER_PLATFORM = """
import jax
from jax.extend.backend import register_backend_factory
from jaxlib import xla_client
register_backend_factory("other", xla_client.make_cpu_client)
jax.config.update("jax_platforms", "other")
"""
ON_ITS_DEVICE = """
single = jnp.asarray(stack, np.float32)
result = jaxrot.rotate(single, "geomin", oblique=True)
assert result.loadings.devices() == single.devices()
assert_close(result.loadings[0], expected, 1e-4)
"""


def test_small_jobs_start_none_of_jaxs_platforms():
    run_script(SMALL_JOBS + NOTHING_STARTED)


def test_small_jobs_need_no_cpu_platform():
    run_script(ANOTHER_PLATFORM + SMALL_JOBS + ON_ITS_DEVICE)


@pytest.mark.gpu
def test_small_jobs_with_cuda_as_the_only_platform():
    run_script(SMALL_JOBS + ON_ITS_DEVICE, platforms="cuda")


@pytest.fixture
def destination(monkeypatch):
    """The platform that a batch of this size would go to, if JAX's default were `platform`."""

    def stop(self, job, devices, destination):
        raise InterruptedError(devices[0].platform)

    def find(count, platform="gpu", **options):
        monkeypatch.setattr(placement, "default_device", lambda: Mock(platform=platform))
        with pytest.raises(InterruptedError) as stopped:
            rotate(np.broadcast_to(HOLZINGER9, (count, 9, 3)), n_jobs=1, **options)
        return str(stopped.value)

    monkeypatch.setattr(Lanes, "run", stop)
    monkeypatch.setattr(Loops, "run", stop)
    return find


def test_only_a_job_that_repays_the_compiling_goes_to_a_gpu(destination):
    assert destination(20_000) == "cpu"  # about two seconds
    assert destination(10**6) == "gpu"


def test_a_job_that_keeps_coming_moves_to_a_gpu_unless_it_is_a_trifle(destination):
    places = [destination(20_000) for _ in range(20)]
    assert places == sorted(places)
    assert (places[0], places[-1]) == ("cpu", "gpu")
    assert destination(100) == "cpu"


def test_the_order_of_workers_decides_nothing(destination):
    places = []
    in_threads(lambda _: places.append(destination(20_000)), range(20), 1)
    assert set(places) == {"cpu"}


@pytest.mark.parametrize("platform", ["METAL", "tpu"])
def test_other_accelerators_get_nothing_unasked(destination, platform):
    assert destination(10**6, platform) == "cpu"


def test_standard_errors_respect_the_device(monkeypatch):
    fit = factor_analysis(SCORES9, 3, device="cpu")
    monkeypatch.setattr(placement, "choose_devices", Mock(side_effect=AssertionError))
    monkeypatch.setattr("jaxrot.tuning.MOST_DIRECT_CALLS", 0)
    assert np.isfinite(fit.standard_errors().loadings).all(axis=None)


def test_a_few_retries_leave_a_named_gpu_alone(monkeypatch):
    stack, gpu, runs = (
        jittered(HOLZINGER9, 6),
        Mock(jax.Device, platform="gpu", process_index=0),
        [],
    )

    def one_stalls(self, job, devices, destination):
        runs.extend(devices)
        outcome = Loops().run(job, (placement.host(),), destination)
        outcome.status[2] = Status.STALLED
        return outcome

    monkeypatch.setattr(Lanes, "run", one_stalls)
    assert rotate(stack, device=gpu).converged.all()
    assert runs == [gpu]


@pytest.mark.parametrize("device", ["CPU", "cpu:0", "twice"])
def test_ways_to_name_a_device(device):
    device = jax.devices("cpu")[:1] * 2 if device == "twice" else device
    assert rotate(HOLZINGER9, device=device).converged


@pytest.mark.parametrize(
    ("device", "message"),
    [
        ("auto", "give 'cpu', 'gpu'"),
        ("", "must be"),
        ("cpu:99", "from 0"),
        (np.array(0), "must be"),
    ],
)
def test_other_devices_are_refused(device, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rotate(HOLZINGER9, device=device)
