"""What the commands share: reading their inputs, and delivering their results."""

import functools
import runpy
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from jaxrot.cli.files.layout import Layout
from jaxrot.cli.files.numbers import is_number
from jaxrot.cli.files.read import Reader
from jaxrot.cli.files.write import FORMATS, replacing, to_json, write
from jaxrot.criteria.catalogue import declare, is_built_in, traits_of
from jaxrot.names import printable, unknown
from jaxrot.rotation.options import OPTIONS

NOT_CONVERGED = 3


def reader(arguments: Namespace) -> Reader:
    """For the command's main file."""
    codes = getattr(arguments, "na", None) or ()
    layout = Layout(
        arguments.header,
        arguments.labels,
        arguments.decimal,
        tuple(arguments.drop),
        tuple(arguments.keep),
        arguments.skip,
        arguments.columns,
        getattr(arguments, "diagonal", None),
        tuple(code.rpartition("=")[2] for code in codes if is_wordy(code)),
    )
    return Reader(
        _speaker(arguments), layout, arguments.encoding, arguments.delimiter, arguments.sheet
    )


def is_wordy(code: str) -> bool:
    """Whether this --na is text, which the reader blanks; the analysis takes the others."""
    return code != "none" and not all(map(is_number, code.rpartition("=")[2].split(",")))


def _speaker(arguments: Namespace) -> Callable[[str], None]:
    return lambda line: None if arguments.quiet else print(printable(line), file=sys.stderr)


def read_matrix(arguments: Namespace, path: str | Path) -> Any:
    """A target, weights, a basis or a start; the options about layout are not meant for it."""
    try:
        return Reader(_speaker(arguments), encoding=arguments.encoding).matrix(Path(path))
    except ValueError as error:
        raise ValueError(
            f"{error} (such options reach only the main file: save this one as CSV with "
            "a header and with text labels or none)"
        ) from error


def options(arguments: Namespace) -> dict[str, Any]:
    """The keywords of `rotate` that the command has flags for, with their files read."""
    given = {
        name: read_matrix(arguments, value) if isinstance(value, Path) else value
        for name, value in vars(arguments).items()
        if name in OPTIONS
    }
    if np.ndim(weights := given["normalize"]) == 2 and 1 in weights.shape:
        given["normalize"] = weights.squeeze()
    assignments = given["parameters"] or ()
    return given | {"parameters": dict(_parameter(arguments, each) for each in assignments)}


def _parameter(arguments: Namespace, assignment: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise ValueError(f"--parameter takes NAME=VALUE, not {assignment!r}")
    for number in (int, float):
        with suppress(ValueError):
            return name, number(value)
    if not Path(value).is_file():
        raise ValueError(f"the value of {name}, {value!r}, is neither a number nor a file")
    return name, read_matrix(arguments, value)


def criterion(word: str | None) -> Any:
    """A built-in's name as it is, or the function that FILE.py:FUNCTION names."""
    if word is None or ".py" not in word:
        return word
    file, _, name = word.rpartition(":")
    if not file.endswith(".py"):
        raise ValueError(f"name the function too, as in {word}:my_criterion")
    Path(file).stat()
    sys.path.append(str(Path(file).resolve().parent))  # for the modules beside it
    with jax.enable_x64(True):  # for arrays that the file makes
        defined = _blaming(file, runpy.run_path)(file)
    functions = [key for key, value in defined.items() if callable(value)]
    if name not in functions:
        raise ValueError(unknown(f"function in {file}", name, functions))
    return defined[name] if is_built_in(defined[name]) else _blaming(file, defined[name])


def _blaming(file: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def guarded(*values: Any, **keywords: Any) -> Any:
        try:
            return function(*values, **keywords)
        except jax.errors.JAXTypeError, jax.errors.JAXIndexError:
            raise  # `rotate` explains these
        except Exception as error:
            raise ValueError(f"{file}: {type(error).__name__}: {error}") from error

    declared = traits_of(function)
    return guarded if declared is None else declare(declared, guarded)


def check_destination(
    path: Path | None, arguments: Namespace, formats: tuple[str, ...] = FORMATS
) -> None:
    """Before the work, so that none is lost."""
    if path is None:
        return
    if path.suffix.lower() not in formats:
        raise ValueError(
            f"cannot tell the format of {path}; end it with one of {', '.join(formats)}"
        )
    if not path.parent.is_dir() or path.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder, or its folder does not exist")
    named = [getattr(arguments, name, None) for name in ("file", "pattern", *OPTIONS)]
    sources = [each for each in named if isinstance(each, Path)]
    sources += [Path(each.partition("=")[2].strip()) for each in arguments.parameters or ()]
    if path.exists() and any(each.exists() and path.samefile(each) for each in sources):
        raise ValueError(f"{path} is an input; choose another name, so that it is not lost")


def check_plot(arguments: Namespace, path: Path | None) -> None:
    check_destination(path, arguments, (".png", ".pdf", ".svg"))
    if path is not None:
        import_module("jaxrot.plot")  # which says so if matplotlib is missing


@contextmanager
def figure(path: Path, panels: int, height: float = 4.5) -> Iterator[Any]:
    """A row of axes, saved when the block ends. It needs no display."""
    sheet = Figure(figsize=(5 * panels, height), layout="constrained")
    yield sheet.subplots(1, panels, squeeze=False)[0]
    with replacing(path) as scratch:
        sheet.savefig(scratch, dpi=130)


def deliver(arguments: Namespace, fields: Mapping[str, Any], text: Callable[[], str]) -> None:
    main = next(iter(fields.values()))
    if isinstance(main, pd.DataFrame):
        fields = {**fields, "row_names": list(main.index), "column_names": list(main.columns)}
    if arguments.output is not None:
        write(arguments.output, fields)
    print(to_json(fields) if arguments.json else text())
