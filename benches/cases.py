"""Every case, by name."""

from benches import (
    approximate,
    files,
    kennard_stone,
    optimal,
    robust,
    space_filling,
    split_plots,
    studies,
)

CASES = {
    case.name: case
    for module in (
        kennard_stone,
        optimal,
        approximate,
        files,
        robust,
        space_filling,
        split_plots,
        studies,
    )
    for case in module.CASES
}
