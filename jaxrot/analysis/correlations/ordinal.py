"""The correlations of a table whose items are ordinal, or partly so."""

import numpy as np

from jaxrot.analysis.correlations.categories import Categories, padded, thresholds
from jaxrot.analysis.correlations.moments import Centred
from jaxrot.analysis.correlations.polychoric import cross_tables, polychoric
from jaxrot.analysis.correlations.polyserial import Polyserial
from jaxrot.runtime import memory


def ordinal_correlations(
    centred: Centred, levels: dict[int, np.ndarray]
) -> tuple[np.ndarray, Categories]:
    """Polychoric, polyserial or Pearson's, as each pair needs."""
    categories = Categories(np.array(list(levels)), padded(levels), np.empty(0))
    cells, members = categories.levels.size, centred.valid.size
    memory.require(5 * centred.raw.size * categories.levels.shape[1] + 16 * members * cells**2)
    tables = cross_tables(categories.indicators(centred.answers), centred.repeats)
    own = np.arange(len(levels))
    categories = categories._replace(thresholds=thresholds(tables[..., own, own, :, :].sum(-1)))
    among_items = polychoric(tables, categories.thresholds)
    if len(levels) == centred.raw.shape[-1]:
        return among_items, categories

    matrix, items = centred.correlations(), categories.items
    matrix[..., items[:, None], items] = among_items
    others = np.setdiff1d(np.arange(matrix.shape[-1]), items)
    for index in np.ndindex(matrix.shape[:-2]):
        if centred.valid[index] and centred.deviation[index].all():
            member = categories._replace(thresholds=categories.thresholds[index])
            for item, each in zip(items, polyserials(centred.member(index), member), strict=True):
                matrix[index][item, others] = matrix[index][others, item] = each.estimate()
    return matrix, categories


def polyserials(centred: Centred, categories: Categories) -> list[Polyserial]:
    """For one table: each ordinal item against the continuous variables."""
    standard, weights = (np.delete(x, categories.items, 1).T for x in centred.standardised())
    codes = categories.codes(centred.answers).T
    return [
        Polyserial(standard, weights, *each)
        for each in zip(codes, categories.thresholds, strict=True)
    ]
