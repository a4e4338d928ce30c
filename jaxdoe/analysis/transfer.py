"""A prior from older data."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import TypedDict, Unpack, overload

import numpy as np

from jaxdoe.analysis.by_response import ByResponse
from jaxdoe.core.covariance import Kernel, Stationary
from jaxdoe.core.regression import Adaptive
from jaxdoe.data.checks import positive_number, shortened
from jaxdoe.data.table import collected
from jaxdoe.data.types import NamedResponses, Responses, SeveralResponses, TableLike
from jaxdoe.designs.design import refuse_whole_plots
from jaxdoe.designs.summary import Summarised
from jaxdoe.model.formula import MOST_TERMS
from jaxdoe.model.model import ModelLike
from jaxdoe.problem.blocks import Blocking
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
from jaxdoe.problem.prior import CodedPrior, Prior, Source
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.reading import GivenResponse, each_response, for_each, read_observations
from jaxdoe.problem.region import TableRegion
from jaxdoe.problem.remoteness import Bulk, remoteness_of
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.archive import Saveable
from jaxdoe.runtime.chunks import Chunks, scattered
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import Progress, silent
from jaxdoe.surrogate.surface import learn_surface

# The drift that is expected by default, as a variance in units of the noise's, averaged over the
# source. A worth of w expects terms / w.
_DRIFT = 2
_TYPICAL_ROWS, _FEW_ROWS = 4096, 128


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
    root: np.ndarray
    anchors: Candidates
    source: Source | None
    response: str | None
    model: ModelLike
    terms: tuple[str, ...]
    worth: float
    title: str
    summary: dict[str, str]
    _plane: "_Plane | str"
    """Or the reason why the source cannot fit the linear model."""

    @property
    def kernel(self) -> Kernel:
        return self._linear().error.kernel

    @property
    def residual_variance(self) -> float:
        return self._linear().error.noise

    def _linear(self) -> "_Plane":
        if isinstance(self._plane, str):
            raise ValueError(f'{self._plane} So this prior serves only estimator="gp".')
        return self._plane

    def coded(self, candidates: Candidates) -> CodedPrior:
        plane = self._linear()
        return replace(plane.prior, error=plane.error).recoded(self.anchors, candidates)


@dataclass(frozen=True)
class _Plane:
    """The first paper's prior. Its model error takes long to learn, so that waits until asked."""

    prior: CodedPrior
    learn: Callable[[], Discrepancy]

    @cached_property
    def error(self) -> Discrepancy:
        with guarded():
            return self.learn()


class Priors(ByResponse[TransferredPrior], Saveable):
    """A read-only mapping from each response's name to its prior, as `transfer` makes it."""


class _TransferOptions(TypedDict, total=False):
    model: ModelLike
    worth: float | None
    kernel: type[Stationary]
    progress: Progress


@overload
def transfer(
    source: TableLike, y: NamedResponses, **options: Unpack[_TransferOptions]
) -> Priors: ...
@overload
def transfer(
    source: TableLike, y: Responses, **options: Unpack[_TransferOptions]
) -> TransferredPrior: ...
def transfer(
    source: TableLike,
    y: Responses | SeveralResponses,
    *,
    model: ModelLike = None,
    worth: float | None = None,
    kernel: type[Stationary] = LEARNT_FAMILY,
    progress: Progress = silent,
) -> TransferredPrior | Priors:
    """Learn a prior for new experiments from older ones, such as those on a previous catalyst.

    It holds the source's whole surface, for the estimator `"gp"`. For `"linear"` and for `optimal`
    it is N(β̂, σ²·(rows / worth)·(XᵀX)⁻¹), from the least-squares fit to the source, if it has one.

    Args:
        source: A table of the older runs. Later tables are matched to its factors and levels.
        y: Their responses, or the name of the column that holds them. Blank ones are left out.
            Several, as for `fit`, give `Priors`.
        model: As for `optimal`, and linear in its coefficients.
        worth: How many new runs the whole source counts for. By default half the number of
            terms at first, and then whatever the new responses bear out. Giving it makes
            `"linear"` the default estimator.
        kernel: The family of the linear model's error: `RBF`, `Matern32` or `Matern52`.
        progress: Called with the share of the work that is done.

    >>> x = np.linspace(0, 1, 50)
    >>> transfer(x, 1 + 2 * x + 0.01 * np.cos(40 * x)).mean.round(2)
    array([1., 2.])
    """
    worth = None if worth is None else positive_number(worth, "worth")
    if not is_family(kernel):
        raise ValueError(f"kernel must be a class such as jaxdoe.RBF here, not {kernel!r}.")
    refuse_whole_plots(source, "source")
    source = collected(source)[0]
    responses = each_response(y, None, source, "source")
    learn = partial(_transferred, source, model, worth, kernel)
    if responses[0].name is None:
        return learn(responses[0], progress)
    priors = for_each(responses, learn, progress)
    return Priors(f"Priors for {shortened(list(priors))}", priors)


