"""The `estimator` argument: which of the three ways to predict is meant."""

from enum import Enum

from jaxdoe.data.checks import one_of
from jaxdoe.problem.model_error import KernelLike
from jaxdoe.problem.posterior import MOST_PROCESS_RUNS
from jaxdoe.problem.prior import Prior


class Estimator(Enum):
    """The model alone; with its error under one kernel; or a process averaged over kernels."""

    LINEAR = "linear"
    KRIGING = "gp"
    AVERAGED = "gp, averaged over kernels"

    @property
    def argument(self) -> str:
        return "linear" if self is Estimator.LINEAR else "gp"


def read_estimator(
    estimator: str | None,
    prior: Prior | None = None,
    kernel: KernelLike = None,
    noise_variance: float | None = None,
    runs: int = 0,
) -> Estimator:
    """`"gp"` averages, unless the user has said what to take: a kernel, the noise or coefficients.

    It is the default under a transferred prior, for as many `runs` as a process can take.
    """
    has_surface = getattr(prior, "source", None) is not None
    is_open = kernel is None and noise_variance is None and (prior is None or has_surface)
    if estimator is None:
        is_default = is_open and has_surface and runs <= MOST_PROCESS_RUNS
        return Estimator.AVERAGED if is_default else Estimator.LINEAR
    if one_of(estimator, ("linear", "gp"), "estimator") == "linear":
        return Estimator.LINEAR
    return Estimator.AVERAGED if is_open else Estimator.KRIGING
