"""Runs that spread evenly over the candidates, with no model."""

from typing import Any

import jax
import numpy as np

from jaxdoe.data.checks import suggestion, whole_number
from jaxdoe.data.copies import unused_rows
from jaxdoe.data.labels import label_codes
from jaxdoe.data.table import as_table, column_names, matching
from jaxdoe.designs.design import Design, plot_data_of, runs_of
from jaxdoe.designs.summary import described_factors
from jaxdoe.problem.geometry import euclidean, mahalanobis
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.limits import require_room_for
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.kennard_stone.picks import shortlist_size, spread
from jaxdoe.space import Space

_METRICS = ("euclidean", "mahalanobis")


def kennard_stone(
    candidates: Any,
    n: int,
    *,
    scale: bool = True,
    metric: str = "euclidean",
    components: int | None = None,
    existing: Any = None,
    groups: Any = None,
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
    if metric not in _METRICS:
        raise ValueError(f"There is no metric {metric!r}. {suggestion(metric, _METRICS)}")
    if components is not None:
        components = whole_number(components, "components")
        if metric != "mahalanobis":
            raise ValueError('components applies only to metric="mahalanobis".')
    if isinstance(candidates, Space):
        raise ValueError("Kennard-Stone needs a table. Give it space.grid() or space.sample(n).")
    only = (
        set(column_names(candidates, "candidates")) - {groups} if isinstance(groups, str) else None
    )
    table = as_table(candidates, "candidates", only)
    require_room_for("candidates", table.values.shape, sum(map(len, table.levels.values())))
    codes = label_codes(candidates, groups, len(table), "groups", "candidates")
    existing = runs_of(existing)
    made = matching(existing, table, "existing")
    available = unused_rows(table.values, made, (candidates, existing))
    _require_enough(n, available, codes)

    with guarded():
        geometry = euclidean(table, made, scale, shortlist_size(len(table.names)))
        if metric == "mahalanobis":
            geometry = mahalanobis(geometry, components)
        indices = spread(geometry, n, available, codes, progress)

    summary = {"factors": described_factors(table), "distance": geometry.description}
    if codes is not None:
        summary["groups"] = f"{n:,} of {codes.max() + 1:,}"
    if len(made):
        summary["existing"] = f"{len(made):,} runs"
    summary["device"] = jax.default_backend()
    title = f"Kennard-Stone design: {len(indices):,} runs from {len(table):,} candidates"
    plot_data = plot_data_of(table, made, table.values[indices])
    return Design(indices, table.rows(indices), title, summary, plot_data)


def _require_enough(n: int, available: np.ndarray, codes: np.ndarray | None) -> None:
    choices = np.count_nonzero(available if codes is None else np.bincount(codes[available]))
    if n > choices:
        unit = "candidates" if codes is None else "groups"
        left = "" if available.all() else " left after the existing runs"
        raise ValueError(
            f"n is {n:,}, but there are only {choices:,} {unit}{left}, and Kennard-Stone "
            "takes each once. Lower n or add candidates."
        )
