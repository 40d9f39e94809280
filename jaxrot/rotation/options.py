"""The options of a rotation, declared once for every interface.

Nothing heavy is imported here, so that the command's help is instant.
"""

# ruff: noqa: UP037 (the annotations are read at import, so quotes keep their imports lazy)

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from os import PathLike
from typing import Annotated, Any, NamedTuple, TypedDict, cast

lazy import jax
lazy import optax

from jaxrot.names import unknown
lazy from jaxrot.annotations import TableLike
lazy from jaxrot.backends import Backend
lazy from jaxrot.geometry import Geometry
lazy from jaxrot.solvers import Solver


class Role(Enum):
    PROBLEM = auto()  # what is maximised, and over what
    STARTS = auto()  # where the search begins
    CLIMB = auto()  # how it gets on from there
    REPORT = auto()  # what the result shows
    EXECUTION = auto()  # where it runs, which changes no result


class Flag(NamedTuple):
    """An option on the command line. `reads` says what its word stands for."""

    names: str
    reads: str  # "switch", "int", "float", "word", "file", "word or file" or "assignments"
    help: str
    metavar: str | None = None
    alone: str | None = None  # its value if it is given without one


class Option:
    def __init__(self, default: object, role: Role, doc: str, *flags: Flag) -> None:
        self.default, self.role, self.doc, self.flags = default, role, doc, flags


# fmt: off
class Options(TypedDict, total=False):
    """The keywords that `rotate`, the analyses and the estimators' `rotation_options` take."""

    oblique: Annotated["bool | TableLike | Geometry | None", Option(
        None, Role.PROBLEM,
        "Let the factors correlate: all of them, or the pairs that are true in a symmetric m x m "
        "mask. The default is orthogonal, except for criteria that are oblique by nature, such as "
        "oblimin and promax.",
        Flag("--oblique", "switch", "let the factors correlate"),
        Flag("--oblique-mask", "file", "m x m: 1 for pairs that may correlate, else 0", "FILE"),
    )]
    normalize: Annotated["bool | str | TableLike | None", Option(
        None, Role.PROBLEM,
        '`"kaiser"` (or `True`), `"cureton-mulaik"`, or numbers to multiply the rows by while the '
        "criterion judges them.",
        Flag(
            "--normalize", "word or file",
            "kaiser (if no value is given), cureton-mulaik, or a file of row weights",
            "WEIGHTS", alone="kaiser",
        ),
    )]
    basis: Annotated["str | TableLike | Callable[[Any], Any] | None", Option(
        None, Role.PROBLEM,
        '`"cosine"`, `"fourier"` or `"b-spline"`, with any number of functions as in '
        '`"b-spline:20"`; a matrix, dense or sparse, with a basis vector in each column; or a '
        "linear function from loadings to coefficients. The criterion judges the coefficients; the "
        "loadings come back in the original coordinates.",
        Flag("--basis", "word or file", "cosine, fourier, b-spline[:N], or a file of columns"),
    )]
    parameters: Annotated[Mapping[str, Any] | None, Option(
        None, Role.PROBLEM,
        "Keyword arguments for the criterion, as `functools.partial` would bind them.",
        Flag(
            "-p --parameter", "assignments",
            "a number or a file for the criterion, as in gamma=0.5 or target=target.csv",
            "NAME=VALUE",
        ),
    )]
    per_matrix: Annotated[Mapping[str, Any] | None, Option(
        None, Role.PROBLEM,
        "Keyword arguments that differ between matrices, with the batch's leading axes. Each is an "
        "array, or a pytree of arrays.",
    )]
    n_starts: Annotated[int | None, Option(
        None, Role.STARTS,
        "How many starts to try: `init`, then random ones. By default, from 16 to 128, until no "
        "further optimum is to be expected.",
        Flag("--starts --n-starts", "int", "default: 16 to 128, as needed", "N"),
    )]
    init: Annotated["TableLike | None", Option(
        None, Role.STARTS,
        "The first start, projected on the admissible rotations. Default: the identity.",
        Flag("--init", "file", "the first start, an m x m matrix", "FILE"),
    )]
    seed: Annotated["int | jax.Array", Option(
        0, Role.STARTS,
        "A whole number or a JAX key. It chooses the random starts, which are the same for every "
        "matrix.",
        Flag("--seed", "int", "for everything random; default: 0"),
    )]
    solver: Annotated["str | Solver | optax.GradientTransformation | None", Option(
        None, Role.CLIMB,
        'A name in `jaxrot.solvers.SOLVERS`, such as `"newton"`; a `Solver`; or an optax '
        "transformation. The default is L-BFGS, and BFGS for a criterion with kinks or wherever "
        "L-BFGS stalls.",
        Flag("--solver", "word", "such as lbfgs, newton, conjugate-gradient, svd or pairwise"),
    )]
    tol: Annotated[float | None, Option(
        None, Role.CLIMB,
        "The estimated distance from the optimum at which to stop, relative to the largest "
        "loading. Default: 3e-8, or 1e-5 in single precision.",
        Flag("--tol", "float", "distance from the optimum at which to stop"),
    )]
    max_steps: Annotated[int | None, Option(
        None, Role.CLIMB,
        "The most steps for each start.",
        Flag("--max-steps", "int", "for each start", "N"),
    )]
    optima: Annotated[int | None, Option(
        None, Role.REPORT,
        "How many distinct optima to keep. Default: all for one matrix, none for a batch.",
    )]
    sort: Annotated[bool, Option(
        True, Role.REPORT,
        "Order the columns by variance, and make them mostly positive. If false, they keep the "
        "order and signs of the first start.",
    )]
    history: Annotated[bool, Option(
        False, Role.REPORT,
        "Keep the value, gradient norm and step length of each step from the best start. "
        "`max_steps` is then 2,000 by default, and extreme loadings are not rescaled.",
    )]
    device: Annotated["str | jax.Device | Sequence[jax.Device] | None", Option(
        None, Role.EXECUTION,
        '`"cpu"`, `"gpu"` (all local ones), a JAX device, or a list of devices to share the batch, '
        "which may span processes. By default, a job goes to a GPU only if that saves more "
        "time than compiling for it takes.",
        Flag("--device", "word", "cpu or gpu; default: by the size of the job"),
    )]
    backend: Annotated["str | Backend | None", Option(
        None, Role.EXECUTION,
        '`"loops"` solves one matrix after another, `"lanes"` all side by side. Default: loops on '
        "a CPU, and lanes on any other device.",
        Flag("--backend", "word", "loops or lanes; default: by the device"),
    )]
    n_jobs: Annotated[int | None, Option(
        None, Role.EXECUTION,
        "The most threads; -1 is every core, and -2 all but one. Default: as many as the process's "
        "affinity, its CPU quota and OMP_NUM_THREADS allow.",
        Flag("-j --jobs", "int", "the most threads; default: every core", "N"),
    )]
    progress: Annotated[bool, Option(
        False, Role.EXECUTION,
        "Show a progress bar once a run has lasted a second.",
    )]


