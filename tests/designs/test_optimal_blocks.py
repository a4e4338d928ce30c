from itertools import combinations, combinations_with_replacement, product

import numpy as np
import pytest
import truth

import jaxdoe as doe


def with_blocks(terms, labels):
    return np.concatenate(
        [terms, np.broadcast_to(2.0 * labels - 1, terms.shape[:-1])[..., None]], -1
    )


@pytest.mark.parametrize("criterion", "DAG")
@pytest.mark.parametrize("replicates", [False, True])
def test_equals_enumeration(criterion, replicates):
    table = truth.coded(truth.cloud(8, 2), truth.cloud(8, 2))
    terms, labels = truth.model_matrix(table, "interaction"), np.array([0, 0, 0, 0, 1, 1])
    choose = combinations_with_replacement if replicates else combinations
    designs = [(*a, *b) for a, b in product(choose(range(8), 4), choose(range(8), 2))]
    designs = np.array([d for d in designs if replicates or len(set(d)) == 6])

    def loss(rows):
        return truth.losses(criterion, truth.gram(with_blocks(terms[rows], labels)), terms, 4)

    options = {"criterion": criterion, "replicates": replicates, "blocks": [4, 2]}
    design = doe.optimal(table, 6, model="interaction", **options)
    assert design.blocks.tolist() == labels.tolist()
    assert loss(design.indices) == pytest.approx(loss(designs).min())
    report = doe.evaluate(design, table, model="interaction")
    assert report.criteria[criterion] == pytest.approx(design.value)


@pytest.mark.parametrize("factors", [3, 4, 5])
def test_a_full_factorial_is_split_orthogonally(factors):
    design = doe.optimal(truth.grid(2, factors), 2**factors, model="interaction", blocks=2)
    assert sorted(design.indices) == list(range(2**factors))
    assert design.value == pytest.approx(1)


def test_blocks_in_a_space_are_as_even_as_can_be_and_in_random_order():
    space = doe.Space({"a": (0, 1), "kind": ["x", "y", "z"]})
    first, second = (doe.optimal(space, 19, blocks=3, seed=seed) for seed in (0, 1))
    assert np.bincount(first.blocks).tolist() == [7, 6, 6]
    assert not first.runs.equals(second.runs)
    assert (first.runs.groupby(first.blocks).kind.nunique() == 3).all()


def test_existing_runs_are_a_block_of_their_own():
    # Without blocks both new runs go to the far end, but then a shift would explain them.
    line, made = np.linspace(-1, 1, 5), [-1] * 5
    assert sorted(doe.optimal(line, 2, existing=made, replicates=True).runs) == [1, 1]
    assert sorted(doe.optimal(line, 2, existing=made, replicates=True, blocks=1).runs) == [-1, 1]


@pytest.mark.parametrize(
    ("blocks", "message"),
    [([3, 4], "add up to 7, but n is 6"), (7, "a block needs a run"), (5, "4 more for the blocks")],
)
def test_mistakes_are_named(blocks, message):
    with pytest.raises(ValueError, match=message):
        doe.optimal(truth.cloud(30, 2), 6, blocks=blocks)
