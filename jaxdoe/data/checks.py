"""Checks on plain arguments, with messages that name them."""

import math
import operator
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Real
from typing import Any


def whole_number(value: Any, name: str, least: int = 1) -> int:
    """`value` as an int of at least `least`."""
    try:
        number = operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool) or number < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return number


def positive_number(value: Any, name: str, or_zero: bool = False) -> float:
    """`value` as a finite float above 0."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (0 < number < math.inf or (or_zero and number == 0)):
        raise ValueError(f"{name} must be a positive number{' or 0' * or_zero}, not {value!r}.")
    return number


def probability(value: Any, name: str) -> float:
    """`value` as a float strictly between 0 and 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must be a number between 0 and 1, not {value!r}.")
    return float(value)


def optax_optimizer(value: Any) -> Any:
    """The `optimizer` argument: None for the default."""
    if value is not None and not (hasattr(value, "init") and hasattr(value, "update")):
        raise ValueError(f"optimizer must be optax's, such as optax.adam(0.1), not {value!r}.")
    return value


def listing(names: Iterable[Any], most: int = 12) -> str:
    """Names for a message, quoted and cut short."""
    quoted = [repr(name) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def suggestion(name: Any, known: Iterable[Any]) -> str:
    """The sentence that follows an unknown name: the nearest known one, or all of them."""
    spelled = {str(option).casefold(): option for option in known}
    close = get_close_matches(str(name).casefold(), spelled, n=1)
    if close:
        return f"Did you mean {spelled[close[0]]!r}?"
    return f"Choose from {listing(spelled.values())}."
