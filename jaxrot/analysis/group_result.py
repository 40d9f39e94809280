"""What `rotate_groups` returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import jax
import numpy as np
lazy from pandas import DataFrame

from jaxrot.analysis.alignment.similarity import congruence
from jaxrot.annotations import Numbers, Table
from jaxrot.labels import Labels, as_frame, labelled_like, unlabelled
from jaxrot.names import unknown
from jaxrot.rotation import report
from jaxrot.rotation.factors import Factors
from jaxrot.rotation.result import Method, Searched, label_tables, status_of
from jaxrot.search.plan import Outcome
from jaxrot.solvers.diagnostics import History
from jaxrot.status import Status

type PerGroup = np.ndarray | jax.Array | list[Table] | dict[Any, Table]
_MOST_COMPARED = 5  # groups whose pairs are printed


@dataclass(frozen=True, eq=False, repr=False)
class Group(Factors):
    """One group, with factors of unit variance, for tables and plots."""

    loadings: Table
    phi: Table

    def blocks(self) -> Iterator[Any]:
        yield from report.factor_tables(self, np.sum(self.variance) or 1)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class GroupRotation(Searched):
    """The first three fields hold a matrix for each group, ahead of any axes of a batch.

    They are arrays; or lists, for labelled input; or dicts, for a dict. The other fields describe
    the one search over all groups, as those of a `Rotation` do.

    Attributes:
        loadings: The patterns, whose columns mean the same in every group.
        rotation: What takes each group's input to its pattern.
        phi: The factors' covariances, so that `loadings @ phi @ loadings.T` is as before.
    """

    loadings: PerGroup
    rotation: PerGroup
    phi: PerGroup
    value: Numbers
    status: Status | Numbers
    steps: Numbers
    evaluations: Numbers
    n_starts: Numbers
    hits: Numbers
    n_optima: Numbers
    history: History | None
    method: Method = field(metadata={"static": True})

    @property
    def variances(self) -> PerGroup:
        """Of the factors. They average one over the groups."""
        return _each(_variances, self.phi)

    @property
    def correlations(self) -> PerGroup:
        return _each(_correlations, self.phi)

    def group(self, key: Any) -> Group:
        """By its name if the groups came in a dict, and otherwise by its place from 0."""
        if isinstance(self.loadings, dict) and key not in self.loadings:
            raise KeyError(unknown("group", key, map(str, self.loadings)))
        loadings, phi = self.loadings[key], self.phi[key]
        standard = _plain(loadings) * _variances(_plain(phi))[..., None, :] ** 0.5
        return Group(labelled_like(standard, loadings), _correlations(phi))

    def __getitem__(self, index: Any) -> GroupRotation:
        """Select along the batch's axes; `group` selects a group."""
        tables = {name: getattr(self, name) for name in ("loadings", "rotation", "phi")}
        if isinstance(self.loadings, dict | list):
            return self._selected(self, index)
        listed: Any = {name: list(each) for name, each in tables.items()}
        apart = self._selected(replace(self, **listed), index)
        xp = self.loadings.__array_namespace__()
        return replace(apart, **{name: xp.stack(getattr(apart, name)) for name in tables})

    def blocks(self) -> Iterator[Any]:
        yield from report.summary(self)
        if not report.is_concrete(self) or np.ndim(self.status):
            return
        keys = list(self.loadings if isinstance(self.loadings, dict) else range(len(self.loadings)))
        for key in keys:
            table = as_frame(self.loadings[key])
            yield f"Group {key}"
            yield table
            yield "Factor covariances"
            yield DataFrame(np.asarray(self.phi[key]), table.columns, table.columns)
        pairs = list(combinations(keys, 2))[
            : None if len(keys) <= _MOST_COMPARED else len(keys) - 1
        ]
        rows = [
            np.diagonal(congruence(self.loadings[one], self.loadings[other]))
            for one, other in pairs
        ]
        yield "Congruence"
        yield DataFrame(rows, [f"{one} and {other}" for one, other in pairs], table.columns)

    def __repr__(self) -> str:
        return report.as_text(self.blocks())

    def _repr_html_(self) -> str:
        return report.as_html(self.blocks())


def package_groups(
    outcome: Outcome, method: Method, labels: list[Labels], names: tuple[Any, ...] | None
) -> GroupRotation:
    fields = outcome._asdict() | {"status": status_of(outcome)}
    del fields["found"]
    if names or labels[0].rows:
        tables = map(
            label_tables, outcome.loadings, outcome.rotation, outcome.phi, labels, strict=True
        )
        for name, each in zip(
            ("loadings", "rotation", "phi"), zip(*tables, strict=True), strict=True
        ):
            fields[name] = dict(zip(names, each, strict=True)) if names else list(each)
    return GroupRotation(**fields, method=method)


def _each(function: Callable[[Any], Any], groups: PerGroup) -> PerGroup:
    if isinstance(groups, dict):
        return {name: function(each) for name, each in groups.items()}
    return list(map(function, groups)) if isinstance(groups, list) else function(groups)


def _plain(table: Any) -> Any:
    return unlabelled(table, "the result")


def _variances(phi: Any) -> Any:
    return labelled_like(_plain(phi).diagonal(axis1=-2, axis2=-1), phi)


def _correlations(phi: Any) -> Any:
    deviations = _variances(_plain(phi))[..., None] ** 0.5
    return labelled_like(_plain(phi) / (deviations * deviations.mT), phi)
