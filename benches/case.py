"""What a benchmark case consists of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Reported(NamedTuple):
    """The result of a tool that runs in a process of its own, and times itself there."""

    result: Any
    seconds: float


@dataclass(frozen=True)
class Case:
    """One job. Each tool maps the data to a result; `quality` scores it, and higher is better.

    A tool is built by calling it with no arguments, so that its imports are not timed. `targets`
    says how many times faster than a peer jaxdoe should be. With `must_match`, its quality must
    also be at least that peer's.
    """

    name: str
    data: Callable[[], Any]
    tools: dict[str, Callable[[], Callable[[Any], Any]]]
    quality: Callable[[Any, Any], float]
    targets: dict[str, float] = field(default_factory=dict)
    must_match: bool = True
