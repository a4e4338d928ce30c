"""What every result shares: it cannot be changed, and it prints as a short account."""

from collections.abc import Mapping
from html import escape
from types import MappingProxyType
from typing import Any

import numpy as np

from jaxdoe.problem.model import Model
from jaxdoe.problem.table import Layout


class Summarised:
    """A frozen dataclass that prints its `title`, its `summary` and any `_rows`, as text or HTML."""

    title: str
    summary: Mapping[str, str]

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            if isinstance(value, dict):
                object.__setattr__(self, name, MappingProxyType(value))
            elif isinstance(value, np.ndarray) and name != "runs":
                value.setflags(write=False)

    def __getstate__(self) -> dict[str, Any]:
        return {k: dict(v) if isinstance(v, MappingProxyType) else v for k, v in vars(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def _rows(self) -> list[list[str]]:
        """A table to print under the summary, its header first."""
        return []

    def __repr__(self) -> str:
        tables = [_aligned([list(line) for line in self.summary.items()]), _aligned(self._rows())]
        return self.title + "\n" + "\n\n".join(filter(None, tables))

    def _repr_html_(self) -> str:
        summary = "".join(_html_row([label], [text]) for label, text in self.summary.items())
        html = f"<table><caption>{escape(self.title)}</caption>{summary}</table>"
        if rows := self._rows():
            body = "".join(_html_row([], row) for row in rows[1:])
            html += f"<table>{_html_row(rows[0], [])}{body}</table>"
        return html


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows)


def _html_row(headers: list[str], cells: list[str]) -> str:
    tagged = [("th", text) for text in headers] + [("td", text) for text in cells]
    inner = (f'<{tag} style="text-align: left">{escape(text)}</{tag}>' for tag, text in tagged)
    return f"<tr>{''.join(inner)}</tr>"


def shortened(names: list[str], most: int = 12) -> str:
    return ", ".join(names if len(names) <= most else [*names[: most - 2], "…", names[-1]])


def described_factors(layout: Layout) -> str:
    """The factors for a summary line; a categorical one with its number of levels."""
    levels = {k: f" ({len(names)} levels)" for k, names in layout.levels.items()}
    names = [name + levels.get(k, "") for k, name in enumerate(layout.names)]
    return f"{len(names):,}: {shortened(names)}"


def described_model(model: Model) -> str:
    return f"{model.label}, {len(model.names):,} terms"
