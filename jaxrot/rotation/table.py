"""The table of loadings that goes into a paper."""

from typing import Any

import numpy as np
lazy import pandas as pd

from jaxrot.labels import as_frame, factor_names
from jaxrot.rotation.arrays import widened
lazy from jaxrot.rotation.latex import PaperTable


def dominant_order(loadings: np.ndarray) -> np.ndarray:
    """Variables grouped by their largest loading, and by its size within a group."""
    sizes = np.abs(loadings)
    return np.lexsort((-sizes.max(axis=1), sizes.argmax(axis=1)))


def paper_table(result: Any, hide: float, sort: bool, digits: int, uncertainty: Any) -> Any:
    if np.ndim(result.loadings) != 2:
        raise ValueError("a table shows one matrix, not a batch")
    loadings, phi = as_frame(result.loadings), widened(result.phi)
    factors = loadings.columns

    def text(values: Any) -> np.ndarray:
        return np.vectorize(lambda value: f"{value:z.{digits}f}", otypes=[object])(widened(values))

    def with_intervals(name: str) -> np.ndarray:
        cells = text(getattr(result, name))
        if uncertainty is None:
            return cells
        lower, upper = (
            text(getattr(each, name)) for each in (uncertainty.lower, uncertainty.upper)
        )
        return cells + " [" + lower + ", " + upper + "]"

    body = pd.DataFrame(
        np.where(np.abs(loadings) < hide, "", with_intervals("loadings")), loadings.index, factors
    )
    body["Communality"] = text(result.communalities)
    parts = [
        body.iloc[dominant_order(loadings.to_numpy())] if sort else body,
        pd.DataFrame([text(result.variance)], ["Variance"], factors),
    ]
    if not np.allclose(phi, np.eye(len(phi)), atol=1e-6):
        cells = np.where(np.tri(len(phi), k=-1), with_intervals("phi"), "")
        parts.append(
            pd.DataFrame(cells, "Correlation with " + factors.astype(str), factors).iloc[1:]
        )
    return PaperTable(pd.concat(parts).fillna(""))


def long_frame(result: Any) -> Any:
    *batch, rows, columns = result.loadings.shape
    variables, factors = (
        (range(rows), factor_names(columns)) if batch else as_frame(result.loadings).axes
    )
    names = ["matrix"] if len(batch) == 1 else [f"axis {number}" for number in range(len(batch))]
    index = pd.MultiIndex.from_product(
        [*map(range, batch), pd.Index(variables).to_flat_index(), factors],
        names=[*names, "variable", "factor"],
    )
    frame = pd.DataFrame({"loading": widened(result.loadings).ravel()}, index)
    if hasattr(result, "converged"):
        frame["converged"] = np.repeat(np.ravel(result.converged), rows * columns)
    return frame
