"""The search for an optimal design, on candidates of any number.

Chains of swaps run on a working set of a few hundred candidates: those with the best swap for the
design at hand. Each round draws that set anew from a few thousand. Passes over all candidates only
renew those, and prove at the end that no swap is left.
"""

import numpy as np

from jaxdoe.core.criteria import Screened
from jaxdoe.search.exchange.chains import Chains, Offers
from jaxdoe.search.exchange.frames import Frame, Judge
from jaxdoe.search.exchange.moves import confirm, interchange
from jaxdoe.search.exchange.sources import Batch, Source
from jaxdoe.search.exchange.starts import Starts
from jaxdoe.search.progress import Progress

_ROUNDS = 4
_RENEWALS = 2


def exchange_search(
    judge: Judge,
    source: Source,
    spanning: np.ndarray,
    effort: int,
    random: np.random.Generator,
    progress: Progress,
) -> Frame:
    """The best of `effort` legs, each of which ends on a local optimum over all candidates.

    Legs take turns to start afresh and to go on from the best design. None depends on how many
    follow it, so more effort never gives a worse design.
    """
    starts, search = Starts(judge, source, spanning), _Search(judge, source, random)
    best = None
    for leg in range(effort):
        if best is None or leg % 2 == 0:
            found = judge.best_of(*(search.round(f)[0] for f in starts.draw(random, leg == 0)))
        else:
            found = best
        renewals = 1 if source.is_small else _RENEWALS
        for renewal in range(renewals):
            search.survey(found)
            found = search.wander(found)
            progress((leg + (renewal + 1) / (renewals + 1)) / effort)
        if best is None or judge.best_of(best, found) is not best:
            best = search.settle(found)
        progress((leg + 1) / effort)
    assert best is not None
    return best


class _Search:
    def __init__(self, judge: Judge, source: Source, random: np.random.Generator) -> None:
        self.judge, self.source, self.chains = judge, source, Chains(judge, source, random)

    def offers(self, frame: Frame) -> Offers:
        batch = self.source.nearby(frame)
        return self.chains.offers(frame, batch, self.judge.best_gains(frame, batch.blocks))

    def survey(self, frame: Frame) -> tuple[Batch, Offers]:
        """All that could help, and the best of it."""
        batch = self.source.reachable(frame)
        gains = self.judge.best_gains(frame, batch.blocks)
        self.source.favour(batch, gains)
        return batch, self.chains.offers(frame, batch, gains)

    def round(self, frame: Frame, offers: Offers | None = None) -> tuple[Frame, Frame]:
        found, last = self.chains.run(frame, offers or self.offers(frame))
        return interchange(self.judge, self.judge.best_of(frame, found)), last

    def wander(self, best: Frame) -> Frame:
        """Rounds go on from the best design while they improve it, else from where they end."""
        here = best
        for _ in range(_ROUNDS):
            found, last = self.round(here)
            found = self.judge.best_of(best, found)
            best, here = found, last if found is best else found
        return best

    def settle(self, frame: Frame) -> Frame:
        """Descend until no candidate at all offers a better swap."""
        while True:
            start = frame
            batch, offers = self.survey(frame)
            while self.judge.helps(offers.gains).any():
                found = self.round(frame, offers)[0]
                if found is frame:
                    break
                frame, offers = found, self.offers(found)
            if frame is start and isinstance(frame.criterion, Screened):
                frame = confirm(self.judge, self.source, frame, batch)
                frame = frame if frame is start else self.round(frame)[0]
            if frame is start:
                return frame
