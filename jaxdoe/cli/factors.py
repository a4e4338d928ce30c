"""Which of a sheet's columns are factors, and their values as numbers or levels."""

import re
import shlex
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxdoe.cli.cells import DATE, NUMBER_LIKE, folded, label, matches
from jaxdoe.cli.header import ADVICE
from jaxdoe.cli.options import Columns
from jaxdoe.cli.sheet import Sheet
from jaxdoe.problem.checks import suggestion

Levels = Mapping[str, Collection[str] | None]
"""Each factor's levels by its name, or None for a factor that is a number."""

_SAMPLE_ROWS = 100
_MANY_LEVELS = 20
_IDENTIFIER_NAME = re.compile(
    r"(?i:^(sample|run|specimen|case|obs|observation|record|item|candidate|experiment|#)$"
    r"|(^|[\W_])(id|index|idx|row|no|nr|number|order)\.?$|^(sample|run|row)id$|^id[\W_])|[a-z]I[Dd]$"
)
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datetime|timestamp)($|[\W_])")


def choose_factors(
    sheet: Sheet, columns: Columns, model: str | None = None, labels: str | None = None
) -> pa.Table:
    """The candidates' factors. The column of `labels`, for groups or blocks, is not one."""
    if not len(sheet):
        raise ValueError(f"{sheet.source} has column names but no rows.")
    ignored = {sheet.find(name) for name in (*columns.ignore, labels) if name is not None}
    categorical = set(map(sheet.find, columns.categorical))
    named = set(map(sheet.find, columns.factors))
    wanted = (named | categorical if named else set(sheet.names)) - ignored
    names = [name for name in sheet.names if name in wanted]
    if model is not None:
        from jaxdoe.problem.model import columns_used

        if (used := columns_used(model, names)) is not None:
            names, named = [name for name in names if name in used], used
    if not names:
        raise ValueError(f"No column of {sheet.source} is left as a factor.")

    numeric = {name for name in names if name not in categorical and _is_numeric(sheet, name)}
    doubts = {
        name: doubt
        for name in names
        if name not in categorical and not (name in named and name in numeric)
        if (doubt := _why_no_factor(sheet, name, name in numeric))
    }
    if doubts:
        reasons = "; ".join(f"{name!r} {doubt}" for name, doubt in doubts.items())
        options = " ".join(f"--ignore {shlex.quote(name)}" for name in doubts)
        raise ValueError(
            f"{sheet.source}: column {reasons}. Add {options}, or insist on a factor with "
            "--factors (numbers) or --categorical (levels)."
        )
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        values = pool.map(
            lambda name: (_numbers if name in numeric else levels)(sheet, name), names
        )
        factors = dict(zip(names, values, strict=True))
    for name in names:
        if name not in numeric | categorical:
            _require_one_spelling(sheet, name, factors[name])
    return pa.table(factors)


def levels_of(factors: pa.Table) -> Levels:
    """The levels in a table that `choose_factors` made."""
    return {
        name: column.chunk(0).dictionary.to_pylist()
        if pa.types.is_dictionary(column.type)
        else None
        for name, column in zip(factors.column_names, factors.columns, strict=True)
    }


def matching_factors(sheet: Sheet, like: Levels) -> pa.Table:
    """The candidates' factors in another sheet, whose other columns may hold anything."""
    return pa.table(
        {
            name: _numbers(sheet, name) if known is None else _known_levels(sheet, name, known)
            for name, known in like.items()
        }
    )


def levels(sheet: Sheet, name: str) -> pa.DictionaryArray:
    """A column as labels, none of them empty."""
    written = sheet.column(name).combine_chunks().dictionary_encode()
    labels = [label(cell) for cell in written.dictionary.to_pylist()]
    column = pa.array(labels, pa.string()).dictionary_encode().take(written.indices)
    if "" in labels:
        raise sheet.fault(_first(column, ""), name, "needs a level. Fill it in, or delete the row.")
    return column


def _known_levels(sheet: Sheet, name: str, known: Collection[str]) -> pa.DictionaryArray:
    column = levels(sheet, name)
    for level in column.dictionary.to_pylist():
        if level not in known:
            problem = f"is no level of the candidates. {suggestion(level, known)}"
            raise sheet.fault(_first(column, level), name, problem)
    return column


def _numbers(sheet: Sheet, name: str) -> np.ndarray:
    cells = sheet.column(name)
    values = sheet.notation.numbers(cells)
    if np.isfinite(values).all():
        return values
    row = int(np.isfinite(values).argmin())
    if matches(cells[row : row + 1], r"^[-+]?\d+([.,]\d+)+$").all():
        problem = "may have a thousands separator. Add --decimal point or --decimal comma."
    else:
        problem = (
            "is not a number. Correct it or delete the row; or name the column in --ignore, "
            "or in --categorical if its values are levels."
        )
        if row == 0 and matches(cells[:1], r"\pL").all():
            problem += f" {ADVICE}"
    raise sheet.fault(row, name, problem)


def _is_numeric(sheet: Sheet, name: str) -> bool:
    """Whether a column is meant as numbers: half its cells or of its values look like them."""
    cells = sheet.column(name)
    if matches(cells[:_SAMPLE_ROWS], DATE).mean() > 0.5:
        return False
    if matches(cells[:_SAMPLE_ROWS], NUMBER_LIKE).all():
        return True
    values, counts = pc.value_counts(cells.filter(matches(cells, "."))).flatten()
    numeric = matches(values, NUMBER_LIKE)
    return len(values) > 0 and max(numeric.mean(), np.average(numeric, weights=counts)) >= 0.5


def _why_no_factor(sheet: Sheet, name: str, is_numeric: bool) -> str | None:
    cells = sheet.column(name)
    if not sheet.header[sheet.names.index(name)].strip() or name.startswith("Unnamed: "):
        return "has no name, like an index"
    if matches(cells[:_SAMPLE_ROWS], DATE).mean() > 0.5 or (is_numeric and _DATE_NAME.search(name)):
        return "holds dates or times"
    if is_numeric:
        counts = _IDENTIFIER_NAME.search(name) and matches(cells, r"^\d+(\.0)?$").all()
        return "numbers the rows" if counts and len(cells.unique()) == len(cells) else None
    if not matches(cells, ".").any():
        return "is empty"
    distinct = len(cells.unique())
    if distinct == len(cells) > 3 or distinct > max(_MANY_LEVELS, len(cells) / 2):
        return "is text that labels the rows"
    return None


def _require_one_spelling(sheet: Sheet, name: str, column: pa.DictionaryArray) -> None:
    seen: dict[str, str] = {}
    for level in column.dictionary.to_pylist():
        if (other := seen.setdefault(folded(level), level)) != level:
            problem = (
                f"is almost {other!r} on line {sheet.lines[_first(column, other)]}. Spell them "
                f"alike, or add --categorical {shlex.quote(name)} if they are different levels."
            )
            raise sheet.fault(_first(column, level), name, problem)


def _first(column: pa.DictionaryArray, level: str) -> int:
    return pc.index(column.cast(pa.string()), level).as_py()
