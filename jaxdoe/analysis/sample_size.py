"""How many runs it takes to detect an effect."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from jaxdoe.analysis.evaluate import evaluate
from jaxdoe.data.checks import one_of, probability, whole_number
from jaxdoe.data.table import read_once
from jaxdoe.data.types import TableLike
from jaxdoe.designs.optimal import optimal
from jaxdoe.model.model import ModelLike
from jaxdoe.problem.estimability import TooFewError
from jaxdoe.problem.reading import read_problem
from jaxdoe.runtime.guard import guarded
from jaxdoe.space import Space

_MOST_RUNS, _MOST_PLOTS = 2048, 128
# Power can dip from one size to the next, so this many sizes below the answer are tried too.
_LOOK_BACK = 3


def runs_for_power(
    candidates: TableLike | Space,
    power: float = 0.8,
    *,
    model: ModelLike = None,
    terms: Sequence[str] | None = None,
    effect: float = 2.0,
    alpha: float = 0.05,
    criterion: str = "D",
    replicates: bool | None = None,
    hard: Sequence[str] | None = None,
    plot_size: int | None = None,
    variance_ratio: float | None = None,
    seed: int = 0,
) -> int:
    """The least `n` for which `optimal` gives a design that has this `power` for every term.

    Args:
        candidates: A table or a `Space`.
        power: The chance of detecting a term that is wanted.
        terms: The terms that need it, as `Report.power` names them; by default all but the
            intercept.
        effect: The change to detect, in standard deviations of the noise, as for `evaluate`.
        alpha: The level of the tests.
        plot_size: The runs in each whole plot, for a split plot. `n` is a multiple of it.

    The other arguments are those of `optimal`.

    >>> runs_for_power([-1, 1], 0.8, replicates=True)
    11
    """
    wanted = probability(power, "power")
    if hard is not None and plot_size is None:
        raise ValueError("hard needs plot_size: how many runs are made at each of their settings.")
    size = 1 if plot_size is None else whole_number(plot_size, "plot_size")
    candidates = candidates if isinstance(candidates, Space) else read_once(candidates)
    with guarded():
        problem = read_problem(candidates, 1, model, None, replicates=replicates)
    own = problem.candidates.model
    tested = [name for k, name in enumerate(own.effects) if k != own.intercept] or own.effects
    if terms is not None:
        tested = [one_of(name, own.effects, "term") for name in np.atleast_1d(terms).tolist()]
        if not tested:
            raise ValueError("terms is empty. Name a term, or leave it out to test them all.")
    most = _MOST_RUNS // size if plot_size is None else min(_MOST_PLOTS, _MOST_RUNS // size)
    if is_short := not problem.replicates and problem.candidates.is_listed:
        is_short = len(problem.candidates.table) // size < most
        most = min(most, len(problem.candidates.table) // size)

    @cache
    def reached(count: int) -> tuple[float, str]:
        """The least power with `count` runs or plots, and the term that has it."""
        try:
            design = optimal(
                candidates,
                count * size,
                model=model,
                criterion=criterion,
                replicates=replicates,
                hard=hard,
                whole_plots=None if plot_size is None else count,
                variance_ratio=variance_ratio,
                seed=seed,
            )
        except TooFewError:
            return 0.0, tested[0]
        chances = evaluate(design, candidates, effect=effect, alpha=alpha).power
        return min((float(np.nan_to_num(chances[name])), name) for name in tested)

    low, high = 0, max(min(len(own.names) // size + 1, most), 1)
    while reached(high)[0] < wanted:
        if high >= most:
            chance, name = reached(high)
            raise ValueError(
                f"Even {high * size:,} runs give {name!r} a power of only {chance:.2f}. "
                f"{'Set replicates=True, a' if is_short else 'A'}im at a larger effect, or name "
                "the terms that matter."
            )
        low, high = high, min(2 * high, most)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if reached(middle)[0] < wanted else (low, middle)
    counts = range(max(high - _LOOK_BACK, 1), high + 1)
    return size * next(count for count in counts if reached(count)[0] >= wanted)
