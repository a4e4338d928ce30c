"""Design of experiments in JAX: which few runs to make, from millions of candidates."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# It has to see a fork that comes before any verb is loaded. It does not import JAX.
from jaxdoe.runtime import forks as _forks  # noqa: F401

if TYPE_CHECKING:
    from jaxdoe import core as core
    from jaxdoe.analysis.compare import Comparison as Comparison
    from jaxdoe.analysis.compare import compare as compare
    from jaxdoe.analysis.evaluate import Report as Report
    from jaxdoe.analysis.evaluate import evaluate as evaluate
    from jaxdoe.analysis.fit import Fit as Fit
    from jaxdoe.analysis.fit import Fits as Fits
    from jaxdoe.analysis.fit import fit as fit
    from jaxdoe.analysis.fitted_prior import FittedPrior as FittedPrior
    from jaxdoe.analysis.sample_size import runs_for_power as runs_for_power
    from jaxdoe.analysis.saved import load as load
    from jaxdoe.analysis.transfer import Priors as Priors
    from jaxdoe.analysis.transfer import TransferredPrior as TransferredPrior
    from jaxdoe.analysis.transfer import transfer as transfer
    from jaxdoe.core.covariance import RBF as RBF
    from jaxdoe.core.covariance import Matern32 as Matern32
    from jaxdoe.core.covariance import Matern52 as Matern52
    from jaxdoe.designs.approximate import Weights as Weights
    from jaxdoe.designs.approximate import approximate as approximate
    from jaxdoe.designs.design import Design as Design
    from jaxdoe.designs.forecast import Forecast as Forecast
    from jaxdoe.designs.forecast import forecast as forecast
    from jaxdoe.designs.kennard_stone import kennard_stone as kennard_stone
    from jaxdoe.designs.optimal import optimal as optimal
    from jaxdoe.designs.robust import risk as risk
    from jaxdoe.designs.robust import robust as robust
    from jaxdoe.designs.space_filling import space_filling as space_filling
    from jaxdoe.designs.splitting import KennardStoneSplit as KennardStoneSplit
    from jaxdoe.designs.splitting import train_test_split as train_test_split
    from jaxdoe.designs.standard import standard as standard
    from jaxdoe.designs.utility import maximise_utility as maximise_utility
    from jaxdoe.files.table import read_table as read_table
    from jaxdoe.model.nonlinear import Nonlinear as Nonlinear
    from jaxdoe.problem.prior import Prior as Prior
    from jaxdoe.space import Space as Space
    from jaxdoe.studies.refineries import simulated_refineries as simulated_refineries
    from jaxdoe.studies.sequential import Campaigns as Campaigns
    from jaxdoe.studies.sequential import sequential_study as sequential_study
    from jaxdoe.studies.study import Study as Study
    from jaxdoe.studies.study import study as study

# Names load on first use, so that `jaxdoe --help` does not wait for JAX.
_HOMES = {
    "compare": "analysis.compare",
    "Comparison": "analysis.compare",
    "evaluate": "analysis.evaluate",
    "fit": "analysis.fit",
    "Fit": "analysis.fit",
    "Fits": "analysis.fit",
    "Priors": "analysis.transfer",
    "Report": "analysis.evaluate",
    "load": "analysis.saved",
    "transfer": "analysis.transfer",
    "FittedPrior": "analysis.fitted_prior",
    "runs_for_power": "analysis.sample_size",
    "TransferredPrior": "analysis.transfer",
    "Matern32": "core.covariance",
    "Matern52": "core.covariance",
    "RBF": "core.covariance",
    "approximate": "designs.approximate",
    "Design": "designs.design",
    "Forecast": "designs.forecast",
    "forecast": "designs.forecast",
    "kennard_stone": "designs.kennard_stone",
    "optimal": "designs.optimal",
    "risk": "designs.robust",
    "robust": "designs.robust",
    "space_filling": "designs.space_filling",
    "KennardStoneSplit": "designs.splitting",
    "train_test_split": "designs.splitting",
    "standard": "designs.standard",
    "maximise_utility": "designs.utility",
    "Weights": "designs.approximate",
    "read_table": "files.table",
    "Nonlinear": "model.nonlinear",
    "Prior": "problem.prior",
    "Space": "space",
    "Campaigns": "studies.sequential",
    "Study": "studies.study",
    "simulated_refineries": "studies.refineries",
    "sequential_study": "studies.sequential",
    "study": "studies.study",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "core":
        return import_module("jaxdoe.core")
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxdoe' has no attribute {name!r}")
    return getattr(import_module(f"jaxdoe.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "core"]
