"""Make the columns of many loading matrices mean the same."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import jax
import numpy as np

from jaxrot.analysis.alignment.matching import procrustes, signed_permutations
from jaxrot.analysis.alignment.namespace import array_module
from jaxrot.analysis.alignment.similarity import column_lengths, cosines, floating, loadings_of
from jaxrot.annotations import Plain, TableLike
from jaxrot.labels import Axis, is_xarray, labels_of, matched
from jaxrot.labels.grids import Dimensions, Grid
from jaxrot.labels.view import View, unpacked
from jaxrot.names import look_up, suggests_options
from jaxrot.rotation import arrays
from jaxrot.rotation.factors import Factors
from jaxrot.rotation.result import Optimum, Rotation
from jaxrot.runtime import memory
from jaxrot.search.signs import turns
from jaxrot.status import RotationWarning
from jaxrot.trees import is_traced
lazy from jaxrot.analysis.uncertainty import Uncertainty, posterior

Match = Callable[[Any], Any]
_METHODS: dict[str, Match] = {"permutation": signed_permutations, "procrustes": procrustes}
_MOST_ROUNDS = 200


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """Aligned draws, as a pytree. A draw that was not finite is NaN throughout.

    Attributes:
        loadings: The stack times `transform`.
        transform: For each draw, a signed permutation or an orthogonal matrix.
        reference: What the draws were aligned to.
        congruence: Tucker's coefficient of each column with the reference's. To compare two
            draws with each other, use the function `congruence`.
        phi: The factor correlations, carried along if they were given.
        rotation: Likewise.
        scores: Likewise; they belong to the aligned loadings.
        against: What the reference is, in words.
        variables: The names of the rows, if they had any.
    """

    loadings: Plain
    transform: Plain
    reference: Plain
    congruence: Plain
    phi: Plain | None
    rotation: Plain | None
    scores: Plain | None
    against: str = field(default="the reference", metadata={"static": True})
    variables: tuple[Any, ...] | None = field(default=None, metadata={"static": True})

    def intervals(self, level: float = 0.95) -> Uncertainty:
        """The draws' means, deviations and percentiles, in the form of a bootstrap's."""
        return posterior.intervals(self, level)

    def summary(self, level: float = 0.95) -> Any:
        """The same as a DataFrame; for two leading axes, chains and draws, with the split R-hat."""
        return posterior.summary(self, level)

    def __repr__(self) -> str:
        # JAX also fills pytrees with tracers, shapes and other placeholders.
        concrete = isinstance(self.congruence, np.ndarray | jax.Array)
        if not concrete or is_traced(self.congruence) or not self.congruence.ndim:
            return f"Draws aligned to {self.against}\nLoadings: {self.loadings!r}"
        flat = np.asarray(self.congruence).reshape(-1, self.congruence.shape[-1])
        flat = flat[np.isfinite(flat).all(axis=1)]
        if not len(flat):
            return "No aligned draws"
        median, least = (
            " ".join(f"{value:.3f}" for value in each) for each in (np.median(flat, 0), flat.min(0))
        )
        return (
            f"{len(flat)} aligned draw{'s' * (len(flat) > 1)}, each compared with {self.against}\n"
            f"median congruence {median}\nleast congruence  {least}"
        )


class _Companions(NamedTuple):
    """What is carried along with the loadings."""

    phi: Any
    rotation: Any
    scores: Any
    unrotated_scores: Any


@suggests_options
def align(
    stack: TableLike | Factors | Optimum,
    reference: TableLike | Factors | Optimum | None = None,
    *,
    method: str = "permutation",
    phi: TableLike | None = None,
    rotation: TableLike | None = None,
    scores: TableLike | None = None,
    unrotated_scores: TableLike | None = None,
    dim: str | None = None,
    batch: Dimensions | None = None,
) -> Alignment:
    """Bring each draw as close as possible, by least squares, to a reference or to their mean.

    With a reference it works inside `jit`, `vmap` and `grad`. Outside, results are NumPy arrays.

    Args:
        stack: Loadings of shape (..., p, m), or a result, whose phi and rotation come along.
        reference: One matrix, or a result. Default: the mean of the aligned draws.
        method: `"permutation"` reorders and reflects columns, finding the best way exactly.
            `"procrustes"` applies any orthogonal matrix, for draws that were never rotated.
        phi: Factor correlations, (..., m, m).
        rotation: Rotation matrices, (..., m, m).
        scores: Factor scores, (..., n, m), that belong to the given loadings, as `fit.scores`
            do. A result of `rotate` has no scores of its own, and is refused with them.
        unrotated_scores: Scores that belong to the loadings before their rotation, such as a
            sampler's. They are rotated too, so that loadings times scores stays the same.
        dim: For a DataArray, as for `rotate`.
        batch: Likewise.

    >>> align([[[1, 0], [0, 2]], [[0, -1], [2, 0]]], [[1, 0], [0, 2]]).loadings[1].tolist()
    [[1.0, 0.0], [0.0, 2.0]]
    """
    match, (stack, layout) = look_up("method", method, _METHODS), unpacked(stack, dim, batch)
    given, rows = _Companions(phi, rotation, scores, unrotated_scores), None
    if layout is not None:
        given, rows = _without_layout(given, layout)
        reference = layout.plain(loadings_of(reference))
        if isinstance(reference, np.ndarray):  # its own masked cells have no say
            reference = np.where(np.isnan(reference).all(axis=-1, keepdims=True), 0, reference)
    aligned = _aligned(stack, unpacked(reference)[0], match, given)
    if layout is None:
        return aligned
    names = layout.row_names()
    return cast(
        Alignment,
        View(replace(aligned, variables=tuple(names.names) if names else None), layout, rows),
    )


def _without_layout(given: _Companions, layout: Any) -> tuple[_Companions, Any]:
    """With what the layout needs to know of the scores' rows."""
    plain, rows = {}, None
    for name, value in given._asdict().items():
        if is_xarray(value) and isinstance(layout, Grid) and name.endswith("scores"):
            plain[name], rows = layout.factor_table(value)
        else:
            plain[name] = layout.plain(value) if is_xarray(value) else value
    return _Companions(**plain), rows


