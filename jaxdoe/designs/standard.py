"""The designs that have names, in the user's units."""

from collections.abc import Callable, Collection, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from jaxdoe.data.checks import one_of, shortened, whole_number
from jaxdoe.designs import catalogue
from jaxdoe.designs.design import Design, build_design
from jaxdoe.problem.reading import MOST_RUNS, read_problem, run_count
from jaxdoe.runtime.guard import guarded
from jaxdoe.space import Space
from jaxdoe.space.axis import Axis

_CENTRE_RUNS = 3
_MOST_FRACTION = 4096
_ROMAN = {3: "III", 4: "IV", 5: "V", 6: "VI", 7: "VII", 8: "VIII"}


class _Array(NamedTuple):
    """Runs × factors, as positions among each factor's levels. `note` goes in the summary."""

    positions: np.ndarray
    model: str
    note: str


def standard(space: Space, kind: str, n: int | None = None, seed: int = 0) -> Design:
    """A classical design, in a random order. It brings a model that its runs can estimate.

    Args:
        space: The factors. A range is run at its ends, and for three levels at its middle too.
        kind: `"factorial"`, `"fractional"`, `"plackett-burman"`, `"orthogonal-array"`,
            `"definitive"`, `"box-behnken"` or `"central-composite"`.
        n: The number of runs, which must be one that this kind has. By default, its usual one.
        seed: The random seed, for the run order.

    >>> design = standard(Space({name: (0, 10) for name in "abcdef"}), "definitive")
    >>> len(design), design.model
    (13, 'linear')
    """
    if not isinstance(space, Space):
        raise ValueError("space must be a Space. To choose among the rows of a table, use optimal.")
    title, fewest, build = KINDS[one_of(kind, KINDS, "kind of standard design")]
    random = np.random.default_rng(whole_number(seed, "seed", 0))
    n, domain = None if n is None else run_count(n), space.domain
    axes = domain.feasible_set.axes
    varied = [k for k, axis in enumerate(axes) if axis.low < axis.high]
    try:
        if len(varied) < fewest:
            raise ValueError(f"it needs {fewest} or more factors that vary. Use optimal.")
        positions, model, note = build([axes[k] for k in varied], n)
        points = np.tile(domain.feasible_set.low, (len(positions), 1))
        for k, column in zip(varied, positions.T, strict=True):
            points[:, k] = _settings(axes[k], column.max() + 1)[column]
        if broken := domain.broken_by(points):
            raise ValueError(
                f"its runs would break {' and '.join(broken)}. Use optimal, which keeps to any "
                "rule, or change the factors."
            )
    except ValueError as error:
        raise ValueError(f"There is no such {title} design: {error}") from None
    with guarded():
        problem = read_problem(space, len(points), model, None)
    candidates = problem.candidates
    return build_design(
        f"{title} design",
        candidates.chosen(None, random.permutation(points)),
        candidates.table,
        candidates.factors,
        problem.existing,
        problem.summary() | {"array": note},
        model=model,
        terms=candidates.model.names,
    )


def _factorial(axes: Sequence[Axis], n: int | None) -> _Array:
    levels = [len(axis.levels) or 2 for axis in axes]
    if (size := prod(levels)) > MOST_RUNS:
        raise ValueError(
            f'it would have {size:,} runs, and the most is {MOST_RUNS:,}. Use "fractional", '
            '"orthogonal-array" or optimal.'
        )
    copies = _size(n, range(size, MOST_RUNS + 1, size), size) // size
    return _Array(
        np.tile(catalogue.full_factorial(levels), (copies, 1)),
        _with_squares("interaction", axes, levels),
        " × ".join(map(str, levels)) + f", {copies} times" * (copies > 1),
    )


