"""Which of a sheet's columns are factors."""

import re
import shlex
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxdoe.files.cells import DATE, NUMBER_LIKE, UNCOMPUTED, folded, matches
from jaxdoe.files.notes import note
from jaxdoe.files.options import Columns
from jaxdoe.files.sheet import Sheet
from jaxdoe.files.values import first_row_of, levels, numbers
from jaxdoe.runtime.limits import require_room_for

_SAMPLE = slice(100)
_MANY_LEVELS = 20
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])id($|[\W_])|^(sample|run|row)id$)|[a-z]I[Dd]$")
_COUNTER_NAME = re.compile(
    r"(?i)^(sample|run|specimen|case|obs|observation|record|item|candidate|experiment|#)$"
    r"|(^|[\W_])(index|idx|row|no|nr|number|order)\.?$"
)
"""Unlike an ID, such a column is a factor if its values repeat, as a carbon number's do."""
_BOOKKEEPING_NAME = re.compile(
    r"index|pttype|centerpt|(point|space|build)type|rowstatus|inclexcl"
    r"|(std|standard|run)order\d*|runno(in)?std(order|rp)|std"
)
"""What Minitab, JMP, Design-Expert, MODDE, R and pandas add, in letters and digits only."""
_ADDED_NAME = re.compile(r"(jaxdoe_)*(unit_)?row|level_0")
_BLOCK_NAME = re.compile(r"(jaxdoe)*(random)?blocks?|subplots?")
_PLOT_NAME = re.compile(r"(jaxdoe)*wholeplots?|wp")
_WHOLE = r"^-?\d+([.,]0)?$"
_PATTERN = r"^[-+−0-9aA]+$"
_AMOUNT = re.compile(r"[-+]?\d[\d.,]*\s*([^\d\s.,]\S*)")
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[012])[0-3]\d$"
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datetime|timestamp)($|[\W_])")


def choose_factors(sheet: Sheet, columns: Columns, model: str | None = None) -> pa.Table:
    """The factors, as numbers or levels. A formula needs only the columns that it names."""
    if not len(sheet):
        raise ValueError(f"{sheet.source} has column names but no rows.")
    ignored = set(map(sheet.find, columns.ignore))
    categorical = set(map(sheet.find, columns.categorical))
    named = set(map(sheet.find, columns.factors))
    wanted = (named | categorical if named else set(sheet.names)) - ignored
    names = [name for name in sheet.names if name in wanted]
    if (used := named_by(model, names)) is not None:
        names, named = [name for name in names if name in used], used
    if not names:
        raise ValueError(f"No column of {sheet.source} is left as a factor.")
    require_room_for(sheet.source, (len(sheet), len(names)))

    for name in names:
        sheet.require_computed(name)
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
        values = pool.map(lambda name: (numbers if name in numeric else levels)(sheet, name), names)
        factors = dict(zip(names, values, strict=True))
    for name in names:
        if name not in numeric | categorical:
            _require_one_spelling(sheet, name, factors[name])
        elif name in numeric - named and len(names) > 1 and _counts_rows(factors[name]):
            note(
                f"{sheet.source}: the factor {name!r} counts the rows. If it is an ID, --ignore it."
            )
    return pa.table(factors)


def is_remark(name: str, sheet: Sheet, others: Iterable[Sheet]) -> bool:
    """Whether a column has one text throughout, here and in any other sheet that has it."""
    if sheet.names.count(name) > 1 or len(sheet) < 2:
        return False
    sample = sheet.column(name, _SAMPLE).unique()
    if len(sample) > 1 or matches(sample, f"^$|^{UNCOMPUTED}$|{NUMBER_LIKE}").any():
        return False
    columns = (other.column(name) for other in (sheet, *others) if name in other)
    return all(column.unique().equals(sample) for column in columns)


def could_be_factor(sheet: Sheet, name: str) -> bool:
    """Whether a column would be read as a factor with no question asked."""
    if sheet.names.count(name) > 1 or is_remark(name, sheet, ()):
        return False
    return not _why_no_factor(sheet, name, _is_numeric(sheet, name))


