"""One command's files: read as the library's arguments, and written back with its answer."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import jaxdoe as doe
from jaxdoe.cli.cells import folded
from jaxdoe.cli.factors import Levels, choose_factors, levels, levels_of, matching_factors
from jaxdoe.cli.files import read_sheet, require_usable, write_rows
from jaxdoe.cli.options import ALL_COLUMNS, STANDARD_STREAM, Columns, Reading
from jaxdoe.cli.runtime import configure_jax
from jaxdoe.cli.sheet import Sheet
from jaxdoe.cli.terminal import progress, say

_KEYWORD = re.compile(r'\b(scale|metric|components|replicates|criterion|effort)="?(\w+)"?')


class Job:
    """Reads the candidates, then the same factors from the `others`.

    `inputs` has the tables of factors and the spaces, and `sheets` the files behind the tables,
    both by the names of the library's arguments.
    """

    def __init__(
        self,
        candidates: Path,
        columns: Columns,
        reading: Reading,
        *,
        model: str | None = None,
        groups: str | None = None,
        output: Path = STANDARD_STREAM,
        **others: Path | None,
    ) -> None:
        configure_jax()
        # Only now, because it loads JAX, which reads its settings as it loads.
        from jaxdoe.problem.table import Annotated

        paths = {role: path for role, path in others.items() if path is not None}
        require_usable([candidates, *paths.values()], output)
        self._output = output
        self.inputs: dict[str, Any] = {}
        self.sheets: dict[str, Sheet] = {}
        if is_space(candidates):
            like = self._read_space(candidates, columns)
        else:
            self.sheets["candidates"] = read_sheet(candidates, reading)
            factors = choose_factors(self.sheets["candidates"], columns, model, groups)
            self.inputs["candidates"], like = factors, levels_of(factors)
        for role, path in paths.items():
            if role == "region" and is_space(path):
                self.inputs[role] = doe.Space.from_toml(path)
            else:
                self.sheets[role] = read_sheet(path, replace(reading, header=None))
                self.inputs[role] = matching_factors(self.sheets[role], like)
        if "existing" in self.sheets and "candidates" in self.sheets:
            # Ignored columns such as a sample's name tell which of two equal rows has been run.
            for role in ("candidates", "existing"):
                sheet = self.sheets[role]
                named = dict(zip(map(folded, sheet.names), sheet.cells.columns, strict=True))
                self.inputs[role] = Annotated(self.inputs[role], pa.table(named))

    def labels(self, role: str, name: str | None) -> np.ndarray | None:
        """The labels in one column of a table that has been read, if one is named."""
        if name is None:
            return None
        return levels(self.sheets[role], name).to_numpy(zero_copy_only=False)

    @contextmanager
    def running(self, label: str) -> Iterator[Callable[[float], None]]:
        """Show the library's progress, and spell the keywords in its errors as options."""
        try:
            with progress(label) as report:
                yield report
        except ValueError as error:
            raise ValueError(_KEYWORD.sub(_option, str(error))) from error

    def write(self, design: "doe.Design") -> None:
        """Write the chosen runs, then the summary."""
        added: dict[str, np.ndarray] = {}
        sheet = self.sheets.get("candidates")
        if sheet and design.indices is not None:
            header, rows = list(sheet.header), sheet.rows(design.indices)
            added["row"] = design.indices + 1
        else:
            header = list(design.runs.columns)
            rows = [list(map(_cell, run)) for run in design.runs.itertuples(index=False)]
        if design.blocks is not None:
            added["block"] = design.blocks + 1
        table = [[_free_name(name, header) for name in added] + header]
        table += [[str(own[k]) for own in added.values()] + row for k, row in enumerate(rows)]
        write_rows(table, self._output, sheet.separator if sheet else ",")
        say(repr(design))

    def _read_space(self, path: Path, columns: Columns) -> Levels:
        if columns != ALL_COLUMNS:
            raise ValueError(
                f"{path} is a space, which lists its own factors. Leave out --ignore, --factors "
                "and --categorical."
            )
        space = self.inputs["candidates"] = doe.Space.from_toml(path)
        factors = space.domain.factors
        return {name: factors.levels.get(k) for k, name in enumerate(factors.names)}


def is_space(path: Path) -> bool:
    """Whether a file describes a space, and is no table."""
    return path.suffix.lower() == ".toml"


def _option(keyword: re.Match[str]) -> str:
    name, value = keyword.groups()
    return {"True": f"--{name}", "False": f"--no-{name}"}.get(value, f"--{name} {value}")


def _cell(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _free_name(wanted: str, header: list[str]) -> str:
    """The user's column keeps its name, because it may be a factor that must read back."""
    name, taken = wanted, set(map(folded, header))
    while name in taken:
        name = f"jaxdoe_{name}"
    if name != wanted:
        say(f"The input has a column {wanted!r}, so the added one is called {name!r}.")
    return name
