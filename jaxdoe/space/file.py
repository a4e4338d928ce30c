"""A TOML file as the arguments of `Space`."""

import os
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from jaxdoe.data.checks import suggestion

_OPTIONS = ("mixture", "total", "constraints", "forbidden", "at_most", "spacing")


def read_arguments(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Only the file's own grammar is checked here. `Space` checks the values."""
    try:
        arguments = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ValueError(f"The file cannot be opened: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ValueError("The file is not UTF-8 text. Save it with that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"The file is not valid TOML: {error}.") from None
    except RecursionError:
        raise ValueError("The file's brackets or dotted keys are nested too deeply.") from None
    except ValueError:
        raise ValueError("The file has a number with thousands of digits.") from None

    _require_known(arguments, ("factors", *_OPTIONS), "The file")
    factors = arguments.get("factors")
    if not isinstance(factors, dict) or not factors:
        raise ValueError(
            "The file needs a [factors] table, with lines such as "
            "temperature = { low = 300, high = 400 }."
        )
    for option in _OPTIONS:
        if option in factors and _is_misplaced(option, factors):
            raise ValueError(f"{option} is read as a factor. Move it above the [factors] line.")
    ranges = {name: given for name, given in factors.items() if isinstance(given, dict)}
    arguments["steps"], spacing = (
        {name: given.pop(key) for name, given in ranges.items() if key in given}
        for key in ("step", "spacing")
    )
    if arguments.setdefault("spacing", spacing) is not spacing and spacing:
        raise ValueError("spacing is given both on its own and in a range. Keep to one of the two.")
    arguments["factors"] = _with_ranges(factors)
    forbidden = arguments.get("forbidden", [])
    entries = forbidden if isinstance(forbidden, list) else [forbidden]
    arguments["forbidden"] = [_with_ranges(e) if isinstance(e, dict) else e for e in entries]
    return arguments


def _with_ranges(table: dict[str, Any]) -> dict[str, Any]:
    """The table with each { low, high } as a tuple."""
    return {name: _range(name, v) if isinstance(v, dict) else v for name, v in table.items()}


def _range(name: str, table: dict[str, Any]) -> tuple[Any, Any]:
    _require_known(table, ("low", "high"), f"The range of {name!r}")
    if len(table) < 2:
        raise ValueError(f"The range of {name!r} needs both low and high.")
    return table["low"], table["high"]


def _require_known(table: dict[str, Any], known: Collection[str], subject: str) -> None:
    for key in table:
        if key not in known:
            raise ValueError(f"{subject} has the unknown key {key!r}. {suggestion(key, known)}")


def _is_misplaced(option: str, factors: dict[str, Any]) -> bool:
    """TOML puts every line after [factors] into it, though a factor may be called `mixture` too."""
    value = factors[option]
    if option == "spacing":
        return isinstance(value, dict) and value.keys() <= factors.keys() - {"low", "high"}
    if not isinstance(value, list):
        return not isinstance(value, dict)
    if option == "mixture":
        return any(str(entry) in factors for entry in value)
    return any(isinstance(entry, dict | list) or set(str(entry)) & set("<=>") for entry in value)
