"""The result of a study on a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxdoe.data.checks import listing, whole_number
from jaxdoe.designs.summary import Summarised
from jaxdoe.plots.curves import learning_curves
from jaxdoe.runtime.compiling import platform
from jaxdoe.runtime.guard import guarded
from jaxdoe.studies.quantiles import FIELDS, over_splits, shown_sizes, spread_of
from jaxdoe.studies.replicates import drawn
from jaxdoe.studies.trial import Trial

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

# A size counts as enough only if nearly every design of that size can be fitted.
_MOSTLY = 0.95


@dataclass(frozen=True, repr=False, eq=False)
class Study(Summarised):
    """Test errors by design, estimator and number of runs.

    Attributes:
        table: A row for each `design`, `estimator` and `n`. `estimable` is the share of the fits
            that could be made, and the rest is over those: NaN if there are none. `rmse` is the
            mean, and `best`, `q05`, `median` and `q95` the spread of the random designs, each
            averaged over splits. `standard_error` is between splits, or else between draws.
    """

    table: "pandas.DataFrame"
    title: str
    summary: Mapping[str, str]
    _trial: Trial
    _picks: Mapping[tuple[str, str, int, int], np.ndarray | None]
    _random: tuple[str, ...]

    def runs_needed(self, rmse: float) -> "pandas.Series":
        """By design and estimator, the least size from which on the RMSE is at most `rmse`."""

        def least(rows: "pandas.DataFrame") -> float:
            enough = (rows.rmse <= rmse) & (rows.estimable >= _MOSTLY)
            return rows.n[enough[::-1].cummin()[::-1]].min()

        groups = self.table.groupby(["design", "estimator"], sort=False)
        return groups[["n", "rmse", "estimable"]].apply(least).astype("Int64").rename("runs")

    def split(self, number: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The positions in the data of a split's candidates, and of its test rows."""
        return self._trial.split(whole_number(number, "number", 0))

    def runs(
        self, design: str, n: int, *, estimator: str | None = None, split: int = 0, draw: int = 0
    ) -> np.ndarray | None:
        """The positions in the data of a design's runs; None if there could be no such design."""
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

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the test RMSE against the number of runs, with the best of the random designs."""
        return learning_curves(self.table, self._random, _score_name(self._trial), ax)

    def _rows(self) -> list[list[str]]:
        sizes = shown_sizes(self._trial.sizes)
        rows = [["design", "estimator", *(f"n={n}" for n in sizes)]]
        for names, part in self.table.groupby(["design", "estimator"], sort=False):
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
    draws: int,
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
    if random:
        summary["random"] = f"the mean of {draws:,} designs"
    title = f"Study: {_score_name(trial)} by number of runs"
    designs = {key: rows for key, (rows, _) in picks.items()}
    summary["device"] = platform()
    return Study(pandas.DataFrame(columns), title, summary, trial, designs, random)


def _score_name(trial: Trial) -> str:
    left = trial.posterior.candidates.model.left_side
    response = str(left.node) if left else trial.posterior.made.response
    return "test RMSE" + (f" of {response}" if response else "")
