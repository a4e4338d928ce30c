"""The arguments of `Space`, checked and turned into a feasible set."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from jaxdoe.data.checks import listing, suggestion, whole_number
from jaxdoe.data.levels import MOST_LEVELS
from jaxdoe.space.axis import Axis
from jaxdoe.space.constraints import read_constraint
from jaxdoe.space.feasible import AnyRule, AtMost, FeasibleSet, Forbidden, Linear

_LARGEST = 1e150
"""Its square is still a float64."""


def read_feasible_set(
    factors: object,
    mixture: object,
    total: float,
    constraints: object,
    forbidden: object,
    steps: object,
    at_most: object,
    spacing: object,
) -> FeasibleSet:
    if not isinstance(factors, Mapping) or not factors:
        raise ValueError(
            "A Space needs a dict of factors, such as {'temperature': (300, 400), "
            f"'catalyst': ['A', 'B']}}, not {factors!r}."
        )
    axes = {name: _axis(name, given) for name, given in factors.items()}
    if not isinstance(steps, Mapping | None):
        raise ValueError(f"steps must be a dict such as {{'temperature': 0.5}}, not {steps!r}.")
    for name, step in (steps or {}).items():
        axes[name] = _stepped(lookup(name, axes, "steps"), step)
    if not isinstance(spacing, Mapping | None):
        raise ValueError(f"spacing must be a dict such as {{'time': 0.5}}, not {spacing!r}.")
    for name, distance in (spacing or {}).items():
        axes[name] = _spaced(lookup(name, axes, "spacing"), distance)
    rules: list[AnyRule] = []
    if mixture is not None:
        rules.append(_mixture(_entries(mixture), total, axes))
    elif not _is_number(total) or total != 1:
        raise ValueError("total is the sum of a mixture. Name its components in mixture.")
    for text in _entries(constraints):
        rules += read_constraint(text, list(axes.values()))
    rules += [_at_most(entry, axes) for entry in _entries(at_most)]
    bans = [_forbidden(entry, axes) for entry in _entries(forbidden)]
    return FeasibleSet(tuple(_with_gaps(axis, bans) for axis in axes.values()), (*rules, *bans))


def lookup(name: Any, axes: Mapping[str, Axis], subject: str) -> Axis:
    """The factor that `subject` names."""
    if not isinstance(name, str) or name not in axes:
        raise ValueError(f"{subject} names {name!r}, which is no factor. {suggestion(name, axes)}")
    return axes[name]


def _axis(name: Any, given: Any) -> Axis:
    if not isinstance(name, str) or not name:
        raise ValueError(f"A factor's name must be text, not {name!r}.")
    subject = f"Factor {name!r}"
    if isinstance(given, tuple):
        low, high = _interval(given, subject, may_be_point=True)
        if not math.isfinite(high - low):
            raise ValueError(f"{subject} needs a finite range, not {given!r}.")
        return Axis(name, low, high, np.array([low] if low == high else []))

    levels = _entries(given)
    is_text = all(isinstance(level, str) for level in levels)
    if not levels or isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise ValueError(
            f"{subject} needs a range (low, high) or a list of levels, not {given!r}. "
            "A factor that does not vary is a list of one level."
        )
    if not is_text and not all(_is_number(level) and math.isfinite(level) for level in levels):
        raise ValueError(
            f"{subject} needs levels that are all text or all finite numbers, "
            f"not {listing(levels)}."
        )
    if repeated := [level for level, count in Counter(levels).items() if count > 1]:
        raise ValueError(f"{subject} repeats the level {listing(repeated)}. List each once.")
    if not is_text:
        numbers = np.sort(levels)
        numbers = numbers.astype(float) if numbers.dtype == object else numbers
        return Axis(name, float(numbers[0]), float(numbers[-1]), numbers)
    if len(levels) > MOST_LEVELS:
        raise ValueError(
            f"{subject} has {len(levels):,} levels, and a categorical factor may have "
            f"{MOST_LEVELS}. Group them, or use numbers."
        )
    return Axis(name, 0.0, len(levels) - 1.0, np.array(sorted(levels), dtype=object))


def _stepped(axis: Axis, step: Any) -> Axis:
    if axis.low == axis.high and not axis.is_categorical and _is_number(step) and step > 0:
        return axis
    if not axis.is_range:
        raise ValueError(f"Factor {axis.name!r} has its own levels. Leave it out of steps.")
    if not _is_number(step) or not 1e3 * axis.tolerance < step <= axis.width + axis.tolerance:
        raise ValueError(
            f"The step of {axis.name!r} must be between a millionth of its range, {axis}, and all "
            f"of it, not {step!r}."
        )
    return replace(axis, step=float(step))


def _spaced(axis: Axis, distance: Any) -> Axis:
    subject = f"The spacing of {axis.name!r}"
    if axis.is_categorical:
        raise ValueError(f"Factor {axis.name!r} is categorical. Leave it out of spacing.")
    if not _is_number(distance) or not distance > 0:
        raise ValueError(f"{subject} must be a positive number, not {distance!r}.")
    if not axis.is_range:
        if (np.diff(axis.values) < distance - axis.tolerance).any():
            raise ValueError(
                f"{subject} is {distance!r}, but it has levels that are closer. List only levels "
                "that are so far apart, or make it a range with steps."
            )
        return axis
    if not 1e3 * axis.tolerance < distance <= axis.width + axis.tolerance:
        raise ValueError(
            f"{subject} must be between a millionth of its range, {axis}, and all of it, not "
            f"{distance!r}."
        )
    return replace(axis, spacing=float(distance))


def _at_most(entry: Any, axes: Mapping[str, Axis]) -> AtMost:
    if not isinstance(entry, tuple | list) or len(entry) != 2:
        raise ValueError(
            f"at_most is a list of pairs such as [(2, ['a', 'b', 'c'])], but it holds {entry!r}."
        )
    most, names = whole_number(entry[0], "The count in at_most"), _entries(entry[1])
    for name in names:
        axis = lookup(name, axes, "at_most")
        is_off_step = axis.step and abs(math.remainder(axis.low, axis.step)) > axis.tolerance
        if axis.is_categorical or axis.closest(np.zeros(1))[0] != 0 or is_off_step:
            raise ValueError(
                f"Factor {name!r} is in at_most, so it must be able to be 0, but it is {axis}. For "
                "a least amount, start its range at 0 and forbid (1e-6, that amount)."
            )
    if len(set(names)) < max(len(names), 2):
        raise ValueError(f"at_most must list two or more factors, each once, not {names!r}.")
    return AtMost(f"at most {most} of {listing(names)}", tuple(names), most)


def _mixture(names: list[Any], total: Any, axes: Mapping[str, Axis]) -> Linear:
    if not _is_number(total) or not 0 < total < math.inf:
        raise ValueError(f"total must be a positive number, not {total!r}.")
    for name in names:
        axis = lookup(name, axes, "mixture")
        if len(axis.levels) > 1 or axis.is_categorical or axis.low < 0:
            raise ValueError(
                f"Factor {name!r} is in the mixture, so it needs a range or one value, and none "
                f"below 0, such as (0, {total:.12g}), not {axis}."
            )
    if len(set(names)) < max(len(names), 2):
        raise ValueError(f"mixture must list two or more factors, each once, not {names!r}.")
    label = f"the mixture of {listing(names)} with total {total:.12g}"
    return Linear(label, dict.fromkeys(names, 1.0), float(total), is_equality=True, is_mixture=True)


def _forbidden(entry: Any, axes: Mapping[str, Axis]) -> Forbidden:
    if not isinstance(entry, Mapping) or not entry:
        raise ValueError(
            "Each entry of forbidden is a dict such as {'catalyst': 'A', 'temperature': "
            f"(380, 400)}}, not {entry!r}."
        )
    label = f"forbidden entry {dict(entry)!r}"
    terms = {}
    for name, given in entry.items():
        axis = lookup(name, axes, f"The {label}")
        terms[name] = _intervals(given, axis, f"Factor {name!r} in the {label}")
    return Forbidden(f"the {label}", terms)


def _intervals(given: Any, axis: Axis, subject: str) -> np.ndarray:
    """What a forbidden entry says of one factor. A level is an interval of no width."""
    if isinstance(given, tuple) and not axis.is_categorical:
        low, high = _interval(given, subject, may_be_point=not axis.is_range)
        is_inside = (axis.values >= low - axis.tolerance) & (axis.values <= high + axis.tolerance)
        if not (low <= axis.high and high >= axis.low if axis.is_range else is_inside.any()):
            raise ValueError(f"{subject} never lies in {given!r}. Its values are {axis}.")
        return np.array([[max(low, axis.low), min(high, axis.high)]])
    if axis.is_range:
        raise ValueError(f"{subject} is continuous, so it needs a range (low, high).")

    known, values = axis.levels.tolist(), []
    for level in _entries(given):
        if axis.is_categorical and isinstance(level, str) and level in known:
            values.append(float(known.index(level)))
        elif not axis.is_categorical and _is_number(level) and axis.holds(np.array(float(level))):
            values.append(float(level))
        else:
            advice = suggestion(level, known) if axis.is_categorical else f"Choose from {axis}."
            raise ValueError(f"{subject} has no level {level!r}. {advice}")
    if not values:
        raise ValueError(f"{subject} lists no level. Choose from {axis}.")
    return np.column_stack([values, values])


def _with_gaps(axis: Axis, bans: list[Forbidden]) -> Axis:
    """A range with its gaps. Ends that differ only in their last digits leave none."""
    ranges = [ban.terms[axis.name][0] for ban in bans if axis.name in ban.terms]
    if not axis.is_range or not ranges:
        return axis
    lows, highs = np.transpose(ranges)
    starts, stops = np.unique([axis.low, *highs]), np.unique([*lows, axis.high])
    beyond = ((start, stops[stops > start + 1e-14 * abs(start)]) for start in starts)
    return replace(axis, gaps=tuple((start, later[0]) for start, later in beyond if len(later)))


def _interval(given: tuple[Any, ...], subject: str, may_be_point: bool) -> tuple[float, float]:
    if len(given) != 2 or not all(map(_is_number, given)):
        raise ValueError(
            f"{subject} is a range, so it needs two numbers (low, high), not {given!r}. "
            "Levels go in a list."
        )
    if not (given[0] < given[1] or (may_be_point and given[0] == given[1])):
        raise ValueError(f"{subject} needs a range whose low is below its high, not {given!r}.")
    return float(given[0]), float(given[1])


def _entries(given: Any) -> list[Any]:
    """A collection as a list of plain Python values. Anything else is a list of one."""
    if hasattr(given, "__array__"):
        given = np.asarray(given).tolist()
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        return [] if given is None else [given]
    entries = [entry.item() if isinstance(entry, np.generic) else entry for entry in given]
    return sorted(entries, key=repr) if isinstance(given, Set) else entries


def _is_number(value: Any) -> bool:
    is_number = isinstance(value, Real)
    if is_number and _LARGEST < abs(value) != math.inf:
        raise ValueError(f"A number in a space may be at most {_LARGEST:g}. Use larger units.")
    return is_number
