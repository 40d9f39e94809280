"""Tell the spaces between cells from those inside names."""

import re
from collections import Counter
from itertools import pairwise, takewhile

from jaxrot.cli.files.numbers import is_number, is_value
from jaxrot.cli.files.summaries import DESCRIPTIVE

TIE = "\N{NO-BREAK SPACE}"  # stands for a space inside a name
_NUMBERED = re.compile(r"(?<!\S)([^\W\d]+) (\d+)(?!\S)")
# Values that end a label: in data any number, and elsewhere a fraction.
_NUMBER, _FRACTION = re.compile(r"(^| )(?!\d+\. )[-+.]*\d"), re.compile(r"(^| )\W?\d*[.,]\d")
_ABRIDGED = re.compile(r"\d +\.{3} +-?\d|^\.{2,}( +\.{2,})+$|^\W*\w?\W*\d+ more (row|variable)")
_WORD = re.compile(r"\S+")


def single_spaced(lines: list[str], data: bool) -> list[str]:
    """With one space between any two cells, and quotes round those that hold one."""
    lines = [line.replace("|", " ").rstrip() for line in lines]
    for number, line in enumerate(lines, 1):
        if (".." in line or "more" in line) and _ABRIDGED.search(line):
            raise ValueError(f"line {number} shows that the print is abridged; save it all")
    cut: dict[int, str] = {}
    for place in range(len(lines) - 2):
        if place not in cut:
            cut.update(enumerate(_by_alignment(lines, place), place))
    loose = _by_words(["" if place in cut else line for place, line in enumerate(lines)], data)
    return [cut.get(place, line) for place, line in enumerate(loose)]


def _by_alignment(lines: list[str], place: int) -> list[str]:
    """An indented header and its rows, if each cell ends where a name does, as in R and pandas."""
    header = lines[place]
    margin = len(header) - len(header.lstrip())

    def label(line: str) -> str:
        return line[: max(line[: margin + 1].ljust(margin + 1).rfind(" "), 0)].strip()

    def ends(line: str) -> set[int]:
        return {word.end() for word in _WORD.finditer(line) if word.end() > margin}

    def fits(row: int) -> bool:
        name = label(lines[row])
        plain = " " not in name or not (_FRACTION.search(name) or all(map(is_number, name.split())))
        return bool(name) and plain and ends(lines[row]) <= ends(header)

    rows = [lines[row] for row in takewhile(fits, range(place + 1, len(lines)))]
    if sum(bool(ends(row)) for row in rows) < 2 or '"' in "".join([header, *rows]):
        return []
    apart = {end for end in ends(header) if not header[end : end + 2].strip()}
    edges = sorted(apart.union(*map(ends, rows)))

    def cells(line: str) -> list[str]:
        begin = line.find(name := label(line)) + len(name)
        return [name, *(line[a:b].strip() or "NA" for a, b in pairwise([begin, *edges]))]

    table = [cells(line) for line in (header, *rows)]
    if not ends(rows[0]) and all(len(ends(row)) == len(edges) for row in rows[1:]):
        table[0][0], table[1] = table[1][0], []  # pandas names the labels on a line of their own
    return [" ".join(f'"{cell}"' for cell in row) for row in table]


def _by_words(lines: list[str], data: bool) -> list[str]:
    plain = [" ".join(line.split()) for line in lines]
    first, *others = [line for line in plain if line] or [""]
    counts = {line.count(" ") for line in others}
    if len(others) > 1000 and len(counts) == 1 and 0 <= min(counts) - first.count(" ") <= 1:
        return plain  # a program wrote it, with at most the corner left out
    if not data:  # `Factor 1` and `Item 1` are names if the word comes with other numbers too
        words = Counter(word for word, _ in {x for line in plain for x in _NUMBERED.findall(line)})
        plain = [
            _NUMBERED.sub(lambda x: TIE.join(x.groups()) if words[x[1]] > 1 else x[0], line)
            for line in plain
        ]
    if len({line.count(" ") for line in plain if line}) == 1:
        return plain
    rows = [_labelled(line, data) for line in plain]
    width = max([len(row) for row in rows if is_value(row[-1])][1:], default=0)
    for place, row in enumerate(rows):  # a typed header may have wider spaces between its names
        crowded = len(row) > width > 2 and not is_value(row[0])
        if crowded and 0 <= width - len(names := re.split(r"\s{2,}", lines[place].strip())) <= 1:
            rows[place] = [f'"{name}"' for name in names]
    return [" ".join(row) for row in rows]


def _labelled(line: str, data: bool) -> list[str]:
    """Its words, where all those before the values are one."""
    words = line.split(" ")
    if not re.search(r" [^-+.\d]", line):  # which is quicker to see than each value
        return words
    values = list(takewhile(is_value, reversed(words)))[::-1]
    if not values or not (label := " ".join(words[: -len(values)])):
        return words
    header = DESCRIPTIVE.fullmatch(words[-1 - len(values)]) and "".join(values).isdecimal()
    if header or re.search('"|[=<]$', label) or (_NUMBER if data else _FRACTION).search(label):
        return words
    return [f'"{label}"', *values]
