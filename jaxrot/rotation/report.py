"""A rotation in words and tables, for terminals and notebooks."""

from collections.abc import Iterator
from html import escape
from typing import Any

import jax
import numpy as np

from jaxrot.rotation.arrays import labels_of
from jaxrot.status import Status

MOST_ROWS, _MOST_OPTIMA = 60, 5


def factor_names(count: int) -> list[str]:
    return [f"F{number}" for number in range(1, count + 1)]


def outcome(status: np.ndarray) -> str:
    if not status.ndim:
        return Status(int(status)).message
    counts = np.bincount(status.ravel(), minlength=1)
    parts = [f"{counts[0]} of {status.size} matrices converged"]
    for code in np.flatnonzero(counts[1:]) + 1:
        first = ", ".join(map(str, np.unravel_index(np.argmax(status == code), status.shape)))
        parts.append(f"for {counts[code]} (the first at index {first}) {Status(code).message}")
    return ". ".join(part[0].upper() + part[1:] for part in parts)


def blocks(result: Any) -> Iterator[Any]:
    """Lines of text, and DataFrames."""
    method, shape = result.method, np.shape(result.loadings)
    basis = f", {method.basis} basis" if method.basis else ""
    yield f"{method.geometry.capitalize()} rotation by {method.criterion}, {method.weighting}{basis}"
    if not isinstance(result.status, int | np.integer | np.ndarray | jax.Array) or isinstance(
        result.status, jax.core.Tracer
    ):
        yield f"Loadings: {result.loadings!r}"
    elif len(shape) > 2:
        yield f"A batch of shape {shape[:-2]}, each matrix {shape[-2]} x {shape[-1]}"
        yield result.message
    else:
        yield from _one_matrix(result)


def _one_matrix(result: Any) -> Iterator[Any]:
    from pandas import DataFrame

    state = "Converged" if result.converged else f"NOT CONVERGED: {result.message}"
    starts = f"{result.n_starts} start{'s' if result.n_starts != 1 else ''}"
    yield f"{state}. Value {result.value:.7g}, reached by {result.hits} of {starts}"

    loadings, labels = np.asarray(result.loadings), labels_of(result.loadings)
    factors = factor_names(loadings.shape[1])
    table = DataFrame(loadings, None if labels is None else labels.rows, factors)
    yield table.assign(communality=np.asarray(result.communalities))
    variance = np.asarray(result.variance)
    shares = variance / (variance.sum() or 1)
    yield DataFrame([variance, shares], ["variance", "share"], factors)
    if result.method.geometry == "oblique":
        yield "Factor correlations"
        yield DataFrame(np.asarray(result.phi), factors, factors)
    if result.found is not None and result.n_optima > 1:
        optima = result.optima[:_MOST_OPTIMA]
        shown = "" if len(optima) == result.n_optima else f", of which the best {len(optima)}"
        yield f"{result.n_optima} local optima{shown}"
        rows = [(f"{each.value:.7g}", each.hits, each.hyperplane_count) for each in optima]
        yield DataFrame(rows, range(1, len(rows) + 1), ["value", "hits", "hyperplane count"])


def _formatted(table: Any) -> Any:
    """Three decimals, unless a column's scale would hide its digits or swamp them."""

    def column(values: Any) -> Any:
        if values.dtype.kind not in "fc":
            return values
        fixed = not 0 < largest < 0.01 and not largest > 1e6
        return values.map(lambda value: format(value, "z.3f" if fixed else ".3e"))

    numbers = np.abs(table.select_dtypes(np.inexact).to_numpy())
    largest = np.nanmax(numbers, initial=0)
    return table.apply(column)


def text(result: Any, most_rows: int | None = MOST_ROWS) -> str:
    return as_text(blocks(result), most_rows)


def html(result: Any) -> str:
    return as_html(blocks(result))


def as_text(parts: Iterator[Any], most_rows: int | None = MOST_ROWS) -> str:
    lines, previous = [], ""
    for part in parts:
        is_line = isinstance(part, str)
        if not isinstance(previous, str) or (not is_line and len(lines) == 2):
            lines.append("")
        lines.append(part if is_line else _formatted(part).to_string(max_rows=most_rows))
        previous = part
    return "\n".join(lines)


def as_html(parts: Iterator[Any]) -> str:
    return "\n".join(
        f"<p>{escape(part)}</p>"
        if isinstance(part, str)
        else _formatted(part).to_html(max_rows=MOST_ROWS, border=0)
        for part in parts
    )
