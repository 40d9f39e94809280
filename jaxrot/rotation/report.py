"""A rotation in words and tables, for terminals and notebooks."""

from collections.abc import Iterator
from html import escape
from typing import Any

import jax
import numpy as np
lazy from pandas import DataFrame

from jaxrot.labels import as_frame
from jaxrot.names import printable
from jaxrot.precision import precision
from jaxrot.rotation.arrays import widened
from jaxrot.status import Status, advice
from jaxrot.trees import is_traced

PHI_TITLE = "Factor correlations"
MOST_ROWS, _MOST_OPTIMA = 60, 5
LONG_ROWS = 2000


class Printed:
    """A base for results that show themselves as lines of text and tables."""

    def blocks(self) -> Iterator[Any]:
        """The printed form, as lines of text and DataFrames."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self.blocks())

    def _repr_html_(self) -> str:
        return as_html(self.blocks())


def outcome(status: np.ndarray, rotation: Any) -> str:
    named = rotation is not None and rotation.method.named_solver
    single = rotation is not None and precision(rotation.value.dtype).single

    def message(code: Any) -> str:
        return advice(Status(int(code)), named, single)

    if not status.ndim:
        return message(status)
    counts = np.bincount(status.ravel(), minlength=1)
    parts = [f"{counts[0]} of {status.size} matrices converged"]
    for code in np.flatnonzero(counts[1:]) + 1:
        first = ", ".join(map(str, np.unravel_index(np.argmax(status == code), status.shape)))
        parts.append(f"for {counts[code]} (the first at index {first}) {message(code)}")
    return ". ".join(part[0].upper() + part[1:] for part in parts)


def summary(result: Any) -> Iterator[str]:
    """How a rotation was made, and how it ended."""
    method = result.method
    basis = f", {method.basis} basis" if method.basis else ""
    geometry = method.geometry.capitalize()
    yield f"{geometry} rotation by {method.criterion}, {method.weighting}{basis}"
    if not is_concrete(result):
        yield f"Loadings: {result.loadings!r}"
    elif np.ndim(result.status):
        rows, columns = jax.tree.leaves(result.loadings)[0].shape[-2:]
        yield f"A batch of shape {np.shape(result.status)}, each matrix {rows} x {columns}"
        yield result.message
    else:
        state = "Converged" if result.converged else f"NOT CONVERGED: {result.message}"
        starts = f"{result.n_starts} start{'s' if result.n_starts != 1 else ''}"
        yield f"{state}. Value {result.value:.7g}, reached by {result.hits} of {starts}"


def is_concrete(result: Any) -> bool:
    """JAX also fills pytrees with tracers, shapes and other placeholders."""
    arrays = int | np.integer | np.ndarray | jax.Array
    return isinstance(result.status, arrays) and not is_traced(result.status)


def blocks(result: Any) -> Iterator[Any]:
    """A rotation as lines of text and DataFrames."""
    yield from summary(result)
    if not is_concrete(result) or np.ndim(result.status):
        return
    yield from factor_tables(result, None)
    if result.found is not None and result.n_optima > 1:
        optima = result.optima[:_MOST_OPTIMA]
        shown = "" if len(optima) == result.n_optima else f", of which the best {len(optima)}"
        yield f"{result.n_optima} local optima{shown}"
        rows = [(f"{each.value:.7g}", each.hits, each.hyperplane_count) for each in optima]
        yield DataFrame(rows, range(1, len(rows) + 1), ["value", "hits", "hyperplane count"])


def factor_tables(result: Any, total_variance: Any, **further_columns: Any) -> Iterator[Any]:
    """Where the total variance is not known, the shares are of what the factors explain."""
    table, variance, phi = (
        as_frame(result.loadings),
        widened(result.variance),
        widened(result.phi),
    )
    columns = {"communality": result.communalities, **further_columns}
    yield table.assign(**{name: widened(values) for name, values in columns.items()})
    shares = variance / (variance.sum() or 1 if total_variance is None else total_variance)
    names = [
        "variance",
        f"share of {'explained' if total_variance is None else 'total'}",
        "cumulative",
    ]
    yield DataFrame([variance, shares, np.cumsum(shares)], names, table.columns)
    if not np.allclose(phi, np.eye(len(phi)), atol=1e-6):
        yield PHI_TITLE
        yield DataFrame(phi, table.columns, table.columns)


def _formatted(table: Any) -> Any:
    """Three decimals, unless a column's scale would hide its digits or swamp them."""

    def column(values: Any) -> Any:
        if values.dtype.kind not in "fc":
            return values
        fixed = not 0 < largest < 0.01 and not largest > 1e6
        return values.map(("{:z.3f}" if fixed else "{:.3e}").format)

    numbers = np.abs(table.select_dtypes(np.inexact).to_numpy())
    largest = np.nanmax(numbers, initial=0)
    return table.apply(column)


def as_text(parts: Iterator[Any], most_rows: int | None = MOST_ROWS) -> str:
    lines, previous, titled = [], "", False
    for part in parts:
        is_line = isinstance(part, str)
        if not isinstance(previous, str) or not is_line and not titled:
            lines.append("")
        lines.append(part if is_line else _table_text(_formatted(part), most_rows))
        # A line that follows a table is the title of the next.
        previous, titled = part, is_line and not isinstance(previous, str)
    return printable("\n".join(lines))


def _table_text(table: Any, most_rows: int | None) -> str:
    if most_rows or len(table) < LONG_ROWS:
        return table.to_string(max_rows=most_rows)
    # pandas takes seconds to lay out a million cells.
    labels = [str(table.index.name or ""), *map(str, table.index)]
    columns = [[str(name), *map(str, cells.tolist())] for name, cells in table.items()]
    widths = [max(map(len, each)) for each in (labels, *columns)]
    line = f"%-{widths[0]}s" + "".join(f"  %{width}s" for width in widths[1:])
    return "\n".join(line % row for row in zip(labels, *columns, strict=True))


def as_html(parts: Iterator[Any]) -> str:
    return "\n".join(
        f"<p>{escape(part)}</p>"
        if isinstance(part, str)
        else _formatted(part).to_html(max_rows=MOST_ROWS, border=0)
        for part in parts
    )


def chance(p_value: Any) -> str:
    return f"p = {p_value:.3g}" if p_value >= 1e-4 else "p < 0.0001"
