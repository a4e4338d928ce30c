"""The one way from a verb's arguments to a `Problem`. Each table is read once, here."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jaxdoe.data.checks import listing, whole_number
from jaxdoe.data.columns import summarise, two_valued
from jaxdoe.data.factors import Factors, Mixture
from jaxdoe.data.labels import label_codes
from jaxdoe.data.mixture import require_totals, with_mixtures
from jaxdoe.data.responses import Observed, read_responses, refuse_near_miss
from jaxdoe.data.table import (
    Table,
    as_frame,
    as_table,
    column_names,
    matched_table,
    matching,
    read_once,
)
from jaxdoe.data.types import Labels, Responses, TableLike
from jaxdoe.model.model import Model, ModelLike, build_model, columns_used, is_formula
from jaxdoe.model.named import NAMED, SCHEFFE, has_squares
from jaxdoe.problem.blocks import Blocking, planned_blocks
from jaxdoe.problem.candidates import Candidates, SpaceCandidates, is_listable
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.region import TableRegion, read_region
from jaxdoe.problem.runs import PastRuns, Planned, positions_in
from jaxdoe.runtime.chunks import Chunks, chunk_rows
from jaxdoe.runtime.limits import require_room_for
from jaxdoe.space import Domain, Space

MOST_RUNS = 20_000
_SCATTER = 2048
_SOURCE = "the prior's source"


def run_count(n: int) -> int:
    """The `n` of an exact design."""
    if (n := whole_number(n, "n")) > MOST_RUNS:
        raise ValueError(f"n is {n:,}, and the most is {MOST_RUNS:,}. Repeat a smaller design.")
    return n


def read_problem(
    candidates: TableLike | Space,
    n: int,
    model: ModelLike,
    prior: Prior | None,
    existing: TableLike | None = None,
    *,
    y: Responses | None = None,
    region: TableLike | Space | None = None,
    replicates: bool | None = None,
    blocks: int | Sequence[int] | None = None,
    existing_blocks: Labels | None = None,
    role: str = "existing",
    all_columns: bool = False,
) -> Problem:
    """To choose `n` runs. The `existing` ones came in the argument `role`.

    With `all_columns`, even those that a formula leaves out are factors.
    """
    model, like = _settled(model, prior, existing)
    given, existing = existing, read_once(existing)
    # With no runs yet, a name only keeps that column of the candidates from being a factor.
    is_idle = y is None or (existing is None and isinstance(y, str))
    observed = None if is_idle else read_responses(y, existing, role)
    response = observed.column if observed else y if isinstance(y, str) else None
    if isinstance(candidates, Space):
        pool: Candidates = _of_space(candidates.domain, model, prior, like, existing, role)
    else:
        data = read_once(candidates)
        if response and not observed and not like:
            refuse_near_miss(response, column_names(data, "candidates"))
        table = _table(data, "candidates", None if all_columns else model, prior, like, {response})
        pool = _of_table(table, model, prior, like, existing, role)
        pool = replace(pool, left_out=_left_out(data, table.names, prior, response))
    made = _past_runs(
        pool, pool.read(existing, role), given, existing, observed, existing_blocks, like, role
    )
    if pool.is_listed and len(made):
        made = replace(made, spent=positions_in(pool.table, made.rows, given, existing))
    return Problem(
        pool,
        prior.coded(pool) if prior else None,
        made,
        planned_blocks(blocks, n, made.block_count),
        read_region(region, pool.detached()),
        pool.allows_replicates if replicates is None else bool(replicates),
    )


def read_observations(
    runs: TableLike,
    y: Responses,
    model: ModelLike,
    prior: Prior | None,
    role: str,
    blocks: Labels | None = None,
) -> tuple[Problem, Any]:
    """To learn from runs, which are the problem's existing ones; and their table without `y`."""
    if isinstance(runs, Space):
        raise ValueError(f"{role} must be a table, not a Space.")
    model, like = _settled(model, prior, runs)
    data = read_once(runs)
    observed = read_responses(y, data, role)
    spared = {observed.column, blocks if isinstance(blocks, str) else None}
    if prior and prior.anchors:
        pool = prior.anchors
        rows = pool.read(data, role, _SOURCE)
        pool = replace(pool, table=replace(pool.table, source=data))
    else:
        names, planned = column_names(data, role), None
        if isinstance(runs, Planned) and not (is_formula(model) and model != runs.model):
            # What has been added to a design's table since is none of its factors.
            spared |= set(names) - set(runs.layout.names)
            is_own = model is runs.model or model == runs.model or not isinstance(model, str | None)
            planned = runs.layout if is_own and isinstance(runs.layout, Factors) else None
        table = _table(data, role, model, prior, planned, spared)
        pool = _of_table(table, model, prior, planned, None, role)
        rows = np.asarray(pool.table.values, float)
    shown = (observed.column, blocks if isinstance(blocks, str) else None)
    pool = replace(pool, left_out=_left_out(data, pool.factors.names, prior, *shown))
    made = _past_runs(pool, rows, runs, data, observed, blocks, like, role)
    frame = as_frame(data)
    if frame is not None:
        frame = frame.drop([label for label in frame.columns if str(label) in observed.columns])
    problem = Problem(
        pool, prior.coded(pool) if prior else None, made, Blocking.none(1), TableRegion(pool), False
    )
    return problem, np.array(data) if frame is None else frame


