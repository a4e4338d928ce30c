"""How a search reports that it is getting on."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called now and then with the share of the work that is done, from 0 to 1."""


def silent(_: float) -> None:
    """The report that nobody asked for."""
