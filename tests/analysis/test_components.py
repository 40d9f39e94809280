"""Principal components against the singular value decomposition, and Park's examples."""

import pickle
from functools import partial

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

from benchmarks.designs import Design
from examples import parabolas, three_bumps
from jaxrot import RotationWarning, factor_analysis, pca, rotate
from tests.analysis.questionnaires import GAPPED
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


def own_geomin(loadings):
    return -jnp.sum(jnp.prod(loadings**2 + 0.01, axis=1) ** (1 / 3))


@pytest.mark.parametrize(
    ("rotation", "options"),
    [
        ("geomin", {}),
        (own_geomin, {}),
        ("geomin", {"basis": "cosine"}),
        ("tandem2", {"oblique": False}),
    ],
)
@pytest.mark.parametrize("analysis", [pca, partial(factor_analysis, standardize=False)])
def test_units_do_not_matter(analysis, rotation, options):
    options = {"rotation": rotation, "oblique": True, "n_starts": 4} | options
    fit, volts = analysis(SCORES9, 3, **options), analysis(1e-6 * SCORES9, 3, **options)
    assert_close(1e6 * volts.loadings, fit.loadings)
    if "basis" not in options:
        assert_close(
            analysis(SCORES9, 3, normalize=1 / SCORES9.std(), **options).loadings, fit.loadings
        )


def test_a_criterion_without_a_scale_judges_the_loadings_as_they_are():
    fit = pca(SCORES9, 3, rotation=lambda loadings: jnp.var(loadings**2, axis=0).sum())
    assert_close(fit.loadings, rotate(fit.unrotated).loadings)


def test_errors_of_covariances_follow_the_weights():
    generator = np.random.default_rng(0)
    data = Design(2, rows=5000).sample(generator) * np.geomspace(1e-3, 1e-2, 8)
    fit = factor_analysis(data, 2, standardize=False, rotation="geomin", oblique=True)
    np.testing.assert_allclose(
        fit.standard_errors().loadings, fit.bootstrap(data, 500).loadings, rtol=0.12
    )


@pytest.mark.parametrize("rows", [50, 200_000])
def test_a_large_mean_is_no_constant(rows):
    data = np.random.default_rng(0).normal(size=(rows, 3)) * [3, 1, 0] + [1e14, 0, 0.1]
    exact = np.linalg.eigvalsh(np.cov((data - data[0]).T))
    assert_close(pca(data, 2).eigenvalues, exact[:0:-1], 1e-9)
    with pytest.raises(ValueError, match="drop column 2"):
        pca(data, 2, standardize=True)


def test_the_summary_says_what_the_ties_chose():
    def summary(count, *variances):
        options = {"n_obs": 500, "rotation": "varimax", "subset": "auto"}
        return str(pca(corr=np.diag(variances), n_components=count, **options))

    assert "nothing was rotated" in summary(2, 9, 5, 1)
    assert "Rotated together: F2, F3" in summary(3, 9, 5, 4.9, 1)
    assert "cut is unstable" in summary(2, 9, 5, 4.9, 1)
    assert "unstable" not in summary(3, 9, 5, 4.9, 1)


@pytest.mark.filterwarnings("ignore::jaxrot.FitWarning")
@pytest.mark.parametrize(
    "analysis", [pca, partial(factor_analysis, missing="fiml"), factor_analysis]
)
def test_a_batch_can_be_indexed(analysis):
    stack = np.stack([GAPPED[:150], GAPPED[150:300], GAPPED[50:200]])
    batch, alone = analysis(stack, 2, rotation="oblimin"), analysis(stack[1], 2, rotation="oblimin")
    for member in (batch[1], batch[1:][0], pickle.loads(pickle.dumps(batch))[[2, 1]][-1]):
        assert str(member) == str(alone)
        assert_close(member.scores(stack[1]), alone.scores(stack[1]))
        if analysis is factor_analysis:
            assert_close(*(x.standard_errors(method="delta").loadings for x in (member, alone)))
    assert_close(batch[1].bootstrap(stack[1], 3).loadings, alone.bootstrap(stack[1], 3).loadings)
