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
from jaxdoe.files.excerpt import Column, as_sheet, excerpt
from jaxdoe.files.options import STANDARD_STREAM, Columns, Reading
from jaxdoe.files.plan import Plan
from jaxdoe.files.runs import is_evident, plan_for
from jaxdoe.files.sheet import Sheet
from jaxdoe.files.writing import holds_plan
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
        blocks: str | None = None,
        **paths: Path | Sequence[Path] | None,
    ) -> None:
        configure_jax()
        given = {**paths, "source": data.source}
        files = {role: [p] if isinstance(p, Path) else p or () for role, p in given.items()}
        self.delivery = Delivery(results, [path for group in files.values() for path in group])
        with shown("Reading"):
            self.tables = Tables(files, columns, reading, model, data.response, blocks)
        self._data, self.model = data, self.tables.model
        if sheets := self.tables.sheets.get(next(iter(files))):
            self._write_like(sheets[0])
        elif reading.decimal == "comma":
            self.delivery.notation = Notation(",")

    def prior(self) -> "doe.Prior | None":
        """What the source teaches, if there is one."""
        if self.tables["source"] is None:
            return None
        source, name = self.tables.measured("source")
        with self.running("Learning") as progress:
            prior = doe.transfer(
                source, name, model=self.model, worth=self._data.worth, progress=progress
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
        own += self._response_column(own, len(design))
        table, plan = self.added(added, own) + own, self._plan(own)
        with shown("Judging the design"):
            efficiency = design.efficiency
        self.delivery.send(
            design, table, plan=plan, terms=design.terms, value=design.value, efficiency=efficiency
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

    def _plan(self, own: Sequence[Column]) -> Plan | None:
        """The design's record. In CSV it is one more column, so only where a fit needs it."""
        output, response = self.delivery.results.output, self._data.response
        if output == STANDARD_STREAM and response is None:
            return None
        sheet = as_sheet(own, self.delivery.notation)
        factors = {name: known for name, known in self.tables.like.items() if name in sheet}
        plan = plan_for(sheet, factors, self.model)
        return plan if holds_plan(output) or not is_evident(plan, sheet, response) else None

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
