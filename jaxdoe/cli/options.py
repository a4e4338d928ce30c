"""Options that several commands share. The docstrings are part of their `--help`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import jaxdoe as doe
from jaxdoe.files import options
from jaxdoe.files.options import STANDARD_STREAM

_SIZES = re.compile(r"\s*(\d{1,6})(?:-(\d{1,6})(?::([1-9]\d{0,5}))?)?\s*")

Count = Annotated[int, Parameter(name="-n", help="How many new runs to choose.")]
Existing = Annotated[
    tuple[Path, ...],
    Parameter(
        help="A table of runs already made, such as an earlier output. Repeat it for more.",
        show_default=False,
    ),
]
Model = Annotated[
    str | None,
    Parameter(
        help="linear, interaction, quadratic, or a formula such as `'a + b + a:b + log(c)'`. "
        "Default: linear, or for runs to fit or judge, the model that their sheet records.",
        allow_leading_hyphen=True,
    ),
]
Responses = Annotated[
    tuple[str, ...],
    Parameter(
        help="The column of responses, in every table. It is no factor, and a blank is unknown. "
        "For several, repeat it or write `CO,NOX`.",
        show_default=False,
    ),
]
Covariates = Annotated[
    Path | None,
    Parameter(
        help="A table of units, such as batches. Its columns are factors; a run uses one up."
    ),
]
VarianceRatio = Annotated[
    float | None,
    Parameter(
        help="The variance between whole plots over that within them. Default: the run sheet's, "
        "else 1."
    ),
]
Alpha = Annotated[
    float, Parameter(help="The significance level of the tests whose power is given.")
]
Effect = Annotated[float, Parameter(help="The effect to detect, in deviations of the noise.")]
Rmse = Annotated[
    tuple[str, ...],
    Parameter(
        help="Say how many runs it takes to reach this RMSE. For several responses, write "
        "`CO=1.5,NOX=6`.",
        show_default=False,
    ),
]
Sizes = Annotated[
    str,
    Parameter(help="The numbers of runs: a list such as 5,10,25, or 1-50, or 10-50:5 in steps."),
]
Region = Annotated[
    Path | None,
    Parameter(help="Where predictions matter: a table or a .toml space. Default: the candidates."),
]
Replicates = Annotated[
    bool | None,
    Parameter(help="Whether a run may be chosen twice. Default: no for a table, yes for a space."),
]
Flag = Annotated[bool, Parameter(negative=())]
Seed = Annotated[int, Parameter(help="The same seed gives the same result.")]
ColumnOptions = Annotated[
    options.Columns, Parameter(name="*", group=Group("Columns", sort_key=4), show_default=False)
]
ReadingOptions = Annotated[
    options.Reading,
    Parameter(name="*", group=Group("Reading files", sort_key=5), show_default=False),
]


@Parameter(name="*", group=Group("Responses and older data", sort_key=1), show_default=False)
@dataclass(frozen=True, kw_only=True)
class Data:
    """What has been measured.

    Attributes:
        source: A table of older runs with responses, to learn a prior from. Repeat it for more.
            Or a prior that `jaxdoe transfer` saved.
        worth: How many new runs the whole source counts for. Default: what the responses bear out.
    """

    response: Responses = ()
    source: tuple[Path, ...] = ()
    worth: float | None = None

    def __post_init__(self) -> None:
        if self.source and not self.response:
            raise ValueError("--source needs --response, the name of its column of responses.")
        if self.worth is not None and not self.source:
            raise ValueError("--worth is that of a source, so it needs --source.")


@Parameter(name="*", group=Group("Groups of runs", sort_key=1), show_default=False)
@dataclass(frozen=True, kw_only=True)
class Grouping:
    """The columns that put the runs in groups.

    Attributes:
        blocks: The column that names each run's block. Default: a run sheet's `block`.
        whole_plots: The column that names each run's whole plot, whose effect is random. Default:
            a run sheet's `whole_plot`.
    """

    blocks: str | None = None
    whole_plots: str | None = None


@Parameter(name="*", group=Group("Model error", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class ModelError:
    """How the truth may differ from the model.

    Attributes:
        estimator: The model alone, or a Gaussian process. Default: gp with --source, unless
            --worth or a kernel is given.
        kernel: The error's family. Default: the source's, else learnt from the responses.
        variance: The error's variance. With --lengthscale it fixes the kernel.
        lengthscale: In the factors' units: one for all, or repeated for each factor in order.
        noise_variance: That of a measurement. Default: it comes from where the kernel does.
    """

    estimator: Literal["linear", "gp"] | None = None
    kernel: Literal["rbf", "matern32", "matern52"] | None = None
    variance: float | None = None
    lengthscale: Annotated[tuple[float, ...], Parameter(show_default=False)] = ()
    noise_variance: float | None = None

    def __post_init__(self) -> None:
        given = self.variance is not None, bool(self.lengthscale)
        if any(given) and not (all(given) and self.kernel):
            raise ValueError("To fix a kernel, give all of --kernel, --variance and --lengthscale.")

    @property
    def is_open(self) -> bool:
        """Whether all is left to the process, which then learns what a source lacks."""
        return self.estimator != "linear" and self.kernel is None and self.noise_variance is None

    def keywords(self) -> dict[str, Any]:
        """The same, for the library."""
        families = {"rbf": doe.RBF, "matern32": doe.Matern32, "matern52": doe.Matern52}
        kernel: Any = families.get(self.kernel or "")
        if scales := self.lengthscale:
            kernel = kernel(self.variance, list(scales) if len(scales) > 1 else scales[0])
        return {
            "estimator": self.estimator,
            "kernel": kernel,
            "noise_variance": self.noise_variance,
        }


@Parameter(name="*", group=Group("Predictions", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Predicting:
    """What is predicted.

    Attributes:
        goal: Keep only the best settings: max, min or a number to aim at. For several responses,
            write `CO=min,NOX=60`.
        weights: How much each response matters to the goal, as in `CO=2,NOX=1`. Default: equally.
        grid: How many values of each range a space's grid has. Default: 3.
        level: The chance that a new measurement lies between a prediction's low and high.
    """

    goal: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    weights: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    grid: int | None = None
    level: float = 0.95


@Parameter(name="*", group=Group("Results", sort_key=3), show_default=False)
@dataclass(frozen=True, kw_only=True)
class Results:
    """Where the results go.

    Attributes:
        output: Write the table to this .csv, .tsv, .xlsx or .parquet file.
        json: Print one JSON object, with the summary and the table, for a script to read.
        plot: Draw the result in this .png, .svg or .pdf file.
        force: Let an output replace a file that exists. An input is never replaced.
    """

    output: Annotated[Path, Parameter(name=["--output", "-o"])] = STANDARD_STREAM
    json: Flag = False
    plot: Path | None = None
    force: Flag = False


NO_DATA, RECORDED, LEARNT, PRINTED = Data(), Grouping(), ModelError(), Results()
ROW_BY_ROW = Predicting()


def listed(*texts: str) -> list[str]:
    """The names in texts that have them between commas."""
    return [name.strip() for text in texts for name in text.split(",")]


def read_sizes(text: str) -> list[int]:
    """The numbers that --sizes stands for."""
    sizes: set[int] = set()
    for part in text.split(","):
        found = _SIZES.fullmatch(part)
        span = found and range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1))
        if not span:
            raise ValueError(f"--sizes must be like 5,10,25 or 1-50 or 10-50:5, not {text!r}.")
        sizes.update(span)
    return sorted(sizes)
