"""Columns that hold a node's own label, or give it away."""

import numbers

import numpy as np
import scipy.sparse as sp

from ephris_jax.graph import Features, Labels, Target
from ephris_jax.guards.sample import RowSample
from ephris_jax.text import fold, name_words

_LABEL_NAMES = {"y", "label", "labels", "target", "class"}
_PREDICTION_WORDS = {"prediction", "predictions", "predicted", "pred", "preds"}
_EARLIER_AGREEMENT = 0.8  # the share of the labels, or of their variance
# A good honest column of numbers may equal a few labels by chance.
_ENOUGH_TO_WARN, _ENOUGH_TO_LEAVE_OUT = 8, 30
_FIRST_LOOK_ROWS = 192
_FIRST_LOOK_RATE, _GIVEAWAY_RATE = 0.5, 0.1  # of the class changes that chance would give
_FEWEST_EXPECTED_CHANGES = _FEWEST_WORD_ROWS = 10
_WORD_OVERLAP = 0.97
_MOST_AMOUNTS = 2_000
_MANY_VALUES, _MOST_COMPARED = 10, 16


def copies_of_target(features: Features, target: Target) -> tuple[list[int], list[int]]:
    """The columns that equal the labels throughout the context: beyond doubt, and perhaps by chance."""
    if isinstance(target, Labels):
        return _copies_of_classes(features, target)
    rows, values = target.rows[:_MOST_AMOUNTS], target.values[:_MOST_AMOUNTS, None]
    copies = np.flatnonzero(np.isclose(features.table[rows], values, 1e-6, 0).all(0)).tolist()
    is_beyond_chance = len(rows) >= _ENOUGH_TO_LEAVE_OUT or len(np.unique(values)) >= _ENOUGH_TO_WARN
    return (copies, []) if is_beyond_chance else ([], copies)


def _copies_of_classes(features: Features, labels: Labels) -> tuple[list[int], list[int]]:
    values = _class_values(labels)
    could_be_chance = not np.isnan(values).any() and len(labels.rows) < _ENOUGH_TO_LEAVE_OUT
    copies, possible_copies = [], []
    for place, name in enumerate(features.table_names.tolist()):
        expected = _as_cells(features, place, labels, values)
        if features.table[labels.rows[0], place] != expected[labels.codes[0]]:
            continue
        if (features.table[labels.rows, place] != expected[labels.codes]).any():
            continue
        if not could_be_chance or fold(name) in _LABEL_NAMES:
            copies.append(place)
        elif len(labels.rows) >= _ENOUGH_TO_WARN:
            possible_copies.append(place)
    return copies, possible_copies


def earlier_predictions(features: Features, target: Target) -> list[int]:
    """Answers that were written back into the table. Those of the labelled rows were made with their labels in view."""
    found, own_words = [], {*_LABEL_NAMES, *name_words(str(target.column))}
    for place, name in enumerate(features.table_names.tolist()):
        words = set(name_words(name)) if name in features.roles else set()
        is_named_so = words & _PREDICTION_WORDS and words - _PREDICTION_WORDS <= own_words
        if is_named_so and _agreement(features, place, target) > _EARLIER_AGREEMENT:
            found.append(place)
    return found


def _agreement(features: Features, place: int, target: Target) -> float:
    """On the rows that have a value, since those added later have none."""
    column = features.table[target.rows, place]
    if not (is_filled := np.isfinite(column)).any():
        return 0.0
    if isinstance(target, Labels):
        expected = _as_cells(features, place, target, _class_values(target))
        return float(np.mean(column == expected[target.codes], where=is_filled))
    return float(1 - np.mean((column - target.values) ** 2, where=is_filled) / target.values.var())


def _as_cells(features: Features, place: int, labels: Labels, class_values: np.ndarray) -> np.ndarray:
    """[C] what a column would hold for each class, or NaN."""
    if not features.categorical[place] or (name := features.table_names[place]) not in features.levels:
        return class_values
    codes = {level: code for code, level in enumerate(features.levels[name])}
    return np.array([codes.get(fold(name), np.nan) for name in labels.class_names])


def _class_values(labels: Labels) -> np.ndarray:
    return np.array([_as_number(label) for label in labels.classes.tolist()])


