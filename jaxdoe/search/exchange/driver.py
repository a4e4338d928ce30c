"""The search for an optimal design, on candidates of any number.

Chains of swaps run on a working set of a few hundred candidates: those with the best swap for the
design at hand. Each round draws that set anew from a few thousand. Passes over all candidates only
renew those, and prove at the end that no swap is left.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from jaxdoe.core.criteria import Screened
from jaxdoe.problem.candidates import Chosen
from jaxdoe.problem.criteria import Objective
from jaxdoe.problem.estimability import require_enough_runs, spanning_rows
from jaxdoe.problem.problem import Problem
from jaxdoe.runtime.progress import Progress, portion, silent
from jaxdoe.search.exchange.chains import Chains, Offers
from jaxdoe.search.exchange.menus import tables_for
from jaxdoe.search.exchange.moves import confirm, interchange, leave_lattice
from jaxdoe.search.exchange.scoring import DesignState, SwapScorer
from jaxdoe.search.exchange.screening import screening_for
from jaxdoe.search.exchange.sources import (
    CandidateSource,
    CornerSource,
    Pool,
    SpaceSource,
    TableSource,
    UnitSource,
)
from jaxdoe.search.exchange.split_plots import PlotSearch
from jaxdoe.search.exchange.starts import Starts
from jaxdoe.search.spacing import keeping_apart

_PATIENCE = 2
# Quick first tries in a small problem whose ranges are tied by rules, which has many local optima.
_TRIES, _MOST_RUNS_TRIED = 4, 48
# The shares of a leg that are done when it has its starts, and when it begins to settle.
_STARTED, _WANDERED = 0.3, 0.8


def exchange_search(
    objective: Objective,
    effort: int,
    random: np.random.Generator,
    order: np.random.Generator,
    progress: Progress = silent,
    start: np.ndarray | None = None,
    centres: np.ndarray | None = None,
) -> tuple[Chosen, float]:
    """The best runs that are found, block by block and in a random `order`, and their value.

    They keep a space's spacing, also from the design's `centres`.
    """

    def search(problem: Problem, progress: Progress) -> tuple[Chosen, tuple[float, float]]:
        own = objective if problem is objective.problem else replace(objective, problem=problem)
        return _search(own, effort, random, order, progress, start)

    chosen, (_, value) = keeping_apart(
        objective.problem, search, lambda pair: pair[0], progress, centres
    )
    return chosen, value


def _search(
    objective: Objective,
    effort: int,
    random: np.random.Generator,
    order: np.random.Generator,
    progress: Progress,
    start: np.ndarray | None,
) -> tuple[Chosen, tuple[float, float]]:
    """The runs, with their loss and their value."""
    problem = objective.problem
    spanning = spanning_rows(problem)
    require_enough_runs(problem)
    scorer = SwapScorer(objective)
    source: CandidateSource
    if problem.units is not None:
        source = UnitSource(scorer, problem.units)
    else:
        source = (
            TableSource(scorer) if problem.candidates.is_listed else SpaceSource(scorer, random)
        )
    given = None if start is None else scorer.state(start, source.terms_of(start))
    if problem.hard:
        best = _split_legs(scorer, source, spanning, effort, random, progress)
    else:
        best = _legs(scorer, source, spanning, effort, random, progress, given)
    # The order depends on the seed and the runs alone, not on the path that found them.
    design = best.design[np.lexsort([best.design, scorer.labels])]
    shuffled = (
        np.lexsort([order.random(problem.n), scorer.labels])
        if start is None
        else order.permutation(problem.n)
    )
    return source.chosen(design[shuffled]), (best.loss, objective.value(best.basis))


def _legs(
    scorer: SwapScorer,
    source: CandidateSource,
    spanning: np.ndarray,
    effort: int,
    random: np.random.Generator,
    progress: Progress,
    given: DesignState | None,
) -> DesignState:
    """The best of `effort` legs, each of which ends on a local optimum over all candidates.

    Legs take turns to start afresh and to go on from the best design. None depends on how many
    follow it, so more effort never gives a worse design. Only a clearly better one displaces
    a `given` design.
    """
    starts, search = Starts(scorer, source, spanning), _Exchange(scorer, source, random)
    pace = search.chains.pace
    result = best = None if given is None else search.settle(given)
    domain = source.domain if type(source) is SpaceSource else None
    is_tied = domain is not None and domain.has_tied_ranges and not domain.kept_apart
    for _ in range(_TRIES * (is_tied and scorer.problem.n <= _MOST_RUNS_TRIED)):
        tried = search.improve(search.set_out(starts.draw(random, pace.chains, False, silent)))
        result = scorer.best_of(result or tried, tried)
    for leg in range(effort):
        report = portion(progress, leg / effort, (leg + 1) / effort)
        if best is None or leg % 2 == 0:
            drawn = starts.draw(random, pace.chains, leg == 0, portion(report, 0, _STARTED))
            found = search.set_out(drawn)
        else:
            found = best
        idle, renewals = 0, pace.renewals
        wandering = portion(report, _STARTED, _WANDERED)
        for renewal in range(renewals):
            if not source.is_small:
                search.survey(found)
            part = portion(wandering, renewal / renewals, (renewal + 1) / renewals)
            found, before = search.wander(found, part), found
            idle = idle + 1 if found is before else 0
            if idle == _PATIENCE:
                break
        if best is None or scorer.best_of(best, found) is not best:
            best = search.settle(found, portion(report, _WANDERED, 1))
            finished = search.finish(best)
            result = scorer.best_of(result or finished, finished)
        if given is None and result and (screening := screening_for(source, result)):
            rivals = [] if leg else screening.constructed(result, search.improve)
            if not leg and screening.needs_corners():
                corners = CornerSource(scorer, random)
                other = _legs(scorer, corners, spanning, 1, random, silent, None)
                rows = source.numbers_of(corners.points(other.design))
                rivals.append(search.improve(replace(other, design=rows)))
            result = screening.least_aliased([result, *rivals, *search.chains.level_with(result)])
        report(1)
    assert result is not None
    return result


def _split_legs(
    scorer: SwapScorer,
    source: CandidateSource,
    spanning: np.ndarray,
    effort: int,
    random: np.random.Generator,
    progress: Progress,
) -> DesignState:
    """The same for whole plots. They get their settings on a table, which may stand for a space."""
    problem, search, result = scorer.problem, _Exchange(scorer, source, random), None

    @cache
    def plot_search(number: int) -> PlotSearch:
        if isinstance(source, TableSource):
            return PlotSearch(source, spanning, random)
        listed = problem.among(problem.candidates.on(tables[number]))
        table = TableSource(SwapScorer(replace(scorer.objective, problem=listed)))
        return PlotSearch(table, spanning_rows(listed), random)

    def adopted(state: DesignState, table: TableSource) -> DesignState:
        if table is source:
            return state
        return scorer.state(source.numbers_of(table.points(state.design)), state.runs) or state

    tables = [] if problem.candidates.is_listed else tables_for(problem, random)
    count = max(len(tables), 1)
    for turn in range(effort * count):
        report = portion(progress, turn / (effort * count), (turn + 1) / (effort * count))
        try:
            plots = plot_search(turn % count)
            found = adopted(plots.best(portion(report, 0, _WANDERED)), plots.source)
        except ValueError:
            # A coarse grid may lack the points for a design that the next table has.
            if result is None and turn + 1 >= count:
                raise
            continue
        is_whole = plots.menu.is_complete and plots.lists(problem.candidates.domain)
        for _ in range(0 if is_whole else search.chains.pace.renewals):
            search.survey(before := found)
            if (found := search.wander(found, silent)) is before:
                break
        found = found if is_whole and plots.is_exact else search.improve(found)
        result = scorer.best_of(result or found, found)
        if screening := screening_for(source, result):
            level = [adopted(state, plots.source) for state in plots.level()]
            result = screening.least_aliased([result, found, *level])
    progress(1)
    assert result is not None
    return result


class _Exchange:
    def __init__(
        self, scorer: SwapScorer, source: CandidateSource, random: np.random.Generator
    ) -> None:
        self.scorer, self.source, self.chains = scorer, source, Chains(scorer, source, random)

    def offers(self, state: DesignState) -> Offers:
        pool = self.source.nearby(state)
        return self.chains.offers(state, pool, self.source.gains(state, pool))

    def survey(self, state: DesignState) -> tuple[Pool, Offers]:
        """All that could help, and the best of it."""
        pool = self.source.reachable(state)
        gains = self.source.gains(state, pool)
        self.source.favour(pool, gains)
        return pool, self.chains.offers(state, pool, gains)

    def descend(self, states: list[DesignState], offers: Offers) -> DesignState:
        """One round, which returns the first state unless it finds a better one."""
        found = self.scorer.best_of(states[0], self.chains.run(states, offers))
        return interchange(self.scorer, self.source, found)

    def set_out(self, starts: list[DesignState]) -> DesignState:
        """The first round, with a chain from each start."""
        best = self.scorer.best_of(*starts)
        return self.descend([best, *(s for s in starts if s is not best)], self.offers(best))

    def wander(self, best: DesignState, progress: Progress) -> DesignState:
        """Rounds go on from the best design while they improve it, else from where they end."""
        here, rounds = best, self.chains.pace.rounds
        for done in range(rounds):
            here = self.chains.run([here], self.offers(here), best)
            here = interchange(self.scorer, self.source, here)
            best = self.scorer.best_of(best, here)
            progress((done + 1) / rounds)
        return best

    def settle(self, state: DesignState, progress: Progress = silent) -> DesignState:
        """Descend until no candidate at all offers a better swap."""
        # How many rounds it takes is not known, but a longer design takes more.
        rounds, usual = 0, 1 + len(state.design) / self.chains.slots
        while True:
            start = state
            pool, offers = self.survey(state)
            while self.scorer.helps(offers.gains).any():
                found = self.descend([state], offers)
                if found is state:
                    break
                state, offers, rounds = found, self.offers(found), rounds + 1
                progress(rounds / (rounds + usual))
            if state is start and isinstance(state.criterion, Screened):
                state = self._confirmed(state, pool)
                state = state if state is start else self.descend([state], self.offers(state))
            if state is start:
                return state

    def _confirmed(self, state: DesignState, pool: Pool) -> DesignState:
        """A swap that the chains overlooked is most often in the pool, so that comes first."""
        found = state
        if self.scorer.problem.candidates.is_listed and not self.source.is_small:
            found = confirm(self.scorer, self.source, state, self.source.nearby(state))
        return confirm(self.scorer, self.source, state, pool) if found is state else found

    def improve(self, state: DesignState) -> DesignState:
        return self.finish(self.settle(state))

    def finish(self, state: DesignState) -> DesignState:
        """On a space with ranges, leave the lattice. The search itself goes on from `state`."""
        if not isinstance(self.source, SpaceSource) or self.source.domain.is_finite:
            return state
        polished = leave_lattice(self.scorer, self.source, state)
        # Rounding to a dial's steps can leave a better setting one click away. But the settings on
        # offer keep a spacing only among themselves.
        has_dials = len(self.source.domain.dials.columns) > 0 and not self.source.domain.kept_apart
        return self.settle(polished) if has_dials and polished is not state else polished
