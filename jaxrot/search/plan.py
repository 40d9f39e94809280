"""A job, split into what is compiled in, what all matrices share, and what each brings."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jax import Array

from jaxrot.geometry import Algebra, Geometry
from jaxrot.precision import precision
from jaxrot.solvers import Solver
from jaxrot.solvers.diagnostics import History
from jaxrot.staging.program import Constants, Program
lazy from jaxrot.search.problem import Problem


class SecondStage(Protocol):
    """Turns the finished search for one matrix into another outcome. JAX differentiates it."""

    def __call__(
        self, plan: Plan, shared: Shared, problem: Problem, outcome: Outcome
    ) -> Outcome: ...


@dataclass(frozen=True)
class Plan:
    """The key of the compiled code. Every program takes (loadings, phi, *parameters)."""

    criterion: Program
    anchor: Program | None  # a target whose Procrustes rotation is the first start
    closed_form: bool  # the first start is the answer
    geometry: Geometry
    solver: Solver
    examined: bool  # exact second derivatives confirm each optimum
    screened: bool  # instead, an ill-conditioned matrix stalls, to be examined later
    fallback: Solver | None  # takes over the whole search as soon as one start stalls
    sort: bool
    weighting: str | None
    transform: Program | None  # from loadings to their coefficients in a basis
    rescale: bool  # the optimum does not depend on the scale of the matrix
    history_length: int
    optima: int  # how many to report
    second_stage: SecondStage | None = None

    def __hash__(self) -> int:
        """Quick, since each call looks up several caches by it."""
        return hash((self.criterion, self.optima, self.examined))

    @property
    def loadings(self) -> jax.ShapeDtypeStruct:
        """As the criterion sees them."""
        return self.criterion.arguments[0]

    @property
    def algebra(self) -> Algebra:
        return self.geometry.algebra

    def using(self, algebra: Algebra) -> Plan:
        return replace(self, geometry=replace(self.geometry, algebra=algebra))

    @property
    def wary(self) -> bool:
        """Unexamined in single precision, where the model fails on ill-conditioned problems."""
        trusted = not (self.examined or self.closed_form or self.solver.finds_kinks)
        return trusted and precision(self.loadings.dtype).single

    @property
    def thorough(self) -> Plan:
        """For the matrices on which this plan stalls."""
        solver = self.fallback or self.solver
        return replace(self, solver=solver, examined=True, screened=False, fallback=None)


class Limits(NamedTuple):
    tolerance: Any
    steps: Any
    fewest_starts: Any
    most_starts: Any
    sampled_starts: Any = 0  # on a sample of the rows, if the matrix is huge

    def packed(self) -> np.ndarray:
        """As one vector, since each argument costs time to pass."""
        return np.array(self, np.float64)


class Shared(NamedTuple):
    criterion: Constants
    anchor: Constants | None
    second_stage: Constants | None
    starts: Any  # the first is a placeholder for each matrix's own
    transform: Constants | None
    packed_limits: Any

    @property
    def limits(self) -> Limits:
        return Limits(*self.packed_limits)


class Item(NamedTuple):
    """One matrix, or a stack of them with leading axes on every leaf."""

    matrix: Any
    init: Any
    pilot: Any  # the best rotation in `Geometry.relaxed`
    weights: Any
    parameters: tuple[Any, ...]


class Optima(NamedTuple):
    """The best distinct optima of one matrix; unused places have no hits."""

    rotation: Array
    value: Array
    hits: Array


class Answer(NamedTuple):
    """The part of an outcome that has derivatives."""

    loadings: Array
    rotation: Array
    phi: Array
    value: Array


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

    @property
    def answer(self) -> Answer:
        return Answer(self.loadings, self.rotation, self.phi, self.value)

    def with_answer(self, answer: Answer) -> Outcome:
        return self._replace(**answer._asdict())


def outcome_shapes(plan: Plan, shape: tuple[int, ...]) -> Outcome:
    """The fields' shapes and types, for loadings of this shape."""
    *batch, _, columns = shape
    dtype, real = plan.loadings.dtype, np.finfo(plan.loadings.dtype).dtype

    def field(dtype: Any, *own: int) -> Any:
        return jax.ShapeDtypeStruct((*batch, *own), dtype)

    square, count, kept = field(dtype, columns, columns), field(np.int32), plan.optima
    found = Optima(field(dtype, kept, columns, columns), field(real, kept), field(np.int32, kept))
    steps = field(real, plan.history_length)
    return Outcome(
        *(field(dtype, *shape[-2:]), square, square, field(real)),
        *(count, count, count, count, count, count),
        found=found if kept else None,
        history=History(steps, steps, steps, steps) if plan.history_length else None,
    )
