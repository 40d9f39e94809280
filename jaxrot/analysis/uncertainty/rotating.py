"""A fit's rotation, as a function of its unrotated loadings and uniquenesses."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrot.analysis.units import is_standardised
from jaxrot.backends.execution import Execution
from jaxrot.backends.jacobian import jacobian
from jaxrot.backends.placement import named_devices
from jaxrot.dialect import in_numpy, xp
from jaxrot.labels import Labels
from jaxrot.rotation.front import quietly, rotate
from jaxrot.rotation.job import Request, build_job
from jaxrot.rotation.options import Role, completed, with_roles
from jaxrot.rotation.policy import Care
from jaxrot.rotation.result import Rotation
from jaxrot.runtime.settings import own_settings
from jaxrot.search.plan import Item


class Rotator:
    """Places are flat ones in the batch. Results hold the loadings, with phi beneath them."""

    def __init__(self, fit: Any) -> None:
        self._criterion, options = fit.recipe
        if options.get("per_matrix") or np.ndim(options.get("normalize")) > 1:
            raise ValueError(
                "standard errors of a batch need the same criterion and weights for all"
            )
        self._options = with_roles(options, Role.PROBLEM, Role.CLIMB)
        self._device, self._starts = options.get("device"), with_roles(options, Role.STARTS)
        self._model = _as_given
        if is_standardised(options):
            del self._options["normalize"]
            self._model = _standardised if options.get("basis") is None else _scaled
        if self._criterion is None:
            self._criterion = _concentration
            self._model = _over_noise if fit.method == "ml" else _standardised
        self._masked = any(each.method.masked for each in fit.rotations)

        def flat(table: Any) -> np.ndarray:
            return np.reshape(np.asarray(table), (-1, *np.shape(table)[np.ndim(fit.status) :]))

        self.shown, self._turns = flat(fit.loadings), flat(fit.rotation) * fit.signs
        self._shape, unrotated = self.shown.shape[1:], flat(fit.unrotated)
        self._parameters = np.hstack(
            [unrotated.reshape(len(unrotated), -1), flat(fit.uniquenesses)]
        )
        phi = flat(fit.phi) * np.outer(fit.signs, fit.signs)
        self._estimates = np.concatenate([unrotated @ self._turns, phi], axis=1)
        optima = flat(fit.rotations[0].n_optima) if fit.rotations else np.ones(len(unrotated))
        self.has_rivals = (optima > 1) & (not self._masked)

    def slopes(self, which: np.ndarray) -> np.ndarray:
        """NaN where there are none."""
        parameters = self._parameters[which]
        matrix, options = self._posed(parameters, self._turns[which])
        request = Request(matrix, Labels(None, None), self._criterion, completed(options))
        place = Execution(devices=named_devices(self._device))
        with jax.enable_x64(True), own_settings(eager=True):
            job = build_job(request, matrix.dtype, Care.UNSCREENED)[0]
            slopes = jacobian(job, place, request.leeway, self._model, parameters)
        return slopes.reshape(*parameters.shape, -1).mT

    def followed(self, which: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """How the fits' own optima move, for a stack of changes each."""
        result = self._rotated(self._parameters[which, None] + changes, self._turns[which, None])
        moved = (
            np.concatenate([result.loadings, result.phi], axis=-2) - self._estimates[which, None]
        )
        return np.where(
            np.expand_dims(result.converged, -1), moved.reshape(*changes.shape[:2], -1), np.nan
        )

    def searched(self, place: int, changes: np.ndarray) -> Rotation:
        """As the fit was. Only in a mask must the factors keep their seats."""
        if self._masked or self._starts.get("init") is not None:
            return self._rotated(self._parameters[place] + changes, self._turns[place])
        return self._rotated(self._parameters[place] + changes, None)

    def _rotated(self, parameters: np.ndarray, turns: np.ndarray | None) -> Rotation:
        matrix, options = self._posed(parameters, turns)
        device = "cpu" if self._device == "cpu" else None  # a GPU only if it pays
        with quietly():
            return rotate(matrix, self._criterion, device=device, **options)

    def _posed(
        self, parameters: np.ndarray, turns: np.ndarray | None
    ) -> tuple[Any, dict[str, Any]]:
        blank = np.broadcast_to(0.0, (*parameters.shape[:-1], *self._shape))
        with in_numpy():
            item = self._model(parameters, Item(blank, None, None, None, ()))
        options = self._options | ({} if item.weights is None else {"normalize": item.weights})
        if turns is None:
            return item.matrix, options | self._starts | {"optima": None}
        init = np.broadcast_to(turns, (*parameters.shape[:-1], *turns.shape[-2:]))
        return item.matrix, options | {"init": init, "n_starts": 1, "sort": False}


def _as_given(parameters: Any, item: Item) -> Item:
    size = item.matrix.shape[-2]
    return item._replace(matrix=parameters[..., :-size].reshape(item.matrix.shape))


def _over_noise(parameters: Any, item: Item) -> Item:
    """Unrotated factors of maximum likelihood are those that make L' inv(Psi) L diagonal."""
    own = parameters[..., -item.matrix.shape[-2] :]
    return _as_given(parameters, item)._replace(weights=xp.abs(own) ** -0.5)


def _standardised(parameters: Any, item: Item) -> Item:
    """Those of least squares are the principal axes of the standardised loadings."""
    item = _as_given(parameters, item)
    variances = xp.sum(item.matrix**2, axis=-1) + parameters[..., -item.matrix.shape[-2] :]
    return item._replace(weights=xp.abs(variances) ** -0.5)


def _scaled(parameters: Any, item: Item) -> Item:
    """By one weight for all the coefficients of a basis."""
    item = _standardised(parameters, item)
    return item._replace(weights=xp.mean(item.weights**-2, axis=-1, keepdims=True) ** -0.5)


def _concentration(loadings: Any) -> Any:
    return jnp.sum(jnp.sum(loadings**2, axis=0) ** 2)
