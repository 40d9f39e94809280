"""What `rotate` returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrot.annotations import Numbers, Table
from jaxrot.labels import Axis, Labels, factor_axis, labelled, labels_of
from jaxrot.rotation import report
from jaxrot.rotation.arrays import widened
from jaxrot.rotation.factors import Factors
from jaxrot.search.plan import Optima, Outcome
from jaxrot.solvers.diagnostics import History
from jaxrot.status import Status
from jaxrot.trees import is_traced, on_host

HYPERPLANE = 0.1  # Cattell's band around zero


class Method(NamedTuple):
    """How a rotation was made, in words."""

    criterion: str
    geometry: str
    weighting: str
    basis: str | None
    named_solver: bool = False
    correlated: bool = False
    masked: bool = False  # the geometry tells the columns apart


class Optimum(NamedTuple):
    """One local optimum that the search met."""

    loadings: Table
    rotation: Table
    phi: Table
    value: float
    hits: int
    hyperplane_count: int


class Searched:
    """A base for results that have a search's `status` and `value`, and a `method`."""

    status: Status | Numbers

    @property
    def converged(self) -> np.bool_ | np.ndarray | jax.Array:
        status: Any = self.status
        return np.equal(status, 0) if isinstance(status, int) else status == 0

    @property
    def message(self) -> str:
        """The status in words; for a batch, how many matrices ended in each way."""
        return report.outcome(on_host(self.status), self)

    def _selected[Tree](self, result: Tree, index: Any) -> Tree:
        if not np.ndim(self.status):
            raise TypeError("this is a single rotation, not a batch to index")
        shape = np.shape(self.status)
        np.broadcast_to(0, shape)[index]  # JAX would clamp an index that is out of range
        # The full slices keep an Ellipsis in `index` from reaching a field's own axes.
        chosen = index if isinstance(index, tuple) else (index,)
        return jax.tree.map(
            lambda leaf: leaf[(*chosen, *[slice(None)] * (leaf.ndim - len(shape)))], result
        )


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Rotation(Factors, Searched):
    """A rotated matrix or batch. Every field has the batch's leading axes.

    Attributes:
        loadings: The pattern, p x m, equal to the input times `rotation`.
        rotation: m x m, with the sorting and reflecting included.
        phi: The factor correlations; the identity unless the rotation is oblique.
        value: The criterion at the optimum, of the weighted loadings in their basis.
        status: A `Status` code.
        steps: Steps taken from the best start.
        evaluations: Evaluations of the criterion's gradient, over all starts.
        n_starts: Starts tried.
        hits: Starts that reached `value`.
        n_optima: Distinct values among the starts that converged.
        found: The rotations, values and hits behind `optima`, if any were kept.
        history: The climb from the best start, if it was asked for.
    """

    loadings: Table
    rotation: Table
    phi: Table
    value: Numbers
    status: Status | Numbers
    steps: Numbers
    evaluations: Numbers
    n_starts: Numbers
    hits: Numbers
    n_optima: Numbers
    found: Optima | None
    history: History | None
    method: Method = field(metadata={"static": True})

    @property
    def optima(self) -> list[Optimum]:
        """The distinct local optima of one matrix, best first. For a batch, index it first."""
        if is_traced(self.status):
            raise TypeError("inside jit, vmap or grad, read the optima from `found`")
        if np.ndim(self.status):
            raise ValueError("a batch has optima for each matrix: use result[index].optima")
        found: Any = self.found
        if found is None and self.n_starts == 1:
            found = [self.rotation], [self.value], [self.hits]
        if found is None:
            raise ValueError("a batch keeps its optima only if asked: rotate(..., optima=5)")
        names = Labels(labels_of(self.loadings).rows, labels_of(self.rotation).rows)
        unrotated = widened(self.loadings) @ np.linalg.inv(widened(self.rotation))
        optima = []
        for rotation, value, hits in zip(*map(widened, found), strict=True):
            if hits:
                loadings, inverse = unrotated @ rotation, np.linalg.inv(rotation)
                phi, factors = inverse @ inverse.conj().T, labels_of(self.loadings).columns
                tables = label_tables(loadings, rotation, phi, names, factors)
                count = int(np.sum(np.abs(loadings) < HYPERPLANE))
                optima.append(Optimum(*tables, float(value), int(hits), count))
        return optima

    def __getitem__(self, index: Any) -> Rotation:
        """Select along the batch's axes."""
        return self._selected(self, index)

    def blocks(self) -> Iterator[Any]:
        return report.blocks(self)


def package(outcome: Outcome, method: Method, labels: Labels, factors: Axis | None) -> Rotation:
    loadings, rotation, phi = label_tables(*outcome.answer[:3], labels, factors)
    changes = {"loadings": loadings, "rotation": rotation, "phi": phi, "status": status_of(outcome)}
    return Rotation(**outcome._asdict() | changes, method=method)


def status_of(outcome: Outcome) -> Any:
    return Status(int(outcome.status)) if isinstance(outcome.status, np.integer) else outcome.status


def label_tables(
    loadings: Any, rotation: Any, phi: Any, labels: Labels, factors: Axis | None = None
) -> tuple[Any, Any, Any]:
    """`labels` are the input's. Tracers cannot bear any."""
    if labels.rows is None or is_traced(loadings):
        return loadings, rotation, phi
    if factors is None or len(factors.names) != len(phi):
        factors = factor_axis(labels.rows, len(phi))
    return (
        labelled(loadings, labels.rows, factors),
        labelled(rotation, labels.columns, factors),
        labelled(phi, factors, factors),
    )
