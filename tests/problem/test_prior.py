import numpy as np
import pytest

from jaxdoe import Prior


def test_the_root_is_of_the_precision_whatever_the_units():
    units = np.array([1e-9, 1, 1e9])
    correlation = np.array([[1, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 1]])
    root = Prior(np.zeros(3), correlation * np.outer(units, units), 2).root * units
    np.testing.assert_allclose(root.T @ root, 2 * np.linalg.inv(correlation), atol=1e-12)


def test_a_prior_keeps_its_own_copy():
    mean = np.zeros(2)
    prior = Prior(mean, 1, 1)
    mean += 1
    assert not prior.mean.any()


@pytest.mark.parametrize(
    ("covariance", "noise", "message"),
    [
        ([[1, 2], [2, 1]], 1, "not positive definite.*eigenvalue is -1"),
        ([[1, 1], [1, 1]], 1, "not positive definite"),
        ([1, 0], 1, "not positive definite: term 1"),
        ([[1, 0.5], [0, 1]], 1, "not symmetric"),
        (np.eye(3), 1, "must be 2 × 2"),
        ([1, np.nan], 1, "covariance has a missing"),
        (1, 0, "noise_variance must be a positive"),
    ],
)
def test_mistakes_are_named(covariance, noise, message):
    with pytest.raises(ValueError, match=message):
        Prior([0, 0], covariance, noise)
