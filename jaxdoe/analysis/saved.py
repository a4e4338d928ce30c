"""Saved fits and priors, built again from the records of their files."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxdoe.analysis.fit import Fit, Fits
from jaxdoe.analysis.fitted import FittedModel
from jaxdoe.analysis.fitted_prior import FittedPrior
from jaxdoe.analysis.mixed import MixedModel
from jaxdoe.analysis.nonlinear import NonlinearPredictor
from jaxdoe.analysis.predictor import Coefficients, KrigingPredictor, LinearPredictor, Predictor
from jaxdoe.analysis.process import ProcessPredictor
from jaxdoe.analysis.split_plot import SplitPlotPredictor
from jaxdoe.analysis.transfer import Priors, TransferredPrior, _Plane
from jaxdoe.core.covariance import RBF, Matern32, Matern52, Stationary
from jaxdoe.core.gp.features import Embedding, Forest, Learners, Locator
from jaxdoe.core.gp.inference import Conditioned, Ensemble, PlacedRuns
from jaxdoe.core.gp.kernel import Components, SumKernel
from jaxdoe.core.regression import Adaptive
from jaxdoe.data.checks import listing
from jaxdoe.data.factors import Factors, Mixture
from jaxdoe.data.table import Table
from jaxdoe.model.model import Model, ModelLike, build_model, is_formula
from jaxdoe.model.nonlinear import MeanFunction, Nonlinear
from jaxdoe.problem.candidates import Candidates
from jaxdoe.problem.model_error import (
    Discrepancy,
    Given,
    KernelLike,
    Origin,
    is_family,
    read_kernel,
)
from jaxdoe.problem.prior import CodedPrior, Prior, Source
from jaxdoe.problem.process import Inputs
from jaxdoe.problem.remoteness import Growth
from jaxdoe.problem.runs import PastRuns
from jaxdoe.runtime.archive import UsageError, read_archive
from jaxdoe.runtime.chunks import Chunks, chunk_rows
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.records import family_values, function_values
from jaxdoe.surrogate.process import ProcessFit
from jaxdoe.surrogate.surface import Surface

# Records whose fields are all that their classes take. `_Loader` has a method for each other one.
_AS_STORED: dict[str, Callable[..., object]] = {
    "fits": Fits,
    "priors": Priors,
    "prior": Prior,
    "fitted_prior": FittedPrior,
    "mixture": Mixture,
    "mixed": MixedModel,
    "coded_prior": CodedPrior,
    "adaptive": Adaptive,
    "model_error": Discrepancy,
    "growth": Growth,
    "rbf": RBF,
    "matern32": Matern32,
    "matern52": Matern52,
    "as_given": lambda: Origin.GIVEN,
    "by_default": lambda: Origin.DEFAULT,
    "from_prior": lambda: Origin.PRIOR,
    "from_responses": lambda: Origin.RESPONSES,
    "from_source": lambda: Origin.SOURCE,
    "learners": Learners,
    "embedding": Embedding,
    "forest": Forest,
    "conditioned": Conditioned,
    "placed_runs": PlacedRuns,
    "ensemble": Ensemble,
    "sum_kernel": SumKernel,
    "components": Components,
    "component_draws": Components,
}


def load(
    path: str | os.PathLike[str],
    model: ModelLike | Mapping[str, ModelLike] = None,
    *,
    kernel: KernelLike | Mapping[str, KernelLike] = None,
) -> Fit | Prior | Fits | Priors:
    """The fit or prior that `save` wrote. The file holds only data, so loading runs none of it.

    Args:
        path: The file.
        model: Only if the model was a function of your own: that function, or its `Nonlinear`.
            If several responses had different ones, a dict by response.
        kernel: Only if the kernel was a function or a class of your own: that kernel, likewise.
    """
    loader = _Loader(Path(path), {"model": model, "kernel": kernel})
    with guarded():
        result = read_archive(loader.path, loader.build)
    for name, value in loader.given.items():
        if value is not None and not loader.used[name]:
            raise ValueError(f"{path} needs no {name} of your own. Leave {name} out.")
        if isinstance(value, Mapping) and (
            spare := [k for k in value if k not in loader.used[name]]
        ):
            raise ValueError(f"{path} needs no {name} for {listing(spare)}. Leave that out.")
    assert isinstance(result, Fit | Prior | Fits | Priors)
    return result


class _Loader:
    """A record is built after its fields, and may use the `latest` object under an earlier tag."""

    def __init__(self, path: Path, given: dict[str, Any]) -> None:
        self.path, self.given, self.response = path, given, ""
        self.used = {name: set[str]() for name in given}
        self.latest: dict[str, Any] = {}

    def build(self, tag: str, fields: dict[str, Any], response: str) -> object:
        self.response = response
        self.latest[tag] = (_AS_STORED.get(tag) or getattr(self, f"_{tag}"))(**fields)
        return self.latest[tag]

    def _fit(self, frame: Candidates, runs: PastRuns, predictor: Predictor, **rest: Any) -> Fit:
        for kernel in type(predictor).__call__, type(predictor).variance:
            jax.eval_shape(kernel, predictor, runs.rows[:2])
        return Fit(_fitted=FittedModel(frame, runs, predictor), **rest)

    def _transferred_prior(self, anchors: Candidates, **rest: Any) -> TransferredPrior:
        model = anchors.model
        return TransferredPrior(anchors=anchors, model=model.given, terms=model.names, **rest)

    def _plane(self, prior: CodedPrior, error: Discrepancy) -> _Plane:
        return _Plane(prior, lambda: error)

    def _source(self, factors: Factors, spare: tuple[str, ...], **surface: Any) -> Source:
        learners = surface["learners"]
        jax.eval_shape(Locator.__call__, Locator(learners.embedding, learners), factors.low[None])
        return Source(Surface(**surface), factors, spare)

    def _frame(self, factors: Factors, rows: np.ndarray, role: str, **rest: Any) -> Candidates:
        table = Table(factors.names, factors.levels, role, rows, rows)
        chunks = Chunks.of(rows, chunk_rows(*rows.shape))
        return Candidates(table, chunks, chunks, factors, **rest).on(rows)

    def _factors(self, levels: tuple[tuple[str, ...] | None, ...], **rest: Any) -> Factors:
        return Factors(levels={k: x for k, x in enumerate(levels) if x is not None}, **rest)

    def _runs(self, blocks: np.ndarray, **rest: Any) -> PastRuns:
        _require_numbered(blocks, "blocks")
        return PastRuns(blocks=blocks, spent=np.full(len(blocks), -1), **rest)

    def _formula(
        self, given: str, is_named: bool, label: str, names: tuple[str, ...], **coding: np.ndarray
    ) -> Model:
        # On too many factors for a named model, the process has only a constant beside it.
        model = build_model(given if is_named or is_formula(given) else "1", self.latest["factors"])
        if model.names != names or model.terms.scale.shape != coding["scale"].shape:
            raise ValueError(f"its terms are not those of the model {given!r}")
        return replace(model, given=given, label=label, terms=replace(model.terms, **coding))

    def _term_function(self, label: str, scale: np.ndarray, **known: Any) -> Model:
        function = self._own("model", f"the function {label}")
        if not callable(function):
            raise self._another("model", "it must be a function from a run to its terms")
        return self._checked(function, label, scale, **known)

    def _mean_function(
        self,
        label: str,
        parameters: np.ndarray,
        keys: tuple[str | int, ...] | None,
        response: str,
        **known: Any,
    ) -> Model:
        function = self._own("model", f"the nonlinear model {label}")
        if isinstance(function, Nonlinear):
            if (function.response, set(function.names)) != (response, set(known["names"])):
                wanted = f"a {response} response and the parameters {listing(known['names'])}"
                raise self._another("model", f"it must have {wanted}")
            function = function.predictor.function
        if not callable(function):
            raise self._another("model", "it must be a Nonlinear, or its function")
        model = Nonlinear(function, MeanFunction(function, keys).named(parameters[0]), response)
        return self._checked(model, label, np.ones(parameters.shape[1]), **known)

    def _checked(
        self,
        given: ModelLike,
        label: str,
        scale: np.ndarray,
        names: tuple[str, ...],
        rows: np.ndarray,
        values: np.ndarray,
    ) -> Model:
        with self._trying("model"):
            model = build_model(given, self.latest["factors"])
            if model.names != names or model.stack:
                raise ValueError("it gives another number of values")
            model = replace(model.rescaled(scale), label=label)
            _require_same(function_values(model, rows), values)
        return model

    def _kernel_function(self, scale: float, rows: np.ndarray, values: np.ndarray) -> Given:
        function = self._own("kernel", "a kernel function")
        if isinstance(function, Stationary) or is_family(function):
            raise self._another("kernel", "it must be a function k(X1, X2)")
        with self._trying("kernel"):
            kernel = read_kernel(function, (), rows)[0]
            assert isinstance(kernel, Given)
            kernel = replace(kernel, scale=scale)
            _require_same(np.asarray(kernel(*jax.device_put((rows, rows)))), values)
        return kernel

    def _kernel_family(self, distances: np.ndarray, values: np.ndarray, **rest: Any) -> Stationary:
        family = self._own("kernel", "a class of kernels")
        if not (isinstance(family, Stationary) or is_family(family)):
            raise self._another("kernel", "it must be a subclass of Stationary")
        with self._trying("kernel"):
            kernel = family(**rest) if is_family(family) else replace(family, **rest)
            _require_same(family_values(kernel, distances), values)
        return kernel

    def _own(self, name: str, kind: str) -> Any:
        given = self.given[name]
        if (own := given.get(self.response) if isinstance(given, Mapping) else given) is None:
            raise UsageError(
                f"{self._subject} was made with {kind} of your own, and a file holds no code. "
                f"Pass it again, in Python: jaxdoe.load(path, {name}=...)."
            )
        self.used[name].add(self.response)
        return own

    @property
    def _subject(self) -> str:
        return f"{self.response!r} in {self.path}" if self.response else str(self.path)

    @contextmanager
    def _trying(self, name: str) -> Iterator[None]:
        """What goes wrong in calling the user's function is no fault of the file."""
        try:
            yield
        except Exception as error:
            raise self._another(name, str(error).rstrip(".")) from error

    def _another(self, name: str, cause: str) -> UsageError:
        return UsageError(
            f"This {name} is not the one that {self._subject} was made with: {cause}."
        )

    def _estimates(
        self, coefficients: np.ndarray, factor: np.ndarray, **rest: Any
    ) -> dict[str, Any]:
        terms = self.latest["frame"].model.terms
        return {"terms": terms, "estimates": Coefficients(coefficients, factor), **rest}

    def _linear(self, **fields: Any) -> LinearPredictor:
        return LinearPredictor(**self._estimates(**fields))

    def _kriging(self, **fields: Any) -> KrigingPredictor:
        placed = self.latest["model_error"].placed(self.latest["frame"].factors)
        return KrigingPredictor(placed=placed, **self._estimates(**fields))

    def _nonlinear(self, **fields: Any) -> NonlinearPredictor:
        fields = self._estimates(**fields)
        weighted = fields.pop("terms")
        terms = replace(weighted, response="normal")
        return NonlinearPredictor(terms=terms, weighted=weighted, **fields)

    def _split_plot(self, **fields: Any) -> SplitPlotPredictor:
        _require_numbered(fields["plots"], "whole plots")
        width = len(fields["coefficients"]) + self.latest["runs"].block_count - 1
        if len(fields["mixed"].coefficients) != width:
            raise ValueError("its coefficients are not those of its terms and blocks")
        return SplitPlotPredictor(**self._estimates(**fields))

    def _process(
        self,
        noise: float,
        degrees: float,
        other_terms: np.ndarray,
        no_block: np.ndarray,
        embedding: Embedding,
        source: Learners | None,
        **fit: Any,
    ) -> ProcessPredictor:
        inputs = Inputs(self.latest["frame"].model.terms, other_terms, no_block)
        return ProcessPredictor(
            noise, degrees, inputs, ProcessFit(Locator(embedding, source), **fit)
        )


def _require_numbered(labels: np.ndarray, name: str) -> None:
    if not len(labels) or labels.min() < 0 or labels.max() >= len(labels):
        raise ValueError(f"its runs' {name} are not numbered from 0")


def _require_same(found: np.ndarray, stored: np.ndarray) -> None:
    """Another machine, or another release of an ODE solver, may change the last digits."""
    slack = 1e-9 * np.abs(np.nan_to_num(stored, posinf=0, neginf=0)).max(0)
    if found.shape != stored.shape or not np.isclose(found, stored, 1e-6, slack, True).all():
        raise ValueError("it gives other values")
