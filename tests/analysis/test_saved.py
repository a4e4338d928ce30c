"""What is saved comes back whole, today and from the files of earlier releases."""

import dataclasses
import gc
import json
import pickle
import zipfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxdoe as doe
from jaxdoe.core.covariance import Stationary
from jaxdoe.runtime.records import RECORDS

FILES = Path(__file__).parent / "version1"


def table(count, seed):
    random = np.random.default_rng(seed)
    a, b = random.uniform(1, 2, count), random.uniform(0, 5, count)
    return pd.DataFrame({"a": a, "b": b, "metal": np.resize(["Ni", "Pd", "Pt"], count)})


def measured(runs):
    noise = np.random.default_rng(len(runs)).normal(0, 0.1, len(runs))
    return (3 * runs.a + np.sin(runs.b) + (runs.metal == "Pt") + noise).to_numpy()


RUNS, OLD, NEW = table(24, 0), table(40, 1), table(30, 2)
Y, DAYS, PLOTS = measured(RUNS), np.repeat([0, 1], 12), np.repeat(range(6), 4)


def blended(runs):
    return pd.DataFrame({"p": (p := (runs.a - 1) / 2), "q": runs.b / 10, "r": 1 - p - runs.b / 10})


def terms(run):
    return jnp.array([1, run[0], jnp.sin(run[1])])


def power(run, p):
    return p["k"] * run[0] ** p["e"]


def line(run, p):
    return p[0] + p[1] * run[1]


def bell(left, right):
    return jnp.exp(-((left[:, None, 1] - right[:, 1]) ** 2))


class Cauchy(Stationary):
    def correlation(self, squared):
        return 1 / (1 + squared)


POWER = doe.Nonlinear(power, {"k": 1, "e": 1})
FIXED = {"estimator": "gp", "noise_variance": 0.1}
MAKERS = {
    "least squares": lambda: doe.fit(RUNS, Y, model="quadratic"),
    "blocks": lambda: doe.fit(RUNS, np.where(np.arange(24) == 3, np.nan, Y), blocks=DAYS),
    "transformed": lambda: doe.fit(RUNS.assign(y=Y), "y", model="log(y) ~ a * metal + sqrt(b)"),
    "mixture": lambda: doe.fit(blended(RUNS), Y),
    "bayesian": lambda: doe.fit(RUNS, Y, prior=made("by hand")),
    "kriging": lambda: doe.fit(RUNS, Y, kernel=doe.RBF(1.0, [1, 2, 3]), blocks=DAYS, **FIXED),
    "process": lambda: doe.fit(RUNS, Y, model="a * b + metal", estimator="gp", blocks=DAYS),
    "process with a source": lambda: doe.fit(RUNS, Y, prior=made("transferred")),
    "split plot": lambda: doe.fit(RUNS, Y + np.cos(PLOTS), whole_plots=PLOTS, blocks=DAYS),
    "term function": lambda: doe.fit(RUNS, Y, model=terms),
    "nonlinear": lambda: doe.fit(RUNS, Y, model=POWER, blocks=DAYS),
    "yes or no": lambda: doe.fit(RUNS, 1 * (Y > 5), model=doe.Nonlinear(line, [0, 0], "logistic")),
    "kernel function": lambda: doe.fit(RUNS, Y, kernel=bell, **FIXED),
    "kernel family": lambda: doe.fit(RUNS, Y, kernel=Cauchy(1.0, 2.0), **FIXED),
    "fits": lambda: doe.fit(RUNS, {"CO": Y, "NOX": np.where(Y > 6, np.nan, Y**2)}),
    "priors": lambda: doe.transfer(RUNS, {"CO": Y, "NOX": Y**2}, worth=3),
    "by hand": lambda: doe.Prior([0, 3, 0, 0, 0], 4, 0.3),
    "transferred": lambda: doe.transfer(OLD, measured(OLD) - 1),
    "transferred without a plane": lambda: doe.transfer(OLD[:4], measured(OLD[:4])),
    "posterior": lambda: made("least squares").posterior,
    "kriging posterior": lambda: made("kriging").posterior,
    "nonlinear posterior": lambda: made("nonlinear").posterior,
}
OWN = {
    "term function": {"model": terms},
    "nonlinear": {"model": POWER},
    "yes or no": {"model": line},
    "kernel function": {"kernel": bell},
    "kernel family": {"kernel": Cauchy},
}


