"""Training and test sets under scikit-learn's conventions, with no need of scikit-learn."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from importlib import import_module
from itertools import combinations
from numbers import Integral
from typing import Any, TypeAlias, TypedDict, TypeVar, Unpack

import jax
import jax.numpy as jnp
import narwhals as nw
import numpy as np

from jaxdoe.data.checks import one_of, probability, whole_number
from jaxdoe.data.labels import label_codes
from jaxdoe.data.table import as_frame, as_table, read_once, require_same_order
from jaxdoe.data.types import Labels, TableLike
from jaxdoe.designs.kennard_stone import first_row
from jaxdoe.problem.geometry import Geometry, euclidean, geometry_of
from jaxdoe.problem.reading import read_table_of
from jaxdoe.runtime.devices import adopted
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.progress import silent
from jaxdoe.search.filling.energy import representatives
from jaxdoe.search.kennard_stone.picks import spread
from jaxdoe.search.kennard_stone.variants import duplex, spxy
from jaxdoe.space import Space

Splittable = TypeVar("Splittable", bound=TableLike | Sequence[object])
Seed: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"


class SplitOptions(TypedDict, total=False):
    """The arguments of `KennardStoneSplit`."""

    test_size: float | None
    train_size: float | None
    method: str
    stratify: Labels | bool | None
    start: str | int
    scale: bool | None
    metric: str
    components: int | None
    random_state: Seed
    shuffle: bool


@dataclass(frozen=True)
class KennardStoneSplit:
    """A splitter for scikit-learn's `cv` argument: one split, chosen by distances.

    Args:
        test_size: A share of the rows, or a number; with groups, of the groups. By default what
            `train_size` leaves, or a quarter.
        train_size: Likewise. If the two leave rows over, those are the next picks.
        method: `"kennard-stone"` trains on its picks, so the test rows lie inside the training
            rows and score better than new data will. `"spxy"` does so with the distance in `y`
            added. `"duplex"` gives both parts their share of the extremes. `"energy"` gives both
            the table's own distribution.
        stratify: A class for each row, the name of a column of them, or `True` for `y`. Each class
            is split by itself, in the same proportions.
        start: As for `kennard_stone`.
        scale: As for `kennard_stone`.
        metric: As for `kennard_stone`.
        components: As for `kennard_stone`.
        random_state: The seed of `"energy"`; by default 0. The other methods are not random.
        shuffle: With `False`, the training rows stay in the table's order instead of coming in the
            order of the picks. It does not change which rows they are.

    >>> next(KennardStoneSplit(test_size=2).split([0, 1, 4, 9, 10]))
    (array([0, 4, 2]), array([1, 3]))
    """

    _: KW_ONLY
    test_size: float | None = None
    train_size: float | None = None
    method: str = "kennard-stone"
    stratify: Labels | bool | None = None
    start: str | int = "pair"
    scale: bool | None = None
    metric: str = "euclidean"
    components: int | None = None
    random_state: Seed = None
    shuffle: bool = True

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        return 1

    def get_metadata_routing(self) -> object:
        """Ask scikit-learn for `groups`. Only scikit-learn calls this."""
        routing = import_module("sklearn.utils.metadata_routing")
        request = routing.MetadataRequest(owner=type(self).__name__)
        request.split.add_request(param="groups", alias=True)
        return request

    def split(
        self, X: TableLike, y: TableLike | Labels | None = None, groups: Labels | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The training rows, then the test rows. Only SPXY and `stratify=True` use `y`."""
        self._check(y, groups)
        if isinstance(X, Space):
            raise ValueError("Only a table can be split. Give space.grid() or space.sample(n).")
        X = read_once(X)
        require_same_order(y, X, "y", "X")
        rows, labels = _length(X), y if self.stratify is True else self.stratify
        codes = label_codes(X, groups, rows, "groups", "rows of X")
        strata = label_codes(X, None if labels is False else labels, rows, "stratify", "rows of X")
        units = np.arange(rows) if codes is None else codes
        unit = "rows" if codes is None else "groups"
        sizes = self._sizes(int(units.max(initial=-1)) + 1, unit)
        random, parts = _generator(self.random_state), []
        with guarded():
            named = [name for name in (groups, labels) if isinstance(name, str)]
            frame = as_frame(X)
            factors = (
                X if frame is None else frame.drop([k for k in frame.columns if str(k) in named])
            )
            table, made, _ = read_table_of(factors, None, None)
            geometry = geometry_of(table, made.rows, self.metric, self.scale, self.components)
            responses = self._responses(y, rows) if self.method == "spxy" else None
            for at, counts in _strata(strata, units, sizes, unit):
                own = responses and responses.of_rows(at), None if codes is None else codes[at]
                train, test = self._parts(geometry.of_rows(at), *own, counts, random)
                parts.append((at[train], at[test]))
        train, test = map(np.concatenate, zip(*parts, strict=True))
        is_ordered = self.shuffle and strata is None and self.method != "energy"
        yield train if is_ordered else np.sort(train), np.sort(test)

    def _check(self, y: object, groups: object) -> None:
        one_of(self.method, ("kennard-stone", "duplex", "spxy", "energy"), "method")
        if not isinstance(self.shuffle, bool | np.bool_):
            raise ValueError(f"shuffle must be True or False, not {self.shuffle!r}.")
        if y is None and (self.method == "spxy" or self.stratify is True):
            asked = "stratify=True" if self.stratify is True else 'method="spxy"'
            raise ValueError(f"{asked} needs y. Give the responses after the factors.")
        if self.method == "energy" and groups is not None:
            raise ValueError('method="energy" cannot keep groups whole. Use method="duplex".')
        if self.start != "pair" and self.method != "kennard-stone":
            raise ValueError('start applies only to method="kennard-stone".')
        if not (isinstance(self.start, str) or self.stratify is None or self.stratify is False):
            raise ValueError('One row cannot start every class of stratify. Use start="center".')

    def _responses(self, y: Any, rows: int) -> Geometry:
        if len(table := as_table(y, "y")) != rows:
            raise ValueError(f"y has {len(table):,} rows, but X has {rows:,}.")
        none = np.empty((0, len(table.names)))
        return euclidean(table, none, self.scale is None or self.scale)

    def _parts(
        self,
        geometry: Geometry,
        responses: Geometry | None,
        groups: np.ndarray | None,
        sizes: tuple[int, int],
        random: np.random.Generator,
    ) -> Sequence[np.ndarray]:
        """The training and test rows of one class."""
        if self.method == "duplex":
            return duplex(geometry, sizes, groups)
        rows, available = np.arange(geometry.chunks.count), np.ones(geometry.chunks.count, bool)
        if self.method == "energy":
            parts = [rows, rows]
            # What the smaller part leaves represents the table too.
            for k in np.argsort(sizes):
                parts[k] = rows[available]
                if sizes[k] < len(parts[k]):
                    parts[k] = representatives(geometry, sizes[k], available, random, silent)
                available[parts[k]] = False
            return parts
        units = rows if groups is None else groups
        if not (n := len(np.unique(units)) - sizes[1]):
            return rows[:0], rows
        if responses:
            picks = spxy(geometry, responses, n, groups)
        else:
            picks = spread(geometry, n, available, groups, silent, first_row(self.start, geometry))
        first = np.sort(np.unique(units[picks], return_index=True)[1])[: sizes[0]]
        return picks[np.isin(units[picks], units[picks[first]])], np.setdiff1d(rows, picks)

    def _sizes(self, count: int, unit: str) -> tuple[int, int]:
        """Shares round as in scikit-learn: up for the test, and down for the training."""

        def size(value: float, name: str, rounded: Callable[[float], int]) -> int:
            if isinstance(value, Integral):
                return whole_number(value, name)
            return rounded(probability(value, name) * count)

        if self.train_size is None:
            tested = size(
                0.25 if self.test_size is None else self.test_size, "test_size", math.ceil
            )
            trained = count - tested
        else:
            trained = size(self.train_size, "train_size", math.floor)
            tested = count - trained
            if self.test_size is not None:
                tested = size(self.test_size, "test_size", math.ceil)
        if min(trained, tested) < 1 or trained + tested > count:
            raise ValueError(
                f"train_size={self.train_size} and test_size={self.test_size} do not split "
                f"{count:,} {unit} into two parts. Leave at least one for each."
            )
        return trained, tested


