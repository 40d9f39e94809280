"""The names of rows and columns that summarise a table, and are no part of it."""

import re
from collections.abc import Sequence
from itertools import takewhile

_COMMUNALITY = re.compile(
    r"\*?[hu]\*?(2|²|\^2)|com|(?i:communalit.*|uniqueness.*|unique\W.*|complexity)"
)
_VARIANCE = re.compile(
    r"(?i)(initial )?eigen ?values?|ss loadings|(%|prop|cum|explained).* var(iance)?\b.*"
    r"|variance expl.*|proportion explained|cumulative proportion|expl\.var|prp\.totl"
)
_MEAN, _DEVIATION = re.compile(r"(?i)m|mean"), re.compile(r"(?i)s\.?d\.?|std")
DESCRIPTIVE = re.compile(
    rf"{_MEAN.pattern}|s\.?d\.?|std|n|alpha|range|min|max|\N{{GREEK SMALL LETTER ALPHA}}"
)
# These may also name a factor or a variable, so the user is asked.
COLUMN = re.compile(
    rf"(?i){_COMMUNALITY.pattern}|com\.|unique|extraction|m|mean|s\.?d\.?|s\.?e\.?\d*|item.total.*"
)
ROW = re.compile(
    rf"{_VARIANCE.pattern}|total|sum|count|mean|median|average|sd|std|min|max"
    r"|(%|prop|cum|explained).* var.*|[257][05]%|share( of .*)?|cumulative|variance|ave"
    r"|cum\S* %|(cronbach|mcdonald).*|[\N{GREEK SMALL LETTER ALPHA}\N{GREEK SMALL LETTER OMEGA}]"
)


def numbered_alike(names: Sequence[str]) -> bool:
    """As programs name factors, beside any communalities."""
    stems = {re.sub(r"\d+", "0", name) for name in names if not _COMMUNALITY.fullmatch(name)}
    return len(stems) == 1 and "0" in min(stems)


def beside_loadings(names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Those that leave no doubt. Where factors have names, one may be called `Communality`."""
    last = list(takewhile(_COMMUNALITY.fullmatch, names[::-1]))[::-1]
    order = [name for name in names[:1] if name in ("item", "V") and "u2" in last]  # psych's
    plain = numbered_alike(names[len(order) :]) and not {"h1", "u1"} & {*names}
    columns = [*order, *last] if plain else []
    return [*columns, *list(takewhile(_VARIANCE.fullmatch, labels[::-1]))[::-1]]


def descriptives(names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Those along one side of correlations, but not along the other."""
    return [
        x for x in (*names, *labels) if DESCRIPTIVE.fullmatch(x) and (x in names) != (x in labels)
    ]


def beside_correlations(names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Means with deviations leave no doubt, except that `N` may be neuroticism."""
    found = descriptives(names, labels)
    certain = all(any(map(each.fullmatch, found)) for each in (_MEAN, _DEVIATION))
    return [name for name in found if certain and name != "N"]


def odd_columns(names: Sequence[str]) -> list[str]:
    """Those after factors that are numbered, unless they name another kind of factor."""
    count = next((end for end in range(len(names), 1, -1) if numbered_alike(names[:end])), 0)
    odd = [name for name in names[count:] if not re.match(r"(?i)g$|g[ _.]|general|method", name)]
    second_series = len(odd) > 1 and numbered_alike(odd)
    return odd if len(odd) < count and not second_series else []
