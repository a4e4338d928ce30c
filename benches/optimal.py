"""Exact optimal designs without replicates. Quality is D = det(XᵀX / n)^(1/p)."""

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


def d_value(runs, model):
    terms = model_matrix(runs, model)
    return np.exp(np.linalg.slogdet(terms.T @ terms / len(runs))[1] / terms.shape[1])


def jaxdoe(model, n):
    from jaxdoe import optimal

    seeds = count()
    return lambda table: optimal(table, n, model=model, seed=next(seeds)).runs


def algdesign(model, n):
    formula, seeds = {"linear": "~.", "quadratic": "~quad(.)"}[model], count()

    def search(table):
        with tempfile.TemporaryDirectory() as folder:
            table.tofile(file := Path(folder, "candidates"))
            script = Path(__file__).with_name("algdesign.R")
            command = ["Rscript", script, file, table.shape[1], n, formula, "D", next(seeds)]
            seconds, *rows = subprocess.check_output(list(map(str, command))).split()
        return Reported(table[list(map(int, rows))], float(seconds))

    return search


def pyoptex(model, n):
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


def case(maker, shape, model, n, targets):
    size = f"{shape[0]}^{shape[1]}" if maker is data.grid else f"{shape[0]}x{shape[1]}"
    return Case(
        f"optimal D {maker.__name__} {size} {model} n={n}",
        partial(maker, *shape),
        {tool.__name__: partial(tool, model, n) for tool in (jaxdoe, *targets)},
        lambda _, runs: d_value(runs, model),
        {tool.__name__: ratio for tool, ratio in targets.items() if ratio},
    )


CASES = [
    case(data.cloud, (600, 12), "linear", 25, {algdesign: 2}),
    case(data.grid, (3, 5), "quadratic", 26, {algdesign: 1, pyoptex: None}),
    case(data.grid, (3, 7), "quadratic", 45, {algdesign: 2, pyoptex: None}),
    case(data.grid, (3, 9), "quadratic", 70, {algdesign: 15, pyoptex: 3}),
    case(data.grid, (5, 7), "quadratic", 50, {algdesign: 15}),
    case(data.cloud, (100_000, 19), "linear", 40, {algdesign: 50}),
    case(data.cloud, (1_000_000, 12), "linear", 30, {algdesign: 200}),
    case(data.clusters, (30_000, 6), "quadratic", 36, {algdesign: None}),
    case(data.box, (5000, 4), "quadratic", 200, {algdesign: None}),
]
