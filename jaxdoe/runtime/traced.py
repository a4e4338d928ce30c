"""A user's function as a key for compiled programs."""

import pickle
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any, cast

import jax

if TYPE_CHECKING:
    from jax.extend.core import ClosedJaxpr, JaxprEqn

# What these do, or what their derivatives are, does not show in a program's text.
_OPAQUE = re.compile("custom|callback|stop_gradient|ffi")


@dataclass(frozen=True)
class TracedFunction:
    """A function, known by the program that it traces to now.

    `jit` knows a function by identity. It would compile again for every new lambda, and miss that a
    notebook has since changed a global that the function reads.
    """

    function: Callable[..., Any] = field(compare=False)
    program: bytes

    @classmethod
    def of(cls, function: Callable[..., Any], *examples: Any) -> "TracedFunction":
        frozen = traced_once(function)
        # Through a second wrapper, or the first would keep the lowered program, a megabyte or more.
        traced = traced_once(frozen).trace(*examples)
        steps = list(equations(traced.jaxpr))
        digest = sha256(traced.lower().as_text().encode())
        # Newer JAX passes closed-over arrays as arguments, which leaves them out of the text.
        values = [getattr(x, "val", None) for step in steps for x in step.invars]
        values += [x for part in _programs(traced.jaxpr) for x in getattr(part, "consts", ())]
        digest.update(pickle.dumps([value for value in values if getattr(value, "ndim", 0)]))
        is_opaque = any(_OPAQUE.search(step.primitive.name) for step in steps)
        result = (_OpaqueFunction if is_opaque else TracedFunction)(function, digest.digest())
        vars(result)["_call"] = frozen
        return result

    @cached_property
    def _call(self) -> Callable[..., Any]:
        return traced_once(self.function)

    def __call__(self, *arguments: Any) -> Any:
        is_traced = any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(arguments))
        return (self._call if is_traced else self.function)(*arguments)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.function, self.program)

    def __repr__(self) -> str:
        return repr(self.function)


class _OpaqueFunction(TracedFunction):
    """Its program does not tell all, so it equals only the same function."""

    __hash__ = TracedFunction.__hash__

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, _OpaqueFunction)
            and self.program == other.program
            and self.function == other.function
        )


def equations(value: object) -> Iterator["JaxprEqn"]:
    """Every step of a jaxpr, with those in its loops, branches and calls."""
    return (step for part in _programs(value) for step in part.eqns)


def _programs(value: object) -> Iterator["ClosedJaxpr"]:
    if isinstance(value, tuple | list):
        for part in value:
            yield from _programs(part)
    elif hasattr(value, "eqns"):
        yield cast("ClosedJaxpr", value)
        yield from _programs([list(step.params.values()) for step in value.eqns])


def traced_once(function: Callable[..., Any]) -> jax.stages.Wrapped:
    """`jit` keeps the first trace, so later changes to a global do not reach it."""
    return jax.jit(lambda *arguments: function(*arguments), inline=True)
