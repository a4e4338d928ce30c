"""Learning the kernel's weights from the runs, and predicting with the average over them.

Under each of a few hypotheses, the response is an offset, plus a share of the source's surface,
plus σ times a process with a `SumKernel`. The logarithms of the kernel's weights are linear in
standard normal scores θ, and σ² is inverse gamma and integrated out.

The posterior of θ is approximated by a normal distribution N(m, Λ⁻¹), by natural-gradient
variational inference: each step draws θ, averages the slope and the curvature of the log
likelihood over the draws, and takes a damped Newton step. Predictions average over the last
draws, and over the hypotheses by their evidence. A run whose noise seems to exceed three
deviations has its noise variance inflated until it does not, so one wild response does little harm.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import cho_solve, solve_triangular
from jax.scipy.special import gammaln
from jaxtyping import Array, Float

from jaxdoe.core.covariance import variances
from jaxdoe.core.gp.kernel import Components, SumKernel, correlations
from jaxdoe.core.information import factor_of
from jaxdoe.core.numerics import matmul

MOST_AVERAGED = 128
"""More runs than this leave so little doubt about the weights that their mode serves."""

MOST_LEARNT = 512
"""The weights are learnt from no more runs than this."""

_JITTER, _LONGEST_STEP, _WILD = 1e-10, 0.8, 3.0


class Hypothesis(NamedTuple):
    """A prior, or several along a first axis.

    The weights' logarithms are `centre` + `loadings` θ, and `share` multiplies the surface. σ has
    `strength` degrees of freedom about the source's deviation if `anchored`, and else about the
    responses' own. `odds` is the logarithm of the hypothesis's prior weight.
    """

    centre: Float[Any, "... weights"]
    loadings: Float[Any, "... weights scores"]
    share: Float[Any, "..."]
    strength: Float[Any, "..."]
    anchored: Float[Any, "..."]
    odds: Float[Any, "..."]


class PlacedRuns(NamedTuple):
    """Runs that count where `real` is 1. With a source, `y` is on its standardised scale."""

    places: Float[Any, "runs width"]
    y: Float[Any, " runs"]
    real: Float[Any, " runs"]

    def centred(self, values: Array) -> tuple[Float[Array, " runs"], Float[Array, ""]]:
        """The values less their mean over the real runs, and that mean."""
        mean = jnp.where(self.real > 0, values, 0).sum() / jnp.maximum(self.real.sum(), 1)
        return jnp.where(self.real > 0, values - mean, 0), mean

    def residuals(self, share: Array) -> tuple[Float[Array, " runs"], Float[Array, ""]]:
        """What a share of the surface and an offset leave of the responses, and that offset."""
        return self.centred(self.y - share * self.places[:, 0])

    def sample(self, count: int) -> "PlacedRuns":
        """One run from each of `count` stretches. The real runs come first and are no fewer."""
        edges = jnp.arange(count + 1) * self.real.sum().astype(int) // count
        # Multiples of the golden ratio keep out of step with any period in the runs' order.
        offsets = (jnp.arange(count) * 0.6180339887 % 1 * jnp.diff(edges)).astype(int)
        return jax.tree.map(lambda field: field[edges[:-1] + offsets], self)

    def inflated(self, kernel: SumKernel, factors: Float[Array, " runs"]) -> "PlacedRuns":
        """These runs, with each one's noise variance multiplied by its factor."""
        place = kernel.split(self.places)
        return self._replace(places=place._replace(parts=place.parts * factors[:, None]).joined())

    def covariance(self, kernel: SumKernel) -> Float[Array, "runs runs"]:
        """The covariance of the responses. A run that is not real stands alone."""
        shared = kernel(self.places, self.places) * self.real * self.real[:, None]
        own = kernel.noise(self.places) + _JITTER * jnp.diagonal(shared)
        return shared + jnp.diag(jnp.where(self.real > 0, own, 1))


