"""A fit keeps its criterion and options, whatever happens to them later, and pickles."""

import importlib
import pickle
import subprocess
import sys
import threading
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax import lax

from jaxrot import criteria, factor_analysis, pca
from jaxrot.analysis.repeating import Refit, keep
from jaxrot.runtime import memory
from jaxrot.sklearn import RotatedFactorAnalysis
from tests.support import HOLZINGER9, SCORES9, assert_close, compilations

DATA = SCORES9.to_numpy()
OPTIONS = {"oblique": True, "n_starts": 1}
SETTINGS = """
from jaxrot.criteria import geomin
EPSILON = 0.01
def helper(loadings):
    return geomin(loadings, EPSILON)
class Criterion:
    def __call__(self, loadings):
        return helper(loadings)
"""


def fitted(criterion, **options):
    return factor_analysis(DATA, 3, rotation=criterion, **OPTIONS, **options)


def errors(fit):
    return np.stack([fit.standard_errors(method="delta").loadings, fit.bootstrap(DATA, 8).loadings])


@cache
def expected():
    """Those of the built-in, whose default epsilon is 0.01."""
    return errors(fitted("geomin"))


class Geomin:
    def __init__(self):
        self.epsilon, self.lock = 0.01, threading.Lock()

    def __call__(self, loadings):
        with self.lock:
            return criteria.geomin(loadings, self.epsilon)


@pytest.mark.thorough
def test_later_changes_do_not_reach_a_fit(tmp_path, monkeypatch):
    (tmp_path / "study_settings.py").write_text(SETTINGS)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("study_settings")
    epsilon, instance, array, parameters = 0.01, Geomin(), np.array(0.01), {"epsilon": 0.01}
    fits = [
        fitted(lambda loadings: criteria.geomin(loadings, epsilon)),
        fitted(lambda loadings: criteria.geomin(loadings, module.EPSILON)),
        fitted(lambda loadings: module.helper(loadings)),
        fitted(module.Criterion()),
        fitted(instance),
        fitted(instance.__call__),
        fitted(lambda loadings: criteria.geomin(loadings, array)),
        fitted(partial(criteria.geomin, epsilon=array)),
        fitted("geomin", parameters=parameters),
        fitted(lambda loadings, epsilon: criteria.geomin(loadings, epsilon), parameters=parameters),
    ]
    epsilon = module.EPSILON = instance.epsilon = array[...] = parameters["epsilon"] = 0.5
    for fit in fits:
        for _ in range(3):  # by which time all is compiled
            assert_close(errors(fit), expected())
        with compilations(0):
            assert_close(errors(pickle.loads(pickle.dumps(fit))), expected())
    assert "by custom criterion, " in repr(fits[0])
    assert "by Geomin, " in repr(fits[4])
    assert "by custom criterion(epsilon=0.01), " in repr(fits[-1])


@pytest.mark.thorough
def test_arrays_changed_in_place_do_not_reach_a_fit():
    def arrays():
        return HOLZINGER9.copy(), np.linspace(1, 2, 9), np.eye(9) + 0.1, np.eye(3)

    def fit(target, weights, basis, init):
        options = {"normalize": weights, "basis": basis, "init": init, "n_starts": 1}
        options["backend"] = "loops"
        return pca(DATA, 3, rotation="target", parameters={"target": target}, **options)

    changed, n_obs = arrays(), np.array([301.0])
    first = fit(*changed)
    batch = factor_analysis(corr=np.corrcoef(DATA.T)[None], n_factors=3, n_obs=n_obs)
    for array in (*changed, n_obs):
        array[0] = np.nan
    assert_close(first.jackknife(DATA).loadings, fit(*arrays()).jackknife(DATA).loadings, 0)
    assert batch.n_obs == 301


