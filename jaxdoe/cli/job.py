"""One command from start to end: its tables, its call to the library and its results."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import jaxdoe as doe
from jaxdoe.cli.delivery import Delivery
from jaxdoe.cli.options import NO_DATA, RECORDED, Data, Grouping, ModelError, Results
from jaxdoe.cli.runtime import configure_jax
from jaxdoe.cli.saved import Saved, is_saved
from jaxdoe.cli.tables import Tables
from jaxdoe.cli.terminal import say
from jaxdoe.files.cells import Notation, folded, matches
from jaxdoe.files.earlier import ADDED, free_name
from jaxdoe.files.excerpt import Column, as_sheet, excerpt
from jaxdoe.files.options import STANDARD_STREAM, Columns, Reading
from jaxdoe.files.plan import Plan
from jaxdoe.files.runs import is_evident, plan_for
from jaxdoe.files.sheet import Sheet
from jaxdoe.files.writing import holds_plan
from jaxdoe.runtime.progress import Progress, shown

_KEYWORD = re.compile(
    r'\b(scale|metric|components|replicates|criterion|effort|estimator|whole_plots)="?(\w+)"?'
)
_NAME = re.compile(
    r"(?<![-'\w])(noise_variance|whole_plots|variance_ratio|center_points"
    r"|hard(?= n)|(?<=with )hard)\b"
)
_WORDS = {
    "give a plain table of them and no --whole-plots": "--ignore their column of whole plots",
    "give a prior": "give a --source",
    "a prior. Make one with transfer": "a --source",
    ", or give a JAX function of the information matrix": "",
    ", or read effects": ", or leave out --anova",
    "use kennard_stone": "use jaxdoe kennard-stone",
}


class Job:
    """`paths` go by the names of the library's arguments, and the first is the main table.

    A command that may use the Gaussian process gives its `error`. The result is kept in `save`,
    and the path `fit` is that of a saved one.
    """

    def __init__(
        self,
        columns: Columns,
        reading: Reading,
        results: Results,
        data: Data = NO_DATA,
        model: str | None = None,
        grouping: Grouping = RECORDED,
        error: ModelError | None = None,
        save: Path | None = None,
        **paths: Path | Sequence[Path] | None,
    ) -> None:
        configure_jax()
        given = {**paths, "source": data.source}
        files = {role: [p] if isinstance(p, Path) else p or () for role, p in given.items()}
        self.delivery = Delivery(
            results, [path for group in files.values() for path in group], save
        )
        with shown("Reading"):
            self.saved = _take_saved(files, data)
            learns = error is not None and error.is_open and data.worth is None
            if learns and self.saved:
                learns = all(prior.source for prior in self.saved.members.values())
            self.tables = Tables(
                files, columns, reading, model, data.response, grouping, learns, self.saved
            )
        self._data, self._error, self.model = data, error, self.tables.model
        if sheets := self.tables.sheets.get(next(iter(files))):
            self._write_like(sheets[0])
        elif reading.decimal == "comma":
            self.delivery.notation = Notation(",")

    def prior(self, is_shared: bool = False) -> Any:
        """What the source teaches about each response, if there is one.

        To a linear model's design it is only the source's settings that matter, so there the
        responses have a prior that `is_shared`.
        """
        if self.saved:
            priors = self.saved.priors(self.tables.responses)
            return next(iter(priors.values())) if is_shared and isinstance(priors, dict) else priors
        if self.tables["source"] is None:
            return None
        source, name = self.tables.measured("source")
        if is_shared and not isinstance(name, str):
            source, name = source.drop_columns(name[1:]), name[0]
        with self.running("Learning") as progress:
            prior = doe.transfer(
                source, name, model=self.model, worth=self._data.worth, progress=progress
            )
        say(prior.title)
        return prior

    def estimator(self) -> dict[str, Any]:
        """The keywords for the model and its error.

        Only the process learns factors beyond a source's. Named in a formula, they are certain.
        """
        assert self._error is not None
        keywords = self._error.keywords() | {"model": self.model}
        if not self.tables.new_factors:
            return keywords
        if self.model in (None, "linear"):
            keywords["model"] = " + ".join(f"`{name}`" for name in self.tables.like)
        return keywords | {"estimator": "gp"}

    def numbers(self, option: str, given: Sequence[str]) -> Any:
        """An option's number, or its numbers by response if there are several. Else None."""
        texts = self.tables.by_response(option, given)
        try:
            found = {name: float(text) for name, text in texts.items()}
        except ValueError:
            raise ValueError(f"{option} takes numbers, not {', '.join(given)!r}.") from None
        return (
            (found or None) if len(self.tables.responses) > 1 else next(iter(found.values()), None)
        )

    @contextmanager
    def running(self, label: str) -> Iterator[Progress]:
        """Show the library's progress, and spell the keywords in its errors as options."""
        try:
            with shown(label) as report:
                yield report
        except ValueError as error:
            message = _KEYWORD.sub(_option, str(error))
            message = _NAME.sub(lambda name: f"--{name[1].replace('_', '-')}", message)
            for words, options in _WORDS.items():
                message = message.replace(words, options)
            raise ValueError(message) from error

    def send_design(self, design: "doe.Design", own_model: str | None = None) -> None:
        """The chosen runs, with a place for their responses. A design may bring its `own_model`."""
        own = [] if design.units is None else self.rows("covariates", design.units)
        if design.indices is None:
            names = self.tables["candidates"].domain.factors.names
            own += self.delivery.columns({name: design.runs[name] for name in names})
        else:
            own += self.rows("candidates", design.indices)
        labels = zip(
            ADDED, (design.indices, design.blocks, design.whole_plots, design.units), strict=True
        )
        added = {name: values + 1 for name, values in labels if values is not None}
        for response in self.tables.responses:
            own += self._response_column(response, own, len(design))
        table, plan = (
            self.added(added, own) + own,
            self._plan(own, own_model, design.variance_ratio),
        )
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

    def _plan(
        self, own: Sequence[Column], own_model: str | None, ratio: float | None
    ) -> Plan | None:
        """The design's record. In CSV it is one more column, so only where a fit needs it."""
        output, responses = self.delivery.results.output, self.tables.responses
        if output == STANDARD_STREAM and not responses:
            return None
        sheet = as_sheet(own, self.delivery.notation)
        factors = {name: known for name, known in self.tables.like.items() if name in sheet}
        plan = plan_for(sheet, factors, own_model or self.model, ratio)
        is_needed = own_model or self.tables.new_factors or not is_evident(plan, sheet, responses)
        return plan if is_needed or holds_plan(output) else None

    def _write_like(self, sheet: Sheet) -> None:
        self.delivery.separator, self.delivery.notation = sheet.separator, sheet.notation

    def _response_column(self, response: str, own: Sequence[Column], count: int) -> list[Column]:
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


def _take_saved(files: dict[str, Sequence[Path]], data: Data) -> Saved | None:
    """Load the saved fit or prior, if there is one, and take it out of the `files`."""
    if "fit" in files:
        return Saved.load(files.pop("fit")[0], is_fit=True)
    if not any(map(is_saved, data.source)):
        return None
    if len(data.source) > 1 or data.worth is not None:
        raise ValueError(
            "A saved prior takes no other --source and no --worth. Give them to jaxdoe transfer."
        )
    return Saved.load(files.pop("source")[0], is_fit=False)


def _option(keyword: re.Match[str]) -> str:
    name, value = keyword[1].replace("_", "-"), keyword[2]
    return {"True": f"--{name}", "False": f"--no-{name}"}.get(value, f"--{name} {value}")
