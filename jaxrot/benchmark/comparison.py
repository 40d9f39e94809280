"""Compare solvers on the same matrices, from the same starts, to the same accuracy."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxrot.annotations import TableLike
from jaxrot.backends import Loops
from jaxrot.backends.batch import Job
from jaxrot.backends.placement import host
from jaxrot.benchmark.entrants import DEFAULT_SOLVERS, entrants
from jaxrot.benchmark.race import Finish, Race
from jaxrot.benchmark.simulation import simulate_loadings
from jaxrot.benchmark.tables import Compared, circumstances, finite_stack, quartiles
from jaxrot.labels import Labels, labels_of
from jaxrot.labels.view import unpacked
from jaxrot.precision import precision
from jaxrot.rotation import arguments, arrays, per_matrix
from jaxrot.rotation.criterion import choose_criterion
from jaxrot.rotation.front import quietly, rotate
from jaxrot.rotation.job import Request, build_job
from jaxrot.rotation.options import Role, completed, require_known, with_roles
from jaxrot.rotation.policy import Unexamined
from jaxrot.rotation.result import Method
from jaxrot.runtime import memory, threads
from jaxrot.runtime.progress import progress_bar
from jaxrot.runtime.settings import own_settings
from jaxrot.search.starts import FEWEST_STARTS, random_starts
from jaxrot.solvers import Solver, UnsuitedError
from jaxrot.solvers.diagnostics import History
from jaxrot.status import RotationWarning
from jaxrot.trees import is_key

_CURVES = 12  # runs whose history is kept
_MOST_STEPS = 10_000
_STAGES = 4  # for each solver: compiling, and three passes


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Compared):
    """How each solver fared. A run is solved once it is within `tol` of a maximum.

    Attributes:
        table: One row for each solver. `converged` is the share of the runs that were solved, and
            `best` of those solved at the best maximum known for their matrix. Counts and `seconds`
            are medians, in which a run that was not solved is infinite; the quartiles end in
            `_lower` and `_upper`. `evaluations` are the sum of `gradients` (each with its value),
            of `values` alone and of Hessian `products`. `error` is the largest distance of a solved
            run. `seconds_per_run` is the mean of all, warm and on one core.
        runs: One row for each solver, matrix and start. A run's `seconds` are its share, by
            evaluations, of its solver's measured time.
        histories: For each solver, the `History` of the twelve runs in `settings["curves"]`;
            after 64 steps, thinned.
        distances: Likewise, their distances from their maxima.
        settings: What was compared, with the seed and the versions.
    """

    table: pd.DataFrame
    runs: pd.DataFrame
    histories: dict[str, History]
    distances: dict[str, np.ndarray] | None = field(default=None, kw_only=True)
    settings: dict[str, Any] | None = field(default=None, kw_only=True)

    def blocks(self) -> Iterator[Any]:
        if settings := self.settings:
            yield f"{settings['geometry'].capitalize()} rotation by {settings['criterion']}"
            yield (
                f"{len(self.runs) // len(self.table)} runs, each to within {settings['tol']:g} "
                f"of a maximum or for {settings['max_steps']} steps; medians [quartiles]"
            )
        idle = [
            name
            for name in ("values", "products")
            if name in self.table and not self.table[name].any()
        ]
        idle += ["gradients"] * (len(idle) == 2) + ["seconds_per_run"] * bool(settings)
        yield self.shown().drop(columns=idle)


def compare_solvers(
    loadings: TableLike | None = None,
    criterion: str | Callable[..., Any] = "varimax",
    *,
    solvers: Iterable[str] | Mapping[str, Any] = DEFAULT_SOLVERS,
    n_starts: int | None = None,
    seed: int = 0,
    tol: float | None = None,
    max_steps: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Comparison:
    """Run each solver from each start of each matrix, until it is within `tol` of a maximum.

    That maximum is where the solver was bound in an earlier pass, polished by the default solver.

    Args:
        loadings: One matrix or a stack. Default: 100 simulated matrices of 25 x 5.
        criterion: As for `rotate`.
        solvers: Names, `"all"` for those that can take the criterion, or a mapping from labels to
            anything that `rotate` takes as a solver. Beside `rotate`'s names there are
            `"optax-lbfgs"`, `"adam"` and `"momentum"`.
        n_starts: For each matrix: the identity, then random ones. Default: enough for 100 runs.
        seed: For the starts and for simulated matrices.
        tol: The distance, relative to the largest loading. Default: 1e-6, or 1e-4 in single
            precision.
        max_steps: For each run. Default: 10,000.
        progress: Show a progress bar once the comparison has lasted a second.
        **options: Passed to `rotate`, such as `oblique`, `normalize` and `device`.
    """
    require_known(compare_solvers, options)
    for name in options.keys() & {"init", "solver"}:
        raise TypeError(f"a comparison chooses {name} itself; give n_starts or solvers")
    seed, chosen = arguments.whole_number(seed, "seed", 0), entrants(solvers)
    given = simulate_loadings(100, 25, 5, seed=seed) if loadings is None else unpacked(loadings)[0]
    stack = finite_stack(given)
    dtype, (*batch, rows, columns) = arrays.working_dtype(stack), stack.shape
    count, limits = stack[..., 0, 0].size, precision(dtype)
    n_starts = (
        -(-100 // count) if n_starts is None else arguments.whole_number(n_starts, "n_starts", 1)
    )
    tol = limits.promised if tol is None else arguments.tolerance(tol)
    if tol < (least := 1e-5 if limits.single else 1e-11):
        raise ValueError(
            f"in this precision the maxima are known to about {least:g}; give a larger tol"
        )
    max_steps = _MOST_STEPS if max_steps is None else max_steps
    each = 6 * dtype.itemsize * columns * (rows + 2 * columns) + 15_000
    memory.require(n_starts * count * (each + 256 * len(chosen)))
    starts = random_starts(n_starts, columns, dtype, seed).copy()
    starts[0] = np.eye(columns)

    own = options.pop("per_matrix", None) or {}
    own = {name: per_matrix.checked(name, own[name], tuple(batch), None, dtype) for name in own}
    options = arrays.matched_options({"criterion": criterion, **options}, labels_of(given).rows)
    problem = _Problem(
        stack.astype(dtype), own, *_first_stage(options.pop("criterion"), options, own)
    )
    init = starts.reshape(n_starts, *[1] * len(batch), columns, columns)
    execution = arguments.execution(completed(options))
    device = (execution.devices or (host(),))[0]
    lanes = None if execution.backend_on(device) == Loops() and device.platform == "cpu" else device

    with jax.enable_x64(not limits.single), own_settings(eager=True), quietly():
        jobs = problem.jobs(chosen, init, max_steps, skipping=solvers == "all")
        with progress_bar(_STAGES * len(jobs), "stages", progress) as advance:
            races = {name: Race(job, lanes, advance) for name, (job, _) in jobs.items()}
            with threads.limited(options.get("n_jobs")):
                judged = _judged(races, problem, tol, advance)
            # Nothing else runs while a solver is timed.
            seconds = {
                name: threads.interruptibly(partial(races[name].seconds, each[0].trips))
                for name, each in judged.items()
            }
        searched = problem.rotated(1, seed=seed, n_starts=FEWEST_STARTS)

    for _, maxima, _ in judged.values():
        if not np.all(maxima.converged):
            message = f"some runs have no maximum to be judged by: {maxima.message}"
            warnings.warn(message, RotationWarning, stacklevel=2)
            break
    runs = pd.concat(
        [_runs(name, chosen[name], *judged[name][:2], seconds[name], count, tol) for name in jobs],
        ignore_index=True,
    )
    method = next(iter(jobs.values()))[1]
    settings = {
        name: getattr(method, name) for name in ("criterion", "geometry", "weighting", "basis")
    }
    settings |= {"tol": tol, "max_steps": max_steps, "device": device.device_kind}
    settings |= {"solvers": {name: _described(job.plan.solver) for name, (job, _) in jobs.items()}}
    drawn = np.unique(np.linspace(0, n_starts * count - 1, _CURVES).astype(int))
    settings["curves"] = drawn.tolist()
    notes = {name: _curves(each[0].notes[drawn]) for name, each in judged.items()}
    runs = _with_best(runs, searched, next(iter(notes.values()))[..., 0])
    table = _table(runs, {name: chosen[name] for name in jobs})
    return Comparison(
        table.assign(compile_seconds=[judged[name][2] for name in table.index]),
        runs,
        {name: History(*np.moveaxis(each[..., :4], -1, 0)) for name, each in notes.items()},
        distances={name: each[..., 4] for name, each in notes.items()},
        settings=settings | circumstances(stack, seed, n_starts),
    )


def _first_stage(criterion: Any, options: dict[str, Any], own: Any) -> tuple[Any, dict[str, Any]]:
    """Of promax only the varimax has a solver."""
    choice = choose_criterion(criterion, options.get("parameters") or {}, own, None)
    if not choice.traits.second_target:
        return criterion, options
    kaiser = choice.parameters.get("kaiser", True)
    weights = kaiser if options.get("normalize") is None else options["normalize"]
    return "varimax", options | {"normalize": weights, "parameters": None, "oblique": None}


@dataclass(frozen=True)
class _Problem:
    """The starts go on a new leading axis, so that options for each matrix still broadcast."""

    stack: np.ndarray
    own: Any
    criterion: Any
    options: dict[str, Any]

    def rotated(self, copies: int, **more: Any) -> Any:
        matrices, options = self._repeated(copies)
        return rotate(matrices, self.criterion, **options, **more)

    def jobs(
        self, solvers: Mapping[str, Solver], init: np.ndarray, steps: int, skipping: bool
    ) -> dict[str, tuple[Job, Method]]:
        (matrices, options), jobs = self._repeated(len(init)), {}
        for name, solver in solvers.items():
            own = {"solver": Unexamined(solver), "init": init, "n_starts": 1, "max_steps": steps}
            try:
                request = Request(matrices, Labels(), self.criterion, completed(options | own))
                jobs[name] = build_job(request, matrices.dtype)
            except UnsuitedError:
                if not skipping:
                    raise
        return jobs

    def has_kinks(self) -> bool:
        matrices, options = self._repeated(1)
        request = Request(matrices, Labels(), self.criterion, completed(options))
        return build_job(request, matrices.dtype)[0].plan.solver.finds_kinks

    def _repeated(self, copies: int) -> tuple[np.ndarray, dict[str, Any]]:
        def repeated(value: Any) -> Any:
            return (jax.numpy if is_key(value) else np).broadcast_to(value, (copies, *value.shape))

        options = with_roles(self.options, Role.PROBLEM) | {"n_jobs": self.options.get("n_jobs")}
        return repeated(self.stack), options | {"per_matrix": jax.tree.map(repeated, self.own)}


def _judged(
    races: Mapping[str, Race], problem: _Problem, tol: float, advance: Callable[[float], Any]
) -> dict[str, tuple[Finish, Any, float]]:
    """Each solver's runs, their maxima, and the seconds that compiling took."""
    names, found = list(races)[::-1], {}  # optax's are slowest to compile, and come last
    strict = 1e-6 if precision(problem.stack.dtype).single else 1e-12
    polish = None if problem.has_kinks() else strict  # no slope tells of the last digits at a kink

    def work(number: int) -> None:
        race = races[names[number]]
        compiling = race.compile()
        advance(1)
        ends = race.free(min(tol, 100 * strict**0.5)).rotation
        ends = ends.reshape(-1, *problem.stack.shape[:-2], *ends.shape[1:])
        options = {"n_starts": 1, "tol": polish, "sort": False, "backend": "loops", "device": "cpu"}
        maxima = problem.rotated(len(ends), init=ends, **options)
        found[names[number]] = race.towards(maxima.rotation, maxima.phi, tol), maxima, compiling

    threads.in_threads(work, range(len(names)), threads.budget())
    return {name: found[name] for name in races}


