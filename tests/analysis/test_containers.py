"""Other data frames, sparse and lazy arrays, and given matrices."""

import sys

import dask.array
import numpy as np
import polars as pl
import pytest
import scipy.sparse
import xarray as xr

from jaxrot import congruence, factor_analysis, pca, rotate
from tests.analysis.questionnaires import ITEMS
from tests.data.fields import FIELD
from tests.support import HOLZINGER9, SCORES9, assert_close, distance, run_script

POLARS = pl.DataFrame(SCORES9.to_dict("list"))


@pytest.mark.parametrize("analysis", [pca, factor_analysis])
@pytest.mark.parametrize("table", [POLARS, xr.DataArray(SCORES9, dims=["pupil", "test"])])
def test_variables_are_matched_by_name(analysis, table):
    fit, expected = analysis(table, 3), analysis(SCORES9, 3)
    assert list(fit.variables) == list(SCORES9)
    assert_close(fit.scores(table[:, ::-1]), expected.scores(SCORES9))
    assert_close(fit.bootstrap(table, 3).loadings, expected.bootstrap(SCORES9, 3).loadings)


def test_polars_comes_back_unless_the_rows_have_names():
    assert pca(POLARS, 2).scores(POLARS).columns == ["F1", "F2"]
    plain = pl.DataFrame(HOLZINGER9)
    assert isinstance(rotate(plain).loadings, pl.DataFrame)
    assert str(rotate(plain)) == str(rotate(HOLZINGER9))
    named = plain.with_columns(item=pl.Series(SCORES9.columns.tolist()))
    assert list(rotate(named).loadings.index) == list(SCORES9)
    assert_close(np.diagonal(congruence(named, named.reverse())), 1)


def test_nulls_and_enums():
    words = pl.Enum(list("uvwxyz"))
    numbers = pl.DataFrame(ITEMS.to_dict("list")).fill_nan(None).cast(pl.Int8)
    worded = numbers.select(
        pl.all().replace_strict(range(1, 7), list("uvwxyz"), return_dtype=words)
    )
    for table in (numbers, worded):
        assert_close(
            factor_analysis(table, 3).scores(table), factor_analysis(ITEMS, 3).scores(ITEMS)
        )


@pytest.mark.parametrize("shape", [(400, 900), (900, 400)])
@pytest.mark.parametrize("options", [{"center": False}, {"standardize": True}])
def test_sparse_matrices_agree_with_the_svd(shape, options):
    matrix = scipy.sparse.random_array(shape, density=0.05, rng=0) * 1e-9
    dense = matrix.toarray()
    dense = (dense - dense.mean(0)) / dense.std(0, ddof=1) if "standardize" in options else dense
    left, values, right = np.linalg.svd(dense, full_matrices=False)
    for data in (matrix, matrix.toarray()):
        fit = pca(data, 3, **options)
        np.testing.assert_allclose(fit.eigenvalues, values[:3] ** 2 / (len(dense) - 1), rtol=1e-11)
        assert distance(fit.loadings / fit.eigenvalues**0.5, right[:3].T) < 1e-9
        assert distance(fit.scores(data), left[:, :3] * (len(dense) - 1) ** 0.5) < 1e-8


@pytest.mark.parametrize("on", ["loadings", "directions"])
def test_both_sides_of_a_network_find_the_same_blocks(on):
    generator, blocks = np.random.default_rng(0), np.arange(900) % 3
    chances = 0.01 + np.diag([0.2, 0.22, 0.24])[blocks[:, None], blocks[:600]]
    links = scipy.sparse.csr_array(generator.random(chances.shape) < chances)
    fit = pca(links, 3, center=False, rotation="varimax", on=on)
    left, middle, right = fit.both_sides(links)
    assert_close(left @ middle @ right.T, fit.reconstruct(fit.scores(links)), 1e-10)
    assert np.array_equal(left.argmax(1)[:600], right.argmax(1))
    assert np.array_equal(right.argmax(1), 2 - blocks[:600])
    assert distance(left, rotate(left).loadings) < 1e-5


def test_few_components_of_a_large_matrix_are_as_accurate():
    data = np.random.default_rng(0).normal(size=(1100, 1300))
    values, vectors = np.linalg.eigh(np.cov(data.T))
    fit = pca(data, 2, on="directions")
    np.testing.assert_allclose(fit.eigenvalues, values[:-3:-1], rtol=1e-12)
    assert distance(fit.loadings, vectors[:, -2:]) < 1e-9


@pytest.mark.parametrize("standardize", [False, True])
def test_a_given_matrix(standardize):
    options = {"n_components": 3, "rotation": "geomin", "standardize": standardize}
    fit, given = pca(SCORES9, **options), pca(corr=SCORES9.cov(), **options)
    assert_close(given.loadings, fit.loadings)
    assert_close(given.scores(SCORES9, mean=SCORES9.mean()), fit.scores(SCORES9))
    with pytest.raises(ValueError, match="deviation="):
        pca(corr=SCORES9.corr(), n_components=3).scores(SCORES9, mean=0)


@pytest.mark.parametrize("chunks", [{"time": 25}, {"lat": 3}])
def test_lazy_fields_give_the_same(chunks, monkeypatch):
    monkeypatch.setattr("jaxrot.analysis.decomposition.lazy.LAZY_CHUNK_BYTES", 4000)
    options = {"dim": "time", "weights": "coslat", "rotation": "varimax", "standardize": True}
    fit, lazy = pca(FIELD, 4, **options), pca(FIELD.chunk(chunks), 4, **options)
    xr.testing.assert_allclose(lazy.loadings, fit.loadings, atol=1e-8)
    gapped = FIELD.copy()
    gapped[5, 3, 11] = np.nan
    xr.testing.assert_allclose(lazy.scores(gapped.chunk(chunks)), fit.scores(gapped), atol=1e-7)
    assert distance(pca(gapped.chunk(chunks), 4, **options).flat.loadings, fit.flat.loadings) < 0.03


def test_a_tall_lazy_table_with_codes():
    coded = dask.array.from_array(SCORES9.to_numpy() + 0, (100, 4))
    assert_close(pca(coded, 3).loadings, pca(SCORES9, 3).loadings)
    coded[3, 4] = -999
    with pytest.raises(ValueError, match="looks like a code"):
        pca(coded, 3)
    assert pca(coded, 3, na_values=[-999]).sample.missing_cells == 1


CAPPED = """
import resource, dask, dask.array as da, numpy as np, psutil, jaxrot

pattern = np.repeat(np.diag([3.0, 2.0]), 100_000, axis=1)
scores = np.linalg.qr(np.cos(np.arange(400)[:, None] ** [1.0, 1.5]))[0]
scores = np.linalg.qr(scores - scores.mean(0))[0] * 399**0.5
data = da.from_array(scores) @ da.from_array(pattern, (-1, 5000))
jaxrot.pca(data[:, ::100].compute(), 2)  # so that threads and their buffers exist
room = psutil.Process().memory_info().data + data.nbytes * 2 // 3
resource.setrlimit(resource.RLIMIT_DATA, (room, room))
with dask.config.set(scheduler="synchronous"):
    assert np.allclose(jaxrot.pca(data, 2).loadings, pattern.T)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")
@pytest.mark.thorough
def test_a_field_larger_than_the_memory_that_is_left():
    run_script(CAPPED)
