"""Tell the spaces between cells from those inside names."""

import re
from collections import Counter
from itertools import accumulate, takewhile

from jaxrot.cli.files.alignment import TOKEN, aligned_at, unquoted
from jaxrot.cli.files.numbers import GAP, NUMBER, WHOLE, could_head, is_value, sort_of
from jaxrot.cli.files.summaries import DESCRIPTIVE

_ABRIDGED = re.compile(r"\d +\.{3} +-?\d|^\.{2,}( +\.{2,})+$|^\W*\w?\W*\d+ more (row|variable)")
_NUMBERED = re.compile(r"(?<!\S)([^\W\d]+) (\d+)(?!\S)")


def split_at_spaces(lines: list[str], data: bool) -> list[list[str]]:
    lines = [line.replace("|", " ").rstrip() for line in lines]
    for number, line in enumerate(lines, 1):
        if (".." in line or "more" in line) and _ABRIDGED.search(line):
            raise ValueError(f"line {number} shows that the print is abridged; save it all")
    rows, place = _by_words(lines, data), 0
    while place < len(lines) - 2:
        table = aligned_at(lines, place)
        rows[place : place + len(table)], place = table, place + (len(table) or 1)
    return [[*map(unquoted, x)] if '"' in line else x for line, x in zip(lines, rows, strict=True)]


def _by_words(lines: list[str], data: bool) -> list[list[str]]:
    # `Factor 1` and `Item 1` are names if the word comes with other numbers too.
    stems = Counter(word for word, _ in {*_NUMBERED.findall("" if data else "\n".join(lines))})
    numbered = "|".join(word for word in stems if stems[word] > 1 and sort_of(word) != GAP)
    rows = [*map(re.compile(rf"(?:{numbered or '(?!)'}) \d+(?!\S)|{TOKEN.pattern}").findall, lines)]
    if len({len(row) for row in rows if row}) == 1:
        return rows
    rows = [_labelled(row, data) for row in rows]
    widths = [len(row) if row and is_value(row[-1]) else 0 for row in rows]
    widest_below = [*accumulate(widths[:0:-1], max, initial=0)][::-1]
    for place, (row, below) in enumerate(zip(rows, widest_below, strict=True)):
        crowded = len(row) + lines[place].startswith(" ") > below > 2 and could_head(row)
        names = re.split(r"\s\s+", lines[place].strip()) if crowded else []
        if crowded and 0 <= below - len(names) <= 1 and not is_value(row[0]):
            rows[place] = names  # a typed header may have wider gaps between them
    return rows


def _labelled(words: list[str], data: bool) -> list[str]:
    """With all those before the values as one, unless a value stands among them."""
    if len(words) < 2 or sort_of(words[1]) == NUMBER:  # which is quicker than to sort them all
        return words
    values = list(takewhile(is_value, reversed(words)))[::-1]
    label = words[: len(words) - len(values)]
    if not label or not (values or re.fullmatch(r"\d+\.", label[0])):
        return words
    header = DESCRIPTIVE.fullmatch(label[-1]) and "".join(values).isdecimal()  # `M SD 1 2 3`
    numbers = [word for word in label if sort_of(word) >= (WHOLE if data else NUMBER)]
    if header or re.search('^"|[=<]$', " ".join(label)) or any(x[-1] != "." for x in numbers):
        return words
    return [" ".join(label), *values]
