"""One command's files, as the library's arguments."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import jaxdoe as doe
from jaxdoe.cli.options import RECORDED, Grouping, listed
from jaxdoe.cli.saved import Saved
from jaxdoe.cli.terminal import say
from jaxdoe.data.checks import listing
from jaxdoe.files.cells import folded
from jaxdoe.files.earlier import ADDED, added_columns, added_name
from jaxdoe.files.factors import choose_factors, could_be_factor, is_remark, named_by
from jaxdoe.files.options import ALL_COLUMNS, STANDARD_STREAM, Columns, Reading, is_source
from jaxdoe.files.reading import read_sheet
from jaxdoe.files.recognising import candidate_rows, restored
from jaxdoe.files.runs import (
    group_labels,
    planned,
    planned_model,
    planned_ratio,
    refuse_late_columns,
    without_copies,
)
from jaxdoe.files.sheet import Sheet
from jaxdoe.files.values import (
    Levels,
    factor_levels,
    levels,
    levels_of,
    matching_factors,
    responses,
)

_PAIR = re.compile(r"([^=]+)=([^,]*(?:,[^=]*$)?),?")
_UNIT = "unit"
"""The library's name for the column that labels the covariates' units."""


class Tables:
    """The first of the `paths` is the main table, which says what the factors are.

    `paths`, `sheets` and the items go by the names of the library's arguments. An item is a space,
    or the factors of all that argument's files as one table, or None. `model` is the given one or
    else the one that the runs record. A `saved` fit or prior brings its factors. If
    the estimator `learns`, the main table may have factors and levels that the source lacks.
    """

    def __init__(
        self,
        paths: Mapping[str, Sequence[Path]],
        columns: Columns,
        reading: Reading,
        model: str | None = None,
        responses: Sequence[str] = (),
        grouping: Grouping = RECORDED,
        learns: bool = False,
        saved: Saved | None = None,
    ) -> None:
        self._items, self._main = dict[str, Any](), next(iter(paths))
        self.sheets: dict[str, list[Sheet]] = {}
        self._read(paths, reading, responses)
        self._sheets = [sheet for group in self.sheets.values() for sheet in group]
        known = [name for sheet in self._sheets for name in sheet.names]
        self._given = columns.spelled_out(known)
        self._spare, self._saved = (tuple(saved.members), saved.factors) if saved else ((), {})
        self._ignored = self._given.ignore
        self._groups = {"block": grouping.blocks, "whole_plot": grouping.whole_plots}
        self.model = planned_model(self.sheets.get("runs", [])) if model is None else model
        if saved and self.model is None and saved.model != "linear":
            self.model = saved.model
        self.new_factors: list[str] = []
        if self._main == "predict":
            self.like, self.responses = self._saved, self._spare
        else:
            self._read_main(paths[self._main][0], columns)
            if "source" in self.sheets or self._saved:
                self._read_source(learns and named_by(self.model, known) is None, learns)
        for role in [role for role in self.sheets if role not in self._items]:
            parts = [matching_factors(sheet, self.like) for sheet in self.sheets[role]]
            self._items[role] = pa.concat_tables(parts)
        self._rows: np.ndarray | None = None
        if "existing" in self.sheets and "covariates" in self.sheets:
            self._recognise_units()
        elif "existing" in self.sheets and "candidates" in self.sheets:
            self._rows = self._recognised("candidates", "row")

    def __getitem__(self, role: str) -> Any:
        return self._items.get(role)

    @property
    def quantities(self) -> set[str]:
        """The columns that hold numbers, in folded spelling."""
        names = [name for name, known in self.like.items() if known is None]
        return set(map(folded, [*names, *self.responses]))

    def measured(self, role: str) -> tuple[pa.Table, Any]:
        """A table with its responses as more columns, and their name or names. NaN is a blank."""
        table, sheets, names = self[role], self.sheets[role], list(self.responses)
        # Several results go by name, which must then be the same in every table.
        names = names if len(names) > 1 else [sheets[0].find(names[0])]
        for name in names:
            values = np.concatenate([responses(sheet, name) for sheet in sheets])
            table = table.append_column(name, [values])
        return table, names[0] if len(names) == 1 else names

    def existing(self, with_responses: bool = False) -> dict[str, Any]:
        """The keywords for the existing runs, each tied to its candidate."""
        # Only now, because it loads JAX, which reads its settings as it loads.
        from jaxdoe.data.matching import Identified

        runs, keywords = self["existing"], dict[str, Any]()
        if with_responses and self.responses and runs is not None:
            runs, keywords["y"] = self.measured("existing")
        return keywords | {"existing": runs if self._rows is None else Identified(runs, self._rows)}

    def labels(self, role: str, name: str | None) -> np.ndarray | None:
        """The labels in one column of a table, if one is named."""
        if name is None:
            return None
        return levels(self.sheets[role][0], name).to_numpy(zero_copy_only=False)

    def blocks(self, sheets: Sequence[Sheet]) -> np.ndarray | None:
        """Each run's block, if the runs have several."""
        labels = self._grouped("block", sheets)
        return labels if labels is not None and len(set(labels)) > 1 else None

    def whole_plots(self, sheets: Sequence[Sheet]) -> np.ndarray | None:
        """Each run's whole plot, if the runs have any."""
        return self._grouped("whole_plot", sheets)

    def variance_ratio(self, given: float | None, sheets: Sequence[Sheet]) -> float | None:
        """The given one, or else the one that the sheets' whole plots were designed for."""
        if given is not None or self.whole_plots(sheets) is None:
            return given
        return planned_ratio(sheets)

    def factors_named(self, given: tuple[str, ...]) -> list[str]:
        """The factors that an option means, in their own spelling."""
        own = {folded(name): name for name in self.like}
        names = Columns(factors=given).spelled_out(list(self.like)).factors
        return [name if name in self.like else own.get(folded(name), name) for name in names]

    def by_response(self, option: str, given: Sequence[str]) -> dict[str, str]:
        """An option's values by response, from `CO=1,NOX=2`. One response needs no name."""
        names, values = {folded(name): name for name in self.responses}, dict[str, str]()
        for name, value in chain(*(_PAIR.findall(text) or [("", text)] for text in given)):
            key = (
                names.get(folded(name.strip()))
                if name or len(names) > 1
                else next(iter(self.responses), "")
            )
            if key is None or key in values:
                example = ",".join(f"{name}={value}" for name in self.responses) or value
                raise ValueError(f"{option} must name each response once, as in {example}.")
            values[key] = value.strip()
        return values

    def require_certain_factors(self) -> None:
        """Ask, if the runs record no design and may hold more responses than the one named."""
        sheets, given = self.sheets["runs"], self._given
        if given.factors or named_by(self.model, sheets[0].names) is not None:
            return
        if not any(sheet.plan for sheet in sheets):
            refuse_late_columns(sheets[0], list(self.like), self.responses, given.categorical)
            return
        settled = {
            *self.like,
            *self._ignored,
            *self.responses,
            *filter(None, self._groups.values()),
        }
        settled = set(map(folded, settled | set(added_columns(sheets[0]).values())))
        if others := [name for name in sheets[0].names if folded(name) not in settled]:
            say(f"{sheets[0].source}: left out, as no factors of the design: {listing(others)}.")

    def require_no_responses(self) -> None:
        """Ask, if the existing runs have a column of numbers that no option accounts for."""
        known = [*self.like, *self._ignored, *ADDED]
        known += [name for sheet in self.sheets.get("candidates", ()) for name in sheet.names]
        for sheet in self.sheets.get("existing", ()):
            for name in sheet.names:
                is_new = folded(name) not in map(folded, known) and could_be_factor(sheet, name)
                if is_new and np.isfinite(sheet.numbers(name)).any():
                    raise ValueError(
                        f"{sheet.source} has numbers in {name!r}. Name the column in --response "
                        "to learn from them, or in --ignore."
                    )

    def _read(
        self, paths: Mapping[str, Sequence[Path]], reading: Reading, responses: Sequence[str]
    ) -> None:
        if sum(list(files).count(STANDARD_STREAM) for files in paths.values()) > 1:
            raise ValueError("Only one table can come from standard input (-).")
        named = tuple(given for given in reading.skip if ":" in given)
        for role, files in paths.items():
            for path in files:
                if is_space(path) and role in ("candidates", "region", "predict"):
                    self._items[role] = doe.Space.from_toml(path)
                else:
                    self.sheets.setdefault(role, []).append(read_sheet(path, reading))
                reading = replace(reading, header=None, sheet=None, skip=named)
        sources = [sheet.source for group in self.sheets.values() for sheet in group]
        for file in (given.rpartition(":")[0] for given in named):
            if not any(is_source(file, source) for source in sources):
                raise ValueError(f"--skip names {file}, which is none of this command's tables.")
        self.responses = self._response_names(responses)
        for role in [role for role in self.sheets if role in ("runs", "existing", "source")]:
            self.sheets[role] = without_copies(self.sheets[role], self.responses)

    def _response_names(self, given: Sequence[str]) -> tuple[str, ...]:
        """A comma parts two names, unless it belongs to one, as in `Yield, %`."""
        known = {folded(n) for group in self.sheets.values() for s in group for n in s.names}
        names: list[str] = []
        for text in given:
            are_several = ", " not in text or known.issuperset(map(folded, listed(text)))
            names += listed(text) if are_several and folded(text) not in known else [text]
        if "" in names or len(set(map(folded, names))) < len(names):
            raise ValueError(f"--response needs different names, not {listing(names)}.")
        return tuple(names)

    def _grouped(self, kind: str, sheets: Sequence[Sheet]) -> np.ndarray | None:
        given, runs = self._groups[kind], self.sheets.get("runs", [])
        if given and not any(given in sheet for sheet in runs):
            runs[0].find(given)
        names = [self._group_column(kind, sheet) for sheet in sheets]
        return group_labels(sheets, names, kind == "whole_plot") if any(names) else None

    def _group_column(self, kind: str, sheet: Sheet) -> str | None:
        if (given := self._groups[kind]) is not None:
            return given if given in sheet else None
        name = added_name(sheet, kind)
        tables = (*self.sheets.get("candidates", ()), *self.sheets.get("covariates", ()))
        own = [name for table in tables for name in table.names]
        named = filter(None, self._groups.values())
        taken = map(folded, (*self.like, *self._ignored, *own, *named))
        return name if name and folded(name) not in taken else None

    def _read_main(self, path: Path, columns: Columns) -> None:
        """The factors: those of the main table or space, and those of any covariates."""
        main, units = self._main, self.sheets.get("covariates", [])
        if main in self._items:
            self.like = self._levels_of_space(
                path, Columns(ignore=columns.ignore) if units else columns
            )
            settings = list(self.like)
        else:
            settings = list(self.sheets[main][0].names)
        if units:
            self._read_with_units(units[0], settings)
        elif main not in self._items:
            first, *others = self.sheets[main]
            self._given = replace(columns.spelled_out(first.names), ignore=self._ignored)
            parts = [choose_factors(first, self._columns(first, main), self.model)]
            parts += [matching_factors(sheet, levels_of(parts[0]), True) for sheet in others]
            self._items[main] = pa.concat_tables(parts)
            self.like = levels_of(self._items[main])

    def _read_with_units(self, units: Sheet, settings: Sequence[str]) -> None:
        """Each option and the formula apply to whichever of the two tables has the column."""
        given, like = self._given, dict(self.like) if "candidates" in self._items else {}
        sheets = {r: self.sheets[r][0] for r in ("candidates", "covariates") if r in self.sheets}
        for name in given.factors + given.categorical:
            if not any(name in sheet for sheet in sheets.values()):
                units.find(name)
        factors = given.factors or named_by(self.model, [*settings, *units.names]) or ()
        for role, sheet in sheets.items():
            own = self._columns(sheet, role, factors)
            if role == "covariates" and _UNIT in sheet.names and _UNIT not in factors:
                own = replace(own, ignore=(*own.ignore, _UNIT))
            if factors and not own.factors:
                raise ValueError(f"No column of {sheet.source} is left as a factor.")
            self._items[role] = choose_factors(sheet, own)
            like |= levels_of(self[role])
        self.like = like

    def _columns(self, sheet: Sheet, role: str, shared: Collection[str] | None = None) -> Columns:
        """A column to leave out may be in another table only, as a source's second response is.

        If two tables have factors, `shared` names those of both, or is empty for all.
        """
        given, runs, others = self._given, self.sheets.get("runs", []), self._sheets
        if shared is not None:
            named = (tuple(n for n in names if n in sheet) for names in (shared, given.categorical))
            given = Columns(ignore=given.ignore, factors=next(named), categorical=next(named))
        levelled = [n for n, known in self._saved.items() if known is not None and n in sheet]
        given = replace(given, categorical=(*given.categorical, *levelled))
        ignore = [n for n in given.ignore if n in sheet or not any(n in o for o in others)]
        ignore += [name for name in self.responses if name in sheet or role == "runs"]
        ignore += [n for n in (*self._groups.values(), *self._spare) if n and n in sheet]
        insisted = set(map(sheet.find, given.factors + given.categorical))
        if role == "runs":
            added = added_columns(sheet)
            if len(runs) > 1 and added.get("block") in insisted:
                insisted.remove(added["block"])  # As a factor, it would join the files' blocks.
            insisted |= named_by(self.model, sheet.names) or set()
            ignore += [name for name in added.values() if name not in insisted]
        if not given.factors:
            settled = insisted | set(map(sheet.find, ignore))
            for name in sheet.names:
                if name not in settled and is_remark(name, sheet, others):
                    say(
                        f"{sheet.source}: {name!r} has the same text in every row, and is left out."
                    )
                    ignore.append(name)
        given = replace(given, ignore=tuple(ignore))
        return given if shared is not None else planned(sheet, runs, given, self.model)

    def _levels_of_space(self, path: Path, columns: Columns) -> Levels:
        factors = self["candidates"].domain.factors
        if replace(columns, ignore=()) != ALL_COLUMNS or not all(
            any(name in sheet for sheet in self._sheets)
            and folded(name) not in map(folded, factors.names)
            for name in self._ignored
        ):
            raise ValueError(
                f"{path} is a space, which lists its own factors. Leave out --ignore, --factors "
                "and --categorical."
            )
        for name in self.responses:
            if folded(name) in map(folded, factors.names):
                raise ValueError(f"--response {name} is a factor of {path}.")
        return factor_levels(factors)

    def _read_source(self, learns_factors: bool, learns_levels: bool) -> None:
        """A prior knows the source's factors and levels, which may differ from the main table's."""
        sheets, like, known = self.sheets.get("source", []), self.like, self._saved
        had = {folded(name) for name in chain(known, *(sheet.names for sheet in sheets))}
        if new := [name for name in like if folded(name) not in had]:
            if learns_factors and len(new) < len(like):
                self.new_factors = new
            elif known:
                raise ValueError(
                    f"The saved prior has no factor {listing(new)}. Name such columns in --ignore. "
                    "Only --estimator gp learns new factors."
                )
        if sheets:
            shared = {name: own for name, own in like.items() if name not in self.new_factors}
            parts = [matching_factors(sheet, shared, True) for sheet in sheets]
            self._items["source"] = pa.concat_tables(parts)
            known = levels_of(self["source"])
        self.like = {**known, **{name: like[name] for name in self.new_factors}}
        if self._main in self.sheets and not sheets:
            parts = [matching_factors(s, self.like, True) for s in self.sheets[self._main]]
            self._items[self._main] = pa.concat_tables(parts)
            like = levels_of(self[self._main])
        if self.new_factors:
            self._admit(self.new_factors)
        if learns_levels:
            self.like = {
                name: own and list(dict.fromkeys([*own, *(like.get(name) or ())]))
                for name, own in self.like.items()
            }

    def _admit(self, new: list[str]) -> None:
        """Take factors that the source lacks, but ask about any that may be a response or an ID."""
        sheets, table = self.sheets.get(self._main, []), self[self._main]
        is_certain = self._given.factors or any(sheet.plan for sheet in sheets)
        for name in [name for name in new if sheets and self.like[name] is None]:
            sheet, values = sheets[0], table[name].to_numpy()
            own = [sheet.names.index(sheet.find(n)) for n in self.responses if n in sheet]
            is_late = sheet.names.index(name) > min(own, default=len(sheet.names))
            is_like_id = (values % 1 == 0).all() and len(np.unique(values)) == len(values)
            if (is_late or is_like_id) and not is_certain:
                raise ValueError(
                    f"{sheet.source} has a column {name!r} that the source lacks, and that may be "
                    f"{'another response' if is_late else 'an ID'}. Add --ignore "
                    f"{shlex.quote(name)}, or name all the factors with --factors."
                )
        say(
            f"The source lacks {listing(new)}, which the new runs must teach. --ignore any that is "
            "no factor."
        )

    def _recognised(self, role: str, column: str) -> np.ndarray:
        """Each existing run's row in a table. The runs get back the digits that they have there."""
        source, table, made = self.sheets[role][0], self[role], self["existing"]
        own, parts = made.select(table.column_names), list[np.ndarray]()
        for sheet in self.sheets["existing"]:
            runs = own.slice(sum(part.size for part in parts), len(sheet))
            parts.append(candidate_rows(sheet, runs, source, table, self.responses, column))
        exact = restored(own, rows := np.concatenate(parts), table)
        self._items["existing"] = pa.table(
            {n: (exact if n in table.column_names else made)[n] for n in made.column_names}
        )
        return rows

    def _recognise_units(self) -> None:
        """Label the units and the runs alike, so that no unit is used again."""
        rows, units = self._recognised("covariates", "unit_row"), self["covariates"]
        for name in units.column_names:
            ours, theirs = (self[role][name].to_pylist() for role in ("existing", "covariates"))
            for value, row in zip(ours, rows, strict=True):
                if row >= 0 and value != theirs[row]:
                    problem = f"is {value} in an existing run on this unit. Make the two agree."
                    raise self.sheets["covariates"][0].fault(row, name, problem)
        if _UNIT not in self.like:
            self._items["covariates"] = units.append_column(_UNIT, [np.arange(len(units))])
            self._items["existing"] = self["existing"].append_column(_UNIT, [rows])


def is_space(path: Path) -> bool:
    """Whether a file describes a space, and is no table."""
    return path.suffix.lower() == ".toml"
