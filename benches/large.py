"""Ten million candidates against one million: time, and peak memory over the table's size.

Each case has a process of its own, whose whole peak counts: Python, JAX and the table included.
The pages of a memory-mapped file count too, although the system can take them back.
"""

import json
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benches import data
from benches.timing import duration, outcome, peak_memory, print_header, print_row, python, warm

FACTORS, MOST_MEMORY = 12, 3
RUNS = {"kennard_stone": 1000, "optimal": 30}


def measure(verb, path, mode):
    import jaxdoe

    table = np.load(path, mmap_mode="r" if mode == "mapped" else None)
    seconds = warm(partial(getattr(jaxdoe, verb), table, RUNS[verb]), enough=5)
    return seconds, peak_memory() / table.nbytes


def main():
    print_header("Case", "1,000,000", "10,000,000", "Growth", "Peak memory", "Target")
    fine = True
    with TemporaryDirectory() as folder:
        paths = {rows: Path(folder, f"{rows}.npy") for rows in (10**6, 10**7)}
        for rows, path in paths.items():
            np.save(path, data.cloud(rows, FACTORS))
        for verb, n in RUNS.items():
            for mode in ("in memory", "mapped"):
                (short, _), (long, peak) = (
                    json.loads(python("-m", "benches.large", verb, path, mode))
                    for path in paths.values()
                )
                fine &= (met := peak <= MOST_MEMORY)
                figures = duration(short), duration(long), f"{long / short:.1f}×", f"{peak:.2f}×"
                print_row(f"{verb} n={n}, {mode}", *figures, f"{MOST_MEMORY}× {outcome(met)}")
    return 0 if fine else 1


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(measure(*sys.argv[1:])))
    else:
        sys.exit(main())
