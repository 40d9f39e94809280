"""What `jaxrot pca` and `jaxrot factor` share."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from jaxrot.analysis.factors.parallel import above_average, parallel_analysis
from jaxrot.cli import common
from jaxrot.cli.files.write import write
from jaxrot.rotation import report


def prepare(arguments: Namespace) -> dict[str, Any]:
    """Check where results will go, and return the options of the rotation."""
    for path in (arguments.output, arguments.scores):
        common.check_destination(path, arguments)
    if (
        arguments.output
        and arguments.scores
        and arguments.output.resolve() == arguments.scores.resolve()
    ):
        raise ValueError("--output and --scores name the same file")
    common.check_plot(arguments)
    options = common.options(arguments)
    return {
        "rotation": common.criterion(arguments.criterion),
        "missing": arguments.missing,
        **options,
    }


def number_of_factors(arguments: Namespace, **source: Any) -> tuple[int, Any]:
    """The number given, or else suggested; and the scree, if one is needed."""
    if np.ndim(source["data" if "data" in source else "corr"]) > 2:
        raise ValueError("this command takes one table; stacks of tables are for Python")
    has_size = "data" in source or source["n_obs"] is not None
    if arguments.number is None and not has_size:
        raise ValueError("give the number of factors with -n, or --n-obs for a parallel analysis")
    if arguments.number is not None and not (arguments.plot and has_size):
        return arguments.number, None
    if getattr(arguments, "standardize", True):
        suggestion = parallel_analysis(**source, missing=arguments.missing, seed=arguments.seed)
    else:
        suggestion = above_average(**source, missing=arguments.missing)
    if arguments.number is None and not suggestion.n_factors:
        raise ValueError("the eigenvalues suggest no factor; give -n to extract some all the same")
    return suggestion.n_factors if arguments.number is None else arguments.number, suggestion


def present(
    arguments: Namespace,
    fit: Any,
    data: Any,
    suggestion: Any,
    extra: dict[str, Any],
    **scoring: Any,
) -> int:
    uncertainty = _uncertainty(arguments, fit, data)
    fields = {
        name: getattr(fit, name)
        for name in ("loadings", "phi", "communalities", "variance", "converged", "message")
    }
    fields |= extra | ({} if fit.sample is None else {"sample": fit.sample._asdict()})
    if uncertainty is not None:
        fields["standard_errors"], fields["phi_standard_errors"] = (
            uncertainty.loadings,
            uncertainty.phi,
        )
        for name, limit in (("lower", uncertainty.lower), ("upper", uncertainty.upper)):
            fields[name], fields[f"phi_{name}"] = limit
        fields |= {name: getattr(uncertainty, name) for name in ("level", "n_failed", "n_heywood")}
    if arguments.scores is not None:
        write(arguments.scores, {"scores": fit.scores(data, **scoring)}, row_kind="row")

    def blocks() -> Iterator[Any]:
        head = [repr(suggestion), ""] if arguments.number is None else []
        tail = [] if uncertainty is None else [uncertainty.summary]
        if arguments.hide is None and uncertainty is None:
            return chain(head, fit.blocks())
        lines = [
            line for line in fit.blocks() if isinstance(line, str) and line != report.PHI_TITLE
        ]
        return chain(
            head, lines, tail, [fit.table(hide=arguments.hide or 0, uncertainty=uncertainty)]
        )

    common.deliver(arguments, fields, lambda: report.as_text(blocks(), most_rows=None))
    if arguments.plot is not None:
        _draw(arguments, fit, suggestion, uncertainty)
    return 0 if fit.converged else common.NOT_CONVERGED


def _uncertainty(arguments: Namespace, fit: Any, data: Any) -> Any:
    shown = {"level": arguments.level, "progress": not arguments.quiet}
    if arguments.bootstrap is not None:
        return fit.bootstrap(data, arguments.bootstrap, seed=arguments.seed, **shown)
    if arguments.jackknife:
        return fit.jackknife(data, **shown)
    return (
        fit.standard_errors(arguments.level)
        if getattr(arguments, "standard_errors", False)
        else None
    )


def _draw(arguments: Namespace, fit: Any, suggestion: Any, uncertainty: Any) -> None:
    from jaxrot import plot

    # Many variables are usually points on a curve; a few are items to be named.
    as_curves = arguments.command == "pca" and (
        len(fit.loadings) > 30 or arguments.basis is not None
    )
    extras = [
        (draw, source)
        for draw, source in ((plot.intervals, uncertainty), (plot.scree, suggestion))
        if source is not None
    ]
    paired = as_curves and fit.rotations
    with common.figure(arguments.plot, 1 + bool(paired) + len(extras)) as panels:
        if paired:
            plot.before_and_after(fit, panels[:2])
        else:
            (plot.curves if as_curves else plot.heatmap)(fit, panels[0])
        for panel, (draw, source) in zip(panels[::-1], extras[::-1], strict=False):
            draw(source, panel)  # type: ignore[operator]
