"""Runs that are optimal for a model."""

from typing import Any

import jax
import numpy as np

from jaxdoe.core.criteria import Determinant
from jaxdoe.designs.design import Design
from jaxdoe.designs.summary import counted
from jaxdoe.problem.checks import whole_number
from jaxdoe.problem.copies import unused_rows
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.rank import require_enough_runs, spanning_rows
from jaxdoe.problem.regression import set_up
from jaxdoe.problem.table import as_table, matching
from jaxdoe.search.exchange import exchange_search
from jaxdoe.search.progress import Progress, silent
from jaxdoe.search.stock import Stock


def optimal(candidates, n, *, model=None, criterion="D", prior=None, existing=None, replicates=None, effort=1, seed=0, progress=silent):
    table = as_table(candidates, "candidates")
    made = matching(existing, table, "existing")
    available = unused_rows(table.values, made[:0] if replicates else made)
    with jax.enable_x64(True):
        problem = set_up(table, model, prior, made)
        spanning = spanning_rows(problem)
        require_enough_runs(problem, n)
        stock = Stock(problem.blocks, available, n, bool(replicates))
        best = exchange_search(problem, Determinant(), n, stock, spanning, effort, seed, progress)
    indices = stock.indices(best.design)
    value = np.exp((problem.model.log_volume - best.loss) / len(problem.model.names)) / (n + len(made))
    return Design(indices, table.rows(indices), f"D-optimal design: {n} runs", {"factors": counted(table.names), "D": f"{value:.5g}"}, problem.model.names, value)
