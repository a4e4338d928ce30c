"""Runs that fill a space, or that represent a table, with no model."""

import numpy as np

from jaxdoe.data.checks import one_of, whole_number
from jaxdoe.data.factors import Layout
from jaxdoe.data.table import Table, matching
from jaxdoe.data.types import TableLike
from jaxdoe.designs.design import Design, build_design
from jaxdoe.designs.kennard_stone import design_from_rows, require_enough
from jaxdoe.problem.candidates import Chosen
from jaxdoe.problem.geometry import euclidean
from jaxdoe.problem.reading import read_table_of, run_count
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.search.filling.energy import representatives
from jaxdoe.search.filling.spreading import spread_in
from jaxdoe.space import Domain, Space

_IN_A_SPACE = {
    "maxpro": ("MaxPro design", "MaxPro measure"),
    "maximin": ("Maximin design", "least distance"),
}
_SHOWN = 1024


def space_filling(
    candidates: TableLike | Space,
    n: int,
    *,
    criterion: str | None = None,
    existing: TableLike | None = None,
    scale: bool = True,
    seed: int = 0,
    progress: Progress = silent,
) -> Design:
    """Choose `n` runs that fill a space, or that represent a table.

    Args:
        candidates: A `Space`, an array (rows × factors) or a frame.
        n: How many new runs to choose. No point of a space, or row of a table, is taken twice.
        criterion: In a space, `"maxpro"` (the default) keeps the runs apart in every subset of the
            factors, and `"maximin"` keeps the closest two as far apart as it can. On a table,
            `"energy"` picks rows with the table's own distribution, so outliers get only their
            share.
        existing: Runs already made, which the new ones complement.
        scale: Measure each factor by its range in a space, or by its standard deviation in a
            table, so that units do not matter. MaxPro never depends on them.
        seed: The random seed.
        progress: Called with the share of the work that is done.

    >>> runs = space_filling(Space({"x": (0, 1)}), 3, criterion="maximin").runs
    >>> sorted(runs["x"].round(2))
    [0.0, 0.5, 1.0]
    """
    random = np.random.default_rng(whole_number(seed, "seed", least=0))
    if criterion is not None:
        one_of(criterion, [*_IN_A_SPACE, "energy"], "criterion")
    if isinstance(candidates, Space):
        if criterion == "energy":
            raise ValueError('criterion="energy" needs a table. Give it space.sample(100_000).')
        with guarded(progress) as progress:
            request = run_count(n), existing, criterion or "maxpro", bool(scale)
            return _in_space(candidates.domain, *request, random, progress)
    if criterion in _IN_A_SPACE:
        raise ValueError(
            f'criterion="{criterion}" needs a Space. To keep rows of a table far apart, use '
            "kennard_stone."
        )
    n = whole_number(n, "n")
    with guarded(progress) as progress:
        table, made, _ = read_table_of(candidates, existing, None)
        require_enough(n, available := made.available(len(table)))
        geometry = euclidean(table, made.rows, scale)
        indices = representatives(geometry, n, available, random, progress)
        return design_from_rows("Energy design", indices, table, made, geometry)


def _in_space(
    domain: Domain,
    n: int,
    existing: TableLike | None,
    criterion: str,
    scale: bool,
    random: np.random.Generator,
    progress: Progress,
) -> Design:
    layout = Layout(domain.factors.names, domain.factors.levels)
    made = PastRuns.of(matching(existing, layout, "existing", "the space"))
    runs, value = spread_in(domain, n, made.rows, criterion, scale, random, progress)
    kind, measure = _IN_A_SPACE[criterion]
    summary = {"factors": layout.described()} | made.summary(False)
    if value is not None:
        summary[measure] = f"{value:.6g}"
    sample = domain.sample(_SHOWN, random)
    table = Table(layout.names, layout.levels, "the space", sample, sample)
    chosen = Chosen(None, runs, domain.to_frame(runs))
    return build_design(kind, chosen, table, layout, made, summary, value=value)
