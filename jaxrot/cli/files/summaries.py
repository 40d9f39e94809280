"""The names of rows and columns that summarise a table, and are no part of it."""

import re
from collections.abc import Sequence
from itertools import takewhile

_COMMUNALITY = re.compile(r"[hu](2|²|\^2)|com|(?i:communalit.*|uniqueness.*|unique\W.*|complexity)")
_VARIANCE = re.compile(
    r"(?i)eigenvalues?|ss loadings|(%|prop|cum|explained).* var(iance)?\b.*|variance expl.*"
    r"|proportion explained|cumulative proportion|expl\.var|prp\.totl"
)
_MEAN, _DEVIATION = re.compile(r"(?i)m|mean"), re.compile(r"(?i)s\.?d\.?|std")
# These may also name a factor or a variable, so the user is asked.
COLUMN = re.compile(
    rf"(?i){_COMMUNALITY.pattern}|com\.|unique|extraction|m|mean|s\.?d\.?|s\.?e\.?\d*|item.total.*"
)
ROW = re.compile(
    rf"{_VARIANCE.pattern}|total|sum|count|mean|median|average|sd|std|min|max"
    r"|(%|prop|cum|explained).* var.*|[257][05]%|share( of .*)?|cumulative|variance|ave"
    r"|(cronbach|mcdonald).*|[\N{GREEK SMALL LETTER ALPHA}\N{GREEK SMALL LETTER OMEGA}]"
)
DESCRIPTIVE = re.compile(
    r"(?i)m|mean|s\.?d\.?|std|n|alpha|range|min|max|\N{GREEK SMALL LETTER ALPHA}"
)


def is_communality(name: str) -> bool:
    return _COMMUNALITY.fullmatch(name) is not None


def numbered_alike(names: Sequence[str]) -> bool:
    """As programs name factors."""
    stems = {re.sub(r"\d+", "0", name) for name in names}
    return len(stems) == 1 and "0" in min(stems)


def beside_loadings(names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Those that leave no doubt. Where factors have names, one may be called `Communality`."""
    last = list(takewhile(is_communality, names[::-1]))[::-1]
    order = [name for name in names[1:2] if name in ("item", "V") and "u2" in last]  # psych's
    factors = names[1 + len(order) : len(names) - len(last)]
    columns = [*order, *last] if numbered_alike(factors) and "h1" not in names else []
    return [*columns, *list(takewhile(_VARIANCE.fullmatch, labels[::-1]))[::-1]]


def beside_correlations(names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Descriptive statistics along one side, if means and deviations are among them."""
    return [
        name
        for own, other in ((names, labels), (labels, names))
        if all(any(map(each.fullmatch, own)) for each in (_MEAN, _DEVIATION))
        for name in own
        if DESCRIPTIVE.fullmatch(name) and name not in (*other, "N")  # which may be neuroticism
    ]
