"""Time the H100's targets on whatever devices are there, and check the results in float64 NumPy.

The candidates are made on the devices, and are sharded if there are several. Exits 1 if a result
is wrong. The targets are for one H100 at the full size, and are only shown beside the times.
"""

import argparse
import sys
from functools import partial

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from scipy.spatial.distance import cdist

import jaxdoe as doe
from benches import studies
from benches.optimal import model_matrix
from benches.timing import duration, print_header, print_row, seconds, warm

ROUNDING = 1e-9
CHUNK = 50_000
SIZES = 50


def cloud(rows, factors):
    count = jax.device_count()
    with jax.enable_x64(True):
        table = jax.random.normal(jax.random.key(0), (rows - rows % count, factors), float)
        if count > 1:
            mesh = jax.make_mesh((count,), ("rows",))
            table = jax.device_put(table, NamedSharding(mesh, PartitionSpec("rows")))
    return table.block_until_ready()


def is_kennard_stone(table, picks):
    """Whether no pair beats the first two picks, and no row beats any later one."""
    points = (table - table.mean(0)) / table.std(0)
    chosen, norms = points[picks], np.einsum("ij,ij->i", points, points)
    earlier = np.where(np.tri(len(picks), k=-1, dtype=bool), cdist(chosen, chosen), np.inf)
    gaps, radii = earlier.min(1)[1:] * (1 + ROUNDING), np.sqrt(norms)

    outer = np.flatnonzero(radii + radii.max() > gaps[0])
    for row in outer[2 * radii[outer] > gaps[0]]:
        partners = outer[radii[outer] + radii[row] > gaps[0]]
        if cdist(points[[row]], points[partners]).max() > gaps[0]:
            return False

    for start in range(0, len(points), CHUNK):
        rows, nearest = points[start : start + CHUNK], np.inf
        for pick, gap in zip(chosen, gaps, strict=False):
            nearest = np.minimum(nearest, cdist([pick], rows)[0])
            if nearest.max(initial=0) > gap:
                return False
            if 2 * np.count_nonzero(far := nearest > gaps[-1]) < len(rows):
                rows, nearest = rows[far], nearest[far]
    return True


def is_locally_optimal(table, picks):
    """Whether no swap of a run for another candidate raises the determinant."""
    runs = model_matrix(table[picks], "linear")
    basis = np.linalg.inv(np.linalg.qr(runs, mode="r"))
    leaving, others = runs @ basis, np.delete(table, picks, axis=0)
    for start in range(0, len(others), CHUNK):
        entering = model_matrix(others[start : start + CHUNK], "linear") @ basis
        ratios = np.outer(1 + (entering**2).sum(1), 1 - (leaving**2).sum(1))
        if (ratios + (entering @ leaving.T) ** 2).max() > 1 + ROUNDING:
            return False
    return len(set(picks)) == len(picks)


def is_least_squares(study, x, y, draws):
    """Whether the mean error at the last size is that of fitting each design on its own."""
    terms, test, errors = model_matrix(x, "linear"), study.split()[1], []
    for draw in range(draws):
        rows = study.runs("random", SIZES, draw=draw)
        fitted = terms[test] @ np.linalg.lstsq(terms[rows], y[rows])[0]
        errors.append(np.sqrt(np.mean((fitted - y[test]) ** 2)))
    return np.isclose(study.table.rmse.iloc[-1], np.mean(errors), rtol=ROUNDING, atol=0)


def report(name, call, target, check):
    times = seconds(call), warm(call, enough=3), target
    right = check()
    print_row(name, *map(duration, times), "right" if right else "WRONG")
    return right


def report_search(verb, rows, factors, n, target, is_right):
    table = cloud(rows, factors)
    name, call = f"{verb.__name__} {len(table):,} × {factors}, n={n}", partial(verb, table, n)
    return report(name, call, target, lambda: is_right(np.asarray(table), call().indices))


def report_study(draws, target):
    """Only a study of a few draws can be checked design by design."""
    x, y = studies.table()
    call = partial(doe.study, x, y, sizes=range(1, SIZES + 1), designs="random")
    name, few = f"study of {draws:,} random designs × {SIZES} sizes", 100
    check = partial(is_least_squares, x=x, y=y, draws=few)
    return report(name, partial(call, draws=draws), target, lambda: check(call(draws=few)))


def main():
    parser = argparse.ArgumentParser(prog="python -m benches.accelerator", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="draws are a tenth as many")
    rows = parser.parse_args().rows
    print(f"jax {jax.__version__} on {jax.device_count()} × {jax.devices()[0].device_kind}")
    print_header("Case", "First call", "Warm", "H100's target", "By NumPy")
    outcomes = [
        report_search(doe.kennard_stone, rows, 12, 1000, 0.25, is_kennard_stone),
        report_search(doe.optimal, rows, 20, 50, 1, is_locally_optimal),
        report_study(rows // 10, 1),
    ]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
