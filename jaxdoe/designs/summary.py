"""What every result shares: it cannot be changed, and it prints as a short account."""

import pickle
from collections.abc import Mapping
from html import escape
from types import MappingProxyType

import numpy as np

from jaxdoe.search.weights.bound import Proof


class Summarised:
    """A frozen dataclass that prints its `title`, `summary` and any `_rows`, as text or HTML."""

    title: str
    summary: Mapping[str, str]

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            if isinstance(value, dict):
                object.__setattr__(self, name, MappingProxyType(value))
            elif isinstance(value, np.ndarray) and name != "runs":
                value.setflags(write=False)

    def __getstate__(self) -> bytes:
        """A result may hold a user's lambda, which `pickle` alone refuses."""
        import cloudpickle

        plain = {
            k: dict(v) if isinstance(v, MappingProxyType) else v for k, v in vars(self).items()
        }
        return cloudpickle.dumps(plain)

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))
        self.__post_init__()

    def _lines(self) -> Mapping[str, str]:
        return self.summary

    def _rows(self) -> list[list[str]]:
        """A table to print under the summary, its header first."""
        return []

    def __repr__(self) -> str:
        tables = [_aligned([list(line) for line in self._lines().items()]), _aligned(self._rows())]
        return self.title + "\n" + "\n\n".join(filter(None, tables))

    def _repr_html_(self) -> str:
        summary = "".join(_html_row([label], [text]) for label, text in self._lines().items())
        html = f"<table><caption>{escape(self.title)}</caption>{summary}</table>"
        if rows := self._rows():
            body = "".join(_html_row([], row) for row in rows[1:])
            html += f"<table>{_html_row(rows[0], [])}{body}</table>"
        return html


class Proven(Summarised):
    """A result with an efficiency. Its `proof` holds the candidates, and is let go once read."""

    proof: Proof | tuple[float, str] | None

    @property
    def efficiency(self) -> float | None:
        """A proven lower bound, from 0 to 1, against the best design of this size."""
        return None if self.proof is None else self._proven()[0]

    def _proven(self) -> tuple[float, str]:
        assert self.proof is not None
        result = self.proof.result() if isinstance(self.proof, Proof) else self.proof
        object.__setattr__(self, "proof", result)
        return result

    def _lines(self) -> Mapping[str, str]:
        return {**self.summary, "efficiency": self._proven()[1]} if self.proof else self.summary


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows)


def _html_row(headers: list[str], cells: list[str]) -> str:
    tagged = [("th", text) for text in headers] + [("td", text) for text in cells]
    inner = (f'<{tag} style="text-align: left">{escape(text)}</{tag}>' for tag, text in tagged)
    return f"<tr>{''.join(inner)}</tr>"
