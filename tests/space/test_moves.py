"""The starting points and the moves of a search."""

import itertools

import numpy as np
import pytest

from jaxdoe.space import Space

CUBE = dict.fromkeys("abcd", (0, 1))
BLEND = {"a": (0.4, 0.6), "b": (0.1, 0.5), "c": (0.1, 0.5), "d": (0.03, 0.08)}
POLYTOPES = {
    "cut cube": Space(CUBE, constraints=["a + 2*b + c <= 2.3", "b - c + 3*d >= 0.4"]),
    "slab": Space(CUBE, constraints=["1.5 <= a + b + 2*c <= 1.501"]),
    "plane": Space(CUBE, constraints=["a + 2*b - c + 0.7*d == 1.1"]),
    "blend": Space(BLEND, mixture=list(BLEND)),
    "cut blend": Space(BLEND, mixture=list(BLEND), constraints=["b + 2*c <= 0.8", "a >= 1.3*b"]),
}


def as_set(points):
    return set(map(tuple, np.asarray(points).tolist()))


def vertices(domain):
    """By solving every choice of walls."""
    (a, b), (e, f), eye = domain.inequalities, domain.equalities, np.eye(4)
    a, b = np.vstack([a, eye, -eye]), np.r_[b, domain.factors.high, -domain.factors.low]
    choices = map(list, itertools.combinations(range(len(a)), 4 - len(e)))
    systems = [(np.vstack([e, a[rows]]), np.r_[f, b[rows]]) for rows in choices]
    points = np.array([np.linalg.solve(*s) for s in systems if abs(np.linalg.det(s[0])) > 1e-9])
    return as_set(points[(points @ a.T <= b + 1e-9).all(axis=1)].round(8))


def products(points, degree):
    terms = itertools.combinations_with_replacement(range(points.shape[1]), degree)
    return np.column_stack([points[:, term].prod(axis=1) for term in terms])


@pytest.mark.parametrize("space", POLYTOPES.values(), ids=POLYTOPES)
def test_moves_lead_from_vertex_to_every_vertex(space):
    expected = vertices(space.domain)
    frontier = space.domain.scatter(200, np.random.default_rng(0))
    frontier = frontier[[point in expected for point in map(tuple, frontier.round(8))]][:1]
    reached = set()
    while len(frontier):
        moved = space.domain.neighbours(frontier, None)
        assert space.domain.feasible(moved).all()
        new = {key: point for point in moved if (key := tuple(point.round(8))) not in reached}
        frontier = np.array([new[key] for key in expected & set(new)])
        reached |= expected & set(new)
    assert reached == expected


def test_free_factors_move_one_at_a_time_to_neat_values():
    domain = Space({"a": (0, 1), "c": list("xyz"), "m": [1, 5]}).domain
    start = np.array([[0.3, 1, 5]])
    always = {(0.3, 0, 5), (0.3, 2, 5), (0.3, 1, 1), (0, 1, 5), (0.5, 1, 5), (1, 1, 5)}
    every = always | {(k / 20, 1, 5) for k in range(21) if k != 6}
    assert as_set(domain.neighbours(start, None)) == every
    assert always < as_set(domain.neighbours(start, np.random.default_rng(0))) < every


def test_a_line_stops_at_a_constraint_and_beside_a_forbidden_range():
    domain = Space(
        {"a": (0, 1), "m": [0, 1]},
        constraints=["a + 0.17*m <= 1"],
        forbidden=[{"a": (0.2, 0.4), "m": 1}],
    ).domain
    moved = as_set(domain.neighbours(np.array([[0.6, 1]]), np.random.default_rng(0)))
    assert moved >= {(0, 1), (0.15, 1), (0.415, 1), (0.45, 1), (0.83, 1), (0.6, 0)}
    assert (0.6, 1) not in moved


def test_levels_in_an_equality_move_with_a_partner():
    domain = Space(dict.fromkeys("abc", range(2)), constraints=["a + b + c == 1"]).domain
    assert as_set(domain.neighbours(np.eye(3)[:1], None)) == {(0, 1, 0), (0, 0, 1)}
    domain = Space({"a": (0, 1), "m": [0.1, 0.7]}, constraints=["a + m == 1"]).domain
    assert as_set(domain.neighbours(np.array([[0.9, 0.1]]), None)) == {(0.3, 0.7)}


def test_a_long_search_keeps_the_total():
    factors = {name: (100 * low, 100 * high) for name, (low, high) in BLEND.items()}
    domain, rng = Space(factors, mixture=list(BLEND), total=100).domain, np.random.default_rng(0)
    points = domain.scatter(20, rng)
    for _ in range(200):
        points = rng.choice(domain.neighbours(points, rng), 20)
        assert np.abs(points.sum(axis=1) - 100).max() < 1e-10
        assert ((points >= domain.factors.low) & (points <= domain.factors.high)).all()


def test_scatter_favours_landmarks_and_supports_a_quintic():
    points = Space({"a": (1, 2), "b": (0, 1)}).domain.scatter(100, np.random.default_rng(0))
    assert np.isin(points[:, 0], [1, 1.5, 2]).mean() > 0.6
    assert as_set(points[:, 1:]) <= {(k / 20,) for k in range(21)}
    assert np.linalg.matrix_rank(np.vander(points[:, 0], 6)) == 6


@pytest.mark.parametrize("name", ["cut cube", "blend", "cut blend"])
def test_scatter_holds_the_vertices_and_supports_a_cubic(name):
    domain = POLYTOPES[name].domain
    points, corners = domain.scatter(1000, np.random.default_rng(0)), vertices(domain)
    assert domain.feasible(points).all()
    assert len(corners & as_set(points.round(8))) >= 0.8 * len(corners)
    assert np.linalg.matrix_rank(products(points, 3)) == 20


@pytest.mark.parametrize("bounds", [(0, 1), (0.013, 0.11)])
def test_scatter_supports_a_quadratic_in_a_large_mixture(bounds):
    factors = {f"x{k}": bounds for k in range(20)}
    points = Space(factors, mixture=list(factors)).domain.scatter(600, np.random.default_rng(0))
    assert np.linalg.matrix_rank(products(points, 2)) == 210