def _fractional(axes: Sequence[Axis], n: int | None) -> _Array:
    count = _require_levels(axes, [2])
    sizes = [2**power for power in range(count.bit_length(), count + 1)]
    sizes = [size for size in sizes if size <= _MOST_FRACTION]
    n = _size(n, sizes, 1 << (2 * count - 1).bit_length())
    positions, resolution = catalogue.fraction(count, n)
    is_full = resolution > count
    return _Array(
        positions,
        "interaction" if is_full or resolution >= 5 else "linear",
        "the full factorial" if is_full else f"resolution {_ROMAN.get(resolution, resolution)}",
    )


def _plackett_burman(axes: Sequence[Axis], n: int | None) -> _Array:
    count = _require_levels(axes, [2])
    sizes = range(count // 4 * 4 + 4, catalogue.MOST_HADAMARD + 1, 4)
    n = _size(n, sizes, sizes.start)
    return _Array(catalogue.hadamard(count, n), "linear", f"{count} of {n - 1} columns")


def _orthogonal_array(axes: Sequence[Axis], n: int | None) -> _Array:
    """A range has two levels, or three if only those give `n` runs."""
    two, three = ([len(axis.levels) or count for axis in axes] for count in (2, 3))
    arrays: dict[int, np.ndarray] = {}
    sizes = range(len(axes) // 4 * 4 + 4, catalogue.MOST_HADAMARD + 1, 4) if max(two) == 2 else ()
    for levels in two, three:
        for array in catalogue.orthogonal_arrays(levels):
            arrays.setdefault(len(array), array)
        if n is None and (arrays or sizes):
            break
    n = _size(n, {*arrays, *sizes}, min([*arrays, *sizes], default=0))
    positions = catalogue.hadamard(len(axes), n) if n in sizes else arrays[n]
    levels = (positions.max(axis=0) + 1).tolist()
    powers = " × ".join(f"{count}^{levels.count(count)}" for count in sorted(set(levels)))
    return _Array(positions, _with_squares("linear", axes, levels), f"L{n}, {powers}")


def _definitive(axes: Sequence[Axis], n: int | None) -> _Array:
    """More runs come from the design for more factors."""
    import pydoe

    _require_levels(axes, [2, 3])
    is_pair = np.array([len(axis.levels) == 2 for axis in axes])
    if is_pair.all():
        raise ValueError('every factor has two levels. Use "fractional" or "plackett-burman".')
    pairs = int(is_pair.sum())
    _require_middles([axis for axis in axes if len(axis.levels) != 2], [3])
    arrays: dict[int, np.ndarray] = {}
    for spare in range(24):
        array = pydoe.definitive_screening_design(len(axes) - pairs, pairs, n_fake_factors=spare)
        arrays.setdefault(len(array), array)
    signs = arrays[_size(n, arrays, min(arrays))].astype(int)
    signs = signs[:, np.argsort(np.argsort(is_pair, kind="stable"))]
    note = "main effects are clear of interactions and squares"
    return _Array(np.where(is_pair, signs > 0, signs + 1), "linear", note)


def _box_behnken(axes: Sequence[Axis], n: int | None) -> _Array:
    import pydoe

    _require_middles(axes, [3])
    edges = pydoe.bbdesign(len(axes), center=0).astype(int) + 1
    n = _size(n, range(len(edges) + 1, 2 * len(edges) + 1), len(pydoe.bbdesign(len(axes))))
    positions = np.pad(edges, [(0, n - len(edges)), (0, 0)], constant_values=1)
    return _Array(positions, "quadratic", f"{len(edges)} runs, and {n - len(edges)} at the centre")


def _central_composite(axes: Sequence[Axis], n: int | None) -> _Array:
    """The star is at the factors' ends. So is the cube, unless a factor has five levels."""
    _require_middles(axes, [3, 5])
    count = len(axes)
    cubes = [2**power for power in range(count + 1) if 2**power <= _MOST_FRACTION]
    least = catalogue.least_fraction(count, 5) if count**2 <= _MOST_FRACTION else np.inf
    # A size is made with the largest cube that leaves room for the star and a centre run.
    cube_of = {
        cube + 2 * count + centre: cube
        for cube in cubes
        if cube >= least
        for centre in range(1, cube + 2 * count + 1)
    }
    n = _size(n, cube_of, min(cube_of, default=0) + _CENTRE_RUNS - 1)
    middle = np.array([len(axis.levels) // 2 or 1 for axis in axes])
    cube, star = 2 * catalogue.fraction(count, cube_of[n])[0] - 1, np.diag(middle)
    centre = np.zeros((n - len(cube) - 2 * count, count), int)
    note = f"{len(cube)} runs on the cube, {2 * count} on the axes and {len(centre)} at the centre"
    return _Array(middle + np.vstack([cube, star, -star, centre]), "quadratic", note)


KINDS: dict[str, tuple[str, int, Callable[[Sequence[Axis], int | None], _Array]]] = {
    "factorial": ("full factorial", 1, _factorial),
    "fractional": ("fractional factorial", 2, _fractional),
    "plackett-burman": ("Plackett-Burman", 2, _plackett_burman),
    "orthogonal-array": ("orthogonal-array", 2, _orthogonal_array),
    "definitive": ("definitive screening", 3, _definitive),
    "box-behnken": ("Box-Behnken", 3, _box_behnken),
    "central-composite": ("central composite", 2, _central_composite),
}
"""For each kind: its title, the fewest factors that it takes, and what builds its array."""


def _size(n: int | None, sizes: Collection[int], usual: int) -> int:
    if not sizes:
        raise ValueError("the catalogue has none for so many factors and levels. Use optimal.")
    if (n := n or usual) not in sizes:
        raise ValueError(
            f"n is {n:,}, but for these factors it can be "
            f"{shortened([str(size) for size in sorted(sizes)])}. optimal takes any n."
        )
    return n


def _require_levels(axes: Sequence[Axis], counts: Sequence[int]) -> int:
    """How many factors there are. Each must be a range, or have one of these numbers of levels."""
    for axis in axes:
        if not axis.is_range and len(axis.levels) not in counts:
            raise ValueError(
                f"{axis.name!r} has {len(axis.levels)} levels, and each factor must be a range or "
                f'have {" or ".join(map(str, counts))}. "factorial" and optimal take any levels, '
                'and "orthogonal-array" many.'
            )
    return len(axes)


def _require_middles(axes: Sequence[Axis], counts: Sequence[int]) -> None:
    _require_levels(axes, counts)
    for axis in axes:
        if axis.is_categorical:
            raise ValueError(
                f'{axis.name!r} is categorical, so it has no middle. Use "orthogonal-array" or '
                "optimal."
            )
        if (np.abs(axis.values + axis.values[::-1] - axis.low - axis.high) > axis.tolerance).any():
            raise ValueError(
                f"the levels of {axis.name!r}, {axis}, are not symmetric about their middle. Make "
                'them so, or use "orthogonal-array" or optimal.'
            )


def _settings(axis: Axis, count: int) -> np.ndarray:
    """The factor's levels, or `count` evenly spaced settings from one end of it to the other."""
    if not axis.step:
        return axis.spaced(count)
    clicks = (axis.width + axis.tolerance) // axis.step
    if clicks % (count - 1):
        raise ValueError(
            f"{axis.name!r}, {axis}, has no setting at its middle. Give it an even number of steps."
        )
    return axis.neat(axis.low + axis.step * np.linspace(0, clicks, count))


def _with_squares(model: str, axes: Sequence[Axis], levels: Sequence[int]) -> str:
    """The named model, as a formula with their squares if numeric factors have over two levels."""
    names = [axis.name if axis.name.isidentifier() else f"`{axis.name}`" for axis in axes]
    curved = [k for k, axis in enumerate(axes) if levels[k] > 2 and not axis.is_categorical]
    if not curved:
        return model
    terms = " + ".join(names)
    if model == "interaction" and len(names) > 1:
        terms = f"({terms})^2"
    return " + ".join([terms, *(f"{names[k]}^2" for k in curved)])
