"""Reading a CSV file. Quality is the share of numbers that are read exactly.

The pairs of sizes show how time and memory grow with the rows.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benches import data
from benches.case import Case

_FACTORS, _BLOCK_ROWS = 12, 10_000


class File(NamedTuple):
    """A file that repeats one `block` of rows, so that making it adds nothing to peak memory."""

    folder: TemporaryDirectory
    block: np.ndarray

    @property
    def path(self):
        return Path(self.folder.name, "table.csv")


def csv_file(rows, decimals):
    block = 100 * data.cloud(_BLOCK_ROWS, _FACTORS)
    file = File(TemporaryDirectory(), block.round(decimals) if decimals else block)
    text = "".join(",".join(map(repr, row)) + "\n" for row in file.block.tolist())
    with file.path.open("w") as stream:
        stream.write(",".join(f"x{k + 1}" for k in range(_FACTORS)) + "\n")
        stream.writelines([text] * (rows // _BLOCK_ROWS))
    return file


def jaxdoe():
    from jaxdoe import read_table

    return lambda file: _head(read_table(file.path))


def pandas():
    from pandas import read_csv

    return lambda file: _head(read_csv(file.path))


def _head(frame):
    """Results are kept until the end, and whole ones would add up in the peak memory."""
    return frame[:_BLOCK_ROWS].to_numpy(copy=True)


def case(rows, decimals):
    return Case(
        f"read csv {rows}x{_FACTORS} " + (f"{decimals} decimals" if decimals else "17 digits"),
        partial(csv_file, rows, decimals),
        {"jaxdoe": jaxdoe, "pandas": pandas},
        lambda file, head: np.mean(head == file.block),
        {"pandas": 1 / 1.5} if rows == 1_000_000 else {},
    )


CASES = [case(rows, decimals) for decimals in (2, None) for rows in (100_000, 1_000_000)]
