"""Data frames as Arrow tables. A column that Arrow cannot hold becomes a placeholder, and is an error only if used."""

import json
import sys
from typing import Any

# The table, and the reason for each placeholder by its column's index.
Converted = tuple[Any, dict[int, str]]

# Handing an array to Rust costs as much as copying this many values, so shorter ones are joined first.
MIN_CHUNK_ROWS = 1000


def _describe_type(data_type: object) -> str:
    return f"its type is {data_type}; give numbers, strings, booleans or dates"


def _convert_series(series: Any) -> Any:
    import pandas as pd
    import pyarrow as pa

    if isinstance(series.dtype, pd.IntervalDtype):
        series = series.astype("category")
    if isinstance(series.dtype, pd.CategoricalDtype):
        categories = series.cat.categories
        if isinstance(categories, pd.IntervalIndex | pd.PeriodIndex) or categories.inferred_type.startswith("mixed"):
            series = series.cat.rename_categories([str(category) for category in categories])
    elif isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    elif isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    return pa.array(series, from_pandas=True)


def _convert_pandas(frame: Any) -> Converted:
    import pyarrow as pa

    columns = [(str(name), series) for name, series in frame.items()]
    names = {name for name, _ in columns}
    index_levels = {str(name): level for level, name in enumerate(frame.index.names) if name is not None}
    index_names = [name for name in index_levels if name not in names]
    columns += [(name, frame.index.get_level_values(index_levels[name]).to_series()) for name in index_names]
    arrays, unreadable = [], {}
    for index, (_, series) in enumerate(columns):
        try:
            arrays.append(_convert_series(series))
        except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
            if isinstance(error, MemoryError):
                raise
            unreadable[index] = f"its values have no common type ({error}); convert them with astype() or to_numeric()"
            arrays.append(pa.nulls(len(frame), pa.bool_()))
    metadata = {"pandas": json.dumps({"index_columns": index_names})}
    table = pa.Table.from_arrays(arrays, [name for name, _ in columns], metadata=metadata)
    return _convert_pyarrow(table, unreadable)


def _has_one_dictionary(column: Any) -> bool:
    return all(chunk.dictionary.equals(column.chunk(0).dictionary) for chunk in column.chunks[1:])


def _convert_pyarrow(table: Any, unreadable: dict[int, str]) -> Converted:
    import pyarrow as pa

    for index, field in enumerate(table.schema):
        if field.type.num_fields:
            unreadable[index] = _describe_type(field.type)
            table = table.set_column(index, field.name, pa.nulls(len(table), pa.bool_()))
    columns = table.columns
    chunk_count = max((column.num_chunks for column in columns), default=0)
    # Joining different dictionaries would make up an order of levels.
    categoricals = (column for column in columns if pa.types.is_dictionary(column.type))
    if chunk_count > 1 + len(table) // MIN_CHUNK_ROWS and all(map(_has_one_dictionary, categoricals)):
        table = table.combine_chunks()
    return table, unreadable


def _convert_polars(frame: Any) -> Converted:
    import polars as pl

    replacements, unreadable = {}, {}
    for index, (name, data_type) in enumerate(frame.schema.items()):
        if data_type.is_nested() or data_type.is_object():
            unreadable[index] = _describe_type(data_type)
            replacements[name] = pl.repeat(None, len(frame), dtype=pl.Boolean, eager=True)
        elif str(data_type) in ("Null", "Int128", "UInt128"):
            # polars exports these in layouts of its own.
            replacements[name] = frame.get_column(name).cast(pl.Float64)
    return frame.with_columns(**replacements) if replacements else frame, unreadable


def convert_frame(table: Any) -> Converted:
    pandas, polars, pyarrow = (sys.modules.get(name) for name in ("pandas", "polars", "pyarrow"))
    if pandas and isinstance(table, pandas.DataFrame):
        return _convert_pandas(table)
    if polars and isinstance(table, polars.DataFrame):
        return _convert_polars(table)
    if pyarrow and isinstance(table, pyarrow.RecordBatchReader):
        table = table.read_all()
    if pyarrow and isinstance(table, pyarrow.Table):
        return _convert_pyarrow(table, {})
    if not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(f"the table is a {type(table).__name__}; give a pandas, polars or pyarrow table, or a path")
    return table, {}
