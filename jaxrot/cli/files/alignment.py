"""Cut a table whose columns are lined up by spaces, where blanks and names then leave no doubt."""

import re
from collections.abc import Iterable
from itertools import pairwise, takewhile

import numpy as np

from jaxrot.analysis.correlations.answers import is_identifier
from jaxrot.cli.files.numbers import GAP, NUMBER, WHOLE, could_head, is_number, is_value, sort_of

TOKEN = re.compile(r'"(?:\\.|""|[^"])*"(?!\S)|\S+')
_MOST_CHARACTERS = 10**8  # in the rectangle that is searched for blanks
_LABEL = re.compile(r"^\s*\S*(?: [^\W\d]\S*)*")


def unquoted(cell: str) -> str:
    return re.sub(r'["\\]"', '"', cell[1:-1].strip()) if cell[:1] == cell[-1:] == '"' else cell


def aligned_at(lines: list[str], place: int) -> list[list[str]]:
    """The cells of this header and of its rows; none unless blanks run down between the columns."""
    block = _block(lines, place)
    if len(block) < 3 or len(block) * max(map(len, block)) > _MOST_CHARACTERS:
        return []
    spans = _spans(block)
    names, *rows = [[line[begin:end].strip() for begin, end in spans] for line in block]
    unnamed = {x for row in rows for x, name in zip(row[1:], names[1:], strict=True) if not name}
    phrases = {cell for row in (names, *rows) for cell in row if " " in cell}
    empty = not all(map(any, [*zip(*rows, strict=True)][2:-1]))  # a triangle may skip an end
    if empty or any(map(is_number, unnamed)) or any(map(_is_several, phrases)):
        return []
    lone = not (names[0] or any(rows[0][1:]))  # so pandas names the labels
    if lone and (is_identifier(rows[0][0]) or all(map(all, rows[1:]))):
        names[0], rows[0] = rows[0][0], []
    return [names, *(row[:1] + [cell or "NA" for cell in row[1:]] for row in rows)]


def _block(lines: list[str], place: int) -> list[str]:
    """A header stands near the top of a paragraph, or is indented, as over each of R's blocks."""
    header, below = lines[place : place + 2]
    indented, early = _indent(header) > _indent(below), place < 4 or "" in lines[place - 4 : place]
    spread = header and "  " in header + below
    if not (spread and (indented or early) and could_head(header.split())):
        return []
    margin = min(_indent(header), len(_LABEL.findall(below)[0])) if indented else np.inf
    rows: Iterable[str] = map(lines.__getitem__, range(place + 1, len(lines)))
    rows = takewhile(lambda x: x and not (_indent(x) >= margin and could_head(x.split())), rows)
    block = [header, *rows]
    while block and _is_note(block[-1].split()):
        block.pop()
    return block


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_note(words: list[str]) -> bool:
    wordy = len(words) > max(2 * sum(map(is_value, words)), 1)
    return wordy and (not is_value(words[-1]) or bool(re.search("^Note|[=<]", " ".join(words))))


def _spans(block: list[str]) -> list[tuple[int, int]]:
    """Runs of ink. One space joins the words of a label, or of a name wider than its values."""
    ink = np.array(block).view(np.uint32).reshape(len(block), -1) > ord(" ")
    edges, body = np.flatnonzero(np.diff(ink.any(0), prepend=False, append=False)), ink[1:].any(0)
    begins, ends = edges[::2], edges[1::2]
    named, filled = (np.logical_or.reduceat(part, begins) for part in (ink[0], body))
    close = np.append(begins[1:] - ends[:-1] == 1, False)
    flush_left = body[begins[1:]].sum() + (not filled[-1]) > body[ends[1:] - 1].sum()
    overhang = ~filled[1:] if flush_left else ~filled[:-1] | ~filled[1:] & ~close[1:]
    overhang &= not all(map(is_value, block[0].split()))
    corner = int(named.argmax())  # labels that are set to the right may stick out to its left
    label = {sort_of(line[begins[corner] : ends[corner]].strip()) for line in block[1:]}
    overhang[corner - 1 : corner] |= max(label) < WHOLE and label != {GAP}
    cuts = begins[1:][~(close[:-1] & (~named[1:] | overhang))]
    return [*pairwise([0, *cuts.tolist(), ink.shape[1]])]


def _is_several(cell: str) -> bool:
    words = [*map(unquoted, TOKEN.findall(cell.removeprefix("< ")))]
    values = NUMBER in map(sort_of, words) or all(map(is_value, words))
    return "  " in cell or len(words) > 1 and values
