"""Every case, by name."""

from benches import approximate, files, kennard_stone, optimal

CASES = {
    case.name: case
    for module in (kennard_stone, optimal, approximate, files)
    for case in module.CASES
}
