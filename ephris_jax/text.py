"""How users' names and values are compared, and quoted in errors and summaries."""

import itertools
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

GAP_MARKERS = frozenset(
    {"na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "?", "-", "--", ".", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)


def quoted(value: Any) -> str:
    """On one line, with control characters escaped and long text cut."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:56] + "..." + text[-1]


def shell_word(text: str) -> str:
    """A flag's value, as it can be pasted into a shell."""
    return "'" + text.replace("'", r"'\''") + "'" if text.isprintable() else quoted(text)


def first_few(values: Iterable[Any], limit: int = 5) -> str:
    shown = [quoted(value) for value in itertools.islice(values, limit + 1)]
    return ", ".join(shown[:limit] + ["..."] * (len(shown) > limit))


def fold(text: str) -> str:
    """Equal for spellings that differ only in case, spacing, Unicode form or a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def name_words(name: str) -> list[str]:
    """The words of a column's name in lower case, without digits: `fromUser_ID2` gives from, user and id."""
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
