"""What a model and a prior settle, and how they make candidates of a table or a space."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from jaxdoe.data.checks import listing
from jaxdoe.data.columns import ColumnSummary, summarise, two_valued
from jaxdoe.data.extension import is_factor_like, with_new_factors, with_new_levels
from jaxdoe.data.factors import Factors, Layout, Mixture
from jaxdoe.data.mixture import require_totals, with_mixtures
from jaxdoe.data.table import Table, as_frame, as_table, column_names, matched_table, matching
from jaxdoe.model.formula import MOST_TERMS
from jaxdoe.model.model import Model, ModelLike, build_model, columns_used, is_formula
from jaxdoe.model.named import NAMED, SCHEFFE, has_squares
from jaxdoe.model.response import read_left_side
from jaxdoe.problem.candidates import Candidates, SpaceCandidates, is_listable
from jaxdoe.problem.prior import CodedPrior, Prior
from jaxdoe.problem.runs import Planned
from jaxdoe.runtime.chunks import Chunks, chunk_rows
from jaxdoe.runtime.limits import require_room_for
from jaxdoe.space import Domain

_SCATTER = 2048


@dataclass(frozen=True)
class Specification:
    """The `model` argument and the prior. If these or a design bring factors, they are `like`.

    `owner` says whose those are, for messages. A process that `is_averaged` needs no linear model,
    and learns factors and levels that the prior's source lacks.
    """

    model: ModelLike
    prior: Prior | None
    like: Factors | None = None
    owner: str = "the prior's source"
    is_averaged: bool = False

    @classmethod
    def of(
        cls, model: ModelLike, prior: Prior | None, runs: object, is_averaged: bool = False
    ) -> Self:
        """A transferred prior brings its model, and so do `runs` that are a design."""
        if prior is not None and not isinstance(prior, Prior):
            raise ValueError(f"prior must be a jaxdoe.Prior, not {type(prior).__name__}.")
        if prior is None or (anchors := prior.anchors) is None:
            model = runs.model if model is None and isinstance(runs, Planned) else model
            return cls(model, prior, is_averaged=is_averaged)
        if is_averaged and prior.source and _has_new_factors(model, anchors):
            return cls(model, prior, anchors.factors, is_averaged=True)
        _require_same_terms(anchors.model.given if model is None else model, anchors)
        return cls(anchors.model.given, prior, anchors.factors, is_averaged=is_averaged)

    def coded_prior(self, candidates: Candidates) -> CodedPrior | None:
        return self.prior.coded(candidates) if self.prior and not self.is_averaged else None

    def extended(self, data: Any, spared: Collection[str | None], is_planned: bool = False) -> Self:
        """With the levels and the factors that a frame has beyond the source's, if they count.

        If it `is_planned` by a design, every column that is not `spared` is certain to be a factor.
        """
        frame, source = as_frame(data), self.prior.source if self.prior else None
        if source is None or not self.is_averaged:
            return self
        like, layout = source.factors, Layout(source.factors.names, source.factors.levels)
        if frame is not None and isinstance(self.model, str):
            layout = with_new_levels(layout, frame)
            others = [
                c for c in frame.iter_columns() if str(c.name) not in {*spared, *layout.names}
            ]
            wanted = columns_used(self.model, [*layout.names, *(str(c.name) for c in others)])
            if wanted is None or is_planned:
                wanted = {str(c.name) for c in others if is_planned or is_factor_like(c)} - set(
                    source.spare
                )
            layout = with_new_factors(layout, frame, wanted)
        low = np.pad(like.low, (0, len(layout.names) - len(like.names)))
        return replace(self, like=Factors(layout.names, layout.levels, low, low, like.mixtures))

    def table(self, data: Any, role: str, spared: Collection[str | None]) -> Table:
        """The factors of `like`, or else the columns that the model reads, less the `spared`."""
        require_room_for(role, getattr(data, "shape", ()))
        if self.like is None:
            names = [name for name in column_names(data, role) if name not in spared]
            declared = bool(self.prior) or self.is_averaged
            return as_table(data, role, columns_used(self.model, names) or names, declared)
        if not len(table := matched_table(data, self.like, role, self.owner)):
            raise ValueError(f"{role} has no rows.")
        return table

    def left_out(self, data: Any, used: Collection[str | None]) -> tuple[str, ...]:
        """A frame's columns that are neither `used` nor the response of the prior's source."""
        frame, known = as_frame(data), {*used, getattr(self.prior, "response", None)}
        return () if frame is None else tuple(k for k in map(str, frame.columns) if k not in known)

    def on_table(self, table: Table, runs: Any = None, role: str = "existing") -> Candidates:
        """The model on a table. Other `runs` may have a third level of a factor."""
        table, chunks, columns = _held(table)
        factors = Factors(table.names, table.levels, columns.low, columns.high)
        if self.like is not None:
            factors = replace(self.like, low=columns.low, high=columns.high)
        elif isinstance(self.model, str | None):
            factors = with_mixtures(factors, chunks, self.model in SCHEFFE)
        built = self._model(factors, self.like, chunks, table.role, runs, role)
        return Candidates(table, chunks, chunks, *built, columns.coded_noise).normalised()

    def on_space(self, domain: Domain, runs: Any, role: str) -> Candidates:
        """The model on a space, which stands as its grid or as a sample."""
        model, fresh = self.model, partial(np.random.default_rng, 0)
        is_own = self.is_averaged and isinstance(model, str)
        factors = (
            domain.factors
            if is_own or not self.like
            else _adopted(domain.factors, self.like, model)
        )
        points = domain.grid(2) if is_listable(domain) else domain.scatter(_SCATTER, fresh())
        if not (
            domain.is_finite
            or (isinstance(model, str | None) and build_model(model, factors).is_polynomial)
        ):
            points = np.concatenate([points[::2], domain.probe(_SCATTER // 2, fresh())])
        table, chunks, columns = _held(
            Table(factors.names, factors.levels, "the space", points, points)
        )
        built = self._model(factors, self.like and factors, chunks, table.role, runs, role)
        return SpaceCandidates(
            table, chunks, chunks, *built, columns.coded_noise, space=domain
        ).normalised()

    def _model(
        self,
        factors: Factors,
        brought: Factors | None,
        chunks: Chunks,
        own: str,
        runs: Any,
        role: str,
    ) -> tuple[Factors, Model]:
        """With the terms that can be estimated. Factors that were `brought` must fit the rows."""
        model, prior = self.model, self.prior
        if brought is None and has_squares(model):
            parts = factors.mixtures[0].components if factors.mixtures else ()
            found = two_valued(factors, chunks, matching(runs, factors, role))
            factors = replace(factors, two_valued=tuple(k for k in found if k not in parts))
        if self.is_averaged and model in (None, "linear") and len(factors.names) >= MOST_TERMS:
            return factors, replace(build_model("1", factors), given="linear", label="constant")
        built = build_model(model, factors)
        if brought is not None and built.is_cheap:
            require_totals(chunks, brought, own)
        if prior is not None and prior.anchors is None and len(prior.mean) != len(built.names):
            # A prior that is written by hand may cover terms which no runs alone could estimate.
            fuller = factors
            for spared in "two_valued", "fixed", "mixtures":
                fuller = replace(fuller, **{spared: ()})  # type: ignore[arg-type]
                if len((other := build_model(model, fuller)).names) == len(prior.mean):
                    return fuller, other
        return factors, built


def _has_new_factors(model: ModelLike, anchors: Candidates) -> bool:
    """Whether a formula for the source's response names columns that the source lacks."""
    if not (isinstance(model, str) and is_formula(model)):
        return False
    left, own = (
        side if side and not side.is_plain else None
        for side in (read_left_side(model), anchors.model.left_side)
    )
    try:
        columns_used(model, anchors.factors.names)
    except ValueError:
        return left == own
    return False