def _runs(
    name: str, solver: Solver, finish: Finish, maxima: Any, seconds: float, count: int, tol: float
) -> pd.DataFrame:
    start, matrix = np.divmod(np.arange(len(finish.value)), count)
    counts = {"gradients": finish.trips, "values": 0, "products": 0}
    counts[solver.asks_for] = counts[solver.asks_for] + finish.evaluations - finish.trips
    columns = {
        "solver": name,
        "matrix": matrix,
        "start": start,
        "converged": (finish.distance <= tol) & np.ravel(maxima.converged),
        "value": finish.value,
        "maximum": np.ravel(maxima.value),
        "evaluations": finish.evaluations,
        **counts,
        "steps": finish.steps,
        "error": finish.distance,
        "seconds": seconds * finish.evaluations / finish.evaluations.sum(),
    }
    return pd.DataFrame(columns)


def _described(solver: Solver) -> str:
    return "optax" if hasattr(solver, "transformation") else repr(solver)


def _curves(notes: np.ndarray) -> np.ndarray:
    """Notes, with the places that they skipped moved to the end."""
    skipped = np.isnan(notes[..., 3])
    order = np.argsort(skipped, axis=1, kind="stable")[:, : max((~skipped).sum(axis=1).max(), 1)]
    return np.take_along_axis(notes, order[..., None], axis=1)