def _transferred(
    source: TableLike,
    model: ModelLike,
    worth: float | None,
    kernel: type[Stationary],
    response: GivenResponse,
    progress: Progress,
) -> TransferredPrior:
    with guarded(progress):
        problem = read_observations(
            source, response.y, model, None, "source", None, worth is None, response.others
        )
        data, seen = problem.candidates, problem.existing.observed()
        if len(seen) < 2:
            raise ValueError(f"source has {len(seen)} responses, and needs at least two.")
        summary = data.summary() | {
            "response": f"mean {seen.y.mean():.4g}, deviation {seen.y.std(ddof=1):.4g}"
        }
        data = data.on(seen.rows) if len(seen) < len(data.table) else data
        posterior, surface = posterior_of(data, None, seen), None
        plane: _Plane | str
        try:
            anchors, plane = _plane(posterior, worth, kernel)
        except ValueError as error:
            if worth is not None:
                raise
            anchors, plane = data.on(seen.rows[scattered(len(seen), _FEW_ROWS)]), str(error)
        if worth is None and np.ptp(seen.y):
            y = posterior.blocking.levelled(seen.y) if posterior.blocking.width else seen.y
            spare = (*data.left_out, *response.others, *filter(None, [seen.response]))
            surface = Source(learn_surface(seen.rows, y, data.factors), data.factors, spare)
            summary["surface"] = "kept whole; the new runs decide what has changed"

    mean, covariance, root, variance, runs = (
        np.empty(0),
        np.empty((0, 0)),
        np.empty((0, 0)),
        np.nan,
        np.nan,
    )
    summary["linear model"] = "cannot be fitted to the source"
    if isinstance(plane, _Plane):
        coded, to_coded = plane.prior, data.model.to_coded
        spread, variance, runs = (
            to_coded @ np.linalg.inv(coded.root),
            coded.variance,
            coded.worth or 0,
        )
        mean, covariance = to_coded @ coded.mean, variance * spread @ spread.T
        root, how = (
            coded.root @ np.linalg.inv(to_coded),
            "at first" if worth is None else "as given",
        )
        summary["linear model"] = (
            f"residual deviation {variance**0.5:.4g}; worth {runs:.3g} runs ({how})"
        )
    return TransferredPrior(
        mean,
        covariance,
        variance,
        root=root,
        anchors=anchors,
        source=surface,
        response=seen.response,
        model=data.model.given,
        terms=data.model.names,
        worth=runs,
        title=f"Prior transferred from {problem.existing.counted()}",
        summary=summary,
        _plane=plane,
    )


def _plane(
    posterior: Posterior, worth: float | None, family: type[Stationary]
) -> tuple[Candidates, _Plane]:
    """A few rows that span the model, and the prior on its coefficients."""
    data, rows, count = posterior.candidates, posterior.runs, len(posterior.mean)
    if posterior.count <= count or len(data.factors.names) >= MOST_TERMS:
        raise ValueError(
            f"source has {len(rows)} responses, and needs more than the linear model has terms to "
            "tell the noise. Choose a smaller model, or write a Prior by hand."
        )
    root = observed_root(data, posterior.folded[:, :-1], "source")
    empty = Problem(data, None, PastRuns.of(rows[:0]), Blocking.none(1), TableRegion(data), False)
    anchors, runs = data.on(rows[spanning_rows(empty)]), count / _DRIFT if worth is None else worth
    adaptive = _adaptive(anchors, root) if worth is None else None
    prior = CodedPrior(
        root * np.sqrt(runs / len(rows)), posterior.mean, posterior.variance, runs, adaptive
    )
    return anchors, _Plane(prior, _model_error(posterior, root, family))


def _adaptive(anchors: Candidates, root: np.ndarray) -> Adaptive:
    terms = anchors.model_matrix(np.asarray(anchors.table.values), "source")
    constant = np.linalg.lstsq(terms, np.ones(len(terms)))[0]
    level = root @ constant
    return Adaptive(
        level / np.linalg.norm(level) if np.allclose(terms @ constant, 1) else 0 * level
    )


def _model_error(
    posterior: Posterior, root: np.ndarray, family: type[Stationary]
) -> Callable[[], Discrepancy]:
    """The way to learn a kernel from the source's residuals, and how they grow in remote rows."""
    candidates, rows, factors = posterior.candidates, posterior.runs, posterior.candidates.factors
    residuals = posterior.blocking.levelled(posterior.residuals)
    typical, some = rows[scattered(len(rows), _TYPICAL_ROWS)], scattered(len(rows), MOST_ROWS)
    guess = default_error(family, factors, typical, posterior.variance, True)
    remoteness = Chunks.over(rows, _TYPICAL_ROWS).map(remoteness_of, Bulk.of(typical, factors))
    guess = replace(guess, growth=guess.growth.observed(remoteness, residuals))
    data = rows[some], candidates.model_matrix(rows[some], "source"), residuals[some]
    known = root / np.sqrt(posterior.variance)
    return partial(learnt_error, guess, (True, True), factors, data, known, Origin.SOURCE)
