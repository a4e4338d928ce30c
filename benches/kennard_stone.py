"""Kennard-Stone. Quality is the smallest distance between two picks.

fpsample and skmatter start from one row instead of the farthest pair, and fpsample works in
float32, so their picks differ and their quality is shown but not compared. In the cases "from row
0", jaxdoe starts from the same row.
"""

from functools import partial

from scipy.spatial.distance import pdist

from benches import data
from benches.case import Case


def jaxdoe(n, start="pair"):
    from jaxdoe import kennard_stone

    return lambda table: kennard_stone(table, n, start=start).indices


def astartes(n):
    from astartes.samplers.interpolation import KennardStone

    return lambda table: KennardStone(table, None, None, {}).get_sample_idxs(n)


def fpsample(n):
    from fpsample import fps_sampling

    return lambda table: fps_sampling(table, n, start_idx=0)


def fpsample_kdline(n):
    from fpsample import bucket_fps_kdline_sampling

    return lambda table: bucket_fps_kdline_sampling(table, n, h=9, start_idx=0)


def skmatter(n):
    from skmatter.sample_selection import FPS

    return lambda table: FPS(n_to_select=n).fit(table).selected_idx_


def case(maker, rows, factors, n, targets, start="pair"):
    def standardised():
        # The peers do not scale, so this gives every tool the same distances.
        table = maker(rows, factors)
        table -= table.mean(0)
        table /= table.std(0)
        return table

    return Case(
        f"kennard-stone {maker.__name__} {rows}x{factors} n={n}" + " from row 0" * (start == 0),
        standardised,
        {"jaxdoe": partial(jaxdoe, n, start)} | {t.__name__: partial(t, n) for t in targets},
        lambda table, picks: pdist(table[picks]).min(),
        {tool.__name__: ratio for tool, ratio in targets.items() if ratio},
        must_match=astartes in targets,
    )


CASES = [
    case(data.cloud, 600, 12, 60, {astartes: 1}),
    case(data.cloud, 20_000, 12, 2000, {astartes: 100}),
    case(data.cloud, 1_000_000, 12, 1000, {fpsample: 10}),
    case(data.spectra, 50_000, 200, 1000, {fpsample: 10, skmatter: 10}),
    case(data.cloud, 1_000_000, 3, 1000, {fpsample_kdline: 1}),
    case(data.box, 1_000_000, 3, 1000, {fpsample_kdline: 1}),
    case(data.clusters, 300_000, 8, 500, {fpsample: None, fpsample_kdline: None}),
    case(data.sorted_cloud, 1_000_000, 8, 500, {fpsample: None, fpsample_kdline: None}),
    case(data.duplicates, 1_000_000, 8, 500, {fpsample: None, fpsample_kdline: None}),
    case(data.ratings, 1_000_000, 6, 500, {fpsample: None, fpsample_kdline: None}),
    case(data.sphere, 1_000_000, 3, 1000, {fpsample: None, fpsample_kdline: None}),
    case(data.heavy_tails, 200_000, 30, 300, {fpsample: None}),
    case(data.cloud, 100_000, 100, 120, {fpsample: None}),
    case(data.cloud, 50_000, 384, 500, {}),
    case(data.cloud, 50_000, 384, 500, {fpsample: 10}, start=0),
    case(data.cloud, 1_000_000, 3, 1000, {fpsample_kdline: 2}, start=0),
    case(data.sphere, 1_000_000, 3, 1000, {fpsample_kdline: 1}, start=0),
    case(data.clusters, 1_000_000, 3, 1000, {fpsample_kdline: 1}, start=0),
    case(data.clusters, 300_000, 8, 500, {fpsample_kdline: 1}, start=0),
]
