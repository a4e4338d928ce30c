"""How well the default designs predict, by the first paper's protocol. Prints Markdown tables.

python -m benches.prediction turbine FOLDER    # with gt_2011.csv to gt_2015.csv
python -m benches.prediction awkward           # simulated data that break the assumptions
python -m benches.prediction refineries        # Kennard-Stone against D-optimal
python -m benches.prediction kernels           # the default kernel's maximin efficiency
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import jaxdoe as doe
from jaxdoe.runtime.progress import silent

ROWS, TESTS, FACTORS = 1004, 404, 6
DESIGNS = ["random", "kennard-stone", "optimal", "robust"]


def show(table):
    table = table.round(3).reset_index()
    for row in [table.columns, ["---"] * table.shape[1], *table.to_numpy(object)]:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def compared(prior, x, y, sizes, seed, designs=DESIGNS):
    """One split's test RMSE by design and size, and that of least squares on all candidates."""
    options = {"designs": designs, "estimators": "transfer", "test": TESTS, "draws": 128}
    study = doe.study(x, y, sizes=sizes, prior=prior, seed=seed, progress=silent, **options)
    rows, test = study.split()
    whole = np.sqrt(np.mean((doe.fit(x[rows], y[rows]).predict(x[test]) - y[test]) ** 2))
    return study.table.pivot(index="n", columns="design", values="rmse")[designs], whole


def turbine(folder, samples):
    """Each year to the next: the mean RMSE over that of the fit to all 600, less 1."""
    years = [pd.read_csv(Path(folder) / f"gt_{year}.csv") for year in range(2011, 2016)]
    for response in ("NOX", "CO"):
        pairs = []
        for old, new in pairwise(years):
            prior, found = doe.transfer(old.iloc[:, :9].to_numpy(), old[response].to_numpy()), []
            for seed in range(samples):
                sample = new.sample(ROWS, random_state=seed)
                data = prior, sample.iloc[:, :9].to_numpy(), sample[response].to_numpy()
                table, whole = compared(*data, [5, 8, 10, 12, 15, 20, 25, 35, 50], seed)
                found.append((table, whole))
            pairs.append(sum(table for table, _ in found) / sum(whole for _, whole in found) - 1)
        worst = max(((1 + pair.robust) / (1 + pair.random)).max() for pair in pairs)
        mean = sum(pairs) / len(pairs)
        share = mean.robust[25] / mean.loc[25, DESIGNS[:3]].min()
        print(f"{response}; at n=25, robust's excess is {share:.3f} of the best other design's.")
        print(f"In any pair and at any n, robust's RMSE is at most {worst:.3f} of random's.\n")
        show(mean)


def awkward_case(kind, seed):
    """A source and a target with correlated factors, a smooth model error and a mild drift."""
    random, lags = np.random.default_rng(seed), np.arange(FACTORS)
    mixing = np.linalg.cholesky(0.6 ** np.abs(lags - lags[:, None])).T

    def process():
        waves, phases = random.normal(0, 0.5, (FACTORS, 8)), random.uniform(0, 7, 8)
        slopes, heights = random.standard_normal(FACTORS), random.normal(0, 0.5, 8)
        return lambda x: x @ slopes + (kind != "exact model") * np.cos(x @ waves + phases) @ heights

    old, drift = process(), random.standard_normal(FACTORS + 1) / np.sqrt(FACTORS)
    new = process() if kind == "unrelated source" else old
    for rows, truth, shift in (2000, old, 0), (ROWS, new, 3 if kind == "strong drift" else 0.3):
        x = random.standard_normal((rows, FACTORS)) @ mixing
        if kind == "heavy tails":
            x /= np.sqrt(random.chisquare(3, (rows, 1)) / 3)
        y = truth(x) + shift * (drift[0] + x @ drift[1:]) + random.normal(0, 0.3, rows)
        wild = (random.random(rows) < 0.03) & (shift > 0 or "target" not in kind)
        if kind.startswith("wild factors"):
            x[wild] += random.normal(0, 8, (wild.sum(), FACTORS))
        if kind == "wild responses":
            y[wild] += random.normal(0, 15, wild.sum())
        yield x, y


def awkward(samples):
    """The mean of the RMSE over that of the fit to all 600 candidates."""
    kinds = ["mild drift", "strong drift", "unrelated source", "exact model", "heavy tails"]
    kinds += ["wild factors", "wild factors, target only", "wild responses"]
    tables = dict.fromkeys(kinds, 0)
    for kind in kinds:
        for seed in range(samples):
            source, target = awkward_case(kind, seed)
            table, whole = compared(doe.transfer(*source), *target, [10, 25], seed)
            tables[kind] += table / whole / samples
    show(pd.concat(tables, names=["data"]))


def refineries(samples):
    """Kennard-Stone's RMSE over Bayesian D's, and its standard error over simulated processes."""
    rows, sizes = {}, [5, 10, 15, 25, 50]
    for heterogeneity, error in (0, 0), (1, 0), (2, 0), (0, 1), (1, 1), (2, 1), (1, 3):
        ratios = []
        for seed in range(samples):
            options = {"heterogeneity": heterogeneity, "model_error": error, "seed": seed}
            old, new = (doe.simulated_refineries(catalyst=k, **options) for k in ("old", "new"))
            prior = doe.transfer(old.iloc[:, :12].to_numpy(), old.iloc[:, 12].to_numpy())
            data = new.iloc[:, :12].to_numpy(), new.iloc[:, 12].to_numpy()
            table = compared(prior, *data, sizes, seed, DESIGNS[1:3])[0]
            ratios.append(table["kennard-stone"] / table["optimal"])
        ratios = pd.DataFrame(ratios)
        rows[heterogeneity, error] = ratios.mean().combine(ratios.sem(), "{:.2f} ± {:.2f}".format)
    show(pd.DataFrame(rows).T.rename_axis(["heterogeneity", "model error"]))


def kernels(samples):
    """Each design's least efficiency over RBF truths: the best design's risk over its own."""
    lengths, rows = [0.2, 0.4, 0.8, 1.6, 3.2], {}
    for factors, model, n in (1, "quadratic", 8), (3, "quadratic", 20), (8, "linear", 20):
        table = np.random.default_rng(0).uniform(-1, 1, (512, factors))
        spread = np.sqrt(factors) * table.std(0)
        truths = [{"kernel": doe.RBF(0.8, k * spread), "noise_variance": 0.2} for k in lengths]
        designs = [doe.robust(table, n, model=model, **truth).indices for truth in [*truths, {}]]
        risks = np.array(
            [
                [doe.risk(table, existing=table[d[1:]], model=model, **t)[d[0]] for t in truths]
                for d in designs
            ]
        )
        rows[factors, model, n] = (risks.min(0) / risks).min(1)
    table = pd.DataFrame(rows, [*(f"RBF {length}" for length in lengths), "default"]).T
    show(table.rename_axis(["factors", "model", "n"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benches.prediction")
    tables = {table.__name__: table for table in (turbine, awkward, refineries, kernels)}
    parser.add_argument("table", choices=tables)
    parser.add_argument("folder", nargs="*", help="for turbine: where its files are")
    parser.add_argument("--samples", type=int, default=20, help="how many to average over")
    options = parser.parse_args()
    tables[options.table](*options.folder, options.samples)
