"""How solvers converge, and what they are climbing."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxrot.benchmark.comparison import Comparison
from jaxrot.benchmark.criteria import CriteriaComparison
from jaxrot.labels import labels_of
from jaxrot.names import look_up
from jaxrot.plot.canvas import Axes, axes, legend_below, line_style, literal
from jaxrot.rotation import arrays
from jaxrot.rotation.evaluate import evaluator
from jaxrot.rotation.result import Rotation

_COSTS = {"evaluations": "evaluations", "time": "seconds"}
_PROGRESS = {
    "gradient": "gradient norm",
    "gap": "gap in value",
    "distance": "distance from the maximum",
}
_SOLVED = {"converged": "a maximum", "best": "the best maximum"}
_MEASURES = {
    "optima": "local optima",
    "best": "share of starts at the best optimum",
    "congruence": "congruence with the pattern",
    "rmse": "root mean square error",
}


def convergence(
    source: Comparison | Rotation,
    ax: Axes | None = None,
    *,
    x: str = "evaluations",
    y: str = "gradient",
) -> Axes:
    """Twelve runs of a comparison, the nearest to each median in bold; or a rotation's history.

    `x` is `"evaluations"` or `"time"`. `y` is the `"gradient"`'s norm, the `"gap"` in value to the
    run's maximum, or the `"distance"` from that.
    """
    timed, label = look_up("x", x, _COSTS) == "seconds", look_up("y", y, _PROGRESS)
    compared: Any = source if isinstance(source, Comparison) else None
    histories: Any = compared.histories if compared else {"": source.history}  # type: ignore[union-attr]
    if None in histories.values():
        raise ValueError("this rotation has no history; make it with history=True")
    if (timed or y == "distance") and not (compared and compared.distances):
        raise ValueError("times and distances come from compare_solvers")
    ax, longest = axes(ax), []
    for number, (name, history) in enumerate(histories.items()):
        values, heights, _, spent = (np.reshape(each, (-1, each.shape[-1])) for each in history)
        runs = compared.runs[compared.runs.solver == name] if compared else {}
        if y == "gap":
            maxima = np.fmax.reduce(values, axis=1)
            if "maximum" in runs:
                maxima = runs["maximum"].to_numpy()[compared.settings["curves"]]
            heights = np.where(values < maxima[:, None], maxima[:, None] - values, np.nan)
        heights = compared.distances[name] if y == "distance" else heights
        spent = spent * (runs["seconds"].sum() / runs["evaluations"].sum() if timed else 1)
        ends = np.nan_to_num(spent).max(axis=1)
        usual = (
            runs["seconds" if timed else "evaluations"].median() if compared else np.median(ends)
        )
        median, *others = np.argsort(np.abs(ends - usual), kind="stable")
        ax.plot(
            spent[others].T, heights[others].T, color=f"C{number % 10}", linewidth=0.5, alpha=0.25
        )
        shown = np.isfinite(spent[median] + heights[median])
        ax.plot(
            spent[median, shown],
            heights[median, shown],
            label=literal(name),
            zorder=3,
            **line_style(number),
        )
        longest.append(ends.max())
    ax.set(
        xlabel="seconds" if timed else "evaluations",
        ylabel=label,
        yscale="log",
        title="Convergence",
    )
    if timed or max(longest) > 8 * min(longest):
        ax.set_xscale("log")
    if compared:
        legend_below(ax)
    return ax


def performance_profile(
    comparison: Comparison,
    ax: Axes | None = None,
    *,
    cost: str = "evaluations",
    solved: str = "converged",
) -> Axes:
    """The share of runs solved within a factor of the least cost (Dolan and Moré 2002).

    `cost` is `"evaluations"` or `"time"`. `solved` is `"converged"` for any maximum, or `"best"`;
    each curve ends at that column of the table.
    """
    ax, runs, meaning = axes(ax), comparison.runs, look_up("choice for solved", solved, _SOLVED)
    costs = runs[look_up("cost", cost, _COSTS)].where(runs[solved])
    ratios = costs / costs.groupby([runs.matrix, runs.start]).transform("min")
    end = 1.2 * np.fmax(ratios.max(), 2)
    for number, (name, own) in enumerate(ratios.groupby(runs.solver, sort=False)):
        reached = np.sort(own.dropna())
        places = np.union1d(reached, np.geomspace(1, end, 100))  # so that the markers spread evenly
        shares = np.searchsorted(reached, places, "right") / len(own)
        ax.step(places, shares, where="post", label=literal(name), **line_style(number))
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter("{x:g}")
    within = f" within {comparison.settings['tol']:g} of" if comparison.settings else " at"
    ax.set(
        xlabel=f"{cost} over the best solver's",
        ylabel=f"share of runs{within} {meaning}",
        xlim=(1, end),
        ylim=(0, 1.02),
        title="Performance profile",
    )
    legend_below(ax)
    return ax


def criteria(
    comparison: CriteriaComparison, ax: Axes | None = None, *, measure: str | None = None
) -> Axes:
    """Each criterion's spread over the matrices, of a column of `runs`.

    By default that is the congruence with the pattern or, without one, the share of best starts.
    """
    ax, runs = axes(ax), comparison.runs
    measure = measure or ("congruence" if "congruence" in runs else "best")
    label = look_up("measure", measure, {name: x for name, x in _MEASURES.items() if name in runs})
    groups = {name: each.dropna() for name, each in runs.groupby("criterion", sort=False)[measure]}
    ax.boxplot(list(groups.values()), medianprops={"color": "black"}, flierprops={"markersize": 3})
    ax.set_xticks(range(1, len(groups) + 1), list(map(literal, groups)), rotation=30, ha="right")
    ax.set_ylabel(label)
    return ax


def criterion_by_angle(
    loadings: Any,
    criterion: str | Callable[..., Any] = "varimax",
    ax: Axes | None = None,
    *,
    parameters: Mapping[str, Any] | None = None,
) -> Axes:
    """The criterion of two unweighted factors as they turn rigidly through a full circle."""
    matrix = np.asarray(arrays.loadings_array(loadings))
    if matrix.ndim != 2 or matrix.shape[1] != 2 or np.iscomplexobj(matrix):
        raise ValueError(f"one real matrix with two factors is needed, not shape {matrix.shape}")
    degrees = np.linspace(-180, 180, 721)
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turned = matrix @ np.array([[cosine, sine], [-sine, cosine]]).T
    values = evaluator(criterion, parameters, turned[0], labels_of(loadings).rows)(turned)[0]
    top = np.nanmax(values) - 1e-9 * (np.nanmax(values) - np.nanmin(values))
    peak = np.argmin(np.where(values >= top, np.abs(degrees), np.inf))
    ax = axes(ax)
    ax.plot(degrees, values)
    ax.plot(degrees[peak], values[peak], "o")
    ax.set(xlabel="angle (degrees)", ylabel="criterion", xticks=range(-180, 181, 90))
    ax.set_title(f"Criterion by angle: maximum at {degrees[peak]:g}°")
    return ax
