"""Parquet and NumPy files, whose columns have types."""

import io
from collections.abc import Sequence
from dataclasses import replace
from tokenize import TokenError

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from jaxdoe.files.cells import Notation, sample_of
from jaxdoe.files.header import without_skipped
from jaxdoe.files.options import Reading
from jaxdoe.files.plan import PROGRAM, Plan
from jaxdoe.files.sheet import Sheet
from jaxdoe.runtime.limits import require_room_for


def read_parquet(data: bytes, source: str, reading: Reading) -> Sheet:
    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        require_room_for(source, (file.metadata.num_rows, file.metadata.num_columns))
        table = file.read()
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ValueError(f"{source} is a damaged Parquet file: {error}") from None
    metadata = table.schema.metadata or {}
    index = (table.schema.pandas_metadata or {}).get("index_columns", ())
    plan = Plan.parse(metadata.get(PROGRAM.encode(), b"").decode(errors="replace"))
    return replace(_sheet(table, source, reading), index=index, plan=plan)


def read_array(data: bytes, source: str, reading: Reading) -> Sheet:
    """A .npy file's columns are its fields, or else x1, x2, ..."""
    try:
        array = np.load(io.BytesIO(data), allow_pickle=False)
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        if array.ndim not in (1, 2):
            raise ValueError(f"its shape is {array.shape}")
        names = array.dtype.names
        columns = [array[name] for name in names] if names else list(np.atleast_2d(array.T))
        table = pa.table(columns, names=names or [f"x{k + 1}" for k in range(len(columns))])
    except (ValueError, SyntaxError, TokenError, pa.ArrowException) as error:
        raise ValueError(f"{source} is no plain array of rows × columns: {error}") from None
    return _sheet(table, source, reading)


def write_parquet(header: Sequence[str], columns: Sequence[pa.Array], plan: Plan | None) -> bytes:
    file = io.BytesIO()
    metadata = plan and {PROGRAM: str(plan)}
    parquet.write_table(pa.table(list(columns), names=list(header), metadata=metadata), file)
    return file.getvalue()


def _sheet(table: pa.Table, source: str, reading: Reading) -> Sheet:
    columns = list(map(_plain, table.columns))
    texts = [column for column in columns if column.type in (pa.string(), pa.large_string())]
    notation = Notation.of(sample_of(texts), ",", reading.decimal)
    cells = pa.table(columns, names=list(map(str, range(len(columns)))))
    lines = np.arange(len(table)) + 1
    sheet = Sheet(source, tuple(table.column_names), cells, lines, notation, unit="row")
    return without_skipped(sheet, reading)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the encodings that only some of Arrow's functions take."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    viewed = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return column.cast(viewed.get(column.type, column.type))
