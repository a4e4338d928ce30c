import numpy as np
import pytest
import truth

import jaxdoe as doe

SQUARE = {"a": (-1, 1), "b": (-1, 1)}
CUBIC = "x + x^2 + x^3"


@pytest.mark.parametrize(("n", "expected"), [(6, 267.737219), (7, 980.770216), (9, 5184)])
def test_box_and_drapers_designs(n, expected):
    runs = doe.optimal(doe.Space(SQUARE), n, model="quadratic").runs
    information = truth.gram(truth.model_matrix(runs, "quadratic"))
    assert np.linalg.det(information) == pytest.approx(expected, rel=1e-7)


def test_round_numbers_stay_round():
    runs = doe.optimal(doe.Space({"x": (300, 400)}), 3, model="quadratic").runs
    assert sorted(runs.x) == [300, 350, 400]


@pytest.mark.parametrize("criterion", "DG")
def test_a_cubic_is_run_at_the_legendre_points(criterion):
    runs = doe.optimal(doe.Space({"x": (-1, 1)}), 4, model=CUBIC, criterion=criterion).runs
    tolerance = 1e-5 if criterion == "D" else 2e-3
    assert sorted(runs.x) == pytest.approx([-1, -0.447214, 0.447214, 1], abs=tolerance)


def test_runs_slide_along_an_equality():
    space = doe.Space({"x": (0, 1), "y": (0, 1)}, mixture=["x", "y"])
    runs = doe.optimal(space, 4, model=CUBIC).runs
    assert sorted(2 * runs.x - 1) == pytest.approx([-1, -0.447214, 0.447214, 1], abs=1e-4)
    assert runs.sum(axis=1).tolist() == pytest.approx([1] * 4, abs=1e-12)


@pytest.mark.parametrize("criterion", "DEI")
def test_polishing_keeps_every_rule_and_beats_a_fine_grid(criterion):
    space = doe.Space(
        SQUARE | {"kind": ["x", "y"]},
        constraints=["a + 0.7*b <= 0.83"],
        forbidden=[{"kind": "y", "a": (-1, -0.62)}],
    )
    options = {"model": "a*b + a^2 + b^2 + kind", "criterion": criterion, "region": space}
    design = doe.optimal(space, 8, **options)
    runs = design.runs
    assert (runs.a + 0.7 * runs.b <= 0.83 + 1e-9).all()
    assert (runs.a[runs.kind == "y"] > -0.62).all()
    gridded = doe.optimal(space.grid(21), 8, replicates=True, **options)
    assert (design.value / gridded.value) ** (1 if criterion in "DE" else -1) > 1


def test_a_dial_stops_at_its_nearest_best_setting():
    space = doe.Space({"x": (300, 400)}, steps={"x": 0.5})
    assert sorted(doe.optimal(space, 4, model=CUBIC).runs.x) == [300, 327.5, 372.5, 400]


def test_steps_hold_in_designs_grids_and_samples_of_a_constrained_mixture():
    space = doe.Space(
        dict.fromkeys("abc", (0, 100)) | {"heat": (20, 30)},
        mixture=list("abc"),
        total=100,
        constraints=["a + 2*b <= 133"],
        steps={"a": 4, "b": 4, "c": 4, "heat": 3},
    )
    for runs in (doe.optimal(space, 12, model="quadratic").runs, space.grid(4), space.sample(99)):
        assert not (runs[list("abc")] % 4).to_numpy().any()
        assert set(runs.heat) <= {20, 23, 26, 29}
        assert (runs[list("abc")].sum(axis=1) == 100).all()
        assert (runs.a + 2 * runs.b <= 133).all()


def test_a_step_in_a_file(tmp_path):
    (file := tmp_path / "space.toml").write_text("[factors]\nx = { low = 0, high = 10, step = 4 }")
    assert doe.Space.from_toml(file).grid(11).x.tolist() == [0, 4, 8]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": {"c": 1}}, "'c', which is no factor"),
        ({"steps": {"a": 0}}, "The step of 'a'"),
        ({"steps": {"a": 1}, "constraints": ["0.2 <= a <= 0.8"]}, "steps of 'a'"),
    ],
)
def test_mistakes_in_steps_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        doe.Space(SQUARE, **options)
