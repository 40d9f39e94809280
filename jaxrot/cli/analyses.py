"""What `jaxrot pca` and `jaxrot factor` share."""

import re
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse
from typing import Any

import numpy as np

from jaxrot.analysis.correlations import moments
from jaxrot.analysis.correlations.answers import by_column, decoded
from jaxrot.analysis.factors.parallel import Scree
from jaxrot.cli import common
from jaxrot.cli.files.write import FORMATS, require_room, write
from jaxrot.labels import labels_of
from jaxrot.names import look_up
from jaxrot.rotation import report
lazy from jaxrot import plot


def prepare(arguments: Namespace, formats: tuple[str, ...] = FORMATS) -> dict[str, Any]:
    """Check where results will go, and return the options of the rotation."""
    for path in (arguments.output, arguments.scores):
        common.check_destination(path, arguments, formats)
    named = (getattr(arguments, name, None) for name in ("output", "scores", "plot", "diagram"))
    if len(paths := [path.resolve() for path in named if path]) > len(set(paths)):
        raise ValueError("two of --output, --scores and the pictures name the same file")
    for path in (arguments.plot, getattr(arguments, "diagram", None)):
        common.check_plot(arguments, path)
    options = common.options(arguments)
    return {"rotation": common.criterion(arguments.criterion), **options}


def source(arguments: Namespace) -> tuple[Any, dict[str, Any]]:
    """The table of raw data, if there is one, and what to analyse."""
    if not arguments.corr:
        if arguments.n_obs is not None or arguments.diagonal:
            raise ValueError("--n-obs and --diagonal go with --corr")
        data, centred, codes = _read_data(arguments)
        require_room(arguments.scores, len(data), arguments.number or 1)
        require_room(arguments.output, data.shape[1], arguments.number or 1)
        return data, {"data": centred, "na_values": codes}
    if arguments.scores or arguments.jackknife or arguments.bootstrap is not None or arguments.na:
        raise ValueError("scores, resampling and --na need raw data, not --corr")
    if arguments.n_obs is None and (arguments.number is None or getattr(arguments, "count", False)):
        raise ValueError("give the number of factors with -n, or --n-obs to have it chosen")
    corr = common.reader(arguments).correlations(arguments.file)
    if corr.ndim > 2:
        raise ValueError("this command takes one table; stacks of tables are for Python")
    return None, {"corr": corr, "n_obs": arguments.n_obs}


def _read_data(arguments: Namespace) -> tuple[Any, Any, Any]:
    """The table, the same without its codes, and those. The reader has looked for identifiers."""
    table = common.reader(arguments).data(arguments.file)
    values, labels = moments.data_array(table), labels_of(table)
    if values.ndim > 2:
        raise ValueError("this command takes one table; stacks of tables are for Python")
    codes = by_column(codes_of(arguments.na, table), labels.columns, values.shape[1])
    values, policy = decoded(values, codes, labels.columns), arguments.missing
    if arguments.command == "pca" and np.isnan(values).all(axis=0).any():
        return table, table, codes_of(arguments.na, table)  # pca masks such columns
    return table, moments.centre(values, policy.replace("fiml", "pairwise"), labels), codes


def codes_of(words: list[str] | None, table: Any) -> Any:
    words = list(filterfalse(common.is_wordy, words or ())) or None
    if words is None or words == ["none"]:
        return words and []
    names = list(getattr(table, "columns", range(table.shape[1])))
    codes: dict[Any, list[float]] = {name: [] for name in names}
    for word in words:
        column, _, numbers = word.rpartition("=")
        chosen = [look_up("column", column, {str(x): x for x in names})] if column else names
        if re.fullmatch(r"-?\d+,\d+", numbers):
            raise ValueError(f"--na {word} may be one code or two; write a point, or --na for each")
        try:
            own = list(map(float, numbers.split(",")))
        except ValueError:
            raise ValueError(f"--na {word} is no plain number") from None
        for name in chosen:
            codes[name] += own
    return codes


def chosen_number(arguments: Namespace, suggestion: Scree | None) -> int:
    if arguments.number is not None or suggestion is None:
        return arguments.number
    if not suggestion.n_factors:
        raise ValueError("the eigenvalues suggest no factor; give -n to extract some all the same")
    return suggestion.n_factors


def finished(arguments: Namespace, fit: Any) -> Any:
    """With the names and the signs that were asked for."""
    if arguments.names:
        fit = fit.named([name.strip() for name in arguments.names.split(",")])
    return (
        fit.reflected(*map(str.strip, arguments.reflect.split(","))) if arguments.reflect else fit
    )


def present(
    arguments: Namespace,
    fit: Any,
    data: Any,
    suggestion: Any,
    extra: dict[str, Any],
    around: tuple[Iterable[Any], Iterable[Any]],
    **scoring: Any,
) -> int:
    """`extra` are further fields, and `around` what is printed before and after the fit."""
    uncertainty = _uncertainty(arguments, fit, data)
    fields = {
        name: getattr(fit, name)
        for name in ("loadings", "phi", "communalities", "variance", "converged", "message")
    }
    fields |= {name: getattr(fit, name) for name in ("cumulative_variance", "complexity")}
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
        head, foot = around
        tail = [] if uncertainty is None else [uncertainty.summary]
        if arguments.hide is None and uncertainty is None:
            return chain(head, fit.blocks(), foot)
        lines = [
            line for line in fit.blocks() if isinstance(line, str) and line != report.PHI_TITLE
        ]
        table = fit.table(hide=arguments.hide or 0, uncertainty=uncertainty)
        return chain(head, lines, tail, [table], foot)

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
            draw(source, panel)
