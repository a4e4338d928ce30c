from itertools import combinations

import jax.numpy as jnp
import numpy as np
import pytest
import truth

import jaxdoe as doe


def michaelis_menten(run, p):
    return p[0] * run[0] / (p[1] + run[0])


def line(run, p):
    return p[0] + p[1] * run[0]


def two_decays(run, p):
    return jnp.array([p[0] * jnp.exp(-p[1] * run[0]), p[0] * jnp.exp(-p[2] * run[0])])


def chosen(model, low, high, n, **options):
    return sorted(doe.optimal(doe.Space({"x": (low, high)}), n, model=model, **options).runs.x)


@pytest.mark.parametrize(("k", "b"), [(0.7, 5), (1, 1000)])
def test_michaelis_menten(k, b):
    model = doe.Nonlinear(michaelis_menten, [3, k])
    assert chosen(model, 0, b, 2) == pytest.approx([k * b / (2 * k + b), b], rel=2e-3)


def test_emax_with_named_parameters():
    model = doe.Nonlinear(
        lambda run, p: p["base"] + p["top"] * run[0] / (p["half"] + run[0]),
        {"base": 1, "top": 4, "half": 2},
    )
    assert chosen(model, 0, 9, 3) == pytest.approx([0, 18 / 13, 9], abs=1e-4)
    assert doe.evaluate([0, 1, 9, 9], [0, 9], model=model).terms == ("base", "top", "half")


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ("logistic", [-1.5434046, 1.5434046]),
        ("probit", [-1.138101, 1.138101]),
        ("poisson", [9, 11]),
    ],
)
def test_binary_and_count_responses(response, expected):
    runs = chosen(doe.Nonlinear(line, [1, 2], response), -30, 5, 2)
    assert 1 + 2 * np.array(runs) == pytest.approx(expected, abs=2e-4)


def test_weights_for_a_logistic_model_are_equal():
    found = doe.approximate(
        doe.Space({"x": (-5, 5)}), model=doe.Nonlinear(line, [0, 1], "logistic")
    )
    for side in (-1, 1):
        near = np.abs(found.candidates.x - side * 1.5434046) < 0.1
        assert found.weights[near].sum() == pytest.approx(0.5, abs=1e-4)


TIMES = np.array([0, 0.1, 0.25, 0.5, 0.8, 1.2, 2, 3, 5, 8])
DRAWS = np.exp(0.6 * truth.cloud(5, 3)) * [2, 1, 0.3]


def jacobians(outputs, draws):
    """By hand: draws × times × outputs × parameters."""
    size, fast, slow = draws.T[:, :, None]
    first, second, zero = np.exp(-fast * TIMES), np.exp(-slow * TIMES), 0 * fast * TIMES
    rows = [[first, -size * TIMES * first, zero], [second, zero, -size * TIMES * second]]
    return np.transpose(rows, (2, 3, 0, 1))[:, :, :outputs, : outputs + 1]


def mean_log_loss(criterion, stacks, information):
    losses = [
        truth.losses(criterion, matrix, stack.reshape(-1, stack.shape[-1]))
        for stack, matrix in zip(stacks, information, strict=True)
    ]
    return np.log(losses).mean(0)


@pytest.mark.parametrize(
    ("outputs", "draws", "criterion"),
    [(1, 5, "A"), (2, 1, "D"), (2, 5, "I"), (2, 5, "G")],
)
def test_draws_and_outputs_equal_enumeration(outputs, draws, criterion):
    stacks, designs = jacobians(outputs, DRAWS[:draws]), list(combinations(range(10), 3))
    function = two_decays if outputs == 2 else lambda run, p: p[0] * jnp.exp(-p[1] * run[0])
    model = doe.Nonlinear(function, DRAWS[:draws, : outputs + 1])
    design = doe.optimal(TIMES, 3, model=model, criterion=criterion)
    losses = mean_log_loss(criterion, stacks, truth.gram(stacks)[:, designs].sum(2))
    assert losses[designs.index(tuple(sorted(design.indices)))] == pytest.approx(losses.min())
    assert 0.5 < design.efficiency <= 1
    report = doe.evaluate(design, TIMES, model=model)
    assert report.criteria[criterion] == pytest.approx(design.value)


def test_averaged_weights_meet_the_equivalence_theorem():
    found = doe.approximate(TIMES, model=doe.Nonlinear(two_decays, DRAWS))
    each = truth.gram(jacobians(2, DRAWS))
    inverse = np.linalg.inv(np.einsum("t,dtij->dij", found.weights, each))
    assert np.einsum("dij,dtij->t", inverse, each).max() / 5 == pytest.approx(3, rel=1e-6)


def test_many_draws_are_polished_to_a_stationary_design():
    draws = doe.Prior([1, 1], [0.01, 0.04], 1).sample(100)
    low, high = chosen(doe.Nonlinear(michaelis_menten, draws), 0, 5, 2)
    # With one run at 5, det J is proportional to x (5 − x) / (K + x)².
    grid = np.linspace(0.5, 1, 5001)[:, None]
    best = grid[np.log(grid * (5 - grid) / (draws[:, 1] + grid) ** 2).mean(1).argmax(), 0]
    assert [low, high] == pytest.approx([best, 5], abs=2e-4)


def test_two_outputs_need_fewer_runs_than_parameters():
    model = doe.Nonlinear(two_decays, DRAWS[0])
    assert len(doe.optimal(TIMES, 2, model=model)) == 2
    with pytest.raises(ValueError, match="at least 2 runs"):
        doe.optimal(TIMES, 1, model=model)


