"""Identities between criteria, and what every built-in must satisfy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrot import check_criterion, criteria, rotate
from jaxrot.criteria.catalogue import BUILT_INS, traits_of
from tests.support import BFI25, HOLZINGER9, assert_close, random_orthogonal

NEEDED = {"target": {"target": np.zeros((9, 3))}, "component_loss": {"loss": jnp.sqrt}}


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def test_parks_definitions_and_identity():
    rows, squares = len(BFI25), BFI25**2
    assert_close(criteria.varimax(BFI25), squares.var(axis=0).sum(), 1e-14)
    assert_close(criteria.quartimax(BFI25), (squares**2).sum(), 1e-14)
    expected = criteria.quartimax(BFI25) / rows - (squares.sum(axis=0) ** 2).sum() / rows**2
    assert_close(criteria.varimax(BFI25), expected, 1e-14)


def test_varimax_is_quartimax_for_orthonormal_columns():
    directions = np.linalg.qr(HOLZINGER9)[0]
    assert_close(rotate(directions).loadings, rotate(directions, "quartimax").loadings)


@pytest.mark.parametrize("gamma", [0.0, 1.0, 2.5])
def test_the_quartic_families_differ_by_a_constant_when_orthogonal(gamma):
    differences = [
        [
            criteria.crawford_ferguson(loadings, gamma / 25) - criteria.orthomax(loadings, gamma),
            criteria.oblimin(loadings, gamma) - criteria.orthomax(loadings, gamma),
        ]
        for loadings in (BFI25 @ random_orthogonal(5, seed) for seed in range(4))
    ]
    assert_close(np.ptp(differences, axis=0), 0, 1e-12)


def test_special_cases():
    assert_close(criteria.oblimin(BFI25), criteria.quartimin(BFI25), 1e-12)
    assert_close(criteria.crawford_ferguson(BFI25), criteria.quartimin(BFI25), 1e-12)
    assert_close(criteria.equamax(BFI25), criteria.crawford_ferguson(BFI25, 5 / 50), 1e-12)
    assert_close(criteria.simplimax(BFI25), -np.sort(BFI25.ravel() ** 2)[:25].sum(), 1e-14)


@pytest.mark.parametrize("name", BUILT_INS)
def test_finite_at_exact_zeros_and_true_to_its_traits(name):
    function = BUILT_INS[name]
    evaluate = jax.jit(jax.value_and_grad(lambda L: function(L, **NEEDED.get(name, {}))))
    clusters = np.repeat(0.8 * np.eye(3), 3, axis=0)
    for matrix in (clusters, clusters * [1, 1, 0], clusters[:, [0, 0, 1]], 0 * clusters):
        assert all(np.isfinite(part).all() for part in evaluate(matrix))
    if traits_of(function).scale_free:
        turned = [HOLZINGER9 @ random_orthogonal(3, seed) for seed in range(6)]
        values = [[evaluate(scale * each)[0] for each in turned] for scale in (1, 7)]
        assert np.corrcoef(values)[0, 1] > 1 - 1e-10


@pytest.mark.parametrize("name", BUILT_INS)
def test_no_intermediate_is_p_by_p(name):
    parameters = {"target": np.zeros((101, 3))} if name == "target" else NEEDED.get(name, {})
    program = jax.make_jaxpr(jax.grad(lambda L: BUILT_INS[name](L, **parameters)))(
        np.ones((101, 3))
    )
    assert "101,101" not in str(program)


def test_check_criterion_passes_varimax():
    report = check_criterion(criteria.varimax)
    assert all(report.findings.values())
    assert report.usable


@pytest.mark.parametrize(
    ("criterion", "failing"),
    [
        ("geomin", {"scale_free"}),
        ("bifactor", {"order_invariant"}),
        (lambda L: jnp.sum(L**3), {"sign_invariant"}),
        (lambda L: -jnp.sum(jnp.sqrt(jnp.abs(L))), {"finite_at_zeros"}),
        (lambda L: jnp.sum(L**2), {"depends_on_rotation"}),
        (lambda L: jnp.sum(L**2 * jax.lax.stop_gradient(L**2)), {"differentiable"}),
    ],
)
def test_check_criterion_names_what_fails(criterion, failing):
    report = check_criterion(criterion)
    assert {name for name, holds in report.findings.items() if not holds} == failing
    assert str(report).count("no ") >= 1


def test_check_criterion_finds_nan():
    report = check_criterion(lambda L: jnp.sum(jnp.log(L)))
    assert not report.finite
    assert not report.usable
