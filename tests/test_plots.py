"""The plots show the numbers that they are given."""

import io
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Text

from jaxrot import factor_analysis, parallel_analysis, pca, plot
from tests.support import BFI25, SCORES9, assert_close


def test_each_plot_draws_on_the_given_axes():
    data = SCORES9.rename(columns={"x1": r"$\broken{$"})
    fit, suggestion = pca(data, 3, rotation="varimax"), parallel_analysis(data)
    figure = Figure()
    panels = figure.subplots(1, 6)
    assert_close(plot.heatmap(fit, panels[0], sort=False).images[0].get_array(), fit.loadings, 0)
    before, after = plot.before_and_after(fit, panels[1:3])
    assert_close(before.lines[1].get_ydata(), fit.unrotated.F1, 0)
    assert_close(after.lines[1].get_ydata(), fit.loadings.F1, 0)
    points = plot.factor_pair(fit, panels[3], factors=(2, 0)).lines[-1].get_xydata()
    assert_close(points, fit.loadings[["F3", "F1"]], 0)
    assert_close(
        plot.scree(suggestion, panels[4]).lines[0].get_ydata(),
        np.linalg.eigvalsh(data.corr())[::-1],
    )
    intervals = fit.bootstrap(data, 20)
    bars = np.array(plot.intervals(intervals, panels[5]).collections[0].get_segments())
    assert_close(bars[:, 1, 0], intervals.upper.loadings.F1, 0)
    figure.savefig(io.BytesIO())  # a label read as a formula would fail here


def test_a_diagram_shows_the_strong_paths():
    fit = factor_analysis(SCORES9, 3, rotation="oblimin").named(["verbal", "visual", "speed"])
    shown = [text.get_text() for text in plot.diagram(fit, hide=0.35).texts]
    strong = [
        *fit.loadings.to_numpy()[fit.loadings.abs() >= 0.35],
        *fit.phi.to_numpy()[np.triu_indices(3, 1)],
    ]
    expected = [*SCORES9, *fit.loadings, *(f"{value:.2f}" for value in strong)]
    assert sorted(filter(None, shown)) == sorted(expected)


def test_names_do_not_overprint():
    figure = Figure()
    ax = plot.factor_pair(BFI25[:, :2].round(1), figure.subplots())
    figure.draw_without_rendering()
    boxes = [Text.get_window_extent(each) for each in ax.texts]
    assert len(boxes) == 25
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
