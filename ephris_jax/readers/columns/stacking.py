"""The features of several tables as one: their rows one below the other, and their columns side by side."""

import collections
import dataclasses
from collections.abc import Container, Hashable, Sequence

import numpy as np
import scipy.sparse as sp

from ephris_jax.graph import Features


def with_empty_rows(features: Features, count: int) -> Features:
    if not count:
        return features
    nothing = sp.csr_array((count, features.sparse.shape[1]), dtype=features.sparse.dtype)
    return dataclasses.replace(
        features,
        table=np.pad(features.table, ((0, count), (0, 0)), constant_values=np.nan),
        sparse=sp.vstack([features.sparse, nothing], format="csr"),
    )


def stack_features(parts: Sequence[Features], owners: Sequence[str], merge: bool = False) -> Features:
    """A column has gaps in the rows of the tables that lack it. With `merge`, those of one name and role are one.

    A name that would stand for two columns becomes `owner.name`.
    """
    if len(parts) == 1:
        return parts[0]
    parts = _with_clear_names(parts, owners, merge)
    values: dict[str, set[str]] = collections.defaultdict(set)
    for part in parts:
        for name, own in part.levels.items():
            values[name].update(own)
    levels = {name: sorted(own) for name, own in values.items()}

    dense: dict[Hashable, int] = collections.defaultdict(lambda: len(dense))
    sparse: dict[Hashable, int] = collections.defaultdict(lambda: len(sparse))
    dense_places = [[dense[key] for key in _dense_keys(part, place)] for place, part in enumerate(parts)]
    sparse_places = [[sparse[key] for key in zip(part.sparse_names, part.words, strict=True)] for part in parts]
    starts = np.cumsum([0, *(part.num_rows for part in parts)])
    table, categorical = np.full((starts[-1], len(dense)), np.nan), np.zeros(len(dense), bool)
    table_names, sparse_names, words = (np.empty(len(keys), object) for keys in (dense, sparse, sparse))
    counts = []
    for part, start, columns, places in zip(parts, starts, dense_places, sparse_places, strict=False):
        table[start : start + part.num_rows, columns] = _recoded(part, levels)
        categorical[columns], table_names[columns] = part.categorical, part.table_names
        sparse_names[places], words[places] = part.sparse_names, part.words
        own = (part.sparse.data, np.array(places, np.int32)[part.sparse.indices], part.sparse.indptr)
        counts.append(sp.csr_array(own, shape=(part.num_rows, len(sparse))).sorted_indices())
    roles = {name: role for part in parts for name, role in part.roles.items()}
    roles |= {name: role for part in parts for name, role in part.roles.items() if _is_used(role)}
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    stacked = sp.vstack(counts, format="csr")
    spellings = {name: dict(pair for part in parts for pair in part.spellings.get(name, {}).items()) for name in levels}
    return Features(table, categorical, stacked, table_names, sparse_names, words, roles, levels, notes, spellings)


def _is_used(role: str) -> bool:
    return not role.startswith("left out")


def _with_clear_names(parts: Sequence[Features], owners: Sequence[str], merge: bool) -> list[Features]:
    meanings = collections.defaultdict(set)
    for part, owner in zip(parts, owners, strict=True):
        for name, role in part.roles.items():
            if not merge or _is_used(role):
                meanings[name].add(role if merge else owner)
    shared = {name for name, own in meanings.items() if len(own) > 1}
    return [owned_by(owner, part, shared) for part, owner in zip(parts, owners, strict=True)]


def owned_by(owner: str, features: Features, only: Container[str] | None = None) -> Features:
    """Names the columns after their type, as in `item.price`: all of them, or `only` some."""

    def named(name: str) -> str:
        return f"{owner}.{name}" if only is None or name in only else name

    return dataclasses.replace(
        features,
        table_names=np.array([named(name) for name in features.table_names], object),
        sparse_names=np.array([named(name) for name in features.sparse_names], object),
        roles={named(name): role for name, role in features.roles.items()},
        levels={named(name): levels for name, levels in features.levels.items()},
        spellings={named(name): own for name, own in features.spellings.items()},
    )


def _dense_keys(part: Features, place: int) -> list[Hashable]:
    """Equal for features that can share a column. Codes without levels, such as a number's units, cannot."""
    seen: collections.Counter[Hashable] = collections.Counter()
    keys: list[Hashable] = []
    for name, is_code in zip(part.table_names, part.categorical, strict=True):
        kind = (name, bool(is_code), place if is_code and name not in part.levels else None)
        keys.append((kind, seen[kind]))
        seen[kind] += 1
    return keys


def _recoded(part: Features, levels: dict[str, list[str]]) -> np.ndarray:
    """The table, with each category's codes as places in the levels of all parts."""
    table = part.table
    for column, name in enumerate(part.table_names):
        if part.categorical[column] and name in part.levels and list(part.levels[name]) != levels[name]:
            table = table.copy() if table is part.table else table
            places = {level: place for place, level in enumerate(levels[name])}
            codes = np.array([*(places[level] for level in part.levels[name]), np.nan])
            table[:, column] = codes[np.nan_to_num(table[:, column], nan=-1).astype(np.int64)]
    return table
