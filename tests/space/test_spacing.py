"""A least distance between a factor's different values in a design."""

import itertools

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxdoe as doe
from jaxdoe import Space

PRIOR = doe.Prior(np.zeros(2), np.eye(2), 1.0)


def line(spacing, **rules):
    return Space({"t": (0, 1)}, spacing={"t": spacing}, **rules)


def least_gap(*values):
    return np.diff(np.unique(np.concatenate(values))).min()


@pytest.mark.parametrize(
    ("space", "n", "options", "expected"),
    [
        (line(0.13), 6, {"replicates": False}, [0, 0.13, 0.26, 0.74, 0.87, 1]),
        (line(0.13, steps={"t": 0.05}), 4, {"replicates": False}, [0, 0.15, 0.85, 1]),
        (line(0.03), 4, {"replicates": False}, [0, 0.03, 0.97, 1]),
        (line(0.25), 5, {"replicates": False}, [0, 0.25, 0.5, 0.75, 1]),
        (line(0.3), 6, {"model": "quadratic"}, [0, 0, 0.5, 0.5, 1, 1]),
        (line(0.3), 4, {"model": "t + t^2 + t^3"}, [0, 0.3, 0.7, 1]),
        (line(0.13), 2, {"replicates": False, "existing": [0.05, 1]}, [0.18, 0.87]),
        (line(0.13), 2, {"existing": [0.05, 1]}, [0.05, 1]),
    ],
)
def test_the_best_runs_that_keep_their_distance(space, n, options, expected):
    if "existing" in options:
        options = options | {"existing": pd.DataFrame({"t": options["existing"]})}
    assert np.sort(doe.optimal(space, n, **options).runs["t"]) == pytest.approx(expected, abs=1e-6)


def test_sampling_times_beat_all_those_on_a_lattice():
    model = doe.Nonlinear(lambda x, p: p[0] * jnp.exp(-p[1] * x[0]), [1.0, 0.3])
    space = Space({"t": (0, 24)}, spacing={"t": 0.5})
    times = doe.optimal(space, 4, model=model, replicates=False).runs["t"].to_numpy()

    def determinant(t):
        x = np.exp(-0.3 * t)[..., None] * np.stack([np.ones_like(t), t], axis=-1)
        return np.linalg.det(x.mT @ x)

    assert least_gap(times) >= 0.5 - 1e-7
    lattice = np.array(list(itertools.combinations(np.arange(0, 8, 0.5), 4)))
    assert determinant(times) > determinant(lattice).max()


@pytest.mark.parametrize(
    "rules",
    [
        {"steps": {"b": 0.1}},
        {"mixture": list("abt")},
        {"constraints": ["a^2 + t^2 <= 0.9", "b + t <= 1.2"]},
        {"at_most": [(2, list("abt"))], "forbidden": [{"t": (0.45, 0.55)}]},
    ],
)
def test_spacing_holds_beside_other_rules(rules):
    space = Space(dict.fromkeys("abt", (0, 1)), spacing={"t": 0.27, "a": 0.11}, **rules)
    runs = doe.optimal(space, 14, model="quadratic", replicates=False).runs
    assert least_gap(runs["t"]) >= 0.27 - 1e-8
    assert least_gap(runs["a"]) >= 0.11 - 1e-8
    assert space.domain.feasible(runs.to_numpy()).all()
    assert not runs.duplicated().any()


def test_robust_and_utility_designs_keep_it():
    made = pd.DataFrame({"t": [0.1, 0.52]})
    runs = doe.robust(line(0.12), 5, existing=made, replicates=False).runs["t"]
    assert least_gap(runs, made["t"]) >= 0.12 - 1e-8
    assert len({*runs, *made["t"]}) == 7
    start = pd.DataFrame({"t": [0.03, 0.25, 0.74, 0.95]})
    runs = doe.maximise_utility(line(0.2), 4, prior=PRIOR, start=start, steps=60).runs["t"]
    assert np.sort(runs) == pytest.approx([0, 0.2, 0.8, 1], abs=0.02)
    assert least_gap(runs) >= 0.2 - 1e-8


@pytest.mark.parametrize(
    "options",
    [{"center_points": 2}, {"repeats": 2}, {"hard": ["u"], "whole_plots": 4}, {"blocks": 2}],
)
def test_spacing_holds_in_any_structure(options):
    space = Space({"t": (0, 1), "u": (0, 1)}, spacing={"t": 0.3})
    runs = doe.optimal(space, 12, model="u + log(t + 0.05) + t", **options).runs
    assert least_gap(runs["t"]) >= 0.3 - 1e-8


def test_the_gp_estimator_keeps_it():
    runs = doe.robust(line(0.22), 5, estimator="gp", replicates=False).runs["t"]
    assert runs.nunique() == 5
    assert least_gap(runs) >= 0.22 - 1e-8


def test_robust_runs_on_steps_differ_without_replicates():
    space = Space({"t": (0, 1)}, steps={"t": 0.25})
    assert sorted(doe.robust(space, 5, replicates=False).runs["t"]) == [0, 0.25, 0.5, 0.75, 1]


def test_a_screening_design_keeps_clear_of_existing_values():
    space = Space(dict.fromkeys("abc", (0, 1)), spacing={"a": 0.2})
    made = pd.DataFrame({"a": [0.1], "b": [0.5], "c": [0.5]})
    assert set(doe.optimal(space, 8, existing=made).runs["a"]) == {0.1, 1}


def test_the_region_is_still_the_whole_range():
    runs = pd.DataFrame({"t": [0, 0.2, 1]})
    spaced, free = (
        doe.evaluate(runs, space, model="quadratic").criteria
        for space in (line(0.6), Space({"t": (0, 1)}))
    )
    assert spaced == free


@pytest.mark.parametrize("ending", [", spacing = 0.3 }", " }\n[spacing]\nt = 0.3"])
def test_a_file_has_it_in_the_range_or_on_its_own(tmp_path, ending):
    (path := tmp_path / "s.toml").write_text("[factors]\nt = { low = 0, high = 1" + ending)
    assert "t: 0 to 1, at least 0.3 apart" in repr(Space.from_toml(path))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: doe.optimal(line(0.3), 5, replicates=False), "spacing 0.3 of 't'.*only 4"),
        (lambda: doe.robust(line(0.3), 5, replicates=False), "spacing 0.3 of 't'.*only 4"),
        (lambda: doe.optimal(line(0.6), 3, model="quadratic"), "spacing 0.6 of 't'"),
        (lambda: doe.optimal(line(0.3), 3, covariates=pd.DataFrame({"w": [1, 2, 4]})), "spacing"),
        (lambda: doe.approximate(line(0.3)), "spacing 0.3 of 't'"),
        (
            lambda: doe.maximise_utility(
                line(0.3), 2, prior=PRIOR, start=pd.DataFrame({"t": [0, 0.1]})
            ),
            "start breaks the spacing 0.3",
        ),
        (
            lambda: doe.standard(
                Space({"t": (0, 1), "u": (0, 1)}, spacing={"t": 0.6}), "central-composite"
            ),
            "break the spacing 0.6",
        ),
        (lambda: line(2), "all of it"),
        (lambda: line(-1), "positive"),
        (lambda: Space({"t": [0, 1, 5]}, spacing={"t": 2}), "levels that are closer"),
    ],
)
def test_what_cannot_keep_it_names_it(call, message):
    with pytest.raises(ValueError, match=message):
        call()
