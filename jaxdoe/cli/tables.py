"""One command's files, as the library's arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import jaxdoe as doe
from jaxdoe.cli.terminal import say
from jaxdoe.files.cells import folded
from jaxdoe.files.earlier import added_columns, candidate_rows, restored
from jaxdoe.files.factors import choose_factors, is_remark
from jaxdoe.files.options import ALL_COLUMNS, STANDARD_STREAM, Columns, Reading
from jaxdoe.files.reading import read_sheet
from jaxdoe.files.sheet import Sheet
from jaxdoe.files.values import Levels, levels, levels_of, matching_factors, responses

_ROW = "\0row"


class Tables:
    """The first of the `paths` is the main table, which says what the factors are.

    `paths`, `sheets` and the items go by the names of the library's arguments. An item is a space,
    or the factors of all that argument's files as one table, or None.
    """

    def __init__(
        self,
        paths: Mapping[str, Sequence[Path]],
        columns: Columns,
        reading: Reading,
        model: str | None = None,
        response: str | None = None,
    ) -> None:
        if sum(list(files).count(STANDARD_STREAM) for files in paths.values()) > 1:
            raise ValueError("Only one table can come from standard input (-).")
        self.response, self._items = response, dict[str, Any]()
        self.sheets: dict[str, list[Sheet]] = {}
        main = next(iter(paths))
        for role, files in paths.items():
            for path in files:
                if is_space(path) and role in ("candidates", "region"):
                    self._items[role] = doe.Space.from_toml(path)
                else:
                    self.sheets.setdefault(role, []).append(read_sheet(path, reading))
                reading = replace(reading, header=None, sheet=None)

        known = [name for group in self.sheets.values() for one in group for name in one.names]
        if main in self._items:
            self.like = self._levels_of_space(paths[main][0], columns.spelled_out(known))
        else:
            first, *others = self.sheets[main]
            ignore = columns.spelled_out(known).ignore
            columns = replace(columns.spelled_out(first.names), ignore=ignore)
            parts = [choose_factors(first, self._columns(first, columns, main), model)]
            parts += [matching_factors(sheet, levels_of(parts[0]), True) for sheet in others]
            self._items[main] = pa.concat_tables(parts)
            self.like = levels_of(self._items[main])
        if "source" in self.sheets:
            self._read_source()
        for role in [role for role in self.sheets if role not in self._items]:
            parts = [matching_factors(sheet, self.like) for sheet in self.sheets[role]]
            self._items[role] = pa.concat_tables(parts)
        if "existing" in self.sheets and "candidates" in self.sheets:
            self._recognise_existing()

    def __getitem__(self, role: str) -> Any:
        return self._items.get(role)

    @property
    def quantities(self) -> set[str]:
        """The columns that hold numbers, in folded spelling."""
        names = [name for name, known in self.like.items() if known is None]
        return set(map(folded, [*names, self.response or ""]))

    def y(self, role: str) -> np.ndarray | None:
        """The responses in a table, if there is one and they are named. NaN is a blank."""
        if self.response is None or role not in self.sheets:
            return None
        return np.concatenate([responses(sheet, self.response) for sheet in self.sheets[role]])

    def measured(self, role: str, y: np.ndarray) -> tuple[pa.Table, str]:
        """A table with `y` as one more column, and that column's name as the file spells it."""
        name = self.sheets[role][0].find(self.response or "")
        return self[role].append_column(name, [y]), name

    def labels(self, role: str, name: str | None) -> np.ndarray | None:
        """The labels in one column of a table, if one is named."""
        if name is None:
            return None
        return levels(self.sheets[role][0], name).to_numpy(zero_copy_only=False)

    def _columns(self, sheet: Sheet, columns: Columns, role: str) -> Columns:
        """A column to leave out may be in another table only, as a source's second response is."""
        others = [other for group in self.sheets.values() for other in group]
        ignore = [n for n in columns.ignore if n in sheet or not any(n in o for o in others)]
        if self.response is not None and (self.response in sheet or role != "candidates"):
            ignore.append(self.response)
        insisted = set(map(sheet.find, columns.factors + columns.categorical))
        if not columns.factors:
            settled = insisted | set(map(sheet.find, ignore))
            for name in sheet.names:
                if name not in settled and is_remark(name, sheet, others):
                    say(
                        f"{sheet.source}: {name!r} has the same text in every row, and is left out."
                    )
                    ignore.append(name)
        if role != "candidates":
            added = {k: name for k, name in added_columns(sheet).items() if name not in insisted}
            ignore += added.values()
            if block := added.get("block"):
                say(f"{sheet.source}: {block!r} is left out. --categorical {block} fits it.")
        return replace(columns, ignore=tuple(ignore))

    def _levels_of_space(self, path: Path, columns: Columns) -> Levels:
        if replace(columns, ignore=()) != ALL_COLUMNS or not all(
            any(name in sheet for sheet in self.sheets.get("source", ())) for name in columns.ignore
        ):
            raise ValueError(
                f"{path} is a space, which lists its own factors. Leave out --ignore, --factors "
                "and --categorical."
            )
        factors = self["candidates"].domain.factors
        if folded(self.response or "") in map(folded, factors.names):
            raise ValueError(f"--response {self.response} is a factor of {path}.")
        return {name: factors.levels.get(k) for k, name in enumerate(factors.names)}

    def _read_source(self) -> None:
        """A prior knows the source's levels, which may be more than the main table has."""
        parts = [matching_factors(sheet, self.like, True) for sheet in self.sheets["source"]]
        self._items["source"] = pa.concat_tables(parts)
        self.like = levels_of(self["source"])

    def _recognise_existing(self) -> None:
        """Tie each run to its candidate, so that no candidate is chosen again."""
        # Only now, because it loads JAX, which reads its settings as it loads.
        from jaxdoe.data.table import Annotated

        count = len(self["candidates"])
        claimed = np.concatenate([candidate_rows(s, count) for s in self.sheets["existing"]])
        self._items["existing"] = restored(self["existing"], claimed, self["candidates"])
        # Other columns, such as a sample's name, tell which of two equal rows has been run.
        for role, rows in (("candidates", np.arange(count)), ("existing", claimed)):
            notes = pa.concat_tables(map(self._notes, self.sheets[role]), promote_options="default")
            self._items[role] = Annotated(self[role], notes.append_column(_ROW, [rows]))

    def _notes(self, sheet: Sheet) -> pa.Table:
        spared = self.quantities
        named = zip(map(folded, sheet.names), sheet.cells.columns, strict=True)
        notes = {name: sheet.notation.text(cells) for name, cells in named if name not in spared}
        return pa.table({"": pa.nulls(len(sheet))} | notes)


def is_space(path: Path) -> bool:
    """Whether a file describes a space, and is no table."""
    return path.suffix.lower() == ".toml"
