"""The one way from a verb's arguments to a `Problem`. Each table is read once, here."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from jaxdoe.data.checks import listing, whole_number
from jaxdoe.data.factors import Factors
from jaxdoe.data.labels import label_codes
from jaxdoe.data.responses import (
    Observed,
    naming,
    read_responses,
    read_several,
    refuse_near_miss,
    require_names,
)
from jaxdoe.data.table import (
    Table,
    as_frame,
    column_names,
    matching,
    read_once,
)
from jaxdoe.data.types import Labels, Responses, SeveralResponses, TableLike
from jaxdoe.model.model import ModelLike, is_formula
from jaxdoe.problem.blocks import Blocking, planned_blocks
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.prior import Prior
from jaxdoe.problem.problem import Problem
from jaxdoe.problem.region import TableRegion, read_region
from jaxdoe.problem.runs import PastRuns, Planned, positions_in
from jaxdoe.problem.specification import Specification
from jaxdoe.runtime.limits import require_room_for
from jaxdoe.runtime.progress import Progress, portion
from jaxdoe.space import Space

MOST_RUNS = 20_000

_Result = TypeVar("_Result")


class GivenResponse(NamedTuple):
    """What a verb was given for one response. It has a `name` only as one of several.

    `others` are the columns that hold responses beside `y`, and so are no factors.
    """

    y: Responses | Observed | None
    prior: Prior | None
    name: str | None = None
    others: tuple[str, ...] = ()


def each_response(
    y: Responses | SeveralResponses | None,
    prior: Prior | Mapping[str, Prior] | None,
    runs: TableLike | None,
    role: str,
) -> list[GivenResponse]:
    """Pair the responses to `runs`, which are no lazy frame, with their priors."""
    several = None if isinstance(runs, Space) else read_several(y, read_once(runs), role)
    if several is None:
        if not isinstance(prior, Mapping):
            return [GivenResponse(cast(Responses | None, y), prior)]
        if y is not None or not prior:
            raise ValueError(
                f"prior is for the responses {listing(prior) or '(none)'}, but y is not. Give y "
                "as a list of those names or a dict, or pick one prior by its name."
            )
    elif isinstance(prior, Mapping):
        require_names(prior, "prior", several)
    elif prior is not None:
        raise ValueError(
            f"y has the responses {listing(several)}, so prior must be a dict with one for each, "
            "such as transfer makes of them."
        )
    priors, given = prior if isinstance(prior, Mapping) else {}, several or {}
    for name, own in priors.items():
        if not isinstance(own, Prior):
            raise ValueError(f"prior[{name!r}] must be a jaxdoe.Prior, not {type(own).__name__}.")
    if not given:
        return [GivenResponse(None, own, name, tuple(priors)) for name, own in priors.items()]
    homes = {k: [k, *(own.copies if isinstance(own, Observed) else ())] for k, own in given.items()}
    columns = dict.fromkeys(column for own in homes.values() for column in own)
    return [
        GivenResponse(
            given[name], priors.get(name), name, tuple(k for k in columns if k not in own)
        )
        for name, own in homes.items()
    ]


def for_each(
    responses: Sequence[GivenResponse],
    work: Callable[[GivenResponse, Progress], _Result],
    progress: Progress,
) -> dict[str, _Result]:
    """The result of `work` for each of several responses, by name."""
    results, step = {}, 1 / len(responses)
    for k, each in enumerate(responses):
        with naming(each.name):
            results[str(each.name)] = work(each, portion(progress, k * step, (k + 1) * step))
    return results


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
    y: Responses | Observed | None = None,
    region: TableLike | Space | None = None,
    replicates: bool | None = None,
    blocks: int | Sequence[int] | None = None,
    existing_blocks: Labels | None = None,
    role: str = "existing",
    all_columns: bool = False,
    is_averaged: bool = False,
    others: Collection[str] = (),
    beside: Problem | None = None,
) -> Problem:
    """To choose `n` runs. The `existing` ones came in the argument `role`.

    With `all_columns`, even those that a formula leaves out are factors. For `is_averaged`, see
    `Specification`. If the columns `others` are responses too, this one may be read `beside` the
    problem of one of them, and then shares its table.
    """
    if isinstance(prior, Mapping):
        raise ValueError(
            f"prior is for several responses ({listing(prior)}), and this takes that of one. Pick "
            "one by its name, or choose runs for them all with robust."
        )
    wanted, frame = Specification.of(model, prior, existing, is_averaged), read_once(existing)
    # With no runs yet, a name only keeps that column of the candidates from being a factor.
    is_idle = y is None or (existing is None and isinstance(y, str))
    observed = None if is_idle else read_responses(y, frame, role)
    response = observed.column if observed else y if isinstance(y, str) else None
    if isinstance(candidates, Space):
        pool = wanted.on_space(candidates.domain, frame, role)
    else:
        data = read_once(candidates)
        if response and not observed and not wanted.like:
            names = column_names(data, "candidates")
            refuse_near_miss(response, tuple(k for k in names if k not in others))
        # A column that the existing runs lack cannot be a factor of them.
        unmatched = (
            set()
            if as_frame(frame) is None
            else set(column_names(data, "candidates")) - set(column_names(frame, role))
        )
        wanted = wanted.extended(
            data, {response, *others, *unmatched, *(observed.columns if observed else ())}
        )
        columns = replace(wanted, model=None) if all_columns else wanted
        if beside is None:
            table = columns.table(data, "candidates", {response, *others})
        else:
            _require_same_factors(wanted.like, table := beside.candidates.table)
        pool = wanted.on_table(table, frame, role)
        used = {*pool.factors.names, response, *others}
        pool = replace(pool, left_out=wanted.left_out(data, used))
    _require_no_response(others, wanted)
    made = PastRuns.of(pool.read(frame, role))
    made = _with_blocks(made, existing_blocks, existing, frame, role)
    if observed:
        made = _with_responses(made, observed, frame, pool, wanted)
    if pool.is_listed and len(made):
        made = replace(made, spent=positions_in(pool.table, made.rows, existing, frame))
    return Problem(
        pool,
        wanted.coded_prior(pool),
        made,
        planned_blocks(blocks, n, made.block_count),
        read_region(region, pool.detached()),
        pool.allows_replicates if replicates is None else bool(replicates),
    )


def read_observations(
    runs: TableLike,
    y: Responses | Observed | None,
    model: ModelLike,
    prior: Prior | None,
    role: str,
    blocks: Labels | None = None,
    is_averaged: bool = False,
    others: Collection[str] = (),
) -> Problem:
    """To learn from runs, which are the problem's candidates and its existing runs at once."""
    if isinstance(runs, Space):
        raise ValueError(f"{role} must be a table, not a Space.")
    wanted, data = Specification.of(model, prior, runs, is_averaged), read_once(runs)
    require_room_for(role, getattr(data, "shape", ()))
    observed = read_responses(y, data, role)
    _require_no_response(others, wanted)
    used = {observed.column, *others, blocks if isinstance(blocks, str) else None}
    if is_averaged and prior and prior.source:
        planned = runs.layout if isinstance(runs, Planned) else None
        added = set(column_names(data, role)) - set(planned.names) if planned else set()
        wanted = wanted.extended(data, {*used, *added, *observed.columns}, planned is not None)
        if planned and (like := wanted.like):
            # A design knows the levels of candidates that it did not choose.
            known = {planned.names[k]: own for k, own in planned.levels.items()}
            levels = {
                k: tuple(dict.fromkeys(own + known.get(like.names[k], ())))
                for k, own in like.levels.items()
            }
            wanted = replace(wanted, like=replace(like, levels=levels))
        pool = wanted.on_table(wanted.table(data, role, used))
        rows = np.asarray(pool.table.values, float)
    elif prior and prior.anchors:
        pool = replace(prior.anchors, table=replace(prior.anchors.table, source=data))
        rows = pool.read(data, role, wanted.owner)
    else:
        reading, added = wanted, set()
        if isinstance(runs, Planned) and (
            wanted.model == runs.model or not is_formula(wanted.model)
        ):
            # What has been added to a design's table since is none of its factors.
            added = set(column_names(data, role)) - set(runs.layout.names)
            # Another named model may need other terms, so it reads the factors afresh.
            fits = wanted.model == runs.model or callable(wanted.model)
            if fits and isinstance(runs.layout, Factors) and not used & set(runs.layout.names):
                reading = replace(wanted, like=runs.layout, owner="the design")
        pool = reading.on_table(reading.table(data, role, used | added))
        rows = np.asarray(pool.table.values, float)
    pool = replace(pool, left_out=wanted.left_out(data, {*pool.factors.names, *used}))
    made = _with_blocks(PastRuns.of(rows), blocks, runs, data, role)
    made = _with_responses(made, observed, data, pool, wanted)
    return Problem(pool, wanted.coded_prior(pool), made, Blocking.none(1), TableRegion(pool), False)


