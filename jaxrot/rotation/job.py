"""Turn the arguments of `rotate` into a job for a back end."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from jaxrot.backends import demand
from jaxrot.backends.batch import Batch, Job
from jaxrot.backends.remedies import Leeway
from jaxrot.labels import Labels
from jaxrot.precision import precision
from jaxrot.rotation import arguments, per_matrix, promax
from jaxrot.rotation.bases import choose_basis
from jaxrot.rotation.criterion import Choice, choose_criterion, stage
from jaxrot.rotation.geometries import choose_geometry
from jaxrot.rotation.options import RotateOptions
from jaxrot.rotation.policy import Care, Policy, choose_policy
from jaxrot.rotation.result import Method
from jaxrot.search.plan import Item, Limits, Plan, Shared
from jaxrot.search.starts import FEWEST_STARTS, capacity, default_limits
from jaxrot.trees import is_traced

_PLAIN = frozenset({type(None), bool, int, float, str})
_MOST_REMEMBERED = 2000  # loadings, so that what is kept stays small
_LONGEST_HISTORY = 2000  # the default step limit with a history, which reserves room for all


@dataclass(frozen=True)
class Request:
    """A call as the user made it, with the labels taken off the loadings."""

    matrix: Any
    labels: Labels
    criterion: Any
    options: RotateOptions
    pilot: Any = None

    @property
    def leeway(self) -> Leeway:
        limited = self.options["max_steps"] is not None or self.options["history"]
        return Leeway(solver=self.options["solver"] is None, steps=not limited)

    def piloted(self, batch: Batch) -> Batch:
        pilot = None if self.pilot is None else self.pilot.astype(batch.dtype, copy=False)
        return replace(batch, items=batch.items._replace(pilot=pilot))


def build_job(request: Request, dtype: np.dtype, care: Care = Care.USUAL) -> tuple[Job, Method]:
    """A plain call is checked and built once, since that takes longer than a small rotation."""
    settings = (request.criterion, *request.options.values())
    kinds = tuple(map(type, settings))  # True is equal to 1, but not as valid
    plain = _PLAIN.issuperset(kinds) and request.labels == (None, None) and request.pilot is None
    small = request.matrix.ndim == 2 and request.matrix.size <= _MOST_REMEMBERED
    if not (plain and small and request.options["n_starts"] in (None, 1)):
        return _built(request, dtype, care)
    key = tuple(request.options), settings, kinds, request.matrix.shape
    (plan, shared, _), method = _remembered(*key, dtype, care, jax.enable_x64.value)
    return Job(plan, shared, Batch(Item(request.matrix, None, None, None, ()), (), dtype)), method


@lru_cache(maxsize=64)
def _remembered(
    names: Any, settings: Any, kinds: Any, shape: Any, dtype: np.dtype, care: Care, x64: bool
) -> tuple[Job, Method]:
    options: Any = dict(zip(names, settings[1:], strict=True))
    like = np.broadcast_to(np.zeros((), dtype), shape)
    return _built(Request(like, Labels(None, None), settings[0], options), dtype, care)


def _built(request: Request, dtype: np.dtype, care: Care) -> tuple[Job, Method]:
    options, (variables, factors) = request.options, request.labels
    shape, (rows, columns) = request.matrix.shape[:-2], request.matrix.shape[-2:]
    varying = options["per_matrix"] or {}
    choice = choose_criterion(request.criterion, options["parameters"] or {}, varying, variables)
    reported = choose_geometry(options["oblique"], choice, columns, dtype)
    basis = choose_basis(options["basis"], (rows, columns), variables, dtype)
    arguments.require_tall(rows := basis.rows, columns // reported.groups, basis.name is not None)
    judged_rows = variables if options["basis"] is None else None
    weighting, weights = arguments.weighting(options["normalize"], rows, judged_rows, dtype)
    geometry = reported
    if choice.traits.second_target:
        choice, geometry, weighting = promax.first_stage(choice, reported, weighting, weights)

    own = {
        name: per_matrix.checked(name, varying[name], shape, variables, dtype) for name in varying
    }
    own_leaves, packing = per_matrix.flatten(own, len(shape))
    programs, constants = stage(choice, (rows, columns), dtype, packing)
    policy = choose_policy(options["solver"], choice, programs.criterion, geometry, own, care)
    if policy.screened and programs.quick:
        programs, constants = (
            each._replace(criterion=each.quick) for each in (programs, constants)
        )
    closed_form = not geometry.correlated and _has_closed_form(options, choice, own)
    if closed_form:
        policy = Policy(policy.solver, examined=False)
    counts = (1, 1) if closed_form else default_limits(rows, columns)
    limits = _limits(request, policy, counts, dtype, care)
    places = capacity(limits.most_starts)
    optima = 0 if shape or places == 1 else places
    if options["optima"] is not None:
        optima = min(arguments.whole_number(options["optima"], "optima", 0), places)

    plan = Plan(
        criterion=programs.criterion,
        anchor=programs.anchor,
        closed_form=closed_form,
        geometry=geometry,
        **policy._asdict(),
        sort=arguments.flag(options["sort"], "sort"),
        weighting=weighting,
        transform=basis.program,
        rescale=choice.traits.scale_free and not options["history"],
        history_length=limits.steps + 1 if options["history"] else 0,
        optima=optima,
        second_stage=programs.second_target and promax.Promax(programs.second_target),
    )
    demand.require_starts(plan, places)
    starts = arguments.starts(options["seed"], places, columns // geometry.groups, dtype)
    init = arguments.initial(options["init"], columns, factors, dtype)
    items = Item(
        matrix=request.matrix,
        init=arguments.for_each_matrix(init, "init", shape, 2),
        pilot=None,
        weights=arguments.for_each_matrix(weights, "normalize", shape, 1),
        parameters=own_leaves,
    )
    method = Method(
        criterion=choice.describe(own),
        geometry=reported.describe(dtype),
        weighting=arguments.describe_weighting(weighting, weights),
        basis=basis.name,
        named_solver=options["solver"] is not None,
        correlated=reported.correlated,
        masked=reported.relaxed is not None,
    )
    shared = Shared(
        constants.criterion,
        constants.anchor,
        constants.second_target,
        starts,
        basis.constants,
        limits.packed(),
    )
    return Job(plan, shared, request.piloted(Batch(items, shape, dtype))), method


def _limits(
    request: Request, policy: Policy, counts: tuple[int, int], dtype: np.dtype, care: Care
) -> Limits:
    options, sampled = request.options, FEWEST_STARTS
    if options["n_starts"] is not None:
        counts = (arguments.whole_number(options["n_starts"], "n_starts", 1),) * 2
        sampled = counts[0]
    # Whoever says how to climb, or from where, means the climb on the matrix itself.
    own_climb = not all(request.leeway) or options["init"] is not None
    sampled = 0 if own_climb or care is Care.THOROUGH else sampled
    tol = precision(dtype).tolerance if options["tol"] is None else options["tol"]
    steps = _LONGEST_HISTORY if options["history"] else (policy.fallback or policy.solver).max_steps
    if options["max_steps"] is not None:
        steps = arguments.whole_number(options["max_steps"], "max_steps", 1)
    return Limits(arguments.tolerance(tol), steps, *counts, sampled)


def _has_closed_form(options: RotateOptions, choice: Choice, own: Mapping[str, Any]) -> bool:
    """Asking for a start, a solver or a history is asking for a climb."""
    wants_climb = options["history"] or options["init"] is not None or options["solver"] is not None
    parameters = {**choice.parameters, **own}
    if choice.traits.exact is None or wants_climb or is_traced(parameters):
        return False
    return options["n_starts"] in (None, 1) and choice.traits.exact(**parameters)
