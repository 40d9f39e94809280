"""Turn the arguments of `rotate` into a job for the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxrot.engine import memory
from jaxrot.engine.batch import Batch
from jaxrot.engine.plan import Item, Plan, Shared
from jaxrot.engine.starts import capacity, default_limits
from jaxrot.precision import precision
from jaxrot.rotation import options, per_matrix
from jaxrot.rotation.arrays import Labels, is_traced
from jaxrot.rotation.criterion import Choice, choose_criterion, stage
from jaxrot.rotation.result import Method

_LONGEST_HISTORY = 2000  # the default step limit with a history, which reserves room for all


@dataclass(frozen=True)
class Request:
    """The arguments of `rotate` that define the mathematical problem, as the user gave them."""

    criterion: Any
    parameters: Mapping[str, Any]
    per_matrix: Mapping[str, Any]
    oblique: Any
    normalize: Any
    basis: Any
    n_starts: Any
    init: Any
    seed: Any
    solver: Any
    tol: Any
    max_steps: Any
    optima: Any
    sort: Any
    history: bool


class Job(NamedTuple):
    plan: Plan
    shared: Shared
    batch: Batch
    method: Method


def build_job(
    matrix: Any, dtype: np.dtype, labels: Labels | None, request: Request, thorough: bool = False
) -> Job:
    shape, (rows, columns) = matrix.shape[:-2], matrix.shape[-2:]
    choice = choose_criterion(request.criterion, request.parameters, request.per_matrix, labels)
    oblique = options.is_oblique(request.oblique, choice, dtype)
    cosine, analysis = options.basis(request.basis, rows, labels, dtype)
    rows = rows if analysis is None else len(analysis)
    options.require_tall(rows, columns, analysis is not None)
    in_basis = request.basis is not None
    weighting, weights = options.weighting(
        request.normalize, rows, None if in_basis else labels, dtype
    )
    if choice.traits.sequel and (weighting or weights is not None):
        if choice.parameters.get("variant") != "spss":
            # Promax's own Kaiser weights would undo any others.
            choice = replace(choice, parameters={"kaiser": False, **choice.parameters})
        elif weighting == "kaiser":  # as SPSS's output says, and as the variant already does
            weighting = None
    init = options.initial(request.init, columns, labels, dtype)
    own = {
        name: per_matrix.checked(name, value, shape, labels, dtype)
        for name, value in request.per_matrix.items()
    }
    own_leaves, own_layout = per_matrix.flatten(own, len(shape))
    programs, constants = stage(choice, (rows, columns), dtype, own_layout)
    solver, examined, fallback = options.solvers(
        request.solver, choice, programs[0], oblique, own, thorough
    )

    closed_form = not oblique and _has_closed_form(request, choice, own)
    fewest, most = (1, 1) if closed_form else default_limits(rows, columns)
    if request.n_starts is not None:
        fewest = most = options.whole_number(request.n_starts, "n_starts", 1)
    tolerance = (
        precision(dtype).tolerance if request.tol is None else options.tolerance(request.tol)
    )
    max_steps = _LONGEST_HISTORY if request.history else (fallback or solver).max_steps
    if request.max_steps is not None:
        max_steps = options.whole_number(request.max_steps, "max_steps", 1)
    optima = 0 if shape or most == 1 else capacity(most)
    if request.optima is not None:
        optima = min(options.whole_number(request.optima, "optima", 0), capacity(most))

    plan = Plan(
        *programs,
        closed_form=closed_form,
        oblique=oblique,
        solver=solver,
        examined=examined and not closed_form,
        fallback=None if closed_form else fallback,
        sort=options.flag(request.sort, "sort"),
        weighting=weighting,
        cosine=cosine,
        rescale=choice.traits.scale_free and not request.history,
        history_length=max_steps + 1 if request.history else 0,
        optima=optima,
    )
    memory.require_starts(plan, capacity(most))
    shared = Shared(
        *constants,
        starts=options.starts(request.seed, capacity(most), columns, dtype),
        analysis=analysis,
        packed_limits=np.array([tolerance, max_steps, fewest, most]),
    )
    items = Item(
        matrix,
        options.for_each_matrix(init, "init", shape, 2),
        options.for_each_matrix(weights, "normalize", shape, 1),
        own_leaves,
    )
    method = Method(
        criterion=choice.describe(own),
        geometry="oblique" if oblique else "unitary" if dtype.kind == "c" else "orthogonal",
        weighting=f"{weighting.title()} weights"
        if weighting
        else "unweighted"
        if weights is None
        else "given weights",
        basis="cosine" if cosine else "given" if in_basis else None,
        named_solver=request.solver is not None,
    )
    return Job(plan, shared, Batch(items, shape, dtype), method)


def _has_closed_form(request: Request, choice: Choice, own: Mapping[str, Any]) -> bool:
    """Asking for a start, a solver or a history is asking for a climb."""
    wants_climb = request.history or any(
        option is not None for option in (request.init, request.solver)
    )
    parameters = {**choice.parameters, **own}
    if choice.traits.exact is None or wants_climb or is_traced(parameters):
        return False
    return request.n_starts in (None, 1) and choice.traits.exact(**parameters)
