"""`jaxrot pca` and `jaxrot factor`."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from examples import rotated_eofs, three_bumps
from jaxrot import factor_analysis, pca
from jaxrot.cli.main import run
from tests.analysis.questionnaires import ITEMS
from tests.data.fields import FIELD
from tests.support import ANALYSES, DATA, SCORES9, assert_close

FILE = str(DATA / "holzinger9.csv")
EXPECTED = ANALYSES["sets"]["holzinger9"]["factanal"]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_factor_chooses_the_number_and_writes_everything(capsys, tmp_path):
    words = "-c oblimin --bootstrap 50 --scores scores.csv --plot plot.png -o all.xlsx --json"
    assert run(["factor", FILE, *words.split()]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert_close(printed["uniquenesses"], EXPECTED["uniquenesses"], 1e-4)
    assert_close(printed["fit"]["chi_square"], EXPECTED["chi_square"], 1e-3)
    assert_close(pd.read_excel("all.xlsx", "lower", index_col=0), printed["lower"])
    summary = pd.read_excel("all.xlsx", "summary", index_col=0).value
    assert (summary["fit.degrees_of_freedom"], summary["converged"]) == (12, True)
    expected = factor_analysis(SCORES9, 3, rotation="oblimin").scores(SCORES9)
    assert_close(pd.read_csv("scores.csv", index_col="row"), expected)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_factor_takes_a_triangle_of_correlations(capsys):
    SCORES9.corr().where(np.tri(9, dtype=bool)).to_csv("corr.csv")
    assert run(["factor", "corr.csv", "--corr", "--n-obs", "301", "--standard-errors"]) == 0
    assert "Chi-square 22.38" in capsys.readouterr().out
    assert run(["factor", "corr.csv", "-n", "3"]) == 2
    assert "--corr" in capsys.readouterr().err


def test_pca_of_covariances_keeps_uncorrelated_bumps(capsys):
    np.save("bumps.npy", three_bumps.curves(seed=2))
    assert run(["pca", "bumps.npy", "--json", "--plot", "plot.png"]) == 0
    assert len(json.loads(capsys.readouterr().out)["eigenvalues"]) == 3


def test_pca(capsys):
    words = "-n 3 -c varimax --standardize --subset 2,3 --hide 0.3 -o out.csv --plot plot.svg"
    assert run(["pca", FILE, *words.split()]) == 0
    expected = pca(SCORES9, 3, standardize=True, rotation="varimax", subset=[1, 2])
    assert_close(pd.read_csv("out.csv", index_col=0), expected.loadings)
    assert "Communality" in capsys.readouterr().out


def test_codes_as_words_and_with_a_comma(capsys):
    ITEMS.to_csv("coded.csv", index=False, na_rep="refused")
    assert run(["pca", "coded.csv", "-n", "3", "--na", "refused", "--json"]) == 0
    assert_close(json.loads(capsys.readouterr().out)["loadings"], pca(ITEMS, 3).loadings)
    assert run(["pca", "coded.csv", "--na", "refused", "--na=-9,99"]) == 2
    assert "one code or two" in capsys.readouterr().err


def test_a_questionnaire_with_codes_gets_its_whole_report(capsys, tmp_path):
    ITEMS.fillna(-99).to_csv("coded.csv", index=False)
    assert run(["factor", "coded.csv"]) == 2
    assert "--na=-99" in capsys.readouterr().err
    words = (
        "--na -99 -n 3 -c oblimin --correlation polychoric --names E,C,A --reflect E --count "
        "--reliability --schmid-leiman --scores scores.csv --score-method ten-berge "
        "--diagram paths.svg -o all.xlsx --json"
    )
    assert run(["factor", "coded.csv", *words.split()]) == 0
    printed = json.loads(capsys.readouterr().out)
    fit = factor_analysis(ITEMS, 3, rotation="oblimin", correlation="polychoric").reflected(0)
    assert_close(printed["loadings"], fit.loadings)
    assert_close(printed["reliability"]["omega"], fit.reliability().omega)
    assert_close(printed["schmid_leiman_loadings"], fit.schmid_leiman().loadings)
    assert_close(printed["fits"][2]["chi_square"], fit.fit.chi_square)
    assert_close(pd.read_csv("scores.csv")[["E", "C", "A"]], fit.scores(ITEMS, "ten-berge"))
    assert "General" in (tmp_path / "paths.svg").read_text()


@pytest.mark.parametrize("command", ["factor --missing fiml --no-standardize", "pca"])
def test_codes_by_column(command, capsys):
    ITEMS.fillna({"A2": 9}).to_csv("coded.csv", index=False)
    assert run([*command.split(), "coded.csv", "-n", "3", "--na", "A2=9", "--json"]) == 0
    fit = (
        pca(ITEMS, 3)
        if command == "pca"
        else factor_analysis(ITEMS, 3, missing="fiml", standardize=False)
    )
    assert_close(json.loads(capsys.readouterr().out)["loadings"], fit.loadings)


def test_pca_of_correlations(capsys):
    SCORES9.corr().to_csv("corr.csv")
    assert run(["pca", "corr.csv", "--corr", "--n-obs", "301", "--json"]) == 0
    expected = np.linalg.eigvalsh(SCORES9.corr())[:-4:-1]
    assert_close(json.loads(capsys.readouterr().out)["eigenvalues"], expected)


@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
def test_pca_of_a_netcdf_field(tmp_path):
    FIELD.rename("sst").to_netcdf("field.nc")
    assert run(["pca", "field.nc", "-n", "4", "-o", "field.nc"]) == 2
    words = "-n 4 -c varimax --coslat -o maps.nc --scores indices.nc --plot maps.png"
    assert run(["pca", "field.nc", *words.split()]) == 0
    fit = rotated_eofs.analyse(FIELD)
    xr.testing.assert_allclose(xr.load_dataset("maps.nc").loadings, fit.loadings)
    xr.testing.assert_allclose(xr.load_dataset("indices.nc").scores, fit.scores(FIELD))


def test_labels_stay_text(capsys):
    odd = SCORES9.rename(columns={"x1": "R&D_5%\x1b[2J"})
    odd.to_csv("odd.csv", index=False)
    assert run(["factor", "odd.csv", "-n", "3", "--reliability", "-o", "odd.xlsx"]) == 0
    assert "\x1b" not in "".join(capsys.readouterr())
    assert pd.read_excel("odd.xlsx", index_col=0).index[0] == r"R&D_5%\x1b[2J"
    assert r"R\&D\_5\%" in factor_analysis(odd, 3).table().to_latex()


def test_an_output_that_cannot_hold_the_result_is_refused_first(capsys):
    np.save("tall.npy", np.zeros((2**20, 2), np.int8))
    assert run(["rotate", "tall.npy", "-o", "tall.xlsx"]) == 2
    assert "cannot hold 1,048,576 rows" in capsys.readouterr().err


def test_a_fault_of_the_program_is_not_blamed_on_the_user(capsys, monkeypatch):
    monkeypatch.setattr("jaxrot.cli.factor.assess", lambda *_, **__: {}["lost"])
    assert run(["factor", FILE]) == 1
    assert "internal error" in (said := capsys.readouterr().err) and "Traceback" not in said
    assert run(["factor", FILE, "--traceback"]) == 1
    assert "Traceback" in capsys.readouterr().err