def read_table_of(
    candidates: TableLike, existing: TableLike | None, groups: Labels | None
) -> tuple[Table, PastRuns, np.ndarray | None]:
    """For a design with no model: the table, the existing runs, and each row's group."""
    data, frame = read_once(candidates), read_once(existing)
    spared = {groups} if isinstance(groups, str) else ()
    table = Specification(None, None).table(data, "candidates", spared)
    require_room_for("candidates", table.values.shape, sum(map(len, table.levels.values())))
    rows = matching(frame, table, "existing")
    made = replace(PastRuns.of(rows), spent=positions_in(table, rows, existing, frame))
    return table, made, label_codes(data, groups, len(table), "groups", "candidates")


def _require_no_response(others: Collection[str], wanted: Specification) -> None:
    if both := [name for name in others if wanted.like and name in wanted.like.names]:
        raise ValueError(
            f"{both[0]!r} is a response, but also a factor of {wanted.owner}. Learn the priors "
            "together, by giving transfer all the responses."
        )


def _require_same_factors(like: Factors | None, table: Table) -> None:
    if like is not None and (like.names, like.levels) != (table.names, table.levels):
        raise ValueError(
            f"The prior has the factors {listing(like.names)}, and another response has "
            f"{listing(table.names)}. One design needs the same factors and levels, in one order."
        )


