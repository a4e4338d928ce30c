"""All that a verb is given, checked and coded."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from jaxdoe.data.checks import shortened
from jaxdoe.data.matching import spent_rows
from jaxdoe.problem.availability import Availability
from jaxdoe.problem.blocks import Blocking, whitened
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.prior import CodedPrior
from jaxdoe.problem.region import Region
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.rank import condensed, eliminated, inverse_root, square_root


@dataclass(frozen=True)
class Problem:
    """To make `n` more runs among the candidates, in the blocks of `blocking`.

    A design has information baseᵀbase + XᵀX, in the coded terms and then the block effects.

    The factors at the positions `hard` keep one setting in each whole plot. For a plot in `held`,
    it is that of the given run. `known`, if given, stands for the base. With `units`, the
    candidates are each kind of unit with every setting, and there are `units[kind]` of a kind.
    """

    candidates: Candidates
    prior: CodedPrior | None
    existing: PastRuns
    blocking: Blocking
    region: Region
    replicates: bool
    hard: tuple[int, ...] = ()
    held: Mapping[int, np.ndarray] = field(default_factory=dict)
    existing_plots: np.ndarray | None = None
    known: np.ndarray | None = None
    units: np.ndarray | None = None

    @property
    def n(self) -> int:
        return len(self.blocking.labels)

    @property
    def has_prior(self) -> bool:
        return self.prior is not None

    @cached_property
    def base(self) -> np.ndarray:
        """A square root of what the prior and the existing runs tell."""
        if self.known is not None:
            return self.known
        blocking, made = self.blocking, self.existing
        role, kind = ("blocks", "block") if blocking.ratio is None else ("whole_plots", "plot")
        if (
            blocking.width or made.block_count > 1
        ) and not self.candidates.model.shifts_with_blocks:
            raise ValueError(
                f"{role} needs one normal response a run and, for a Nonlinear model, one guess. "
                f"Otherwise make the {kind} a categorical factor of the model."
            )
        parts = self.candidates.term_parts(made.rows, "existing")
        if blocking.ratio is not None:
            known = self._known_in_plots(blocking.ratio)
        elif blocking.width or made.block_count < 2:
            labels = blocking.count + made.blocks
            known = condensed(blocking.attach(terms, labels[rows]) for rows, terms in parts)
        else:
            # New runs that have no blocks of their own are taken to be like the average old one.
            old = Blocking.of(made.blocks)
            known = condensed(np.hstack([old.effects[old.labels[at]], x]) for at, x in parts)
            known = eliminated(known, old.width)
        return square_root(known, *([blocking.widened(self.prior.root)] if self.prior else []))

    def _known_in_plots(self, ratio: float) -> np.ndarray:
        """The existing runs, in plots of their own, and the prior of the new plots' effects."""
        made, width = self.existing, self.blocking.width
        old, terms = Blocking.of(made.blocks), self.candidates.model_matrix(made.rows, "existing")
        plots = np.arange(len(made)) if self.existing_plots is None else self.existing_plots
        rows = whitened(np.hstack([old.effects[old.labels], terms]), plots, ratio)
        effects = np.eye(width, terms.shape[1] + width, terms.shape[1])
        return np.vstack([self.blocking.widened(eliminated(rows, old.width)), effects])

    def basis(self, runs: np.ndarray) -> np.ndarray | None:
        """A triangular T with TTᵀ = M⁻¹ for these rows of X, or None if M is singular."""
        return inverse_root(square_root(self.base, runs), self.has_prior)

    def availability(self) -> Availability:
        """How often each row of the candidates' table may be run."""
        count = len(self.candidates.table)
        left = np.ones(count, bool) if self.replicates else self.existing.available(count)
        return Availability(self.candidates.chunks, left, self.n, self.replicates)

    def among(self, candidates: Candidates) -> "Problem":
        """The same, on other candidates with the same model."""
        if candidates is self.candidates:
            return self
        spent = spent_rows(candidates.table, self.existing.rows, None, None)
        return replace(self, candidates=candidates, existing=replace(self.existing, spent=spent))

    def detached(self) -> "Problem":
        """Without the user's own table, for a result to keep."""
        return replace(self, candidates=self.candidates.detached())

    def unblocked(self, n: int) -> "Problem":
        """For `n` runs in no blocks. That only adds information."""
        made = self.existing
        if self.blocking.width and self.blocking.ratio is None:
            made = replace(made, blocks=np.zeros(len(made), int))
        return replace(self, existing=made, blocking=Blocking.none(n), hard=())

    def summary(self) -> dict[str, str]:
        lines = self.candidates.summary() | self.existing.summary(self.candidates.domain is None)
        return lines | self.grouping()

    def grouping(self) -> dict[str, str]:
        """The lines of a summary about blocks and whole plots."""
        lines, ratio = {}, self.blocking.ratio
        sizes = f"of {shortened(list(map(str, np.bincount(self.blocking.labels))))} runs"
        if ratio is not None:
            lines["whole plots"] = f"{sizes}, with a variance ratio of {ratio:g}"
        elif self.blocking.width:
            lines["blocks"] = sizes
        if self.hard:
            lines["hard"] = shortened([self.candidates.factors.names[k] for k in self.hard])
        return lines
