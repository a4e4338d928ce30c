"""One command's files, as the library's arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import jaxdoe as doe
from jaxdoe.cli.terminal import say
from jaxdoe.data.checks import listing
from jaxdoe.files.cells import folded
from jaxdoe.files.earlier import added_columns, added_name
from jaxdoe.files.factors import choose_factors, could_be_factor, is_remark, named_by
from jaxdoe.files.options import ALL_COLUMNS, STANDARD_STREAM, Columns, Reading, is_source
from jaxdoe.files.reading import read_sheet
from jaxdoe.files.recognising import candidate_rows, restored
from jaxdoe.files.runs import (
    block_labels,
    planned,
    planned_model,
    refuse_late_columns,
    without_copies,
)
from jaxdoe.files.sheet import Sheet
from jaxdoe.files.values import Levels, levels, levels_of, matching_factors, responses


class Tables:
    """The first of the `paths` is the main table, which says what the factors are.

    `paths`, `sheets` and the items go by the names of the library's arguments. An item is a space,
    or the factors of all that argument's files as one table, or None. `blocks` names the runs'
    column of blocks, and `model` is the given one or else the one that the runs record.
    """

    def __init__(
        self,
        paths: Mapping[str, Sequence[Path]],
        columns: Columns,
        reading: Reading,
        model: str | None = None,
        response: str | None = None,
        blocks: str | None = None,
    ) -> None:
        self.response, self._items, main = response, dict[str, Any](), next(iter(paths))
        self.sheets: dict[str, list[Sheet]] = {}
        self._read(paths, reading)
        self._sheets = [sheet for group in self.sheets.values() for sheet in group]
        known = [name for sheet in self._sheets for name in sheet.names]
        self._ignored = columns.spelled_out(known).ignore
        self._block_column, runs = blocks, self.sheets.get("runs", [])
        self.model = planned_model(runs) if model is None else model
        if main in self._items:
            self.like = self._levels_of_space(paths[main][0], columns)
        else:
            first, *others = self.sheets[main]
            self._given = replace(columns.spelled_out(first.names), ignore=self._ignored)
            parts = [choose_factors(first, self._columns(first, main), self.model)]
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

    def measured(self, role: str) -> tuple[pa.Table, str]:
        """A table with its responses as one more column, and that column's name in the file."""
        name = self.sheets[role][0].find(self.response or "")
        return self[role].append_column(name, [self.y(role)]), name

    def labels(self, role: str, name: str | None) -> np.ndarray | None:
        """The labels in one column of a table, if one is named."""
        if name is None:
            return None
        return levels(self.sheets[role][0], name).to_numpy(zero_copy_only=False)

    def blocks(self) -> np.ndarray | None:
        """Each run's block, if the runs have several."""
        sheets = self.sheets["runs"]
        names = list(map(self._blocks_of, sheets))
        if self._block_column and not any(names):
            sheets[0].find(self._block_column)
        labels = block_labels(sheets, names) if any(names) else None
        return labels if labels is not None and len(set(labels)) > 1 else None

    def require_certain_factors(self) -> None:
        """Ask, if the runs record no design and may hold more responses than the one named."""
        sheets, given = self.sheets["runs"], self._given
        if given.factors or named_by(self.model, sheets[0].names) is not None:
            return
        if not any(sheet.plan for sheet in sheets):
            refuse_late_columns(sheets[0], list(self.like), self.response or "", given.categorical)
            return
        settled = {*self.like, *self._ignored, self.response or "", self._block_column or ""}
        settled = set(map(folded, settled | set(added_columns(sheets[0]).values())))
        if others := [name for name in sheets[0].names if folded(name) not in settled]:
            say(f"{sheets[0].source}: left out, as no factors of the design: {listing(others)}.")

    def require_no_responses(self) -> None:
        """Ask, if the existing runs have a column of numbers that no option accounts for."""
        known = [*self.like, *self._ignored, "row", "block"]
        known += [name for sheet in self.sheets.get("candidates", ()) for name in sheet.names]
        for sheet in self.sheets.get("existing", ()):
            for name in sheet.names:
                is_new = folded(name) not in map(folded, known) and could_be_factor(sheet, name)
                if is_new and np.isfinite(sheet.numbers(name)).any():
                    raise ValueError(
                        f"{sheet.source} has numbers in {name!r}. Name the column in --response "
                        "to learn from them, or in --ignore."
                    )

    def _read(self, paths: Mapping[str, Sequence[Path]], reading: Reading) -> None:
        if sum(list(files).count(STANDARD_STREAM) for files in paths.values()) > 1:
            raise ValueError("Only one table can come from standard input (-).")
        named = tuple(given for given in reading.skip if ":" in given)
        for role, files in paths.items():
            for path in files:
                if is_space(path) and role in ("candidates", "region"):
                    self._items[role] = doe.Space.from_toml(path)
                else:
                    self.sheets.setdefault(role, []).append(read_sheet(path, reading))
                reading = replace(reading, header=None, sheet=None, skip=named)
        sources = [sheet.source for group in self.sheets.values() for sheet in group]
        for file in (given.rpartition(":")[0] for given in named):
            if not any(is_source(file, source) for source in sources):
                raise ValueError(f"--skip names {file}, which is none of this command's tables.")
        for role in [role for role in self.sheets if role in ("runs", "existing", "source")]:
            self.sheets[role] = without_copies(self.sheets[role], self.response)

    def _blocks_of(self, sheet: Sheet) -> str | None:
        if self._block_column is not None:
            return self._block_column if self._block_column in sheet else None
        name = added_name(sheet, "block")
        own = [name for table in self.sheets.get("candidates", ()) for name in table.names]
        taken = map(folded, (*self.like, *self._ignored, *own))
        return name if name and folded(name) not in taken else None

    def _columns(self, sheet: Sheet, role: str) -> Columns:
        """A column to leave out may be in another table only, as a source's second response is."""
        given, runs, others = self._given, self.sheets.get("runs", []), self._sheets
        ignore = [n for n in given.ignore if n in sheet or not any(n in o for o in others)]
        if self.response is not None and (self.response in sheet or role != "candidates"):
            ignore.append(self.response)
        if self._block_column is not None and self._block_column in sheet:
            ignore.append(self._block_column)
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
        return planned(sheet, runs, replace(given, ignore=tuple(ignore)), self.model)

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
        from jaxdoe.data.matching import Identified

        source, candidates = self.sheets["candidates"][0], self["candidates"]
        parts: list[np.ndarray] = []
        for sheet in self.sheets["existing"]:
            runs = self["existing"].slice(sum(part.size for part in parts), len(sheet))
            parts.append(candidate_rows(sheet, runs, source, candidates, self.response))
        rows = np.concatenate(parts)
        self._items["existing"] = Identified(restored(self["existing"], rows, candidates), rows)


def is_space(path: Path) -> bool:
    """Whether a file describes a space, and is no table."""
    return path.suffix.lower() == ".toml"
