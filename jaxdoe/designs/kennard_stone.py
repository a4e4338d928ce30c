"""Runs that spread evenly over the candidates, with no model."""

import numpy as np

from jaxdoe.data.checks import one_of, whole_number
from jaxdoe.data.factors import Layout
from jaxdoe.data.types import Labels, TableLike
from jaxdoe.designs.design import Design, build_design
from jaxdoe.problem.candidates import Chosen
from jaxdoe.problem.geometry import euclidean, mahalanobis
from jaxdoe.problem.reading import read_table_of
from jaxdoe.runtime.devices import fetched
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.kennard_stone.picks import shortlist_size, spread
from jaxdoe.space import Space

_METRICS = ("euclidean", "mahalanobis")


def kennard_stone(
    candidates: TableLike,
    n: int,
    *,
    scale: bool = True,
    metric: str = "euclidean",
    components: int | None = None,
    existing: TableLike | None = None,
    groups: Labels | None = None,
    progress: Progress = silent,
) -> Design:
    """Choose `n` runs by Kennard and Stone's rule (1969).

    It starts with the two candidates farthest apart, then keeps adding the one whose nearest
    chosen run is farthest away. The picks are exact, and ties go to the lowest index.

    Args:
        candidates: An array (rows × factors) or a frame.
        n: How many new runs to choose; with `groups`, how many groups.
        scale: Standardise each column first, so that units do not matter. Spectra want `False`.
        metric: `"euclidean"` or `"mahalanobis"`.
        components: How many principal components the Mahalanobis distance uses. By default all,
            or those with 99% of the variance if all would make the rows equidistant.
        existing: Runs already made. The picks go on from them instead of from the farthest pair.
        groups: A label for each row, or the name of a column of labels. A pick takes its whole
            group.
        progress: Called with the share of the work that is done.

    >>> kennard_stone([0, 1, 4, 9, 10], 3).indices
    array([0, 4, 2])
    """
    n = whole_number(n, "n")
    one_of(metric, _METRICS, "metric")
    if components is not None:
        components = whole_number(components, "components")
        if metric != "mahalanobis":
            raise ValueError('components applies only to metric="mahalanobis".')
    if isinstance(candidates, Space):
        raise ValueError("Kennard-Stone needs a table. Give it space.grid() or space.sample(n).")
    with guarded(progress) as progress:
        table, made, codes = read_table_of(candidates, existing, groups)
        available = made.available(len(table))
        _require_enough(n, available, codes)
        geometry = euclidean(table, made.rows, scale, shortlist_size(len(table.names)))
        if metric == "mahalanobis":
            geometry = mahalanobis(geometry, components)
        indices = spread(geometry, n, available, codes, progress)

        summary = {"factors": table.described(), "distance": geometry.description}
        if codes is not None:
            summary["groups"] = f"{n:,} of {codes.max() + 1:,}"
        chosen = Chosen(indices, fetched(table.values, indices).astype(float), table.rows(indices))
        layout = Layout(table.names, table.levels)
        return build_design(
            "Kennard-Stone design", chosen, table, layout, made, summary | made.summary(True)
        )


def _require_enough(n: int, available: np.ndarray, codes: np.ndarray | None) -> None:
    choices = np.count_nonzero(available if codes is None else np.bincount(codes[available]))
    if n > choices:
        unit = "candidates" if codes is None else "groups"
        left = "" if available.all() else " left after the existing runs"
        raise ValueError(
            f"n is {n:,}, but there are only {choices:,} {unit}{left}, and Kennard-Stone "
            "takes each once. Lower n or add candidates."
        )
