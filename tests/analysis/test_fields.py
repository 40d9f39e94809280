"""DataArrays in and out, against xeofs and against the same analysis of bare arrays."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import hilbert

from examples import rotated_eofs, temporal_pca
from jaxrot import Components, align, congruence, pca, rotate, simulate_loadings
from tests.data.fields import CASES, FIELD, FILE
from tests.support import SCORES9, assert_close, distance

SEA = FIELD.notnull().all("time").to_numpy().ravel()
TABLE = FIELD.to_numpy().reshape(60, -1)[:, SEA]


def cells(maps):
    return maps.transpose("lat", "lon", ...).to_numpy().reshape(len(SEA), -1)[SEA]


def unit(columns):
    return columns / np.linalg.norm(columns, axis=0)


@pytest.fixture(scope="module")
def fit():
    return rotated_eofs.analyse(FIELD)


@pytest.mark.parametrize("name", CASES)
def test_agreement_with_xeofs(name):
    (signal, standardize, power), expected = CASES[name], np.load(FILE)
    options = {"hilbert": signal, "standardize": standardize}
    if power:
        options |= {"rotation": "varimax", "normalize": "kaiser"}
        options |= {"rotation": "promax", "parameters": {"power": power}} if power > 1 else {}
    fit = pca(FIELD, 4, dim="time", weights="coslat", **options)
    theirs = expected[f"{name} maps"].reshape(-1, 4)
    assert np.array_equal(fit.loadings.isnull().to_numpy().reshape(-1, 4), np.isnan(theirs))
    assert distance(unit(cells(fit.loadings)), theirs[SEA]) < 1e-6
    assert distance(unit(fit.scores(FIELD).to_numpy()), unit(expected[f"{name} scores"])) < 1e-6
    if not power or power == 1:
        assert_close(fit.variance_ratio, expected[f"{name} shares"])


def test_the_unpadded_signal_is_scipys():
    vectors = np.linalg.svd(hilbert(TABLE - TABLE.mean(0), axis=0), full_matrices=False)[2]
    fit = pca(TABLE, 3, hilbert="periodic", on="directions")
    assert distance(fit.loadings, vectors[:3].conj().T) < 1e-9
    full = pca(TABLE[:, :4], 4, hilbert=True, rotation="promax")
    assert_close(full.reconstruct(full.scores(TABLE[:, :4])), TABLE[:, :4], 1e-9)
    assert_close(full.structure @ full.loadings.conj().T, full.unrotated @ full.unrotated.conj().T)


def test_the_ocean_gives_back_its_patterns():
    field, patterns = rotated_eofs.ocean(step=10)
    truth = patterns.rename(source="mode") * np.sqrt(np.cos(np.deg2rad(field.lat)))
    fit = rotated_eofs.analyse(field)
    assert (
        congruence(fit, truth).max().min()
        > 0.99
        > congruence(fit.unrotated, truth).abs().max().min()
    )


def test_results_wear_the_coordinates(fit):
    assert isinstance(fit, Components)
    assert fit.loadings.dims == ("lat", "lon", "mode")
    assert fit.phi.dims == ("mode", "other_mode")
    scores = fit.scores(FIELD)
    assert scores.time.equals(FIELD.time)
    shuffled = FIELD.transpose("lon", "time", "lat").sortby("lat", ascending=False)
    xr.testing.assert_allclose(fit.scores(shuffled), scores)
    assert_close(fit.scores(FIELD.isel(time=3)), scores[3])
    assert abs(fit.reconstruct(scores) - FIELD).mean() < 0.2
    parts = sum(fit.reconstruct(scores.sel(mode=name)) - fit.mean for name in scores.mode.values)
    assert abs(parts + fit.mean - fit.reconstruct(scores)).max() < 1e-9
    again = pickle.loads(pickle.dumps(fit.named(list("abcd")).reflected("b")))
    assert_close(again.scores(FIELD).sel(mode="b"), -scores.sel(mode="F2"))
    assert f"{np.sum(~SEA)} of {len(SEA)} variables are masked" in str(fit)


def test_any_weights_that_broadcast(fit):
    weights = np.sqrt(np.cos(np.deg2rad(FIELD.lat)))
    plain = pca(TABLE * cells(weights.broadcast_like(FIELD[0])).T, 4, rotation="varimax")
    assert_close(cells(fit.loadings), plain.loadings)
    for given in (weights[::-1], weights.to_numpy()[:, None], weights.where(FIELD[0].notnull())):
        assert_close(pca(FIELD, 4, dim="time", weights=given).eigenvalues, fit.eigenvalues)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "dim='time'"),
        ({"dim": "tmie"}, "did you mean 'time'"),
        ({"dim": "time", "weights": FIELD.time.dt.month}, "may vary only along"),
        ({"dim": "time", "weights": np.ones(8)}, "do not fit the cells"),
        ({"dim": "time", "weights": -FIELD.lat}, "not negative"),
        ({"dim": ["time", "lat"], "weights": "coslat"}, "coordinate called lat"),
    ],
)
def test_errors_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        pca(FIELD, 3, **options)


def test_new_data_must_have_the_cells(fit):
    with pytest.raises(ValueError, match="lat = -70 is not in the data"):
        fit.scores(FIELD[:, 1:])


def test_a_batch_dimension(fit):
    members = xr.concat([FIELD, 2 * FIELD], pd.Index(["low", "high"], name="member"))
    batch = pca(members, 4, dim="time", batch="member", weights="coslat", rotation="varimax")
    assert abs(batch.loadings.sel(member="high") - 2 * fit.loadings).max() < 1e-6
    assert abs(batch.scores(members).sel(member="high") - fit.scores(FIELD)).max() < 1e-6
    assert abs(batch[0].scores(FIELD) - fit.scores(FIELD)).max() < 1e-6
    table = batch.to_frame()
    assert len(table) == 2 * 4 * SEA.sum()
    assert_close(table.loading["low"], cells(fit.loadings).ravel())


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame, np.ma.masked_invalid])
def test_masked_columns_of_a_table_stay_nan(kind):
    data = SCORES9.assign(x2=np.nan, x7=np.nan)
    plain, fit = (
        pca(data.dropna(axis=1), 2, rotation="varimax"),
        pca(kind(data), 2, rotation="varimax"),
    )
    assert_close(fit.loadings, plain.loadings.reindex(data.columns))
    assert_close(fit.scores(kind(data)), plain.scores(data))
    assert_close(
        fit.reconstruct(fit.scores(kind(data))),
        plain.reconstruct(plain.scores(data)).reindex(columns=data.columns),
    )
    assert_close(
        fit.bootstrap(kind(data), 5).loadings,
        plain.bootstrap(data, 5).loadings.reindex(data.columns),
    )


def test_gaps_in_a_wide_field_are_filled():
    generator = np.random.default_rng(0)
    signal = generator.normal(size=(40, 3)) * [3, 2, 1] @ generator.normal(size=(3, 4200))
    data = 10 + signal + 0.05 * generator.normal(size=signal.shape)
    whole, holes = pca(data, 3), generator.random(data.shape)
    # The second lacks many of its high values, which biases their means and their pairs.
    for absent, tolerance in ((holes < 3e-5, 1e-3), ((holes < 0.3) & (signal > 0), 0.02)):
        fit = pca(gapped := np.where(absent, np.nan, data), 3)
        assert np.abs(fit.loadings - whole.loadings).mean() < tolerance / 2
        assert_close(fit.scores(gapped), whole.scores(data), tolerance)
    assert "filled from the components" in str(fit)


def test_rotate_takes_maps_in_any_order(fit):
    weights = 1 + abs(FIELD.lat) / 90
    found = rotate(fit.unrotated.transpose("mode", ...), normalize=weights)
    plain = rotate(cells(fit.unrotated), normalize=cells(weights.broadcast_like(FIELD[0])).ravel())
    assert_close(cells(found.loadings), plain.loadings)
    assert_close(cells(found.optima[0].loadings), plain.loadings)
    with pytest.raises(ValueError, match="batch="):
        rotate(xr.DataArray(np.ones((4, 9, 3)), dims=["subject", "item", "factor"]))


def test_posterior_draws_get_a_summary():
    generator, names = np.random.default_rng(0), {"item": list("abcdef")}
    truth = np.repeat(np.diag([0.8, 0.6]), 3, axis=0)
    noisy = truth + 0.02 * generator.normal(size=(2, 200, 6, 2))
    noisy[1, :, 0, 0] += 0.1  # the chains disagree about one loading
    turns = np.linalg.qr(generator.normal(size=(2, 200, 2, 2)))[0]
    draws = xr.DataArray(noisy @ turns, names, ["chain", "draw", "item", "k"])
    scores = xr.DataArray(
        generator.normal(size=(2, 200, 5, 2)), dims=["chain", "draw", "person", "k"]
    )
    aligned = align(rotate(draws, n_starts=2), unrotated_scores=scores)
    assert_close(xr.dot(aligned.scores, aligned.loadings, dim="k"), xr.dot(scores, draws, dim="k"))
    table, limits = aligned.summary(0.9), aligned.intervals(0.9)
    assert_close(table["mean"], truth.ravel(), 0.06)
    assert table.r_hat["a", "F1"] > 2 > 1.02 > table.r_hat.drop(("a", "F1")).max()
    assert_close(limits.lower.loadings, aligned.loadings.quantile(0.05, ["chain", "draw"]))
    assert_close(table.upper, limits.upper.loadings.to_numpy().ravel())


def test_a_batch_gives_a_long_table():
    result = rotate(simulate_loadings(6, 9, 3).reshape(2, 3, 9, 3))
    assert result.to_frame().loading[1, 2, 4, "F3"] == result.loadings[1, 2, 4, 2]


def test_the_jackknife_of_a_temporal_pca_covers_the_latencies():
    data = temporal_pca.potentials()
    fit, uncertainty = temporal_pca.analyse(data)
    found = uncertainty.statistic(temporal_pca.latency)
    table = found.to_frame().sort_values("estimate")
    assert (abs(table.estimate - list(temporal_pca.PEAKS)) < 4 * table["standard error"]).all()
    assert_close(table["standard error"] * 20**0.5 / [4, 6, 14], 1, 0.5)
    without = pca(data[1:], 3, dim=data.dims[:3], rotation="geomin", oblique=True)
    assert distance(1e6 * uncertainty.replicates.loadings[0], 1e6 * without.loadings) < 1e-5
    assert uncertainty.loadings.dims == fit.loadings.dims


@pytest.mark.parametrize("center", [True, False])
def test_gaps_do_not_shrink_the_components_beside_a_dominant_one(center):
    generator = np.random.default_rng(0)
    data = generator.normal(size=(80, 3)) * [300, 2, 1] @ generator.normal(size=(3, 100))
    data = xr.DataArray(285 + data + 0.1 * generator.normal(size=data.shape))
    gapped = data.where(generator.random(data.shape) > 0.2)
    fit, whole = (pca(each, 4 - center, center=center) for each in (gapped, data))
    np.testing.assert_allclose(fit.eigenvalues, whole.eigenvalues, rtol=0.02)
    assert abs(fit.scores(gapped) - whole.scores(data)).mean() < 0.02


def test_the_hilbert_transform_takes_one_sorted_series():
    for data, dim in ((FIELD[::-1], "time"), (FIELD, ["time", "lon"])):
        with pytest.raises(ValueError, match="one dimension of time"):
            pca(data, 2, dim=dim, hilbert=True)


def test_other_forms_of_the_same_cells():
    field = FIELD.assign_coords(lat=FIELD.lat / 3).stack(cell=["lat", "lon"])
    fit = pca(field, 2)
    assert_close(fit.scores(field.dropna("cell")), fit.scores(field))
    fit = pca(field := field.unstack(), 2, dim="time")
    assert_close(fit.scores(field.assign_coords(lat=field.lat.astype("f4"))), fit.scores(field))
    curved = field.drop_vars("lat").assign_coords(north=("lat", field.lat.values))
    with pytest.raises(ValueError, match="'north' of the data differs"):
        pca(curved, 2, dim="time").scores(curved[:, ::-1])


def test_fields_with_different_masks_are_compared_where_both_have_values(fit):
    other = fit.loadings.where(FIELD.lon < 200)
    assert_close(np.diagonal(congruence(fit, other)), 1)
    assert_close(np.diagonal(congruence(other, fit)), 1)


def test_rainfall_has_no_codes():
    rain = np.round(np.random.default_rng(0).gamma(0.3, 15, (730, 1600)))
    assert (rain[:365].max(axis=0) == 99).any()
    assert np.isfinite(pca(rain[:365], 2).scores(rain[365:])).all()
