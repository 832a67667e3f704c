"""A numeric target: read as the numbers of any other column are, but with no cell lost and no scale in doubt."""

import dataclasses
from collections.abc import Collection

import numpy as np

from ephris_jax.errors import EphrisError
from ephris_jax.readers.columns import quantities, roles
from ephris_jax.readers.columns.database import literal
from ephris_jax.readers.columns.table import Table
from ephris_jax.text import GAP_MARKERS, first_few, quoted, shell_word


def read_amounts(table: Table, column: int, options: roles.ColumnOptions, unlabelled: Collection[str]) -> np.ndarray:
    """[rows] float64, with NaN where the value is unknown."""
    name, known = quoted(table.names[column]), _known_cells(table, column, unlabelled)
    if not (filled := known.fetch("c0 IS NOT NULL")[0]).any():
        raise EphrisError(f"no node has a value in {name}; give at least a few examples")
    quantity = quantities.plain_quantities(known, [0], keep_offset=True).get(0)
    if quantity is None:
        probe = quantities.probe_column(known, 0)
        quantity = quantities.spelled_quantity(probe) or quantities.as_numbers(probe)
    if quantity.units:
        units = first_few(unit[1:-1] for unit in quantity.units.values[:-1])
        raise EphrisError(f"the amounts in {name} have units that cannot be converted ({units}); give them in one unit")

    wrong = filled & ~np.isfinite(next(iter(quantity.readings.values()))) if quantity.kind == "number" else filled
    if count := np.count_nonzero(wrong):
        cell, place = (values[0] for values in known.fetch("c0", "place", rest=f"WHERE rowid = {wrong.argmax()}"))
        if count == filled.sum() > 1:
            raise EphrisError(f"column {name} must hold numbers, not values like {quoted(cell)}")
        others = f", nor are {count - 1:,} more" if count > 1 else ""
        where = f"{table.locate(int(place))} of {table.source}"
        as_gap = f"pass --unlabelled={shell_word(cell)}" if table.from_file else "make it a gap"
        raise EphrisError(
            f"{quoted(cell)} in column {name}, {where}, is not a finite number{others}; "
            f"mend it, or {as_gap} to predict it"
        )
    shown = roles.conventions_in(table, column) if len(quantity.readings) > 1 else set()
    return quantities.settle(quantity, roles.preferences(table, options, shown), known, 0, any_scale=False)


def _known_cells(table: Table, column: int, unlabelled: Collection[str]) -> Table:
    """The column as text, NULL where it has no value, and beside it each row's `place` in the table."""
    markers = ", ".join(literal(marker.strip().lower()) for marker in (*GAP_MARKERS, *unlabelled))
    is_gap = f"lower(cell) IN ({markers})"
    for marker in unlabelled:  # -1 is also -1.0, and -1,0
        is_gap += f" OR TRY_CAST(replace(cell, ',', '.') AS DOUBLE) = TRY_CAST({literal(marker)} AS DOUBLE)"
    table.database.execute(f"""
        CREATE OR REPLACE TABLE amounts AS SELECT CASE WHEN {is_gap} THEN NULL ELSE cell END AS c0, place
        FROM (SELECT {table.text(column)} AS cell, rowid AS place FROM {table.relation})""")
    return dataclasses.replace(table, relation="amounts", names=[table.names[column]], types=["VARCHAR"])
