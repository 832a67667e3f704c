"""From labels of any type to class numbers."""

import collections
import itertools
import numbers
import re
import unicodedata
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import numpy as np

from ephris_jax import limits
from ephris_jax.errors import EphrisError
from ephris_jax.graph import UNLABELLED
from ephris_jax.readers.columns.table import Cells
from ephris_jax.text import GAP_MARKERS, first_few, fold, quoted, shell_word

_WORDS_FOR_UNLABELLED = {
    "none",
    "unknown",
    "unlabelled",
    "unlabeled",
    "missing",
    "unk",
    "tbd",
    "unassigned",
    "unclassified",
}
_SENTINEL = re.compile(r"-9{3,}(\.0+)?")
_MOST_SPELLINGS = 10 * limits.MAX_CLASSES
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def is_missing(value: Any) -> bool:
    """None, empty text, NaN, NaT or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value) or value == ""


def encode_labels(
    labels: Sequence[Hashable], order: Callable[[Any], Any] | None = None
) -> tuple[list[Any], np.ndarray]:
    """The sorted classes, and each label's place among them, or UNLABELLED where it is missing."""
    classes = sorted((label for label in set(labels) if not is_missing(label)), key=order or _numbers_first)
    _require_two(classes)
    return classes, _places(labels, classes)


def encode_label_array(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `encode_labels`, with the classes in an array of the labels' own type."""
    if labels.dtype.kind not in "biufUSmM":
        try:
            found, codes = encode_labels(labels.tolist())
        except TypeError as error:
            raise EphrisError(f"context_labels must hold one label per node, not a row of them ({error})") from None
        alike = len(set(map(type, found))) == 1 and np.isscalar(found[0])
        return np.array(found) if alike else np.fromiter(found, object, len(found)), codes
    values = np.ma.getdata(labels)
    known = ~np.ma.getmaskarray(labels) & (values != "" if values.dtype.kind == "U" else values == values)
    codes = np.full(len(values), UNLABELLED)
    classes, codes[known] = np.unique(values[known], return_inverse=True)
    _require_two(classes[:2].tolist())
    return classes, codes


def _require_two(classes: Sequence[Any]) -> None:
    if not classes:
        raise EphrisError("no node has a label; give at least one example of each class")
    if len(classes) == 1:
        raise EphrisError(f"every label is {quoted(classes[0])}; give examples of at least two classes")


def encode_label_cells(cells: Cells, unlabelled: Collection[str], exact: bool) -> tuple[list[str], np.ndarray]:
    """As `encode_labels`, for a file. Unless `exact`, labels that may not be classes of their own are refused."""
    if len(cells.values) > _MOST_SPELLINGS:
        return _encode_as_written(cells, unlabelled)
    markers = {_meaning(marker.strip()) for marker in unlabelled}
    usual: dict[Any, str] = {"": ""}
    spelling = [""] * len(cells.values)
    counts = cells.counts
    first_rows = np.full(len(counts), len(cells.places))
    np.minimum.at(first_rows, cells.places, np.arange(len(cells.places)))
    meanings = {cell: _meaning(cell) for cell in cells.values}
    for place in np.lexsort([first_rows, -counts]).tolist():  # a class takes its most common spelling
        cell = cells.values[place]
        if meanings[cell] not in markers:
            spelling[place] = usual.setdefault(cell if exact else meanings[cell], cell)
    classes, codes = encode_labels(spelling, lambda cell: (_numbers_first(meanings[cell]), cell))
    codes = codes[cells.places]
    if not exact:
        _refuse_doubtful(classes, np.bincount(codes[codes != UNLABELLED]), int(np.sum(codes == UNLABELLED)))
    return classes, codes


def minus_one_is_ambiguous(classes: Sequence[Any]) -> bool:
    """Beside 1 alone, or beside other negative numbers, -1 is a class. Elsewhere it often means no label."""
    others = [label for label in classes if label != -1]
    return 2 <= len(others) < len(classes) and not any(isinstance(x, numbers.Real) and x < 0 for x in others)


def _encode_as_written(cells: Cells, unlabelled: Collection[str]) -> tuple[list[str], np.ndarray]:
    """For amounts and names, which no merging of spellings would turn into classes."""
    classes = sorted(set(cells.values) - {"", *unlabelled})
    return classes, _places(cells.values, classes)[cells.places]


def _places(labels: Sequence[Hashable], classes: Sequence[Hashable]) -> np.ndarray:
    places = dict(zip(classes, itertools.count()))
    return np.fromiter(map(places.get, labels, itertools.repeat(UNLABELLED)), np.int64, len(labels))


def _refuse_doubtful(classes: list[str], counts: np.ndarray, blanks: int) -> None:
    def is_doubtful(label: str, count: int) -> bool:
        # `unknown` is a class where the rows to predict are evidently the blank ones.
        return count > blanks if label in _WORDS_FOR_UNLABELLED else label in GAP_MARKERS

    doubtful = [label for label, count in zip(classes, counts, strict=True) if is_doubtful(label.casefold(), count)]
    if minus_one_is_ambiguous([_meaning(label) for label in classes]):
        doubtful += [label for label in classes if _meaning(label) == -1]
    doubtful += filter(_SENTINEL.fullmatch, classes)
    if doubtful:
        raise EphrisError(
            f"the label {quoted(doubtful[0])} may be a class or may mean no label; "
            f"pass --unlabelled={shell_word(','.join(doubtful))} to predict those rows, or --exact_labels to keep it"
        )
    look_alikes = collections.defaultdict(list)
    for label in classes:
        look_alikes[fold(label)].append(label)
    for group in look_alikes.values():
        if len(group) > 1:
            raise EphrisError(
                f"the labels {first_few(group)} look like one class; "
                "spell them alike, or pass --exact_labels to keep them apart"
            )


def _meaning(cell: str) -> Any:
    """Equal for spellings that cannot be two classes: 1 and 1.0, true and TRUE, two encodings of an accent."""
    if _NUMBER.fullmatch(cell) and not re.search(r"\.\d*[1-9]0+$", cell):  # section 1.10 is not section 1.1
        return float(cell)
    return cell.lower() if cell.lower() in ("true", "false") else " ".join(unicodedata.normalize("NFC", cell).split())


def _numbers_first(label: Any) -> tuple[bool, Any]:
    return (False, label) if isinstance(label, numbers.Real) else (True, str(label))
