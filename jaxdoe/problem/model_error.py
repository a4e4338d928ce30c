"""How far responses are from the model: a smooth error and noise, as given or as learnt."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxdoe.core.covariance import Kernel, Matern32, Matern52, Runs, Stationary
from jaxdoe.core.likelihood import Settings, learn
from jaxdoe.core.pytree import Pytree
from jaxdoe.data.checks import listing
from jaxdoe.data.factors import Factors
from jaxdoe.data.levels import indicator_layout, indicators
from jaxdoe.data.table import Table, as_frame
from jaxdoe.problem.remoteness import NO_GROWTH, Bulk, Growth, remoteness_of
from jaxdoe.runtime.chunks import scattered
from jaxdoe.runtime.compiling import compiled
from jaxdoe.runtime.padding import bucket, padded
from jaxdoe.runtime.rank import significant, square_root
from jaxdoe.runtime.traced import TracedFunction

# Below this share of the kernel's variance, noise no longer keeps a kriging system solvable.
_LEAST_NOISE = 1e-10
_CHECKED_ROWS = 64


class Origin(Enum):
    """Where a setting came from, in a summary's words."""

    GIVEN = "as given"
    DEFAULT = "the default"
    PRIOR = "the prior's"
    RESPONSES = "learnt from the responses"
    SOURCE = "learnt from the source"


class Given(Pytree):
    """A user's own kernel, times `scale`."""

    scale: Any
    function: TracedFunction = field(metadata={"static": True})

    def __call__(self, left: jax.Array, right: jax.Array) -> jax.Array:
        return self.scale * jnp.asarray(self.function(left, right), left.dtype)


class Placed(Pytree):
    """A kernel on `places`, where a categorical factor has an indicator for each level."""

    kernel: Kernel
    layout: tuple[np.ndarray, np.ndarray] | None

    def places(self, rows: Any) -> Any:
        return rows if self.layout is None else indicators(rows, *self.layout)


KernelLike = Stationary | type[Stationary] | Callable[[jax.Array, jax.Array], ArrayLike] | None
"""A kernel with its settings, a family of them, or a JAX function k(X1, X2)."""

_covariances = compiled(Given.__call__)


@dataclass(frozen=True)
class Discrepancy:
    """`kernel` is on the factors `names`, and `variance` is its mean k(x, x).

    `origin` and `noise_origin` say where the two came from.
    """

    kernel: Stationary | Given
    names: tuple[str, ...]
    variance: float
    noise: float
    origin: Origin
    noise_origin: Origin
    growth: Growth = NO_GROWTH

    def __post_init__(self) -> None:
        object.__setattr__(self, "noise", max(self.noise, _LEAST_NOISE * self.variance))

    def scaled(self, scale: float) -> Self:
        """With every variance multiplied by `scale`."""
        name = "scale" if isinstance(self.kernel, Given) else "variance"
        return replace(
            self,
            kernel=replace(self.kernel, **{name: scale * getattr(self.kernel, name)}),
            variance=scale * self.variance,
            noise=scale * self.noise,
            growth=self.growth.scaled(scale),
        )

    def placed(self, factors: Factors) -> Placed:
        """For rows of `factors`, which may be in another order. Any others do not count."""
        if isinstance(self.kernel, Given):
            return Placed(self.kernel, None)
        by_name = dict(zip(self.names, self.kernel.lengthscale, strict=True))
        lengths = np.array([by_name.get(name, np.inf) for name in factors.names])
        layout = indicator_layout(factors)
        kernel = replace(self.kernel, lengthscale=lengths[layout[0]])
        return Placed(kernel, layout if factors.levels else None)

    def summary(self) -> dict[str, str]:
        if isinstance(self.kernel, Given):
            shown = getattr(self.kernel.function.function, "__name__", "function").strip("<>")
        else:
            lengths = [f"{length:.3g}" for length in self.kernel.lengthscale]
            shown = f"{type(self.kernel).__name__}, variance {self.variance:.4g}, length scales "
            shown += ", ".join(lengths[:12] + ["…"] * (len(lengths) > 12))
        return {
            "kernel": f"{shown} ({self.origin.value})",
            "noise": f"variance {self.noise:.4g} ({self.noise_origin.value})",
        }