def has_plain_levels(sheet: Sheet, name: str) -> bool:
    """Whether a column would be read as levels without --categorical."""
    if _is_numeric(sheet, name) or _why_no_factor(sheet, name, is_numeric=False):
        return False
    found = sheet.column(name).unique().to_pylist()
    return len(set(map(folded, found))) == len(found)


def named_by(model: str | None, names: Sequence[str]) -> set[str] | None:
    """The columns that a formula reads, or None for a model that takes them all."""
    if model is None:
        return None
    from jaxdoe.model.model import columns_used

    return columns_used(model, names)


def _is_numeric(sheet: Sheet, name: str) -> bool:
    """Whether a column is meant as numbers: half its cells or of its values look like them."""
    sample = sheet.column(name, _SAMPLE)
    if matches(sample, DATE).mean() > 0.5:
        return False
    if matches(sample, NUMBER_LIKE).all():
        return True
    cells = sheet.column(name)
    values, counts = pc.value_counts(cells.filter(matches(cells, "."))).flatten()
    numeric = matches(values, NUMBER_LIKE)
    return len(values) > 0 and max(numeric.mean(), np.average(numeric, weights=counts)) >= 0.5


def _why_no_factor(sheet: Sheet, name: str, is_numeric: bool) -> str | None:
    position, sample = sheet.names.index(name), sheet.column(name, _SAMPLE)
    if not sheet.header[position].strip() or name.startswith(("Unnamed: ", "__index_level_")):
        return "has no name, like an index"
    if name in sheet.index:
        return "is a data frame's index"
    bare = re.sub(r"[\W_]", "", name.lower())
    if _BLOCK_NAME.fullmatch(bare) and matches(sample, _WHOLE).all():
        return f"numbers the blocks (fit and evaluate take --blocks {shlex.quote(name)})"
    if _PLOT_NAME.fullmatch(bare) and matches(sample, _WHOLE).all():
        return f"numbers the whole plots (fit and evaluate take --whole-plots {shlex.quote(name)})"
    is_listed = _BOOKKEEPING_NAME.fullmatch(bare) and (
        not is_numeric or matches(sample, _WHOLE).all()
    )
    if (
        is_listed
        or _ADDED_NAME.fullmatch(name)
        or (bare == "pattern" and matches(sample, _PATTERN).all())
    ):
        return "numbers the rows or describes the design"
    is_dated = is_numeric and (_DATE_NAME.search(name) or matches(sample, _COMPACT_DATE).all())
    if is_dated or (not is_numeric and matches(sample, DATE).mean() > 0.5):
        return "holds dates or times"
    is_identifier = _IDENTIFIER_NAME.search(name)
    if is_numeric and not (is_identifier or _COUNTER_NAME.search(name)):
        return None
    cells = sheet.column(name)
    distinct = len(cells.unique())
    if is_numeric:
        counts = matches(cells, r"^\d+([.,]0)?$").all() and (
            is_identifier or distinct == len(cells)
        )
        return "numbers the rows" if counts else None
    if not matches(cells, ".").any():
        return "is empty"
    if is_identifier or distinct == len(cells) > 3 or distinct > max(_MANY_LEVELS, len(cells) / 2):
        return "is text that labels the rows"
    amounts = [_AMOUNT.fullmatch(cell.strip()) for cell in cells.unique()[_SAMPLE].to_pylist()]
    if distinct > 2 and all(amounts) and len({amount[1] for amount in amounts if amount}) == 1:
        return "has a unit beside each number (move it to the column's name)"
    return None


def _counts_rows(values: np.ndarray) -> bool:
    return len(values) > 5 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _require_one_spelling(sheet: Sheet, name: str, column: pa.DictionaryArray) -> None:
    seen: dict[str, str] = {}
    for level in column.dictionary.to_pylist():
        if (other := seen.setdefault(folded(level), level)) != level:
            problem = (
                f"is almost {other!r} on {sheet.place(first_row_of(column, other))}. Spell them "
                f"alike, or add --categorical {shlex.quote(name)} if they are different levels."
            )
            raise sheet.fault(first_row_of(column, level), name, problem)
