"""Comparing designs and estimators on a table whose responses are all known."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np

from jaxdoe.data.checks import listing, positive_number, shortened, whole_number
from jaxdoe.data.table import collected
from jaxdoe.data.types import Responses, SeveralResponses, TableLike
from jaxdoe.designs.design import refuse_whole_plots
from jaxdoe.designs.forecast import goals_by_name
from jaxdoe.designs.summary import Summarised
from jaxdoe.model.model import ModelLike
from jaxdoe.plots.canvas import panels
from jaxdoe.plots.curves import learning_curves
from jaxdoe.problem.posterior import Estimator, posterior_of, read_estimator
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.reading import GivenResponse, each_response, for_each, read_observations
from jaxdoe.runtime.compiling import platform
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.limits import require_memory
from jaxdoe.runtime.progress import Progress, shown
from jaxdoe.studies.quantiles import FIELDS, over_splits, shown_sizes, spread_of
from jaxdoe.studies.replicates import drawn, methods, random_errors
from jaxdoe.studies.scheduling import portions, results
from jaxdoe.studies.trial import (
    BUILT_IN,
    DESIGNS,
    ESTIMATORS,
    ExecutorLike,
    Strategies,
    Strategy,
    Trial,
    chosen_errors,
    read_strategies,
)

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

# A size counts as enough only if nearly every design of that size can be fitted.
_MOSTLY = 0.95
_DRAWS, _SLOW_DRAWS = 1000, 100


@dataclass(frozen=True, repr=False, eq=False)
class Study(Summarised):
    """Test errors by design, estimator and number of runs.

    Attributes:
        table: A row for each `design`, `estimator` and `n`. `estimable` is the share of the fits
            that could be made, and the rest is over those: NaN if there are none. `rmse` is the
            mean, and `best`, `q05`, `median` and `q95` the spread of the random designs, each
            averaged over splits. `standard_error` is between splits, or else between draws.
            Several responses each have such rows, and a first column `response`.
    """

    table: "pandas.DataFrame"
    title: str
    summary: Mapping[str, str]
    _trial: Trial
    _picks: Mapping[tuple[str, str, int, int], np.ndarray | None]
    _random: tuple[str, ...]
    _parts: Mapping[str, "Study"] = field(default_factory=dict)

    def runs_needed(self, rmse: float | Mapping[str, float]) -> "pandas.Series":
        """By design and estimator, the least size from which on the RMSE is at most `rmse`.

        For several responses, a dict gives the RMSE of each that has a goal.
        """
        import pandas

        if goals := goals_by_name(rmse, self._parts):
            each = [self._parts[name].runs_needed(goal) for name, goal in goals.items()]
            return pandas.concat(each, axis=1).max(axis=1, skipna=False).rename("runs")

        def least(rows: "pandas.DataFrame") -> float:
            enough = (rows.rmse <= rmse) & (rows.estimable >= _MOSTLY)
            return rows.n[enough[::-1].cummin()[::-1]].min()

        groups = self.table.groupby(["design", "estimator"], sort=False)
        return groups[["n", "rmse", "estimable"]].apply(least).astype("Int64").rename("runs")

    def split(self, number: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The positions in the data of a split's candidates, and of its test rows."""
        return self._trial.split(whole_number(number, "number", 0))

    def runs(
        self,
        design: str,
        n: int,
        *,
        estimator: str | None = None,
        split: int = 0,
        draw: int = 0,
        response: str | None = None,
    ) -> np.ndarray | None:
        """The positions in the data of a design's runs; None if there could be no such design.

        Of several responses, name the `response` that the design was chosen for.
        """
        if response not in (self._parts or [None]):
            raise ValueError(f"response must be {listing(self._parts) or 'left out'} here.")
        if response is not None:
            return self._parts[response].runs(
                design, n, estimator=estimator, split=split, draw=draw
            )
        if design in self._random and 0 < n <= len(candidates := self.split(split)[0]):
            with guarded():
                picks = drawn(self._trial.key(split), draw, len(candidates), 1, int(n))
            return candidates[np.asarray(picks)[:, 0]]
        key = (design, estimator or self.table.estimator.iloc[-1], split, n)
        if key not in self._picks:
            raise ValueError(
                f"The study has no {design!r} design of {n} runs for {key[1]!r} in split {split}. "
                f"Its designs are {listing(self.table.design.unique())}."
            )
        return self._picks[key]

    def plot(self, *, ax: "Axes | Sequence[Axes] | None" = None) -> "Axes | list[Axes]":
        """Draw the test RMSE against the number of runs, with the best of the random designs."""
        parts = list(self._parts.values()) or [self]
        drawn = [
            learning_curves(part.table, part._random, _score_name(part._trial), own)
            for part, own in zip(parts, panels(ax, len(parts)), strict=True)
        ]
        return drawn if self._parts else drawn[0]

    def _rows(self) -> list[list[str]]:
        sizes = shown_sizes(self._trial.sizes)
        keys = ["response"] * bool(self._parts) + ["design", "estimator"]
        rows = [[*keys, *(f"n={n}" for n in sizes)]]
        for names, part in self.table.groupby(keys, sort=False):
            part = part[part.n.isin(sizes)]
            cells = [
                "not estimable" if not share else f"{value:.4g}" + f" ({share:.0%})" * (share < 1)
                for value, share in zip(part.rmse, part.estimable, strict=True)
            ]
            rows.append([*names, *cells])
        return rows


