"""Checks on plain arguments, with messages that name them."""

import math
import operator
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from numbers import Real
from typing import Any


def whole_number(value: object, name: str, least: int = 1) -> int:
    """`value` as an int of at least `least`."""
    try:
        number = operator.index(value)  # type: ignore[arg-type]
    except TypeError:
        number = None
    if number is None or isinstance(value, bool) or number < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return number


def positive_number(value: object, name: str, or_zero: bool = False) -> float:
    """`value` as a finite float above 0."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (0 < number < math.inf or (or_zero and number == 0)):
        raise ValueError(f"{name} must be a positive number{' or 0' * or_zero}, not {value!r}.")
    return number


def probability(value: object, name: str) -> float:
    """`value` as a float strictly between 0 and 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must be a number between 0 and 1, not {value!r}.")
    return float(value)


def optax_optimizer(value: Any) -> Any:
    """The `optimizer` argument: None for the default."""
    if value is not None and not (hasattr(value, "init") and hasattr(value, "update")):
        raise ValueError(f"optimizer must be optax's, such as optax.adam(0.1), not {value!r}.")
    return value


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, quoted and cut short."""
    quoted = [repr(name) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def suggestion(name: object, known: Iterable[object]) -> str:
    """The sentence that follows an unknown name: the nearest known one, or all of them."""
    known = list(known)
    close = nearest_name(name, known)
    return f"Choose from {listing(known)}." if close is None else f"Did you mean {close!r}?"


def nearest_name(name: object, known: Iterable[object]) -> object | None:
    """The known name that `name` may be a slip for."""
    spelled = {str(option).casefold(): option for option in known}
    close = get_close_matches(str(name).casefold(), spelled, n=1)
    return spelled[close[0]] if close else None


def one_of(value: object, known: Collection[str], kind: str) -> str:
    """`value`, which must be a `known` name for this kind of thing."""
    if not isinstance(value, str) or value not in known:
        raise ValueError(f"There is no {kind} {value!r}. {suggestion(value, known)}")
    return value


def shortened(names: Sequence[str], most: int = 12) -> str:
    """Names for a summary, with the middle left out if there are many."""
    return ", ".join(names if len(names) <= most else [*names[: most - 2], "…", names[-1]])
