"""Compare solvers on the same matrices, from the same starts."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxrot.annotations import TableLike
from jaxrot.benchmark.simulation import simulate_loadings
from jaxrot.labels import labels_of
from jaxrot.names import look_up
from jaxrot.rotation import arrays, per_matrix
from jaxrot.rotation.arguments import whole_number
from jaxrot.rotation.front import quietly, rotate
from jaxrot.rotation.result import Rotation
from jaxrot.runtime import memory
from jaxrot.search.starts import random_starts
from jaxrot.solvers import SOLVERS
from jaxrot.solvers.diagnostics import History
from jaxrot.trees import is_key, take

DEFAULT_SOLVERS = ("lbfgs", "barzilai-borwein", "gradient-projection", "optax-lbfgs")
_CURVES = 12  # runs whose history is kept


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """How each solver fared.

    Attributes:
        table: One row for each solver. `converged` and `best` are shares of the runs; `best`
            counts those that ended at the best optimum known for their matrix. `evaluations`
            and `steps` are medians. `error` is the largest distance of a converged run from
            its optimum, relative to the largest loading. `seconds_per_run` is warm, on all
            cores; `compile_seconds` is what the first call took beyond that.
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

    runs, timings, histories = [], {}, {}
    with quietly():
        for name, solver in chosen.items():
            result, timings[name] = _timed(partial(climb, init=starts, solver=solver))
            runs.append(_describe(name, result, climb(init=result.rotation, **strict)))
            histories[name] = _histories(climb, starts, solver, result)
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
        label: look_up("solver", solver, known) if isinstance(solver, str) else solver
        for label, solver in solvers.items()
    }


def _timed(call: Callable[[], Rotation]) -> tuple[Rotation, tuple[float, float]]:
    seconds: list[float] = []
    while len(seconds) < 2 or len(seconds) < 6 and sum(seconds[1:]) < 0.2:
        began = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - began)
    warm = min(seconds[1:])
    return result, (max(seconds[0] - warm, 0), warm / np.size(result.status))


def _describe(name: str, result: Any, polished: Any) -> pd.DataFrame:
    start, matrix = np.indices((len(result.status), result.status[0].size))
    gap = np.abs(result.loadings - polished.loadings).max(axis=(-2, -1))
    columns = {
        "matrix": matrix,
        "start": start,
        "converged": result.converged,
        "value": result.value,
        "evaluations": result.evaluations,
        "steps": result.steps,
        "error": gap / np.maximum(np.abs(result.loadings).max(axis=(-2, -1)), 1e-300),
    }
    return pd.DataFrame({"solver": name} | {key: np.ravel(each) for key, each in columns.items()})


def _histories(climb: partial[Rotation], starts: np.ndarray, solver: Any, result: Any) -> History:
    """A separate call on a few runs: a history would slow down the timed one."""
    shape = result.status.shape
    few = np.unravel_index(np.arange(min(result.status.size, _CURVES)), shape)
    stack, criterion = climb.args
    options = dict(climb.keywords)
    options["per_matrix"] = take(options["per_matrix"], few)
    if np.ndim(options.get("normalize", 0)) > 1:
        options["normalize"] = np.broadcast_to(options["normalize"], stack.shape[:-1])[few]
    options["max_steps"] = max(int(result.steps[few].max()), 1)
    init = np.broadcast_to(starts, shape + starts.shape[-2:])[few]
    history = rotate(
        stack[few], criterion, init=init, solver=solver, history=True, **options
    ).history
    assert history is not None
    return history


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
