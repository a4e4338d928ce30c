"""What a run sheet records of its design, so that a fit need not guess it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

PROGRAM = "jaxdoe"
_OPTIONS = ["--factors", "--categorical", "--model", "--variance-ratio"]


@dataclass(frozen=True)
class Plan:
    """The `factors`, those of them that are `categorical`, and any `model` and `variance_ratio`.

    It is written as the options that would say the same:

    >>> print(Plan(("heat", "metal"), ("metal",), "heat * metal"))
    jaxdoe --factors heat --factors metal --categorical metal --model 'heat * metal'
    """

    factors: tuple[str, ...]
    categorical: tuple[str, ...] = ()
    model: str | None = None
    variance_ratio: str | None = None

    def __str__(self) -> str:
        return shlex.join(self.words())

    def words(self) -> list[str]:
        single = ([given] if given else [] for given in (self.model, self.variance_ratio))
        pairs = zip(_OPTIONS, (self.factors, self.categorical, *single), strict=True)
        return [PROGRAM, *(word for key, given in pairs for one in given for word in (key, one))]

    @classmethod
    def from_words(cls, words: Sequence[str]) -> Self | None:
        """The plan that these words spell, if they spell one."""
        keys, values = words[1::2], words[2::2]
        if list(words[:2]) != [PROGRAM, _OPTIONS[0]] or len(keys) != len(values):
            return None
        pairs = list(zip(keys, values, strict=True))
        factors, categorical, *single = (tuple(v for k, v in pairs if k == key) for key in _OPTIONS)
        return cls(factors, categorical, *(given[0] if given else None for given in single))

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """The plan that this text spells, if it spells one."""
        try:
            return cls.from_words(shlex.split(text)) if text.startswith(PROGRAM) else None
        except ValueError:
            return None
