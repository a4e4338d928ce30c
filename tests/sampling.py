"""The integrated risk by brute force: draw truths and noise, fit, and average the errors."""

import numpy as np


def rbf(variance, lengthscale):
    def kernel(left, right):
        gaps = (left[:, None] - right) / lengthscale
        return variance * np.exp(-0.5 * (gaps**2).sum(-1))

    return kernel


def linear_terms(rows):
    return np.column_stack([np.ones(len(rows)), rows])


def predictor(runs, region, kernel, noise, prior, estimator):
    """The matrix that turns responses, less the prior's mean, into predictions."""
    terms, wanted = linear_terms(runs), linear_terms(region)
    precision = 0 if prior is None else np.linalg.inv(prior.covariance)
    if estimator == "linear":
        weight = 0 if prior is None else prior.noise_variance
        return wanted @ np.linalg.solve(terms.T @ terms + weight * precision, terms.T)
    inverse = np.linalg.inv(kernel(runs, runs) + noise * np.eye(len(runs)))
    solved = np.linalg.solve(terms.T @ inverse @ terms + precision, terms.T @ inverse)
    return wanted @ solved + kernel(region, runs) @ inverse @ (np.eye(len(runs)) - terms @ solved)


def joint(runs, region, kernel, noise, prior, y):
    """The mean and covariance of the runs' responses and the region's truth, less the prior's mean.

    The first responses are `y`. No prior is a very vague one.
    """
    points = np.vstack([runs, region])
    terms = linear_terms(points)
    spread = 1e5 * np.eye(terms.shape[1]) if prior is None else prior.covariance
    covariance = terms @ spread @ terms.T + kernel(points, points)
    covariance += np.diag(noise * (np.arange(len(points)) < len(runs)))
    seen = np.flatnonzero(~np.isnan(y))
    gain = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen]).T
    surprise = y[seen] - (0 if prior is None else terms[seen] @ prior.mean)
    return gain @ surprise, covariance - gain @ covariance[seen]


def sampled_risk(runs, region, kernel, noise, prior=None, y=(), estimator="linear", draws=40_000):
    """The mean squared error, and its standard error."""
    mean, covariance = joint(runs, region, kernel, noise, prior, np.array(y, float))
    random = np.random.default_rng(0)
    drawn = random.multivariate_normal(mean, covariance, draws, check_valid="ignore", method="eigh")
    predicted = drawn[:, : len(runs)] @ predictor(runs, region, kernel, noise, prior, estimator).T
    losses = ((predicted - drawn[:, len(runs) :]) ** 2).mean(1)
    return losses.mean(), losses.std() / np.sqrt(draws)


def exact_risk(runs, region, kernel, noise, prior=None, y=(), estimator="linear"):
    """The same mean, from the full covariance matrix."""
    mean, covariance = joint(runs, region, kernel, noise, prior, np.array(y, float))
    error = np.hstack(
        [predictor(runs, region, kernel, noise, prior, estimator), -np.eye(len(region))]
    )
    return np.mean((error @ mean) ** 2 + ((error @ covariance) * error).sum(1))