def _with_blocks(
    made: PastRuns, blocks: Labels | None, given: object, data: Any, role: str
) -> PastRuns:
    """`blocks`, or else those of the runs as they were `given`, before being read into `data`."""
    if blocks is None and isinstance(given, Planned) and given.blocks is not None:
        blocks, now, then = given.blocks, made.rows, given.points
        if not np.array_equal(now, then) and np.array_equal(np.sort(now, 0), np.sort(then, 0)):
            raise ValueError(
                "The design's runs have been sorted, so its blocks no longer fit them."
            )
    codes = label_codes(data, blocks, len(made), "blocks", role)
    return made if codes is None else replace(made, blocks=codes)


def _with_responses(
    made: PastRuns, observed: Observed, data: Any, pool: Candidates, wanted: Specification
) -> PastRuns:
    """On the model's scale, once it is certain that they are what the model is for."""
    left, frame = pool.model.left_side, as_frame(data)
    if wanted.like is not None and observed.column in wanted.like.names:
        raise ValueError(f"y names {observed.name!r}, which is a factor of {wanted.owner}.")
    if wanted.like is None and frame is not None:
        observed.require_no_factor(pool.factors.names, not is_formula(wanted.model))
        if left is not None:
            observed.require_name(left.name, tuple(map(str, frame.columns)))
    return replace(
        made,
        y=observed.values if left is None else left.applied(observed.values),
        response=observed.name or (left.name if left else None),
        response_columns=observed.columns,
    )
