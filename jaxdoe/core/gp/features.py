"""From rows of factors to places: the coding of the factors, and a source's surface."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxdoe.core.gp.kernel import Components, Place, SumKernel
from jaxdoe.core.information import factor_of, inverse
from jaxdoe.core.numerics import matmul, squared_norms

DEPTH = 16
"""No tree is deeper."""


class Coded(NamedTuple):
    """Rows on a scale without units. `remoteness` is 1 on average among typical rows."""

    columns: Float[Any, "rows columns"]
    coordinates: Float[Any, "rows coordinates"]
    remoteness: Float[Any, " rows"]

    def place(self) -> Place:
        """The place of each row when there is no source."""
        ones = jnp.ones_like(self.remoteness)[:, None]
        parts = jnp.column_stack([ones, jnp.maximum(self.remoteness - 1, 0) ** 2])
        return Place(0 * ones, parts, self.columns, ones[:, :0], self.coordinates, ones[:, :0])


class Embedding(NamedTuple):
    """Codes rows. Each input is a numeric factor, an extra regressor or a level's indicator.

    Inputs come in that order. Input j reads column `positions[j]`, or whether that column holds
    `levels[j]`, and is standardised. `axes` whitens the numeric factors. `warp` has, for each of
    them, the c, s, m and v of (asinh((z − c)/s) − m)/v, which removes skew and long tails.
    A wide table has no warp: its coordinates are its principal components, and `tail` maps those
    back so that what they leave out is kept too. `reach` scales each coordinate, and `shares`
    weights the squares that make up a row's remoteness.
    """

    positions: Int[Any, " inputs"]
    levels: Int[Any, " indicators"]
    centre: Float[Any, " inputs"]
    scale: Float[Any, " inputs"]
    axes: Float[Any, "numeric components"]
    warp: Float[Any, "4 narrow"]
    tail: Float[Any, "components wide"]
    reach: Float[Any, " coordinates"]
    shares: Float[Any, " bases"]

    @property
    def is_wide(self) -> bool:
        return self.tail.shape[1] > 0

    def __call__(self, rows: Float[Array, "rows factors"]) -> Coded:
        values, numbers = rows[:, self.positions], len(self.positions) - len(self.levels)
        values = jnp.concatenate([values[:, :numbers], values[:, numbers:] == self.levels], axis=1)
        standard = (values - self.centre) * self.scale
        numeric, others = standard[:, : len(self.axes)], standard[:, len(self.axes) :]
        whitened = matmul(numeric, self.axes)
        if self.is_wide:
            bases, remoteness = whitened, matmul(whitened**2, self.shares)
            columns = [whitened, numeric - matmul(whitened, self.tail)]
        else:
            shift, width, middle, spread = self.warp
            bases = (jnp.arcsinh((numeric - shift) / width) - middle) / spread
            remoteness = matmul(numeric**2, self.shares)
            # A bounded version of each factor, close to its standardised rank, and two bends.
            rank = 1.7 * jnp.tanh(0.75 * bases)
            shapes = bases, rank, 1.4 * jnp.cos(1.8 * rank), 0.8 * jnp.sin(2.7 * rank), whitened
            columns = [numeric, *(fading(remoteness)[:, None] * shape for shape in shapes)]
        return Coded(
            jnp.column_stack([jnp.ones_like(remoteness), *columns, others]),
            jnp.concatenate([bases, standard[:, numbers:]], axis=1) * self.reach,
            remoteness,
        )


def fading(remoteness: Float[Array, " rows"]) -> Float[Array, " rows"]:
    """1 up to two deviations out in every factor at once, ½ at about four and a half, then 0."""
    return 1 / (1 + (jnp.maximum(remoteness - 4, 0) / 16) ** 2)


class Forest(NamedTuple):
    """Regression trees, with all their nodes in one list.

    A row goes to a node's second child if its `feature` exceeds the `threshold`, and else to the
    first. A leaf is both of its own children.
    """

    roots: Int[Any, " trees"]
    feature: Int[Any, " nodes"]
    threshold: Float[Any, " nodes"]
    children: Int[Any, "nodes 2"]
    value: Float[Any, " nodes"]

    def __call__(self, points: Float[Array, "rows features"]) -> Float[Array, " rows"]:
        roots, feature, threshold, children, value = map(jnp.asarray, self)

        def descend(_: Array, nodes: Array) -> Array:
            above = jnp.take_along_axis(points, feature[nodes], axis=1) > threshold[nodes]
            return children[nodes, above.astype(nodes.dtype)]

        start = jnp.broadcast_to(roots, (len(points), len(roots)))
        return value[lax.fori_loop(0, DEPTH, descend, start)].mean(axis=1)


class Learners(NamedTuple):
    """A source's standardised response by three models: a process, trees and a plane.

    The process predicts with `coefficients` on its covariance with the `anchors`. `hearing` maps
    the covariance with the first anchors to an echo, whose products are what the source's
    responses took off the process's covariance. `blend` weights the three models. `span` holds a
    low and a high quantile of the response.
    """

    embedding: Embedding
    weights: Components
    anchors: Float[Any, "anchors width"]
    coefficients: Float[Any, " anchors"]
    hearing: Float[Any, "first first"]
    forest: Forest
    slopes: Float[Any, " coordinates"]
    intercept: Float[Any, ""]
    blend: Float[Any, " 3"]
    span: Float[Any, " 2"]

    def place(self, rows: Float[Array, "rows factors"], coded: Coded) -> Place:
        """The places of new rows, which the new response's own embedding gives as `coded`."""
        old = self.embedding(rows)
        theirs = old.place().joined()
        against = SumKernel(self.weights)(theirs, self.anchors)
        echo = matmul(against[:, : len(self.hearing)], self.hearing)
        models = jnp.column_stack(
            [
                matmul(against, self.coefficients),
                self.forest(old.coordinates),
                matmul(old.coordinates, self.slopes) + self.intercept,
            ]
        )
        # Far from both the source's rows and the typical new ones, the surface fades to its mean.
        kept = fading(jnp.minimum(old.remoteness, coded.remoteness))[:, None]
        whole = matmul(models, self.blend)[:, None]
        surface, disagreement = kept * whole, kept * (models - whole) / 3**0.5
        low, high = self.span
        height = jnp.maximum(surface - low, 0)
        middling = 4 * height * jnp.maximum(high - surface, 0) / (high - low) ** 2
        own = coded.place()
        doubt = squared_norms(disagreement), (whole - surface) ** 2
        return Place(
            surface,
            jnp.column_stack([own.parts, *doubt]),
            jnp.column_stack([own.columns, surface, disagreement]),
            jnp.column_stack([surface, height, middling, disagreement]),
            own.coordinates,
            jnp.column_stack([theirs, echo]),
        )