def tabulated(
    trial: Trial,
    strategies: Mapping[str, Any],
    estimators: tuple[str, ...],
    spreads: Mapping[tuple[str, int], np.ndarray],
    picks: Mapping[tuple[str, str, int, int], tuple[np.ndarray | None, float]],
    draws: Mapping[str, int],
    splits: int,
) -> Study:
    """`spreads` has the random designs' by estimator and split, and `picks` the other designs."""
    import pandas

    sizes, random = trial.sizes, tuple(k for k, each in strategies.items() if each == "random")

    def spread(label: str, name: str, split: int) -> np.ndarray:
        if label in random:
            return spreads[name, split]
        return spread_of(np.array([[picks[label, name, split, n][1]] for n in sizes]))

    pairs = [(label, name) for label in strategies for name in estimators]
    figures = [over_splits(np.array([spread(*pair, k) for k in range(splits)])) for pair in pairs]
    labels, names = np.repeat(pairs, len(sizes), axis=0).T
    columns = {"design": labels, "estimator": names, "n": np.tile(sizes, len(pairs))}
    columns |= dict(zip(["rmse", *FIELDS[1:]], np.concatenate(figures).T, strict=True))
    candidates, rows = trial.posterior.candidates, len(trial.posterior.y)
    summary = candidates.summary() | {
        "splits": f"{splits:,} of {rows - trial.tests:,} candidates and {trial.tests:,} test rows",
    }
    if trial.averaged and trial.averaged.candidates.factors.names != candidates.factors.names:
        summary["factors of gp"] = trial.averaged.candidates.factors.described()
    if random:
        summary["random"] = (
            "the mean of "
            + " or ".join(f"{k:,}" for k in dict.fromkeys(draws.values()))
            + " designs"
        )
    title = f"Study: {_score_name(trial)} by number of runs"
    designs = {key: rows for key, (rows, _) in picks.items()}
    summary["device"] = platform()
    return Study(pandas.DataFrame(columns), title, summary, trial, designs, random)


def _score_name(trial: Trial) -> str:
    left = trial.posterior.candidates.model.left_side
    response = str(left.node) if left else trial.posterior.made.response
    return "test RMSE" + (f" of {response}" if response else "")


