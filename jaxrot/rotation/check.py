"""Tell the author of a criterion what kind of function it is."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import jax
import numpy as np

from jaxrot.annotations import TableLike
from jaxrot.labels import labels_of
from jaxrot.rotation import arrays
from jaxrot.rotation.bases import choose_basis
from jaxrot.rotation.criterion import Choice, choose_criterion
from jaxrot.rotation.evaluate import evaluator

_CONSEQUENCES = {
    "finite": "it is NaN or infinite at some rotations; guard logarithms, roots and divisions",
    "differentiable": "its gradient disagrees with finite differences",
    "depends_on_rotation": "all orthogonal rotations tie, so it can only serve obliquely",
    "finite_at_zeros": "it or its gradient is NaN or infinite where a loading is exactly zero",
    "order_invariant": "columns keep their places rather than being sorted",
    "sign_invariant": "columns keep the signs that it prefers",
    "scale_free": "the rotation depends on the units of the loadings",
}


@dataclass(frozen=True)
class CriterionReport:
    """Numerical findings at a few rotations of one matrix: evidence, not proof."""

    finite: bool
    differentiable: bool
    depends_on_rotation: bool
    finite_at_zeros: bool
    order_invariant: bool
    sign_invariant: bool
    scale_free: bool

    @property
    def findings(self) -> dict[str, bool]:
        return asdict(self)

    @property
    def usable(self) -> bool:
        """The other findings describe a criterion; these two are required of it."""
        return self.finite and self.differentiable

    def __str__(self) -> str:
        return "\n".join(
            f"{name.replace('_', ' '):20} {'yes' if holds else 'no   ' + _CONSEQUENCES[name]}"
            for name, holds in self.findings.items()
        )


def check_criterion(
    criterion: str | Callable[..., Any],
    loadings: TableLike | None = None,
    *,
    parameters: Mapping[str, Any] | None = None,
) -> CriterionReport:
    """Probe a criterion at random orthogonal rotations of `loadings` (default: a 12 x 3 matrix).

    A function that `rotate` cannot use at all raises the error that `rotate` would.

    >>> check_criterion(lambda L: (L**3).sum()).sign_invariant
    False
    """
    generator = np.random.default_rng(0)
    given = generator.uniform(-0.6, 0.6, (12, 3)) if loadings is None else loadings
    matrix = np.asarray(arrays.loadings_array(given))
    if matrix.ndim != 2:
        raise ValueError(f"check_criterion takes one matrix, not an array of shape {matrix.shape}")
    matrix, columns = matrix.astype(np.result_type(matrix, np.float64)), matrix.shape[1]
    evaluate = evaluator(criterion, parameters, matrix, labels_of(given).rows)
    turned = matrix @ np.linalg.qr(generator.normal(size=(8, columns, columns)))[0]

    with np.errstate(all="ignore"):
        return _probe(evaluate, turned, generator.normal(size=turned.shape))


def ignores_order(criterion: Any, stack: np.ndarray, options: Mapping[str, Any]) -> bool:
    """Whether columns rotated with these options of `rotate` may be put in any order."""
    choice = _choice(criterion, options)
    if choice.traits.ordered is not None:
        return not choice.traits.ordered
    if options.get("per_matrix") or choice.takes_phi:
        return False
    return _at_random(criterion, stack, options).order_invariant


def depends_on_scale(criterion: Any, stack: np.ndarray, options: Mapping[str, Any]) -> bool:
    """Whether its optimum moves with the size of the loadings. A target is in their units."""
    choice = _choice(criterion, options)
    if choice.built_in or choice.traits.scale_free:
        return not (choice.traits.scale_free or choice.traits.anchor)
    own, batch = options.get("per_matrix") or {}, (0,) * (stack.ndim - 2)
    first = jax.tree.map(lambda leaf: np.asarray(leaf)[batch], dict(own))
    parameters = {**(options.get("parameters") or {}), **first}
    return not _at_random(criterion, stack, {**options, "parameters": parameters}).scale_free


def _choice(criterion: Any, options: Mapping[str, Any]) -> Choice:
    parameters, own = options.get("parameters") or {}, options.get("per_matrix") or {}
    return choose_criterion(criterion, parameters, own, None)


def _at_random(criterion: Any, stack: np.ndarray, options: Mapping[str, Any]) -> CriterionReport:
    rows, columns = stack.shape[-2:]
    with jax.enable_x64(True):
        rows = choose_basis(options.get("basis"), (rows, columns), None, stack.dtype).rows
    probe = np.random.default_rng(0).uniform(-0.6, 0.6, (rows, columns)).astype(stack.dtype)
    return check_criterion(criterion, probe, parameters=options.get("parameters"))


def _probe(evaluate: Callable[..., Any], turned: np.ndarray, noise: np.ndarray) -> CriterionReport:
    values, gradients = evaluate(turned)
    size = np.abs(turned * gradients).sum(axis=(1, 2)).max()
    rounding = 1e-10 * size + 1e-14 * np.abs(values).max()

    def unchanged(*stacks: np.ndarray) -> bool:
        return all(np.abs(evaluate(stack)[0] - values).max() <= rounding for stack in stacks)

    def ranking(scale: float) -> np.ndarray:
        """The direction of the Riemannian gradient, which decides where the optima are."""
        moment = turned.mT @ evaluate(scale * turned)[1]
        skew = moment - moment.conj().mT
        return skew / np.linalg.norm(skew, axis=(1, 2), keepdims=True)

    step = 1e-6 * np.abs(turned).max() * noise
    secants = (evaluate(turned + step)[0] - evaluate(turned - step)[0]) / 2
    slopes = (gradients * step).sum(axis=(1, 2)).real
    flips = 1 - 2 * np.eye(turned.shape[2])
    order = np.arange(turned.shape[2])
    zeroed = np.where(np.abs(turned) < np.median(np.abs(turned)), 0, turned)
    varies = bool(np.ptp(values) > rounding)
    return CriterionReport(
        finite=bool(np.isfinite(values).all() and np.isfinite(gradients).all()),
        # The median, since a step may straddle a kink.
        differentiable=bool(np.median(np.abs(secants - slopes)) <= rounding),
        depends_on_rotation=varies,
        finite_at_zeros=all(np.isfinite(part).all() for part in evaluate(zeroed)),
        order_invariant=unchanged(
            turned[..., np.roll(order, 1)], turned[..., [*order[1::-1], *order[2:]]]
        ),
        sign_invariant=unchanged(*(turned * flip for flip in flips)),
        scale_free=not varies
        or all(np.allclose(ranking(1), ranking(each), atol=1e-7) for each in (0.1, 10)),
    )
