"""A user's function as a key for compiled programs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax


@dataclass(frozen=True)
class TracedFunction:
    """A function, with the program that it traces to now.

    `jit` knows a function by identity, so it would miss that a notebook has since changed a global
    that the function reads.
    """

    function: Callable[..., Any]
    program: str

    @classmethod
    def of(cls, function: Callable[..., Any], *examples: Any) -> "TracedFunction":
        fresh = jax.jit(lambda *arguments: function(*arguments))
        return cls(function, fresh.lower(*examples).as_text())

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __hash__(self) -> int:
        return hash(self.program)

    def __repr__(self) -> str:
        return repr(self.function)
