"""The command line's grammar. It imports nothing heavy, so that help is instant."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any, NoReturn

from jaxrot import __version__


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
    _output(rotate, "the loadings (.csv, .npy) or everything (.xlsx, .json, .npz)")
    _reading(rotate)

    benchmark = command("benchmark", "compare how solvers converge")
    add = benchmark.add_argument
    add("file", nargs="?", type=Path, help="loadings, as for rotate; default: simulated ones")
    add(
        "--simulate", nargs=3, type=int, default=[100, 25, 5], metavar=("N", "P", "M"),
        help="without a file, N matrices of P x M; default: 100 25 5",
    )  # fmt: skip
    add("--variance-ratio", type=float, default=1, metavar="R", help="of simulated factors")
    add(
        "--solvers", metavar="A,B",
        help="of lbfgs, bfgs, gradient-projection, barzilai-borwein, optax-lbfgs, adam, momentum",
    )  # fmt: skip
    add("--starts", type=int, metavar="N", help="for each matrix; default: enough for 100 runs")
    _limits(add)
    _rotation(benchmark, "varimax")
    _output(benchmark, "the table (.csv, .json)", plot="convergence curves and profiles")
    _reading(benchmark)

    listing = command("criteria", "list the built-in criteria, or describe one")
    listing.add_argument("name", nargs="?", help="a criterion to describe")
    return parser


def _rotation(parser: ArgumentParser, default: str | None) -> None:
    add = parser.add_argument_group("rotation").add_argument
    add(
        "-c", "--criterion", default=default, metavar="NAME",
        help=f"a built-in (see `jaxrot criteria`) or FILE.py:FUNCTION; default: {default or 'none'}",
    )  # fmt: skip
    add(
        "-p", "--parameter", action="append", default=[], metavar="NAME=VALUE",
        help="a number or a file for the criterion, as in gamma=0.5 or target=target.csv",
    )  # fmt: skip
    add("--oblique", action=BooleanOptionalAction, help="let the factors correlate")
    add(
        "--normalize", nargs="?", const="kaiser", metavar="WEIGHTS",
        help="kaiser (if no value is given), cureton-mulaik, or a file of row weights",
    )  # fmt: skip
    add("--basis", help="cosine, or a file with a basis vector in each column")


def _search(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("search").add_argument
    add("--starts", "--n-starts", type=int, metavar="N", help="default: 16 to 128, as needed")
    add("--init", type=Path, metavar="FILE", help="the first start, an m x m matrix")
    add("--solver", help="lbfgs, bfgs, gradient-projection or barzilai-borwein")
    add("--device", help="cpu or gpu; default: by the size of the job")
    _limits(add)


def _limits(add: Any) -> None:
    add("--seed", type=int, default=0, help="for everything random; default: 0")
    add("--tol", type=float, help="distance from the optimum at which to stop")
    add("--max-steps", type=int, metavar="N", help="for each start")


def _output(parser: ArgumentParser, contents: str, plot: str | None = None) -> None:
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", type=Path, metavar="FILE", help=f"write {contents}")
    if plot:
        add("--plot", type=Path, metavar="FILE", help=f"draw {plot} (.png, .pdf, .svg)")
    add("--json", action="store_true", help="print JSON instead of tables")
    add("-q", "--quiet", action="store_true", help="no progress bar, no word of what was read")


def _reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading tables (needed only if a message asks)").add_argument
    add("--header", action=BooleanOptionalAction, help="whether there is a row of column names")
    add("--labels", action=BooleanOptionalAction, help="whether the first column holds labels")
    add("--drop", action="append", default=[], metavar="NAME", help="leave out a row or column")
    add("--skip", type=int, default=0, metavar="N", help="ignore the first N lines")
    add("--delimiter", metavar="CHARACTER", help="such as ';', tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    add("--encoding", default="utf-8", help="default: utf-8")
    add("--sheet", help="the worksheet's name")
