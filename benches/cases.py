"""Every case, by name."""

from benches import approximate, kennard_stone, optimal

CASES = {
    case.name: case for module in (kennard_stone, optimal, approximate) for case in module.CASES
}