def is_family(kernel: Any) -> bool:
    """Whether `kernel` is a class such as `RBF`, whose settings are still to be found."""
    return isinstance(kernel, type) and issubclass(kernel, Stationary)


def require_one_order(kernel: KernelLike, table: Table) -> None:
    """A list of length scales is ambiguous if a frame has its factors in another order."""
    frame, names = as_frame(table.source), table.names
    if frame is None or not isinstance(kernel, Stationary) or np.size(kernel.lengthscale) == 1:
        return
    if tuple(name for name in map(str, frame.columns) if name in names) != names:
        raise ValueError(
            f"The prior has its factors in another order ({listing(names)}), so give the kernel's "
            "length scales as a dict by name."
        )


def read_kernel(
    kernel: Any, names: tuple[str, ...], rows: np.ndarray
) -> tuple[Stationary | Given, float]:
    """The `kernel` argument, checked on some `rows`, and its mean variance."""
    if isinstance(kernel, Stationary):
        variance = float(_positive(kernel.variance, "variance", ()))
        lengths = kernel.lengthscale
        if isinstance(lengths, Mapping):
            if set(lengths) != set(names):
                raise ValueError(
                    f"The kernel has length scales for {listing(lengths)}, but the factors are "
                    f"{listing(names)}."
                )
            lengths = [lengths[name] for name in names]
        lengths = _positive(lengths, "lengthscale", (len(names),))
        return replace(kernel, variance=variance, lengthscale=lengths), variance
    if not callable(kernel):
        raise ValueError(
            f"kernel must be such as jaxdoe.RBF(1.0, 0.5), or a function k(X1, X2), not {kernel!r}."
        )
    rows = rows[:: -(-len(rows) // _CHECKED_ROWS)]
    try:
        given = Given(1.0, TracedFunction.of(kernel, rows[:1], rows[:1]))
        matrix = np.asarray(_covariances(given, rows, rows))
    except (TypeError, ValueError, LookupError) as error:
        raise ValueError(
            "kernel must be a function k(X1, X2) of two arrays of rows × factors, written in "
            f"jax.numpy. Calling it raised {type(error).__name__}: {error}"
        ) from error
    if matrix.shape != (len(rows),) * 2 or not np.isfinite(matrix).all():
        raise ValueError(
            f"kernel must give a finite number for each pair of rows, but on {len(rows)} rows it "
            f"gave shape {matrix.shape}, with {np.isfinite(matrix).sum()} finite."
        )
    slack = 1e-6 * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > slack or np.linalg.eigvalsh(matrix)[0] < -slack:
        raise ValueError("kernel is no covariance: it is not symmetric and positive semidefinite.")
    return given, float(np.diag(matrix).mean())


def _positive(value: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    try:
        numbers = np.broadcast_to(np.asarray(value, dtype=float), shape).copy()
    except (TypeError, ValueError):
        each = f", or one for each of the {shape[0]} factors" if shape else ""
        raise ValueError(f"The kernel's {name} must be one number{each}, not {value!r}.") from None
    if not (numbers > 0).all() or (not shape and np.isinf(numbers)):
        raise ValueError(f"The kernel's {name} must be positive, not {value!r}.")
    return numbers


LEARNT_FAMILY = Matern52
NOISE_SHARE = 0.2
"""The default noise's part of the variance about the model."""

MOST_ROWS = 512
# Length scales, in deviations times √factors. The default's designs do well over a wide range of
# true ones. Learning starts longer, from where the likelihood has a slope in every factor.
_DEFAULT_LENGTH, _FIRST_LENGTH = 0.4, 0.8
_GROWTH, _REACH = 0.25, 0.99
_DOUBT = 1.5

_learn = compiled(learn, "thorough", static_argnums=0)


def default_error(
    family: Any,
    factors: Factors,
    rows: np.ndarray,
    total: float,
    to_learn: bool,
) -> Discrepancy:
    """An error of variance `total`, noise included, on a region like these rows.

    Typical rows are √(2·factors) deviations apart, so length scales grow with that root.
    """
    from scipy.special import chdtri

    sources, levels = indicator_layout(factors)
    deviations = np.sqrt(np.bincount(sources, indicators(rows, sources, levels).var(0)))
    usual, length = (LEARNT_FAMILY, _FIRST_LENGTH) if to_learn else (Matern32, _DEFAULT_LENGTH)
    lengths = length * np.sqrt(np.count_nonzero(deviations)) * deviations
    variance = (1 - NOISE_SHARE) * total
    kernel = (family or usual)(variance, np.where(lengths > 0, lengths, np.inf))
    # With no responses to go by, a row is remote if a normal cloud would seldom reach it.
    numeric = max(len(factors.names) - len(factors.levels), 1)
    growth = Growth.through([chdtri(numeric, 1 - _REACH) / numeric], [0], _GROWTH * total)
    noise = NOISE_SHARE * total
    return Discrepancy(
        kernel, factors.names, variance, noise, Origin.DEFAULT, Origin.DEFAULT, growth
    )


def suffice(observed: int, unknown_terms: int, factors: Factors) -> bool:
    """Whether so many responses can tell a kernel's settings."""
    return observed - unknown_terms >= len(factors.names) + 8


def learnt_error(
    guess: Discrepancy,
    free: tuple[bool, bool],
    factors: Factors,
    data: tuple[np.ndarray, np.ndarray, np.ndarray],
    prior_rows: np.ndarray,
    origin: Origin,
) -> Discrepancy:
    """`guess`, with its kernel and its noise fitted to `data` if they are `free`.

    `data` is rows, their terms, and their responses less the prior's mean. The prior's rows have
    noise of variance 1.
    """
    assert isinstance(guess.kernel, Stationary)
    chosen = scattered(len(data[0]), MOST_ROWS)
    rows, terms, y = (part[chosen] for part in data)
    count, size, total = len(rows), bucket(len(rows), 64), guess.variance + guess.noise
    sources, levels = indicator_layout(factors)
    remoteness = np.asarray(remoteness_of(padded(rows, size), Bulk.of(rows, factors)))[:count]

    # The terms are made orthonormal, and a direction that nothing informs gets a unit prior.
    stacked = np.concatenate([terms / np.sqrt(total), prior_rows])
    axes, singular, _ = np.linalg.svd(stacked, full_matrices=False)
    informed = significant(singular / singular[0])
    axes *= informed
    known = square_root(axes[count:], np.diag(1.0 * ~informed))
    real, length = 1.0 * (np.arange(size) < count), size + len(known)
    runs = Runs(
        padded(indicators(rows, sources, levels), size),
        real,
        np.concatenate([padded(axes[:count], size, 0), known]),
        np.where(np.arange(length) < count, 1e-8, 1),
    )
    # Remote rows get a noise of their own, or a few wild ones would bend the kernel.
    parts = padded(np.column_stack([np.ones(count), (remoteness - 1).clip(0) ** 2]), length, 0)
    noise = np.array([guess.noise / total, _GROWTH * free[0]])
    start = Settings(guess.variance / total, guess.kernel.lengthscale, noise)
    doubt = Settings(
        2 * _DOUBT * free[0],
        np.full(len(factors.names), _DOUBT * free[0]),
        2 * _DOUBT * np.array(free[::-1], float),
    )
    scores = padded(y / np.sqrt(total), length, 0)
    variance, lengths, noise = map(
        np.asarray, _learn(type(guess.kernel), runs, scores, parts, sources, start, doubt)
    )
    error = guess
    if free[0]:
        kernel = replace(guess.kernel, variance=float(total * variance), lengthscale=lengths)
        error = replace(error, kernel=kernel, variance=kernel.variance, origin=origin)
    return replace(error, noise=float(total * noise[0]), noise_origin=origin) if free[1] else error
