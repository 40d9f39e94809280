"""Make the columns of many loading matrices mean the same."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from jaxrot.engine.signs import turns
from jaxrot.names import look_up, suggests_options
from jaxrot.rotation import arrays
from jaxrot.status import RotationWarning

_MOST_ROUNDS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """Aligned draws. A draw that was not finite is NaN throughout.

    Attributes:
        loadings: The stack times `transform`.
        transform: For each draw, a signed permutation or an orthogonal matrix.
        reference: What the draws were aligned to.
        congruence: Tucker's coefficient of each column with the reference's.
        phi: The factor correlations, carried along if they were given.
        rotation: Likewise.
        scores: Likewise.
    """

    loadings: np.ndarray
    transform: np.ndarray
    reference: np.ndarray
    congruence: np.ndarray
    phi: np.ndarray | None
    rotation: np.ndarray | None
    scores: np.ndarray | None

    def __repr__(self) -> str:
        flat = self.congruence.reshape(-1, self.congruence.shape[-1])
        flat = flat[np.isfinite(flat).all(axis=1)]
        if not len(flat):
            return "No aligned draws"
        median, least = (
            " ".join(f"{value:.3f}" for value in each) for each in (np.median(flat, 0), flat.min(0))
        )
        return f"{len(flat)} aligned draws\nmedian congruence {median}\nleast congruence  {least}"


@suggests_options
def align(
    stack: Any,
    reference: Any = None,
    *,
    method: str = "permutation",
    phi: Any = None,
    rotation: Any = None,
    scores: Any = None,
) -> Alignment:
    """Bring each draw as close as possible, by least squares, to a reference or to their mean.

    Args:
        stack: Loadings of shape (..., p, m), or a batch result, whose phi and rotation come along.
        reference: One matrix, or a result. Default: the mean of the aligned draws.
        method: `"permutation"` reorders and reflects columns, finding the best way exactly.
            `"procrustes"` applies any orthogonal matrix, for draws that were never rotated.
        phi: Factor correlations, (..., m, m).
        rotation: Rotation matrices, (..., m, m).
        scores: Factor scores, (..., n, m).

    >>> align([[[1, 0], [0, 2]], [[0, -1], [2, 0]]], [[1, 0], [0, 2]]).loadings[1].tolist()
    [[1.0, 0.0], [0.0, 2.0]]
    """
    permute = look_up("method", method, {"permutation": True, "procrustes": False})
    if hasattr(stack, "phi") and hasattr(stack, "loadings"):
        phi, rotation = (
            getattr(stack, name) if given is None else given
            for name, given in (("phi", phi), ("rotation", rotation))
        )
        stack = stack.loadings
    labels = arrays.labels_of(stack[0] if isinstance(stack, list | tuple) and stack else stack)
    if labels is not None and isinstance(stack, list | tuple):
        stack = [arrays.numeric(each, "a draw", labels) for each in stack]
    draws = np.asarray(arrays.loadings_array(stack))
    draws = draws.astype(arrays.working_dtype(draws), copy=False)
    batch, columns = draws.shape[:-2], draws.shape[-1]
    phi, rotation, scores = (
        _companion(name, given, batch, columns)
        for name, given in (("phi", phi), ("rotation", rotation), ("scores", scores))
    )
    if not permute and phi is not None and (np.abs(phi - np.eye(columns)) > 1e-5).any():
        raise ValueError(
            "an orthogonal turn would spoil correlated factors; use method='permutation'"
        )

    valid = np.isfinite(draws).all(axis=(-2, -1))
    if not valid.all():
        message = f"{np.sum(~valid)} of {valid.size} draws are not finite, and were left out"
        warnings.warn(message, RotationWarning, stacklevel=3)
    fit, sound = _signed_permutations if permute else _procrustes, draws[valid]
    if reference is None:
        target = _iterated_mean(sound, fit)
    else:
        target = np.asarray(
            arrays.numeric(getattr(reference, "loadings", reference), "the reference", labels)
        )
        if target.shape != draws.shape[-2:]:
            raise ValueError(
                f"the reference has shape {target.shape}, but the draws have {draws.shape[-2:]}"
            )
        arrays.require_finite(target, "the reference")
    transform = np.full((*batch, columns, columns), np.nan, draws.dtype)
    transform[valid] = fit(sound.conj().mT @ target)

    loadings = draws @ transform
    lengths = np.linalg.norm(loadings, axis=-2) * np.linalg.norm(target, axis=0)
    return Alignment(
        loadings=loadings,
        transform=transform,
        reference=target,
        congruence=(loadings * target.conj()).real.sum(axis=-2)
        / np.where(lengths == 0, 1, lengths),
        phi=None if phi is None else transform.conj().mT @ phi @ transform,
        rotation=None if rotation is None else rotation @ transform,
        scores=None if scores is None else scores @ transform.conj(),
    )


def _companion(name: str, given: Any, batch: tuple[int, ...], columns: int) -> Any:
    array = None if given is None else np.asarray(arrays.numeric(given, name))
    if array is not None and (array.shape[:-2], array.shape[-1:]) != (batch, (columns,)):
        raise ValueError(
            f"{name} must have the axes {batch} and {columns} columns, not shape {array.shape}"
        )
    return array


def _signed_permutations(products: np.ndarray) -> np.ndarray:
    """The best ones for the products of the draws' columns with the reference's."""
    sizes, index = np.abs(products), np.arange(products.shape[-1])
    places = sizes.argmax(axis=-1)
    # Where no two columns want the same place, giving each its wish is optimal.
    for draw in np.flatnonzero((np.sort(places, axis=-1) != index).any(axis=-1)):
        places[draw] = linear_sum_assignment(sizes[draw], maximize=True)[1]
    return np.where(places[..., None] == index, np.where(sizes > 0, np.sign(products), 1), 0)


def _procrustes(products: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(products)
    return left @ right


def _iterated_mean(draws: np.ndarray, fit: Any) -> np.ndarray:
    """Each round lowers the spread. The mean ends sorted and signed as `rotate` would have it."""
    if not len(draws):
        return np.zeros(draws.shape[1:])
    mean = draws[0]
    for _ in range(_MOST_ROUNDS):
        previous, mean = mean, (draws @ fit(draws.conj().mT @ mean)).mean(axis=0)
        if np.abs(mean - previous).max() <= np.finfo(mean.dtype).eps ** 0.6 * np.abs(mean).max():
            break
    mean = mean[:, np.argsort(-np.linalg.norm(mean, axis=0), kind="stable")]
    return mean * turns(mean.T)