def study(
    data: TableLike,
    y: Responses | SeveralResponses,
    *,
    sizes: Iterable[int],
    designs: Strategies = DESIGNS,
    estimators: str | Iterable[str] | None = None,
    model: ModelLike = None,
    prior: Prior | Mapping[str, Prior] | None = None,
    draws: int | None = None,
    test: float = 0.4,
    splits: int = 1,
    seed: int = 0,
    executor: ExecutorLike | None = None,
    chunk: int | None = None,
    progress: Progress | None = None,
) -> Study:
    """Find how well each design predicts after each number of runs (Iapteff et al. 2022).

    The rows are split into candidates and test rows. Each design picks from the candidates, each
    estimator is fitted to the picks as by `fit`, and the score is the RMSE on the test rows.

    Args:
        data: A table of runs.
        y: Their responses, or the name of the column that holds them. Several, as for `fit`, are
            each studied on the same splits and random designs.
        sizes: The numbers of runs to try.
        designs: Some of `"random"`, `"kennard-stone"`, `"optimal"`, `"robust"` and
            `"space-filling"`, and functions f(candidates, n) that return a `Design` or positions. A
            dict gives them labels.
        estimators: Some of `"least-squares"`, `"transfer"` (the posterior under `prior`) and
            `"gp"`. By default the first; with a prior also the second; and under a transferred
            prior whose `worth` was not given, all three.
        model: As for `fit`.
        prior: For `"transfer"` and `"gp"`, and for the designs that are made for those.
        draws: How many random designs to try for each size and split. By default 1,000, but
            100 for `"gp"` where it averages over kernels.
        test: The share of the rows to test on, or their number.
        splits: How many times to repeat it all with another split.
        seed: Decides the splits and the random designs.
        executor: A Dask client, or a `concurrent.futures` executor, to run on.
        chunk: About how many random designs make one task. It does not change the result.
        progress: Called with the share of the work that is done. By default, long work shows it.

    >>> x = np.linspace(0, 1, 100)
    >>> result = study(x, x + 0.1 * np.cos(90 * x), sizes=[1, 3, 9], designs="random")
    >>> result.table[["n", "estimable", "median"]].round(2)
       n  estimable  median
    0  1        0.0     NaN
    1  3        1.0    0.10
    2  9        1.0    0.07
    """
    strategies = read_strategies(designs, ("random", *BUILT_IN), "designs")
    refuse_whole_plots(data, "data")
    data = collected(data)[0]
    counts = [whole_number(n, "Each of sizes") for n in (sizes if np.iterable(sizes) else [sizes])]
    if estimators is not None:
        estimators = list(read_strategies(estimators, ESTIMATORS, "estimators"))
    responses = each_response(y, prior, data, "data")
    options = strategies, estimators, model, draws, test, splits, seed, executor, chunk
    run = partial(_study, data, counts, *options)
    with shown("Studying", progress) as report:
        if responses[0].name is None:
            return run(responses[0], report)
        return _joined(for_each(responses, run, report))


def _joined(parts: dict[str, Study]) -> Study:
    import pandas

    tables = {name: part.table for name, part in parts.items()}
    table = pandas.concat(tables, names=["response"]).reset_index(0).reset_index(drop=True)
    title = f"Study: test RMSE of {shortened(list(parts))} by number of runs"
    return replace(next(iter(parts.values())), table=table, title=title, _parts=parts)


