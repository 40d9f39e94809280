"""Compare solvers on the same matrices, from the same starts."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxrot.annotations import TableLike
from jaxrot.backends.execution import Execution
from jaxrot.backends.placement import host, named_devices
from jaxrot.benchmark.simulation import simulate_loadings
from jaxrot.labels import labels_of
from jaxrot.names import look_up
from jaxrot.precision import precision
from jaxrot.rotation import arrays, per_matrix
from jaxrot.rotation.arguments import whole_number
from jaxrot.rotation.front import quietly, rotate
from jaxrot.rotation.policy import Unexamined, as_solver
from jaxrot.rotation.result import Rotation
from jaxrot.runtime import memory, threads
from jaxrot.search.starts import random_starts
from jaxrot.solvers import SOLVERS
from jaxrot.solvers.diagnostics import History
from jaxrot.status import Status
from jaxrot.trees import is_key, take

DEFAULT_SOLVERS = ("lbfgs", "barzilai-borwein", "gradient-projection", "optax-lbfgs")
_CURVES = 12  # runs whose history is kept


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """How each solver fared.

    Attributes:
        table: One row for each solver. `converged` and `best` are shares of the runs; `best`
            counts those that ended at the best optimum known for their matrix. No Newton steps
            finish a solver's work here: it must stop by itself beside a maximum. `evaluations`
            and `steps` are medians. `error` is the largest distance of a converged run from
            its optimum, relative to the largest loading. `seconds_per_run` is warm, on all
            cores; `compile_seconds` is what a first call took beyond that, on one core.
        runs: One row for each solver, matrix and start.
        histories: For each solver, the `History` of the first few runs.
    """

    table: pd.DataFrame
    runs: pd.DataFrame
    histories: dict[str, History]

    def __repr__(self) -> str:
        return self.table.to_string(float_format="{:.3g}".format)

    def _repr_html_(self) -> str:
        return self.table.to_html(float_format="{:.3g}".format, border=0)


def compare_solvers(
    loadings: TableLike | None = None,
    criterion: str | Callable[..., Any] = "varimax",
    *,
    solvers: Iterable[str] | Mapping[str, Any] = DEFAULT_SOLVERS,
    n_starts: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Comparison:
    """Run each solver once from each start of each matrix.

    Args:
        loadings: One matrix or a stack. Default: 100 simulated matrices of 25 x 5.
        criterion: As for `rotate`.
        solvers: Names, or a mapping from labels to anything that `rotate` takes as a solver.
            Beside `rotate`'s names there are `"optax-lbfgs"`, `"adam"` and `"momentum"`.
        n_starts: For each matrix: the identity, then random ones. Default: enough for 100 runs.
        seed: For the starts and for simulated matrices.
        **options: Passed to `rotate`, such as `oblique`, `normalize`, `tol` and `max_steps`.
    """
    seed = whole_number(seed, "seed", 0)
    given = simulate_loadings(100, 25, 5, seed=seed) if loadings is None else loadings
    stack = np.asarray(arrays.loadings_array(given))
    arrays.require_finite(stack, "the loadings", labels_of(given))
    chosen = _named(solvers)
    if not stack.size or not chosen:
        raise ValueError("a comparison needs at least one matrix and one solver")
    batch, count = stack.shape[:-2], stack[..., 0, 0].size
    n_starts = -(-100 // count) if n_starts is None else whole_number(n_starts, "n_starts", 1)
    # Each run has several results at a time, and a row of the table for each solver.
    rows, columns = stack.shape[-2:]
    each = 6 * arrays.working_dtype(stack).itemsize * columns * (rows + 2 * columns)
    memory.require(n_starts * count * (each + 256 * len(chosen)))
    starts = random_starts(n_starts, stack.shape[-1], arrays.working_dtype(stack), seed).copy()
    starts[0] = np.eye(stack.shape[-1])

    # The starts go on a new leading axis, so that options given for each matrix still broadcast.
    def repeated(value: Any) -> Any:
        return (jax.numpy if is_key(value) else np).broadcast_to(value, (n_starts, *value.shape))

    own = options.pop("per_matrix", None) or {}
    options = arrays.matched_options({"criterion": criterion, **options}, labels_of(given).rows)
    criterion = options.pop("criterion")
    starts = starts.reshape(n_starts, *[1] * len(batch), *starts.shape[1:])
    own = {name: per_matrix.checked(name, own[name], batch, None, starts.dtype) for name in own}
    own_repeated = jax.tree.map(repeated, own)
    climb = partial(
        rotate, repeated(stack), criterion, n_starts=1, per_matrix=own_repeated, **options
    )
    strict: dict[str, Any] = {
        "tol": 1e-12 if np.finfo(starts.dtype).bits == 64 else 1e-6,
        "max_steps": None,
        "sort": False,
    }

    # Left to itself, `rotate` would answer a first small job without compiling, and might move a
    # job that recurs to a GPU.
    devices = named_devices(options.get("device")) or (host(),)
    backend = options.get("backend") or Execution().backend_on(devices[0])
    compiled: dict[str, Any] = {"backend": backend, "device": devices}
    runs, timings = [], {}
    with quietly():
        few = _first_runs(climb, starts)
        compiling, histories = _prepared(few, chosen, compiled, partial(few, **strict, **compiled))
        for name, solver in chosen.items():
            result, seconds = _timed(partial(climb, init=starts, solver=solver, **compiled))
            polished = climb(init=result.rotation, **strict, **compiled)
            runs.append(_describe(name, result, polished, options.get("tol")))
            timings[name] = max(compiling[name] - seconds * len(few.args[0]), 0), seconds
        searched = rotate(
            stack[None],
            criterion,
            per_matrix=jax.tree.map(lambda x: x[:1], own_repeated),
            seed=seed,
            **options,
        )
    return _summarise(pd.concat(runs, ignore_index=True), searched, timings, histories)


def _named(solvers: Iterable[str] | Mapping[str, Any]) -> dict[str, Any]:
    import optax

    known = {
        **SOLVERS,
        "optax-lbfgs": optax.lbfgs(),
        "adam": optax.adam(optax.exponential_decay(0.05, 100, 0.5, end_value=1e-4)),
        "momentum": optax.sgd(0.2, momentum=0.8),
    }
    if not isinstance(solvers, Mapping):
        names = [solvers] if isinstance(solvers, str) else list(solvers)
        if not all(isinstance(name, str) for name in names):
            raise TypeError("give solver objects a label each: solvers={'label': solver}")
        solvers = {name: name for name in names}
    return {
        label: Unexamined(as_solver(look_up("solver", x, known) if isinstance(x, str) else x))
        for label, x in solvers.items()
    }


def _timed(call: Callable[[], Rotation]) -> tuple[Rotation, float]:
    """The result, and the warm seconds for each run."""
    seconds: list[float] = []
    while len(seconds) < 2 or len(seconds) < 6 and sum(seconds[1:]) < 0.2:
        began = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - began)
    return result, min(seconds) / np.size(result.status)


def _describe(name: str, result: Any, polished: Any, tol: float | None) -> pd.DataFrame:
    start, matrix = np.indices((len(result.status), result.status[0].size))
    gap = np.abs(result.loadings - polished.loadings).max(axis=(-2, -1))
    error = gap / np.maximum(np.abs(result.loadings).max(axis=(-2, -1)), 1e-300)
    # Each of the two may be as far from the optimum as "converged" allows.
    limits = precision(result.value.dtype)
    allowed = 2 * limits.promised * max((tol or 0) / limits.tolerance, 1)
    columns = {
        "matrix": matrix,
        "start": start,
        "converged": result.converged & (error <= allowed),
        "value": result.value,
        "evaluations": result.evaluations,
        "steps": result.steps,
        "error": error,
    }
    return pd.DataFrame({"solver": name} | {key: np.ravel(each) for key, each in columns.items()})


def _first_runs(climb: partial[Rotation], starts: np.ndarray) -> partial[Rotation]:
    stack, criterion = climb.args
    shape, options = stack.shape[:-2], dict(climb.keywords)
    few = np.unravel_index(np.arange(min(math.prod(shape), _CURVES)), shape)
    options["per_matrix"] = take(options["per_matrix"], few)
    if np.ndim(options.get("normalize", 0)) > 1:
        options["normalize"] = np.broadcast_to(options["normalize"], stack.shape[:-1])[few]
    init = np.broadcast_to(starts, shape + starts.shape[-2:])[few]
    return partial(rotate, stack[few], criterion, init=init, **options)


def _prepared(
    few: partial[Rotation], solvers: Mapping[str, Any], compiled: Mapping[str, Any], polish: Any
) -> tuple[dict[str, float], dict[str, History]]:
    """The seconds of each solver's first call, and its histories, which would slow a timed one.

    Compiling takes most of a comparison, so the cores share it. The slowest, optax's, come first.
    """
    seconds: dict[str, float] = {}
    histories: dict[str, Any] = {}

    def compile(name: str) -> None:
        began = time.perf_counter()
        few(solver=solvers[name], **compiled)
        seconds[name] = time.perf_counter() - began

    def record(name: str) -> None:
        result = few(solver=solvers[name], history=True)
        if few.keywords.get("max_steps") is None and np.any(result.status == Status.MAX_STEPS):
            longest = int(few(solver=solvers[name], **compiled).steps.max())  # type: ignore[union-attr]
            result = few(solver=solvers[name], history=True, max_steps=longest)
        histories[name] = take(result.history, np.s_[:, : max(np.max(result.steps), 1) + 1])

    names = sorted(solvers, key=lambda name: solvers[name].solver in SOLVERS.values())
    tasks = [partial(task, name) for name in names for task in (compile, record)] + [polish]
    with threads.limited(few.keywords.get("n_jobs")):
        threads.in_threads(lambda number: tasks[number](), range(len(tasks)), threads.budget())
    return seconds, {name: histories[name] for name in solvers}


def _summarise(
    runs: pd.DataFrame,
    searched: Rotation,
    timings: dict[str, tuple[float, float]],
    histories: dict[str, History],
) -> Comparison:
    values = runs.value.where(runs.converged)
    by_search = np.where(searched.converged, searched.value, np.nan).ravel()[runs.matrix]
    best = np.fmax(values.groupby(runs.matrix).transform("max"), by_search)
    share = 1e-7 if runs.value.dtype == np.float64 else 1e-4
    # At a perfect fit the best value is zero, and the first values of the climbs give the scale.
    rise = np.nanmedian(
        [np.nanmax(each.value, 1) - each.value[:, 0] for each in histories.values()]
    )
    runs = runs.assign(best=values >= best - share * np.fmax(best.abs(), rise))
    groups = runs.assign(error=runs.error.where(runs.converged)).groupby("solver", sort=False)
    table = groups.agg(
        converged=("converged", "mean"),
        best=("best", "mean"),
        evaluations=("evaluations", "median"),
        steps=("steps", "median"),
        error=("error", "max"),
    )
    table[["compile_seconds", "seconds_per_run"]] = [timings[name] for name in table.index]
    return Comparison(table, runs, histories)
