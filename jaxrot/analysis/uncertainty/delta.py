"""Normal-theory standard errors of a rotated maximum-likelihood fit."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrot.analysis.uncertainty.intervals import Estimates, Uncertainty, summarise
from jaxrot.backends.execution import Execution
from jaxrot.backends.jacobian import jacobian
from jaxrot.backends.placement import named_devices
from jaxrot.dialect import in_numpy, xp
from jaxrot.labels import Labels
from jaxrot.rotation.arguments import fraction
from jaxrot.rotation.job import Request, build_job
from jaxrot.rotation.options import Role, completed, with_roles
from jaxrot.rotation.policy import Care
from jaxrot.runtime import memory
from jaxrot.runtime.settings import own_settings
from jaxrot.search.plan import Item

_PIECE = 2_000_000  # entries of information matrices
_ADVICE = "; use the bootstrap"


def delta_method(fit: Any, level: float) -> Uncertainty:
    """The inverse information of the unrotated model, through the derivative of the rotation."""
    level, batch, (size, factors) = (
        fraction(level, "level"),
        np.shape(fit.status),
        fit.loadings.shape[-2:],
    )
    criterion, options = fit.recipe
    if options.get("per_matrix") or np.ndim(options.get("normalize")) > 1:
        raise ValueError("standard errors of a batch need the same criterion and weights for all")
    unrotated, uniquenesses, turns, fixed, n_obs = (
        np.asarray(each).reshape(-1, *np.shape(each)[len(batch) :])
        for each in (
            fit.unrotated,
            fit.uniquenesses,
            fit.rotation,
            fit.heywood,
            np.broadcast_to(fit.n_obs, batch),
        )
    )
    entries = (size * factors + size) ** 2
    memory.require(64 * entries, _ADVICE)

    errors = np.full((len(unrotated), size + factors, factors), np.nan)
    sound, stride = np.flatnonzero(fit.converged), max(_PIECE // entries, 1)
    for begin in range(0, len(sound), stride):
        which = sound[begin : begin + stride]
        slopes = _slopes(unrotated[which], uniquenesses[which], turns[which], criterion, options)
        information = _information(unrotated[which], uniquenesses[which])
        # A uniqueness at its limit is no longer a parameter.
        free = np.concatenate([np.full((len(which), size * factors), True), ~fixed[which]], axis=1)
        information = np.where(
            free[:, :, None] & free[:, None, :], information, np.eye(free.shape[1])
        )
        slopes = slopes * free[:, None, :]
        variances = (slopes.mT * np.linalg.solve(information, slopes.mT)).sum(axis=1)
        errors[which] = np.sqrt(np.maximum(variances, 0) / n_obs[which, None]).reshape(
            -1, size + factors, factors
        )
    if not batch and np.isnan(errors).any():
        raise ValueError("the fit did not converge, or its optimum is at a kink; use the bootstrap")
    errors = errors.reshape(*batch, size + factors, factors)
    return summarise(
        fit, Estimates(errors[..., :size, :], errors[..., size:, :]), level, "delta method"
    )


def _information(loadings: np.ndarray, uniquenesses: np.ndarray) -> np.ndarray:
    """Fisher's, for one observation, of the loadings (row by row) and the uniquenesses.

    It is singular along rotations of the loadings. Those directions are filled in, which
    changes nothing for a result that does not depend on them.
    """
    count, size, factors = loadings.shape
    precision = np.linalg.inv(loadings @ loadings.mT + uniquenesses[..., None] * np.eye(size))
    weights = precision @ loadings
    own = np.einsum("nij,nab->niajb", precision, loadings.mT @ weights)
    own += np.einsum("nib,nja->niajb", weights, weights)
    own += np.einsum("nij,ab->niajb", loadings @ loadings.mT, np.eye(factors))
    own -= np.einsum("nib,nja->niajb", loadings, loadings)
    mixed = np.einsum("nij,nja->niaj", precision, weights).reshape(count, -1, size)
    return np.block([[own.reshape(count, size * factors, -1), mixed], [mixed.mT, precision**2 / 2]])


def _slopes(
    loadings: np.ndarray,
    uniquenesses: np.ndarray,
    turns: np.ndarray,
    criterion: Any,
    options: dict[str, Any],
) -> np.ndarray:
    """The Jacobian of the standardised, rotated loadings and of phi."""
    model = _standardised if criterion is not None else _standardised_and_weighted
    parameters = np.concatenate([loadings.reshape(len(loadings), -1), uniquenesses], axis=1)
    with in_numpy():
        item = model(parameters, Item(loadings, None, None, None, ()))
    place = Execution(devices=named_devices(options.get("device")))
    options = with_roles(options, Role.PROBLEM, Role.CLIMB)
    options |= {"init": turns, "n_starts": 1, "sort": False}
    if criterion is None:
        criterion, options["normalize"] = _concentration, item.weights
    request = Request(item.matrix, Labels(None, None), criterion, completed(options))
    with jax.enable_x64(True), own_settings(eager=True):
        job = build_job(request, loadings.dtype, Care.UNSCREENED)[0]
        slopes = jacobian(job, place, request.leeway, model, parameters)
    return slopes.reshape(*parameters.shape, -1).mT


def _standardised(parameters: Any, item: Item) -> Item:
    size = item.matrix.shape[-2]
    raw, own = parameters[..., :-size].reshape(item.matrix.shape), parameters[..., -size:]
    return item._replace(matrix=raw / xp.sqrt(xp.sum(raw**2, axis=-1) + own)[..., None])


def _standardised_and_weighted(parameters: Any, item: Item) -> Item:
    """Unrotated factors are those that make L' inv(Psi) L diagonal."""
    item = _standardised(parameters, item)
    return item._replace(weights=1 / xp.sqrt(1 - xp.sum(item.matrix**2, axis=-1)))


def _concentration(loadings: Any) -> Any:
    return jnp.sum(jnp.sum(loadings**2, axis=0) ** 2)