def _aligned(stack: Any, reference: Any, match: Match, given: _Companions) -> Alignment:
    draws, labels = _draws(loadings_of(stack))
    given = _companions(stack, draws.shape, given)
    target = None if reference is None else _target(reference, draws, labels)

    with array_module(draws, target, given) as xp:
        if xp is np:
            *batch, rows, columns = draws.shape
            carried = sum(each.size for each in given if each is not None)
            numbers = math.prod(batch) * columns * (rows + 4 * columns) + carried
            memory.require(numbers * arrays.working_dtype(draws).itemsize)
        draws = floating(draws, xp)
        valid = xp.isfinite(draws).all(axis=(-2, -1))
        if match is procrustes and given.phi is not None:
            valid &= _uncorrelated(stack, given.phi)
        sound = xp is np and valid.all()
        if xp is np and not sound:
            message = f"{np.sum(~valid)} of {valid.size} draws are not finite, and were left out"
            warnings.warn(message, RotationWarning, stacklevel=4)
        against = "the mean of the draws" if target is None else "the given reference"
        target = _iterated_mean(draws, valid, match) if target is None else xp.asarray(target)
        inputs = draws, floating(target, xp), match
        loadings, transform, congruence = (
            _matched(*inputs) if sound else _matched_apart(*inputs, valid)
        )
        carried = _carried(given, transform)
    names = tuple(labels.names) if labels and xp is np and draws.ndim > 2 else None
    return Alignment(loadings, transform, target, congruence, *carried, against, names)


def _draws(stack: Any) -> tuple[Any, Axis | None]:
    listed = isinstance(stack, list | tuple) and len(stack) > 0
    labels = labels_of(stack[0] if listed else stack).rows
    if listed and labels is not None:
        stack = [arrays.numeric(each, "a draw", labels) for each in stack]
    elif listed and any(isinstance(each, jax.core.Tracer) for each in stack):
        stack = jax.numpy.asarray(stack)
    return arrays.loadings_array(stack), labels


def _target(reference: Any, draws: Any, labels: Axis | None) -> Any:
    target = arrays.numeric(loadings_of(reference), "the reference", labels)
    if target.shape != draws.shape[-2:]:
        raise ValueError(
            f"the reference has shape {target.shape}, but the draws have {draws.shape[-2:]}"
        )
    if target.dtype.kind == "c" and draws.dtype.kind != "c":
        raise ValueError("a complex reference needs complex loadings")
    if not is_traced(target):
        arrays.require_finite(np.asarray(target), "the reference")
    return target


def _companions(stack: Any, shape: tuple[int, ...], given: _Companions) -> _Companions:
    if loadings_of(stack) is not stack:
        absent = (name for name in ("phi", "rotation") if getattr(given, name) is None)
        given = given._replace(**{name: getattr(stack, name, None) for name in absent})
    _require_clear_scores(stack, given)
    factors = labels_of(given.rotation).rows
    ordered = matched(given.unrotated_scores, "unrotated_scores", factors, optional=True, axis=1)
    given = given._replace(unrotated_scores=ordered)

    def checked(name: str, value: Any) -> Any:
        array = None if value is None else arrays.numeric(value, name)
        if array is not None and (array.shape[:-2], array.shape[-1:]) != (shape[:-2], shape[-1:]):
            raise ValueError(
                f"{name} must have the axes {shape[:-2]} and {shape[-1]} columns, "
                f"not shape {array.shape}"
            )
        return array

    return _Companions(*map(checked, given._fields, given, strict=True))


