"""What a saved fit or prior holds.

`RECORDS` is the format. Tags and field names are in users' files, and never change their meaning.
Class names and attribute paths only say where today's code keeps a value, and no file has them.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxdoe.runtime.chunks import scattered

# A field is a form, or a form and where its value is: an attribute's path, or a function of the
# object and of the latest object under each tag. docs/saving.md explains the forms.
_Getter = str | Callable[[Any, Mapping[str, Any]], object]
_CHECKED_ROWS, _KERNEL_ROWS = 64, 16


class Record:
    """The fields that are stored, in this order, of objects of the class `holder`."""

    def __init__(self, holder: str, /, **fields: str | tuple[str, _Getter]) -> None:
        self.holder = holder
        self.fields = {k: (x, k) if isinstance(x, str) else x for k, x in fields.items()}


def _checked_rows(frame: Any, count: int = _CHECKED_ROWS) -> np.ndarray:
    return np.asarray(frame.table.values)[scattered(len(frame.table), count)]


def function_values(model: Any, rows: np.ndarray) -> np.ndarray:
    """What a user's model is known by: its terms, or its predictor at the estimates."""
    if model.is_linear:
        return np.asarray(model.terms(rows))
    at = model.terms.draws[0]
    return np.asarray(jax.vmap(model.terms.predictor, (0, None))(rows, at)).reshape(-1, 1)


def family_values(kernel: Any, distances: np.ndarray) -> np.ndarray:
    """What a user's class of kernels is known by: its correlation at these distances."""
    return np.asarray(replace(kernel, variance=1.0, lengthscale=1.0)(distances, np.zeros(1)))[:, 0]


def _kernel_rows(_: object, latest: Mapping[str, Any]) -> np.ndarray:
    if "frame" in latest:
        return _checked_rows(latest["frame"], _KERNEL_ROWS)
    return np.random.default_rng(0).integers(2, size=(8, len(latest["model_error"].names))) * 1.0


def _levels(factors: Any, _: object) -> list[tuple[str, ...] | None]:
    return [factors.levels.get(k) for k in range(len(factors.names))]


_DISTANCES = np.append(0, np.logspace(-2, 2, 17))
_SHOWN = {"title": "text", "summary": "text{}"}
_NORMAL = {
    "mean": "float[terms]",
    "covariance": "float[terms terms]",
    "noise_variance": "number",
}
_LEARNT = {**_SHOWN, **_NORMAL, "root": "float[terms terms]", "response": "text?"}
_OWN_MODEL: dict[str, str | tuple[str, _Getter]] = {
    "label": "text",
    "names": "text[terms]",
    "rows": ("float[checked factors]", lambda _, latest: _checked_rows(latest["frame"])),
    "values": (
        "float[checked outputs]",
        lambda model, latest: function_values(model, _checked_rows(latest["frame"])),
    ),
}
_NOISE = {"noise": "number", "degrees": "number"}
_ESTIMATES: dict[str, str | tuple[str, _Getter]] = {
    **_NOISE,
    "coefficients": ("float[terms]", "estimates.values"),
    "factor": ("float[terms terms]", "estimates.factor"),
}
_STATIONARY = {"variance": "number", "lengthscale": "float[kernel_factors]"}
_ORIGIN = "as_given|by_default|from_prior|from_responses|from_source"
_COMPONENTS = ("linear", "smooth", "local", "inherited", "noise", "precision")

