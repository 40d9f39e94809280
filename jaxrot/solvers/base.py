"""A solver is a rule for directions and a line search along them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from jax import Array

from jaxrot.solvers.line_search import LineSearch
from jaxrot.solvers.metric import Metric


class Move(NamedTuple):
    """The step just accepted. Derivatives are scaled to be of order one at the start."""

    number: Array  # zero at the start, where there was no step
    stuck: Array  # the line search gave up, and this is its last trial
    step: Array
    gain: Array
    previous_gradient: Array
    gradient: Array
    metric: Metric
    gain_at: Callable[[Array], Array]  # what a further step would gain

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
    kick: Array | bool = False  # take this step even if it goes a little downhill
    at_kink: Array | bool = False  # this is a maximum, although the gradient does not vanish
    evaluations: Array | int = 0  # calls of `Move.gain_at`


@dataclass(frozen=True, eq=False)
class Solver(ABC):
    """Subclasses are frozen dataclasses: equal solvers share their compiled code."""

    line_search: ClassVar[LineSearch] = LineSearch()
    max_steps: ClassVar[int] = 10_000  # the default

    def init(self, tangent: Array) -> Any:
        """The pytree that the rule carries from step to step."""
        return None

    @abstractmethod
    def propose(self, memory: Any, move: Move) -> tuple[Any, Proposal]:
        """The new memory, and the step to try next."""
