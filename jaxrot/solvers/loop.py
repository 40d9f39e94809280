"""The one optimisation loop: a climb from one start, one evaluation a trip.

The solver proposes, its line search judges, and `Stopping` ends the climb.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Point
from jaxrot.geometry.algebra import generic, inner, squared
from jaxrot.precision import precision
from jaxrot.solvers.base import Move, Proposal, Solver
from jaxrot.solvers.basins import has_joined
from jaxrot.solvers.diagnostics import AT_KINK, JOINED, RUNNING, Log, Run
from jaxrot.solvers.diagnostics import History as History  # pickles look for it here
from jaxrot.solvers.hessian import hessian_at
from jaxrot.solvers.line_search import Leg, Trial
from jaxrot.solvers.metric import Metric, measure, next_scale
from jaxrot.solvers.objective import Evaluation, Objective
from jaxrot.solvers.stopping import Stopping, Watch
from jaxrot.status import Status
from jaxrot.trees import choose

# Gradients keep every symmetry of the start and so end on saddles; the first step is nudged.
_NUDGE = 0.01


class Position(NamedTuple):
    """Where the climb stands."""

    point: Point
    value: Array
    scale: Array  # what counts as a large change in value
    unit: Array  # derivatives are divided by it, which keeps their products in range
    gradient: Array
    steepness: Array  # the metric's scale
    metric: Metric | None  # unless each step measures it anew


class State(NamedTuple):
    position: Position
    leg: Leg
    memory: Any  # the solver's
    watch: Watch
    start_value: Array
    log: Log

    @property
    def run(self) -> Run:
        """The climb so far."""
        return Run(self.position.point, self.position.value, self.position.scale, *self.log)

    def at(self, run: Run) -> State:
        """With a verdict's corrections."""
        position = self.position._replace(point=run.point, value=run.value, scale=run.scale)
        log = Log(run.status, run.steps, run.evaluations, run.history)
        return self._replace(position=position, log=log)


class _Step(NamedTuple):
    """One that has been tried. The gradient and the gain are in multiples of the unit."""

    tangent: Array
    turn: Array  # of the factor that it turns most
    end: Evaluation
    unit: Array
    gradient: Array
    gain: Array


