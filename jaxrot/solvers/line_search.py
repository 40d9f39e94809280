"""Judge one trial step, and choose the next length if it fails."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

_MAX_TRIALS = 40


class Bracket(NamedTuple):
    """Multiples of the direction: the one on trial, and those known to be too short or long."""

    length: Array
    short: Array
    long: Array
    trials: Array

    @classmethod
    def open(cls, length: Array) -> "Bracket":
        return cls(length, jnp.zeros_like(length), jnp.full_like(length, jnp.inf), jnp.int32(0))

    @property
    def exhausted(self) -> Array:
        return self.trials >= _MAX_TRIALS


@dataclass(frozen=True)
class LineSearch:
    """Armijo backtracking, with the variations that the solvers need."""

    sufficient: float | None = 1e-4  # share of the promised gain to demand; None takes any step
    flatten: float | None = None  # also demand this drop in slope (the weak Wolfe condition)
    forgiveness: float = 0.0  # share of past gains that a step may give back
    interpolate: bool = True  # shrink to a parabola's peak rather than by half

    def judge(
        self,
        bracket: Bracket,
        gain: Array,
        blur: Array,
        slopes: tuple[Array, Array],
        longest: Array,
    ) -> tuple[Array, Bracket]:
        """`slopes` are the derivatives along the whole step, at its two ends."""
        before, after = slopes
        enough = jnp.isfinite(gain + after)
        if self.sufficient is not None:
            # Near the optimum rounding swamps the gain; the mean slope is then the better measure.
            sloped = (before + after) / 2
            if self.flatten is not None:
                # A kink may lie anywhere beyond the longest step that was still steep.
                steep_share = bracket.short / (bracket.length + jnp.finfo(gain.dtype).tiny)
                sloped = self.flatten * before * steep_share + after * (1 - steep_share)
            gain = jnp.where(jnp.abs(gain) <= blur, sloped, gain)
            enough &= gain >= self.sufficient * before
        if self.flatten is not None:
            steep = enough & (after > self.flatten * before) & (bracket.length < longest)
            short = jnp.where(steep, bracket.length, bracket.short)
            long = jnp.where(enough, bracket.long, bracket.length)
            length = jnp.where(long < jnp.inf, (short + long) / 2, jnp.minimum(4 * short, longest))
            return enough & ~steep, Bracket(length, short, long, bracket.trials + 1)
        peak = before / (2 * (before - gain))
        factor = jnp.where(self.interpolate & (peak < 0.5), jnp.maximum(peak, 0.1), 0.5)
        return enough, bracket._replace(length=bracket.length * factor, trials=bracket.trials + 1)
