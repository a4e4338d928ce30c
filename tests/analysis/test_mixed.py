import numpy as np
import pytest

from jaxdoe.analysis.mixed import anticipated, reml


def experiment(sizes, spread, seed):
    """A three-level whole-plot factor, a subplot factor, and their products."""
    random = np.random.default_rng(seed)
    plots = np.repeat(np.arange(len(sizes)), sizes)
    oven, x = np.eye(3)[plots % 3][:, 1:], random.uniform(-1, 1, len(plots))
    matrix = np.column_stack([np.ones(len(x)), oven, x, oven * x[:, None]])
    noise = random.normal(size=len(x)) + spread * random.normal(size=len(sizes))[plots]
    return matrix, matrix @ [5, 1, -1, 2, 0.5, 0] + noise, plots


CASES = {
    "balanced": ([4] * 9, 1.5, 0),
    "unbalanced": ([2, 7, 3, 1, 5, 4, 6, 2, 3, 8, 1], 1.0, 1),
    "zero": ([3, 4, 5] * 3, 0.0, 3),
}
# From R's lmerTest 3.2: the variances, estimates, standard errors, degrees of freedom, and F, its
# degrees of freedom and p for the whole-plot factor and for the products.
LMERTEST = {
    "balanced": (
        [1.09052, 4.34069],
        [5.16137, 1.60997, 0.352953, 2.27425, 0.287156, -1.49262],
        [1.24027, 1.77255, 1.75446, 0.512575, 1.08923, 0.720891],
        [5.96525, 6.21458, 5.97138, 25.445, 25.2249, 24.8947],
        [0.453227, 6.13206, 0.655274],
        [2.65858, 25.0081, 0.0897663],
    ),
    "unbalanced": (
        [0.618292, 0.690862],
        [4.36298, 1.87527, 0.0449648, 2.49531, 0.330026, -0.245822],
        [0.483532, 0.685338, 0.731419, 0.354756, 0.515744, 0.614249],
        [5.36245, 5.37692, 5.37472, 27.8538, 28.0829, 26.2625],
        [4.68659, 5.37954, 0.0663039],
        [0.45899, 27.0455, 0.636754],
    ),
    "zero": (
        [1.31688, 0],
        [4.91101, 0.691527, -1.13856, 2.96416, -0.481601, -1.06417],
        [0.38663, 0.509176, 0.493487, 0.773502, 0.993863, 0.921582],
        [30, 30, 30, 30, 30, 30],
        [8.43213, 30, 0.0012422],
        [0.730145, 30, 0.490205],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_lmertest(case):
    model = reml(*experiment(*CASES[case]))
    found = (
        [model.noise_variance, model.plot_variance],
        model.coefficients,
        np.sqrt(np.diag(model.covariance)),
        model.freedoms(),
        model.test(np.eye(6)[1:3]),
        model.test(np.eye(6)[4:]),
    )
    assert np.concatenate(found) == pytest.approx(np.concatenate(LMERTEST[case]), rel=1e-5)


def test_units_and_the_order_of_runs_do_not_matter():
    matrix, y, plots = experiment(*CASES["unbalanced"])
    order, units = np.random.default_rng(0).permutation(len(y)), 10.0 ** np.arange(-6, 6, 2)
    plain = reml(matrix, y, plots)
    other = reml(matrix[order] * units, 1e-7 * y[order] + 1e-2, plots[order].astype(str))
    assert other.plot_variance == pytest.approx(1e-14 * plain.plot_variance, rel=1e-6, abs=0)
    assert other.freedoms() == pytest.approx(plain.freedoms())


def test_as_many_plots_as_their_terms_leave_the_other_tests():
    matrix, y, plots = experiment([6] * 3, 1.0, 0)
    model, (coefficients, squares, *_) = reml(matrix, y, plots), np.linalg.lstsq(matrix, y)
    assert model.coefficients == pytest.approx(coefficients)
    assert model.noise_variance == pytest.approx(squares[0] / 12)
    assert model.freedoms() == pytest.approx([np.nan] * 3 + [12] * 3, nan_ok=True)
    assert np.isnan([model.plot_variance, model.covariance[1, 1], model.test(np.eye(6)[1]).p]).all()


def test_plots_of_one_run_give_ordinary_least_squares():
    matrix, y, plots = experiment([1] * 15, 1.0, 0)
    model, squares = reml(matrix, y, plots), np.linalg.lstsq(matrix, y)[1]
    assert model.covariance == pytest.approx(squares / 9 * np.linalg.inv(matrix.T @ matrix))
    assert model.freedoms() == pytest.approx(9)
    assert anticipated(matrix, plots, 2.0).freedoms() == pytest.approx(9)


def test_a_model_that_leaves_no_residuals_is_refused():
    with pytest.raises(ValueError, match="6 terms and there are 6 responses"):
        reml(*experiment([2] * 3, 1.0, 0))
