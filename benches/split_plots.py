"""Split plots for a quadratic model on three levels, with a variance ratio of 1.

Quality is det(XᵀV⁻¹X / n)^(1/p), with V = I + ZZᵀ.
"""

import contextlib
import io
from functools import partial
from itertools import count

import numpy as np

from benches.case import Case
from benches.optimal import model_matrix


def quality(plots, _, runs):
    terms, labels = model_matrix(runs, "quadratic"), np.arange(len(runs)) * plots // len(runs)
    covariance = np.eye(len(runs)) + (labels[:, None] == labels)
    information = terms.T @ np.linalg.solve(covariance, terms) / len(runs)
    return np.exp(np.linalg.slogdet(information)[1] / len(information))


def jaxdoe(hard, easy, plots, size):
    from jaxdoe import Space, optimal

    names, seeds = [f"x{k}" for k in range(hard + easy)], count()
    options = {"model": "quadratic", "hard": names[:hard], "whole_plots": plots}

    def search(_):
        space = Space({name: [-1, 0, 1] for name in names})
        return optimal(space, plots * size, seed=next(seeds), **options).runs.to_numpy(float)

    return search


def pyoptex(hard, easy, plots, size):
    """Coordinate exchange with update formulas, and 100 tries."""
    from pyoptex.doe.fixed_structure import Factor, splitk_plot
    from pyoptex.doe.fixed_structure.splitk_plot.metric import Dopt
    from pyoptex.utils.model import model2Y2X, partial_rsm_names

    def search(_):
        strata = [splitk_plot.Plot(level=1, size=plots, ratio=1)] * hard
        strata += [splitk_plot.Plot(level=0, size=size)] * easy
        factors = [Factor(f"x{k}", plot, type="continuous") for k, plot in enumerate(strata)]
        terms = partial_rsm_names({factor.name: "quad" for factor in factors})
        functions = splitk_plot.default_fn(factors, Dopt(), model2Y2X(terms, factors))
        parameters = splitk_plot.create_parameters(factors, functions)
        with contextlib.redirect_stderr(io.StringIO()):
            return splitk_plot.create_splitk_plot_design(parameters, n_tries=100)[0].to_numpy(float)

    return search


def case(hard, easy, plots, size):
    return Case(
        f"split plot {hard} hard {easy} easy {plots}x{size}",
        lambda: np.empty((0, hard + easy)),
        {tool.__name__: partial(tool, hard, easy, plots, size) for tool in (jaxdoe, pyoptex)},
        partial(quality, plots),
        {"pyoptex": 10},
    )


CASES = [case(1, 1, 4, 5), case(1, 2, 7, 4), case(2, 3, 10, 4), case(3, 5, 12, 6)]
