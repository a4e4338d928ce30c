"""A prior from older data."""

from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np

from jaxdoe.core.covariance import Stationary
from jaxdoe.data.checks import positive_number
from jaxdoe.designs.summary import Summarised, described_factors, described_model
from jaxdoe.model.model import ModelArgument
from jaxdoe.problem.candidates import read_candidates
from jaxdoe.problem.discrepancy import is_family
from jaxdoe.problem.estimability import observed_root, spanning_subset
from jaxdoe.problem.learning import LEARNT_FAMILY, default_error, learnt_error
from jaxdoe.problem.posterior import posterior_of
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.remoteness import Bulk, remoteness_of
from jaxdoe.problem.responses import read_responses, response_name
from jaxdoe.problem.source import Source
from jaxdoe.runtime.chunks import Chunks, scattered

# The drift that is expected by default, as a variance in units of the noise's, averaged over the
# source. A worth of w expects terms / w.
_DRIFT = 2
_TYPICAL_ROWS = 4096


@dataclass(frozen=True, eq=False, repr=False)
class Transferred(Summarised, Prior):
    """A `Prior` that `transfer` has learnt.

    Attributes:
        model: The model that it is for, and that other verbs then default to.
        terms: That model's terms by name.
        worth: How many new runs the source counts for, before any responses.
        kernel: The model error, with a length scale for each factor.
        residual_variance: The noise that is left beside that error.
    """

    source: Source = field(kw_only=True)
    title: str = field(kw_only=True)
    summary: dict[str, str] = field(kw_only=True)

    def __post_init__(self) -> None:
        # The covariance in the user's units is only a view, too ill-conditioned to be checked.
        source = self.source
        coded = np.sqrt(source.worth) * source.root
        object.__setattr__(self, "root", coded @ np.linalg.inv(source.anchors.model.to_coded))
        Summarised.__post_init__(self)

    @property
    def model(self) -> ModelArgument:
        return self.source.model

    @property
    def terms(self) -> tuple[str, ...]:
        return self.source.anchors.model.names

    @property
    def worth(self) -> float:
        return self.source.worth

    @property
    def kernel(self) -> Any:
        return self.source.error.kernel

    @property
    def residual_variance(self) -> float:
        return self.source.error.noise


def transfer(
    source: Any,
    y: Any,
    *,
    model: ModelArgument = "linear",
    worth: float | None = None,
    kernel: type[Stationary] = LEARNT_FAMILY,
) -> Transferred:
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

    >>> x = np.linspace(0, 1, 50)
    >>> transfer(x, 1 + 2 * x + 0.01 * np.cos(40 * x)).mean.round(2)
    array([1., 2.])
    """
    worth = None if worth is None else positive_number(worth, "worth")
    if not is_family(kernel):
        raise ValueError(f"kernel must be a class such as jaxdoe.RBF here, not {kernel!r}.")
    model = "linear" if model is None else model
    with jax.enable_x64(True):
        data = read_candidates(source, model, None, "source", response_name(y, source, model, None))
        rows = np.asarray(data.table.values)
        posterior = posterior_of(data, None, rows, read_responses(y, source, len(rows), "source"))
        seen, count = posterior.seen, len(posterior.mean)
        if seen.sum() <= count:
            raise ValueError(
                f"source has {seen.sum()} responses, and needs more than the model's {count} "
                "terms to tell the noise. Choose a smaller model, or write a Prior by hand."
            )
        rows, terms, residuals = rows[seen], posterior.terms[seen], posterior.residuals[seen]
        root = observed_root(data, posterior.folded[:, :-1], "source")
        typical = rows[scattered(len(rows), _TYPICAL_ROWS)]
        error = learnt_error(
            default_error(kernel, data.factors, typical, posterior.variance, True),
            (True, True),
            data.factors,
            (rows, terms, residuals),
            root / np.sqrt(posterior.variance),
            "learnt from the source",
        )
        remoteness = Chunks.of(rows, _TYPICAL_ROWS).map(
            remoteness_of, Bulk.of(typical, data.factors)
        )
        error = replace(error, growth=error.growth.observed(remoteness, residuals))
        anchors = data.on(rows[spanning_subset(terms, root)])
    learnt = Source(
        model,
        anchors,
        posterior.mean,
        root / np.sqrt(len(rows)),
        float(count / _DRIFT if worth is None else worth),
        worth is not None,
        error,
    )
    spread = data.model.to_coded @ np.linalg.inv(learnt.root)
    how = "as given" if learnt.is_fixed else "until responses say otherwise"
    blank = f", leaving out {np.sum(~seen):,} with no response" * (not seen.all())
    return Transferred(
        data.model.to_coded @ posterior.mean,
        posterior.variance / learnt.worth * spread @ spread.T,
        posterior.variance,
        source=learnt,
        title=f"Prior transferred from {len(rows):,} runs{blank}",
        summary={
            "factors": described_factors(data.factors),
            "model": described_model(data.model),
            "worth": f"{learnt.worth:.3g} runs ({how})",
            "residuals": f"variance {posterior.variance:.4g}, split into",
        }
        | error.summary(),
    )
