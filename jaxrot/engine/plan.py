"""A job, split into what is compiled in, what all matrices share, and what each brings."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from jaxrot.engine.staging import Constants, Program
from jaxrot.geometry import Algebra, Geometry, Oblique, Orthogonal
from jaxrot.solvers import Solver
from jaxrot.solvers.loop import History


@dataclass(frozen=True)
class Plan:
    """The key of the compiled code. Every program takes (loadings, phi, *parameters)."""

    criterion: Program
    anchor: Program | None  # a target whose Procrustes rotation is the first start
    sequel: Program | None  # a target to fit obliquely after the search, as promax does
    closed_form: bool  # the first start is the answer
    oblique: bool
    solver: Solver
    examined: bool  # exact second derivatives confirm each optimum
    fallback: Solver | None  # takes over the whole search as soon as one start stalls
    sort: bool
    weighting: str | None
    cosine: bool
    rescale: bool  # the optimum does not depend on the scale of the matrix
    history_length: int
    optima: int  # how many to report
    algebra: Algebra = Algebra()  # noqa: RUF009 (frozen)

    @property
    def geometry(self) -> Geometry:
        """Where the search runs."""
        return (Oblique if self.oblique and self.sequel is None else Orthogonal)(self.algebra)

    @property
    def wary(self) -> bool:
        """Unexamined in single precision, where the model fails on ill-conditioned problems."""
        single = np.finfo(self.criterion.arguments[0].dtype).bits == 32
        return single and not (self.examined or self.closed_form or self.solver.finds_kinks)

    @property
    def thorough(self) -> "Plan":
        """For the matrices on which this plan stalls."""
        return replace(self, solver=self.fallback or self.solver, examined=True, fallback=None)


class Limits(NamedTuple):
    tolerance: Any
    steps: Any
    fewest_starts: Any
    most_starts: Any


class Shared(NamedTuple):
    criterion: Constants
    anchor: Constants | None
    sequel: Constants | None
    starts: Any  # the first is a placeholder for each matrix's own
    analysis: Any  # maps loadings to coefficients in a basis
    packed_limits: Any  # one vector, since each argument costs time to pass

    @property
    def limits(self) -> Limits:
        return Limits(*self.packed_limits)


class Item(NamedTuple):
    """One matrix, or a stack of them with leading axes on every leaf."""

    matrix: Any
    init: Any
    weights: Any
    parameters: tuple[Any, ...]


class Optima(NamedTuple):
    """The best distinct optima of one matrix; unused places have no hits."""

    rotation: Array
    value: Array
    hits: Array


class Outcome(NamedTuple):
    loadings: Array
    rotation: Array
    phi: Array
    value: Array
    status: Array
    steps: Array
    evaluations: Array
    n_starts: Array
    hits: Array
    n_optima: Array
    found: Optima | None
    history: History | None
