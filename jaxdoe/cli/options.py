"""Options that several commands share. The docstrings are part of their `--help`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import jaxdoe as doe
from jaxdoe.files import options
from jaxdoe.files.options import STANDARD_STREAM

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
Blocks = Annotated[
    str | None,
    Parameter(help="The column that names each run's block. Default: a run sheet's `block`."),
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
        response: The column of responses, in every table. It is no factor. A blank is unknown.
        source: A table of older runs with responses, to learn a prior from. Repeat it for more.
        worth: How many new runs the whole source counts for. Default: what the responses bear out.
    """

    response: str | None = None
    source: tuple[Path, ...] = ()
    worth: float | None = None

    def __post_init__(self) -> None:
        if self.source and self.response is None:
            raise ValueError("--source needs --response, the name of its column of responses.")
        if self.worth is not None and not self.source:
            raise ValueError("--worth is that of a source, so it needs --source.")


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


@Parameter(name="*", group=Group("Results", sort_key=3), show_default=False)
@dataclass(frozen=True, kw_only=True)
class Results:
    """Where the results go.

    Attributes:
        output: Write the table to this .csv, .tsv, .xlsx or .parquet file.
        json: Print one JSON object, with the summary and the table, for a script to read.
        plot: Draw the result in this .png, .svg or .pdf file.
        force: Let -o and --plot replace a file that exists. An input is never replaced.
    """

    output: Annotated[Path, Parameter(name=["--output", "-o"])] = STANDARD_STREAM
    json: Flag = False
    plot: Path | None = None
    force: Flag = False


NO_DATA, LEARNT, PRINTED = Data(), ModelError(), Results()
