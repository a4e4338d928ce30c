"""A result, as a table, a summary, JSON and a figure."""

import io
import json
import math
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxdoe.cli.options import Results
from jaxdoe.cli.terminal import on_interrupt, say
from jaxdoe.files.cells import Notation
from jaxdoe.files.excerpt import Column
from jaxdoe.files.options import STANDARD_STREAM
from jaxdoe.files.plan import Plan
from jaxdoe.files.writing import (
    distinct_names,
    encode_table,
    require_table_name,
    require_writable,
    write_file,
)
from jaxdoe.runtime.progress import shown

Drawing = Callable[..., object]
"""A function that draws on the axes `ax`."""

_FIGURES = (".png", ".svg", ".pdf")
_DOTS_AN_INCH = 150


class Delivery:
    """Checks the outputs at once, so that no work is done for a file that cannot be written."""

    def __init__(
        self, results: Results, inputs: Sequence[Path] = (), save: Path | None = None
    ) -> None:
        self.results, self.separator, self.notation = results, ",", Notation()
        self._kept = save
        if save is not None:
            if save.resolve() in (
                path.resolve() for path in (results.output, results.plot) if path
            ):
                raise ValueError("--save needs a file of its own.")
            require_writable(save, inputs, results.force)
        if results.output != STANDARD_STREAM:
            require_table_name(results.output)
            require_writable(results.output, inputs, results.force)
        if results.plot is not None:
            if results.plot.suffix.lower() not in _FIGURES:
                raise ValueError(f"--plot needs a .png, .svg or .pdf file, not {results.plot}.")
            if results.plot.resolve() == results.output.resolve():
                raise ValueError("--plot and -o name the same file. Give each its own.")
            require_writable(results.plot, inputs, results.force)

    @property
    def prints_table(self) -> bool:
        return self.results.output == STANDARD_STREAM and not self.results.json

    def require_plot(self, kind: str | None) -> None:
        if kind is not None and self.results.plot is None:
            raise ValueError("--plot-kind needs --plot, the file to draw in.")

    def columns(self, values: Mapping[str, Any]) -> list[Column]:
        """Results by name, with numbers written as the input writes them."""
        return [Column.of(name, column, self.notation) for name, column in values.items()]

    def send(
        self,
        result: Any,
        table: Sequence[Column],
        summary: str | None = None,
        plan: Plan | None = None,
        plot: Drawing | None = None,
        panels: int = 1,
        **fields: Any,
    ) -> None:
        """Write the `table`, then the summary and the figure. JSON also has the `fields`."""
        if self._kept is not None:
            with shown("Saving"), on_interrupt(signal.default_int_handler):
                result.save(self._kept, force=self.results.force)
        if table and ((output := self.results.output) != STANDARD_STREAM or self.prints_table):
            with shown("Writing"):
                data = encode_table(table, output, self.separator, self.notation.decimal, plan)
            if self.prints_table:
                print_bytes(data)
            else:
                _save(output, data, self.results.force)
        if self.results.json:
            rows = zip(*(column.values() for column in table), strict=True)
            names = distinct_names(table)
            fields["table"] = [dict(zip(names, row, strict=True)) for row in rows]
            whole = _plain({"title": result.title, "summary": _summary(result), **fields})
            print_bytes(f"{json.dumps(whole, default=str)}\n".encode())
        say(repr(result) if summary is None else summary)
        self.draw(result, plot, panels)

    def draw(self, result: Any, plot: Drawing | None = None, panels: int = 1) -> None:
        """Save a `plot`, by default the result's own, if a figure is wanted."""
        if (path := self.results.plot) is not None:
            from matplotlib.figure import Figure

            figure, file = Figure(layout="constrained"), io.BytesIO()
            with shown("Drawing"):
                figure.set_figwidth(figure.get_figwidth() * panels)
                axes = figure.subplots(1, panels)
                (plot or result.plot)(ax=list(axes) if panels > 1 else axes)
                figure.savefig(file, format=path.suffix[1:].lower(), dpi=_DOTS_AN_INCH)
            _save(path, file.getvalue(), self.results.force)


def print_bytes(data: bytes) -> None:
    """Write to standard output, whatever the locale."""
    sys.stdout.buffer.write(data)
    sys.stdout.flush()


@on_interrupt(signal.default_int_handler)
def _save(path: Path, data: bytes, force: bool) -> None:
    """Here Ctrl-C has to unwind, so that the draft is removed."""
    write_file(path, data, force)


def _summary(result: Any) -> Mapping[str, Any]:
    if isinstance(result, Mapping):
        return {name: each.summary for name, each in result.items()}
    return result.summary


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so those are null."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
