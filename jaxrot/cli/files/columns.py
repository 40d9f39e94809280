"""Choose a table's columns by names, ranges and patterns."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from jaxrot.names import unknown


def chosen(names: Sequence[object], wanted: str) -> list[int]:
    """The places of `a,b`, of `a:f` or `a-f` for all from one to the other, and of `q*`."""
    texts, places = list(map(str, names)), []
    for word in [wanted] if wanted in texts else map(str.strip, wanted.split(",")):
        ends = (
            (texts.index(word[:at]), texts.index(word[at + 1 :]))
            for at, mark in enumerate(word)
            if mark in ":-" and word[:at] in texts and word[at + 1 :] in texts
        )
        found = [place for place, text in enumerate(texts) if text == word]
        found = found or [
            place for place, text in enumerate(texts) if fnmatchcase(text, word.replace("[", "[[]"))
        ]
        if not found and (span := next(ends, None)):
            found = list(range(min(span), max(span) + 1))
        if not found:
            raise ValueError(unknown("column", word, texts))
        places += found
    return list(dict.fromkeys(places))
