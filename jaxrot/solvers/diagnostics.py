"""What a climb reports. Nothing here steers it."""

from typing import NamedTuple

from jax import Array
from jax.typing import DTypeLike

from jaxrot.dialect import xp
from jaxrot.geometry import Point
from jaxrot.precision import precision
from jaxrot.trees import put

RUNNING = -1  # beside the codes of `Status`
AT_KINK = -2  # converged, by the solver's own test
JOINED = -3  # bound for the best maximum so far


class History(NamedTuple):
    """One entry for the start and one for each step; NaN after the last."""

    value: Array
    gradient_norm: Array
    step: Array
    evaluations: Array


class Log(NamedTuple):
    status: Array
    steps: Array  # -1 until the start has been evaluated
    evaluations: Array
    history: History | None

    @classmethod
    def blank(cls, history_length: int, dtype: DTypeLike) -> Log:
        count, unknown = xp.int32(0), xp.full(history_length, xp.nan, dtype)
        history = History(unknown, unknown, unknown, unknown) if history_length else None
        return cls(count + RUNNING, count - 1, count, history)

    def noted(self, number: Array, value: Array, gradient: Array, unit: Array, step: Array) -> Log:
        if self.history is None:
            return self
        norms = xp.linalg.norm(gradient) * unit, xp.linalg.norm(step)
        entry = History(value, *norms, self.evaluations.astype(value.dtype))
        return self._replace(history=put(self.history, number, entry))


class Run(NamedTuple):
    """How the climb from one start ended."""

    point: Point
    value: Array
    scale: Array  # what counts as a large change in value
    status: Array
    steps: Array
    evaluations: Array
    history: History | None

    def margin(self, share: float | Array) -> Array:
        """A share of the scale, beyond the rounding of the value."""
        return share * self.scale + 16 * precision(self.value.dtype).epsilon * xp.abs(self.value)
