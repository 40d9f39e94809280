"""A solver is a rule for directions and a line search along them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

from jax import Array

from jaxrot.geometry import Geometry, Point
from jaxrot.solvers.hessian import Hessian
from jaxrot.solvers.line_search import Backtracking, LineSearch
from jaxrot.solvers.metric import Metric


class UnsuitedError(ValueError):
    """The solver cannot take this problem."""


class Move(NamedTuple):
    """The step just accepted. Derivatives are scaled to be of order one at the start."""

    number: Array  # zero at the start, where there was no step
    stuck: Array  # the line search gave up, and this is its last trial
    step: Array
    gain: Array
    previous_gradient: Array
    gradient: Array
    metric: Metric
    geometry: Geometry
    point: Point
    loadings: Array  # transposed, as the criterion sees them
    moment: Array  # their products with its slopes, in its own units
    value: Array
    size: Array  # of the criterion's first-order terms, here
    allowed: Array  # the distance from a maximum that counts as converged
    outdone: Array  # another start has got at least as high, so this will not be the answer
    gain_at: Callable[[Array], Array]  # what a further step would gain
    hessian: Callable[[], Hessian]  # exact, of the negated criterion
    displacement: Callable[[Array], Array]  # how far a step would move the loadings
    separation: Callable[[Point], Array]  # how far they are from those of another point

    @property
    def first(self) -> Array:
        return self.number == 0

    @property
    def gradient_drop(self) -> Array:
        """The y of quasi-Newton formulas, which are written for minimising."""
        return self.previous_gradient - self.gradient


class Proposal(NamedTuple):
    """The step to try next, and what the rule has learnt about the end of the climb."""

    step: Array
    softness: Array | float = 1.0  # how far `Move.metric` may overstate the curvature
    kick: Array | bool = False  # take this step even if it goes downhill
    at_kink: Array | bool = False  # this is a maximum, although the gradient does not vanish
    evaluations: Array | int = 0  # calls of `Move.gain_at` and Hessian products
    distance: Array | None = None  # from the maximum, if the rule knows better than `Move.metric`
    stalled: Array | bool = False  # the rule gives up


@dataclass(frozen=True, eq=False)
class Solver(ABC):
    """Subclasses are frozen dataclasses: equal solvers share their compiled code."""

    line_search: ClassVar[LineSearch] = Backtracking()
    max_steps: ClassVar[int] = 10_000  # the default
    finds_kinks: ClassVar[bool] = False  # it can end a climb through `Proposal.at_kink`
    longest_step: ClassVar[float] = 0.6  # radians, for any one factor
    asks_for: ClassVar[str] = "values"  # or "gradients" or "products": `Proposal.evaluations`
    needs_rows: ClassVar[bool] = False  # `Move.loadings` themselves, not a root of their products

    def suited(
        self, name: str | None, parameters: Mapping[str, Any], like: Any, geometry: Geometry
    ) -> Self:
        """The rule for these loadings and criterion, named if a built-in; or `UnsuitedError`."""
        return self

    def init(self, tangent: Array) -> Any:
        """The pytree that the rule carries from step to step."""
        return None

    def begin(self, geometry: Geometry, tangent: Array) -> Any:
        """The same, for a rule whose memory depends on the geometry."""
        return self.init(tangent)

    def kink(self, memory: Any, last: Point, value: Array) -> tuple[Point, Array]:
        """The maximum that `Proposal.at_kink` meant, and its value, given the last of each."""
        return last, value

    @abstractmethod
    def propose(self, memory: Any, move: Move) -> tuple[Any, Proposal]:
        """The new memory, and the step to try next."""


@dataclass(frozen=True)
class Preconditionable(Solver):
    """A rule that works with or without the model of the Hessian in `Move.metric`."""

    preconditioned: bool = field(default=True, kw_only=True)

    def shaped(self, move: Move, tangent: Array) -> Array:
        return move.metric.precondition(tangent) if self.preconditioned else tangent