class Ensemble(NamedTuple):
    """Draws of the weights, with their probabilities and their shares of the surface.

    `kernel` has the posterior's typical weights, σ² included. `evidence` is each hypothesis's
    posterior probability, and `freedom` the degrees of freedom of σ².
    """

    draws: Components
    probabilities: Float[Any, " draws"]
    shares: Float[Any, " draws"]
    kernel: SumKernel
    evidence: Float[Any, " hypotheses"]
    freedom: Float[Any, ""]

    def collapsed(self) -> "Ensemble":
        """One draw in place of all, for runs so many that the draws hardly differ."""
        return self._replace(
            draws=jax.tree.map(lambda field: field[None], self.kernel.weights),
            probabilities=jnp.ones_like(self.probabilities[:1]),
            shares=matmul(self.probabilities, self.shares)[None],
        )


class Score(NamedTuple):
    """−log likelihood up to a constant, with its slope and curvature in the weights' logarithms.

    The curvature is `directions`ᵀ`directions`. `variance` is the estimate of σ², and `surprise`
    each run's expected squared noise over its noise variance.
    """

    loss: Float[Any, ""]
    slope: Float[Any, " weights"]
    directions: Float[Any, "runs weights"]
    variance: Float[Any, ""]
    surprise: Float[Any, " runs"]


def score(kernel: SumKernel, runs: PlacedRuns, residuals: Array, strength: Array) -> Score:
    """The marginal likelihood of centred residuals. σ² has `strength` degrees of freedom about 1.

    With covariance K, α = K⁻¹r and Kⱼ = ∂K/∂log wⱼ, the slope is ½ tr((K⁻¹ − ααᵀ/σ²)Kⱼ). The
    curvature is the average information ½ (Kⱼα)ᵀK⁻¹(Kₖα)/σ², less what σ² absorbs. Both are
    written out, because differentiating K would cost one such matrix for each weight.
    """
    factor, real = factor_of(runs.covariance(kernel)), runs.real
    whitened = matmul(residuals, factor)
    alpha, squares = matmul(factor, whitened), matmul(whitened, whitened) + strength
    freedom = jnp.maximum(real.sum() - 1, 0) + strength
    variance = squares / freedom
    pull = (matmul(factor, factor.T) * real - jnp.outer(alpha, alpha) / variance) / 2

    def whole(*matrices: Array) -> tuple[Array, Array]:
        slopes = jnp.stack([jnp.sum(pull * matrix) for matrix in matrices])
        return slopes, jnp.column_stack([matmul(matrix, alpha) for matrix in matrices])

    place, weights, at = kernel.split(runs.places), kernel.weights, kernel.stretched(runs.places)
    rough, gentle, steepness = correlations(at, at)
    columns, gains = place.columns, place.gains
    # Pairs of tr(pull·∂K/∂w) and (∂K/∂w)α, in the order of the weights.
    pairs = [
        (jnp.sum(columns * matmul(pull, columns), 0), columns * matmul(alpha, columns)),
        whole(rough, gentle),
    ]
    if kernel.source is not None:
        nearness, *inherited = kernel.borrowed(runs.places, runs.places)
        slopes = jnp.sum(gains * matmul(pull * nearness, gains), 0)
        pairs += [(slopes, gains * matmul(nearness, gains * alpha[:, None])), whole(*inherited)]
    pairs.append((matmul(jnp.diagonal(pull), place.parts), place.parts * alpha[:, None]))

    # ∂K/∂log precisionⱼ is ∂K/∂r² times (uⱼ − uⱼ′)², which is expanded as uⱼ² − 2uⱼuⱼ′ + uⱼ′².
    decay = weights.smooth[0] * steepness - weights.smooth[1] * gentle / 2
    drag, heard = pull * decay, decay * alpha
    slopes = 2 * (matmul(drag.sum(1), at**2) - jnp.sum(at * matmul(drag, at), 0))
    moves = at**2 * heard.sum(1)[:, None] - 2 * at * matmul(heard, at) + matmul(heard, at**2)
    pairs.append((slopes, moves))

    sizes = jnp.concatenate([*weights[:-1], jnp.ones_like(weights.precision)])
    slope, moves = (jnp.concatenate(part, axis=-1) * sizes for part in zip(*pairs, strict=True))
    directions = matmul(factor.T, moves * real[:, None])
    along = matmul(whitened, directions) / (squares + jnp.sqrt(squares * strength))
    directions = (directions - jnp.outer(whitened, along)) / jnp.sqrt(2 * variance)
    loss = freedom / 2 * jnp.log(squares) - jnp.log(jnp.diagonal(factor)).sum()
    surprise = 1 - 2 * kernel.noise(runs.places) * jnp.diagonal(pull)
    return Score(loss, slope, directions, variance, surprise)


