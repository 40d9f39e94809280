"""How the rotation of one matrix ended."""

from enum import IntEnum


class Status(IntEnum):
    """The codes in `Rotation.status`. Only `CONVERGED` vouches for a result."""

    CONVERGED = 0
    MAX_STEPS = 1
    STALLED = 2
    COLLAPSED = 3
    NOT_EXTRACTED = 4
    NOT_FINITE = 5
    INVALID_INPUT = 6

    @property
    def message(self) -> str:
        """What happened, and what to do about it."""
        return _MESSAGES[self]


_MESSAGES = {
    Status.CONVERGED: "converged",
    Status.MAX_STEPS: "the step limit came before convergence; raise max_steps",
    Status.STALLED: (
        "no step improves the criterion although its gradient is not zero; "
        "if the criterion is not smooth, try solver='bfgs'"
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
}


class RotationWarning(UserWarning):
    """Some matrix of a call did not converge."""


class FitWarning(UserWarning):
    """A factor model was fitted, but its solution is improper or its data are."""
