"""`jaxrot rotate` and `jaxrot criteria`."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from jaxrot import criteria, rotate
from jaxrot.cli.main import run
from tests.support import HARMAN8, HARMAN8_FILE, HARMAN8_VARIMAX, assert_close, jittered

FILE = str(HARMAN8_FILE)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_module_runs_and_writes_csv(tmp_path):
    command = [sys.executable, "-m", "jaxrot", "rotate", FILE, "--output", "out.csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "0.886  0.246" in done.stdout
    assert "8 rows" in done.stderr
    assert_close(pd.read_csv("out.csv", index_col=0).loc["height"], HARMAN8_VARIMAX, 1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the cache where Linux has it")
@pytest.mark.thorough
def test_the_cache_is_bounded_and_may_be_corrupt_or_off(tmp_path):
    def entries(**settings):
        command = [sys.executable, "-m", "jaxrot", "rotate", FILE, "--backend", "loops", "-q"]
        environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path), **settings}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
        assert "0.886  0.246" in done.stdout and not done.stderr
        return list(tmp_path.glob("jaxrot/compiled/*-cache"))

    assert not entries(JAX_ENABLE_COMPILATION_CACHE="false")
    (entry,) = entries()
    assert list(entry.parent.glob("*-atime"))  # which JAX keeps only in order to evict
    entry.write_bytes(b"rubbish")
    entries()


def test_help_does_not_import_jax():
    script = "import sys, jaxrot.cli.main; assert not {'jax', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_json_holds_the_whole_result(capsys):
    assert run(["rotate", FILE, "-c", "oblimin", "-p", "gamma=0", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert_close(result["phi"][0][1], 0.4727, 1e-4)
    assert (result["row_names"][0], result["converged"], result["optima"][0]["hits"]) == (
        "height",
        True,
        16,
    )


def test_a_criterion_and_a_target_from_files(tmp_path):
    (tmp_path / "mine.py").write_text("def power(L, degree):\n    return (L**degree).sum()\n")
    assert run(["rotate", FILE, "-c", "mine.py:power", "-p", "degree=4", "-o", "out.npy"]) == 0
    assert_close(np.load("out.npy")[0], (0.89876, 0.19482), 1e-5)
    (tmp_path / "target.csv").write_text("a,b\n" + "0,NA\n" * 4 + "NA,0\n" * 4)
    assert run(["rotate", FILE, "-c", "target", "-p", "target=target.csv", "-o", "out.npz"]) == 0
    assert list(np.load("out.npz")["loadings"].argmax(axis=1)) == [1] * 4 + [0] * 4


def test_a_stack_with_a_bad_matrix(capsys):
    stack = jittered(HARMAN8, 3)
    expected = rotate(stack).loadings
    stack[1], expected[1] = np.nan, np.nan
    np.save("stack.npy", stack)
    for name in ("out.npy", "out.csv"):
        assert run(["rotate", "stack.npy", "-o", name]) == 0
        assert "warning: 2 of 3" in capsys.readouterr().err
    assert_close(np.load("out.npy"), expected)
    assert_close(pd.read_csv("out.csv", index_col=[0, 1]), expected.reshape(-1, 2))
    assert sorted(os.listdir()) == ["out.csv", "out.npy", "stack.npy"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_labels_do_not_become_formulas(suffix):
    pd.DataFrame(HARMAN8, ["=1+1", *"abcdefg"], ["A", "B"]).to_csv("in.csv")
    assert run(["rotate", "in.csv", "-o", f"out.{suffix}"]) == 0
    table = (pd.read_csv if suffix == "csv" else pd.read_excel)(f"out.{suffix}", index_col=0)
    assert table.index[0] == "'=1+1"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.csv"], "missing.csv: No such file"),
        ([FILE, "-c", "varimx"], "did you mean 'varimax'"),
        ([FILE, "--oblique"], "no oblique optimum"),
        ([FILE, "-c", "geomin", "-p", "epsilon=small"], "neither a number nor a file"),
        ([FILE, "-c", "broken.py:fails"], "broken.py: NameError"),
        ([FILE, "-c", "broken.py:fail"], "did you mean 'fails'"),
        ([FILE, "-o", "out.doc"], "format"),
        ([FILE, "-o", "nowhere/out.csv"], "folder"),
        ([FILE, "-o", FILE], "is an input"),
    ],
)
def test_errors_are_one_line(words, message, capsys, tmp_path):
    (tmp_path / "broken.py").write_text("def fails(L):\n    return missing\n")
    assert run(["rotate", "--quiet", *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_no_convergence_shows_in_the_exit_status(capsys):
    assert run(["rotate", FILE, "--max-steps", "1"]) == 3
    assert "NOT CONVERGED" in capsys.readouterr().out


def test_all_criteria_are_listed(capsys):
    assert run(["criteria"]) == run(["criteria", "geomin"]) == 0
    listing = capsys.readouterr().out
    assert all(name in listing for name in criteria.__all__)
    assert "geomin(epsilon=0.01): orthogonal or oblique" in listing


def test_a_long_table_is_abridged_only_if_a_file_holds_it(capsys, tmp_path):
    np.save(source := tmp_path / "long.npy", np.tile(HARMAN8, (300, 1)))
    words = ["rotate", str(source), "--n-starts", "1"]
    assert run(words) == 0
    assert capsys.readouterr().out.count("\n") > 2400
    assert run([*words, "-o", str(tmp_path / "all.npy")]) == 0
    assert capsys.readouterr().out.count("\n") < 100
    assert np.load(tmp_path / "all.npy").shape == (2400, 2)
