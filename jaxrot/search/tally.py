"""Record the runs of one matrix, and decide whether another start is needed."""

from typing import NamedTuple

from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Point
from jaxrot.precision import precision
from jaxrot.search.plan import Plan, Shared
from jaxrot.solvers.diagnostics import RUNNING, Run
from jaxrot.status import Status
from jaxrot.trees import choose, put


class Tally(NamedTuple):
    """The best run so far, and a table of the distinct optima in the order they were found."""

    best: Run
    from_first: Array  # the best run began at the matrix's own start
    values: Array
    hits: Array
    points: Point | None
    n_optima: Array
    n_starts: Array
    evaluations: Array
    unfinished: Array


def record(plan: Plan, shared: Shared, tally: Tally, run: Run) -> Tally:
    limits, abandoned = shared.limits, run.status == RUNNING
    if plan.fallback:
        impatient = (run.status == Status.MAX_STEPS) & (run.steps < limits.steps)
        run = run._replace(status=xp.where(impatient, Status.STALLED, run.status))
        abandoned |= run.status == Status.STALLED
    converged = run.status == Status.CONVERGED
    known = matches(tally, run)
    places = xp.arange(len(known), dtype=xp.int32)
    place = xp.min(xp.where(known, places, tally.n_optima))
    new = converged & (place == tally.n_optima)
    hits = tally.hits + (converged & (places == place))
    n_optima, n_starts = tally.n_optima + new, tally.n_starts + 1
    wins = (tally.n_starts == 0) | abandoned | _beats(run, tally.best)
    best = choose(wins, run, tally.best)

    # Boender and Rinnooy Kan (1987): stop when the expected number of optima, w (n - 1) /
    # (n - w - 2), exceeds the number w seen in n climbs by less than a half.
    n, w = xp.sum(hits, dtype=xp.int32), n_optima
    more_expected = (w > 0) & (n <= 2 * w * w + 3 * w + 2)
    unfinished = (n_starts < limits.fewest_starts) | more_expected & (n_starts < limits.most_starts)
    return Tally(
        best=best,
        from_first=(tally.n_starts == 0) | tally.from_first & ~wins,
        values=xp.where(new & (places == place), run.value, tally.values),
        hits=hits,
        # The first free place is overwritten until a new optimum claims it.
        points=tally.points and put(tally.points, tally.n_optima, run.point),
        n_optima=n_optima,
        n_starts=n_starts,
        evaluations=tally.evaluations + run.evaluations,
        unfinished=unfinished & ~abandoned & (best.status != Status.NOT_FINITE),
    )


def matches(tally: Tally, run: Run) -> Array:
    """Which of the recorded optima have the value of this run."""
    return xp.abs(tally.values - run.value) <= run.margin(precision(run.value.dtype).distinct)


def _beats(run: Run, best: Run) -> Array:
    """Ties go to a converged run, then to the earlier one.

    An unfinished run that is clearly higher wins, since the other is then not the maximum.
    Collapsed and unmatched runs lose to all others: their values mean nothing.
    """
    limits = precision(run.value.dtype)
    lead = (best.status == Status.CONVERGED).astype(run.value.dtype) - (
        run.status == Status.CONVERGED
    ).astype(run.value.dtype)
    needed = best.margin(limits.better + lead * 2 * limits.distinct)
    rank, best_rank = _rank(run), _rank(best)
    return (rank < best_rank) | (rank == best_rank) & (run.value > best.value + needed)


def _rank(run: Run) -> Array:
    status = xp.where(run.status == Status.UNMATCHED, Status.COLLAPSED, run.status)
    return xp.maximum(status, Status.STALLED)


def record_all(plan: Plan, shared: Shared, tally: Tally, runs: Run) -> Tally:
    """Record runs made side by side as if made in turn, ignoring those past the stop."""

    def one(tally: Tally, run: Run) -> tuple[Tally, None]:
        return choose(tally.unfinished, record(plan, shared, tally, run), tally), None

    return ops.scan(one, tally, runs)[0]
