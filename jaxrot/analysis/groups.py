"""Rotate the loadings of several groups together (De Roover and Vermunt 2019)."""

import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrot.analysis.alignment.matching import procrustes, signed_permutations
from jaxrot.analysis.alignment.namespace import numpy_like
from jaxrot.analysis.alignment.similarity import floating, loadings_of
from jaxrot.analysis.group_result import GroupRotation, package_groups
from jaxrot.annotations import TableLike
from jaxrot.criteria.catalogue import Criterion, Traits, attach
from jaxrot.criteria.terms import checked, kaiser_weights
from jaxrot.geometry import Groups, Oblique, Orthogonal, PartlyOblique
from jaxrot.labels import Labels, counting_axis, labels_of
from jaxrot.names import look_up
from jaxrot.rotation import arguments, arrays
from jaxrot.rotation.bases import choose_basis
from jaxrot.rotation.criterion import Choice, choose_criterion
from jaxrot.rotation.front import report_failures
from jaxrot.rotation.geometries import choose_geometry
from jaxrot.rotation.job import Request
from jaxrot.rotation.options import Options, completed, require_known
from jaxrot.rotation.solving import solve
from jaxrot.search.weights import WEIGHTINGS
from jaxrot.trees import is_traced

Agreement = Callable[[Array, Array], Array]
_AGREEMENTS: dict[str, Agreement] = {
    "procrustes": lambda first, second: -jnp.sum((first - second) ** 2),
    "alignment": lambda first, second: -jnp.sum(jnp.sqrt((first - second) ** 2 + 1e-4)),
}
_VARIANCES = {name: name for name in ("free", "matched", "equal")}


def rotate_groups(
    loadings: Iterable[TableLike] | Mapping[Any, TableLike] | TableLike,
    criterion: str | Criterion = "quartimin",
    *,
    agreement: float = 0.5,
    agreement_criterion: str | Agreement = "procrustes",
    variances: str | None = None,
    **options: Unpack[Options],
) -> GroupRotation:
    """Rotate each group's loadings towards simple structure, and towards the other groups'.

    It maximises (1 - agreement) times the criterion, summed over the groups, plus `agreement`
    times the agreement criterion, summed over their pairs.

    Args:
        loadings: For each group, unrotated loadings of the same variables, or a fit: in a list, a
            dict, or along the first axis of an array. Each may be a stack of shape (..., p, m).
        criterion: Of simple structure, as for `rotate`.
        agreement: Its weight, from 0 to below 1.
        agreement_criterion: `"procrustes"`, minus the squared differences; `"alignment"`, minus
            their smoothed sizes, which lets a few loadings differ widely; or a JAX function of two
            groups' loadings.
        variances: Of each factor in the groups. `"free"`: any that average one. `"matched"`: those
            that give its loadings the same sum of squares in every group, as in lavaan. `"equal"`:
            one. Default: free if any factors may correlate, and otherwise matched.
        **options: As for `rotate`, but for `optima`. Row weights act on `criterion` alone, and
            `init` holds a rotation for each group.

    >>> men = np.array([[0.6, 0.4], [0.6, 0.4], [0.5, -0.4], [0.5, -0.4]])
    >>> result = rotate_groups([men, 2 * men[:, ::-1]], agreement=0.9)
    >>> result.variances.round(3).tolist()
    [[0.4, 0.4], [1.6, 1.6]]
    """
    require_known(rotate_groups, options)
    if options.get("optima"):
        raise ValueError("rotate_groups keeps only the best optimum; n_optima counts the others")
    settings = completed(arrays.with_mask_matched(criterion, options))
    stack, labels, names = _stacked(loadings)
    varying = settings["per_matrix"] or {}
    choice = choose_criterion(criterion, settings["parameters"] or {}, varying, labels[0].rows)
    geometry, variances = _geometry(settings["oblique"], choice, stack, variances)
    if variances != "equal" and stack.ndim == 3 and not is_traced(stack):
        _require_full_rank(np.asarray(stack), names)
    basis: Any = settings["basis"]
    judged_rows = labels[0].rows if basis is None else None
    rows = choose_basis(basis, stack.shape[-2:], labels[0].rows, arrays.working_dtype(stack)).rows
    weighting, weights = arguments.weighting(settings["normalize"], rows, judged_rows, stack.dtype)
    if np.ndim(weights) > 1:
        raise ValueError("rotate_groups takes one set of row weights for all groups and matrices")
    if not callable(agreement_criterion):
        agreement_criterion = look_up("agreement criterion", agreement_criterion, _AGREEMENTS)
    if np.ndim(agreement):
        raise ValueError("agreement must be one number; try several in a loop, which compiles once")
    demand = "agreement must be a number from 0 to below 1, where simple structure has no say"
    weight = checked(agreement, lambda weight: (weight >= 0) & (weight < 1), demand)
    balance = _Balance(choice, agreement_criterion, weight, geometry, variances, weighting, weights)

    with numpy_like():
        turns = _common_basis(stack)
        stack = stack @ turns
        request = Request(stack, labels[0]._replace(columns=None), criterion, settings)
        init = _first_start(request, turns, names)
        joint = {"oblique": geometry, "normalize": None, "parameters": None, "optima": 0}
        request = replace(
            request,
            matrix=stack.__array_namespace__().concat(list(stack), axis=-1),
            criterion=balance.criterion(),
            options=completed({**settings, **joint, "init": geometry.joined(init)}),
        )
        outcome, method = solve(request)
        xp = outcome.loadings.__array_namespace__()
        rotated = xp.stack(xp.split(outcome.loadings, len(stack), axis=-1))
        factors = (
            _matching(rotated) if variances == "matched" else xp.ones_like(rotated[..., :1, :])
        )
        outcome = outcome._replace(
            loadings=rotated * factors,
            rotation=turns @ geometry.blocks(outcome.rotation) * factors,
            phi=geometry.blocks(outcome.phi) / (factors * factors.mT),
        )
    shown = f"{weight:g}" if isinstance(weight, numbers.Real) else "<array>"
    method = method._replace(
        criterion=f"{choice.describe(varying)} with agreement {shown} and {variances} variances",
        weighting=arguments.describe_weighting(weighting, weights),
    )
    result = package_groups(outcome, method, labels, names)
    report_failures(result)
    return result


