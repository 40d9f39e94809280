"""When a climb is over, by its own estimate of the distance left."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from jax import Array

from jaxrot.dialect import xp
from jaxrot.geometry.algebra import total
from jaxrot.precision import precision
from jaxrot.solvers.base import Move, Proposal
from jaxrot.solvers.diagnostics import AT_KINK, RUNNING
from jaxrot.status import Status

_PATIENCE = 50  # steps to spend with a gradient that is mere rounding
_MOST_STALLS = 2


class Watch(NamedTuple):
    idle: Array  # steps in a row with such a gradient
    stalls: Array  # line searches that gave up
    stationary_start: Array

    @classmethod
    def blank(cls) -> Watch:
        return cls(xp.int32(0), xp.int32(0), xp.array(False))


@dataclass(frozen=True)
class Stopping:
    tolerance: Array
    max_steps: Array | int
    earlier_steps: Array | int = 0  # of climbs that this one continues
    tightening: Array | float = 1.0  # stop at this share of the tolerance
    wary: bool = False  # stall, rather than converge where rounding blurs the maximum

    @property
    def allowed(self) -> Array:
        """The distance to demand of a verdict: half of what the tolerance promises."""
        limits = precision(self.tolerance.dtype)
        return self.tolerance * (limits.promised / limits.tolerance / 2)

    def check(
        self, watch: Watch, move: Move, proposal: Proposal, finds_kinks: bool
    ) -> tuple[Watch, Array]:
        """The status after a move. Of the rules that apply, the last wins."""
        stationary = self._is_stationary(move, proposal)
        rounding = 64 * precision(self.tolerance.dtype).epsilon * move.metric.scale
        quiet = total(xp.abs(move.gradient)) <= rounding
        watch = Watch(
            idle=xp.where(quiet & ~move.first, watch.idle + 1, 0),
            stalls=watch.stalls + (move.stuck & ~(move.first | proposal.kick)),
            stationary_start=xp.where(
                move.first, stationary & (move.size < xp.inf), watch.stationary_start
            ),
        )
        converged = ~move.first & (stationary | (watch.idle > _PATIENCE) | quiet & move.stuck)
        if finds_kinks:
            # A verdict has overruled the gradient, which can vanish on a kink by symmetry.
            converged &= self.tightening == 1
        status: Any = RUNNING
        for applies, ending in (
            (self.earlier_steps + move.number >= self.max_steps, Status.MAX_STEPS),
            ((watch.stalls > _MOST_STALLS) | proposal.stalled, Status.STALLED),
            (converged, self._success(move, proposal)),
            (proposal.at_kink, AT_KINK),
            (move.geometry.collapsed(move.point), Status.COLLAPSED),
            (xp.isnan(move.value), Status.NOT_FINITE),
        ):
            status = xp.where(applies, ending, status)
        return watch, status.astype(xp.int32)

    def _is_stationary(self, move: Move, proposal: Proposal) -> Array:
        tolerance = self.tolerance * self.tightening
        by_model = move.metric.admits(move.gradient, tolerance / proposal.softness)
        if proposal.distance is None:
            return by_model
        return xp.where(move.first, by_model, proposal.distance <= tolerance)

    def _success(self, move: Move, proposal: Proposal) -> Any:
        if not self.wary:
            return Status.CONVERGED
        sharp = move.metric.resolves(move.gradient, 4 * self.allowed / proposal.softness)
        return xp.where(sharp | (proposal.softness < 100), Status.CONVERGED, Status.STALLED)
