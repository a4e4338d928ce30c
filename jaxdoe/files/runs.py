"""What a table of measured runs says about its design: the factors, the model and the groups."""

import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxdoe.data.checks import listing
from jaxdoe.files.earlier import ADDED
from jaxdoe.files.factors import could_be_factor, has_plain_levels, named_by
from jaxdoe.files.notes import note
from jaxdoe.files.options import Columns
from jaxdoe.files.plan import Plan
from jaxdoe.files.sheet import Sheet
from jaxdoe.files.values import Levels, keys, levels


def planned(main: Sheet, sheets: Sequence[Sheet], columns: Columns, model: str | None) -> Columns:
    """The `columns` of `main`, with the factors that `sheets` record unless others are named."""
    plans = [(sheet, sheet.plan) for sheet in sheets if sheet.plan]
    if not plans:
        return columns
    sheet, plan = plans[0]
    if columns.factors or named_by(model, main.names) is not None:
        wanted = set(map(main.find, columns.factors)) or main.names
        kept = tuple(name for name in plan.categorical if name in wanted)
        return replace(columns, categorical=columns.categorical + kept)
    for other, theirs in plans:
        if set(theirs.factors) != set(plan.factors):
            raise ValueError(
                f"{sheet.source} and {other.source} were designed for different factors. Name "
                "those to use with --factors."
            )
    if lost := [name for name in plan.factors if name not in main]:
        raise ValueError(
            f"{main.source} has no column {lost[0]!r}, which was a factor of the design. Name the "
            "factors with --factors."
        )
    return Columns(
        ignore=columns.ignore,
        factors=plan.factors,
        categorical=columns.categorical + plan.categorical,
    )


def planned_model(sheets: Sequence[Sheet]) -> str | None:
    """The model that the sheets were designed for, if they record one."""
    models = {sheet.plan.model: sheet for sheet in sheets if sheet.plan and sheet.plan.model}
    if len(models) > 1:
        listed = " and ".join(f"{sheet.source} for {model!r}" for model, sheet in models.items())
        raise ValueError(f"The runs were designed for different models: {listed}. Give --model.")
    for model, sheet in models.items():
        note(f"{sheet.source} was designed for the model {model!r}. --model names another.")
    return next(iter(models), None)


def planned_ratio(sheets: Sequence[Sheet]) -> float | None:
    """The variance ratio that the sheets' whole plots were designed for, if they record one."""
    ratios = {s.plan.variance_ratio for s in sheets if s.plan and s.plan.variance_ratio}
    if len(ratios) > 1:
        raise ValueError("The runs were designed for different ratios. Give --variance-ratio.")
    return float(ratios.pop()) if ratios else None


def plan_for(sheet: Sheet, factors: Levels, model: str | None, ratio: float | None) -> Plan:
    """What to record in `sheet`, which has the runs chosen for these factors."""
    levelled = (name for name, known in factors.items() if known is not None)
    categorical = tuple(name for name in levelled if not has_plain_levels(sheet, name))
    return Plan(tuple(factors), categorical, model, None if ratio in (None, 1) else str(ratio))


def is_evident(plan: Plan, sheet: Sheet, responses: Sequence[str]) -> bool:
    """Whether a fit of `sheet`, to any of the responses, would find the plan with no record."""
    response = next((sheet.find(name) for name in responses if name in sheet), "")
    others = (name for name in sheet.names if name not in (*plan.factors, response))
    return not (
        plan.categorical
        or plan.variance_ratio
        or len(responses) > 1
        or set(ADDED) & set(plan.factors)
        or _late_columns(sheet, plan.factors, response)
        or any(could_be_factor(sheet, name) for name in others)
    )


def refuse_late_columns(
    sheet: Sheet, factors: Sequence[str], responses: Sequence[str], insisted: Collection[str]
) -> None:
    """Ask about columns that may be factors, or may have been typed in with the response."""
    own = [sheet.find(name) for name in responses if name in sheet]
    late = _late_columns(sheet, factors, min(own, key=sheet.names.index, default=""))
    if late := [name for name in late if name not in map(sheet.find, insisted)]:
        options = " ".join(f"--ignore {shlex.quote(name)}" for name in late)
        raise ValueError(
            f"{sheet.source} has {listing(late)} after the response, where other responses and "
            f"notes are typed in. Add {options}, or name all the factors with --factors."
        )


def _late_columns(sheet: Sheet, factors: Sequence[str], response: str) -> list[str]:
    """The factors after a response that itself follows a factor."""
    later = sheet.names[sheet.names.index(response) + 1 :] if response else ()
    late = [name for name in factors if name in later]
    return late if len(late) < len(factors) else []


def without_copies(sheets: Sequence[Sheet], responses: Sequence[str]) -> list[Sheet]:
    """The sheets, except one that is given twice or whose measured runs are all in another."""
    kept = list({Path(sheet.source).resolve(): sheet for sheet in sheets}.values())
    shared = [name for name in responses if all(name in sheet for sheet in kept)]
    for sheet in list(kept):
        pairs = ((other, name) for other in kept if other is not sheet for name in shared)
        if whole := next((one for one, name in pairs if _is_within(sheet, one, name)), None):
            note(f"{sheet.source}: all its runs are in {whole.source} too, and count once.")
            kept = [one for one in kept if one is not sheet]
    return kept


def _is_within(part: Sheet, whole: Sheet, response: str) -> bool:
    ours, theirs = part.numbers(response), whole.numbers(response)
    measured = ours[~np.isnan(ours)]
    # Real replicates may well repeat one or two values, such as those of pass and fail.
    if len(np.unique(measured)) < 3 or not np.isin(measured, theirs).all():
        return False
    names = [name for name in part.names if name in whole and part.names.count(name) == 1]

    def lines(sheet: Sheet) -> Counter[tuple[str | float, ...]]:
        columns = (keys(sheet, sheet.column(name).to_pylist()) for name in names)
        return Counter(zip(*columns, strict=True))

    return lines(part) <= lines(whole)


def group_labels(
    sheets: Sequence[Sheet], names: Sequence[str | None], lone_runs: bool = False
) -> np.ndarray:
    """Each run's block or whole plot, from each sheet's column of that name.

    Two sheets share no group. One with no such column is one group, or else has `lone_runs`.
    """
    parts: list[str] = []
    for k, (sheet, name) in enumerate(zip(sheets, names, strict=True), 1):
        unnamed = [str(1 + run * lone_runs) for run in range(len(sheet))]
        own = unnamed if name is None else levels(sheet, name).to_pylist()
        parts += [f"{label} in file {k}" for label in own] if len(sheets) > 1 else own
    return np.array(parts)
