"""Compare criteria: their local optima, and how well they recover a known pattern."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxrot.analysis.alignment.matching import signed_permutations
from jaxrot.analysis.alignment.similarity import column_lengths, cosines
from jaxrot.annotations import TableLike
from jaxrot.benchmark.simulation import simulate_loadings
from jaxrot.benchmark.tables import Compared, circumstances, finite_stack, quartiles
from jaxrot.labels import labels_of
from jaxrot.labels.view import unpacked
from jaxrot.rotation import arrays
from jaxrot.rotation.arguments import whole_number
from jaxrot.rotation.front import quietly, rotate
from jaxrot.rotation.options import require_known
from jaxrot.runtime.progress import progress_bar

DEFAULT_CRITERIA: Mapping[str, Any] = {
    "varimax": "varimax",
    "promax": "promax",
    "quartimin": "quartimin",
    "geomin": {"criterion": "geomin", "oblique": True},
}


@dataclass(frozen=True, eq=False, repr=False)
class CriteriaComparison(Compared):
    """How each criterion fared.

    Attributes:
        table: One row for each criterion: the share of the matrices whose best start `converged`,
            and the medians of `runs`, whose quartiles end in `_lower` and `_upper`.
        runs: One row for each criterion and matrix: the number of `optima` that the starts met,
            and the share of them that reached the `best`. With a pattern also the best solution's
            `congruence`, Tucker's averaged over the factors, and its `rmse`.
        settings: What was compared, with the seed and the versions.
    """

    table: pd.DataFrame
    runs: pd.DataFrame
    settings: dict[str, Any]

    def blocks(self) -> Iterator[Any]:
        yield f"{self.settings['n_starts']} starts; medians [quartiles] over the matrices"
        yield self.shown()


def compare_criteria(
    loadings: TableLike | None = None,
    criteria: Iterable[str] | Mapping[str, Any] = DEFAULT_CRITERIA,
    *,
    pattern: TableLike | None = None,
    n_starts: int = 100,
    seed: int = 0,
    progress: bool = True,
    **options: Any,
) -> CriteriaComparison:
    """Search each matrix by each criterion, from the same starts.

    Args:
        loadings: One matrix or a stack. Default: 100 simulated matrices of 25 x 5, with their
            patterns.
        criteria: Names, or a mapping from labels to criteria. An entry may also be a dict of a
            `"criterion"` and its own options for `rotate`.
        pattern: The true loadings, of each matrix or of all, in any order and signs of the columns.
        n_starts: For each matrix: the identity, then random ones.
        seed: For the starts and for simulated matrices.
        progress: Show a progress bar once the comparison has lasted a second.
        **options: Passed to `rotate` for every criterion, such as `oblique` and `normalize`.
    """
    require_known(compare_criteria, options)
    seed, n_starts = whole_number(seed, "seed", 0), whole_number(n_starts, "n_starts", 1)
    if loadings is None:
        if pattern is not None:
            raise TypeError("a pattern goes with the loadings that were made from it")
        loadings, pattern = simulate_loadings(100, 25, 5, seed=seed, with_patterns=True)
    loadings = unpacked(loadings)[0]
    stack, variables = finite_stack(loadings), labels_of(loadings).rows
    truth = (
        None
        if pattern is None
        else finite_stack(arrays.numeric(unpacked(pattern)[0], "the pattern", variables))
    )
    if truth is not None and truth.shape not in (stack.shape, stack.shape[-2:]):
        raise ValueError(
            f"the pattern has shape {truth.shape}, but the loadings have {stack.shape}"
        )

    chosen, runs, methods = _named(criteria), [], {}
    with progress_bar(len(chosen), "criteria", progress) as advance, quietly():
        for label, own in chosen.items():
            own = arrays.matched_options(
                {"n_starts": n_starts, "seed": seed, **options, **own}, variables
            )
            result = rotate(stack, own.pop("criterion"), **own)
            runs.append(_runs(label, result, truth))
            methods[label] = {
                x: getattr(result.method, x)
                for x in ("criterion", "geometry", "weighting", "basis")
            }
            advance(1)
    frame = pd.concat(runs, ignore_index=True)
    groups = frame.groupby("criterion", sort=False)
    table = {"converged": groups.converged.mean()}
    for name in frame.columns.intersection(["optima", "best", "congruence", "rmse"]):
        table |= quartiles(
            name,
            frame[name]
            .fillna(np.inf if name == "rmse" else 0)
            .groupby(frame.criterion, sort=False),
        )
    settings = {"criteria": methods} | circumstances(stack, seed, n_starts)
    return CriteriaComparison(pd.DataFrame(table), frame, settings)


def _named(criteria: Iterable[str] | Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    if not isinstance(criteria, Mapping):
        listed = [criteria] if isinstance(criteria, str) or callable(criteria) else list(criteria)
        criteria = {getattr(each, "__name__", each): each for each in listed}
        if len(criteria) < len(listed) or not all(isinstance(name, str) for name in criteria):
            raise TypeError("give these criteria a label each: criteria={'label': criterion}")
    if not criteria:
        raise ValueError("a comparison needs at least one criterion")
    return {
        label: {"criterion": label, **each} if isinstance(each, Mapping) else {"criterion": each}
        for label, each in criteria.items()
    }


def _runs(label: str, result: Any, truth: np.ndarray | None) -> pd.DataFrame:
    columns = {
        "converged": result.converged,
        "value": result.value,
        "optima": result.n_optima,
        "best": result.hits / np.maximum(result.n_starts, 1),
    }
    if truth is not None:
        found = result.loadings @ signed_permutations(
            np.nan_to_num(result.loadings).conj().mT @ truth
        )
        products = np.sum(found.conj() * truth, axis=-2).real
        columns["congruence"] = cosines(
            products, column_lengths(found) * column_lengths(truth)
        ).mean(-1)
        columns["rmse"] = np.sqrt(np.mean(np.abs(found - truth) ** 2, axis=(-2, -1)))
    flat = {name: np.ravel(each) for name, each in columns.items()}
    return pd.DataFrame({"criterion": label, "matrix": np.arange(np.size(result.status)), **flat})
