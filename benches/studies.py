"""Simulation studies. Quality is the mean error at the last size, which differs only by chance.

`numpy` is the closed form, batched over the replicates. `numpy_updates` is jaxdoe's own algorithm,
with its rank-one updates, in NumPy.
"""

from functools import partial

import numpy as np

from benches import data
from benches.case import Case
from benches.robust import terms_of

SIZES, CANDIDATES, WORTH = 50, 600, 3
GRID, FIRST, STEPS = np.linspace(-1, 1, 201), np.linspace(-0.8, 0.8, 5), 10
VARIANCE, LENGTH, NOISE = 0.64, 0.4 / np.sqrt(2), 0.05


def table():
    x = data.cloud(1004, 12)
    return x, 0.1 * x.sum(1) + np.random.default_rng(1).standard_normal(1004)


def jaxdoe(draws):
    import jaxdoe as doe

    prior = doe.Prior(np.zeros(13), 1 / WORTH, 1)
    options = {"sizes": range(1, SIZES + 1), "designs": "random", "test": 1004 - CANDIDATES}
    return lambda table: doe.study(*table, prior=prior, draws=draws, **options).table.rmse.iloc[-1]


def drawn(table, draws):
    """Draws × runs × [terms, response], and the test rows' Gram matrix."""
    random, (x, y) = np.random.default_rng(), table
    rows = np.column_stack([terms_of(x), y])[random.permutation(len(y))]
    designs = random.random((draws, CANDIDATES)).argpartition(SIZES, axis=1)[:, :SIZES]
    test = rows[CANDIDATES:]
    return rows[random.permuted(designs, axis=1)], test.T @ test / len(test)


def summarised(coefficients, test):
    """The mean RMSE at the last size, from ... × draws × terms."""
    squares = ((coefficients @ test[:-1, :-1] - 2 * test[-1, :-1]) * coefficients).sum(-1)
    errors = np.sqrt(squares + test[-1, -1])
    np.quantile(errors, [0, 0.05, 0.5, 0.95], axis=-1)
    return errors.mean(-1)[-1]


def numpy_solves(draws):
    def run(table):
        runs, test = drawn(table, draws)
        gram, fits = np.zeros((draws, 13, 14)), ([], [])
        for size, rows in enumerate(runs.swapaxes(0, 1), 1):
            gram += rows[:, :13, None] * rows[:, None]
            for worth, found in zip([0, WORTH], fits, strict=True):
                if worth or size >= 13:
                    matrix = gram[..., :13] + worth * np.eye(13)
                    found.append(np.linalg.solve(matrix, gram[..., 13:])[..., 0])
        return summarised(np.array(fits[0] + fits[1]), test)

    return run


def numpy_updates(draws):
    def run(table):
        runs, test = drawn(table, draws)
        runs = np.ascontiguousarray(runs.transpose(1, 2, 0))
        known = np.tile(np.sqrt(WORTH) * np.eye(13, 14)[..., None], draws)
        state, fits = np.tile(np.eye(13, 14)[..., None] / WORTH, draws), []
        for step, row in enumerate([*runs, *known, *runs[:12:-1]]):
            sign = 1 if step < SIZES else -1
            gain = np.einsum("ijd,id->jd", state, row[:13])
            share = sign / (1 + sign * np.einsum("id,id->d", gain[:13], row[:13]))
            gain[13] -= row[13]
            for own, weight in zip(state, share * gain[:13], strict=True):
                own -= weight * gain
            fits.append(state[:, 13].T.copy())
        return summarised(np.array(fits[SIZES + 12 :] + fits[:SIZES]), test)

    return run


def cubic(x):
    return x**3 + x**2 + x + 1


def jaxdoe_campaigns(draws):
    import jaxdoe as doe

    options = {"model": "quadratic", "kernel": doe.RBF(VARIANCE, LENGTH), "noise_variance": NOISE}
    options |= {"region": doe.Space({"x1": (-1, 1)}), "strategies": "conditioned", "draws": draws}
    study = partial(doe.sequential_study, cubic, existing=FIRST, steps=STEPS, **options)
    return lambda grid: study(grid).table.iqe.iloc[-1]


def kernel(left, right):
    return VARIANCE * np.exp(-0.5 * ((left[..., None] - right) / LENGTH) ** 2)


def numpy_campaigns(draws):
    """Kriging gives the truth's posterior, and that the risk after each candidate."""
    nodes, weights = np.polynomial.legendre.leggauss(32)

    def run(grid):
        random, x = np.random.default_rng(), np.append(grid, FIRST)
        terms, wanted = np.vander(x, 3), np.vander(nodes, 3)
        loads = wanted.T * weights / 2
        moments, pull, among = loads @ wanted, loads @ kernel(nodes, x), kernel(x, x)
        rows = np.tile(len(grid) + np.arange(len(FIRST)), (draws, 1))
        y, errors = cubic(x[rows]) + np.sqrt(NOISE) * random.standard_normal(rows.shape), []
        for step in range(STEPS + 1):
            n, runs = rows.shape[1], terms[rows]
            inverse = np.linalg.inv(runs.mT @ runs)
            estimate = inverse @ (runs.mT @ y[..., None])
            errors.append((estimate[..., 0] @ wanted.T - cubic(nodes)) ** 2 @ weights / 2)
            if step == STEPS:
                break
            system = np.zeros((draws, n + 3, n + 3))
            system[:, :n, :n] = among[rows[..., None], rows[:, None]] + NOISE * np.eye(n)
            system[:, :n, n:], system[:, n:, :n] = runs, runs.mT
            features = np.hstack([among[rows], np.broadcast_to(terms.T, (draws, 3, len(x)))])
            averaged = np.hstack([pull.T[rows], np.broadcast_to(moments, (draws, 3, 3))])
            system = np.linalg.inv(system)
            solved, mean = system @ features, system[..., :n] @ y[..., None]
            dots = partial(np.einsum, "dkc,dkc->dc")
            residual = (mean.mT @ features)[:, 0] - estimate[..., 0] @ terms.T
            variance = VARIANCE + NOISE - dots(solved, features)
            error = (moments @ estimate - averaged.mT @ mean) * residual[:, None]
            gain = inverse @ terms.T
            share = 1 / (1 + np.einsum("dkc,ck->dc", gain, terms))
            aligned = dots(gain, error - pull + averaged.mT @ solved)
            change = share * (
                share * dots(gain, moments @ gain) * (variance + residual**2) + 2 * aligned
            )
            picks = change[:, : len(grid)].argmin(1)
            rows = np.column_stack([rows, picks])
            y = np.column_stack(
                [y, cubic(x[picks]) + np.sqrt(NOISE) * random.standard_normal(draws)]
            )
        np.quantile(errors, [0, 0.05, 0.5, 0.95], axis=-1)
        return errors[-1].mean()

    return run


def case(name, maker, draws, tools, targets):
    tools = {label: partial(tool, draws) for label, tool in tools.items()}
    return Case(f"study {name} draws={draws}", maker, tools, lambda _, mean: mean, targets, False)


RANDOM = {"jaxdoe": jaxdoe, "numpy": numpy_solves, "numpy_updates": numpy_updates}
CAMPAIGNS = {"jaxdoe": jaxdoe_campaigns, "numpy": numpy_campaigns}
CASES = [
    case("random 600x12", table, 1000, RANDOM, {"numpy": 10, "numpy_updates": 10}),
    case("random 600x12 many", table, 1_000_000, {"jaxdoe": jaxdoe}, {}),
    case("sequential 201", GRID.copy, 1000, CAMPAIGNS, {"numpy": 20}),
]
