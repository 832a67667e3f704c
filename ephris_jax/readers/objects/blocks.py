"""Puts the columns of several types of node or edge into one table."""

import dataclasses
from collections.abc import Collection, Sequence

import numpy as np
import scipy.sparse as sp

from ephris_jax import limits
from ephris_jax.graph import Features
from ephris_jax.readers.edge_ends import names_label


def side_by_side(blocks: Sequence[Features]) -> Features:
    """Each block has rows and columns of its own, and gaps in the others' rows: zeros, where it is sparse."""
    if len(blocks) == 1:
        return blocks[0]
    shapes = np.array([block.table.shape for block in blocks])
    floats = np.result_type(np.float32, *(block.table for block in blocks if block.table.size))
    limits.require_memory(int(shapes.sum(axis=0).prod()) * floats.itemsize, "putting the types' columns side by side")
    table = np.full(shapes.sum(axis=0), np.nan, floats)
    for block, (top, left), (bottom, right) in zip(blocks, shapes.cumsum(0) - shapes, shapes.cumsum(0), strict=True):
        table[top:bottom, left:right] = block.table
    return Features(
        table,
        np.concatenate([block.categorical for block in blocks]),
        sp.csr_array(sp.block_diag([block.sparse for block in blocks], format="csr", dtype=np.float32)),
        np.concatenate([block.table_names.astype(object) for block in blocks]),
        np.concatenate([block.sparse_names.astype(object) for block in blocks]),
        np.concatenate([block.words.astype(object) for block in blocks]),
        roles={name: role for block in blocks for name, role in block.roles.items()},
        levels={name: levels for block in blocks for name, levels in block.levels.items()},
        notes=tuple(note for block in blocks for note in block.notes),
        spellings={name: own for block in blocks for name, own in block.spellings.items()},
    )


def no_columns(count: int) -> Features:
    return Features.from_matrix(np.zeros((count, 0)))


def named_like(features: Features, label_columns: Collection[str], owners: Sequence[str]) -> list[str]:
    """The columns that have a label's name, whichever type owns them. `owners` name the types and the edges' ends."""
    return [
        name
        for name in features.roles
        if any(
            names_label(own, label, owners)
            for label in label_columns
            if label
            for own in (name, name.partition(".")[2])
        )
    ]


def without_labels(features: Features, label_columns: Collection[str], owners: Sequence[str]) -> Features:
    """A payment's `fraud` column would give away that of its accounts."""
    if not (leaks := set(named_like(features, label_columns, owners))):
        return features
    kept = np.array([name not in leaks for name in features.names], bool)
    return dataclasses.replace(
        features.select(*np.split(kept, [features.table.shape[1]])),
        roles={**features.roles, **dict.fromkeys(leaks, "left out (named like the label)")},
    )