def learn_weights(
    kernel: SumKernel,
    hypotheses: Hypothesis,
    runs: PlacedRuns,
    normals: Float[Array, "steps draws scores"],
    kept: int,
    wild: float = jnp.inf,
) -> tuple[Ensemble, PlacedRuns]:
    """The posterior of the weights, and the runs with the noise of those beyond `wild` inflated.

    `kernel` gives the weights' shapes and the source's kernel.

    Step t draws θ = m + Λ^(−½)·normals[t], so zeros find the posterior's mode. The last step's
    normals must be zeros, as it measures the evidence. The draws of the `kept` steps before it
    join m in the ensemble.
    """
    count = runs.real.sum()
    spread = jnp.sum(runs.centred(runs.y - runs.y[0])[0] ** 2) / jnp.maximum(count - 1, 1)
    eye = jnp.eye(normals.shape[-1], dtype=runs.y.dtype)
    rates = jnp.where(jnp.arange(len(normals)) < len(normals) - 5, 0.8, 0.4).astype(eye.dtype)

    def under(prior: Hypothesis) -> tuple[Array, ...]:
        unit = jnp.where((prior.anchored > 0) | (spread <= 0), 1, spread)
        residuals = runs.residuals(prior.share)[0] / jnp.sqrt(unit)

        def at(scores: Array, runs: PlacedRuns) -> tuple[Array, Score]:
            logs = prior.centre + matmul(prior.loadings, scores)
            drawn = kernel.using(kernel.weights.like(jnp.exp(logs)))
            return logs, score(drawn, runs, residuals, prior.strength)

        def step(state: tuple[Array, ...], given: tuple[Array, ...]) -> tuple[tuple, tuple]:
            (mean, precision, root, inflation), (normal, rate, memory) = state, given
            scores = mean + matmul(normal, root.T)
            logs, found = jax.vmap(at, (0, None))(scores, runs.inflated(kernel, inflation))
            # A draw whose covariance cannot be factorised is left out.
            sound = jnp.isfinite(found.loss)
            found = jax.tree.map(lambda field: jnp.where(sound, field.T, 0).T, found)
            directions = matmul(jnp.concatenate(found.directions), prior.loadings)
            curvature = eye + matmul(directions.T, directions) / len(normal)
            precision = memory * precision + (1 - memory) * curvature
            root = factor_of(precision)
            slope = matmul(found.slope.mean(0), prior.loadings) + mean
            change = matmul(root, matmul(slope, root))
            change /= jnp.maximum(1 / rate, jnp.abs(change).max() / _LONGEST_STEP)
            # Laplace's approximation of the evidence.
            evidence = jnp.log(jnp.diagonal(root)).sum() - matmul(mean, mean) / 2 - found.loss[0]
            evidence = jnp.where(sound[0], evidence, -jnp.inf)
            inflation = jnp.maximum(inflation * found.surprise.mean(0) / wild**2, 1)
            return (mean - change, precision, root, inflation), (logs, found.variance, evidence)

        memories = (0.6 * (jnp.arange(len(normals)) > 0)).astype(eye.dtype)
        start = 0 * eye[0], eye, 0 * eye, jnp.ones_like(runs.y)
        last, (logs, variance, evidence) = lax.scan(step, start, (normals, rates, memories))
        others, strength = jnp.maximum(count - 1, 0), prior.strength
        constant = gammaln((others + strength) / 2) - gammaln(strength / 2)
        constant += strength / 2 * jnp.log(strength) - others / 2 * jnp.log(unit)
        logs, variance = (
            jnp.concatenate([path[-1, :1], *path[len(path) - 1 - kept : -1]])
            for path in (logs, variance)
        )
        evidence = prior.odds + evidence[-1] + constant
        return logs, unit * variance, evidence, others + strength, last[-1]

    logs, variance, evidence, freedom, inflation = jax.vmap(under)(hypotheses)
    evidence, each = jax.nn.softmax(evidence), logs.shape[1]
    logs, variance = jnp.concatenate(logs), variance.ravel()
    probabilities = jnp.repeat(evidence, each) * (variance > 0)
    probabilities /= probabilities.sum()
    draws = kernel.weights.like(jnp.exp(logs))
    typical = jax.tree.map(lambda field: matmul(probabilities * variance, field), draws)
    typical = typical._replace(precision=jnp.exp(matmul(probabilities, jnp.log(draws.precision))))
    shares, kernel = jnp.repeat(hypotheses.share, each), kernel.using(typical)
    ensemble = Ensemble(draws, probabilities, shares, kernel, evidence, matmul(evidence, freedom))
    return ensemble, runs.inflated(kernel, jnp.exp(matmul(evidence, jnp.log(inflation))))


