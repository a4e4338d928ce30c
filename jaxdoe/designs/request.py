"""The arguments that the model-based verbs share, and the result that they all build."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxdoe.data.checks import whole_number
from jaxdoe.data.table import matching
from jaxdoe.designs.design import Design, plot_data_of, runs_of
from jaxdoe.designs.summary import described_factors, described_model, shortened
from jaxdoe.problem.candidates import Candidates, read_candidates
from jaxdoe.problem.criteria import criterion_name
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.region import Region
from jaxdoe.search.weights.bound import Proof

MOST_RUNS = 20_000


@dataclass(frozen=True)
class Request:
    """Checked arguments. `name` is the criterion's letter, or "custom"."""

    candidates: Candidates
    name: str
    prior: Prior | None
    existing: np.ndarray
    region: Region

    @property
    def kind(self) -> str:
        return ("Bayesian " if self.prior is not None else "") + f"{self.name}-optimal"

    def summary(self, value: float, blocks: np.ndarray | None = None) -> dict[str, str]:
        lines = {
            "factors": described_factors(self.candidates.factors),
            "model": described_model(self.candidates.model),
        }
        if len(self.existing):
            lines["existing"] = f"{len(self.existing):,} runs"
        if blocks is not None:
            lines["blocks"] = f"of {shortened(list(map(str, np.bincount(blocks))))} runs"
        return lines | {"device": jax.default_backend(), self.name: f"{value:.6g}"}

    def design(
        self,
        points: np.ndarray,
        indices: np.ndarray | None,
        value: float,
        replicates: bool,
        blocks: np.ndarray | None = None,
        runs: Any = None,
    ) -> Design:
        """The result for these points. For a table, `indices` are their rows; `runs`, a copy."""
        pool = self.candidates
        if pool.space is not None:
            indices, runs, origin = None, pool.space.domain.to_frame(points), "in a space"
        else:
            assert indices is not None
            runs = pool.table.rows(indices) if runs is None else runs
            origin = f"from {len(pool.table):,} candidates"
        proof = Proof(
            pool, self.name, self.prior, self.existing, self.region, replicates, points, value
        )
        return Design(
            indices,
            runs,
            f"{self.kind[0].upper()}{self.kind[1:]} design: {len(points):,} runs {origin}",
            self.summary(value, blocks),
            plot_data_of(pool.table, self.existing, points),
            terms=pool.model.names,
            value=value,
            blocks=blocks,
            proof=None if self.name == "custom" else proof,
        )


def read_request(
    candidates: Any, model: Any, criterion: Any, prior: Prior | None, existing: Any, region: Any
) -> Request:
    name = criterion_name(criterion)
    pool = read_candidates(candidates, model, prior)
    made = matching(runs_of(existing), pool.factors, "existing")
    return Request(pool, name, prior, made, Region(region, pool))


def run_count(n: Any) -> int:
    """The `n` of an exact design."""
    n = whole_number(n, "n")
    if n > MOST_RUNS:
        raise ValueError(f"n is {n:,}, and the most is {MOST_RUNS:,}. Repeat a smaller design.")
    return int(n)