@dataclass(frozen=True)
class Climb:
    """`begin`, `advance` while the status is `RUNNING`, then `end`."""

    objective: Objective
    solver: Solver
    stopping: Stopping
    history_length: int = 0
    bar: Array | float = -xp.inf  # the value to beat
    peak: Run | None = None  # a maximum that the climb need not reach a second time
    nudged: bool = True  # false if the start is beside a maximum already

    def begin(self, start: Point) -> State:
        """With a step of zero on trial, so that the first trip evaluates the start."""
        tangent = xp.zeros_like(start.rotation)
        zero = xp.zeros((), tangent.real.dtype)
        metric = (
            None if self.objective.geometry.algebra.in_step else Metric.blank(self.objective, start)
        )
        return State(
            position=Position(start, zero, zero, zero, tangent, zero, metric),
            leg=Leg.along(tangent, zero, xp.array(False)),
            memory=self.solver.begin(self.objective.geometry, tangent),
            watch=Watch.blank(),
            start_value=zero,
            log=Log.blank(self.history_length, zero.dtype),
        )

    def advance(self, state: State) -> State:
        """Try a step. Move there, or stay and try another."""
        leg, step, trial = self._try(state)
        taken, stuck, leg = self._judge(state, leg, step, trial)
        # Only a climb that cannot move keeps this status.
        at_start = self.stopping.earlier_steps + state.log.steps == 0
        failure = xp.where(at_start, Status.NOT_FINITE, Status.STALLED)
        status = xp.where(stuck, failure, RUNNING).astype(xp.int32)
        log = state.log._replace(status=status, evaluations=state.log.evaluations + 1)
        state = state._replace(log=log)
        return ops.cond(
            taken, lambda: self._move(state, step, stuck), lambda: state._replace(leg=leg)
        )

    def end(self, state: State, start: Point) -> Run:
        """A stationary start comes back untouched if leaving it led to nothing better."""
        run, unit = state.run, state.position.unit
        point, value = self.solver.kink(state.memory, run.point, run.value / unit)
        if point is not run.point:
            run = choose(run.status == AT_KINK, run._replace(point=point, value=value * unit), run)
        stay = run.value <= state.start_value + precision(unit.dtype).blur * run.scale
        stay &= state.watch.stationary_start & (run.status != Status.MAX_STEPS)
        stay &= self.stopping.earlier_steps == 0
        back = run._replace(point=start, value=state.start_value, status=xp.minimum(run.status, 0))
        return choose(stay, back, run)

    def _try(self, state: State) -> tuple[Leg, _Step, Trial]:
        here, leg, geometry = state.position, state.leg, self.objective.geometry
        limits, first = precision(here.unit.dtype), state.log.steps < 0
        width = geometry.width(squared(leg.direction) + limits.tiny**0.5)
        longest = self.solver.longest_step / width
        leg = leg._replace(length=xp.minimum(leg.length, longest), trials=leg.trials + 1)
        tangent = leg.length * leg.direction
        end = self.objective.evaluate(geometry.retract(here.point, tangent))

        # A start on a singularity of the gradient can still be left by the nudge.
        singular = first & ~((end.size > limits.tiny) & (end.size < xp.inf))
        unit = xp.where(first, xp.where(singular, 1, end.size), here.unit)
        per_unit = 1 / unit
        gradient = xp.where(singular, 0, end.gradient * per_unit)
        gain, blur = (end.value - here.value) * per_unit, state.run.margin(limits.blur) * per_unit
        slopes = inner(here.gradient, tangent), inner(gradient, tangent)
        step = _Step(tangent, leg.length * width, end, unit, gradient, gain)
        return leg, step, Trial(gain + leg.slack, blur, *slopes, longest)

    def _judge(self, state: State, leg: Leg, step: _Step, trial: Trial) -> tuple[Array, Array, Leg]:
        """Whether the step is taken, whether the line search has given up, and its next leg."""
        accepted, further = self.solver.line_search.judge(leg, trial)
        finite = xp.isfinite(trial.after) & ~xp.isnan(step.gain)
        accepted |= (state.log.steps < 0) | leg.kick & finite & (trial.gain >= 0)
        stuck = ~accepted & leg.exhausted
        harmless = finite & (step.gain > -_NUDGE * state.position.steepness)
        return accepted | stuck & harmless, stuck, further

    def _move(self, state: State, step: _Step, stuck: Array) -> State:
        end, metric = step.end, self._metric(state, step)
        move = self._describe(state, step, metric, stuck)
        memory, proposal = self.solver.propose(state.memory, move)
        watch, status = self.stopping.check(state.watch, move, proposal, self.solver.finds_kinks)
        if self.peak is not None:
            joined = has_joined(self.objective, move, proposal.step, step.unit, self.peak)
            status = xp.where(joined & (status == RUNNING), JOINED, status)
        log = Log(
            status, move.number, state.log.evaluations + proposal.evaluations, state.log.history
        )
        number = self.stopping.earlier_steps + move.number
        scale, kept = metric.scale * step.unit, state.position.metric and metric
        return State(
            Position(end.point, end.value, scale, step.unit, step.gradient, metric.scale, kept),
            self._next_leg(state.leg, move, proposal),
            memory,
            watch,
            xp.where(move.first, end.value, state.start_value),
            log.noted(number, end.value, step.gradient, step.unit, step.tangent),
        )

    def _metric(self, state: State, step: _Step) -> Metric:
        """Measuring costs a third product, so it stops once the steps are short."""
        old, steps = state.position, state.log.steps

        def measured() -> Metric:
            size = xp.where(step.end.size < xp.inf, step.end.size / step.unit, 0)
            change = step.gradient - old.gradient
            scale = next_scale(old.steepness, size, step.tangent, step.gain, change, steps == 0)
            return measure(self.objective, step.end, step.gradient, step.unit, scale)

        if old.metric is None:
            return measured()
        outdated = (steps < 1) | (step.turn > old.metric.valid_for)
        return ops.cond(outdated, measured, lambda: old.metric)

    def _describe(self, state: State, step: _Step, metric: Metric, stuck: Array) -> Move:
        objective, geometry, end = self.objective, self.objective.geometry, step.end

        def gain_at(further: Array) -> Array:
            there = geometry.retract(end.point, geometry.tangent(further))
            return (objective.value(there) - end.value) / step.unit

        return Move(
            number=state.log.steps + 1,
            stuck=stuck,
            step=step.tangent,
            gain=step.gain,
            previous_gradient=state.position.gradient,
            gradient=step.gradient,
            metric=metric,
            geometry=geometry,
            point=end.point,
            loadings=end.loadings,
            moment=end.moment,
            value=end.value / step.unit,
            size=end.size / step.unit,
            allowed=self.stopping.allowed,
            outdone=end.value <= self.bar,
            gain_at=gain_at,
            hessian=partial(hessian_at, objective, end, step.unit),
            displacement=partial(objective.displacement, end),
            separation=partial(objective.separation, end),
        )

    def _next_leg(self, last: Leg, move: Move, proposal: Proposal) -> Leg:
        nudge = xp.where(move.first & self.nudged, _NUDGE * generic(move.step), 0)
        slack = xp.where(proposal.kick, xp.inf, self.solver.line_search.slack(last, move.gain))
        slack = xp.where(move.first, _NUDGE * move.metric.scale, slack)
        direction = move.geometry.tangent(proposal.step + nudge)
        return Leg.along(direction, slack, move.first | proposal.kick)
