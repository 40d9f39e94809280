"""Step control: judge one trial step, and say what to try next if it fails."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from jax import Array

from jaxrot.dialect import xp

_MOST_TRIALS, _PATIENT_TRIALS = 40, 6


class Leg(NamedTuple):
    """The search along one direction."""

    direction: Array
    length: Array  # the multiple of it that is on trial
    short: Array  # multiples known to be too short
    long: Array  # and too long
    trials: Array
    slack: Array  # what the step may lose
    kick: Array  # the step need not go uphill

    @classmethod
    def along(cls, direction: Array, slack: Array, kick: Array) -> Leg:
        one = xp.ones_like(slack)
        return cls(direction, one, 0 * one, xp.inf * one, xp.int32(0), slack, kick)

    @property
    def exhausted(self) -> Array:
        return self.trials >= _MOST_TRIALS


class Trial(NamedTuple):
    """What a step showed, in the climb's unit."""

    gain: Array  # with the leg's slack added
    blur: Array  # a gain this small is rounding
    before: Array  # the derivative along the whole step, where it began
    after: Array  # and where it ended
    longest: Array  # the largest multiple of the direction that may be tried


@dataclass(frozen=True)
class LineSearch(ABC):
    @abstractmethod
    def judge(self, leg: Leg, trial: Trial) -> tuple[Array, Leg]:
        """Whether to take the step, and the leg to go on with if not, in any direction."""

    def slack(self, leg: Leg, gain: Array) -> Array | float:
        """What the next step may lose, now that this one has gained so much."""
        return 0.0


@dataclass(frozen=True)
class Backtracking(LineSearch):
    """Shorten the step until it gains enough (Armijo 1966)."""

    sufficient: float = 1e-4  # the share of the promised gain to demand
    most_shrinking: float = 0.1  # a failed step shrinks towards a parabola's peak, at least by half
    forgiveness: float = 0.0  # the share of past gains that a step may give back

    def judge(self, leg: Leg, trial: Trial) -> tuple[Array, Leg]:
        gain = _sharpened(trial, (trial.before + trial.after) / 2)
        peak = trial.before / (2 * (trial.before - gain))
        factor = xp.where(peak < 0.5, xp.maximum(peak, self.most_shrinking), 0.5)
        enough = _is_finite(trial) & (gain >= self.sufficient * trial.before)
        return enough, leg._replace(length=leg.length * factor)

    def slack(self, leg: Leg, gain: Array) -> Array:
        return self.forgiveness * xp.maximum(xp.where(leg.slack < xp.inf, leg.slack, 0) + gain, 0)


@dataclass(frozen=True)
class WeakWolfe(LineSearch):
    """Bracket a step that gains enough and flattens the slope (Lewis and Overton 2013)."""

    sufficient: float = 1e-4
    flatten: float = 0.9  # the share of the slope that may remain

    def judge(self, leg: Leg, trial: Trial) -> tuple[Array, Leg]:
        # A kink may lie anywhere beyond the longest step that was still steep.
        steep_share = leg.short / (leg.length + xp.finfo(leg.length.dtype).tiny)
        sloped = self.flatten * trial.before * steep_share + trial.after * (1 - steep_share)
        enough = _is_finite(trial) & (_sharpened(trial, sloped) >= self.sufficient * trial.before)
        steep = enough & (trial.after > self.flatten * trial.before) & (leg.length < trial.longest)
        short = xp.where(steep, leg.length, leg.short)
        long = xp.where(enough, leg.long, leg.length)
        wider = xp.minimum(4 * short, trial.longest)
        length = xp.where(long < xp.inf, (short + long) / 2, wider)
        return enough & ~steep, leg._replace(length=length, short=short, long=long)


@dataclass(frozen=True)
class StrongWolfe(LineSearch):
    """Seek a step that gains enough and ends nearly level, by the secant of the slopes."""

    sufficient: float = 1e-4
    flatten: float = 0.4  # the share of the slope that may remain, in either direction

    def judge(self, leg: Leg, trial: Trial) -> tuple[Array, Leg]:
        gain = _sharpened(trial, (trial.before + trial.after) / 2)
        enough = _is_finite(trial) & (gain >= self.sufficient * trial.before)
        rising = enough & (trial.after > 0)
        level = (xp.abs(trial.after) <= self.flatten * trial.before) | (
            leg.trials > _PATIENT_TRIALS
        )
        short = xp.where(rising, leg.length, leg.short)
        long = xp.where(rising, leg.long, leg.length)
        end = xp.where(long < xp.inf, long, 10 * short)
        secant, margin = (
            leg.length * trial.before / (trial.before - trial.after),
            (end - short) / 20,
        )
        length = xp.where(
            secant > short, xp.clip(secant, short + margin, end - margin), (short + end) / 2
        )
        accepted = enough & (level | rising & (leg.length >= trial.longest))
        return accepted, leg._replace(length=length, short=short, long=long)


@dataclass(frozen=True)
class AnyStep(LineSearch):
    """Take every step that ends where the criterion is finite."""

    def judge(self, leg: Leg, trial: Trial) -> tuple[Array, Leg]:
        return _is_finite(trial), leg._replace(length=leg.length / 2)


def _is_finite(trial: Trial) -> Array:
    return xp.isfinite(trial.gain + trial.after)


def _sharpened(trial: Trial, by_slopes: Array) -> Array:
    """Near the optimum rounding swamps the gain, and the slopes are the better measure."""
    return xp.where(xp.abs(trial.gain) <= trial.blur, by_slopes, trial.gain)
