"""How solvers converge, and what they are climbing."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxrot.benchmark.comparison import Comparison
from jaxrot.labels import labels_of
from jaxrot.plot.canvas import Axes, axes, literal
from jaxrot.rotation import arrays
from jaxrot.rotation.evaluate import evaluator
from jaxrot.rotation.result import Rotation


def convergence(source: Comparison | Rotation, ax: Axes | None = None) -> Axes:
    """The gradient's norm against evaluations, for a comparison or a rotation with a history."""
    histories = source.histories if isinstance(source, Comparison) else {"": source.history}
    if None in histories.values():
        raise ValueError("this rotation has no history; make it with history=True")
    ax, longest = axes(ax), []
    for number, (name, history) in enumerate(histories.items()):
        assert history is not None
        spent, norms = (
            np.reshape(each, (-1, each.shape[-1])).T
            for each in (history.evaluations, history.gradient_norm)
        )
        lines = ax.plot(spent, norms, color=f"C{number}", linewidth=1, alpha=0.7)
        lines[0].set_label(literal(name))
        longest.append(np.nanmax(spent))
    ax.set(xlabel="evaluations", ylabel="gradient norm", yscale="log", title="Convergence")
    if max(longest) > 8 * min(longest):
        ax.set_xscale("log")
    if isinstance(source, Comparison):
        ax.legend(loc="lower left")
    return ax


def performance_profile(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """The share of runs solved within a factor of the fewest evaluations (Dolan and Moré 2002)."""
    ax, runs = axes(ax), comparison.runs
    cost = runs.evaluations.where(runs.converged)
    ratios = cost / cost.groupby([runs.matrix, runs.start]).transform("min")
    end = 1.2 * np.fmax(ratios.max(), 2)
    for name, own in ratios.groupby(runs.solver, sort=False):
        solved = np.sort(own.dropna())
        shares = np.r_[np.arange(len(solved) + 1), len(solved)] / len(own)
        ax.step(np.r_[1, solved, end], shares, where="post", label=literal(name))
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set(
        xlabel="evaluations over the best solver's",
        ylabel="share of runs",
        xlim=(1, end),
        ylim=(0, 1.02),
        title="Performance profile",
    )
    ax.legend(loc="lower right")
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
    ax.plot(degrees[peak], values[peak], "o", label=f"maximum at {degrees[peak]:g}°")
    ax.set(xlabel="angle (degrees)", ylabel="criterion", xticks=range(-180, 181, 90))
    ax.set_title("Criterion by angle")
    ax.legend(loc="lower right")
    return ax
