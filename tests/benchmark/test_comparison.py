"""Comparing solvers, from Python and from the command line."""

import json

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxrot import compare_solvers, criteria, plot, rotate, simulate_loadings
from jaxrot.cli.main import run
from tests.support import BOX26, CLUSTERS, HARMAN8, HARMAN8_FILE, assert_close, turn


def test_simulated_loadings_lie_on_principal_axes():
    stack = simulate_loadings(50, 30, 3, variance_ratio=100)
    moments = stack.mT @ stack
    variances = np.diagonal(moments, axis1=1, axis2=2)
    assert_close(moments, variances[:, :, None] * np.eye(3), 1e-12)
    assert (variances[:, 0] > 50 * variances[:, 2]).all()


def test_solvers_are_compared_from_the_same_starts():
    solvers = {"tuned": "lbfgs", "classic": "gradient-projection"}
    comparison = compare_solvers(BOX26, "geomin", oblique=True, solvers=solvers, n_starts=40)
    table, runs = comparison.table, comparison.runs
    assert list(table.converged) == [1, 1]
    assert table.evaluations["tuned"] < table.evaluations["classic"] / 2
    assert (table.error < 1e-5).all()
    assert (runs.best == (runs.value > -3.2797)).all()
    assert table.best.between(0.1, 0.6).all()
    assert_close(*(history.value[:, 0] for history in comparison.histories.values()), 1e-12)

    left, right = Figure().subplots(1, 2)
    assert len(plot.convergence(comparison, left).lines) == 24
    assert [line.get_ydata()[-1] for line in plot.performance_profile(comparison, right).lines] == [
        1,
        1,
    ]


def test_parameters_for_each_matrix_may_be_pytrees():
    def criterion(loadings, settings):
        return criteria.orthomax(loadings, settings["gamma"])

    stack, own = np.stack([HARMAN8] * 2), {"settings": {"gamma": [0.0, 1.0]}}
    runs = compare_solvers(stack, criterion, solvers=["lbfgs"], n_starts=1, per_matrix=own).runs
    assert_close(runs.value, rotate(stack, "orthomax", per_matrix=own["settings"]).value)


def test_the_angle_plot_marks_the_maximum():
    ax = plot.criterion_by_angle(CLUSTERS @ turn(np.radians(20)), ax=Figure().subplots())
    assert ax.lines[1].get_xdata() == [-20]


def test_the_command_writes_tables_and_plots(tmp_path, capsys):
    table, picture = tmp_path / "table.csv", tmp_path / "plot.png"
    words = [
        "benchmark",
        HARMAN8_FILE,
        "--solvers",
        "lbfgs",
        "--json",
        "-o",
        table,
        "--plot",
        picture,
    ]
    assert run(list(map(str, words))) == 0
    assert json.loads(capsys.readouterr().out)["lbfgs"]["best"] == 1
    assert pd.read_csv(table, index_col="solver").converged["lbfgs"] == 1
    assert picture.read_bytes().startswith(b"\x89PNG")
