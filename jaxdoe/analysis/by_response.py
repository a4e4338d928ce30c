"""What the results for several responses share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape
from textwrap import indent
from typing import TypeVar

from jaxdoe.data.checks import listing
from jaxdoe.designs.summary import Summarised

_Result = TypeVar("_Result", bound=Summarised)


@dataclass(frozen=True, repr=False, eq=False)
class ByResponse(Summarised, Mapping[str, _Result]):
    """A read-only mapping from each response's name to its result."""

    title: str
    _members: Mapping[str, _Result]

    def __getitem__(self, name: str) -> _Result:
        if name not in self._members:
            raise KeyError(f"There is no response {name!r}, only {listing(self)}.")
        return self._members[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        parts = (indent(f"{name}: {each!r}", "  ") for name, each in self.items())
        return self.title + "\n" + "\n\n".join(parts)

    def _repr_html_(self) -> str:
        return "".join(f"<h4>{escape(k)}</h4>{each._repr_html_()}" for k, each in self.items())
