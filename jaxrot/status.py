"""How the rotation of one matrix ended."""

from enum import IntEnum
from typing import Any


class Status(IntEnum):
    """The codes in `Rotation.status`. Only `CONVERGED` vouches for a result.

    Up to `INVALID_INPUT` they rise with the gravity of the failure, so the worse of two is the
    larger. `UNMATCHED`, which only `rotate_groups` gives, ranks with `COLLAPSED`.
    """

    CONVERGED = 0
    MAX_STEPS = 1
    STALLED = 2
    COLLAPSED = 3
    NOT_EXTRACTED = 4
    NOT_FINITE = 5
    INVALID_INPUT = 6
    UNMATCHED = 7

    @property
    def message(self) -> str:
        """What happened, and what to do about it."""
        return _MESSAGES[self]


_MESSAGES = {
    Status.CONVERGED: "converged",
    Status.MAX_STEPS: (
        "the step limit came before convergence; raise max_steps, or lighten any very heavy penalty"
    ),
    Status.STALLED: (
        "the climb ended where no maximum could be confirmed; the criterion may jump, underflow "
        "(maximise its logarithm), have a wrong derivative rule (check_criterion tells), or hold a "
        "penalty so heavy, or a barrier so light, that rounding hides the rest"
    ),
    Status.COLLAPSED: (
        "the factors collapsed (their correlation matrix became singular), so there is no "
        "oblique solution; use fewer factors, another criterion or, with oblimin, a smaller gamma"
    ),
    Status.NOT_EXTRACTED: "the extraction of the factors did not converge; try fewer factors",
    Status.NOT_FINITE: (
        "the criterion or its gradient is NaN, infinite or too small to represent at the start; "
        "guard logarithms, roots and divisions, rescale extreme loadings, or give another init"
    ),
    Status.INVALID_INPUT: (
        "the matrix, its weights or its init hold NaN or infinity, or the weights are negative "
        "or all zero; "
        "or, in an analysis, the data are constant or singular"
    ),
    Status.UNMATCHED: (
        "at every optimum some factor of one group is more like another factor of the others; "
        "raise agreement, or use fewer factors"
    ),
}


def has_no_result(status: Any) -> Any:
    """Whether the result is NaN, for a code or an array of them."""
    return (status == Status.NOT_FINITE.value) | (status == Status.INVALID_INPUT.value)


def advice(status: Status, named_solver: bool, single_precision: bool) -> str:
    """The message, with whatever the caller could change in the call."""
    if status not in (Status.MAX_STEPS, Status.STALLED):
        return status.message
    message = status.message
    if named_solver:
        message += "; without solver=, rotate finds one that suits kinks and stiff penalties"
    return message + ("; double precision may help" if single_precision else "")


class RotationWarning(UserWarning):
    """Some matrix of a call did not converge."""


class FitWarning(UserWarning):
    """A factor model was fitted, but its solution is improper or its data are."""
