"""A huge matrix as the solver sees it: a root of A'A, and a criterion that visits the true rows.

With A = Q C, the loadings A R are Q times those of the small matrix C. So the criterion is a
function of the small loadings, and whatever is quadratic in the rows needs only them.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrot.backends.huge import passes
from jaxrot.backends.huge.blocks import Blocks
from jaxrot.backends.huge.moments import Moments
from jaxrot.geometry import Point
from jaxrot.precision import precision
from jaxrot.runtime.threads import Team
from jaxrot.search.arrange import Sizes
from jaxrot.solvers.derivatives import Place
from jaxrot.solvers.objective import Evaluation, Objective
from jaxrot.staging.hosting import hosted
from jaxrot.staging.rows import LOADINGS, PHI, RowSums

# After a step this long, the gain and the change in the slopes dwarf single precision's rounding.
_ROUGH_STEP = 5e-4
_REMODELLING_STEP = 0.02  # after which the solver is likely to ask for the stiffness


class Root(NamedTuple):
    """Transposed, as all matrices of a problem are."""

    matrix: np.ndarray
    inverse: np.ndarray

    @classmethod
    def of(cls, gram: np.ndarray) -> Root:
        values, vectors = np.linalg.eigh(gram)
        # Any invertible root gives exact slopes, so rounding may stand in for an empty direction.
        lengths = np.sqrt(np.maximum(values, precision(gram.dtype).epsilon * values[-1]))
        return cls(vectors * lengths, (vectors / lengths).conj().T)

    @property
    def is_sharp(self) -> bool:
        """Whether a weak factor's sum of squares has digits enough to divide by."""
        limits, lengths = precision(self.matrix.dtype), np.linalg.norm(self.matrix, axis=0)
        return bool(limits.epsilon * (lengths[-1] / lengths[0]) ** 2 < limits.tolerance)


class _Outer(NamedTuple):
    """The part of the criterion that has no rows, at given sums."""

    value: Any
    carried: Any
    weights: Any  # the value's slopes with respect to the sums
    slopes: Place


class Rows:
    """For one climb at a time, since each evaluation starts from what the last one found."""

    def __init__(
        self,
        split: RowSums,
        blocks: Blocks,
        root: Root,
        fixed: Mapping[int, Any],
        may_be_rough: bool,
        passed: Callable[[], None],
        moments: Moments | None,
    ) -> None:
        self._split, self._blocks, self._root, self._fixed = split, blocks, root, fixed
        self._may_be_rough, self._passed, self._moments = may_be_rough, passed, moments
        self._sums, self._pulls = split.blanks(split.sums), split.blanks(split.carried)
        self._turn: Any = np.full_like(root.matrix, np.inf)
        self._stiffness: Any = None
        self._given: tuple[Any, ...]
        self._sketching = False
        self.rough = False  # the last evaluation was

    def led_by(self, team: Team) -> Rows:
        """The same rows for another climb, which may run beside this one."""
        given = self._root, self._fixed, self._may_be_rough, self._passed, self._moments
        return Rows(self._split, self._blocks.led_by(team), *given)

    def objective(self, dense: Objective) -> Objective:
        fields: Any = vars(dense) | {"criterion": self, "twice_differentiable": False}
        return _OverRows(**fields)

    @contextmanager
    def sketching(self) -> Iterator[None]:
        """For evaluations that only lead to a start: all are rough, and none needs a model."""
        self._sketching = True
        yield
        self._sketching, self._turn = False, np.full_like(self._turn, np.inf)

    def sizes(self, point: Point) -> Sizes:
        return self._blocks.total(passes.sizes, self._blocks.rows, point.rotation.T, point.phi)

    def extent(self, loadings: Any) -> Any:
        return self._blocks.stack(passes.extent, None, loadings @ self._root.inverse).max()

    def __call__(self, loadings: Any, phi: Any) -> Any:
        return self._evaluate((loadings, phi), passes.terms)[0]

    def with_slopes(self, place: Place) -> tuple[Any, Place]:
        step = np.abs(place[0] @ self._root.inverse - self._turn).max()
        # Rough values have a bias, so after an exact one a small gain would look like a loss.
        far = step > (_ROUGH_STEP if self.rough else _REMODELLING_STEP)
        if not self._moments and (self._sketching or self._may_be_rough and far):
            modelled = step > _REMODELLING_STEP and not self._sketching
            task = passes.modelled_terms if modelled else passes.rough_terms
            value, slopes = self._evaluate(place, task)
            if np.isfinite(value + slopes[0].sum()):
                return value, slopes
        return self._evaluate(place, passes.terms)

    def stiffness(self, loadings: Any, phi: Any) -> Any:
        """The part of the sums over the rows, and the slopes that the quadratic ones add."""
        if not np.array_equal(loadings @ self._root.inverse, self._turn):
            self(loadings, phi)
        if self._stiffness is None:
            self._pass(passes.modelled_terms)
        return self._stiffness, self._quadratic

    def _evaluate(self, place: Place, task: Callable[..., Any]) -> tuple[Any, Place]:
        """The sums and the slopes come from one pass, if its guess of the outer part was right.

        It is for a criterion that is linear in its sums, or has only one. Others take a pass
        for each level of sums, and another on the way back.
        """
        self._turn, outer = place[0] @ self._root.inverse, self._outer(place)
        self.rough = task is not passes.terms
        for _ in range(2 * len(self._split.sums) + 1):
            guess = outer
            self._given = guess.carried, guess.weights
            self._sums, of_turn, self._pulls = self._pass(task)
            outer = self._outer(place)
            if (factor := _ratio(outer, guess)) is not None:
                break
        if factor is not None and factor != 1:
            of_turn, self._given = factor * of_turn, (outer.carried, outer.weights)
            self._pulls = [factor * each for each in self._pulls]
            self._stiffness = None if self._stiffness is None else factor * self._stiffness
            outer = self._outer(place) if self._pulls else outer
        self._quadratic, of_phi = outer.slopes
        return outer.value, (self._quadratic + of_turn @ self._root.inverse.T, of_phi)

    def _pass(self, task: Callable[..., Any]) -> Any:
        self._passed()
        given: tuple[Any, ...] = self._split, self._turn, self._fixed, *self._given
        results = self._moments.terms(*given) if self._moments else self._blocks.total(task, *given)
        modelled = self._moments or task is passes.modelled_terms
        results, self._stiffness = results if modelled else (results, None)
        like = self._sums, self._turn, self._pulls
        return jax.tree.map(lambda new, old: new.astype(old.dtype), results, like)

    def _outer(self, place: Place) -> _Outer:
        return hosted(_outer, self._split, self._fixed, place, self._sums, self._pulls)