@dataclass(frozen=True)
class _Balance:
    """The two criteria as one, of the groups' loadings side by side."""

    simplicity: Choice
    agreement: Agreement
    weight: Any
    geometry: Groups
    variances: str
    weighting: str | None
    weights: Any

    def criterion(self) -> Criterion:
        def both(loadings: Array, phi: Array, **own: Any) -> Array:
            stack = jnp.stack(jnp.split(loadings, self.geometry.count, axis=1))
            judged = stack * _matching(stack) if self.variances == "matched" else stack
            one = jax.vmap(partial(self._simplicity, own))
            simplicity = one(judged, stack, self.geometry.blocks(phi))
            return (1 - self.weight) * simplicity.sum(0) + self.weight * self._agreement(judged)

        both.__name__ = self.simplicity.name
        kinked = self.simplicity.traits.kinked if self.agreement in _AGREEMENTS.values() else None
        return attach(Traits(kinked=kinked), both)

    def _simplicity(self, own: dict[str, Any], judged: Array, loadings: Array, phi: Array) -> Array:
        choice = self.simplicity
        if self.weighting == "kaiser":
            judged *= kaiser_weights(loadings * (loadings @ phi))
        elif self.weighting:
            judged *= WEIGHTINGS[self.weighting]((loadings @ jnp.linalg.cholesky(phi)).T).T
        elif self.weights is not None:
            judged *= self.weights[:, None]
        if choice.takes_phi:
            deviations = jnp.sqrt(jnp.diagonal(phi))
            own = {**own, "phi": phi / (deviations[:, None] * deviations)}
        return choice.function(judged, **choice.parameters, **own)

    def _agreement(self, stack: Array) -> Array:
        if self.agreement is _AGREEMENTS["procrustes"]:  # the same sum, without visiting each pair
            return -len(stack) * jnp.sum((stack - stack.mean(axis=0)) ** 2)
        gaps = range(1, len(stack))
        earlier, later = [stack[:-gap] for gap in gaps], [stack[gap:] for gap in gaps]
        values = jax.vmap(self.agreement)(jnp.concatenate(earlier), jnp.concatenate(later))
        if values.ndim != 1:
            raise ValueError("agreement_criterion must return a scalar; sum over what remains")
        return jnp.sum(values)


def _matching(stack: Any) -> Any:
    """What gives each column the mean of the groups' sums of squares."""
    sums = (stack**2).sum(axis=-2, keepdims=True)
    xp = sums.__array_namespace__()
    return xp.sqrt(xp.where(sums > 0, sums.mean(axis=0), 1) / xp.where(sums > 0, sums, 1))