def _study(
    data: TableLike,
    sizes: list[int],
    strategies: Mapping[str, Strategy],
    estimators: Iterable[str] | None,
    model: ModelLike,
    draws: int | None,
    test: float,
    splits: int,
    seed: int,
    executor: ExecutorLike | None,
    chunk: int | None,
    response: GivenResponse,
    report: Progress,
) -> Study:
    names = _read_estimators(estimators, response.prior)
    slow_draws = _SLOW_DRAWS if draws is None else whole_number(draws, "draws")
    draws, splits = _DRAWS if draws is None else slow_draws, whole_number(splits, "splits")
    with guarded():
        trial = _trial(data, response, model, names, sizes, test, whole_number(seed, "seed", 0))
        ways = methods(trial, names) if "random" in strategies.values() else []
    sizes = trial.sizes.tolist()
    require_memory(
        f"The errors of {draws:,} draws at {len(sizes):,} sizes",
        8 * draws * (len(sizes) * sum(len(way.estimators) for way in ways) + 4),
        "Use fewer draws or sizes, and more splits.",
    )
    chosen = [
        (label, split, n)
        for split in range(splits)
        for label, strategy in strategies.items()
        for n in sizes * (strategy != "random")
    ]
    counts = {name: slow_draws if trial.averages(name) else draws for name in names}
    parts = {way: portions(counts[way.estimators[0]], way.tile, chunk) for way in ways}
    total, done = len(chosen) + splits * sum(map(len, parts.values())), 0

    spreads, picks = {}, {}
    for way, starts in parts.items():
        tasks = [(random_errors, way, split, part) for split in range(splits) for part in starts]
        draws = counts[way.estimators[0]]
        errors = np.empty((len(way.estimators), len(sizes), draws))
        found = results(trial, tasks, executor, way.is_threaded)
        for (*_, split, part), values in zip(tasks, found, strict=True):
            errors[..., part[0] : part[-1] + way.tile] = values[..., : draws - part[0]]
            report((done := done + 1) / total)
            if part == starts[-1]:
                for name, own in zip(way.estimators, errors, strict=True):
                    spreads[name, split] = spread_of(own)
    jobs = [(chosen_errors, strategies[k], split, n, names) for k, split, n in chosen]
    for (label, split, n), values in zip(
        chosen, results(trial, jobs, executor, False), strict=True
    ):
        for name, value in zip(names, values, strict=True):
            picks[label, name, split, n] = value
        report((done := done + 1) / total)
    return tabulated(trial, strategies, names, spreads, picks, counts, splits)


def _read_estimators(estimators: Any, prior: Prior | None) -> tuple[str, ...]:
    if estimators is None:
        is_default = read_estimator(None, prior) is Estimator.AVERAGED
        has_plane = prior is not None and len(getattr(prior, "mean", ())) > 0
        return ("least-squares", *["transfer"] * has_plane, *["gp"] * is_default)
    names = tuple(read_strategies(estimators, ESTIMATORS, "estimators"))
    if not set(names) <= set(ESTIMATORS):
        raise ValueError(f"estimators must be a list of some of {ESTIMATORS}.")
    if "transfer" in names and prior is None:
        raise ValueError('The estimator "transfer" needs a prior. Make one with transfer.')
    return names


def _trial(
    data: TableLike,
    response: GivenResponse,
    model: ModelLike,
    names: tuple[str, ...],
    sizes: list[int],
    test: float,
    seed: int,
) -> Trial:
    (y, prior, _, others), averaged = response, None
    read = partial(read_observations, data, y, model, prior, "data", others=others)
    if "gp" in names and read_estimator("gp", prior) is Estimator.AVERAGED:
        problem = averaged = read(is_averaged=True)
    if averaged is None or "transfer" in names:
        problem = read()
    rows, responses = problem.existing.rows, problem.existing.y
    if problem.existing.block_count > 1:
        raise ValueError("data has blocks, which a study cannot use. Give its runs alone.")
    if np.isnan(responses).any():
        raise ValueError(
            f"y is missing in row {np.isnan(responses).argmax()} (counting from 0). A study needs "
            "every response: drop such rows."
        )
    if (test := positive_number(test, "test")) > 1 and test % 1:
        raise ValueError(f"test must be a share below 1 or a number of rows, not {test!r}.")
    tests = max(round(test * len(rows)), 1) if test < 1 else int(test)
    if not sizes or max(sizes) > len(rows) - tests:
        raise ValueError(
            f"sizes must be from 1 to the number of candidates, and {tests:,} test rows leave "
            f"{max(len(rows) - tests, 0):,} of {len(rows):,}. Lower sizes or test."
        )
    posterior = posterior_of(problem.candidates.detached(), problem.prior, problem.existing)
    if "gp" in names and averaged is None and problem.prior is not None:
        posterior = replace(posterior, error=problem.prior.error)
    given, hidden = problem.candidates.table.source, {*problem.existing.response_columns, *others}
    if isinstance(given, nw.DataFrame):
        given = given.drop([label for label in given.columns if str(label) in hidden])
    else:
        given = np.array(given)
    return Trial(
        posterior,
        prior,
        None if averaged is None else averaged.detached(),
        given,
        np.unique(sizes),
        tests,
        seed,
    )
