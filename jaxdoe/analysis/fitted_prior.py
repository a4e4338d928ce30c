"""What a fit has learnt, as the prior of the next design."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from jaxdoe.analysis.fitted import FittedModel
from jaxdoe.data.checks import listing
from jaxdoe.designs.summary import Summarised
from jaxdoe.problem.blocks import Blocking
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.estimability import spanning_rows
from jaxdoe.problem.model_error import Discrepancy
from jaxdoe.problem.prior import CodedPrior, Prior
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.region import TableRegion
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.rank import square_root


@dataclass(frozen=True, eq=False, repr=False)
class FittedPrior(Summarised, Prior):
    """A fit's `posterior`.

    Attributes:
        terms: The model's terms by name.
        degrees: The degrees of freedom in `noise_variance`, which a later fit adds to.
    """

    _: KW_ONLY
    root: np.ndarray
    anchors: Candidates | None
    response: str | None
    terms: tuple[str, ...]
    degrees: float
    title: str
    summary: dict[str, str]
    _coded: CodedPrior

    def coded(self, candidates: Candidates) -> CodedPrior:
        if self.anchors is None:
            if candidates.model.names != self.terms:
                raise ValueError(
                    f"The prior is about {listing(self.terms)}, but the model has "
                    f"{listing(candidates.model.names)}. Give model=fit.model too."
                )
            return replace(super().coded(candidates), error=self._coded.error)
        return self._coded.recoded(self.anchors, candidates)


def prior_from(fitted: FittedModel, error: Discrepancy | None) -> FittedPrior:
    """A model `error` keeps its kernel, but not its values at the runs."""
    (values, factor), model = fitted.estimates(), fitted.reader.model
    fitted.require_noise()
    noise = fitted.predictor.noise
    variance = noise + (error.variance if error else 0)
    root = square_root(np.linalg.inv(factor)) * np.sqrt(variance / noise)
    spread = model.to_coded @ factor
    return FittedPrior(
        model.to_coded @ values,
        noise * spread @ spread.T,
        variance,
        root=root @ np.linalg.inv(model.to_coded),
        anchors=_anchors(fitted) if model.is_linear else None,
        response=fitted.runs.response,
        terms=model.names,
        degrees=fitted.predictor.degrees,
        title=f"Prior from a fit to {len(fitted.runs):,} runs",
        summary=fitted.reader.summary() | {"noise": f"variance {variance:.4g}"},
        _coded=CodedPrior(root, values, variance, error=error),
    )


def _anchors(fitted: FittedModel) -> Candidates | None:
    """Rows that span the model. Only under a prior that was written by hand may there be none."""
    rows = np.concatenate([fitted.reader.table.values, fitted.runs.rows])
    with guarded():
        pool, nothing = fitted.reader.on(rows), PastRuns.of(rows[:0])
        problem = Problem(pool, None, nothing, Blocking.none(1), TableRegion(pool), False)
        try:
            return pool.on(rows[spanning_rows(problem)])
        except ValueError:
            return None