RESULTS = "fit|prior|transferred_prior|fitted_prior|fits|priors"
RECORDS = {
    # Results
    "fit": Record(
        "Fit",
        **_SHOWN,
        worth="number?",
        is_least_squares=("flag", "_is_least_squares"),
        frame=("frame", "_fitted.reader"),
        runs=("runs", "_fitted.runs"),
        error=("model_error?", "_error"),
        predictor=("linear|kriging|nonlinear|split_plot|process", "_fitted.predictor"),
    ),
    "prior": Record("Prior", **_NORMAL),
    "transferred_prior": Record(
        "TransferredPrior",
        **_SHOWN,
        # Of a source that cannot fit the linear model, these are empty.
        mean="float[known]",
        covariance="float[known known]",
        noise_variance="number",
        root="float[known known]",
        response="text?",
        worth="number",
        anchors="frame",
        source="source?",
        plane=("plane|text", "_plane"),
    ),
    "fitted_prior": Record(
        "FittedPrior",
        **_LEARNT,
        terms="text[terms]",
        degrees="number",
        anchors="frame?",
        coded=("coded_prior", "_coded"),
    ),
    "fits": Record("Fits", title="text", members=("fit{}", "_members")),
    "priors": Record("Priors", title="text", members=("transferred_prior{}", "_members")),
    # Factors, models and runs
    "frame": Record(
        "Candidates",
        factors="factors",
        model="formula|term_function|mean_function",
        rows=("float[frame_rows factors]", "table.values"),
        role=("text", "table.role"),
        rounding=("number", "noise"),
        left_out="text[]",
    ),
    "factors": Record(
        "Factors",
        names="text[factors]",
        levels=("text[]?[factors]", _levels),
        low="float[factors]",
        high="float[factors]",
        mixtures="mixture[]",
        fixed="whole[]",
        two_valued="whole[]",
    ),
    "mixture": Record("Mixture", components="whole[]", total="number"),
    "formula": Record(
        "ProductModel",
        text=("text", "given"),
        is_named="flag",
        label="text",
        names="text[terms]",
        centre=("float[atoms]", "terms.centre"),
        scale=("float[atoms]", "terms.scale"),
    ),
    "term_function": Record("Model", **_OWN_MODEL, scale=("float[terms]", "terms.scale")),
    "mean_function": Record(
        "NonlinearModel",
        **_OWN_MODEL,
        parameters=("float[1 terms]", "terms.draws"),
        keys=("text|whole[terms]?", "terms.predictor.keys"),
        response=("text", "terms.response"),
    ),
    "runs": Record(
        "PastRuns",
        rows="float[runs factors]",
        y="float[runs]",
        blocks="int[runs]",
        response="text?",
        response_columns="text[]",
    ),
    # Predictors
    "linear": Record("LinearPredictor", **_ESTIMATES),
    "kriging": Record(
        "KrigingPredictor",
        **_ESTIMATES,
        places="float[padded coordinates]",
        whitening="float[padded padded]",
        whitened="float[padded terms]",
        weights="float[padded]",
    ),
    "nonlinear": Record("NonlinearPredictor", **_ESTIMATES, offsets="float[blocks]"),
    "split_plot": Record("SplitPlotPredictor", **_ESTIMATES, mixed="mixed", plots="int[runs]"),
    "mixed": Record(
        "MixedModel",
        coefficients="float[fixed]",
        noise_variance="number",
        plot_variance="number",
        known="float[fixed fixed]",
        slopes="float[2 fixed fixed]",
        uncertainty="float[2 2]",
        blind="float[fixed fixed]",
    ),
    "process": Record(
        "ProcessPredictor",
        **_NOISE,
        other_terms=("int[other]", "inputs.other"),
        no_block=("float[block_effects]", "inputs.no_block"),
        embedding=("embedding", "fit.locator.embedding"),
        source=("learners@source?", "fit.locator.source"),
        posterior=("conditioned", "fit.posterior"),
        centre=("number", "fit.centre"),
        unit=("number", "fit.unit"),
        doubt=("number", "fit.doubt"),
    ),
    # Priors on coefficients, and the linear model's error
    "plane": Record("_Plane", prior="coded_prior", error="model_error"),
    "coded_prior": Record(
        "CodedPrior",
        root="float[terms terms]",
        mean="float[terms]",
        variance="number",
        worth="number?",
        adaptive="adaptive?",
        error="model_error?",
    ),
    "adaptive": Record("Adaptive", level="float[terms]"),
    "model_error": Record(
        "Discrepancy",
        names="text[kernel_factors]",
        kernel="rbf|matern32|matern52|kernel_function|kernel_family",
        variance="number",
        noise="number",
        origin=_ORIGIN,
        noise_origin=_ORIGIN,
        growth="growth",
    ),
    "growth": Record("Growth", knots="float[knots]", values="float[knots]", beyond="float[]"),
    "rbf": Record("RBF", **_STATIONARY),
    "matern32": Record("Matern32", **_STATIONARY),
    "matern52": Record("Matern52", **_STATIONARY),
    "kernel_function": Record(
        "Given",
        scale="number",
        rows=("float[pairs kernel_factors]", _kernel_rows),
        values=(
            "float[pairs pairs]",
            lambda kernel, latest: kernel(*[jax.device_put(_kernel_rows(kernel, latest))] * 2),
        ),
    ),
    "kernel_family": Record(
        "",
        **_STATIONARY,
        distances=("float[distances]", lambda *_: _DISTANCES),
        values=("float[distances]", lambda kernel, _: family_values(kernel, _DISTANCES)),
    ),
    "as_given": Record("Origin.GIVEN"),
    "by_default": Record("Origin.DEFAULT"),
    "from_prior": Record("Origin.PRIOR"),
    "from_responses": Record("Origin.RESPONSES"),
    "from_source": Record("Origin.SOURCE"),
    # The averaged Gaussian process, and a source's surface
    "source": Record(
        "Source",
        factors="factors",
        spare="text[]",
        learners=("learners", "surface.learners"),
        centre=("float[]", "surface.centre"),
        unit=("float[]", "surface.unit"),
        importance=("float[inputs]", "surface.importance"),
    ),
    "learners": Record(
        "Learners",
        embedding="embedding",
        weights="components",
        anchors="float[anchors width]",
        coefficients="float[anchors]",
        hearing="float[first first]",
        forest="forest",
        slopes="float[coordinates]",
        intercept="float[]",
        blend="float[3]",
        span="float[2]",
    ),
    "embedding": Record(
        "Embedding",
        positions="int[inputs]",
        levels="int[indicators]",
        centre="float[inputs]",
        scale="float[inputs]",
        axes="float[numeric components]",
        warp="float[4 narrow]",
        tail="float[components wide]",
        reach="float[coordinates]",
        shares="float[bases]",
    ),
    "forest": Record(
        "Forest",
        roots="int[trees]",
        feature="int[nodes]",
        threshold="float[nodes]",
        children="int[nodes 2]",
        value="float[nodes]",
    ),
    "conditioned": Record(
        "Conditioned",
        ensemble="ensemble",
        runs="placed_runs",
        offsets="float[draws]",
        coefficients="float[draws padded]",
        root="float[padded padded]",
    ),
    "placed_runs": Record(
        "PlacedRuns", places="float[padded width]", y="float[padded]", real="float[padded]"
    ),
    "ensemble": Record(
        "Ensemble",
        draws="component_draws",
        probabilities="float[draws]",
        shares="float[draws]",
        kernel="sum_kernel",
        evidence="float[hypotheses]",
        freedom="float[]",
    ),
    "sum_kernel": Record("SumKernel", weights="components", source="components@source?"),
    "components": Record("Components", **{k: f"float[{k}]" for k in _COMPONENTS}),
    "component_draws": Record("Components", **{k: f"float[draws {k}]" for k in _COMPONENTS}),
}
