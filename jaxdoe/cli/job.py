"""One command from start to end: its tables, its call to the library and its results."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import jaxdoe as doe
from jaxdoe.cli.delivery import Delivery
from jaxdoe.cli.options import NO_DATA, Data, Results
from jaxdoe.cli.runtime import configure_jax
from jaxdoe.cli.tables import Tables
from jaxdoe.cli.terminal import say
from jaxdoe.files.cells import Notation, folded, matches
from jaxdoe.files.earlier import free_name
from jaxdoe.files.excerpt import Column, excerpt
from jaxdoe.files.options import Columns, Reading
from jaxdoe.files.reading import read_sheet
from jaxdoe.files.sheet import Sheet
from jaxdoe.runtime.progress import Progress, shown

_KEYWORD = re.compile(
    r'\b(scale|metric|components|replicates|criterion|effort|estimator)="?(\w+)"?'
)
_WORDS = {
    "give a prior": "give a --source",
    "a prior. Make one with transfer": "a --source",
    ", or give a JAX function of the information matrix": "",
    "noise_variance": "--noise-variance",
}


class Job:
    """`paths` go by the names of the library's arguments, and the first is the main table."""

    def __init__(
        self,
        columns: Columns,
        reading: Reading,
        results: Results,
        data: Data = NO_DATA,
        model: str | None = None,
        **paths: Path | Sequence[Path] | None,
    ) -> None:
        configure_jax()
        given = {**paths, "source": data.source}
        files = {role: [p] if isinstance(p, Path) else p or () for role, p in given.items()}
        self.delivery = Delivery(results, [path for group in files.values() for path in group])
        self.tables = Tables(files, columns, reading, model, data.response)
        self._data, self._model = data, model
        if sheets := self.tables.sheets.get(next(iter(files))):
            self._write_like(sheets[0])
        elif reading.decimal == "comma":
            self.delivery.notation = Notation(",")
        if data.response is not None and results.output.is_file():
            self._spare_responses(results.output, data.response)

    def prior(self) -> "doe.Prior | None":
        """What the source teaches, if there is one."""
        if self.tables["source"] is None:
            return None
        y = self.tables.y("source")
        assert y is not None
        with self.running("Learning"):
            prior = doe.transfer(
                self.tables["source"], y, model=self._model, worth=self._data.worth
            )
        say(prior.title)
        return prior

    @contextmanager
    def running(self, label: str) -> Iterator[Progress]:
        """Show the library's progress, and spell the keywords in its errors as options."""
        try:
            with shown(label) as report:
                yield report
        except ValueError as error:
            message = _KEYWORD.sub(_option, str(error))
            for words, options in _WORDS.items():
                message = message.replace(words, options)
            raise ValueError(message) from error

    def send_design(self, design: "doe.Design") -> None:
        """The chosen runs, with a place for their responses."""
        added = {} if design.blocks is None else {"block": design.blocks + 1}
        if design.indices is None:
            own = self.delivery.columns({name: design.runs[name] for name in design.runs.columns})
        else:
            own = self.rows("candidates", design.indices)
            added = {"row": design.indices + 1} | added
        table = self.added(added, own) + own + self._response_column(own, len(design))
        self.delivery.send(
            design, table, terms=design.terms, value=design.value, efficiency=design.efficiency
        )

    def rows(self, role: str, indices: np.ndarray) -> list[Column]:
        """Some rows of a table with all their columns. The output is then written as it is."""
        sheet = self.tables.sheets[role][0]
        self._write_like(sheet)
        quantities = self.tables.quantities
        return excerpt(sheet, indices, [name for name in sheet.names if folded(name) in quantities])

    def added(self, values: Mapping[str, Any], own: Sequence[Column]) -> list[Column]:
        """Columns to stand beside the user's `own`."""
        names = {name: free_name(name, tuple(column.name for column in own)) for name in values}
        for wanted, name in names.items():
            if name != wanted:
                say(f"The input has a column {wanted!r}, so the added one is called {name!r}.")
        return self.delivery.columns(dict(zip(names.values(), values.values(), strict=True)))

    def _spare_responses(self, output: Path, response: str) -> None:
        """Repeating last week's command must not wipe out what has been typed into its output."""

        def has_responses(sheet: Sheet) -> bool:
            return response in sheet and bool(matches(sheet.column(response), ".").any())

        copied = [s for role in ("candidates", "predict") for s in self.tables.sheets.get(role, ())]
        try:
            is_precious = has_responses(read_sheet(output, Reading(header=1)))
        except ValueError:
            return
        if is_precious and not any(map(has_responses, copied)):
            raise ValueError(
                f"{output} has responses in {response!r}, which would be lost. Give -o another "
                f"name, or delete the file."
            )

    def _write_like(self, sheet: Sheet) -> None:
        self.delivery.separator, self.delivery.notation = sheet.separator, sheet.notation

    def _response_column(self, own: Sequence[Column], count: int) -> list[Column]:
        if (response := self._data.response) is None:
            return []
        for column in own:
            if folded(column.name) == folded(response):
                if matches(column.text, ".").any():
                    say(
                        f"The values of {response!r} are copied from the candidates, and had no "
                        "part in the choice. Read back, they count as measured: overwrite or "
                        "clear those that are not."
                    )
                return []
        say(f"The output has an empty column {response!r}, to type the responses into.")
        return self.delivery.columns({response: np.full(count, np.nan)})


def _option(keyword: re.Match[str]) -> str:
    name, value = keyword.groups()
    return {"True": f"--{name}", "False": f"--no-{name}"}.get(value, f"--{name} {value}")