def _stacked(loadings: Any) -> tuple[Any, list[Labels], tuple[Any, ...] | None]:
    """One array with the groups first, each group's labels, and the groups' names if any."""
    names = tuple(loadings) if isinstance(loadings, Mapping) else None
    groups = loadings.values() if isinstance(loadings, Mapping) else loadings
    groups = list(groups) if isinstance(groups, Iterable) and getattr(groups, "ndim", 3) > 2 else []
    if len(groups) < 2:
        raise ValueError(
            "rotate_groups needs a matrix for each of at least two groups, as in [A, B]"
        )
    tables = [_unrotated(each) for each in groups]
    first, matrices = next(filter(None, (labels_of(each).rows for each in tables)), None), []
    for name, table in zip(names or range(len(tables)), tables, strict=True):
        what = f"the loadings of group {name!r}"
        matrices.append(arrays.loadings_array(arrays.numeric(table, what, first), what))
        if matrices[-1].shape != matrices[0].shape:
            raise ValueError(
                f"{what} have shape {matrices[-1].shape}, but the first group's have "
                f"{matrices[0].shape}; all groups need the same variables and as many factors"
            )
        if matrices[-1].dtype.kind == "c":
            raise TypeError("rotate_groups needs real loadings")
        if matrices[-1].ndim == 2 and not is_traced(matrices[-1]):
            arrays.require_finite(
                np.asarray(matrices[-1]), what, labels_of(table)._replace(rows=first)
            )
    xp: Any = jnp if any(isinstance(each, jax.Array) for each in matrices) else np
    counted = counting_axis(first, matrices[0].shape[-1])
    labels = [Labels(first, labels_of(each).columns or counted) for each in tables]
    return floating(xp.stack(matrices), xp), labels, names


def _require_full_rank(stack: np.ndarray, names: tuple[Any, ...] | None) -> None:
    for place in np.flatnonzero(np.linalg.matrix_rank(stack) < min(stack.shape[1:])):
        raise ValueError(
            f"the columns of group {names[place] if names else int(place)!r} are dependent, so one "
            "of its factors has no variance; use fewer factors, or variances='equal'"
        )


def _unrotated(group: Any) -> Any:
    """The pattern of an oblique solution would be taken for that of uncorrelated factors."""
    if loadings_of(group) is group:
        return group
    if hasattr(group, "unrotated"):
        return group.unrotated
    raise TypeError("rotate_groups takes unrotated loadings or fits, not the results of rotations")


def _geometry(
    oblique: Any, choice: Choice, stack: Any, variances: str | None
) -> tuple[Groups, str]:
    if choice.traits.second_target:
        raise ValueError(f"{choice.name} is a procedure, with no value to weigh; use quartimin")
    size = stack.shape[-1]
    each = choose_geometry(oblique, choice, size, stack.dtype)
    if type(each) not in (Orthogonal, Oblique, PartlyOblique):
        raise TypeError("rotate_groups has its own geometry; give oblique as True, False or a mask")
    mask = each.mask if isinstance(each, PartlyOblique) else np.eye(size) + each.correlated
    default = "free" if each.correlated else "matched"
    variances = look_up(
        "choice for variances", default if variances is None else variances, _VARIANCES
    )
    if variances == "free" and choice.traits.instead and not each.correlated:
        raise ValueError(
            f"{choice.name} would grow without end as a variance shrinks; use variances='matched'"
        )
    return Groups.of(mask, count=len(stack), free_variances=variances == "free"), variances


def _common_basis(stack: Any) -> Any:
    """Orthogonal turns that make the groups alike, so that one random start suits them all."""
    xp = stack.__array_namespace__()
    stack = xp.where(xp.isfinite(stack), jax.lax.stop_gradient(stack) if xp is jnp else stack, 0)
    stack = stack / xp.maximum(
        abs(stack).max(axis=(-2, -1), keepdims=True), xp.finfo(stack.dtype).tiny
    )
    return _towards_the_mean(procrustes, stack)


def _towards_the_mean(match: Callable[[Any], Any], stack: Any) -> Any:
    return match(stack.mT @ (stack @ match(stack.mT @ stack[0])).mean(axis=0))


def _first_start(request: Request, turns: Any, names: tuple[Any, ...] | None) -> Any:
    """Unless one is given: each group's own best rotation, with its columns matched."""
    stack, options = request.matrix, request.options
    init: Any = options["init"]
    if init is not None:
        if isinstance(init, Mapping) and names and init.keys() == set(names):
            init = [init[name] for name in names]
        init = arrays.numeric(init, "init")
        if init.shape not in (turns.shape, turns.shape[:1] + turns.shape[-2:]):
            raise ValueError(
                f"init must hold each group's rotation, in shape {turns.shape}, not {init.shape}"
            )
        return turns.mT @ init.reshape(len(init), *[1] * (turns.ndim - init.ndim), *init.shape[1:])
    apart = completed({**options, "history": False, "optima": 0})
    xp = stack.__array_namespace__()
    rotation = xp.stack(
        [solve(replace(request, matrix=each, options=apart))[0].rotation for each in stack]
    )
    xp = rotation.__array_namespace__()
    if is_traced(rotation):
        rotation, stack = jax.lax.stop_gradient((rotation, stack))
    # One that collapsed is no guide.
    sound = (abs(rotation) < 10).all(axis=(-2, -1), keepdims=True)
    rotation = xp.where(sound, rotation, xp.eye(rotation.shape[-1], dtype=rotation.dtype))
    rotated = xp.nan_to_num(stack @ rotation)
    return rotation @ _towards_the_mean(signed_permutations, rotated)