@cache
def made(kind):
    return MAKERS[kind]()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.jaxdoe"


def numbers(result, kind):
    """What a user can read off a fit, or off a fit under a prior."""
    if isinstance(result, Mapping):
        return np.array([numbers(result[name], kind) for name in ("CO", "NOX")])
    new = blended(NEW) if kind == "mixture" else NEW
    if isinstance(result, doe.Prior):
        model = POWER if kind == "nonlinear posterior" else None
        estimator = "gp" if kind == "transferred without a plane" else "linear"
        result = doe.fit(RUNS, Y + 0.5, prior=result, model=model, estimator=estimator)
    return np.array([result.predict(new[:5]), *result.interval(new[:5])])


@pytest.mark.parametrize("kind", MAKERS)
def test_everything_comes_back_to_the_last_digit(kind, path):
    (result := made(kind)).save(path)
    loaded = doe.load(path, **OWN.get(kind, {}))
    assert (type(loaded), repr(loaded)) == (type(result), repr(result))
    np.testing.assert_array_equal(numbers(loaded, kind), numbers(result, kind))
    loaded.save(again := path.with_name("again"))
    assert again.read_bytes() == path.read_bytes()
    assert repr(pickle.loads(pickle.dumps(loaded))) == repr(result)


@pytest.mark.parametrize("kind", ["transformed", "split plot"])
def test_a_loaded_fit_has_its_analysis_and_compiles_nothing_new(kind, path, caplog):
    (result := made(kind)).save(path)
    loaded, space = doe.load(path), doe.Space({"a": (1, 2), "b": (1, 5), "metal": ["Ni", "Pt"]})
    for read in (lambda x: x.effects, lambda x: x.anova, lambda x: x.optimum(space)):
        pd.testing.assert_frame_equal(read(loaded), read(result), check_exact=True)
    np.testing.assert_array_equal(loaded.posterior.covariance, result.posterior.covariance)
    assert loaded.function([1.5, 2, 0]) == result.function([1.5, 2, 0])
    result.predict(NEW)
    with jax.log_compiles():
        loaded.predict(NEW)
    assert not caplog.records


@pytest.mark.parametrize("estimator", ["gp", "linear"])
def test_a_loaded_prior_chooses_the_same_runs(estimator, path):
    (prior := made("transferred")).save(path)
    loaded = doe.load(path)
    ours, theirs = (doe.robust(NEW, 4, prior=x, estimator=estimator) for x in (loaded, prior))
    assert (list(ours.indices), ours.value) == (list(theirs.indices), theirs.value)
    np.testing.assert_array_equal(loaded.kernel.lengthscale, prior.kernel.lengthscale)


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        ("term function", {}, r"load\(path, model="),
        ("term function", {"model": lambda run: terms(run) * 1.001}, "other values"),
        ("term function", {"model": lambda run: run[:2]}, "another number"),
        ("term function", {"model": "linear"}, "must be a function"),
        ("nonlinear", {"model": lambda run, p: power(run, p) + 0.01}, "other values"),
        ("nonlinear", {"model": lambda run, p: p.k}, "not the one"),
        ("nonlinear", {"model": doe.Nonlinear(power, {"k": 1, "e": 1}, "poisson")}, "a normal"),
        ("kernel function", {}, r"load\(path, kernel="),
        ("kernel function", {"kernel": lambda a, b: bell(a, b) ** 2}, "other values"),
        ("kernel family", {"kernel": doe.RBF}, "other values"),
        ("kernel family", {"kernel": bell}, "subclass"),
        ("least squares", {"model": terms}, "Leave model out"),
        ("kriging", {"kernel": bell}, "Leave kernel out"),
    ],
)
def test_only_the_same_function_is_taken(kind, given, message, path):
    made(kind).save(path)
    with pytest.raises(ValueError, match=message) as caught:
        doe.load(path, **given)
    assert "damaged" not in str(caught.value)


def test_each_response_may_have_a_function_of_its_own(path):
    models = {"CO": terms, "NOX": lambda run: terms(run) ** 2}
    priors = {k: doe.transfer(RUNS, Y, model=model, worth=3) for k, model in models.items()}
    (fits := doe.fit(RUNS, {"CO": Y, "NOX": Y + 1}, prior=priors)).save(path)
    assert doe.load(path, models).predict(NEW).equals(fits.predict(NEW))
    with pytest.raises(ValueError, match="not the one that 'NOX' in"):
        doe.load(path, terms)
    with pytest.raises(ValueError, match="needs no model for 'SO2'"):
        doe.load(path, models | {"SO2": terms})


