"""The command line's grammar. It imports nothing heavy, so that help is instant."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any, NoReturn

from jaxrot import __version__
from jaxrot.rotation.options import OPTIONS, Role

_CONTENTS = "the loadings (.csv, .npy) or everything (.xlsx, .json, .npz)"
_READING: dict[str, dict[str, Any]] = {
    "switch": {"action": BooleanOptionalAction},
    "int": {"type": int},
    "float": {"type": float},
    "file": {"type": Path},
    "word or file": {"type": lambda word: Path(word) if _is_file(Path(word)) else word},
    "assignments": {"action": "append"},
}


def _is_file(path: Path) -> bool:
    return bool(path.suffix) or path.is_file()


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def build_parser() -> ArgumentParser:
    parser = _Parser(prog="jaxrot", description="Rotate factors and principal components.")
    parser.add_argument("--version", action="version", version=f"jaxrot {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    rotate = command("rotate", "rotate a loading matrix, or a stack of them")
    rotate.add_argument("file", type=Path, help="a text table, .xlsx, or .npy of shape (..., p, m)")
    _rotation(rotate, "varimax")
    _search(rotate)
    _output(rotate, _CONTENTS)
    _reading(rotate)

    pca = command("pca", "principal components of a data table, rotated if you name a criterion")
    add, _ = _analysis(pca, "components", None)
    add("--standardize", action="store_true", help="use correlations rather than covariances")
    add("--on", choices=["loadings", "directions"], default="loadings", help="what to rotate")
    add("--subset", metavar="2,3", help="rotate only these; auto: groups of near-equal eigenvalues")
    add = pca.add_argument_group("NetCDF fields, whose results go to .nc").add_argument
    add("--variable", metavar="NAME", help="the field, if the file has several")
    add(
        "--dim",
        dest="observations",
        default="time",
        metavar="A,B",
        help="of the observations; default: time",
    )
    add("--coslat", action="store_true", help="weight the cells by their areas")

    factor = command("factor", "factor analysis of a data table or a correlation matrix")
    add, add_intervals = _analysis(factor, "factors", "varimax")
    add(
        "--method", choices=["auto", "ml", "minres", "pa"], default="auto",
        help="default: ml, or minres for polychorics",
    )  # fmt: skip
    add(
        "--correlation", choices=["auto", "pearson", "polychoric"], default="auto",
        help="default: polychoric if no item has more than four categories",
    )  # fmt: skip
    add(
        "--standardize", action=BooleanOptionalAction, default=True,
        help="without it, loadings are in the variables' own units",
    )  # fmt: skip
    add("--robust", action="store_true", help="scale the test of fit for non-normal data")
    add(
        "--score-method", choices=["regression", "bartlett", "ten-berge", "anderson-rubin"],
        default="regression", help="default: regression",
    )  # fmt: skip
    add_intervals("--standard-errors", action="store_true", help="intervals without resampling")
    add = factor.add_argument_group("report").add_argument
    add("--count", action="store_true", help="other rules for the number, and a table of fits")
    add("--reliability", action="store_true", help="alpha and omega of each factor's items")
    add("--schmid-leiman", action="store_true", help="a general factor, and omega hierarchical")
    add("--diagram", type=Path, metavar="FILE", help="draw a path diagram (.png, .pdf, .svg)")

    benchmark = command("benchmark", "compare how solvers converge, or criteria")
    add = benchmark.add_argument
    add("file", nargs="?", type=Path, help="loadings, as for rotate; default: simulated ones")
    add(
        "--simulate", nargs=3, type=int, default=[100, 25, 5], metavar=("N", "P", "M"),
        help="without a file, N matrices of P x M; default: 100 25 5",
    )  # fmt: skip
    add("--variance-ratio", type=float, default=1, metavar="R", help="of simulated factors")
    add(
        "--solvers", metavar="A,B",
        help="all, or such as lbfgs, plain-lbfgs, newton, conjugate-gradient, svd, pairwise, adam",
    )  # fmt: skip
    add("--criteria", metavar="A,B", help="compare these instead: their optima, and recovery")
    add("--pattern", type=Path, metavar="FILE", help="the true loadings, for --criteria")
    add(
        "--starts",
        dest="n_starts",
        type=int,
        metavar="N",
        help="for each matrix; default: enough for 100 runs, or 100 with --criteria",
    )
    _flags(add, ["seed", "tol", "max_steps", "n_jobs"])
    _rotation(benchmark, "varimax")
    _output(benchmark, "the table (.csv, .json)", plot="convergence curves and profiles")
    _reading(benchmark)

    listing = command("criteria", "list the built-in criteria, or describe one")
    listing.add_argument("name", nargs="?", help="a criterion to describe")
    return parser


def _analysis(parser: ArgumentParser, things: str, criterion: str | None) -> tuple[Any, Any]:
    """Returns where to add further options of the analysis, and further kinds of interval."""
    parser.add_argument(
        "file",
        type=Path,
        help="one column a variable: text, .xlsx, .sav, .dta, .parquet, .npy, ...",
    )
    group = parser.add_argument_group("analysis")
    add, add_intervals = group.add_argument, group.add_mutually_exclusive_group().add_argument
    add(
        "-n",
        f"--{things}",
        f"--n-{things}",
        dest="number",
        type=int,
        metavar="N",
        help="default: chosen from the data",
    )
    add("--corr", action="store_true", help="the file holds correlations or covariances")
    add("--n-obs", type=int, metavar="N", help="the sample size behind --corr")
    add(
        "--diagonal", choices=["variances", "reliabilities", "absent"],
        help="what that of --corr holds, if a message asks",
    )  # fmt: skip
    policies = ["pairwise", "complete"] + ["fiml"] * (things == "factors")
    add("--missing", choices=policies, default="pairwise", help="default: pairwise")
    add(
        "--na", action="append", metavar="CODE",
        help="a number or word that means missing, COLUMN=CODE, or none; it may be repeated",
    )  # fmt: skip
    add("--names", metavar="A,B", help=f"for the {things}")
    add("--reflect", metavar="A,B", help=f"turn these {things} round")
    add("--scores", type=Path, metavar="FILE", help="write each row's scores")
    add("--hide", type=float, metavar="SIZE", help="sort the table and hide smaller loadings")
    add("--level", type=float, default=0.95, help="of intervals; default: 0.95")
    add_intervals("--bootstrap", type=int, metavar="N", help="intervals from N replicates")
    add_intervals("--jackknife", action="store_true", help="intervals from leaving out each row")
    _rotation(parser, criterion)
    _search(parser)
    _output(parser, _CONTENTS, plot="the loadings and the scree")
    _reading(parser)
    return add, add_intervals


def _rotation(parser: ArgumentParser, default: str | None) -> None:
    add = parser.add_argument_group("rotation").add_argument
    add(
        "-c", "--criterion", "--rotation", default=default, metavar="NAME",
        help=f"a built-in (see `jaxrot criteria`) or FILE.py:FUNCTION; default: {default}",
    )  # fmt: skip
    _flags(add, _having(Role.PROBLEM))


def _search(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("search").add_argument
    _flags(add, _having(Role.STARTS, Role.CLIMB, Role.EXECUTION))


def _having(*roles: Role) -> list[str]:
    return [name for name, option in OPTIONS.items() if option.role in roles]


def _flags(add: Any, names: list[str]) -> None:
    """Each flag is stored under the name of its option."""
    for name in names:
        for flag in OPTIONS[name].flags:
            keywords = {"default": OPTIONS[name].default, **_READING.get(flag.reads, {})}
            if flag.metavar:
                keywords["metavar"] = flag.metavar
            if flag.alone:
                keywords |= {"nargs": "?", "const": flag.alone}
            add(*flag.names.split(), dest=name, help=flag.help, **keywords)


def _output(parser: ArgumentParser, contents: str, plot: str | None = None) -> None:
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", type=Path, metavar="FILE", help=f"write {contents}")
    if plot:
        add("--plot", type=Path, metavar="FILE", help=f"draw {plot} (.png, .pdf, .svg)")
    add("--json", action="store_true", help="print JSON instead of tables")
    add("-q", "--quiet", action="store_true", help="no progress bar, no word of what was read")
    add("--traceback", action="store_true", help="show where an error arose")


def _reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading tables").add_argument
    add("--header", action=BooleanOptionalAction, help="whether there is a row of column names")
    add("--labels", action=BooleanOptionalAction, help="whether the first column holds labels")
    add("--drop", action="append", default=[], metavar="NAME", help="leave out a row or column")
    add(
        "--columns", metavar="A,B", help="only these; also ranges such as q1:q9, and patterns: 'q*'"
    )
    add("--keep", action="append", default=[], metavar="NAME", help="it does hold values")
    add("--skip", type=int, default=0, metavar="N", help="ignore the first N lines")
    add("--delimiter", metavar="CHARACTER", help="such as ';', tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    add("--encoding", help="such as cp1252, for text that is not Unicode")
    add("--sheet", help="the worksheet's name")
