"""Reads a Matrix Market file as an adjacency matrix."""

import dataclasses

import numpy as np
import scipy.sparse as sp

from ephris_jax import limits
from ephris_jax.errors import EphrisError
from ephris_jax.readers.columns.database import Database
from ephris_jax.readers.columns.table import Table
from ephris_jax.readers.files.unpacking import PlainFile

_BYTES_PER_ENTRY = 64


@dataclasses.dataclass(frozen=True)
class MatrixTable(Table):
    """Its ends are the matrix's rows and columns, counted from 1."""

    size: int = 0


def read_matrix(database: Database, relation: str, file: PlainFile) -> MatrixTable:
    import scipy.io  # here, so that other formats do without it

    try:
        rows, columns, entries, _, field, _ = scipy.io.mminfo(file.path)
        if rows != columns or field == "complex":
            raise ValueError(f"it is a {field} matrix of {rows:,} by {columns:,}; write one edge per row instead")
        limits.require_memory(entries * _BYTES_PER_ENTRY, f"reading {file.source}")
        matrix = sp.coo_array(scipy.io.mmread(file.path))
    except EphrisError:
        raise
    except (ValueError, OverflowError, RuntimeError) as error:
        raise EphrisError(f"cannot read {file.source} as an adjacency matrix in Matrix Market: {error}") from None
    matrix.eliminate_zeros()
    sources, targets = (ends.astype(np.int64) + 1 for ends in matrix.coords)
    database.register("entries", {"c0": sources, "c1": targets, "c2": matrix.data.astype(np.float64)})
    database.execute(f"CREATE TABLE {relation} AS FROM entries")
    names, types = ["source", "target", "weight"], ["BIGINT", "BIGINT", "DOUBLE"]
    return MatrixTable(database, relation, file.source, names, types, ends_come_first=True, size=rows)


def with_node_ids(matrix: MatrixTable, num_types: int) -> Table:
    """Row 1 is the node with the id 1, or with the id 0 if ids count from there, or else the node table's first."""
    database, relation = matrix.database, matrix.relation
    [(count, numbered, lowest, highest)] = database.rows(
        "SELECT count(*), count(n), min(n), max(n) FROM (SELECT TRY_CAST(whole(id) AS BIGINT) AS n FROM ids)"
    )
    if num_types == 1 and numbered == count and 0 <= lowest <= highest < matrix.size + min(lowest, 1):
        if lowest == 0:
            database.execute(f"UPDATE {relation} SET c0 = c0 - 1, c1 = c1 - 1")
        return dataclasses.replace(matrix, notes=(f"the matrix's first row is the node with the id {min(lowest, 1)}",))
    if num_types > 1 or count != matrix.size:
        raise EphrisError(
            f"{matrix.source} is a matrix of {matrix.size:,} nodes, so it needs one node table, with as many rows "
            f"or with ids from 1 to {matrix.size:,}"
        )
    database.execute(f"""
        CREATE OR REPLACE TABLE {relation} AS SELECT a.id AS c0, b.id AS c1, c2 FROM {relation}
        JOIN ids a ON a.node = c0 - 1 JOIN ids b ON b.node = c1 - 1 ORDER BY {relation}.rowid""")
    note = "the matrix's rows are taken in the order of the node table's"
    return dataclasses.replace(matrix, types=["VARCHAR", "VARCHAR", "DOUBLE"], notes=(note,))
