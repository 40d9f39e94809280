"""What goes in: types, precisions, labels and options, good and bad."""

import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.fft import dct

from jaxrot import criteria, rotate
from tests.support import (
    HARMAN8,
    HARMAN8_FILE,
    HOLZINGER9,
    assert_close,
    assert_consistent,
    distance,
    jittered,
    turn,
)

FRAME = pd.read_csv(HARMAN8_FILE, index_col=0)


def test_numpy_gets_double_precision_and_no_setting_changes():
    script = (
        "import jax; before = dict(jax.config.values); import jaxrot\n"
        "result = jaxrot.rotate([[1, 2], [3, 1], [0, 1]])\n"
        "assert result.loadings.dtype == 'float64' and dict(jax.config.values) == before\n"
        "assert jax.numpy.ones(1).dtype == 'float32'"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_integers_lists_and_awkward_arrays():
    integers = np.round(1000 * HARMAN8).astype(int)
    frozen = np.asfortranarray(np.repeat(integers * 1.0, 2, axis=0))[::2]
    frozen.flags.writeable = False
    expected = 1000 * rotate(HARMAN8).loadings
    for given in (
        integers,
        integers.tolist(),
        frozen,
        integers.astype(">f8"),
        integers.astype(object),
    ):
        result = rotate(given)
        assert isinstance(result.loadings, np.ndarray)
        assert result.loadings.dtype == np.float64
        assert_close(result.loadings, expected, 1e-4)
    assert (frozen == integers).all()


@pytest.mark.parametrize("criterion", ["varimax", "quartimin"])
def test_single_precision(criterion):
    stack = jittered(HOLZINGER9, 200)
    expected = rotate(stack, criterion).loadings
    for convert, scale in ((np.float32, 1), (np.float32, 1e-13), (jnp.asarray, 1)):
        given = convert(stack * scale)
        result = rotate(given, criterion)
        assert type(result.loadings) is type(given)
        assert result.loadings.dtype == np.float32
        assert max(map(distance, result.loadings / scale, expected, strict=True)) < 2e-4


def test_labels_keep_their_numbers():
    expected = rotate(FRAME, "oblimin")
    result = rotate(FRAME.sample(frac=1, random_state=0), "oblimin")
    assert_close(result.loadings.loc[FRAME.index], expected.loadings)
    assert_close(result.communalities.loc[FRAME.index], (HARMAN8**2).sum(axis=1))
    pd.testing.assert_frame_equal(FRAME @ expected.rotation, expected.loadings)
    assert list(result.variance.index) == list(result.phi.index) == ["F1", "F2"]
    assert list(expected.optima[0].loadings.index) == list(FRAME.index)


def test_labelled_targets_and_weights_are_matched_by_name():
    target = pd.DataFrame(HARMAN8 @ turn(1.0), FRAME.index)
    assert_close(rotate(FRAME, partial(criteria.target, target=target[::-1])).loadings, target)
    weights = 1 / np.sqrt((FRAME**2).sum(axis=1))
    assert_close(
        rotate(FRAME, normalize=weights[::-1]).loadings, rotate(FRAME, normalize=True).loadings
    )
    with pytest.raises(ValueError, match="'height' is in only one"):
        rotate(FRAME, normalize=weights.rename({"height": "size"}))


@pytest.mark.parametrize("normalize", [None, "kaiser", "cureton-mulaik"])
def test_the_orientation_of_the_input_does_not_matter(normalize):
    expected = rotate(HARMAN8, normalize=normalize).loadings
    for matrix in (-HARMAN8, HARMAN8[:, ::-1], HARMAN8 @ turn(0.7)):
        assert_close(rotate(matrix, normalize=normalize).loadings, expected)
    assert normalize is None or distance(expected, rotate(HARMAN8).loadings) > 1e-3


@pytest.mark.parametrize("criterion", ["geomin", "bentler", "promax"])
def test_weights_take_effect(criterion):
    weights = np.linspace(0.5, 2, 9)
    weighted = rotate(HOLZINGER9, criterion, normalize=weights)
    assert_close(
        weighted.loadings * weights[:, None], (HOLZINGER9 * weights[:, None]) @ weighted.rotation
    )
    assert (
        distance(
            weighted.loadings * weights[:, None],
            rotate(
                HOLZINGER9 * weights[:, None],
                criterion,
                parameters={"kaiser": False} if criterion == "promax" else {},
            ).loadings,
        )
        < 1e-6
    )
    assert distance(weighted.loadings, rotate(HOLZINGER9, criterion).loadings) > 1e-3


def test_a_basis_is_where_the_criterion_looks():
    cosines = dct(np.eye(8), norm="ortho", axis=0).T
    skewed = jittered(np.eye(8), size=0.3)
    for name, basis in (("cosine", cosines), (cosines, cosines), (skewed, skewed)):
        result = rotate(basis @ HARMAN8, basis=name)
        assert distance(result.loadings, basis @ rotate(HARMAN8).loadings) < 1e-6


def test_an_init_is_projected():
    for criterion in ("varimax", "quartimin"):
        result = rotate(HARMAN8, criterion, init=[[2.0, 0.3], [0.5, 1.0]], n_starts=1)
        assert_consistent(HARMAN8, result)
        assert_close(result.loadings, rotate(HARMAN8, criterion).loadings)


@pytest.mark.parametrize("criterion", ["varimax", "geomin", lambda L: jnp.sum(jnp.abs(L) ** 4)])
def test_complex_loadings_are_rotated_unitarily(criterion):
    generator = np.random.default_rng(0)
    truth = np.repeat(np.diag([0.9, 0.8, 0.7]), 3, axis=0) * np.exp(
        1j * generator.normal(size=(9, 1))
    )
    results = []
    for _ in range(2):
        mixing = np.linalg.qr(generator.normal(size=(3, 3)) + 1j * generator.normal(size=(3, 3)))[0]
        results.append(rotate(truth @ mixing, criterion))
        assert_consistent(truth @ mixing, results[-1])
    loadings = results[0].loadings
    assert distance(loadings, truth) < 1e-6
    assert_close(loadings, results[1].loadings)
    assert_close(np.angle((loadings * np.abs(loadings) ** 2).sum(axis=0)), 0)


def test_a_criterion_can_see_phi():
    def criterion(loadings, phi):
        return criteria.quartimin(loadings) - 1e5 * (phi[0, 1] - 0.2) ** 2

    result = rotate(HARMAN8, criterion, oblique=True)
    assert_close(result.phi[0, 1], 0.2, 1e-4)
    assert (result.loadings.sum(axis=0) > 0).all()


def test_labels_in_every_option():
    target = pd.DataFrame(HARMAN8 @ turn(1.0), FRAME.index)
    assert_close(rotate(FRAME, "target", per_matrix={"target": target[::-1]}).loadings, target)
    previous = rotate(FRAME, "quartimin")
    again = rotate(
        FRAME[["C2", "C1"]],
        lambda L, phi, goal: criteria.quartimin(L) - jnp.sum((phi - goal) ** 2),
        oblique=True,
        parameters={"goal": previous.phi},
        init=previous.rotation,
        n_starts=1,
    )
    assert_close(again.loadings, previous.loadings)
    assert rotate((1000 * FRAME).astype("int16")).value.dtype == np.float64


def test_weights_that_cannot_be_meant_flag_their_matrix():
    with pytest.warns(UserWarning, match="negative or all zero"):
        result = rotate([HARMAN8] * 3, normalize=np.ones(8) * [[1], [0], [-1]])
    assert list(result.converged) == [True, False, False]


def test_promax_ignores_a_row_of_rounding():
    zero, noise = (rotate(np.vstack([HARMAN8, [size, 2 * size]]), "promax") for size in (0, 1e-17))
    assert_close(noise.loadings, zero.loadings)


def spoilt(value):
    matrix = HARMAN8.copy()
    matrix[2, 1] = value
    return matrix


@pytest.mark.parametrize(
    ("loadings", "options", "message"),
    [
        (spoilt(np.nan), {}, "row 2, column 1.*nan"),
        (np.ma.masked_invalid(spoilt(np.inf)), {}, "row 2, column 1"),
        (
            pd.DataFrame(spoilt(np.inf), FRAME.index, FRAME.columns),
            {},
            "'forearm', column 'C2' is inf",
        ),
        (FRAME.reset_index(), {}, "'variable'.*index"),
        (np.ones(5), {}, r"shape \(5,\)"),
        (np.ones((0, 2)), {}, "empty"),
        ("loadings.csv", {}, "not text"),
        (None, {}, "not NoneType"),
        ([[1, 2], [3]], {}, "rectangular"),
        (HARMAN8 + 0j, {"criterion": "oblimin"}, "unitarily"),
        (HARMAN8 + 0j, {"criterion": lambda L: jnp.sum(L**4)}, "real number"),
        (HARMAN8, {"criterion": "varimx"}, "did you mean 'varimax'"),
        (HARMAN8, {"criterion": partial(criteria.geomin, epsilom=1)}, "did you mean 'epsilon'"),
        (HARMAN8, {"normalise": True}, "did you mean 'normalize'"),
        (HARMAN8, {"normalize": "keiser"}, "did you mean 'kaiser'"),
        (HARMAN8, {"criterion": "target"}, "needs the parameter 'target'"),
        (HARMAN8, {"criterion": "target", "parameters": {"target": np.eye(2)}}, "target has shape"),
        (HARMAN8, {"oblique": True}, "no oblique optimum; use crawford_ferguson"),
        (HARMAN8, {"oblique": "no"}, "oblique must be"),
        (HARMAN8, {"criterion": lambda L: L**4}, r"scalar.*\(8, 2\)"),
        (HARMAN8, {"criterion": lambda L: None}, "scalar, not NoneType"),
        (HARMAN8, {"criterion": lambda L: np.sum(np.log(L**2))}, "jax.numpy"),
        (HARMAN8, {"criterion": lambda L: jnp.sum(L[L > 0])}, "jnp.where"),
        (HARMAN8, {"criterion": lambda L: jnp.sum(L < 0.1)}, "no gradient"),
        (HARMAN8, {"criterion": lambda L: jnp.sum(jnp.log(L))}, "NaN.*at the start"),
        (HARMAN8, {"n_starts": 0}, "n_starts must be at least 1"),
        (HARMAN8, {"max_steps": 1.5}, "whole number"),
        (HARMAN8, {"tol": -1}, "positive"),
        (HARMAN8, {"init": np.ones((2, 2))}, "singular"),
        (HARMAN8, {"init": np.eye(3)}, "2 x 2"),
        (HARMAN8, {"normalize": np.ones(3)}, "8 real row weights"),
        (HARMAN8, {"normalize": -np.ones(8)}, "negative"),
        (HARMAN8, {"basis": np.eye(5)}, "each of the 8 variables"),
        (HARMAN8, {"basis": np.ones((8, 8))}, "dependent"),
        (HARMAN8, {"solver": 3}, "optax"),
        (HARMAN8.T, {}, "2 rows.*8 columns.*transposed"),
        (HOLZINGER9, {"basis": np.eye(9, 2)}, "2 vectors.*transposed"),
        (HARMAN8, {"criterion": lambda L: criteria.promax(L, 3)}, "second stage"),
        (HARMAN8, {"criterion": "promax", "parameters": {"variant": "sas"}}, "'r' or 'spss'"),
        (HARMAN8, {"criterion": "lp", "parameters": {"p": np.int64(3)}}, "0 < p < 2"),
        (HARMAN8, {"criterion": "lp", "parameters": {"p": 3}}, "0 < p < 2"),
        (HARMAN8, {"criterion": "lp", "parameters": {"p": np.array(3.0)}}, "0 < p < 2"),
        (HARMAN8, {"sort": "no"}, "sort must be"),
        ([HARMAN8] * 3, {"criterion": "orthomax", "per_matrix": {"gamma": [1, 2]}}, "batch's axes"),
    ],
)
def test_errors_name_the_cause(loadings, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rotate(loadings, **options)


def test_one_array_serves_both_precisions():
    target = HARMAN8 @ turn(0.4)
    criterion = partial(criteria.target, target=target)
    single = jax.jit(lambda matrix: rotate(matrix, criterion).loadings)
    for _ in range(2):
        assert_close(rotate(HARMAN8, criterion).loadings, target, 1e-12)
        assert_close(single(HARMAN8), target, 1e-4)
