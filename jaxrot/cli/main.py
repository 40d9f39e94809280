"""Run a command, and turn what goes wrong into one line and an exit status."""

import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

lazy from platformdirs import user_cache_dir

from jaxrot.cli.arguments import build_parser
from jaxrot.names import printable
lazy from jaxrot.runtime import threads

INTERNAL_ERROR, USER_ERROR, INTERRUPTED = 1, 2, 130
_LONGEST_MESSAGE = 500
_MOST_CACHED = 200_000_000  # bytes


def main() -> None:
    """The entry point. The process is the command's own, so it may configure JAX."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = os.path.join(user_cache_dir("jaxrot"), "compiled")
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_MOST_CACHED))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    if status == INTERRUPTED:
        sys.stdout.flush()
        os._exit(status)  # an ordinary exit would wait for any compilation under way
    sys.exit(status)


def run(words: Sequence[str]) -> int:
    arguments = build_parser().parse_args(words)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation")
            warnings.showwarning = _show_warning
            command = import_module(f"jaxrot.cli.{arguments.command}")
            with threads.limited(getattr(arguments, "n_jobs", None)):
                return command.execute(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit's flush fails
        return 0
    except Exception as error:
        if getattr(arguments, "traceback", False):
            traceback.print_exc()
        if isinstance(error, OSError) and error.filename:
            _say("error", f"{error.filename}: {error.strerror}")
        elif isinstance(error, OSError | MemoryError | ImportError) or _is_deliberate(error):
            _say("error", error)
        else:
            fault = "a fault of jaxrot, not of your input; --traceback shows where"
            _say("internal error", f"({fault}) {type(error).__name__}: {error}")
            return INTERNAL_ERROR
    return USER_ERROR


def _is_deliberate(error: Exception) -> bool:
    """Whether a `raise` in this package made it, and not an operation that failed."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    own = Path(__file__).parents[1] in Path(last.filename).parents
    return own and isinstance(error, ValueError | TypeError) and str(last.line).startswith("raise")


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    _say("warning", message)


def _say(kind: str, message: object) -> None:
    line = printable(" ".join(str(message).split()))
    if len(line) > _LONGEST_MESSAGE:  # its end names the remedy
        line = f"{line[: _LONGEST_MESSAGE // 2]} ... {line[-_LONGEST_MESSAGE // 2 :]}"
    print(f"jaxrot: {kind}: {line}", file=sys.stderr)
