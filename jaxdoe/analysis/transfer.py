"""A prior from older data."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from jaxdoe.core.covariance import Kernel, Stationary
from jaxdoe.core.regression import Adaptive
from jaxdoe.data.checks import positive_number
from jaxdoe.data.types import Responses, TableLike
from jaxdoe.designs.summary import Summarised
from jaxdoe.model.model import ModelLike
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.estimability import observed_root, spanning_rows
from jaxdoe.problem.model_error import (
    LEARNT_FAMILY,
    MOST_ROWS,
    Discrepancy,
    Origin,
    default_error,
    is_family,
    learnt_error,
)
from jaxdoe.problem.posterior import Posterior, posterior_of
from jaxdoe.problem.prior import CodedPrior, Prior
from jaxdoe.problem.reading import read_observations
from jaxdoe.problem.remoteness import Bulk, remoteness_of
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.chunks import Chunks, scattered
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent

# The drift that is expected by default, as a variance in units of the noise's, averaged over the
# source. A worth of w expects terms / w.
_DRIFT = 2
_TYPICAL_ROWS = 4096


@dataclass(frozen=True, eq=False, repr=False)
class TransferredPrior(Summarised, Prior):
    """A `Prior` that `transfer` has learnt.

    Attributes:
        model: The model that it is for, and that other verbs then default to.
        terms: That model's terms by name.
        worth: How many new runs the source counts for, before any responses.
        kernel: The model error, with a length scale for each factor.
        residual_variance: The noise that is left beside that error.
    """

    _: KW_ONLY
    anchors: Candidates
    response: str | None
    model: ModelLike
    terms: tuple[str, ...]
    worth: float
    kernel: Kernel
    residual_variance: float
    title: str
    summary: dict[str, str]
    _coded: CodedPrior

    def __post_init__(self) -> None:
        # The covariance in the user's units is only a view, too ill-conditioned to be checked.
        root = self._coded.root @ np.linalg.inv(self.anchors.model.to_coded)
        object.__setattr__(self, "root", root)
        Summarised.__post_init__(self)

    def coded(self, candidates: Candidates) -> CodedPrior:
        """Both codings span one model, so the anchors give the map between them.

        A way through the user's units would lose the digits that centring keeps.
        """
        if candidates.model is self.anchors.model:
            return self._coded
        own, other = self.anchors.factors, candidates.factors
        rows = np.asarray(self.anchors.table.values)
        moved = np.tile(other.low, (len(rows), 1))
        for k, name in enumerate(own.names):
            to = other.names.index(name)
            moved[:, to] = rows[:, k]
            if k in own.levels:
                positions = np.array([other.levels[to].index(level) for level in own.levels[k]])
                moved[:, to] = positions[rows[:, k].astype(int)]
        theirs = candidates.model_matrix(moved, "the source")
        change = np.linalg.lstsq(self.anchors.model_matrix(rows, "the source"), theirs, rcond=0)[0]
        mean = np.linalg.solve(change, self._coded.mean)
        return replace(self._coded, root=self._coded.root @ change, mean=mean)


def transfer(
    source: TableLike,
    y: Responses,
    *,
    model: ModelLike = None,
    worth: float | None = None,
    kernel: type[Stationary] = LEARNT_FAMILY,
    progress: Progress = silent,
) -> TransferredPrior:
    """Learn a prior for new experiments from older ones, such as those on a previous catalyst.

    The prior is N(β̂, σ²·(rows / worth)·(XᵀX)⁻¹), from the least-squares fit to the source. It also
    carries the model's error, as a kernel that is fitted to the residuals of up to 512 rows.

    Args:
        source: A table of the older runs. Later tables are matched to its factors and levels.
        y: Their responses, or the name of the column that holds them. Blank ones are left out.
        model: As for `optimal`, and linear in its coefficients.
        worth: How many new runs the whole source counts for. By default half the number of
            terms at first, and then whatever the new responses bear out.
        kernel: The family to learn: `RBF`, `Matern32` or `Matern52`.
        progress: Called with the share of the work that is done.

    >>> x = np.linspace(0, 1, 50)
    >>> transfer(x, 1 + 2 * x + 0.01 * np.cos(40 * x)).mean.round(2)
    array([1., 2.])
    """
    worth = None if worth is None else positive_number(worth, "worth")
    if not is_family(kernel):
        raise ValueError(f"kernel must be a class such as jaxdoe.RBF here, not {kernel!r}.")
    with guarded(progress):
        problem = read_observations(source, y, model, None, "source")
        data, seen = problem.candidates, problem.existing.observed()
        posterior, count = posterior_of(data, None, seen), len(data.model.names)
        if posterior.count <= count:
            raise ValueError(
                f"source has {len(seen)} responses, and needs more than the model's {count} "
                "terms to tell the noise. Choose a smaller model, or write a Prior by hand."
            )
        root = observed_root(data, posterior.folded[:, :-1], "source")
        error = _model_error(posterior, root, kernel)
        if len(seen) < len(data.table):
            data = data.on(seen.rows)
        anchors = data.on(
            seen.rows[
                spanning_rows(
                    replace(problem, candidates=data, existing=PastRuns.of(seen.rows[:0]))
                )
            ]
        )

        adaptive = _adaptive(anchors, root) if worth is None else None

    runs = float(count / _DRIFT if worth is None else worth)
    coded = CodedPrior(
        root * np.sqrt(runs / len(seen)),
        posterior.mean,
        posterior.variance,
        runs,
        adaptive,
        error,
    )
    spread = data.model.to_coded @ np.linalg.inv(coded.root)
    how = "until responses say otherwise" if worth is None else "as given"
    lines = {"worth": f"{runs:.3g} runs ({how})", "residuals": f"variance {posterior.variance:.4g}"}
    return TransferredPrior(
        data.model.to_coded @ posterior.mean,
        posterior.variance * spread @ spread.T,
        posterior.variance,
        anchors=anchors,
        response=seen.response,
        model=data.model.given,
        terms=data.model.names,
        worth=runs,
        kernel=error.kernel,
        residual_variance=error.noise,
        title=f"Prior transferred from {problem.existing.counted()}",
        summary=data.summary() | lines | error.summary(),
        _coded=coded,
    )


def _adaptive(anchors: Candidates, root: np.ndarray) -> Adaptive:
    terms = anchors.model_matrix(np.asarray(anchors.table.values), "source")
    constant = np.linalg.lstsq(terms, np.ones(len(terms)))[0]
    level = root @ constant
    return Adaptive(
        level / np.linalg.norm(level) if np.allclose(terms @ constant, 1) else 0 * level
    )


def _model_error(posterior: Posterior, root: np.ndarray, family: type[Stationary]) -> Discrepancy:
    """What the source's residuals show: a kernel, and how they grow in remote rows."""
    candidates, rows = posterior.candidates, posterior.runs
    residuals = posterior.blocking.levelled(posterior.residuals)
    typical, some = rows[scattered(len(rows), _TYPICAL_ROWS)], scattered(len(rows), MOST_ROWS)
    error = learnt_error(
        default_error(family, candidates.factors, typical, posterior.variance, True),
        (True, True),
        candidates.factors,
        (rows[some], candidates.model_matrix(rows[some], "source"), residuals[some]),
        root / np.sqrt(posterior.variance),
        Origin.SOURCE,
    )
    bulk = Bulk.of(typical, candidates.factors)
    remoteness = Chunks.over(rows, _TYPICAL_ROWS).map(remoteness_of, bulk)
    return replace(error, growth=error.growth.observed(remoteness, residuals))
