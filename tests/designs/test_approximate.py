import numpy as np
import optax
import pandas as pd
import pytest
import truth
from scipy.optimize import minimize

import jaxdoe as doe

QUADRATIC = {
    1: {"D": 0.5291337, "A": 8, "I": 32 / 15, "E": 1 / 5, "G": 3},
    2: {"D": 0.4745938, "A": 17.8921718, "I": 3.5862158, "E": 1 / 5, "G": 6},
    3: {"D": 0.4744782, "A": 29.9254755, "I": 5.2754096, "E": 1 / 5, "G": 10},
    5: {"D": 0.5068587, "A": 59.5047073, "I": 9.2325817, "E": 1 / 5, "G": 21},
}
POLYNOMIAL = {
    3: {"D": 0.2674961, "A": 37.520259, "I": 2.989786, "E": 1 / 25},
    5: {"D": 0.0667855, "A": 982.512054, "I": 4.756201, "E": 1 / 681},
}


def cube(factors):
    return doe.Space({f"x{k + 1}": (-1, 1) for k in range(factors)})


@pytest.mark.parametrize("factors", QUADRATIC)
@pytest.mark.parametrize("criterion", "DAIEG")
def test_known_quadratic_optima(factors, criterion):
    region = cube(factors) if criterion == "I" else None
    found = doe.approximate(
        truth.grid(3, factors), model="quadratic", criterion=criterion, region=region
    )
    assert found.converged
    assert found.efficiency >= 1 - 1e-6
    assert found.value == pytest.approx(QUADRATIC[factors][criterion], rel=1.2e-6)
    assert found.weights.min() >= 0
    assert found.weights.sum() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("degree", POLYNOMIAL)
@pytest.mark.parametrize("criterion", "DAIE")
def test_known_polynomial_optima_on_a_range(degree, criterion):
    model = " + ".join(f"x1^{power}" for power in range(1, degree + 1))
    found = doe.approximate(cube(1), model=model, criterion=criterion)
    assert found.converged
    assert found.value == pytest.approx(POLYNOMIAL[degree][criterion], rel=2e-6)
    if (degree, criterion) == (3, "D"):
        near = np.abs(found.candidates.x1.abs() - 0.447214) < 0.02
        assert found.weights[near].sum() == pytest.approx(0.5, abs=1e-4)


def test_a_on_the_two_by_two_factorial_is_uniform():
    assert doe.approximate(truth.grid(2, 2), criterion="A").weights == pytest.approx([0.25] * 4)


@pytest.mark.parametrize("table", [truth.cloud(30_000, 3), truth.grid(7, 4)])
def test_the_equivalence_theorem_holds_over_all_candidates(table):
    found = doe.approximate(table, model="quadratic")
    terms = truth.model_matrix(table, "quadratic")
    variances = (terms @ np.linalg.inv(terms.T * found.weights @ terms) * terms).sum(1)
    assert terms.shape[1] / variances.max() == pytest.approx(found.efficiency, abs=1e-9)
    assert found.efficiency >= 1 - 1e-6
    assert len(found.indices) < 100


def solved_by_slsqp(criterion, terms, base, n, region):
    """The least t with every variance (for E, every eigenvalue; else the loss) at most t."""

    def slack(point):
        information = base + n * terms.T * point[1:] @ terms
        inverse = np.linalg.inv(information)
        values = {"E": np.linalg.eigvalsh(inverse), "G": (region @ inverse * region).sum(1)}
        return point[0] - np.log(
            values.get(criterion, truth.losses(criterion, information, region))
        )

    constraints = [{"type": "ineq", "fun": slack}, {"type": "eq", "fun": lambda x: x[1:].sum() - 1}]
    start, bounds = (
        np.r_[5, np.full(len(terms), 1 / len(terms))],
        [(None, None)] + [(0, 1)] * len(terms),
    )
    solution = minimize(lambda x: x[0], start, bounds=bounds, constraints=constraints, tol=1e-12)
    return np.exp(solution.x[0])