class Locator(NamedTuple):
    """The map from rows of the new factors to places."""

    embedding: Embedding
    source: Learners | None

    def __call__(self, rows: Float[Array, "rows factors"]) -> Float[Array, "rows width"]:
        coded = self.embedding(rows)
        return (coded.place() if self.source is None else self.source.place(rows, coded)).joined()


def summarise(
    kernel: SumKernel, places: Array, y: Array, real: Array, anchors: int, first: int
) -> tuple[Float[Array, " anchors"], Float[Array, "first first"]]:
    """A process's `coefficients` and `hearing`, with its first places as the anchors.

    The process is projected on its values at the anchors, which is exact if every place is one.
    """
    eye, live = jnp.eye(anchors, dtype=y.dtype), real[:anchors]
    against = kernel(places[:anchors], places) * live[:, None] * real
    among = against[:, :anchors]
    whitening = factor_of(among + eye * (1e-10 * jnp.diagonal(among) + 1 - live))
    whitened = matmul(whitening.T, against)
    noise = kernel.noise(places) + 1e-10 * among[0, 0]
    covariance = inverse(eye + matmul(whitened / noise, whitened.T))
    coefficients = matmul(whitening, matmul(covariance, matmul(whitened, y / noise)))
    # This lies strictly between 0 and I, so what it leaves of the covariance is never negative.
    learnt = jnp.linalg.cholesky((eye - (1 - 1e-6) * covariance)[:first, :first])
    return coefficients, matmul(whitening[:first, :first], learnt) * live[:first]
