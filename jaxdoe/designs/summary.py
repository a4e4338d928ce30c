"""The short account that every result prints, as text or as HTML."""

from collections.abc import Mapping
from html import escape


class Summarised:
    """A result that prints its `title` and `summary`."""

    title: str
    summary: Mapping[str, str]

    def __repr__(self) -> str:
        width = max(map(len, self.summary))
        lines = [f"  {label:<{width}}  {text}" for label, text in self.summary.items()]
        return "\n".join([self.title, *lines])

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr><th>{escape(label)}</th><td style="text-align: left">{escape(text)}</td></tr>'
            for label, text in self.summary.items()
        )
        return f"<table><caption>{escape(self.title)}</caption>{rows}</table>"


def counted(names: tuple[str, ...], most: int = 12) -> str:
    """Names for a summary line, with their number."""
    shown = names if len(names) <= most else (*names[: most - 2], "…", names[-1])
    return f"{len(names):,}: {', '.join(shown)}"