def _require_same_terms(model: ModelLike, anchors: Candidates) -> None:
    """Even the same function may have changed, through a variable that it reads."""
    own, rows = anchors.model, np.asarray(anchors.table.values)
    if isinstance(model, str) and model == own.given:
        return
    other = build_model(model, anchors.factors)
    if other.names == own.names and other.left_side == own.left_side:
        theirs = replace(anchors, model=other).model_matrix(rows, "the source")
        theirs = theirs @ np.linalg.solve(other.to_coded, own.to_coded)
        if np.allclose(anchors.model_matrix(rows, "the source"), theirs, atol=1e-6):
            return
    raise ValueError(
        f"The prior was learnt for the {own.label} model, and this one has other terms. Leave "
        "model out, or give transfer the same one."
    )


def _held(table: Table) -> tuple[Table, Chunks, ColumnSummary]:
    """The table in chunks that are not the user's, and a summary of its columns."""
    hold = Chunks.over if table.is_copy else Chunks.of
    chunks = hold(table.values, chunk_rows(*table.values.shape))
    table = replace(table, values=chunks.values[: len(table)])
    return table, chunks, summarise(table, chunks)


def _adopted(factors: Factors, like: Factors, model: ModelLike) -> Factors:
    """A space's factors, with what a prior's source found of them.

    The space keeps its own order of factors and levels, and a formula need not use them all.
    """
    ours, theirs = (
        {name: sorted(each.levels.get(k, ())) for k, name in enumerate(each.names)}
        for each in (like, factors)
    )
    agree = all(theirs.get(name) == levels for name, levels in ours.items())
    if not isinstance(model, str):
        agree &= like.names == factors.names and like.levels == factors.levels
    if not agree or (model in NAMED and len(theirs) > len(ours)):
        shown = [
            listing(f"{k} ({', '.join(levels)})" if levels else k for k, levels in each.items())
            for each in (ours, theirs)
        ]
        raise ValueError(
            f"The prior was learnt on the factors {shown[0]}, but the space has {shown[1]}. They "
            "must agree, and for a function also in their order."
        )

    def moved(positions: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(factors.names.index(like.names[k]) for k in positions))

    mixtures = tuple(Mixture(moved(parts), total) for parts, total in like.mixtures)
    return replace(
        factors, mixtures=mixtures, fixed=moved(like.fixed), two_valued=moved(like.two_valued)
    )