def train_test_split(
    *arrays: Splittable, groups: Labels | None = None, **options: Unpack[SplitOptions]
) -> list[Splittable]:
    """Each array's training rows, then its test rows, by the distances in the first array.

    Args:
        arrays: Arrays, lists, frames or series of one length. Each comes back as its own kind.
            The first may be a lazy frame, which is collected. The second is `y`.
        groups: A label for each row, or the name of a column of labels. No group is divided.
        options: Those of `KennardStoneSplit`.

    >>> train_test_split([0, 1, 4, 9, 10], list("abcde"), train_size=3)
    [[0, 10, 4], [1, 9], ['a', 'e', 'c'], ['b', 'd']]
    """
    tables: list[Any] = list(arrays)
    if arrays and isinstance(nw.from_native(tables[0], pass_through=True), nw.LazyFrame):
        tables[0] = read_once(tables[0])
    named = {f"arrays[{k}]": table for k, table in enumerate(tables)}
    named |= {"groups": groups, "stratify": options.get("stratify")}
    for owner, role in combinations(named, 2):
        require_same_order(named[role], named[owner], role, owner)
    lengths = [_length(table) for table in tables]
    if len(set(lengths)) != 1:
        raise ValueError(f"Give one or more arrays of the same length, not of lengths {lengths}.")
    y = tables[1] if len(tables) > 1 else None
    parts = next(KennardStoneSplit(**options).split(tables[0], y, groups))
    return [_taken(table, rows) for table in tables for rows in parts]


