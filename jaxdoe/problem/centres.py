"""The runs at the centre of a table or a space."""

import numpy as np

from jaxdoe.problem.candidates import Chosen
from jaxdoe.problem.problem import Problem
from jaxdoe.space import Domain

_SAMPLE = 4096


class Centres:
    """A factor with no middle, being categorical or having two values, takes its levels in turn.

    The others are at the `middle`, or as near to it as a candidate is.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, candidates = problem, problem.candidates
        factors, self.domain = candidates.factors, candidates.domain
        self.middle, self.width = (factors.low + factors.high) / 2, factors.high - factors.low
        self.points = np.asarray(candidates.table.values, float)
        inner = np.count_nonzero((self.points > factors.low) & (self.points < factors.high), 0)
        if self.domain is not None and not candidates.is_listed:
            self.points = self.domain.sample(_SAMPLE, np.random.default_rng(0))
            inner += self.domain.feasible_set.is_range
            self._to_centroid(self.domain)
        else:
            for parts, _ in factors.mixtures:
                self.middle[list(parts)] = self.points[:, parts].mean(0)
        self.levels = {
            k: np.unique(self.points[:, k])
            for k in range(len(self.middle))
            if k in factors.levels or not inner[k]
        }
        if len(self.levels) == len(self.middle):
            raise ValueError(
                "center_points needs a factor with a middle: a range, or three or more numeric "
                "levels. Add such levels, or use repeats for pure error."
            )

    def _to_centroid(self, domain: Domain) -> None:
        """Factors that rules tie together go to their mean, in round numbers if they can."""
        matrix, bound = domain.equalities
        width = np.where(self.width > 0, self.width, 1)
        repair = width[:, None] * np.linalg.pinv(matrix * self.width)
        plain = self.middle + repair @ (bound - matrix @ self.middle)
        for columns, nodes, weights in domain.quadrature():
            self.middle[list(columns)] = weights @ nodes
        # A mean from quadrature is not exact, so a plain centre that it confirms is preferred.
        unit = 10 ** np.floor(np.log10(width) - 2)
        rounded = np.rint(self.middle / unit) * unit
        self.middle = np.where(np.abs(plain - self.middle) <= 0.01 * width, plain, rounded)
        self.middle += repair @ (bound - matrix @ self.middle)

    def placed(self, blocks: np.ndarray) -> Chosen:
        """A centre point for each of these blocks. Those in a whole plot share its hard setting."""
        hard, found = list(self.problem.hard), list[tuple[int, np.ndarray]]()
        for turn, block in enumerate(blocks):
            target, first = self.middle.copy(), int(np.argmax(blocks == block))
            plot = len(np.unique(blocks[:first]))
            # Taking turns with the blocks would tie a level to a block.
            rank = np.count_nonzero(
                (blocks < block) | (blocks == block) & (np.arange(len(blocks)) < turn)
            )
            for k, levels in self.levels.items():
                target[k] = levels[(plot if k in hard else rank) % len(levels)]
            exact = hard if first < turn else []
            if exact:
                target[hard] = found[first][1][hard]
            found.append(self._nearest(target, exact, [point for _, point in found]))
        rows, points = map(np.array, zip(*found, strict=True))
        return Chosen(rows if self.problem.candidates.is_listed else None, points, None)

    def _nearest(
        self, target: np.ndarray, exact: list[int], earlier: list[np.ndarray]
    ) -> tuple[int, np.ndarray]:
        """A candidate with the target's `exact` factors, and as far as can be with its levels."""
        points = self.points
        if self.domain is not None and not self.problem.candidates.is_listed:
            own = self.domain.feasible_set.closest(target[None])
            own = np.array(
                [[a.neat(own[:, k])[0] for k, a in enumerate(self.domain.feasible_set.axes)]]
            )
            own = self.domain.dials.settings(own)
            points = np.vstack([own[self.domain.feasible(own)], *earlier, points])
        distances = np.zeros(len(points))
        for k, column in enumerate(points.T):
            if k in exact:
                distances[column != target[k]] = np.inf
            elif k in self.levels:
                distances += len(target) * (column != target[k])
            else:
                distances += ((column - target[k]) / self.width[k]) ** 2
        row = int(np.argmax(distances <= distances.min() + 1e-12))
        return row, points[row]
