"""Undo what programs and papers do to the lines of a table when they print it."""

import re
from collections import Counter
from itertools import takewhile

from jaxrot.cli.files.numbers import is_value

_ORNAMENT = re.compile(
    r"[ \t+|:]*[-_=]{3}[-_= \t+|:]*|```\w*"  # a rule, or Markdown's fence
    r"|> *|\w+ =|\[\d+ rows x \d+ columns\]"  # from the consoles of R, MATLAB and pandas
    r"|\[1\] +1\.0+"  # the last cell of a triangle, as psych wraps it
    r"| *\\(begin|end|[a-z]+rule|hline|centering|caption|label)\b.*"
)
_BRACKETED = re.compile(r" *\[+([^][]*)\]+,?")
_COMMENTED = re.compile(r"#[#>]?( |$)")
_NUMBERED = re.compile(r"(?<!\S)([^\W\d]+) (\d+)(?!\S)")
_MARKS = re.compile(r"(?<=\d) ?[*\N{DAGGER}]+")  # of significance
# Values that end a label: in data any number, and elsewhere a fraction.
_NUMBER, _FRACTION = re.compile(r"(^| )(?!\d+\. )[-+.]*\d"), re.compile(r"(^| )\W?\d*[.,]\d")
_TIE = "\N{NO-BREAK SPACE}"


def undecorated(lines: list[str]) -> list[str]:
    """Comments at the top are kept as text: they hold NumPy's header, and all of knitr's output."""
    top = len(list(takewhile(_COMMENTED.match, lines)))
    return list(map(_bare, [_COMMENTED.sub("", line, 1) for line in lines[:top]] + lines[top:]))


def _bare(line: str) -> str:
    line = line.partition("\\\\")[0] if " & " in line else line.removesuffix(" \\")
    inside = _BRACKETED.fullmatch(line)
    return "" if _ORNAMENT.fullmatch(line) else inside[1] if inside else line


def single_spaced(lines: list[str], data: bool) -> list[str]:
    """With a space between any two cells, and none that would split a name."""
    lines = [line.replace("|", "  ") for line in lines]
    plain = [" ".join(line.split()) for line in lines]
    if not data:  # `Factor 1` and `Item 1` are names if the word comes with other numbers too
        words = Counter(word for word, _ in {x for line in plain for x in _NUMBERED.findall(line)})
        plain = [
            _NUMBERED.sub(lambda x: _TIE.join(x.groups()) if words[x[1]] > 1 else x[0], line)
            for line in plain
        ]
    if len({line.count(" ") for line in plain if line}) == 1:
        return plain
    rows = [_labelled(line, data) for line in plain]
    width = max((len(row) for row in rows if is_value(row[-1])), default=0)
    for place, row in enumerate(rows):
        if len(row) > width > 2 and 0 <= width - len(names := _far_apart(lines[place])) <= 1:
            rows[place] = names
    return [" ".join(row) for row in rows]


def _labelled(line: str, data: bool) -> list[str]:
    """Its words, where all those before the values are one."""
    words = line.split(" ")
    if not re.search(r" [^-+.\d]", line):  # which spares a long table the rest
        return words
    count = len(list(takewhile(is_value, reversed(words))))
    label = " ".join(words[:-count])
    if '"' in label or label.endswith(("=", "<")) or (_NUMBER if data else _FRACTION).search(label):
        return words
    return [f'"{label}"', *words[-count:]] if label else words


def _far_apart(header: str) -> list[str]:
    return [f'"{name}"' for name in re.split(r"\s{2,}", header.strip())]


def unmarked(cell: str) -> str:
    return _MARKS.sub("", cell).replace(_TIE, " ")