def _require_clear_scores(stack: Any, given: _Companions) -> None:
    if given.scores is not None and given.unrotated_scores is not None:
        raise ValueError("give either scores or unrotated_scores, not both")
    if given.scores is not None and isinstance(stack, Rotation | Optimum):
        raise ValueError(
            "with a result of rotate, scores could belong to its input or to its output. Give "
            "those of the input, such as a sampler's, as unrotated_scores; for rotated ones, use "
            "align(result.loadings, phi=result.phi, rotation=result.rotation, scores=...)"
        )
    if given.unrotated_scores is not None and given.rotation is None:
        raise ValueError(
            "unrotated_scores need the rotation: align the result of rotate, or give rotation; "
            "scores that belong to these very loadings go in scores"
        )


def _uncorrelated(stack: Any, phi: Any) -> Any:
    """An error where that can be known; traced draws whose factors correlate end as NaN."""
    correlated = (abs(phi - np.eye(phi.shape[-1])) > 1e-5).any(axis=(-2, -1))
    oblique = isinstance(stack, Rotation) and stack.method.correlated
    if oblique if is_traced(correlated) else correlated.any():
        raise ValueError(
            "an orthogonal turn would spoil correlated factors; use method='permutation'"
        )
    return ~correlated


def _matched(draws: Any, target: Any, match: Match) -> tuple[Any, Any, Any]:
    """The aligned loadings, their transformations, and their congruence with the target."""
    products = draws.conj().mT @ target
    transform = match(products).astype(draws.dtype, copy=False)
    loadings = draws @ transform
    lengths = column_lengths(loadings) * column_lengths(target)
    return loadings, transform, cosines((transform.conj() * products).real.sum(axis=-2), lengths)


def _matched_apart(draws: Any, target: Any, match: Match, valid: Any) -> tuple[Any, Any, Any]:
    """The same where some draws may be bad, or a traced target."""
    xp, size = draws.__array_namespace__(), abs(target).max()
    finite = xp.isfinite(size)
    valid = (valid & finite)[..., None, None]
    # They are replaced on the way in, or they would spoil the gradient of the shared target.
    target = xp.where(finite, target, 1) / xp.where(finite & (size > 0), size, 1)
    loadings, transform, congruence = _matched(
        xp.where(valid, draws, target.astype(draws.dtype)), target, match
    )
    # On the way out each is NaN as a function of itself, so that its derivative is NaN too.
    blank = (draws * xp.where(valid, 0, np.nan).astype(draws.dtype)).sum(axis=-2, keepdims=True)
    return (
        xp.where(valid, loadings, blank),
        xp.where(valid, transform, blank),
        xp.where(valid[..., 0], congruence, blank[..., 0, :].real),
    )


def _carried(given: _Companions, transform: Any) -> tuple[Any, Any, Any]:
    xp = transform.__array_namespace__()
    phi, rotation, scores, unrotated_scores = (
        None if each is None else xp.asarray(each) for each in given
    )
    if unrotated_scores is not None:
        scores = unrotated_scores @ xp.linalg.inv(floating(rotation, xp)).mT
    return (
        None if phi is None else transform.conj().mT @ phi @ transform,
        None if rotation is None else rotation @ transform,
        None if scores is None else scores @ transform.conj(),
    )


def _iterated_mean(draws: Any, valid: Any, match: Match) -> np.ndarray:
    """Each round lowers the spread. The mean ends sorted and signed as `rotate` would have it."""
    if not isinstance(draws, np.ndarray):
        raise ValueError(
            "inside jit, vmap or grad, align needs a reference, such as the first draw or the "
            "reference of an earlier alignment"
        )
    draws = draws[valid]
    if not len(draws):
        return np.zeros(draws.shape[1:])
    mean = draws[0]
    for _ in range(_MOST_ROUNDS):
        previous, mean = mean, (draws @ match(draws.conj().mT @ mean)).mean(axis=0)
        if np.abs(mean - previous).max() <= np.finfo(mean.dtype).eps ** 0.6 * np.abs(mean).max():
            break
    mean = mean[:, np.argsort(-np.linalg.norm(mean, axis=0), kind="stable")]
    return mean * turns(mean.T)
