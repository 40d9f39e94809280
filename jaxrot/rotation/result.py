"""What `rotate` returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrot.engine.plan import Optima, Outcome
from jaxrot.rotation import report
from jaxrot.rotation.arrays import Labels, is_traced, labels_of, widened
from jaxrot.rotation.factors import Factors
from jaxrot.solvers.loop import History
from jaxrot.status import Status
from jaxrot.trees import on_host

HYPERPLANE = 0.1  # Cattell's band around zero


class Method(NamedTuple):
    """How a rotation was made, in words."""

    criterion: str
    geometry: str
    weighting: str
    basis: str | None
    named_solver: bool = False


class Optimum(NamedTuple):
    """One local optimum that the search met."""

    loadings: Any
    rotation: Any
    phi: Any
    value: float
    hits: int
    hyperplane_count: int


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Rotation(Factors):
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

    loadings: Any
    rotation: Any
    phi: Any
    value: Any
    status: Any
    steps: Any
    evaluations: Any
    n_starts: Any
    hits: Any
    n_optima: Any
    found: Optima | None
    history: History | None
    method: Method = field(metadata={"static": True})

    @property
    def converged(self) -> Any:
        return np.equal(self.status, 0) if isinstance(self.status, int) else self.status == 0

    @property
    def structure(self) -> Any:
        """The covariances of variables and factors, `loadings @ phi`."""
        return super().structure if self.method.geometry == "oblique" else self.loadings

    @property
    def message(self) -> str:
        """The status in words; for a batch, how many matrices ended in each way."""
        return report.outcome(on_host(self.status), self)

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
        labels = labels_of(self.loadings)
        names = None if labels is None else Labels(labels.rows, self.rotation.index)
        unrotated = widened(self.loadings) @ np.linalg.inv(widened(self.rotation))
        optima = []
        for rotation, value, hits in zip(*map(widened, found), strict=True):
            if hits:
                loadings, inverse = unrotated @ rotation, np.linalg.inv(rotation)
                tables = _label(loadings, rotation, inverse @ inverse.conj().T, names)
                count = int(np.sum(np.abs(loadings) < HYPERPLANE))
                optima.append(Optimum(*tables, float(value), int(hits), count))
        return optima

    def __getitem__(self, index: Any) -> "Rotation":
        """Select along the batch's axes."""
        if not np.ndim(self.status):
            raise TypeError("this is the rotation of one matrix, not a batch to index")
        shape = np.shape(self.status)
        np.broadcast_to(0, shape)[index]  # JAX would clamp an index that is out of range
        # The full slices keep an Ellipsis in `index` from reaching a field's own axes.
        chosen = index if isinstance(index, tuple) else (index,)
        selected: Rotation = jax.tree.map(
            lambda leaf: leaf[(*chosen, *[slice(None)] * (leaf.ndim - len(shape)))], self
        )
        return selected

    def blocks(self) -> Iterator[Any]:
        return report.blocks(self)


def package(outcome: Outcome, method: Method, labels: Labels | None) -> Rotation:
    fields = outcome._asdict()
    fields["loadings"], fields["rotation"], fields["phi"] = _label(*outcome[:3], labels)
    if isinstance(fields["status"], np.integer):
        fields["status"] = Status(int(outcome.status))
    return Rotation(**fields, method=method)


def _label(loadings: Any, rotation: Any, phi: Any, labels: Labels | None) -> tuple[Any, Any, Any]:
    if labels is None:
        return loadings, rotation, phi
    from pandas import DataFrame

    factors = report.factor_names(len(phi))
    return (
        DataFrame(loadings, labels.rows, factors),
        DataFrame(rotation, labels.columns, factors),
        DataFrame(phi, factors, factors),
    )