def giveaways(features: Features, labels: Labels, sample: RowSample) -> list[int]:
    """Features that alone tell nearly every label, or that mark one class."""
    dense = np.flatnonzero(sample.places < features.table.shape[1])
    found = dense[giveaway_columns(sample.context[:, : len(dense)], sample.codes)]
    return [*found.tolist(), *(len(dense) + word for word in giveaway_words(features.sparse, labels))]


def giveaway_columns(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The columns that, when sorted, leave next to no row beside a row of another class. Rows come shuffled."""
    # A first look at a few rows of each class clears most columns.
    order = np.argsort(codes, kind="stable")
    place_in_class = np.empty_like(order)
    place_in_class[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    present = len(np.unique(codes))
    few = np.flatnonzero(place_in_class < max(_FIRST_LOOK_ROWS // present, 4))
    few = np.random.default_rng(0).permutation(few)
    suspects = np.flatnonzero(_sorts_the_classes(values[few], codes[few], _FIRST_LOOK_RATE, fewest_changes=0))
    suspects = suspects[_sorts_the_classes(values[:, suspects], codes, _GIVEAWAY_RATE, _FEWEST_EXPECTED_CHANGES)]
    if not len(suspects):
        return suspects
    # Beside its copy, a row is beside its own class in any column. Columns of many values tell which rows are copies.
    ordered = np.sort(values, 0)
    varied = np.flatnonzero((ordered[1:] != ordered[:-1]).sum(0) >= _MANY_VALUES)
    varied = varied[:_MOST_COMPARED]
    is_found = []
    for column in suspects.tolist():
        rows = _without_copies(values[:, column], values[:, varied[varied != column]])
        alone = values[rows, column, None]
        is_found.append(_sorts_the_classes(alone, codes[rows], _GIVEAWAY_RATE, _FEWEST_EXPECTED_CHANGES)[0])
    return suspects[is_found]


def _without_copies(column: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The rows, but for those that match the one before them in `column`'s order in most other columns too."""
    order = np.argsort(column, kind="stable")
    is_equal = (others[order[1:]] == others[order[:-1]]) & np.isfinite(others[order[1:]])
    is_copy = 2 * is_equal.sum(1) > others.shape[1]
    return np.sort(order[np.r_[True, ~is_copy]])


def giveaway_words(counts: sp.csr_array, labels: Labels) -> list[int]:
    """Words that nearly every row of one class has, and nearly no other row."""
    present = (counts[labels.rows] != 0).astype(np.int64)
    members = sp.csr_array((np.ones(len(labels.rows)), (labels.codes, np.arange(len(labels.rows)))))
    both = (members @ present).tocoo()
    either = labels.counts[both.row] + present.sum(axis=0)[both.col] - both.data
    return np.unique(both.col[(both.data >= _FEWEST_WORD_ROWS) & (both.data >= _WORD_OVERLAP * either)]).tolist()


def _sorts_the_classes(values: np.ndarray, codes: np.ndarray, rate: float, fewest_changes: int) -> np.ndarray:
    shares = np.bincount(codes) / len(codes)
    chance, borders = 1 - shares @ shares, len(np.unique(codes)) - 1
    order = np.argsort(values.T, kind="stable")
    ordered = np.take_along_axis(values.T, order, 1)
    changed, tied = np.diff(codes[order]) != 0, ordered[:, 1:] == ordered[:, :-1]

    def far_below_chance(changes: np.ndarray, pairs: np.ndarray | int) -> np.ndarray:
        return (pairs * chance >= fewest_changes) & (changes <= rate * pairs * chance)

    by_threshold = far_below_chance(changed.sum(1) - borders, len(codes) - 1 - borders)
    values_repeat = 2 * tied.sum(1) > len(codes) if fewest_changes else tied.any(1)
    return by_threshold | (values_repeat & far_below_chance((changed & tied).sum(1), tied.sum(1)))


def _as_number(label: object) -> float:
    """A file's labels are text, whereas its column of the same digits, or of true and false, is read as numbers."""
    if isinstance(label, numbers.Real):
        return float(label)
    try:
        return float({"true": "1", "false": "0"}.get(fold(str(label)), str(label)))
    except ValueError:
        return np.nan
