"""The designs that a search sets out from."""

import numpy as np

from jaxdoe.core.exchange import LEVEL
from jaxdoe.problem.blocks import bucket, padded
from jaxdoe.problem.regression import Regression
from jaxdoe.search import kernels
from jaxdoe.search.chains import Frame
from jaxdoe.search.stock import Stock


def starting_designs(
    problem: Regression,
    typical: Frame,
    rows: np.ndarray,
    stock: Stock,
    n: int,
    random: np.random.Generator,
    kennard_stone: bool,
) -> np.ndarray:
    """Two designs from `rows`: Kennard-Stone's or a random one, and a few random runs completed."""
    rows = rows[stock.counts[rows] > 0]
    size = bucket(len(rows), 512)
    terms = padded(problem.terms_of(rows) @ typical.basis, size)
    proposals = np.full((2, bucket(n, 64)), -1)
    proposals[:, :n] = random.integers(len(rows), size=(2, n))
    proposals[1, 1 + min(n, terms.shape[1]) // 4 :] = -1
    if kennard_stone:
        picks = min(n, len(rows))
        order = kernels.kennard_stone_order(terms, picks, len(rows), tolerance=LEVEL)
        proposals[0, :picks] = np.asarray(order)[:picks]
    counts = padded(stock.counts[rows].astype(int), size, 0)
    designs = kernels.complete(terms, problem.base @ typical.basis, proposals, counts)
    return rows[np.asarray(designs)[:, :n]]
