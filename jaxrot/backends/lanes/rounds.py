"""The searches of a batch in rounds, each of which makes the same number of starts a matrix."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrot import tuning
from jaxrot.backends.base import Backend
from jaxrot.backends.batch import Job
from jaxrot.backends.demand import climbs_that_fit
from jaxrot.backends.lanes.algebra import LaneAlgebra
from jaxrot.backends.lanes.window import Round, Window, most_lanes, window_shape
from jaxrot.search import climbing
from jaxrot.search.finish import finish
from jaxrot.search.plan import Item, Outcome, Plan, Shared
from jaxrot.search.problem import prepare_all
from jaxrot.search.starts import FEWEST_STARTS
from jaxrot.search.tally import Tally, record_all
from jaxrot.trees import choose, choose_each, unmerged


@dataclass(frozen=True)
class Lanes(Backend):
    """It makes `width` starts a round; the result is that of starts made in turn."""

    width: int = 1

    @property
    def climbs(self) -> int:
        return self.width

    def sized(self, job: Job, device: Any) -> Self:
        wanted = min(int(job.shared.limits.fewest_starts), FEWEST_STARTS)
        return replace(self, width=min(wanted, climbs_that_fit(job, device), most_lanes(job.plan)))

    def abreast(self, plan: Plan, count: int) -> int:
        return math.prod(window_shape(plan, count, self.width))

    def solve(self, plan: Plan, shared: Shared, items: Item, wanted: Array) -> Outcome:
        window = self._window(plan, shared, items, wanted)
        return _end(window, _proceed(window, _begin(window), climbing.ENDLESS))

    def resume(
        self, plan: Plan, shared: Shared, items: Item, memory: Any, fuel: Array
    ) -> tuple[Outcome, Any, Array]:
        window = self._window(plan, shared, items)
        tallies = choose_each(memory.tallies.n_starts == 0, _begin(window).tallies, memory.tallies)
        state = _proceed(window, memory._replace(tallies=tallies), fuel)
        return _end(window, state), state, state.tallies.unfinished

    def memory(self, plan: Plan, shared: Shared, items: Item) -> _State:
        return _begin(self._window(plan, shared, items))

    def _window(self, plan: Plan, shared: Shared, items: Item, wanted: Any = True) -> Window:
        fused = items.matrix.shape[-1] <= tuning.MOST_FUSED_LANE_COLUMNS
        plan = plan.using(LaneAlgebra(fused=fused))
        problems = prepare_all(plan, shared, items)
        return Window(plan, shared, problems._replace(valid=problems.valid & wanted), self.width)


class _State(NamedTuple):
    tallies: Tally
    round: Round


def _begin(window: Window) -> _State:
    tallies = jax.vmap(partial(climbing.blank_tally, window.plan, window.shared))(window.problems)
    return _State(tallies, window.blank())


def _proceed(window: Window, state: _State, fuel: Array) -> _State:
    """Go on until the end, or for `fuel` trips."""

    def one_round(state: _State, fuel: Array) -> tuple[_State, Array]:
        tallies = state.tallies
        now, fuel = window.proceed(state.round, tallies.n_starts, tallies.unfinished, fuel)
        runs = unmerged(now.runs, (len(tallies.n_starts), window.width))
        recorded = jax.vmap(partial(record_all, window.plan, window.shared))(tallies, runs)
        return state._replace(tallies=choose(now.under_way[0], tallies, recorded), round=now), fuel

    return lax.while_loop(
        lambda now: now[0].tallies.unfinished.any() & (now[1] > 0),
        lambda now: one_round(*now),
        (state, jnp.asarray(fuel)),
    )[0]


def _end(window: Window, state: _State) -> Outcome:
    return jax.vmap(partial(finish, window.plan, window.shared))(window.problems, state.tallies)
