"""Set aside the columns that describe the variables, and the summaries that leave no doubt."""

import numpy as np
import pandas as pd

from jaxrot.analysis.correlations.answers import is_identifier
from jaxrot.cli.files.layout import SAMPLED_ROWS, Kind, Layout
from jaxrot.cli.files.numbers import NUMBER, WHOLE, WORD, sorts_of
from jaxrot.cli.files.summaries import beside_correlations, beside_loadings


def without_spare(
    body: pd.DataFrame, layout: Layout, kind: Kind
) -> tuple[pd.DataFrame, Layout, tuple[str, ...]]:
    """Of the describing columns, the most distinct gives the labels, and the others go.

    The layout then drops the summaries. The names of both come last.
    """
    top, settled = body[:SAMPLED_ROWS], (*layout.keep, *layout.drop)
    sorts, first, names = sorts_of(top), body.columns[0], body.columns.astype(str)
    describing = (sorts == WORD).any(axis=0) & (sorts < WHOLE).all(axis=0)
    headless = first == 1 and describing.any() and top.iloc[:, 0].is_unique
    describing[0] |= (headless or not first or is_identifier(first)) and NUMBER not in sorts[:, 0]
    describing &= ~names.isin(settled) & (layout.labels is not False)
    merit = 2 * top.nunique().to_numpy() + (sorts != WHOLE).any(axis=0)  # words beat numbers
    merit *= describing & ((top != "").mean().to_numpy() > 0.5)
    label = int((~names.isin(layout.drop) if layout.labels else merit).argmax())
    others = describing & (np.arange(len(names)) != label)
    if merit[label]:
        body = body.iloc[:, [label, *np.flatnonzero(~describing)]]
        layout = layout._replace(labels=True)
    else:
        body = body.loc[:, ~others]
    beside = {"loadings": beside_loadings, "correlations": beside_correlations}.get(kind)
    found = beside([*map(str, body)][1:], [*body.iloc[:, 0]]) if beside else []
    summaries = [name for name in found if name not in settled]
    layout = layout._replace(drop=(*layout.drop, *summaries))
    return body, layout, (*filter(None, names[others]), *summaries)
