"""The whole story on simulated data, for someone who has no file yet."""

from itertools import count
from pathlib import Path

import jaxdoe as doe
from jaxdoe.cli.options import Flag, Results
from jaxdoe.cli.runtime import configure_jax

_RESPONSE = "simulated_density"
_RUNS, _SIZES, _SPLITS, _DRAWS = 25, (5, 10, 15, 25, 50), 3, 12


def demo(*, plot: Path | None = None, json: bool = False, force: Flag = False) -> None:
    """Transfer a prior, choose runs and compare designs, on simulated data. Saves one figure.

    ```
    jaxdoe demo
    jaxdoe demo --plot comparison.svg
    ```

    Args:
        plot: The .png, .svg or .pdf file for the figure. Default: jaxdoe-demo.png, or the first
            such name that is free.
        json: Print the comparison as one JSON object, for a script to read.
        force: Let --plot replace a file that exists.
    """
    configure_jax()
    from jaxdoe.cli.delivery import Delivery
    from jaxdoe.cli.terminal import say
    from jaxdoe.runtime.progress import shown

    figure = plot or _free_name()
    delivery = Delivery(Results(json=json, plot=figure, force=force))

    def tell(*parts: object) -> None:
        (say if json else print)("\n".join(map(str, parts)) + "\n")

    old, new = (doe.simulated_refineries(catalyst=name) for name in ("old", "new"))
    tell(f"Simulated data: two refineries, with {len(old):,} runs on an old and a new catalyst.")
    with shown("Learning") as progress:
        prior = doe.transfer(old, _RESPONSE, progress=progress)
    tell("1. Learn what the old catalyst has to say.", prior)
    with shown("Searching") as progress:
        design = doe.robust(new, _RUNS, prior=prior, progress=progress)
    tell(f"2. Choose {_RUNS} runs for the new one.", design)
    study = doe.study(new, _RESPONSE, sizes=_SIZES, prior=prior, splits=_SPLITS, draws=_DRAWS)
    tell("3. Compare that way of choosing with the others. Lower is better.", study)
    if json:
        delivery.send(study, delivery.columns(study.table), f"The figure is in {figure}.")
    else:
        delivery.draw(study)
        print(
            f"The figure is in {figure}. On your own data:\n"
            f"  jaxdoe robust new.csv -n {_RUNS} --source old.csv --response density -o runs.csv"
        )


def _free_name() -> Path:
    names = (Path(f"jaxdoe-demo{f'-{k}' * (k > 1)}.png") for k in count(1))
    return next(name for name in names if not name.exists())
