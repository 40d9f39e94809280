"""`jaxrot rotate`."""

import gc
import math
from argparse import Namespace
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from jaxrot.cli import common
from jaxrot.cli.files.write import require_room
from jaxrot.rotation import report
from jaxrot.rotation.front import rotate
from jaxrot.rotation.result import Rotation

_FIELDS = "loadings rotation phi value converged status steps n_starts hits n_optima"


def execute(arguments: Namespace) -> int:
    common.check_destination(arguments.output, arguments)
    loadings = common.reader(arguments).loadings(arguments.file)
    options = common.options(arguments)
    # A stack streams from its memory-mapped file to scratch files beside the output.
    streams = loadings.ndim > 2 and arguments.output is not None
    require_room(
        arguments.output, math.prod(loadings.shape[:-1]), loadings.shape[-1] if loadings.ndim else 0
    )
    with ExitStack() as cleanup:
        if streams:
            scratch = TemporaryDirectory(
                prefix=".jaxrot-", dir=arguments.output.parent, ignore_cleanup_errors=True
            )
            options["out"] = cleanup.enter_context(scratch)
            cleanup.callback(gc.collect)  # Windows deletes no file that is still mapped
        return _deliver(arguments, loadings, options)


def _deliver(arguments: Namespace, loadings: Any, options: dict[str, Any]) -> int:
    criterion = common.criterion(arguments.criterion)
    result = rotate(loadings, criterion, progress=not arguments.quiet, **options)
    # Nobody reads so long a table in the terminal if a file holds it.
    abridged = arguments.output is not None and len(loadings) > report.LONG_ROWS
    most_rows = report.MOST_ROWS if abridged else None
    common.deliver(arguments, _fields(result), lambda: report.as_text(result.blocks(), most_rows))
    return 0 if np.any(result.converged) or not np.size(result.converged) else common.NOT_CONVERGED


def _fields(result: Rotation) -> dict[str, Any]:
    fields = {name: getattr(result, name) for name in _FIELDS.split()}
    if not np.ndim(result.status):
        fields |= {
            name: getattr(result, name) for name in ("structure", "communalities", "variance")
        }
        fields["optima"] = [each._asdict() for each in result.optima]
    method = {
        name: value for name, value in result.method._asdict().items() if isinstance(value, str)
    }
    return fields | method | {"message": result.message}
