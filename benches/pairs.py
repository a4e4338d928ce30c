"""Half the experiments: how well the default designs and fits predict on real data.

    python -m benches.pairs FOLDER [source] [alone] [spectra] [forecast] [rivals]

FOLDER has `pairs/NAME-old.csv` and `pairs/NAME-new.csv`, each with a column `response`, and the
spectra `tecator.csv` and `soil.csv`. `pairs/rmse-at-50.csv` has the rivals' errors at 50 runs;
`rivals` works them out again, BoTorch's if it is installed.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import jaxdoe as doe
from benches.rivals import RIVALS, kennard_stone_pls

SEEDS = range(4)


def pairs(folder):
    for path in sorted(folder.glob("pairs/*-old.csv")):
        name = path.name.removesuffix("-old.csv")
        yield name, pd.read_csv(path), pd.read_csv(path.with_name(f"{name}-new.csv"))


def split(new, seed):
    rows = np.random.default_rng(seed).permutation(len(new))[:1004]
    return (new.iloc[part] for part in np.split(rows, [round(0.598 * len(rows))]))


def scored(runs, test, **options):
    """The test RMSE, and the share of the test rows in their 95% intervals."""
    fitted = doe.fit(runs, "response", **options)
    inside = test.response.between(*fitted.interval(test)).mean()
    return np.sqrt(np.mean((fitted.predict(test) - test.response) ** 2)), inside


def trial(new, seed, sizes, **options):
    """For each size: the RMSE and the coverage of chosen runs, and the RMSE of random ones."""
    # Random runs may lack a level. Its type tells the fit that there is one.
    texts = new.select_dtypes(exclude="number")
    candidates, test = split(new.astype(dict.fromkeys(texts, "category")), seed)
    order = doe.robust(candidates, max(sizes), y="response", **options).indices
    return [
        (
            *scored(candidates.iloc[order[:n]], test, **options),
            scored(candidates[:n], test, **options)[0],
        )
        for n in sizes
    ]


def compared(folder, sizes, rival, with_source):
    rivals, rows = pd.read_csv(folder / "pairs/rmse-at-50.csv", index_col=0), {}
    for name, old, new in pairs(folder):
        options = {"prior": doe.transfer(old, "response")} if with_source else {"estimator": "gp"}
        errors, coverage, random = np.mean([trial(new, k, sizes, **options) for k in SEEDS], 0).T
        own = rivals.loc[name]
        rows[name] = {
            **{f"{n} runs": x / own[rival] for n, x in zip(sizes, errors, strict=True)},
            **{f"random {n}": x / own[rival] for n, x in zip(sizes, random, strict=True)},
            "50 over best": errors[-1] / own[list(RIVALS)].min(),
            **{f"cover {n}": x for n, x in zip(sizes, coverage, strict=True)},
        }
    show(f"RMSE over that of {rival} at 50 runs", rows)


def source(folder):
    compared(folder, [10, 25, 50], "botorch", True)


def alone(folder):
    compared(folder, [25, 35, 50], "gp_alone", False)


def forecast(folder):
    rows = {}
    for name, old, new in pairs(folder):
        prior, figures = doe.transfer(old, "response"), []
        for seed in SEEDS:
            candidates, test = split(new, seed)
            first = doe.robust(candidates, 20, prior=prior).runs
            known = {"prior": prior, "existing": first, "y": "response"}
            runs = pd.concat([first, doe.robust(candidates, 20, **known).runs])
            expected = doe.forecast(candidates, 20, **known).table.rmse[0]
            figures.append((expected, scored(runs, test, prior=prior)[0]))
        rows[name] = {"forecast over real": np.divide(*np.mean(figures, 0))}
    show("After 20 runs, the RMSE after 20 more", rows)


def spectra(folder):
    rows, meat, soil = {}, *(pd.read_csv(folder / f"{name}.csv") for name in ("tecator", "soil"))
    for data, response in (meat, "fat"), (meat, "protein"), (soil, "Nt"):
        channels = [name for name in data if any(map(str.isdigit, name))]
        data = data.dropna(subset=response).drop_duplicates(channels)
        x, y, ratios = data[channels].to_numpy(), data[response].to_numpy(), []
        for seed in range(6):
            pool, test = np.split(
                np.random.default_rng(seed).permutation(len(y)), [round(0.65 * len(y))]
            )
            order = pool[doe.robust(x[pool], 50, estimator="gp").indices]
            ours = [
                doe.fit(x[order[:n]], y[order[:n]], estimator="gp").predict(x[test])
                for n in (25, 50)
            ]
            theirs = [kennard_stone_pls(x[pool], y[pool], n, x[test]) for n in (50, 100)]
            ratios.append(np.sqrt(np.mean((np.array([ours, theirs]) - y[test]) ** 2, -1)))
        rows[response] = dict(
            zip(["25 over 50", "50 over 100"], np.divide(*np.mean(ratios, 0)), strict=True)
        )
    show("RMSE over that of Kennard-Stone and PLS with twice the samples", rows)


def rivals(folder):
    rows = {}
    for name, old, new in pairs(folder):
        rows[name] = {}
        for label, rival in RIVALS.items():
            errors = [rival(old, *split(new, seed), 50) for seed in SEEDS]
            rows[name][label] = np.mean(errors, 0).min()
    show("The rivals' RMSE at 50 runs, each with its best design", rows)


def show(title, rows):
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    print(f"{title}\n{table.to_string(float_format='{:.3f}'.format)}\n", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (source, alone, spectra, forecast, rivals)}
    parser = argparse.ArgumentParser(prog="python -m benches.pairs", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts)[:-1])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in options.parts:
        parts[part](options.folder)