@pytest.mark.parametrize("criterion", "DAIEG")
def test_a_prior_existing_runs_and_a_region_agree_with_a_general_solver(criterion):
    table = truth.coded(truth.cloud(15, 2), truth.cloud(15, 2))
    made, region, variances = (
        truth.cloud(2, 2, 1),
        truth.cloud(9, 2, 2) + 0.5,
        np.array([9, 0.2, 3]),
    )
    prior = doe.Prior(np.zeros(3), variances, 1)
    found = doe.approximate(
        table, 6, criterion=criterion, prior=prior, existing=made, region=region
    )
    terms, region = truth.model_matrix(table), truth.model_matrix(region)
    base = np.diag(1 / variances) + truth.gram(truth.model_matrix(made))
    loss = truth.losses(criterion, base + 6 * terms.T * found.weights @ terms, region)
    assert found.converged
    assert loss == pytest.approx(solved_by_slsqp(criterion, terms, base, 6, region), rel=1e-5)


@pytest.mark.parametrize("criterion", "EG")
def test_kinked_criteria_converge_on_a_large_table(criterion):
    table = truth.cloud(20_000, 4)
    assert doe.approximate(table, criterion=criterion, region=1 + table[:3000]).converged


@pytest.mark.parametrize("optimizer", [optax.adam(0.2), optax.lbfgs(), optax.sgd(20.0, 0.9)])
def test_any_optax_optimiser_can_do_it_alone(optimizer):
    options = {"optimizer": optimizer, "newton": False, "tol": 1e-3}
    found = doe.approximate(truth.grid(5, 2), model="quadratic", **options)
    assert found.converged
    assert found.value == pytest.approx(0.4745938, rel=1e-3)


@pytest.mark.parametrize("criterion", "DE")
def test_a_missed_tolerance_is_reported_with_a_true_bound(criterion):
    options = {"optimizer": optax.sgd(1e-3), "newton": False, "steps": 2, "criterion": criterion}
    found = doe.approximate(truth.grid(5, 2), model="quadratic", **options)
    assert not found.converged
    assert "was not reached" in repr(found)
    assert 0 < found.efficiency <= found.value / QUADRATIC[2][criterion] < 0.99


def test_rounding_gives_exact_designs():
    table = pd.DataFrame(truth.grid(5, 2), columns=["a", "b"])
    weights = doe.approximate(table, model="quadratic")
    assert (6 * weights.round(6).value) ** 6 == pytest.approx(256)
    design = weights.round(500)
    assert design.runs.equals(table.iloc[design.indices])
    assert np.abs(np.bincount(design.indices, minlength=25) - 500 * weights.weights).max() < 2
    assert design.efficiency > 0.9999
    with pytest.raises(ValueError, match="6 terms, but n is only 5"):
        weights.round(5)


def test_rounding_does_not_read_the_callers_table_again():
    table = np.linspace(-1, 1, 5)
    weights = doe.approximate(table)
    table[:] = 99
    assert sorted(weights.round(2).runs) == [-1, 1]


def test_rounding_in_a_space():
    design = doe.approximate(doe.Space({"heat": (300, 400)})).round(4)
    assert design.indices is None
    assert sorted(design.runs.heat) == [300, 300, 400, 400]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": doe.Prior([0, 0], 1, 1)}, "Give n"),
        ({"existing": [1]}, "Give n"),
        ({"tol": 0}, "tol must be"),
        ({"optimizer": "adam"}, "optimizer must be"),
        ({"criterion": np.trace}, "built-in criterion"),
        ({"model": "x1 + x1^2 + x1^3"}, r"'x1\^3' is aliased"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        doe.approximate([-1, 0, 1], **options)


def test_the_whole_plots_of_existing_runs_are_not_dropped():
    grid = truth.grid(2, 2)
    design = doe.optimal(grid, 8, hard=["x1"], whole_plots=4, replicates=True)
    with pytest.raises(ValueError, match="existing has whole plots"):
        doe.approximate(grid, 4, existing=design)
