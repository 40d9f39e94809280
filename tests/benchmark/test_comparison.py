"""Comparing solvers, from Python and from the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from jaxrot import (
    RotationWarning,
    compare_criteria,
    compare_solvers,
    criteria,
    plot,
    rotate,
    simulate_loadings,
)
from jaxrot.cli.main import run
from tests.support import BOX26, CLUSTERS, HARMAN8, HARMAN8_FILE, assert_close, distance, turn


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
    for solved in ("converged", "best"):
        ax = plot.performance_profile(comparison, Figure().subplots(), cost="time", solved=solved)
        assert_close([line.get_ydata()[-1] for line in ax.lines], table[solved])
    gaps = plot.convergence(comparison, right, x="time", y="gap").lines
    assert max(np.nanmin(line.get_ydata()) for line in gaps) < 1e-9


@pytest.mark.thorough
def test_every_solver_stops_at_the_same_distance_and_is_charged_for_what_it_uses():
    names = ["lbfgs", "plain-lbfgs", "newton", "optax-lbfgs"]
    stack = simulate_loadings(10, 12, 3, variance_ratio=100)
    comparison = compare_solvers(stack, solvers=names, n_starts=1, tol=1e-5)
    table, runs = comparison.table, comparison.runs.set_index("solver")
    assert list(table.preconditioned) == [True, False, True, False]
    assert table.evaluations["lbfgs"] < table.evaluations["plain-lbfgs"] / 2
    assert (runs.evaluations == runs.gradients + runs["values"] + runs.products).all()
    assert list(table.products > 0) == [False, False, True, False]
    assert (runs.evaluations < 2 * runs.steps)["optax-lbfgs"].mean() > 0.5
    assert_close(runs.maximum, np.tile(rotate(stack).value, 4), 1e-12)
    for distances in comparison.distances.values():
        assert ((distances <= 1e-5).sum(axis=1) == 1).all()

    # The same climb, cut short by rotate, is that far from the optimum.
    first = runs.loc["lbfgs"].iloc[0]
    short = {"solver": "lbfgs", "n_starts": 1, "max_steps": int(first.steps) - 1}
    with pytest.warns(RotationWarning):
        before = rotate(stack[0], **short).loadings
    gap = distance(before, rotate(stack[0], tol=1e-12).loadings) / np.abs(before).max()
    np.testing.assert_allclose(comparison.distances["lbfgs"][0, first.steps - 1], gap, rtol=1e-3)


def test_a_run_that_is_not_solved_costs_infinity():
    comparison = compare_solvers(HARMAN8, solvers=["lbfgs"], max_steps=1, backend="lanes")
    assert (comparison.table.converged["lbfgs"], comparison.table.evaluations["lbfgs"]) == (
        0,
        np.inf,
    )


def test_criteria_are_compared_by_their_optima_and_their_recovery():
    pattern = np.repeat(np.diag([0.8, 0.7, 0.6]), 3, axis=0)
    loadings = pattern @ np.linalg.cholesky(0.5 + 0.5 * np.eye(3))
    comparison = compare_criteria(
        loadings, ["quartimin", "varimax"], pattern=-pattern[:, ::-1], n_starts=8
    )
    assert_close(
        comparison.table.loc["quartimin", ["congruence", "rmse", "optima", "best"]], [1, 0, 1, 1]
    )
    assert comparison.table.congruence["varimax"] < 0.95
    assert len(plot.criteria(comparison, Figure().subplots()).get_xticks()) == 2

    found = compare_criteria(BOX26, {"geomin": {"oblique": True}}, n_starts=40).runs.iloc[0]
    optima = rotate(BOX26, "geomin", oblique=True, n_starts=40).optima
    assert (found.optima, found.best) == (len(optima), optima[0].hits / 40)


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
    printed = json.loads(capsys.readouterr().out)
    assert printed["lbfgs"]["best"] == 1
    assert (len(printed["runs"]), printed["settings"]["seed"]) == (100, 0)
    assert printed["settings"]["versions"]["numpy"] == np.__version__
    assert pd.read_csv(table, index_col="solver").converged["lbfgs"] == 1
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_the_command_compares_criteria(tmp_path, capsys):
    words = "benchmark --simulate 2 9 3 --criteria varimax,quartimin --starts 4 --json --plot"
    assert run([*words.split(), str(tmp_path / "plot.svg")]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["quartimin"]["congruence"] > printed["varimax"]["congruence"] > 0.9