def test_a_prior_of_ones_own_class_is_not_saved_as_a_plain_one(path):
    class Mine(doe.Prior):
        pass

    with pytest.raises(ValueError, match="no place for a Mine"):
        Mine([0], 1, 1).save(path)
    assert not list(path.parent.iterdir())


def kept_numbers(result, kind):
    if kind == "transferred":
        return np.concatenate([result.mean, result.covariance[0], result.kernel.lengthscale])
    return numbers(result, kind)


EXPECTED = json.loads((FILES / "expected.json").read_text())


@pytest.mark.parametrize("kind", EXPECTED)
def test_files_of_version_1_give_what_they_gave(kind):
    loaded = doe.load(FILES / f"{kind.replace(' ', '-')}.jaxdoe", **OWN.get(kind, {}))
    np.testing.assert_allclose(kept_numbers(loaded, kind), EXPECTED[kind], rtol=1e-7, atol=1e-12)
    assert repr(loaded)


def test_a_surface_of_version_1_still_informs_a_fit():
    """Three runs could not tell the curve. The bound is loose, since later fits may differ."""
    result = doe.fit(RUNS[:3], Y[:3], prior=doe.load(FILES / "transferred.jaxdoe"))
    assert np.sqrt(np.mean((result.predict(NEW) - measured(NEW)) ** 2)) < 0.3


def test_every_tag_is_in_a_kept_file():
    manifests = "".join(
        zipfile.ZipFile(file).read("manifest.json").decode() for file in FILES.glob("*.jaxdoe")
    )
    missing = {tag for tag in RECORDS if f'"type": "{tag}"' not in manifests}
    assert missing <= {"matern32", "by_default", "from_prior", "from_responses"}


# For each class that a file stands for, the fields that no record of its own names. They are
# stored by the record that holds the object, or worked out again on loading.
OTHERWISE = {
    "Prior": "root source anchors",
    "FittedPrior": "source",
    "TransferredPrior": "model terms",
    "_Plane": "learn",
    "FittedModel": "reader runs predictor",
    "Candidates": "chunks inputs",
    "Table": "names levels role source values",
    "PastRuns": "spent",
    "Model": "given effects is_named stack left_side",
    "ProductModel": "effects stack left_side coding",
    "NonlinearModel": "given effects is_named stack left_side",
    "Products": "centre scale picks parts totals derived",
    "Function": "scale function",
    "Jacobian": "scale draws predictor response categorical",
    "MeanFunction": "function keys",
    "Coefficients": "values factor",
    "LinearPredictor": "terms",
    "KrigingPredictor": "terms placed",
    "SplitPlotPredictor": "terms",
    "NonlinearPredictor": "terms weighted",
    "Placed": "kernel layout",
    "Given": "function",
    "Inputs": "terms other no_block",
    "ProcessFit": "locator posterior centre unit doubt",
    "Locator": "embedding source",
    "Surface": "learners centre unit importance",
}


def test_no_stored_class_gains_or_loses_a_field_unnoticed():
    """If this fails, see "Changing it" in docs/saving.md."""
    assert doe.load
    classes = {
        x.__name__: x
        for x in gc.get_objects()
        if issubclass(type(x), type) and str(x.__module__).startswith("jaxdoe.")
    }
    stored = {name: set(fields.split()) for name, fields in OTHERWISE.items()}
    for record in RECORDS.values():
        stored.setdefault(record.holder, set()).update(
            at.partition(".")[0] for _, at in record.fields.values() if isinstance(at, str)
        )
    stored["Factors"].add("levels")
    stored["_Plane"].remove("error")
    stored["Stationary"] = stored.pop("")
    origins = {
        name.partition(".")[2] for name in list(stored) if "." in name and not stored.pop(name)
    }
    assert origins == set(classes["Origin"].__members__)
    fields = {
        name: set(getattr(kind, "_fields", None) or (x.name for x in dataclasses.fields(kind)))
        for name, kind in classes.items()
        if name in stored
    }
    assert fields == stored
    for base in ("Predictor", "Saveable", "Stationary"):
        kinds = {name for name, kind in classes.items() if issubclass(kind, classes[base])}
        assert kinds - {base} <= set(stored)
