"""Runs that spread evenly over the candidates, with no model."""

import numpy as np

from jaxdoe.data.checks import one_of, whole_number
from jaxdoe.data.factors import Layout
from jaxdoe.data.table import Table
from jaxdoe.data.types import Labels, TableLike
from jaxdoe.designs.design import Design, build_design
from jaxdoe.problem.candidates import Chosen
from jaxdoe.problem.geometry import Geometry, geometry_of
from jaxdoe.problem.reading import read_table_of
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.devices import fetched
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.kennard_stone.picks import central_row, spread
from jaxdoe.space import Space


def kennard_stone(
    candidates: TableLike,
    n: int,
    *,
    start: str | int = "pair",
    scale: bool | None = None,
    metric: str = "euclidean",
    components: int | None = None,
    existing: TableLike | None = None,
    groups: Labels | None = None,
    progress: Progress = silent,
) -> Design:
    """Choose `n` runs by Kennard and Stone's rule (1969).

    It starts with the two candidates farthest apart, then keeps adding the one whose nearest
    chosen run is farthest away. The picks are exact. Among tied rows, the one whose categorical
    levels are least used wins, and then the lowest index.

    Args:
        candidates: An array (rows × factors) or a frame.
        n: How many new runs to choose; with `groups`, how many groups.
        start: `"pair"`, `"center"` for the row nearest the mean, or a row's position. The last two
            skip the search for the farthest pair, which is slow on a long, wide table.
        scale: Standardise each column first, so that units do not matter. That is the default,
            except for the cosine distance. Spectra want `False`.
        metric: `"euclidean"`, `"mahalanobis"` or `"cosine"`.
        components: How many principal components the Mahalanobis distance uses. By default all.
            If all would make the rows equidistant, it keeps the components with 99% of the
            variance, but at most half of them.
        existing: Runs already made. The picks go on from them instead of from the farthest pair.
        groups: A label for each row, or the name of a column of labels. A pick takes its whole
            group.
        progress: Called with the share of the work that is done.

    >>> kennard_stone([0, 1, 4, 9, 10], 3).indices
    array([0, 4, 2])
    """
    n = whole_number(n, "n")
    if isinstance(candidates, Space):
        raise ValueError(
            "Kennard-Stone needs a table. Give it space.grid() or space.sample(n), or use "
            "space_filling."
        )
    with guarded(progress) as progress:
        table, made, codes = read_table_of(candidates, existing, groups)
        require_enough(n, available := made.available(len(table)), codes)
        geometry = geometry_of(table, made.rows, metric, scale, components)
        indices = spread(geometry, n, available, codes, progress, first_row(start, geometry))
        lines = {} if codes is None else {"groups": f"{n:,} of {codes.max() + 1:,}"}
        return design_from_rows("Kennard-Stone design", indices, table, made, geometry, **lines)


def first_row(start: str | int, geometry: Geometry) -> int | None:
    """The row that the argument `start` means; None for the farthest pair."""
    if isinstance(start, str) and one_of(start, ("pair", "center"), "start") == "pair":
        return None
    if len(geometry.existing):
        raise ValueError("The picks go on from the existing runs. Leave out start, or existing.")
    if isinstance(start, str):
        return central_row(geometry)
    if (row := whole_number(start, "start", least=0)) >= geometry.chunks.count:
        last = geometry.chunks.count - 1
        raise ValueError(f"start is {row:,}, but the rows' positions run from 0 to {last:,}.")
    return row


def require_enough(n: int, available: np.ndarray, codes: np.ndarray | None = None) -> None:
    """For a design that takes each row, or each group, at most once."""
    choices = np.count_nonzero(available if codes is None else np.bincount(codes[available]))
    if n > choices:
        unit = "candidates" if codes is None else "groups"
        left = "" if available.all() else " left after the existing runs"
        raise ValueError(
            f"n is {n:,}, but there are only {choices:,} {unit}{left}, and each is taken once. "
            "Lower n or add candidates."
        )


def design_from_rows(
    kind: str, indices: np.ndarray, table: Table, made: PastRuns, geometry: Geometry, **lines: str
) -> Design:
    """The design of the rows that a distance chose. `lines` go in its summary."""
    summary = {"factors": table.described(), "distance": geometry.description} | lines
    chosen = Chosen(indices, fetched(table.values, indices).astype(float), table.rows(indices))
    layout = Layout(table.names, table.levels)
    return build_design(kind, chosen, table, layout, made, summary | made.summary(True))
