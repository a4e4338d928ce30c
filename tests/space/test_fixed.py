"""Factors that have only one value, and gaps that are almost as narrow."""

from itertools import combinations

import numpy as np
import pytest

import jaxdoe as doe

PARTS = dict.fromkeys("abc", (0, 1))
NAMES = [*PARTS, "filler"]
FILLED = {
    "range": doe.Space(PARTS | {"filler": (0.5, 0.5)}, mixture=NAMES),
    "level": doe.Space(PARTS | {"filler": [0.5]}, mixture=NAMES),
    "equality": doe.Space(PARTS | {"filler": (0, 1)}, mixture=NAMES, constraints=["filler == 0.5"]),
    "the rest": doe.Space(PARTS | {"filler": (0, 1)}, mixture=NAMES, constraints=["a+b+c == 0.5"]),
    "bounds": doe.Space(PARTS | {"filler": (0.5, 1)}, mixture=NAMES, constraints=["a+b+c >= 0.5"]),
    "steps": doe.Space(
        PARTS | {"filler": (0, 1)},
        mixture=NAMES,
        constraints=["0.45 <= filler <= 0.55"],
        steps={"filler": 0.1},
    ),
}
# The {3, 2} lattice, which is D-optimal for Scheffé's quadratic.
LATTICE = sorted((*p, 0.5) for p in np.array(list(np.ndindex(3, 3, 3))) / 4 if p.sum() == 0.5)


def rows(frame):
    return sorted(frame.round(6).itertuples(index=False, name=None))


@pytest.mark.parametrize("space", FILLED.values(), ids=FILLED)
def test_a_fixed_ingredient_is_in_every_run_and_in_no_term(space):
    design = doe.optimal(space, 6, model="quadratic")
    assert design.terms == ("a", "b", "c", "a:b", "a:c", "b:c")
    assert rows(design.runs) == rows(space.grid()) == LATTICE
    sample = space.sample(500)
    assert (sample.filler == 0.5).all()
    assert sample.mean().tolist() == pytest.approx([1 / 6, 1 / 6, 1 / 6, 0.5], abs=0.02)


def test_every_verb_takes_a_fixed_ingredient_from_a_file(tmp_path):
    ranges = "".join(f"{name} = {{ low = 0, high = 1 }}\n" for name in PARTS)
    filler = "filler = { low = 0.5, high = 0.5, step = 0.01 }"
    (tmp_path / "space.toml").write_text(f"mixture = {NAMES}\n[factors]\n{ranges}{filler}")
    space = doe.Space.from_toml(tmp_path / "space.toml")
    assert doe.evaluate(LATTICE, space, model="quadratic").criteria["G"] == pytest.approx(1)
    assert rows(doe.approximate(space, model="quadratic").round(6).runs) == LATTICE
    runs = doe.robust(space, 6).runs
    assert (runs.filler == 0.5).all()
    assert runs.sum(axis=1).tolist() == pytest.approx([1] * 6)


def test_process_factors_may_be_fixed():
    space = doe.Space(
        {"x": (-1, 1), "t": (0, 0), "metal": ["Pt"], "gas": ["Ar", "N2"], "m": [1, 2, 3]},
        constraints=["m + x/2 >= 2.5 + t", "m >= 2.5"],
        forbidden=[{"metal": "Pt", "gas": "Ar"}],
    )
    design = doe.optimal(space, 3, model="quadratic")
    assert design.terms == ("Intercept", "x", "x^2")
    assert rows(design.runs) == [(x, 0, "Pt", "N2", 3) for x in (-1, 0, 1)]


def test_a_fixed_value_must_be_one_of_the_steps():
    with pytest.raises(ValueError, match="No setting in the steps of 'a'"):
        doe.Space(PARTS, constraints=["a == 0.52"], steps={"a": 0.05})


@pytest.mark.parametrize("trace", [1e-6, 1e-12])
def test_either_of_two_factors_but_not_both(trace):
    space = doe.Space(dict.fromkeys("AB", (0, 100)), forbidden=[dict.fromkeys("AB", (trace, 100))])
    assert rows(doe.optimal(space, 3).runs) == [(0, 0), (0, 100), (100, 0)]
    # Half of the points lie on each arm of the L.
    sample = space.sample(1000)
    assert (sample.min(axis=1) < trace).all()
    assert sample.mean().tolist() == pytest.approx([25, 25], abs=4)


@pytest.mark.parametrize(
    "rules",
    [
        {"forbidden": [{"a": (0, 0.5)}, {"a": (0.5000001, 1)}]},
        {"forbidden": [{"a": (0, 0.5)}, {"a": (0.50000000001, 1)}]},
        {"forbidden": [{"a": (0, 0.5)}], "constraints": ["a <= 0.5000001"]},
    ],
)
def test_a_narrow_gap_is_found(rules):
    assert doe.Space(PARTS, **rules).sample(20).a.between(0.5, 0.5000001, "right").all()


def test_samples_reach_every_edge_of_a_mixture_of_at_most_two_parts():
    parts = dict.fromkeys("abcd", (0, 1))
    triples = [dict.fromkeys(names, (1e-6, 1)) for names in combinations(parts, 3)]
    present = doe.Space(parts, mixture=list(parts), forbidden=triples).sample(1000) > 1e-6
    assert present.value_counts(normalize=True).tolist() == pytest.approx([1 / 6] * 6, abs=0.05)