def read_table_of(
    candidates: TableLike, existing: TableLike | None, groups: Labels | None
) -> tuple[Table, PastRuns, np.ndarray | None]:
    """For a design with no model: the table, the existing runs, and each row's group."""
    data, made = read_once(candidates), read_once(existing)
    table = _table(
        data, "candidates", None, None, None, {groups} if isinstance(groups, str) else ()
    )
    require_room_for("candidates", table.values.shape, sum(map(len, table.levels.values())))
    rows = matching(made, table, "existing")
    past = replace(PastRuns.of(rows), spent=positions_in(table, rows, existing, made))
    return table, past, label_codes(data, groups, len(table), "groups", "candidates")


def _settled(model: ModelLike, prior: Prior | None, runs: Any) -> tuple[ModelLike, Factors | None]:
    """The model, which a prior or a design may bring; and the factors that a prior brings."""
    if prior is not None and not isinstance(prior, Prior):
        raise ValueError(f"prior must be a jaxdoe.Prior, not {type(prior).__name__}.")
    if prior is None or (anchors := prior.anchors) is None:
        return runs.model if model is None and isinstance(runs, Planned) else model, None
    own, rows = anchors.model, np.asarray(anchors.table.values)
    model = own.given if model is None else model
    # Even the same function may have changed, through a variable that it reads.
    if not isinstance(model, str) or model != own.given:
        other = replace(anchors, model=build_model(model, anchors.factors))
        ours, theirs = (c.model_matrix(rows, _SOURCE) for c in (anchors, other))
        if (other.model.names, other.model.left_side) != (
            own.names,
            own.left_side,
        ) or not np.allclose(ours, theirs @ np.linalg.solve(other.model.to_coded, own.to_coded)):
            raise ValueError(
                f"The prior was learnt for the {own.label} model, and this one has other terms. "
                "Leave model out, or give transfer the same one."
            )
    return own.given, anchors.factors


def _table(
    data: Any,
    role: str,
    model: ModelLike,
    prior: Prior | None,
    like: Factors | None,
    spared: Collection[str | None],
) -> Table:
    """The factors of `like`, or else the columns that the model reads and that are not `spared`."""
    require_room_for(role, getattr(data, "shape", ()))
    if like is not None:
        table = matched_table(
            data, like, role, _SOURCE if prior and prior.anchors else "the design"
        )
        if not len(table):
            raise ValueError(f"{role} has no rows.")
        return table
    names = [name for name in column_names(data, role) if name not in spared]
    return as_table(data, role, columns_used(model, names) or names, prior is not None)


def _left_out(
    data: Any, factors: tuple[str, ...], prior: Prior | None, *used: str | None
) -> tuple[str, ...]:
    frame, known = as_frame(data), {*factors, *used, getattr(prior, "response", None)}
    return () if frame is None else tuple(n for n in map(str, frame.columns) if n not in known)


def _of_table(
    table: Table, model: ModelLike, prior: Prior | None, like: Factors | None, runs: Any, role: str
) -> Candidates:
    table, chunks, low, high, noise = _held(table)
    if like is None:
        factors = Factors(table.names, table.levels, low, high)
        if isinstance(model, str | None):
            factors = with_mixtures(factors, chunks, model in SCHEFFE)
        factors = _with_two_valued(factors, chunks, model, runs, role)
    else:
        factors = replace(like, low=low, high=high)
        if isinstance(model, str | None):
            require_totals(chunks, like, table.role)
    built = _model_for(model, factors, prior)
    return Candidates(table, chunks, chunks, *built, noise).normalised()


