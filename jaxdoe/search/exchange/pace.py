"""How much searching one unit of effort buys. The figures were tuned on grids and clouds."""

from typing import NamedTuple

import numpy as np

from jaxdoe.runtime.compiling import platform

_MOST_SLOTS = 128


class Pace(NamedTuple):
    """A leg renews its pool up to `renewals` times, and runs `rounds` of chains on each pool.

    A round has `chains` of `steps` swaps, among `slots` runs and `size` candidates.
    """

    renewals: int
    rounds: int
    chains: int
    steps: int
    slots: int
    size: int


def pace_for(choices: float, slots: int, layers: int) -> Pace:
    """Many short chains suit few choices. Many choices, or tall stacks, want a few long ones."""
    slots = min(slots, _MOST_SLOTS)
    size = 256 if slots <= 64 else 384
    width = 1 if platform() == "cpu" else 16
    if layers > 8:
        return Pace(1 + (choices > 4096), 2, 2 * width, max(16, slots), slots, max(64, 3 * slots))
    if choices <= 64 and slots <= 32:
        return Pace(1, 1, 16 * width, 48, slots, 96)
    if choices <= 1024:
        return Pace(1, 1, 4 * width, max(48, 3 * slots // 2), slots, size)
    return Pace(int(np.clip(np.log2(choices / 2048), 1, 5)), 3, 2 * width, 96, slots, size)
