"""Take off what consoles, papers, Markdown and LaTeX add to a table."""

import re
from itertools import takewhile

from jaxrot.cli.files.numbers import is_number

_ORNAMENT = re.compile(
    r"(?=[-_= \t+|:]*$).*[-_=]{3}.*|--( +--)+|```\w*|Table \S+ \([Cc]ontinued\)\W*"
    r"|>+ *|\w+ =|\[\d+ rows x \d+ columns\]|( +<\w+>)+ *"  # from R, MATLAB, pandas and tibbles
    r"|\[1\] +1\.0+"  # the last cell of a triangle, as psych wraps it
    r"| *\\(begin|end|[a-z]+rule|hline|centering|caption|label)\b.*| *%.* & .*\\\\.*"
)
_LATEX = re.compile(r"\\\\.*|\\[a-z]+|[\\${}^]")
_BRACKETED = re.compile(r" *\[+([^][]*)\]+,?")
_COLUMNS = re.compile(r"(?m)^ *Columns? \d+(?: through \d+)? *$")
_PREFIX = re.compile(r"#[#>]?( (?!of )|$)")
_COMMENT = re.compile(r"#+(?![#\dA-Z]| of | \S+ \d+ more )")  # unlike #1, #N/A and `# of children`
_REMARK = re.compile(r"(?<=\d) +# (?!of )((?![,;\t][-\d.]|\d\.\d).)*$")  # with no value after it
_ERROR = r"\(0?[.,]\d+\)"
_MARKS = re.compile(
    rf"(?<=\d)( ?([*†]+(?!\w)|{_ERROR}))+|(?<!\w)\*+(?=[^\w\s]{{0,2}}\d)"
    rf"|^[,;\s]+{_ERROR}([,;\s]+{_ERROR})+"  # on a line of their own
)


def undecorated(lines: list[str]) -> list[str]:
    """Comments at the top may hold NumPy's header, or all of knitr's output."""
    top = [_PREFIX.sub("", line, 1) for line in takewhile(_PREFIX.match, lines)]
    below = next(filter(None, lines[len(top) :]), "0")
    headed = not any(map(is_number, re.split(r"[\s,;|]", below)))
    return _unwrapped(list(map(_bare, ([""] * len(top) if headed else top) + lines[len(top) :])))


def _unwrapped(lines: list[str]) -> list[str]:
    """MATLAB's blocks have no labels to be joined by."""
    if not _COLUMNS.match(next(filter(str.strip, lines), "")):
        return lines
    blocks = [block.strip().split("\n") for block in _COLUMNS.split("\n".join(lines))[1:]]
    return [*map(" ".join, zip(*blocks, strict=True))] if len({*map(len, blocks)}) == 1 else lines


def _bare(line: str) -> str:
    if _ORNAMENT.fullmatch(line):
        return ""
    line = _LATEX.sub("", line) if "&" in line and "\\\\" in line else line.removesuffix(" \\")
    line = _REMARK.sub("", line) if "#" in line else line
    return inside[1] if (inside := _BRACKETED.fullmatch(line)) else line


def without_comments(lines: list[str], delimiter: str) -> list[str]:
    """A line that could be a row or a header is left to be judged as one."""
    width = max(1 + lines[len(lines) // 2].count(delimiter), 2)

    def is_comment(line: str) -> bool:
        cells = [cell.strip() for cell in line.split(delimiter) if cell]
        short = not re.search(r"\.\d", cells[-1]) if delimiter == " " else len(cells) < width
        return short and sum(map(is_number, cells)) < 2

    return ["" if _COMMENT.match(line) and is_comment(line) else line for line in lines]


def unmarked(text: str) -> str:
    """With spaces, which keep it aligned, for a number's stars and its error in brackets."""
    text = text.replace("\N{MINUS SIGN} ", " \N{MINUS SIGN}")
    marked = any(mark in text for mark in "*†(")
    return _MARKS.sub(lambda mark: " " * len(mark[0]), text) if marked else text
