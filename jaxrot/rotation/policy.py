"""Which solver climbs, and what vouches for its result."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from jaxrot import tuning
from jaxrot.geometry import Geometry
from jaxrot.names import look_up
from jaxrot.rotation.criterion import Choice
from jaxrot.solvers import BFGS, LBFGS, SOLVERS, Newton, Solver
from jaxrot.staging.inspection import has_kinks
from jaxrot.staging.program import Program
lazy from jaxrot.solvers.transformation import Transformation

_MOST_BFGS_COORDINATES = 40**2  # its matrix has their square


class Care(Enum):
    USUAL = auto()
    UNSCREENED = auto()  # examine at once what would be left for a second attempt
    THOROUGH = auto()  # for matrices on which the usual solver failed


class Policy(NamedTuple):
    """As in `Plan`."""

    solver: Solver
    examined: bool = True
    screened: bool = False
    fallback: Solver | None = None


class Unexamined(NamedTuple):
    """A solver whose own word is taken, for a caller who checks the result in another way."""

    solver: Solver


def choose_policy(
    given: Any,
    choice: Choice,
    program: Program,
    geometry: Geometry,
    own: Mapping[str, Any],
    care: Care,
) -> Policy:
    if given is not None:
        examined = not isinstance(given, Unexamined)
        name = choice.name if choice.built_in else None
        parameters = choice.defaults | choice.parameters | dict.fromkeys(own)
        solver = as_solver(given) if examined else given.solver
        return Policy(solver.suited(name, parameters, program.arguments[0], geometry), examined)
    rows, columns = program.arguments[0].shape
    sturdy = BFGS() if columns**2 / geometry.groups <= _MOST_BFGS_COORDINATES else Newton()
    if care is Care.THOROUGH:
        return Policy(sturdy)
    quick = LBFGS(tuning.lbfgs_memory(rows, columns, geometry.correlated, geometry.modelled))
    kinked = has_kinks(program) if choice.traits.kinked is None else choice.traits.kinked
    first = sturdy if kinked and isinstance(sturdy, BFGS) else quick
    trusted = geometry.modelled and choice.is_proven(own) and (first is sturdy or not kinked)
    if trusted and (care is Care.USUAL or not choice.traits.delicate):
        return Policy(first, examined=False, screened=choice.traits.delicate)
    return Policy(first, fallback=None if first is sturdy else sturdy)


def as_solver(given: Any) -> Solver:
    if isinstance(given, str):
        return look_up("solver", given, SOLVERS)
    if isinstance(given, Solver):
        return given
    if hasattr(given, "init") and hasattr(given, "update"):
        return Transformation(given)
    raise TypeError(
        f"solver must be a name, a Solver or an optax transformation such as optax.adam(0.05), "
        f"not {given!r}"
    )
