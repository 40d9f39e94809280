"""The one optimisation loop: a climb from one start, one evaluation per trip."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxrot.geometry import Point
from jaxrot.geometry.algebra import generic, inner, squared
from jaxrot.precision import precision
from jaxrot.solvers.base import Move, Solver
from jaxrot.solvers.line_search import Bracket
from jaxrot.solvers.objective import Evaluation, Metric, Objective
from jaxrot.status import Status
from jaxrot.trees import choose, put

RUNNING = -1
_LONGEST_STEP = 0.6  # radians, for any one factor
# Gradients keep every symmetry of the start and so end on saddles; the first step is nudged.
_NUDGE = 0.01
_SETTLED = 0.02  # steps shorter than this leave the metric as it is
_PATIENCE = 50  # trips to spend with a gradient that is mere rounding


class History(NamedTuple):
    """One entry for the start and for each accepted step; NaN after the last."""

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


class State(NamedTuple):
    run: Run
    gradient: Array  # over `unit`, which keeps its products clear of underflow
    metric: Metric
    unit: Array
    direction: Array
    bracket: Bracket
    longest: Array  # the largest admissible multiple of `direction`
    slack: Array  # what the next step may lose
    memory: Any
    kick: Array
    idle: Array
    stalls: Array
    start_value: Array
    start_stationary: Array


@dataclass(frozen=True)
class Climb:
    """`begin`, `advance` while `running`, then `end`; back ends may interleave many climbs."""

    objective: Objective
    solver: Solver
    tolerance: Array | float
    max_steps: Array | int
    history_length: int = 0

    def __call__(self, start: Point) -> Run:
        return self.end(lax.while_loop(running, self.advance, self.begin(start)), start)

    def begin(self, start: Point) -> State:
        tangent = jnp.zeros_like(start.rotation)
        zero, count = jnp.zeros((), tangent.real.dtype), jnp.int32(0)
        blank = jnp.full(self.history_length, jnp.nan, zero.dtype)
        history = History(blank, blank, blank, blank) if self.history_length else None
        return State(
            run=Run(start, zero, zero, count + RUNNING, count - 1, count, history),
            gradient=tangent,
            metric=Metric(tangent.real, tangent.real),
            unit=zero,
            direction=tangent,
            bracket=Bracket.open(zero),
            longest=zero,
            slack=zero,
            memory=self.solver.init(tangent),
            kick=jnp.array(False),
            idle=count,
            stalls=count,
            start_value=zero,
            start_stationary=jnp.array(False),
        )

    def advance(self, state: State) -> State:
        """Evaluate the step on trial (none on the first trip), and accept or shorten it."""
        run, limits = state.run, precision(state.unit.dtype)
        first = run.steps < 0
        step = state.bracket.length * state.direction
        point = self.objective.geometry.retract(run.point, step)
        refresh = (run.steps < 1) | (
            state.bracket.length * _LONGEST_STEP > _SETTLED * state.longest
        )
        trial = self.objective.evaluate(point, state.metric, refresh)

        usable = (trial.size > limits.tiny) & (trial.size < jnp.inf)
        unit = jnp.where(first, jnp.where(usable, trial.size, 1), state.unit)
        gradient = trial.gradient / unit
        # A start on a singularity of the gradient can still be left by the nudge.
        gradient = jnp.where(first & ~usable, 0, gradient)
        gain = (trial.value - run.value) / unit
        blur = (limits.blur * run.scale + 16 * limits.epsilon * jnp.abs(run.value)) / unit
        slopes = inner(state.gradient, step), inner(gradient, step)
        accept, bracket = self.solver.line_search.judge(
            state.bracket, gain + state.slack, blur, slopes, state.longest
        )
        finite = jnp.isfinite(slopes[1]) & ~jnp.isnan(gain)
        accept |= first | state.kick & finite & (gain + state.slack >= 0)
        stuck = ~accept & bracket.exhausted
        failure = jnp.where(run.steps == 0, Status.NOT_FINITE, Status.STALLED)

        # Only a rejected trial keeps this status.
        status = jnp.where(stuck, failure, RUNNING).astype(jnp.int32)
        run = run._replace(evaluations=run.evaluations + 1, status=status)
        state = state._replace(run=run, unit=unit, bracket=bracket)
        trial = trial._replace(gradient=gradient)
        return lax.cond(
            accept | stuck & finite & (jnp.abs(gain) < _NUDGE * run.scale / unit),
            lambda: self._accept(state, point, trial, step, gain, stuck),
            lambda: state,
        )

    def end(self, state: State, start: Point) -> Run:
        """A stationary start comes back untouched if leaving it led to nothing better."""
        run = state.run
        margin = precision(run.value.dtype).blur * run.scale
        stay = state.start_stationary & (run.value <= state.start_value + margin)
        back = run._replace(point=start, value=state.start_value, status=jnp.int32(0))
        return choose(stay, back, run)

    def _accept(
        self, state: State, point: Point, trial: Evaluation, step: Array, gain: Array, stuck: Array
    ) -> State:
        objective, run, unit, gradient = self.objective, state.run, state.unit, trial.gradient
        limits, geometry = precision(unit.dtype), objective.geometry
        first, steepness = run.steps < 0, jnp.abs(gradient)

        # At a perfect fit all first derivatives vanish, so the first secant counts too.
        secant = jnp.sum(jnp.abs(gradient - state.gradient)) / jnp.sum(jnp.abs(step) + limits.tiny)
        scale = jnp.maximum(run.scale, jnp.where(trial.size < jnp.inf, trial.size, 0)) / unit
        scale = jnp.maximum(scale, jnp.where(run.steps == 0, secant, 0))
        reach = trial.metric.reach
        curvature = trial.metric.curvature / unit if objective.even else scale * reach**2
        curvature = jnp.fmax(curvature, 4 * steepness) + (limits.epsilon**1.5 * scale + limits.tiny)

        def gain_at(further: Array) -> Array:
            there = geometry.retract(point, geometry.tangent(further))
            return (objective.value(there) - trial.value) / unit

        move = Move(first, stuck, step, gain, state.gradient, gradient, curvature, scale, gain_at)
        memory, proposal = self.solver.propose(state.memory, move)
        direction = geometry.tangent(proposal.step + jnp.where(first, _NUDGE * generic(step), 0))
        squares = squared(direction)
        widest = jnp.sqrt(jnp.max(jnp.maximum(squares.sum(axis=0), squares.sum(axis=1))))
        longest = _LONGEST_STEP / (widest + limits.tiny)

        # The Newton step that remains, as a change in the loadings relative to the largest.
        excess = (steepness - trial.rounding / unit) * reach
        allowed = self.tolerance / proposal.softness * jnp.minimum(curvature, scale)
        stationary = jnp.sum(jnp.where(excess <= allowed, 0, jnp.ones_like(excess))) == 0
        quiet = jnp.sum(steepness) <= 64 * limits.epsilon * scale
        idle = jnp.where(quiet & ~first, state.idle + 1, 0)
        converged = stationary | (idle > _PATIENCE) | quiet & stuck | proposal.at_kink
        kick, stalls = first | proposal.kick, state.stalls + (stuck & ~jnp.asarray(proposal.kick))
        status = jnp.where(run.steps + 1 >= self.max_steps, Status.MAX_STEPS, RUNNING)
        status = jnp.where(stalls > 2, Status.STALLED, status)
        status = jnp.where(converged & ~first, Status.CONVERGED, status)
        status = jnp.where(geometry.collapsed(point), Status.COLLAPSED, status)
        status = jnp.where(jnp.isnan(trial.value), Status.NOT_FINITE, status)

        evaluations = run.evaluations + proposal.evaluations
        history = run.history
        if history is not None:
            norms = jnp.linalg.norm(gradient) * unit, jnp.linalg.norm(step)
            entry = History(trial.value, *norms, evaluations.astype(unit.dtype))
            history = put(history, run.steps + 1, entry)
        forgiven = self.solver.line_search.forgiveness * jnp.maximum(state.slack + gain, 0)
        return State(
            run=Run(
                point,
                trial.value,
                scale * unit,
                status.astype(jnp.int32),
                run.steps + 1,
                evaluations,
                history,
            ),
            gradient=gradient,
            metric=trial.metric,
            unit=unit,
            direction=direction,
            bracket=Bracket.open(jnp.minimum(longest, 1)),
            longest=longest,
            slack=jnp.where(kick, _NUDGE * scale, forgiven),
            memory=memory,
            kick=kick,
            idle=idle,
            stalls=stalls,
            start_value=jnp.where(first, trial.value, state.start_value),
            start_stationary=jnp.where(first, stationary, state.start_stationary),
        )


def running(state: State) -> Array:
    return state.run.status == RUNNING
