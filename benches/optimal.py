"""Exact optimal designs, on tables without replicates and on spaces.

With M = XᵀX / n, quality is det(M)^(1/p) for D, the smallest eigenvalue for E, and p over the
criterion for A, G and I, so that higher is always better. A and E are on factors coded to [-1, 1].
"""

import contextlib
import io
import subprocess
import tempfile
from functools import partial
from itertools import combinations, count
from pathlib import Path

import numpy as np

from benches import data
from benches.case import Case, Reported


def model_matrix(runs, model):
    columns = [np.ones(len(runs)), *runs.T]
    if model == "quadratic":
        columns += [a * b for a, b in combinations(runs.T, 2)] + list(runs.T**2)
    return np.column_stack(columns)


def quality(model, criterion, table, runs):
    terms = model_matrix(runs, model)
    spectrum = np.linalg.eigvalsh(information := terms.T @ terms / len(runs))
    if criterion in "GI":
        region = model_matrix(table, model)
        variances = (region @ np.linalg.inv(information) * region).sum(1)
        return len(spectrum) / (variances.max() if criterion == "G" else variances.mean())
    means = {"D": np.exp(np.log(spectrum).mean()), "A": 1 / (1 / spectrum).mean(), "E": spectrum[0]}
    return means[criterion]


def jaxdoe(model, n, criterion):
    from jaxdoe import optimal

    seeds = count()
    return lambda table: optimal(table, n, model=model, criterion=criterion, seed=next(seeds)).runs


def jaxdoe_d(model, n, _):
    """The D-optimal design, as the yardstick for the time of E and G."""
    return jaxdoe(model, n, "D")


def jaxdoe_on_space(model, n, _):
    from jaxdoe import Space, optimal

    def search(table):
        space = Space({f"x{k}": [-1, 0, 1] for k in range(table.shape[1])})
        return optimal(space, n, model=model, seed=next(seeds)).runs.to_numpy(float)

    seeds = count()
    return search


def algdesign(model, n, criterion):
    formula, seeds = {"linear": "~.", "quadratic": "~quad(.)"}[model], count()

    def search(table):
        with tempfile.TemporaryDirectory() as folder:
            table.tofile(file := Path(folder, "candidates"))
            script = Path(__file__).with_name("algdesign.R")
            command = ["Rscript", script, file, table.shape[1], n, formula, criterion, next(seeds)]
            seconds, *rows = subprocess.check_output(list(map(str, command))).split()
        return Reported(table[list(map(int, rows))], float(seconds))

    return search


def pyoptex(model, n, _):
    """Coordinate exchange on three levels a factor, with 10 tries. It may replicate runs."""
    from pyoptex.doe import fixed_structure as fixed
    from pyoptex.doe.fixed_structure.metric import Dopt
    from pyoptex.utils.model import model2Y2X, partial_rsm_names

    def search(table):
        factors = [fixed.Factor(f"x{k}", type="continuous") for k in range(table.shape[1])]
        terms = partial_rsm_names({factor.name: "quad" for factor in factors})
        functions = fixed.default_fn(factors, Dopt(), model2Y2X(terms, factors))
        parameters = fixed.create_parameters(factors, functions, n)
        with contextlib.redirect_stderr(io.StringIO()):
            return fixed.create_fixed_structure_design(parameters, n_tries=10)[0].to_numpy(float)

    return search


def case(maker, shape, model, n, targets, criterion="D"):
    def table():
        values = maker(*shape)
        if criterion in "AE":
            low, high = values.min(0), values.max(0)
            return (2 * values - low - high) / (high - low)
        return values

    return Case(
        f"optimal {criterion} {data.label(maker, shape)} {model} n={n}",
        table,
        {tool.__name__: partial(tool, model, n, criterion) for tool in (jaxdoe, *targets)},
        partial(quality, model, criterion),
        {tool.__name__: ratio for tool, ratio in targets.items() if ratio},
    )


def space_case(factors, n):
    tools = {"jaxdoe": jaxdoe_on_space, "pyoptex": pyoptex}
    return Case(
        f"optimal D space 3^{factors} quadratic n={n}",
        lambda: np.empty((0, factors)),
        {name: partial(tool, "quadratic", n, "D") for name, tool in tools.items()},
        partial(quality, "quadratic", "D"),
        {"pyoptex": 3},
    )


def against_algdesign(criterion):
    def grid_peers(ratio, over_pyoptex=None):
        return {algdesign: ratio} | ({pyoptex: over_pyoptex} if criterion == "D" else {})

    return [
        case(data.cloud, (600, 12), "linear", 25, {algdesign: 2}, criterion),
        case(data.grid, (3, 5), "quadratic", 26, grid_peers(1), criterion),
        case(data.grid, (3, 7), "quadratic", 45, grid_peers(2), criterion),
        case(data.grid, (3, 9), "quadratic", 70, grid_peers(15, 3), criterion),
        case(data.grid, (5, 7), "quadratic", 50, {algdesign: 15}, criterion),
        case(data.cloud, (100_000, 19), "linear", 40, {algdesign: 50}, criterion),
        case(data.cloud, (1_000_000, 12), "linear", 30, {algdesign: 200}, criterion),
    ]


CASES = [
    *against_algdesign("D"),
    case(data.clusters, (30_000, 6), "quadratic", 36, {algdesign: None}),
    case(data.box, (5000, 4), "quadratic", 200, {algdesign: None}),
    *against_algdesign("A"),
    *against_algdesign("I"),
    case(data.cloud, (100_000, 19), "linear", 40, {jaxdoe_d: 1 / 20}, "E"),
    case(data.cloud, (100_000, 19), "linear", 40, {jaxdoe_d: 1 / 20}, "G"),
    space_case(9, 70),
    space_case(20, 250),
]