def _of_space(
    domain: Domain,
    model: ModelLike,
    prior: Prior | None,
    like: Factors | None,
    runs: Any,
    role: str,
) -> Candidates:
    factors = domain.factors if like is None else _adopted(domain.factors, like, model)
    points = (
        domain.grid(2)
        if is_listable(domain)
        else domain.scatter(_SCATTER, np.random.default_rng(0))
    )
    is_polynomial = isinstance(model, str | None) and build_model(model, factors).is_polynomial
    if not domain.is_finite and not is_polynomial:
        points = np.concatenate(
            [points[::2], domain.probe(_SCATTER // 2, np.random.default_rng(0))]
        )
    table, chunks, _, _, noise = _held(
        Table(factors.names, factors.levels, "the space", points, points)
    )
    if like is None:
        factors = _with_two_valued(factors, chunks, model, runs, role)
    elif isinstance(model, str):
        require_totals(chunks, factors, table.role)
    built = _model_for(model, factors, prior)
    return SpaceCandidates(table, chunks, chunks, *built, noise, space=domain).normalised()


def _held(table: Table) -> tuple[Table, Chunks, np.ndarray, np.ndarray, float]:
    """The table in chunks that are not the user's, its columns' ends, and its rounding."""
    hold = Chunks.over if table.is_copy else Chunks.of
    chunks = hold(table.values, chunk_rows(*table.values.shape))
    table = replace(table, values=chunks.values[: len(table)])
    columns = summarise(table, chunks)
    noise = columns.noise(2 / np.where(columns.varies, columns.high - columns.low, 1))
    return table, chunks, columns.low, columns.high, noise


def _with_two_valued(
    factors: Factors, chunks: Chunks, model: ModelLike, runs: Any, role: str
) -> Factors:
    if not has_squares(model):
        return factors
    first = factors.mixtures[0].components if factors.mixtures else ()
    found = two_valued(factors, chunks, matching(runs, factors, role))
    return replace(factors, two_valued=tuple(k for k in found if k not in first))


def _model_for(model: ModelLike, factors: Factors, prior: Prior | None) -> tuple[Factors, Model]:
    """A prior that is written by hand may cover terms which no runs alone could estimate."""
    built = build_model(model, factors)
    if prior is not None and prior.anchors is None and len(prior.mean) != len(built.names):
        squared = replace(factors, two_valued=())
        for fuller in squared, replace(squared, fixed=()), replace(squared, mixtures=(), fixed=()):
            if len((other := build_model(model, fuller)).names) == len(prior.mean):
                return fuller, other
    return factors, built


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


def _past_runs(
    pool: Candidates,
    rows: np.ndarray,
    given: Any,
    data: Any,
    observed: Observed | None,
    blocks: Labels | None,
    like: Factors | None,
    role: str,
) -> PastRuns:
    """`rows` with their responses and blocks. They were `given`, and read once into `data`."""
    made = PastRuns.of(rows)
    if blocks is None and isinstance(given, Planned) and given.blocks is not None:
        blocks, same = given.blocks, rows.shape == given.points.shape
        if (
            same
            and (rows != given.points).any()
            and (np.sort(rows, 0) == np.sort(given.points, 0)).all()
        ):
            raise ValueError(
                "The design's runs have been sorted, so its blocks no longer fit them."
            )
    if (codes := label_codes(data, blocks, len(rows), "blocks", role)) is not None:
        made = replace(made, blocks=codes)
    if observed is None:
        return made
    y, name, left = observed.values, observed.name, pool.model.left_side
    if like is not None and observed.column in like.names:
        raise ValueError(f"y names {name!r}, which is a factor of {_SOURCE}.")
    if like is None and as_frame(data) is not None:
        observed.require_no_factor(pool.factors.names, not is_formula(pool.model.given))
        known = observed.columns or ([name] if name else [])
        is_other = left and left.name not in known and left.name in column_names(data, role)
        if left and (is_other or (known and left.name not in known)):
            raise ValueError(
                f"The formula's left side names {left.name!r}, but y is "
                f"{listing(known) or 'not that column'}. Name the response there, or leave it out."
            )
    return replace(
        made,
        y=y if left is None else left.applied(y),
        response=name or (left and left.name) or None,
    )
