"""Tell the spaces between cells from those inside names."""

import re
from collections import Counter
from itertools import pairwise, takewhile

from jaxrot.cli.files.numbers import GAP, NUMBER, WHOLE, is_number, is_value, sort_of
from jaxrot.cli.files.summaries import DESCRIPTIVE

_ABRIDGED = re.compile(r"\d +\.{3} +-?\d|^\.{2,}( +\.{2,})+$|^\W*\w?\W*\d+ more (row|variable)")
_NUMBERED = re.compile(r"(?<!\S)([^\W\d]+) (\d+)(?!\S)")
_WORD = re.compile(r'"(?:\\.|""|[^"])*"(?!\S)|\S+')


def split_at_spaces(lines: list[str], data: bool) -> list[list[str]]:
    lines = [line.replace("|", " ").rstrip() for line in lines]
    for number, line in enumerate(lines, 1):
        if (".." in line or "more" in line) and _ABRIDGED.search(line):
            raise ValueError(f"line {number} shows that the print is abridged; save it all")
    aligned: dict[int, list[str]] = {}
    for place in range(len(lines) - 2):
        if place not in aligned:
            aligned.update(enumerate(_by_alignment(lines, place), place))
    loose = _by_words(["" if place in aligned else line for place, line in enumerate(lines)], data)
    return [aligned.get(place, row) for place, row in enumerate(loose)]


def _by_alignment(lines: list[str], place: int) -> list[list[str]]:
    """An indented header and its rows, if each cell ends where a name does, as in R and pandas."""
    header = lines[place]
    if (margin := len(header) - len(header.lstrip())) < 2 or '"' in header:
        return []
    ends, labels, rows = {word.end() for word in _WORD.finditer(header)}, [], []
    for line in map(lines.__getitem__, range(place + 1, len(lines))):
        label = line[: margin + 1].ljust(margin + 1).rpartition(" ")[0]
        words = label.split()
        if not words or words[1:] and (NUMBER in map(sort_of, words) or all(map(is_number, words))):
            break
        row = {word.end(): word[0] for word in _WORD.finditer(line, len(label))}
        if '"' in line or not row.keys() <= ends:
            break
        labels.append(label.strip())
        rows.append(row)
    if sum(map(bool, rows)) < 2:
        return []
    edges = sorted({end for end in ends if not header[end : end + 2].strip()}.union(*rows))
    names = ["", *(header[begin:end].strip() for begin, end in pairwise([0, *edges]))]
    table = [
        [x, *(row.get(end, "NA") for end in edges)] for x, row in zip(labels, rows, strict=True)
    ]
    if not rows[0] and all(len(row) == len(edges) for row in rows[1:]):
        names[0], table[0] = labels[0], []  # pandas names the labels on a line of their own
    return [names, *table]


def _by_words(lines: list[str], data: bool) -> list[list[str]]:
    # `Factor 1` and `Item 1` are names if the word comes with other numbers too.
    stems = Counter(word for word, _ in {*_NUMBERED.findall("" if data else "\n".join(lines))})
    numbered = "|".join(word for word in stems if stems[word] > 1 and sort_of(word) != GAP)
    word = re.compile(rf"(?:{numbered or '(?!)'}) \d+(?!\S)|{_WORD.pattern}")
    rows = list(map(word.findall, lines))
    if len({len(row) for row in rows if row}) > 1:
        rows = [_labelled(row, data) for row in rows]
        width = max([len(row) for row in rows if row and is_value(row[-1])][1:], default=0)
        for place, row in enumerate(rows):  # a typed header may have wider gaps between its names
            crowded = len(row) > width > 2 and not is_value(row[0])
            if crowded and 0 <= width - len(names := re.split(r"\s\s+", lines[place].strip())) <= 1:
                rows[place] = names
    return [[cell[1:-1] if cell[0] == cell[-1] == '"' else cell for cell in row] for row in rows]


def _labelled(words: list[str], data: bool) -> list[str]:
    """With all those before the values as one, unless a value stands among them."""
    if len(words) < 3 or sort_of(words[1]) == NUMBER:  # which is quicker than to sort them all
        return words
    values = list(takewhile(is_value, reversed(words)))[::-1]
    if not values or not (label := words[: -len(values)]):
        return words
    header = DESCRIPTIVE.fullmatch(label[-1]) and "".join(values).isdecimal()  # `M SD 1 2 3`
    numbers = [word for word in label if sort_of(word) >= (WHOLE if data else NUMBER)]
    if header or re.search('"|[=<]$', " ".join(label)) or any(x[-1] != "." for x in numbers):
        return words
    return [" ".join(label), *values]