def _outer(split: RowSums, fixed: Any, place: Place, sums: Any, pulls: Any) -> _Outer:
    def both(place: Place, sums: Any) -> tuple[Any, Any]:
        loadings, phi = place
        phi = jnp.eye(len(loadings), dtype=loadings.dtype) if phi is None else phi
        known = {**fixed, LOADINGS: loadings, PHI: phi, **dict(zip(split.sums, sums, strict=True))}
        ones = jnp.ones(len(loadings), loadings.real.dtype)
        value, *carried = split.evaluate(known, [split.program.result, *split.carried], ones)
        return value, carried

    (value, carried), pull_back = jax.vjp(both, place, sums)
    slopes, weights = pull_back((jnp.ones_like(value), pulls))
    return _Outer(value, carried, weights, slopes)


def _ratio(outer: _Outer, guess: _Outer) -> Any:
    """What corrects the slopes of a pass that was made on this guess; None if no factor does."""
    pairs = zip(outer.carried, guess.carried, strict=True)
    if not all(np.array_equal(*pair, equal_nan=True) for pair in pairs):
        return None
    new, old = (np.concatenate([[], *map(np.ravel, each.weights)]) for each in (outer, guess))
    if np.array_equal(new, old, equal_nan=True):
        return 1
    factor = (new / old)[np.abs(old).argmax()].real.astype(outer.value.dtype)
    close = np.abs(new - factor * old) <= 4 * precision(factor.dtype).epsilon * np.abs(new)
    return factor if close.all() and 1e-3 < abs(factor) < 1e3 else None


@dataclass(frozen=True)
class _OverRows(Objective):
    criterion: Any

    def extent(self, loadings: Any) -> Any:
        return self.criterion.extent(loadings)

    def stiffness(self, here: Evaluation, unit: Any, largest: Any) -> Any:
        of_rows, quadratic = self.criterion.stiffness(here.loadings, here.point.phi)
        small = here._replace(slopes=quadratic.conj())
        return (of_rows / unit + super().stiffness(small, unit, largest)).astype(unit.dtype)
