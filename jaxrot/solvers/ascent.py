"""From one start to a verdict: climb, examine where that ended, and climb again if need be."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Point
from jaxrot.precision import precision
from jaxrot.solvers import loop
from jaxrot.solvers.diagnostics import AT_KINK, JOINED, RUNNING, Run
from jaxrot.solvers.loop import Climb
from jaxrot.solvers.verdict import examine
from jaxrot.status import Status
from jaxrot.trees import choose

_MOST_VAIN_CLIMBS = 3


class Retries(NamedTuple):
    """What is carried from one climb to the next."""

    steps: Array
    value: Array
    tightening: Array
    climbs: Array
    vain: Array  # climbs that led no higher


class Course(NamedTuple):
    """An ascent under way."""

    state: loop.State
    retries: Retries | None  # None unless the ascent is examined


@dataclass(frozen=True)
class Ascent:
    """`begin`; `advance` while `running`, and `review`, until that leaves it at rest; `end`.

    Back ends may interleave many ascents, or pause one between any two calls.
    """

    climb: Climb
    examined: bool  # otherwise the climb's own estimate of its distance is trusted
    most_climbs: int
    best: Run | None = None  # from other starts; a run that cannot beat it needs less proof

    def begin(self, start: Point) -> Course:
        state, count = self.climb.begin(start), xp.int32(0)
        one = xp.ones_like(state.position.unit)
        retries = Retries(count, -xp.inf * one, one, count, count)
        return Course(state, retries if self.examined else None)

    def advance(self, course: Course) -> Course:
        return course._replace(state=self._climb(course).advance(course.state))

    def proceed(self, course: Course, start: Point, fuel: Array) -> Course:
        """Go on until the end, or until `fuel` evaluations have been made in all."""

        def fuelled(course: Course) -> Array:
            return running(course) & (course.state.log.evaluations < fuel)

        def one_climb(course: Course) -> Course:
            course = ops.while_loop(fuelled, self.advance, course)
            return self.review(course, start, ~running(course))

        return ops.while_loop(fuelled, one_climb, course) if self.examined else one_climb(course)

    def review(self, course: Course, start: Point, due: Array) -> Course:
        """Judge a climb that has just stopped."""
        retries, limits = course.retries, precision(course.state.position.unit.dtype)
        run = choose(due, self._climb(course).end(course.state, start), course.state.run)
        if (peak := self._peak) is not None:
            there = run._replace(point=peak.point, value=peak.value, status=peak.status)
            run = choose(run.status == JOINED, there, run)
        at_kink = run.status == AT_KINK
        run = run._replace(status=xp.where(at_kink, Status.CONVERGED, run.status))
        if retries is None:
            return Course(course.state.at(run), None)

        due &= (run.status == Status.CONVERGED) | (run.status == Status.STALLED)
        if (best := self.best) is not None:
            tied = (run.value <= self._bar) & (
                run.value >= best.value - best.margin(limits.distinct)
            )
            tied &= due & (run.status == Status.CONVERGED)
            run, due = run._replace(scale=xp.where(tied, best.scale, run.scale)), due & ~tied
        verdict = examine(self.climb.objective, run.point, self.climb.stopping.allowed, due)
        # Newton steps can lead down to a lesser maximum, and mean nothing at a kink.
        scale = xp.where(verdict.scale > 0, verdict.scale, run.scale)
        judged = run._replace(scale=scale, evaluations=run.evaluations + verdict.evaluations)
        confirmed = verdict.confirmed & (
            verdict.value >= run.value - judged.margin(limits.distinct)
        )
        # A narrow valley can pass for a kink, unless those steps lead clearly higher.
        risen = verdict.value > run.value + judged.margin(limits.distinct)
        at_kink &= ~(due & risen)
        if limits.single and self.climb.objective.rational:  # what seems a kink is rounding
            at_kink &= ~due
        judged = choose(
            confirmed | risen, judged._replace(point=verdict.point, value=verdict.value), judged
        )
        converged = confirmed | at_kink & ~verdict.blurred
        status = xp.where(converged, Status.CONVERGED, Status.STALLED).astype(xp.int32)
        run = choose(due, judged._replace(status=status), run)

        higher = run.value > retries.value + run.margin(limits.distinct)
        further = Retries(
            steps=retries.steps + run.steps,
            value=xp.maximum(retries.value, run.value),
            tightening=xp.maximum(retries.tightening / 100, limits.epsilon),
            climbs=retries.climbs + 1,
            vain=retries.vain + ~higher,
        )
        again = (
            due & ~converged & ~verdict.blurred & (further.steps < self.climb.stopping.max_steps)
        )
        again &= (further.climbs < self.most_climbs) & (further.vain < _MOST_VAIN_CLIMBS)
        fresh = self.climb.begin(run.point)
        fresh = fresh._replace(
            log=fresh.log._replace(evaluations=run.evaluations, history=run.history)
        )
        return choose(again, Course(fresh, further), Course(course.state.at(run), retries))

    def end(self, course: Course) -> Run:
        run, goal = course.state.run, self.climb.objective
        if goal.geometry.groups > 1:
            astray = goal.geometry.unmatched(goal.loadings(run.point))
            astray &= run.status == Status.CONVERGED
            run = run._replace(status=xp.where(astray, Status.UNMATCHED.value, run.status))
        return run._replace(steps=run.steps + self._climb(course).stopping.earlier_steps)

    @property
    def _bar(self) -> Array | float:
        if (best := self.best) is None:
            return -xp.inf
        higher = best.value + best.margin(precision(best.value.dtype).better)
        return xp.where(best.status == Status.CONVERGED, higher, -xp.inf)

    @property
    def _peak(self) -> Run | None:
        """At kinks maxima lie close together, and a mask ties the columns to their places."""
        smooth = self.climb.objective.geometry.modelled and not self.climb.solver.finds_kinks
        return self.best if smooth else None

    def _climb(self, course: Course) -> Climb:
        climb, retries = replace(self.climb, bar=self._bar, peak=self._peak), course.retries
        if retries is None:
            return climb
        stopping = replace(
            climb.stopping, earlier_steps=retries.steps, tightening=retries.tightening
        )
        return replace(climb, stopping=stopping)


def running(course: Course) -> Array:
    return course.state.log.status == RUNNING
