"""Kennard-Stone under scikit-learn's conventions, with no need of scikit-learn."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from importlib import import_module
from itertools import combinations
from numbers import Integral
from typing import Any, TypedDict, TypeVar, Unpack

import jax
import jax.numpy as jnp
import narwhals as nw
import numpy as np

from jaxdoe.data.checks import probability, whole_number
from jaxdoe.data.labels import label_codes
from jaxdoe.data.table import as_frame, read_once, require_same_order
from jaxdoe.data.types import Labels, TableLike
from jaxdoe.designs.kennard_stone import kennard_stone
from jaxdoe.runtime.devices import adopted
from jaxdoe.runtime.guard import guarded

Splittable = TypeVar("Splittable", bound=TableLike | Sequence[object])


class SplitOptions(TypedDict, total=False):
    """The arguments of `KennardStoneSplit`."""

    test_size: float | None
    train_size: float | None
    scale: bool
    metric: str
    components: int | None


@dataclass(frozen=True)
class KennardStoneSplit:
    """A splitter for scikit-learn's `cv` argument: one split, which trains on the picks.

    The test rows lie inside the training rows, so their error is that of interpolation, and
    usually lower than a random split's.

    Args:
        test_size: A share of the rows, or a number; with groups, of the groups. By default what
            `train_size` leaves, or a quarter.
        train_size: Likewise. If the two leave rows over, those are the next picks.
        scale: As for `kennard_stone`.
        metric: As for `kennard_stone`.
        components: As for `kennard_stone`.

    >>> next(KennardStoneSplit(test_size=2).split([0, 1, 4, 9, 10]))
    (array([0, 4, 2]), array([1, 3]))
    """

    _: KW_ONLY
    test_size: float | None = None
    train_size: float | None = None
    scale: bool = True
    metric: str = "euclidean"
    components: int | None = None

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
        """The training rows in pick order, and the test rows in the table's. `y` is not used."""
        X = read_once(X)
        require_same_order(y, X, "y", "X")
        rows = _length(X)
        require_same_order(groups, X, "groups", "X")
        codes = label_codes(X, groups, rows, "groups", "rows of X")
        units = np.arange(rows) if codes is None else codes
        count = int(units.max(initial=-1)) + 1
        trained, tested = self._sizes(count, "rows" if codes is None else "groups")
        options: dict[str, Any] = {"metric": self.metric, "components": self.components}
        picks = kennard_stone(X, count - tested, scale=self.scale, groups=groups, **options).indices
        assert picks is not None
        first = np.sort(np.unique(units[picks], return_index=True)[1])[:trained]
        train = picks[np.isin(units[picks], units[picks[first]])]
        yield train, np.setdiff1d(np.arange(rows), picks)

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
    """Each array's training rows, then its test rows, by Kennard-Stone on the first array.

    Args:
        arrays: Arrays, lists, frames or series of one length. Each comes back as its own kind.
            The first may be a lazy frame, which is collected.
        groups: A label for each row, or the name of a column of labels. No group is divided.
        options: Those of `KennardStoneSplit`.

    >>> train_test_split([0, 1, 4, 9, 10], list("abcde"), train_size=3)
    [[0, 10, 4], [1, 9], ['a', 'e', 'c'], ['b', 'd']]
    """
    tables: list[Any] = list(arrays)
    if arrays and isinstance(nw.from_native(tables[0], pass_through=True), nw.LazyFrame):
        tables[0] = read_once(tables[0])
    named = {f"arrays[{k}]": table for k, table in enumerate(tables)} | {"groups": groups}
    for owner, role in combinations(named, 2):
        require_same_order(named[role], named[owner], role, owner)
    lengths = [_length(table) for table in tables]
    if len(set(lengths)) != 1:
        raise ValueError(f"Give one or more arrays of the same length, not of lengths {lengths}.")
    parts = next(KennardStoneSplit(**options).split(tables[0], groups=groups))
    return [_taken(table, rows) for table in tables for rows in parts]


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