def _strata(
    strata: np.ndarray | None, units: np.ndarray, sizes: tuple[int, int], unit: str
) -> Iterator[tuple[np.ndarray, tuple[int, int]]]:
    """Each class's rows, and how many of its `units` train and test."""
    if strata is None:
        yield np.arange(len(units)), sizes
        return
    classes = strata[np.unique(units, return_index=True)[1]]
    if (is_mixed := classes[units] != strata).any():
        raise ValueError(
            f"The group of row {is_mixed.argmax()} (counting from 0) has several classes of "
            "stratify. Give each group one class, or leave out groups or stratify."
        )
    if len(counts := np.bincount(classes)) > min(sizes):
        raise ValueError(
            f"stratify has {len(counts):,} classes, but one part has only {min(sizes):,} {unit}. "
            "Merge or bin the classes, or make that part larger."
        )
    trained = _shared(sizes[0], counts)
    tested = _shared(sizes[1], counts - trained)
    members = np.split(np.argsort(strata, kind="stable"), np.cumsum(np.bincount(strata))[:-1])
    yield from zip(members, zip(trained.tolist(), tested.tolist(), strict=True), strict=True)


def _shared(total: int, counts: np.ndarray) -> np.ndarray:
    """`total` in proportion to the `counts`, with what is left going to the largest remainders."""
    shares, remainders = np.divmod(total * counts, counts.sum())
    shares[np.argsort(-remainders, kind="stable")[: total - shares.sum()]] += 1
    return shares


def _generator(seed: Seed) -> np.random.Generator:
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(0 if seed is None else whole_number(seed, "random_state", least=0))


def _length(data: Any) -> int:
    frame = as_frame(data)
    shape = np.shape(data) if frame is None else frame.shape
    if not shape:
        raise ValueError(f"Only arrays and frames can be split, not {data!r}. Name any option.")
    return shape[0]


def _taken(data: Any, rows: np.ndarray) -> Any:
    if isinstance(data, list | tuple | range):
        return [data[row] for row in rows]
    if isinstance(data, jax.Array):
        with guarded():
            return jnp.asarray(adopted(data)[rows])
    wrapped = nw.from_native(data, pass_through=True, allow_series=True)
    return nw.to_native(wrapped[rows], pass_through=True)
