"""The known values of a numeric target, from numbers or from text such as `$1,200`."""

import numbers

import numpy as np

from ephris_jax.errors import EphrisError
from ephris_jax.readers.columns.amounts import read_amounts
from ephris_jax.readers.columns.database import connect
from ephris_jax.readers.columns.roles import ColumnOptions
from ephris_jax.readers.columns.table import table_from_columns
from ephris_jax.readers.objects.arrays import plain_column


def amount_values(values: np.ndarray, name: str, options: ColumnOptions) -> np.ndarray:
    """Finite floats, with NaN where the value is not known."""
    if values.dtype.kind in "mMc":
        raise EphrisError(f"{name} must hold amounts, not {values.dtype} values; convert them to plain numbers")
    if values.dtype == object and all(issubclass(kind, numbers.Real | None) for kind in set(map(type, values))):
        values = values.astype(np.float64)
    cells = plain_column(values)
    amounts = _read_text(cells, name, options) if cells.dtype == object else cells.astype(np.float64)
    if infinite := np.count_nonzero(np.isinf(amounts)):
        raise EphrisError(f"{infinite:,} of the values in {name} are infinite; put NaN where a value is not known")
    if np.isnan(amounts).all():
        raise EphrisError(f"no node has a value in {name}; give some known values")
    return amounts


def _read_text(cells: np.ndarray, name: str, options: ColumnOptions) -> np.ndarray:
    with connect() as database:
        return read_amounts(table_from_columns(database, {name: cells}, "the labels"), 0, options, unlabelled=())
