"""A saved fit or prior among a command's files."""

import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import jaxdoe as doe
from jaxdoe.data.checks import listing
from jaxdoe.files.cells import folded
from jaxdoe.files.values import Levels, factor_levels


@dataclass(frozen=True)
class Saved:
    """The `result` in a file, its `members` by response, and their factors and any named model."""

    path: Path
    result: Any
    members: Mapping[str, Any]
    factors: Levels
    model: str | None

    @classmethod
    def load(cls, path: Path, is_fit: bool) -> Self:
        result: Any = doe.load(path)
        first = next(iter(result.values())) if isinstance(result, Mapping) else result
        if is_fit != isinstance(first, doe.Fit):
            kind, command = ("fit", "fit") if is_fit else ("prior", "transfer")
            raise ValueError(f"{path} holds no {kind}. Make one with jaxdoe {command} --save.")
        if is_fit:
            reader, name = first._fitted.reader, first._fitted.name
        else:
            reader, name = first.anchors, getattr(first, "response", None) or ""
        members = result if isinstance(result, Mapping) else {name: result}
        factors = factor_levels(reader.factors) if reader else {}
        return cls(path, result, members, factors, reader.model.given if reader else None)

    def priors(self, responses: Sequence[str]) -> Any:
        """The prior of one response, or those of several by name."""
        own = {folded(name): prior for name, prior in self.members.items()}
        if len(responses) == 1 and "" in own:
            return own[""]
        if lost := [name for name in responses if folded(name) not in own]:
            raise ValueError(
                f"{self.path} has no prior for {listing(lost)}. It is for {listing(self.members)}."
            )
        found = {name: own[folded(name)] for name in responses}
        return found if len(found) > 1 else found[responses[0]]


def is_saved(path: Path) -> bool:
    """Whether a file holds a fit or a prior. A workbook is a zip too, but has no such manifest."""
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    from jaxdoe.runtime.archive import MANIFEST

    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return MANIFEST in archive.namelist()
    return False
