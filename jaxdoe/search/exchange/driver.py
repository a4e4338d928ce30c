"""The search for an optimal design, on candidates of any number.

Chains of swaps run on a working set of a few hundred candidates: those with the best swap for the
design at hand. Each round draws that set anew from a few thousand. Passes over all candidates only
renew those, and prove at the end that no swap is left.
"""

import numpy as np

from jaxdoe.core.criteria import Screened
from jaxdoe.runtime.progress import Progress
from jaxdoe.search.exchange.chains import Chains, Offers
from jaxdoe.search.exchange.moves import confirm, interchange
from jaxdoe.search.exchange.polish import polish
from jaxdoe.search.exchange.scoring import Frame, Judge
from jaxdoe.search.exchange.sources import Batch, Source, SpaceSource, TableSource
from jaxdoe.search.exchange.starts import Starts

_PATIENCE = 2


def exchange_search(
    judge: Judge,
    source: Source,
    spanning: np.ndarray,
    effort: int,
    random: np.random.Generator,
    progress: Progress,
    given: Frame | None = None,
) -> Frame:
    """The best of `effort` legs, each of which ends on a local optimum over all candidates.

    Legs take turns to start afresh and to go on from the best design. None depends on how many
    follow it, so more effort never gives a worse design. Only a clearly better one displaces
    a `given` design.
    """
    starts, search = Starts(judge, source, spanning), _Search(judge, source, random)
    pace = search.chains.pace
    result = best = None if given is None else search.settle(given)
    for leg in range(effort):
        if best is None or leg % 2 == 0:
            found = search.set_out(starts.draw(random, pace.chains, leg == 0))
        else:
            found = best
        idle, renewals = 0, pace.renewals
        for renewal in range(renewals):
            if not source.is_small:
                search.survey(found)
            found, before = search.wander(found), found
            progress((leg + (renewal + 1) / (renewals + 1)) / effort)
            idle = idle + 1 if found is before else 0
            if idle == _PATIENCE:
                break
        if best is None or judge.best_of(best, found) is not best:
            best = search.settle(found)
            finished = search.finish(best)
            result = judge.best_of(result or finished, finished)
        progress((leg + 1) / effort)
    assert result is not None
    return result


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

    def descend(self, frames: list[Frame], offers: Offers) -> Frame:
        """One round, which returns the first frame unless it finds a better one."""
        found = self.judge.best_of(frames[0], self.chains.run(frames, offers))
        return interchange(self.judge, found)

    def set_out(self, starts: list[Frame]) -> Frame:
        """The first round, with a chain from each start."""
        best = self.judge.best_of(*starts)
        return self.descend([best, *(s for s in starts if s is not best)], self.offers(best))

    def wander(self, best: Frame) -> Frame:
        """Rounds go on from the best design while they improve it, else from where they end."""
        here = best
        for _ in range(self.chains.pace.rounds):
            here = interchange(self.judge, self.chains.run([here], self.offers(here), best))
            best = self.judge.best_of(best, here)
        return best

    def settle(self, frame: Frame) -> Frame:
        """Descend until no candidate at all offers a better swap."""
        while True:
            start = frame
            batch, offers = self.survey(frame)
            while self.judge.helps(offers.gains).any():
                found = self.descend([frame], offers)
                if found is frame:
                    break
                frame, offers = found, self.offers(found)
            if frame is start and isinstance(frame.criterion, Screened):
                frame = self._confirmed(frame, batch)
                frame = frame if frame is start else self.descend([frame], self.offers(frame))
            if frame is start:
                return frame

    def _confirmed(self, frame: Frame, batch: Batch) -> Frame:
        """A swap that the chains overlooked is most often in the pool, so that comes first."""
        found = frame
        if isinstance(self.source, TableSource) and not self.source.is_small:
            found = confirm(self.judge, self.source, frame, self.source.nearby(frame))
        return confirm(self.judge, self.source, frame, batch) if found is frame else found

    def finish(self, frame: Frame) -> Frame:
        """On a space with ranges, leave the lattice. The search itself goes on from `frame`."""
        if not isinstance(self.source, SpaceSource) or self.source.domain.is_finite:
            return frame
        polished = polish(self.judge, self.source, frame)
        # Rounding to a dial's steps can leave a better setting one click away.
        has_dials = len(self.source.domain.dials.columns) > 0
        return self.settle(polished) if has_dials and polished is not frame else polished
