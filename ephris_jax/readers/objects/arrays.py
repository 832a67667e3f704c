"""From the arrays, frames and series of any library to NumPy. Narwhals reads pandas, Polars and Arrow alike."""

import datetime
import math
from collections.abc import Collection, Mapping
from typing import Any

import narwhals as nw
import numpy as np
import scipy.sparse as sp

from ephris_jax import limits
from ephris_jax.errors import EphrisError
from ephris_jax.readers.labels import is_missing
from ephris_jax.text import first_few

Columns = dict[str, np.ndarray | nw.Series]


def as_frame(value: Any, name: str) -> nw.DataFrame | None:
    """None unless `value` is a frame or a series."""
    if (arrow := nw.dependencies.get_pyarrow()) and isinstance(value, arrow.RecordBatch):
        value = arrow.table(value)
    try:
        wrapped = nw.from_native(value, pass_through=True, allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise EphrisError(f"{name} repeats column names: {' '.join(str(error).split())}") from None
    if isinstance(wrapped, nw.LazyFrame):
        return wrapped.collect()
    if isinstance(wrapped, nw.Series):
        return wrapped.to_frame()
    return wrapped if isinstance(wrapped, nw.DataFrame) else None


def as_series(value: Any) -> nw.Series | None:
    wrapped = nw.from_native(value, pass_through=True, allow_series=True)
    return wrapped if isinstance(wrapped, nw.Series) else None


def index_of(wrapped: nw.DataFrame | nw.Series | None) -> np.ndarray | None:
    """None unless it is from pandas."""
    index = None if wrapped is None else nw.maybe_get_index(wrapped)
    if index is None:
        return None
    return index.to_numpy() if index.dtype.kind in "iu" else objects(index.tolist())


def frame_columns(frame: nw.DataFrame, name: str) -> Columns:
    limits.check_columns(frame.shape[1], name)
    columns: Columns = {str(own): series for own, series in zip(frame.columns, frame.iter_columns(), strict=True)}
    if len(columns) < frame.shape[1]:
        raise EphrisError(f"{name} has columns whose names differ only in type, as 1 and '1' do")
    return columns


def mapping_columns(mapping: Mapping[Any, Any], name: str) -> Columns:
    """An [N, K] array among the values gives K columns."""
    columns: Columns = {}
    for key, values in mapping.items():
        if (series := as_series(values)) is not None:
            columns[str(key)] = series
            continue
        array = to_vector(values, f"{name}[{key!r}]")
        parts = array.reshape(len(array), math.prod(array.shape[1:])).T
        columns |= {str(key) if len(parts) == 1 else f"{key}[{place}]": part for place, part in enumerate(parts)}
    if len(lengths := sorted({len(values) for values in columns.values()})) > 1:
        raise EphrisError(f"the columns of {name} must have one length, not {first_few(lengths)}")
    return columns


def record_columns(records: Collection[Mapping[Any, Any]]) -> Columns:
    """From one dict of attributes for each node or edge."""
    names = dict.fromkeys(name for record in records for name in record)
    return {str(name): objects([record.get(name) for record in records]) for name in names}


def to_array(values: Any) -> Any:
    """A NumPy or SciPy array."""
    if hasattr(values, "detach"):  # PyTorch
        values = values.detach().cpu()
        values = values.float() if str(values.dtype) == "torch.bfloat16" else values
        if "sparse" in str(values.layout):
            entries = values.to_sparse_coo().coalesce()
            return sp.csr_array((entries.values().numpy(), tuple(entries.indices().numpy())), shape=values.shape)
    try:
        return values if sp.issparse(values) else np.asanyarray(values)
    except ValueError:
        raise EphrisError("expected an array, but its rows differ in length") from None


def to_vector(values: Any, name: str) -> np.ndarray:
    """One entry for each value, in its own type: a gap does not turn whole numbers into floats."""
    if (series := as_series(values)) is not None:
        is_plain = series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count())
        return series.to_numpy() if is_plain else objects(series.to_list())
    if (frame := as_frame(values, name)) is not None:
        return to_vector(frame.get_column(frame.columns[0]), name) if frame.shape[1] == 1 else frame.to_numpy()
    if hasattr(values, "__array__"):
        array = to_array(values)
    elif np.iterable(values) and not sp.issparse(values):
        array = objects(list(values))
    else:
        array = np.zeros(())
    if sp.issparse(array) or not array.ndim:
        raise EphrisError(f"{name} must be a list, an array or a series, not a {type(values).__name__}")
    if array.dtype == object and array.ndim == 1 and any(hasattr(kind, "ndim") for kind in set(map(type, array))):
        return objects([value.item() if getattr(value, "ndim", None) == 0 else value for value in array])
    return array


def objects(values: Collection[Any]) -> np.ndarray:
    """One entry per value. `np.array` would unpack tuples, and turn numbers beside text into text."""
    return np.fromiter(values, object, len(values))


def plain_column(column: np.ndarray | nw.Series) -> np.ndarray:
    """Numbers, dates, or objects that are text or None: what a `Table` takes."""
    values, gaps = (column, np.ma.getmaskarray(column)) if isinstance(column, np.ndarray) else _series_values(column)
    kind = values.dtype.kind
    if kind in "biuf" and gaps.any():
        return np.where(gaps, np.nan, values).astype(np.float64, copy=False)
    if kind in "biuf":
        return np.ascontiguousarray(values, np.float64 if kind == "f" else None)
    if kind in "mM":
        return np.asarray(values, f"{kind}8[us]").astype(np.int64).view("M8[us]")
    cells = np.where(gaps, np.array(None), values)
    if (kinds := set(map(type, cells)) - {type(None)}) <= {str}:
        return cells
    if all(issubclass(own, datetime.timedelta | np.timedelta64) for own in kinds):
        return plain_column(cells.astype("m8[us]"))
    return objects([_cell_text(cell) for cell in cells])


def _series_values(series: nw.Series) -> tuple[np.ndarray, np.ndarray]:
    if series.dtype == nw.Date:
        series = series.cast(nw.Datetime("us"))
    elif series.dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        series = series.cast(nw.Float64)
    values = series.to_numpy()
    return objects(list(values)) if values.ndim > 1 else values, np.asarray(series.is_null().to_numpy(), bool)


def _cell_text(value: Any) -> str | None:
    if getattr(value, "ndim", 0):
        return str(value.tolist())
    if isinstance(value, list | tuple | set | frozenset):
        items = value if isinstance(value, list | tuple) else sorted(value, key=str)
        return str([item.item() if isinstance(item, np.generic) else item for item in items])
    return None if is_missing(value) else str(value.item() if hasattr(value, "detach") else value)
