"""The one optimisation loop: a climb from one start, one evaluation per trip."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxrot.geometry import Point
from jaxrot.geometry.algebra import generic, inner, squared, total
from jaxrot.precision import precision
from jaxrot.solvers.base import Move, Solver
from jaxrot.solvers.hessian import hessian_at
from jaxrot.solvers.line_search import Bracket
from jaxrot.solvers.metric import Metric, measure
from jaxrot.solvers.objective import Evaluation, Objective
from jaxrot.status import Status
from jaxrot.trees import choose, put

RUNNING = -1
AT_KINK = -2  # converged, by the rule's own test
_LONGEST_STEP = 0.6  # radians, for any one factor
# Gradients keep every symmetry of the start and so end on saddles; the first step is nudged.
_NUDGE = 0.01
_PATIENCE = 50  # steps to spend with a gradient that is mere rounding


class History(NamedTuple):
    """One entry for the start and one for each step; NaN after the last."""

    value: Array
    gradient_norm: Array
    step: Array
    evaluations: Array


class Run(NamedTuple):
    """How a climb ended."""

    point: Point
    value: Array
    scale: Array  # what counts as a large change in value
    status: Array
    steps: Array
    evaluations: Array
    history: History | None

    def margin(self, share: float | Array) -> Array:
        """A share of the scale, beyond the rounding of the value."""
        return share * self.scale + 16 * precision(self.value.dtype).epsilon * jnp.abs(self.value)


class Leg(NamedTuple):
    """The line search under way."""

    direction: Array
    bracket: Bracket
    slack: Array  # what the step may lose
    kick: Array  # the step need not go uphill


class State(NamedTuple):
    run: Run
    unit: Array  # derivatives are divided by it, which keeps their products in range
    gradient: Array
    metric: Metric
    leg: Leg
    memory: Any
    idle: Array
    stalls: Array
    start_value: Array  # NaN unless the start is stationary


@dataclass(frozen=True)
class Climb:
    """`begin`, `advance` while the status is `RUNNING`, then `end`."""

    objective: Objective
    solver: Solver
    tolerance: Array
    max_steps: Array | int
    history_length: int = 0
    earlier_steps: Array | int = 0  # of climbs that this one continues
    tightening: Array | float = 1.0  # stop at this share of the tolerance
    bar: Array | float = -jnp.inf  # the value to beat
    wary: bool = False  # stall, rather than converge where rounding blurs the maximum

    @property
    def allowed(self) -> Array:
        """The distance to demand of a verdict: half of what the tolerance promises."""
        limits = precision(self.objective.matrix.dtype)
        return self.tolerance * (limits.promised / limits.tolerance / 2)

    def begin(self, start: Point) -> State:
        tangent = jnp.zeros_like(start.rotation)
        real, zero, count = tangent.real, jnp.zeros((), tangent.real.dtype), jnp.int32(0)
        blank = jnp.full(self.history_length, jnp.nan, zero.dtype)
        history = History(blank, blank, blank, blank) if self.history_length else None
        coupled = (
            self.objective.even and self.objective.geometry.curvature(start, real)[1] is not None
        )
        return State(
            run=Run(start, zero, zero, count + RUNNING, count - 1, count, history),
            unit=zero,
            gradient=tangent,
            metric=Metric(zero, real, real, real if coupled else None, real, real, zero),
            leg=Leg(tangent, Bracket.open(zero), zero, jnp.array(False)),
            memory=self.solver.init(tangent),
            idle=count,
            stalls=count,
            start_value=zero,
        )

    def advance(self, state: State) -> State:
        """Evaluate the step on trial (none on the first trip), and accept it or try another."""
        run, leg, limits = state.run, state.leg, precision(state.unit.dtype)
        width = self.objective.geometry.width(squared(leg.direction) + limits.tiny**0.5)
        longest = _LONGEST_STEP / width
        length = jnp.minimum(leg.bracket.length, longest)
        first, step = run.steps < 0, length * leg.direction
        trial = self.objective.evaluate(self.objective.geometry.retract(run.point, step))

        # A start on a singularity of the gradient can still be left by the nudge.
        singular = first & ~((trial.size > limits.tiny) & (trial.size < jnp.inf))
        unit = jnp.where(first, jnp.where(singular, 1, trial.size), state.unit)
        per_unit = 1 / unit
        gradient = jnp.where(singular, 0, trial.gradient * per_unit)
        gain = (trial.value - run.value) * per_unit
        blur = run.margin(limits.blur) * per_unit
        slopes = inner(state.gradient, step), inner(gradient, step)
        accept, bracket = self.solver.line_search.judge(
            leg.bracket._replace(length=length), gain + leg.slack, blur, slopes, longest
        )
        finite = jnp.isfinite(slopes[1]) & ~jnp.isnan(gain)
        accept |= first | leg.kick & finite & (gain + leg.slack >= 0)
        stuck = ~accept & bracket.exhausted

        # Only a rejected trial keeps this status.
        failure = jnp.where(run.steps == 0, Status.NOT_FINITE, Status.STALLED)
        status = jnp.where(stuck, failure, RUNNING).astype(jnp.int32)
        run = run._replace(evaluations=run.evaluations + 1, status=status)
        state = state._replace(run=run, unit=unit)
        outdated = (run.steps < 1) | (length * width > state.metric.valid_for)
        return lax.cond(
            accept | stuck & finite & (gain > -_NUDGE * state.metric.scale),
            lambda: self._accept(state, trial, gradient, step, gain, stuck, outdated),
            lambda: state._replace(leg=leg._replace(bracket=bracket)),
        )

    def end(self, state: State, start: Point) -> Run:
        """A stationary start comes back untouched if leaving it led to nothing better."""
        run = state.run
        point, value = self.solver.kink(state.memory, run.point, run.value / state.unit)
        if point is not run.point:
            kink = run._replace(point=point, value=value * state.unit)
            run = choose(run.status == AT_KINK, kink, run)
        stay = run.value <= state.start_value + precision(run.value.dtype).blur * run.scale
        stay &= (run.status != Status.MAX_STEPS) & (self.earlier_steps == 0)
        back = run._replace(point=start, value=state.start_value, status=jnp.minimum(run.status, 0))
        return choose(stay, back, run)

    def _accept(
        self,
        state: State,
        here: Evaluation,
        gradient: Array,
        step: Array,
        gain: Array,
        stuck: Array,
        outdated: Array,
    ) -> State:
        geometry, run, unit = self.objective.geometry, state.run, state.unit
        limits, first = precision(unit.dtype), run.steps < 0
        # Measuring costs a third product, so it stops once the steps are short.
        metric = lax.cond(
            outdated, lambda: self._metric(state, here, gradient, step, gain), lambda: state.metric
        )

        def gain_at(further: Array) -> Array:
            there = geometry.retract(here.point, geometry.tangent(further))
            return (self.objective.value(there) - here.value) / unit

        move = Move(
            number=run.steps + 1,
            stuck=stuck,
            step=step,
            gain=gain,
            previous_gradient=state.gradient,
            gradient=gradient,
            metric=metric,
            geometry=geometry,
            point=here.point,
            value=here.value / unit,
            size=here.size / unit,
            allowed=self.allowed,
            outdone=here.value <= self.bar,
            gain_at=gain_at,
            hessian=partial(hessian_at, self.objective, here, unit),
            displacement=partial(self.objective.displacement, here),
            separation=partial(self.objective.separation, here),
        )
        memory, proposal = self.solver.propose(state.memory, move)
        direction = geometry.tangent(proposal.step + jnp.where(first, _NUDGE * generic(step), 0))
        kick = first | proposal.kick
        forgiven = self.solver.line_search.forgiveness * jnp.maximum(
            jnp.where(state.leg.slack < jnp.inf, state.leg.slack, 0) + gain, 0
        )
        slack = jnp.where(first, _NUDGE * metric.scale, jnp.where(kick, jnp.inf, forgiven))
        leg = Leg(direction, Bracket.open(jnp.ones_like(unit)), slack, kick)

        tolerance = self.tolerance * self.tightening
        stationary = metric.admits(gradient, tolerance / proposal.softness)
        if proposal.distance is not None:
            stationary = jnp.where(first, stationary, proposal.distance <= tolerance)
        quiet = total(jnp.abs(gradient)) <= 64 * limits.epsilon * metric.scale
        idle = jnp.where(quiet & ~first, state.idle + 1, 0)
        stalls = state.stalls + (stuck & ~kick)
        converged = stationary | (idle > _PATIENCE) | quiet & stuck
        if self.solver.finds_kinks:
            # A verdict has overruled the gradient, which can vanish on a kink by symmetry.
            converged &= self.tightening == 1
        number = self.earlier_steps + run.steps + 1
        status = jnp.where(number >= self.max_steps, Status.MAX_STEPS, RUNNING)
        status = jnp.where((stalls > 2) | proposal.stalled, Status.STALLED, status)
        ending: Any = Status.CONVERGED
        if self.wary:
            sharp = metric.resolves(gradient, 4 * self.allowed / proposal.softness)
            ending = jnp.where(sharp | (proposal.softness < 100), ending, Status.STALLED)
        status = jnp.where(converged & ~first, ending, status)
        status = jnp.where(proposal.at_kink, AT_KINK, status)
        status = jnp.where(geometry.collapsed(here.point), Status.COLLAPSED, status)
        status = jnp.where(jnp.isnan(here.value), Status.NOT_FINITE, status).astype(jnp.int32)

        steps, evaluations, history = run.steps + 1, run.evaluations + proposal.evaluations, None
        if run.history is not None:
            norms = jnp.linalg.norm(gradient) * unit, jnp.linalg.norm(step)
            history = put(
                run.history, number, History(here.value, *norms, evaluations.astype(unit.dtype))
            )
        run = Run(here.point, here.value, metric.scale * unit, status, steps, evaluations, history)
        start_value = jnp.where(
            first,
            jnp.where(stationary & (here.size < jnp.inf), here.value, jnp.nan),
            state.start_value,
        )
        return State(run, unit, gradient, metric, leg, memory, idle, stalls, start_value)

    def _metric(
        self, state: State, here: Evaluation, gradient: Array, step: Array, gain: Array
    ) -> Metric:
        size = jnp.where(here.size < jnp.inf, here.size / state.unit, 0)
        # At a perfect fit all first derivatives vanish, so the first secant counts too.
        change, length = total(jnp.abs(gradient - state.gradient)), total(jnp.abs(step))
        secant = change / length
        # The scale falls again as the climb leaves a steep region behind. A step along a flat
        # ridge, which gains next to nothing, does not show that.
        telling = gain * len(step) > 0.01 * change * length
        kept = jnp.fmin(state.metric.scale, jnp.where(telling, 30 * secant, jnp.inf))
        scale = jnp.fmax(size, jnp.where(state.run.steps == 0, jnp.fmax(secant, kept), kept))
        return measure(self.objective, here, gradient, state.unit, scale)