def test_fits_and_estimators_give_the_same_in_a_new_process(tmp_path):
    epsilon = 0.01
    estimator = RotatedFactorAnalysis(
        3,
        rotation=lambda loadings: criteria.geomin(loadings, epsilon),
        rotation_options=OPTIONS | {"device": "cpu"},
    ).fit(DATA)
    epsilon = 0.5
    (tmp_path / "saved").write_bytes(pickle.dumps((estimator, DATA, expected())))
    script = """
import pickle, sys, numpy as np
estimator, data, expected = pickle.load(open(sys.argv[1], "rb"))
assert estimator.rotation(np.ones((2, 2))) < 0
errors = estimator.result_.standard_errors(method="delta")
assert np.allclose(errors.loadings, expected[0], atol=1e-6)
assert np.allclose(estimator.result_.bootstrap(data, 8).loadings, expected[1], atol=1e-6)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "saved"], check=True)


def test_a_solver_of_local_functions_and_a_device_do_not_stop_pickling():
    refit = Refit(pca, solver=optax.sgd(lambda step: 0.1), device=jax.devices("cpu")[0])
    assert list(pickle.loads(pickle.dumps(refit)).keywords) == ["solver"]


@pytest.mark.thorough
def test_standard_errors_that_cannot_fit_are_refused(monkeypatch):
    fit = fitted(lambda loadings: criteria.geomin(loadings))
    monkeypatch.setattr(memory, "memory_room", lambda: 10**9)
    now, later = keep(lambda loadings: jnp.tanh(loadings[..., None] * jnp.arange(1e5)).sum(), {})
    with jax.enable_x64(True):
        jax.make_jaxpr(now.criterion)(HOLZINGER9)
    fit.refit.keywords["rotation"] = later.criterion  # it would fit once, but not for each slope
    with pytest.raises(MemoryError, match="use the bootstrap"):
        fit.standard_errors(method="delta")


def test_a_criterion_of_phi_is_kept_for_each_group_of_components():
    weight = 1.0

    def criterion(loadings, phi):
        return criteria.quartimin(loadings) - weight * jnp.sum(phi**2)

    fit = pca(DATA, 5, rotation=criterion, subset=[[0, 1], [2, 3, 4]], **OPTIONS)
    weight = 100.0
    assert_close(pickle.loads(pickle.dumps(fit)).refit(DATA).loadings, fit.loadings, 1e-12)


@pytest.mark.parametrize("kind", ["forward rule", "reverse rule", "loop", "checkpoint", "callback"])
def test_nested_programs_and_their_derivatives_are_kept(kind):
    """Each is the sum of `weight` times the fourth powers."""
    weight = np.array([2.0])

    def power(values):
        return weight[0] * lax.stop_gradient(values) ** 4

    def through_numpy(values):
        return jax.pure_callback(lambda each: weight[0] * np.asarray(each) ** 4, values, values)

    forward = jax.custom_jvp(through_numpy if kind == "callback" else power)
    forward.defjvps(lambda step, _, values: 4 * weight[0] * values**3 * step)
    reverse = jax.custom_vjp(power)
    reverse.defvjp(lambda x: (power(x), x), lambda x, pull: (4 * weight[0] * x**3 * pull,))
    terms = {
        "reverse rule": reverse,
        "loop": partial(lax.map, forward),
        "checkpoint": jax.checkpoint(jax.jit(lambda values: weight * values**4)),
    }.get(kind, forward)
    now, later = keep(lambda loadings: terms(loadings).sum(), {})
    point = np.float32(HOLZINGER9)
    jax.make_jaxpr(now.criterion)(point)
    weight[0] = 7
    kept = pickle.loads(pickle.dumps(later.criterion))
    assert_close(jax.jit(kept)(point), 2 * (point**4).sum(), 1e-5)
    gradient, curvature = jax.jit(lambda x: jax.jvp(jax.grad(kept), (x,), (x,)))(point)
    assert_close(gradient, 8 * point**3, 1e-5)
    assert_close(curvature, 24 * point**3, 1e-5)


def test_a_built_in_keeps_its_traits():
    fit = pickle.loads(pickle.dumps(factor_analysis(DATA, 3, rotation=criteria.promax)))
    assert_close(fit.refit(DATA).phi, fit.phi, 0)
    assert abs(fit.phi[0, 1]) > 0.2


def test_a_trace_that_cannot_be_restored_says_so_only_when_needed():
    saved = pickle.dumps(fitted(lambda loadings: criteria.geomin(loadings)))
    fit = pickle.loads(saved.replace(b"reduce_sum_p", b"removed_op_p"))
    assert np.isfinite(fit.scores(DATA)).all()
    with pytest.raises(ValueError, match="saved under JAX"):
        fit.standard_errors(method="delta")
