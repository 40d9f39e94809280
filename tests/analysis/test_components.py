"""Principal components against the singular value decomposition, and Park's examples."""

import numpy as np
import pandas as pd
import pytest

from examples import parabolas, three_bumps
from jaxrot import RotationWarning, pca
from tests.support import SCORES9, assert_close, distance

DATA = SCORES9.to_numpy()


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape", [(200, 12), (12, 50_000), (150, 120)])
@pytest.mark.parametrize("kind", [1, 1j])
def test_components_are_singular_vectors(shape, standardize, kind):
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape))
    data = 1e4 + real + kind * imaginary
    centred = (data - data.mean(axis=0)) / (data.std(axis=0, ddof=1) if standardize else 1)
    left, singular, right = np.linalg.svd(centred, full_matrices=False)
    fit = pca(data, 3, standardize=standardize)
    assert distance(fit.loadings, right[:3].T * singular[:3] / np.sqrt(len(data) - 1)) < 1e-8
    assert_close(fit.variance_ratio, singular[:3] ** 2 / (singular**2).sum(), 1e-10)
    assert_close(fit.scores(data) @ fit.loadings.T, left[:, :3] * singular[:3] @ right[:3], 1e-8)


@pytest.mark.parametrize("on", ["loadings", "directions"])
@pytest.mark.parametrize("rotation", ["varimax", "oblimin"])
def test_rotation_keeps_the_fit(on, rotation):
    plain, fit = pca(DATA, 3), pca(DATA, 3, rotation=rotation, on=on)
    scores = fit.scores(DATA)
    assert_close(fit.reconstruct(scores), plain.reconstruct(plain.scores(DATA)), 1e-10)
    assert_close(np.corrcoef(scores.T), fit.phi, 1e-10)
    assert_close(fit.structure, np.cov(DATA.T, scores.T)[:9, 9:], 1e-10)
    assert_close(fit.communalities, plain.communalities, 1e-10)
    assert_close(fit.variance.sum(), plain.eigenvalues.sum(), 1e-10)
    assert (np.diff(fit.variance) < 0).all()


def test_parks_two_choices():
    scaled, unit = (pca(DATA, 3, rotation="varimax", on=on) for on in ("loadings", "directions"))
    assert_close(np.cov(scaled.scores(DATA).T), np.eye(3), 1e-10)
    assert abs(scaled.loadings[:, 0] @ scaled.loadings[:, 1]) > 0.1
    assert_close(unit.loadings.T @ unit.loadings, np.eye(3), 1e-10)
    assert_close(unit.scores(DATA).var(axis=0, ddof=1), unit.variance, 1e-10)
    assert abs(unit.phi[0, 1]) > 0.1


def test_complex_rotation_keeps_the_fit():
    data = DATA + 1j * np.roll(DATA, 1, axis=0)
    plain, fit = pca(data, 3), pca(data, 3, rotation="varimax", on="directions")
    assert_close(fit.reconstruct(fit.scores(data)), plain.reconstruct(plain.scores(data)), 1e-10)
    assert_close(fit.scores(data).var(axis=0, ddof=1), fit.variance, 1e-10)


def test_subsets_leave_the_other_components_alone():
    data = np.random.default_rng(0).normal(size=(400, 9)) * [9, 4, 4, 1.5, 1.5, 0.1, 0.1, 0.1, 0.1]
    plain, fit = pca(data, 5), pca(data, 5, rotation="varimax", subset="auto")
    assert fit.groups == ((1, 2), (3, 4))
    assert_close(fit.loadings[:, 0], plain.loadings[:, 0], 0)
    part = pca(data, 5, rotation="varimax", subset=[3, 4])
    assert_close(part.loadings, np.c_[plain.loadings[:, :3], fit.loadings[:, 3:]], 1e-12)


def test_labels_and_missing_values():
    data = SCORES9.set_axis(range(1000, 1301)).copy()
    data.iloc[3, 0] = data.iloc[5, 4] = np.nan
    fit = pca(data, 3, standardize=True)
    assert_close(fit.eigenvalues, np.linalg.eigvalsh(data.corr())[:-4:-1], 1e-10)
    assert "2 missing values in 2 rows; pairwise" in str(fit)
    scores = fit.scores(data[data.columns[::-1]].assign(note="text"))
    assert scores.index.equals(data.index)
    assert scores.notna().all(axis=None)
    pd.testing.assert_frame_equal(scores, fit.scores(data))
    pd.testing.assert_frame_equal(
        pca(data, 3, missing="complete").loadings, pca(data.dropna(), 3).loadings
    )


def test_a_batch_with_a_bad_table():
    stack = np.stack([DATA[:100], DATA[100:200], DATA[200:300]])
    stack[1, 0, 0] = np.inf
    with pytest.warns(RotationWarning) as caught:
        fit = pca(stack, 3, rotation="varimax", on="directions")
    assert (len(caught), list(fit.converged)) == (1, [True, False, True])
    alone = pca(stack[2], 3, rotation="varimax", on="directions")
    assert_close(fit.loadings[2], alone.loadings)
    assert_close(fit.scores(DATA)[2], alone.scores(DATA))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (SCORES9.assign(flat=0.1), {"standardize": True}, "drop 'flat'"),
        (SCORES9.assign(school="A"), {}, "'school'.*not numeric"),
        (DATA[:, [0, 0, 1, 1]], {}, "only 2 directions"),
        (DATA[:3], {}, "no 3 components"),
        (SCORES9.corr(), {}, "symmetric"),
        (DATA, {"oblique": True}, "without a rotation"),
        (DATA, {"standardise": True}, "did you mean 'standardize'"),
        (DATA, {"rotation": "varimax", "subset": [1, 3]}, "from 0 to 2"),
    ],
)
def test_errors_name_the_cause(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pca(data, 3, **options)


def test_three_bumps():
    fit = three_bumps.analyse(np.stack([three_bumps.curves(seed) for seed in range(50)]))
    sizes = np.sort(np.abs(fit.loadings[:, list(three_bumps.BUMPS)]), axis=-1)
    assert sizes[..., 2].min() >= 0.995
    assert sizes[..., 1].max() <= 0.01


def test_parabolas_with_two_outliers():
    stack = np.stack([parabolas.curves(seed) for seed in range(50)])
    shapes = np.vstack([np.ones(40), parabolas.TILT, parabolas.OUTLIERS])
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    natural, cosine = parabolas.analyse(stack, None), parabolas.analyse(stack, "cosine")
    before, mixed, separated = (
        np.abs(shapes @ each).max(axis=-1)
        for each in (cosine.unrotated, natural.loadings, cosine.loadings)
    )
    assert before[:, 0].min() >= 0.9 >= before[:, 1].max()
    assert (mixed[:, :2] <= [0.6, 0.62]).all()
    assert separated[:, :2].min() >= 0.99
    assert separated[:, 2:].max() <= 0.92
