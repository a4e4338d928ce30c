"""The main job on simulated data, for someone who has no file yet."""

from time import perf_counter

import jaxdoe as doe
from jaxdoe.cli.runtime import configure_jax

_CANDIDATES, _FACTORS, _RUNS, _RANDOM_DESIGNS = 100_000, 8, 25, 1000
_CORRELATION = 0.7
_KNOWN_SLOPES, _KNOWN_VARIANCE, _VAGUE_VARIANCE = 4, 0.01, 100


def demo() -> None:
    """Choose 25 of 100,000 simulated candidates in three ways. Needs no file and writes none."""
    configure_jax()
    import numpy as np

    generator = np.random.default_rng(0)
    lags = np.arange(_FACTORS)
    correlation = _CORRELATION ** np.abs(lags - lags[:, None])
    candidates = generator.multivariate_normal(np.zeros(_FACTORS), correlation, _CANDIDATES)
    variances = np.full(_FACTORS + 1, float(_VAGUE_VARIANCE))
    variances[1 : _KNOWN_SLOPES + 1] = _KNOWN_VARIANCE
    prior = doe.Prior(np.zeros(_FACTORS + 1), variances, noise_variance=1)

    def scores(runs: np.ndarray) -> np.ndarray:
        terms = np.column_stack([np.ones(_RUNS), runs])
        information = terms.T @ terms
        both = np.stack([information, information + np.diag(1 / variances)])
        return np.linalg.det(both / _RUNS) ** (1 / len(variances))

    def show(name: str, values: np.ndarray, seconds: str = "") -> None:
        print(f"{name:<26}{values[0]:>6.3f}{values[1]:>14.3f}{seconds:>9}".rstrip(), flush=True)

    print(
        f"Simulated data: {_CANDIDATES:,} candidates with {_FACTORS} correlated factors.\n"
        f"Which {_RUNS} runs tell most about a linear model? Higher D is better.\n"
        f"The prior says that {_KNOWN_SLOPES} of the slopes are already known well.\n\n"
        f"{'design':<26}{'D':>6}{'D with prior':>14}{'seconds':>9}"
    )
    draws = [generator.choice(candidates, _RUNS, replace=False) for _ in range(_RANDOM_DESIGNS)]
    chance = np.array([scores(runs) for runs in draws])
    show(f"random, median of {_RANDOM_DESIGNS:,}", np.median(chance, axis=0))
    show(f"random, best of {_RANDOM_DESIGNS:,}", chance.max(axis=0))
    for name, choose in {
        "Kennard-Stone": lambda: doe.kennard_stone(candidates, _RUNS),
        "D-optimal": lambda: doe.optimal(candidates, _RUNS),
        "Bayesian D-optimal": lambda: doe.optimal(candidates, _RUNS, prior=prior),
    }.items():
        start = perf_counter()
        show(name, scores(choose().runs), f"{perf_counter() - start:.1f}")
    print(
        "\nD is det(information / runs)^(1 / terms). The times include compilation.\n"
        f"On your own data: jaxdoe optimal candidates.csv -n {_RUNS} -o runs.csv"
    )
