"""D-optimal weights. Quality is the nines in the efficiency, by the equivalence theorem in NumPy.

The best known method, REX, is in R's OptimalDesign, which conda-forge lacks. Its row is therefore
an estimate: the time that REX took on another machine, scaled by how much longer AlgDesign's exact
search on the same candidates takes here than it did there.
"""

from functools import partial

import numpy as np

from benches import data
from benches.case import Case, Reported
from benches.optimal import algdesign, model_matrix


def jaxdoe(model):
    from jaxdoe import approximate

    return lambda table: approximate(table, model=model).weights


def rex_estimate(model, n, algdesign_there, rex_there, efficiency):
    search = algdesign(model, n, "D")
    return lambda table: Reported(efficiency, search(table).seconds * rex_there / algdesign_there)


def nines(model, table, result):
    if np.ndim(result):
        terms = model_matrix(table, model)
        variances = (terms @ np.linalg.inv(terms.T * result @ terms) * terms).sum(1)
        result = terms.shape[1] / variances.max()
    return -np.log10(max(1 - result, 1e-16))


def case(maker, shape, model, n, algdesign_there, rex_there, efficiency=0.999999):
    estimate = partial(rex_estimate, model, n, algdesign_there, rex_there, efficiency)
    return Case(
        f"approximate D {data.label(maker, shape)} {model}",
        partial(maker, *shape),
        {"jaxdoe": partial(jaxdoe, model), "rex_estimate": estimate},
        partial(nines, model),
        {"rex_estimate": 5},
    )


CASES = [
    case(data.grid, (3, 5), "quadratic", 26, 0.014, 0.6),
    case(data.grid, (3, 7), "quadratic", 45, 0.38, 11),
    case(data.grid, (3, 9), "quadratic", 70, 16, 20, efficiency=0.94),
    case(data.grid, (5, 7), "quadratic", 50, 28, 16),
    case(data.cloud, (100_000, 19), "linear", 40, 18, 3.7),
    case(data.cloud, (1_000_000, 12), "linear", 30, 148, 4.9),
]