def _with_best(runs: pd.DataFrame, searched: Any, curves: np.ndarray) -> pd.DataFrame:
    values = runs.maximum.where(runs.converged)
    by_search = np.where(searched.converged, searched.value, np.nan).ravel()[runs.matrix]
    best = np.fmax(values.groupby(runs.matrix).transform("max"), by_search)
    share = 1e-7 if runs.value.dtype == np.float64 else 1e-4
    # At a perfect fit the best value is zero, and the first values of the climbs give the scale.
    rise = np.median(np.nan_to_num(np.fmax.reduce(curves, axis=1) - curves[:, 0]))
    return runs.assign(best=values >= best - share * np.fmax(best.abs(), rise))


def _table(runs: pd.DataFrame, solvers: Mapping[str, Solver]) -> pd.DataFrame:
    def by_solver(column: pd.Series) -> Any:
        return column.groupby(runs.solver, sort=False)

    def cost(name: str) -> dict[str, pd.Series]:
        return quartiles(name, by_solver(runs[name].where(runs.converged, np.inf)))

    table = {
        "preconditioned": pd.Series(
            {name: getattr(x, "preconditioned", False) for name, x in solvers.items()}
        ),
        "converged": by_solver(runs.converged).mean(),
        "best": by_solver(runs.best).mean(),
        **cost("evaluations"),
        **{name: cost(name)[name] for name in ("gradients", "values", "products", "steps")},
        **cost("seconds"),
        "error": by_solver(runs.error.where(runs.converged)).max(),
        "seconds_per_run": by_solver(runs.seconds).mean(),
    }
    return pd.DataFrame(table).rename_axis("solver")
