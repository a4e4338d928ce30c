"""Other ways to predict from few runs. Each gives its test RMSE under each design that it tries."""

from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.metrics import pairwise_distances_argmin, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold

import jaxdoe as doe


def coded(*tables):
    """Each table's standardised factors, with an indicator for each level, and its responses."""
    whole = pd.concat(tables)
    x = pd.get_dummies(whole.drop(columns="response")).to_numpy(float)
    x, ends = (x - x.mean(0)) / x.std(0).clip(1e-12), np.cumsum(list(map(len, tables)))[:-1]
    return list(zip(np.split(x, ends), np.split(whole.response.to_numpy(), ends), strict=True))


def tried(predict, old, candidates, test, n, with_random=True):
    """With the rows nearest to k-means' centres, and with random ones."""
    source, (x, y), (at, truth) = coded(old, candidates, test)
    central = pairwise_distances_argmin(
        KMeans(n, n_init=3, random_state=0).fit(x).cluster_centers_, x
    )
    designs = [np.unique(central), *[np.arange(n)] * with_random]
    return [
        root_mean_squared_error(truth, predict(source, x[rows], y[rows], at)) for rows in designs
    ]


def gp_alone(source, x, y, at):
    smooth = kernels.ConstantKernel() * kernels.Matern(np.sqrt(x.shape[1]), nu=2.5)
    kernel = smooth + kernels.ConstantKernel(0.1) * kernels.DotProduct() + kernels.WhiteKernel(0.1)
    return GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y).predict(at)


def forest_then_gp(source, x, y, at):
    forest = ExtraTreesRegressor(min_samples_leaf=2, random_state=0).fit(*source)
    return forest.predict(at) + gp_alone(None, x, y - forest.predict(x), at)


def with_task(x, task):
    return np.column_stack([x, np.full(len(x), task)])


def pooled_forest(source, x, y, at):
    rows, responses = np.vstack([with_task(source[0], 0), with_task(x, 1)]), np.append(source[1], y)
    return ExtraTreesRegressor(random_state=0).fit(rows, responses).predict(with_task(at, 1))


def botorch(source, x, y, at):
    """A multi-task process, whose settings are fitted on 500 source rows."""
    import torch
    from botorch.models import MultiTaskGP
    from botorch.optim.fit import fit_gpytorch_mll_scipy
    from gpytorch.mlls import ExactMarginalLogLikelihood

    low, span = source[0].min(0), np.ptp(source[0], axis=0).clip(1)

    def model(count):
        rows = np.vstack(
            [with_task((source[0][:count] - low) / span, 0), with_task((x - low) / span, 1)]
        )
        responses = (np.append(source[1][:count], y) - source[1].mean()) / source[1].std()
        data = torch.tensor(rows), torch.tensor(responses)[:, None]
        return MultiTaskGP(*data, task_feature=-1, output_tasks=[1], outcome_transform=None)

    small, whole = model(500), model(None)
    fit_gpytorch_mll_scipy(
        ExactMarginalLogLikelihood(small.likelihood, small), options={"maxiter": 50}
    )
    whole.load_state_dict(small.state_dict())
    mean = whole.posterior(torch.tensor((at - low) / span)).mean.detach().numpy()[:, 0]
    return source[1].mean() + source[1].std() * mean


def textbook(old, candidates, test, n):
    """Random, Kennard-Stone and Bayesian D runs, under the first paper's linear transfer."""
    prior, factors = doe.transfer(old, "response"), candidates.drop(columns="response")
    designs = doe.kennard_stone(factors, n).indices, doe.optimal(factors, n, prior=prior).indices
    fits = (
        doe.fit(candidates.iloc[rows], "response", prior=prior, estimator="linear")
        for rows in (np.arange(n), *designs)
    )
    return [root_mean_squared_error(test.response, fitted.predict(test)) for fitted in fits]


def kennard_stone_pls(x, y, n, at):
    """Predictions of PLS on Kennard-Stone's picks, with up to 20 components by cross-validation."""
    rows = doe.kennard_stone(x, n, scale=False).indices
    folds, grid = KFold(10, shuffle=True, random_state=0), {"n_components": range(1, 21)}
    search = GridSearchCV(
        PLSRegression(scale=False), grid, cv=folds, scoring="neg_mean_squared_error"
    )
    return search.fit(x[rows], y[rows]).predict(at).ravel()


RIVALS = {
    "textbook": textbook,
    "botorch": partial(tried, botorch, with_random=False)
    if find_spec("botorch")
    else lambda *_: [np.nan],
    "forest_then_gp": partial(tried, forest_then_gp),
    "pooled_forest": partial(tried, pooled_forest),
    "gp_alone": partial(tried, gp_alone),
}
