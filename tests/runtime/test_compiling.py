import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxdoe as doe
from jaxdoe.runtime import compiling

GRID = np.linspace(0, 4, 41)


def peak(rates):
    """The one term x·exp(−rate·x) is largest at 1 / rate."""
    return lambda run: run * jnp.exp(-run * jnp.sum(rates))


def best_run(model):
    return doe.optimal(GRID, 1, model=model).runs[0]


def test_fresh_functions_with_equal_programs_compile_nothing(caplog):
    def work():
        doe.optimal(GRID, 1, model=peak(np.ones(1)), criterion=lambda m: jnp.trace(m))

    work()
    with jax.log_compiles():
        work()
    assert not [record for record in caplog.records if "XLA compilation" in record.getMessage()]


@pytest.mark.parametrize("wrapped", [lambda model: model, jax.jit], ids=["plain", "jit"])
@pytest.mark.parametrize("array", [np.array, jnp.array], ids=["numpy", "jax"])
def test_functions_that_differ_deep_in_a_closed_over_array_are_told_apart(array, wrapped):
    for rate in (0.5, 2):
        model = wrapped(peak(array(np.append(np.zeros(5000), rate))))
        assert best_run(model) == pytest.approx(1 / rate)


def test_functions_that_differ_only_in_their_derivatives_are_told_apart():
    def model(rate):
        flat = jax.custom_jvp(lambda run, p: p[0] + 0 * run[0])
        flat.defjvps(None, lambda dp, _, run, p: dp[0] * run[0] * jnp.exp(-rate * run[0]))
        return doe.Nonlinear(flat, [1.0])

    assert [best_run(model(rate)) for rate in (0.5, 2)] == pytest.approx([2, 0.5])


def test_a_fit_keeps_its_function_as_it_was():
    power = 2
    parabola = doe.fit(GRID, GRID**2, model=lambda run: run**power)
    power = 3
    np.testing.assert_allclose(parabola.predict(np.full(3000, 3.0)), 9)


def test_old_programs_are_freed_with_all_that_their_functions_hold(monkeypatch):
    monkeypatch.setattr(compiling, "_MOST_VARIANTS", 2)
    held = []
    for rate in (0.25, 0.4, 0.625, 1.25, 2.5, 5, 10):
        model = peak(np.array([rate]))
        assert best_run(model) == pytest.approx(1 / rate)
        held.append(weakref.ref(model))
    gc.collect()
    assert held[0]() is None


def test_fresh_optimizers_are_freed(monkeypatch):
    monkeypatch.setattr(compiling, "_MOST_VARIANTS", 1)
    held = []
    for _ in range(2):
        optimizer = optax.sgd(1.0)
        assert doe.approximate(GRID, optimizer=optimizer).support.tolist() == [0, 4]
        held.append(weakref.ref(optimizer.update))
    gc.collect()
    assert held[0]() is None


def test_a_compiler_option_that_is_gone_is_left_out(monkeypatch):
    options = compiling._STYLES["unoptimised"] | {"xla_cpu_long_forgotten": 1}
    monkeypatch.setitem(compiling._STYLES, "unoptimised", options)
    monkeypatch.setattr(compiling, "_REFUSED", set())
    assert compiling.compiled(lambda x: 2 * x)(3) == 6
    assert {("xla_cpu_long_forgotten", 1)} == compiling._REFUSED