class RotateOptions(Options, total=False):
    """With what only `rotate` itself takes."""

    dim: Annotated[str | None, Option(
        None, Role.REPORT,
        "For a DataArray, the dimension of the factors. Default: one called mode, factor or "
        "component, or else the second of two.",
    )]
    batch: Annotated[str | Sequence[str] | None, Option(
        None, Role.REPORT,
        "For a DataArray, the dimensions that count matrices; the rest are the variables. Default: "
        "chain and draw.",
    )]
    out: Annotated[str | PathLike[str] | None, Option(
        None, Role.EXECUTION,
        "A new or empty folder for the results, as memory-mapped .npy files.",
    )]
# fmt: on


OPTIONS: dict[str, Option] = {
    name: kind.__metadata__[0] for name, kind in RotateOptions.__annotations__.items()
}
_DEFAULTS = {name: option.default for name, option in OPTIONS.items()}


def completed(given: Mapping[str, Any]) -> RotateOptions:
    return cast(RotateOptions, {**_DEFAULTS, **given})


def require_known(caller: Callable[..., Any], given: Iterable[str], kind: type = Options) -> None:
    for name in given:
        if name not in kind.__annotations__:
            known = {*kind.__annotations__, *inspect.signature(caller).parameters} - {"options"}
            raise TypeError(unknown(f"option of {caller.__name__}", name, known))


def with_roles(options: Mapping[str, Any], *roles: Role) -> dict[str, Any]:
    return {name: value for name, value in options.items() if OPTIONS[name].role in roles}


def spelled_out[Function: Callable[..., Any]](function: Function) -> Function:
    """Put every option in the place of `**options`, in the signature and in the docstring."""
    signature, indent = inspect.signature(function), " " * 4
    *own, _ = signature.parameters.values()
    keywords = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in _DEFAULTS.items()
    )
    function.__signature__ = signature.replace(parameters=[*own, *keywords])  # type: ignore[attr-defined]
    entries = "\n".join(
        textwrap.fill(
            f"{name}: {option.doc}", 96, initial_indent=indent, subsequent_indent=2 * indent
        )
        for name, option in OPTIONS.items()
    )
    function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace(
        f"{indent}**options", entries
    )
    return function
