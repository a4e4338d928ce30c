"""What a plant asks of a design: whole plots, centre points and repeated runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jaxdoe.data.checks import positive_number, suggestion, whole_number
from jaxdoe.data.copies import copies_before
from jaxdoe.data.labels import label_codes
from jaxdoe.data.table import read_once
from jaxdoe.data.types import Labels
from jaxdoe.problem.blocks import Blocking, block_labels
from jaxdoe.problem.candidates import Chosen
from jaxdoe.problem.centres import Centres
from jaxdoe.problem.estimability import TooFewError, runs_needed
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.runs import Planned
from jaxdoe.runtime.rank import square_root


def plots_of(
    runs: object, labels: Labels | None, rows: np.ndarray, role: str, owner: str
) -> np.ndarray | None:
    """Each run's whole plot, from the `labels` of the argument `role`, or else from a design."""
    if labels is None and (labels := getattr(runs, "whole_plots", None)) is not None:
        then = runs.points if isinstance(runs, Planned) else rows
        if not np.array_equal(rows, then) and np.array_equal(np.sort(rows, 0), np.sort(then, 0)):
            raise ValueError(
                "The design's runs have been sorted, so its whole plots no longer fit."
            )
    if labels is None or runs is None:
        if labels is not None:
            raise ValueError(f"{role} needs {owner}.")
        return None
    return label_codes(read_once(runs), labels, len(rows), role, owner)


def plot_ratio(given: float | None, runs: object, has_plots: bool) -> float:
    """The `variance_ratio` argument; by default that of a design among the arguments, else 1."""
    if given is None:
        own = getattr(runs, "variance_ratio", None) if isinstance(runs, Planned) else None
        return 1.0 if own is None else float(own)
    if not has_plots:
        raise ValueError(
            "variance_ratio is that of whole plots. Give whole_plots, or leave it out."
        )
    return positive_number(given, "variance_ratio", or_zero=True)


def with_whole_plots(
    problem: Problem,
    hard: Sequence[str] | None,
    whole_plots: int | Sequence[int] | None,
    ratio: float,
    existing_plots: np.ndarray | None,
) -> Problem:
    """The problem with its new runs in whole plots, if any are asked for."""
    names = problem.candidates.factors.names
    wanted = (
        []
        if hard is None
        else list(hard)
        if np.iterable(hard) and not isinstance(hard, str)
        else [hard]
    )
    for name in wanted:
        if str(name) not in names:
            is_unused = str(name) in problem.candidates.left_out
            cause = "the model does not use it. Add it to the model." if is_unused else ""
            raise ValueError(
                f"hard names {name!r}, but {cause or 'there is no such factor. '}"
                + ("" if is_unused else suggestion(name, names))
            )
    if whole_plots is None:
        if wanted:
            raise ValueError("hard needs whole_plots: how often those factors can be set.")
        if existing_plots is not None:
            raise ValueError(
                "The existing runs are in whole plots, so give whole_plots for the new runs too. "
                f"With whole_plots={problem.n}, everything is set anew for each run."
            )
        return problem
    if existing_plots is None and not wanted:
        existing_plots = problem.existing.blocks
        problem = replace(problem, existing=replace(problem.existing, blocks=0 * existing_plots))
    return replace(
        problem,
        blocking=Blocking.random(
            block_labels(whole_plots, problem.n, "whole_plots", "plot"), ratio
        ),
        hard=tuple(sorted({names.index(str(name)) for name in wanted})),
        existing_plots=existing_plots,
    )


@dataclass(frozen=True)
class Structure:
    """A `whole` problem as its `centres`, in their blocks, and the `free` runs to search for."""

    whole: Problem
    free: Problem
    centres: Chosen
    centre_blocks: np.ndarray

    @classmethod
    def of(cls, problem: Problem, center_points: int, repeats: int) -> "Structure":
        count = whole_number(center_points, "center_points", 0)
        repeats, blocking = whole_number(repeats, "repeats", 0), problem.blocking
        if count + repeats >= problem.n:
            raise ValueError(
                f"center_points and repeats are part of n, and {count + repeats} of them leave "
                f"none of the {problem.n} runs to choose. Raise n."
            )
        sizes = np.bincount(blocking.labels)
        # The centre of a hard factor takes up a whole plot, so those runs keep together.
        blocks = blocking.labels[::-1][:count] if problem.hard else _dealt(count, sizes)
        centres = Centres(problem).placed(blocks) if count else Chosen(None, np.empty(0), None)
        if not count + repeats:
            return cls(problem, problem, centres, blocks)

        sizes -= np.bincount(blocks, minlength=len(sizes))
        if repeats > (room := (sizes - 1).clip(0)).sum():
            raise ValueError(
                f"repeats is {repeats}, but a run is repeated in its own block or whole plot, and "
                f"those have room for only {room.sum()}. Lower repeats, or make them larger."
            )
        extra = np.bincount(_dealt(repeats, room), minlength=len(sizes))
        runs = [
            (block, 1 + more // (size - more) + (run < more % (size - more)))
            for block, (size, more) in enumerate(zip(sizes, extra, strict=True))
            for run in range(size - more)
        ]
        parts, labels = np.unique(sorted(runs), axis=0, return_inverse=True)
        homes, copies = parts.T
        free = replace(
            problem,
            blocking=Blocking(labels, blocking.effects[homes], blocking.ratio, copies, homes),
            known=problem.base,
        )
        if count:
            terms = problem.candidates.model_matrix(centres.points, "the centre points")
            spent = np.append(
                problem.existing.spent, () if centres.indices is None else centres.indices
            )
            free = replace(
                free,
                known=square_root(problem.base, blocking.attach(terms, blocks)),
                existing=replace(problem.existing, spent=spent.astype(int)),
                held=dict(zip(blocks.tolist(), centres.points, strict=True))
                if problem.hard
                else {},
            )
        if (lack := runs_needed(free) - free.n) > 0:
            raise TooFewError(
                f"center_points and repeats leave {free.n} of the {problem.n} runs for the model, "
                f"which needs {lack} more. Raise n to {problem.n + lack}, or lower them."
            )
        return cls(problem, free, centres, blocks)

    def assembled(self, chosen: Chosen, order: np.random.Generator) -> Chosen:
        """All runs, given the free ones: block by block, in a random order within each.

        Whole plots of one size are in a random order too.
        """
        blocking = self.free.blocking
        if self.free is self.whole and blocking.ratio is None:
            return chosen
        copies = np.rint(blocking.scales(blocking.labels) ** 2).astype(int)
        at = np.repeat(np.arange(self.free.n), copies)
        blocks = np.r_[blocking.plots[at], self.centre_blocks]
        if blocking.ratio is not None:
            sizes, places = np.bincount(blocks), np.empty(blocks.max() + 1, int)
            places[np.lexsort([order.random(len(sizes)), sizes])] = np.argsort(sizes, kind="stable")
            blocks = places[blocks]
        shuffled = np.lexsort([order.random(len(blocks)), blocks])
        points = np.vstack([chosen.points[at], *self.centres.points])[shuffled]
        indices = chosen.indices
        if indices is not None:
            centres = () if self.centres.indices is None else self.centres.indices
            indices = np.append(indices[at], centres).astype(int)[shuffled]
        return self.whole.candidates.chosen(indices, points)


def _dealt(count: int, room: np.ndarray) -> np.ndarray:
    """A block for each of `count` things, dealt in turn to those that have `room` left."""
    blocks = np.repeat(np.arange(len(room)), room)
    return blocks[np.argsort(copies_before(blocks), kind="stable")[:count]]
