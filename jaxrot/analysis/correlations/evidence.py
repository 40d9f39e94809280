"""The correlations that a factor analysis rests on, and where they came from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxrot.analysis.correlations import matrices
from jaxrot.analysis.correlations.answers import Codes
from jaxrot.analysis.correlations.categories import (
    FEW_CATEGORIES,
    MOST_CATEGORIES,
    Categories,
    levels_of,
)
from jaxrot.analysis.correlations.incomplete import saturated_correlations, unseen_pairs
from jaxrot.analysis.correlations.moments import Centred, screened
from jaxrot.analysis.correlations.ordinal import ordinal_correlations
from jaxrot.annotations import HostTable, TableLike
from jaxrot.labels import Axis, labelled
from jaxrot.names import look_up, suggests_options
from jaxrot.rotation import arrays

KINDS = {"auto": "auto", "pearson": "pearson"} | dict.fromkeys(
    ("polychoric", "tetrachoric", "polyserial"), "polychoric"
)
POLICIES = {"pairwise": "pairwise", "complete": "complete", "listwise": "complete", "fiml": "fiml"}


@dataclass(frozen=True, eq=False)
class Evidence:
    matrix: np.ndarray
    variables: Axis | None
    n_obs: Any
    deviation: np.ndarray  # of the variables as they were observed
    centred: Centred | None = None
    categories: Categories | None = None
    full_information: bool = False
    unseen: Any = np.False_  # the pairs that no row has, which only full information allows

    @property
    def kind(self) -> str:
        return "pearson" if self.categories is None else "polychoric"

    @property
    def is_pieced(self) -> bool:
        """Whether it was estimated pair by pair. Then it may be indefinite, and is not Wishart."""
        pairwise = self.centred is not None and self.centred.pairwise and not self.full_information
        return pairwise or self.categories is not None

    def detached(self) -> Evidence:
        """For later use, by when the caller may have changed the array."""
        if self.centred is None or self.centred.repeats is not None:
            return self
        raw = self.centred.raw.copy()
        table = raw if self.centred.products is not None else self.centred.table
        return replace(self, centred=replace(self.centred, raw=raw, table=table))

    def pairwise(self) -> Evidence:
        """Full information has no contributions of rows to the correlations."""
        if self.centred is None or not self.full_information:
            return self
        if self.unseen.any():
            raise ValueError(
                "factors cannot be counted where some pairs share no rows; give n_factors"
            )
        return gather(self.centred, None, None, "pearson", "pairwise", None)

    def member(self, index: tuple[int, ...]) -> Evidence:
        """One table of a batch."""
        if not len(index):
            return self
        batch, categories = self.matrix.shape[:-2], self.categories
        return replace(
            self,
            matrix=self.matrix[index],
            n_obs=None if self.n_obs is None else np.broadcast_to(self.n_obs, batch)[index],
            deviation=self.deviation[index],
            unseen=np.broadcast_to(self.unseen, self.matrix.shape)[index],
            centred=self.centred and self.centred.member(index),
            categories=categories and categories._replace(thresholds=categories.thresholds[index]),
        )


def gather(
    data: Any, corr: Any, n_obs: Any, correlation: str, missing: str, na_values: Any
) -> Evidence:
    """From the arguments that the analyses of questionnaires share."""
    kind = look_up("kind of correlation", correlation, KINDS)
    policy = look_up("missing-value policy", missing, POLICIES)
    if (data is None) == (corr is None):
        raise TypeError("give either data or corr; with corr, name the other arguments too")
    if corr is not None:
        if kind == "polychoric" or policy == "fiml" or na_values is not None:
            raise ValueError("polychorics, fiml and na_values need raw data, not corr")
        if n_obs is not None and not np.all(arrays.numeric(n_obs, "n_obs") > 1):
            raise ValueError(f"n_obs must be above 1, not {n_obs}")
        matrix, variables, deviation = matrices.given_correlations(corr)
        return Evidence(
            matrix, variables, None if n_obs is None else np.array(n_obs)[()], deviation
        )
    if n_obs is not None:
        raise TypeError("n_obs goes with corr; raw data are counted")
    centred = screened(data, "pairwise" if policy == "fiml" else policy, na_values)
    if np.iscomplexobj(centred.raw) and kind == "polychoric":
        raise TypeError("complex data have no polychoric correlations")
    matrices.require_variation(centred.deviation, centred.variables)
    levels = _ordinal_items(centred, kind)
    if policy == "fiml" and levels:
        raise ValueError(
            "missing='fiml' takes the items for continuous, but they are ordinal; leave it out for "
            "polychorics of all available pairs, or give correlation='pearson'"
        )
    if policy == "fiml":
        matrix, deviation, n_obs = saturated_correlations(centred)
        return Evidence(
            matrix, centred.variables, n_obs, deviation, centred, None, True, unseen_pairs(centred)
        )
    latent, categories = ordinal_correlations(centred, levels) if levels else (None, None)
    matrix = matrices.correlations(centred, estimated=latent)
    given = centred.variables, centred.sample.n_obs, centred.deviation
    return Evidence(matrix, *given, centred, categories)


def _ordinal_items(centred: Centred, kind: str) -> dict[int, np.ndarray]:
    if kind == "pearson" or np.iscomplexobj(centred.raw):
        return {}
    most = FEW_CATEGORIES if kind == "auto" else MOST_CATEGORIES
    levels = levels_of(centred.answers, most, all_or_none=kind == "auto")
    if kind == "polychoric" and not levels:
        raise ValueError(
            f"polychoric correlations need an item with at most {most} different answers"
        )
    return levels


@suggests_options
def correlations(
    data: TableLike,
    correlation: str = "auto",
    *,
    missing: str = "pairwise",
    na_values: Codes | None = None,
) -> HostTable:
    """The matrix that `factor_analysis` would analyse with these options, or a stack of them.

    >>> answers = [[0, 0]] * 2 + [[1, 1]] * 2 + [[0, 1], [1, 0]]
    >>> correlations(answers)[0, 1].round(6).item()  # a third of the answers differ: cos(pi / 3)
    0.5
    """
    evidence = gather(data, None, None, correlation, missing, na_values)
    return labelled(evidence.matrix, evidence.variables, evidence.variables)
