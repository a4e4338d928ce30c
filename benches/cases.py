"""Every case, by name."""

from benches import approximate, files, kennard_stone, optimal, robust, studies

CASES = {
    case.name: case
    for module in (kennard_stone, optimal, approximate, files, robust, studies)
    for case in module.CASES
}
