"""The risks of several responses as one, so that the same search serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import jax
import jax.numpy as jnp
import numpy as np

from jaxdoe.core.pytree import Pytree
from jaxdoe.core.risk import Risk, Sites
from jaxdoe.search.robust.objective import Features, RiskObjective

_Described = tuple[jax.Array, jax.Array, jax.Array]


class _JointFeatures(Pytree):
    parts: list[Features]

    def __call__(self, rows: jax.Array) -> list[_Described]:
        return [part(rows) for part in self.parts]


class _JointRisk(Pytree):
    """A weighted sum of risks of one kind, with the methods of a `Risk` that a search calls.

    Each field of its sites is a tuple with an entry for each risk. Their links are stacked.
    """

    parts: list[Risk]
    weights: np.ndarray

    def sites(self, *described: _Described) -> Sites:
        own = [part.sites(*each) for part, each in zip(self.parts, described, strict=True)]
        return Sites._make(zip(*own, strict=True))

    def links(self, runs: Sites, sites: Sites) -> jax.Array:
        each = zip(self.parts, _apart(runs), _apart(sites), strict=True)
        return jnp.concatenate([part.links(*own) for part, *own in each])

    def after(
        self, runs: Sites, among: jax.Array, live: jax.Array, sites: Sites, links: jax.Array
    ) -> jax.Array:
        inner, outer = (jnp.split(x, len(self.parts)) for x in (among, links))
        each = zip(self.parts, _apart(runs), inner, _apart(sites), outer, strict=True)
        return self._sum([part.after(a, b, live, c, d) for part, a, b, c, d in each])

    def rough(self, count: int) -> Self:
        return replace(self, parts=[part.rough(count) for part in self.parts])

    def __call__(self, runs: Sites, live: jax.Array) -> jax.Array:
        each = zip(self.parts, _apart(runs), strict=True)
        return self._sum([part(own, live) for part, own in each])

    def _sum(self, risks: list[jax.Array]) -> jax.Array:
        return jnp.tensordot(self.weights, jnp.stack(risks), 1)


def _apart(sites: Sites) -> list[Sites]:
    return [Sites._make(own) for own in zip(*sites, strict=True)]


@dataclass(frozen=True)
class JointObjective:
    """The mean of the risks, each over its `spread`. Their candidates have the same factors."""

    parts: Sequence[RiskObjective]

    @cached_property
    def features(self) -> Features:
        return cast(Features, _JointFeatures([part.features for part in self.parts]))

    @cached_property
    def searched(self) -> Risk:
        weights = 1 / np.array([part.spread * len(self.parts) for part in self.parts])
        return cast(Risk, _JointRisk([part.searched for part in self.parts], weights))

    def value(self, rows: np.ndarray) -> float:
        return float(np.mean([part.value(rows) / part.spread for part in self.parts]))
