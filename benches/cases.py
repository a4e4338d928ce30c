"""Every case, by name."""

from benches import kennard_stone, optimal

CASES = {case.name: case for module in (kennard_stone, optimal) for case in module.CASES}