def test_a_kinetic_model_solved_by_diffrax():
    import diffrax

    def intermediate(run, rates):
        def flows(time, y, k):
            return jnp.array([-k[0] * y[0], k[0] * y[0] - k[1] * y[1]]) * run[0]

        term, start = diffrax.ODETerm(flows), jnp.array([1.0, 0])
        return diffrax.diffeqsolve(term, diffrax.Euler(), 0, 1, 1 / 64, start, rates).ys[-1, 1]

    def closed_form(decay):
        return lambda run, k: k[0] / (k[0] - k[1]) * (decay(k[1] * run[0]) - decay(k[0] * run[0]))

    forms = (
        intermediate,
        closed_form(lambda x: (1 - x / 64) ** 64),
        closed_form(lambda x: jnp.exp(-x)),
    )
    solved, stepped, exact = (chosen(doe.Nonlinear(f, [0.7, 0.2]), 0, 20, 2) for f in forms)
    assert solved == pytest.approx(stepped, abs=2e-3)
    assert exact == pytest.approx([1.23, 6.86], abs=0.01)


@pytest.mark.parametrize("candidates", [doe.Space({"dose": (-1, 5)}), [3, 2, -1]])
def test_nan_is_shown_where_it_happens(candidates):
    model = doe.Nonlinear(lambda run, p: p[0] + jnp.log(p[1] * run[0] + 0.05), [1, 1])
    with pytest.raises(ValueError, match=r"is nan in .*, at \w+ = -"):
        doe.optimal(candidates, 2, model=model)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((line, [0, np.nan]), {}, "finite numbers"),
        ((line, [0, 1], "logit"), {}, "Did you mean 'logistic'"),
        ((line, [0, 1, 2]), {}, "'theta3' is aliased"),
        ((lambda run, p: p["k"], {"K": 1}), {}, "KeyError"),
        ((line, [0, 1], "poisson"), {"blocks": 2}, "categorical factor"),
    ],
)
def test_mistakes_are_named(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        doe.optimal(TIMES, 6, model=doe.Nonlinear(*arguments), **options)


def logistic_by_logs(run, p):
    return p[0] + (p[1] - p[0]) / (1 + jnp.exp(p[2] * jnp.log(run[0] / p[3])))


def logistic_by_powers(run, p):
    return p[0] + (p[1] - p[0]) / (1 + (run[0] / p[3]) ** p[2])


def hill(run, p):
    return p[0] + (p[1] - p[0]) * run[0] ** p[2] / (p[3] ** p[2] + run[0] ** p[2])


@pytest.mark.parametrize(("function", "slope"), [(logistic_by_logs, 2), (logistic_by_powers, -2)])
def test_a_four_parameter_logistic_has_a_run_at_dose_zero(function, slope):
    model = doe.Nonlinear(function, [0, 1, slope, 5])
    # By a direct search on the determinant of the derivatives, worked out by hand.
    assert chosen(model, 0, 100, 4) == pytest.approx([0, 2.93882, 8.30182, 100], abs=1e-3)
    assert sorted(doe.optimal(np.arange(101), 4, model=model).runs) == [0, 3, 8, 100]


@pytest.mark.parametrize(
    ("model", "edge", "limit"),
    [
        (doe.Nonlinear(hill, [1, 9, -2, 5e-9]), 0, [0, 1, 0, 0]),
        (doe.Nonlinear(logistic_by_logs, [1, 9, 0.1, 5]), 0, [0, 1, 0, 0]),
        (
            doe.Nonlinear(lambda x, p: p[0] * jnp.exp(-((x / p[1]) ** p[2])), [1, 2, 0.5]),
            0,
            [1, 0, 0],
        ),
        (doe.Nonlinear(lambda x, p: p[0] + p[1] * x * jnp.log(x), [1, 2]), 0, [1, 0]),
        (doe.Nonlinear(lambda x, p: p[0] + jnp.sqrt(p[1] * (3 - x)), [1, 2]), 3, [1, 0]),
        (doe.Nonlinear(lambda x, p: p[0] * (1 - jnp.exp(-p[1] * x)) / x, [2, 3]), 0, [3, 2]),
        (doe.Nonlinear(lambda x, p: p[0] + p[1] * jnp.log(x), [1, 2], "logistic"), 0, [0, 0]),
    ],
    ids=["nanomolar Hill", "shallow", "Weibull", "x log x", "upper end", "0/0", "logit of a log"],
)
def test_terms_at_an_edge_are_their_limits(model, edge, limit):
    size = len(limit)
    prior = doe.Prior(np.zeros(size), 1.0, 1)
    design = doe.optimal([edge], 1, model=model, prior=prior, criterion="A")
    assert design.value == pytest.approx(
        np.trace(np.linalg.inv(np.eye(size) + np.outer(limit, limit)))
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda x, p: p[0] + p[1] * jnp.log(x),
        lambda x, p: p[0] + jnp.log(p[1] * x),
        lambda x, p: p[0] * jnp.sqrt(x + 2 - p[1]),
        lambda x, p: p[0] + p[1] * jnp.sin(1 / x),
        lambda x, p: jnp.where(x > 0, p[0] / (1 + jnp.exp(p[1] * jnp.log(x))), 5),
    ],
    ids=["log", "only the predictor diverges", "infinite slope", "oscillation", "jump"],
)
def test_terms_with_no_limit_are_refused(function):
    with pytest.raises(ValueError, match=r"is (nan|-?inf) in .*, at x1 = 0"):
        doe.optimal(TIMES, 2, model=doe.Nonlinear(function, [1, 2]))


def test_a_decay_that_is_over_within_a_step_of_the_lattice():
    model = doe.Nonlinear(lambda run, p: p[0] * jnp.exp(-p[1] * run[0]), [1, 1])
    assert chosen(model, 0, 1000, 2) == pytest.approx([0, 1], abs=2e-3)