class Conditioned(NamedTuple):
    """An ensemble given the runs. `root` is the Cholesky factor of their typical covariance."""

    ensemble: Ensemble
    runs: PlacedRuns
    offsets: Float[Any, " draws"]
    coefficients: Float[Any, "draws runs"]
    root: Float[Any, "runs runs"]

    def means(self, places: Float[Array, "rows width"]) -> Float[Array, "draws rows"]:
        """Each draw's prediction."""
        ensemble = self.ensemble

        def predict(weights: Components, coefficients: Array) -> Array:
            kernel = ensemble.kernel.using(weights)
            return matmul(kernel(places, self.runs.places), coefficients)

        trends = self.offsets[:, None] + ensemble.shares[:, None] * places[:, 0]
        return trends + jax.vmap(predict)(ensemble.draws, self.coefficients)

    def mean(self, places: Float[Array, "rows width"]) -> Float[Array, " rows"]:
        """The posterior mean."""
        return jnp.sum(self.ensemble.probabilities[:, None] * self.means(places), axis=0)

    def variance(self, places: Float[Array, "rows width"]) -> Float[Array, " rows"]:
        """The true response's variance under the typical kernel, plus that between the draws."""
        kernel, probabilities = self.ensemble.kernel, self.ensemble.probabilities[:, None]
        against = kernel(places, self.runs.places) * self.runs.real
        echo = solve_triangular(self.root, against.T, lower=True)
        between = jnp.sum(probabilities * (self.means(places) - self.mean(places)) ** 2, axis=0)
        return jnp.maximum(variances(kernel, places) - jnp.sum(echo**2, axis=0), 0) + between


def condition(ensemble: Ensemble, runs: PlacedRuns) -> Conditioned:
    """The ensemble, ready to predict from these runs."""

    def solve(weights: Components, share: Array) -> tuple[Array, Array, Array]:
        root = jnp.linalg.cholesky(runs.covariance(ensemble.kernel.using(weights)))
        residuals, offset = runs.residuals(share)
        return offset, cho_solve((root, True), residuals), root

    if len(ensemble.shares) == 1:
        offset, coefficients, root = solve(ensemble.kernel.weights, ensemble.shares[0])
        return Conditioned(ensemble, runs, offset[None], coefficients[None], root)
    # The typical kernel joins the batch: two batched factorisations at once can deadlock a CPU.
    batch = jax.tree.map(lambda *both: jnp.vstack(both), ensemble.draws, ensemble.kernel.weights)
    offsets, coefficients, roots = jax.vmap(solve)(batch, jnp.append(ensemble.shares, 0))
    coefficients = jnp.where(ensemble.probabilities[:, None] > 0, coefficients[:-1], 0)
    return Conditioned(ensemble, runs, offsets[:-1], coefficients, roots[-1])


def infer(
    kernel: SumKernel, hypotheses: Hypothesis, runs: PlacedRuns, normals: Array
) -> Conditioned:
    """The posterior: `learn_weights` and `condition`, at a cost that suits the number of runs."""
    if len(runs.y) <= MOST_AVERAGED:
        return condition(*learn_weights(kernel, hypotheses, runs, normals, 2, _WILD))
    if len(runs.y) <= MOST_LEARNT:
        ensemble, runs = learn_weights(kernel, hypotheses, runs, normals, 0, _WILD)
    else:
        ensemble, _ = learn_weights(kernel, hypotheses, runs.sample(MOST_LEARNT), normals, 0)
    return condition(ensemble.collapsed(), runs)
