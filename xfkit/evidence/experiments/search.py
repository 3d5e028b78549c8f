"""The search that every arm gets, then its seeds: which runs are needed, given those so far.

Nothing here trains, so the same rule drives a sweep and finds a finished one again in a store.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from xfkit.evidence.experiments.trials import SEARCH_SEED, Record, Trial
from xfkit.training.tuned import rounded

# GPT-2's small weights can stall at all three usual rates.
THREE_RUNGS = (-1, 0, 1)
FIRST_RUNGS = {"scaled": THREE_RUNGS, "gpt2": (-2, *THREE_RUNGS)}
# A long search is hurried. It follows up no start that is far behind, and no gain that is slight.
HURRIED_RUNGS = FIRST_RUNGS | {"gpt2": (-1, 1)}
FAR_BEHIND, SLIGHT = 0.1, 0.01  # nats, and nats for each rung
MOST_RUNGS, MOST_EMBEDDING_RUNGS = 4, 3
Find = Callable[[Trial], Record | None]


class Candidate(NamedTuple):
    init: str | None
    rung: float  # the rate is 2 ** rung times the central one
    embedding_rung: int = 0  # and the embedding's factor 4 ** this times its own


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One arm of an experiment, with its sizes and steps settled."""

    name: str
    trial: Trial  # with the central rate, or the only one
    starts: Mapping[str | None, tuple[int, ...]]  # each start's first rungs; empty for no search
    seeds: tuple[int, ...]
    parameters: int
    flops_per_token: int  # in training
    # Each start's central factor for the embedding's rate, if that is searched too.
    embedding_factors: Mapping[str | None, float] = field(default_factory=dict)
    search_share: float = 1  # of the steps, for a run of the search
    tuned_before: bool = False  # its one rate won an earlier search
    earlier_flops: int = 0  # of the runs that it carries on

    def at(self, candidate: Candidate) -> Trial:
        recipe = self.trial.recipe
        rate = rounded(recipe.learning_rate * 2**candidate.rung)
        factor = self.embedding_factors.get(candidate.init, recipe.embedding_factor)
        return replace(self.trial, init=candidate.init).with_recipe(
            learning_rate=rate, embedding_factor=factor * 4**candidate.embedding_rung
        )

    def searching(self, candidate: Candidate) -> Trial:
        steps = max(1, round(self.search_share * self.trial.recipe.steps))
        return replace(self.at(candidate), lengths=()).with_recipe(seed=SEARCH_SEED, steps=steps)

    @property
    def hurried(self) -> bool:
        return self.search_share < 1

    @property
    def usual_search(self) -> int:
        """How many runs the search takes if it is extended once, and then refined."""
        later = 1 + 2 * bool(self.embedding_factors) + (not self.hurried)
        return sum(map(len, self.starts.values())) + later if self.starts else 0


@dataclass(frozen=True)
class ArmRuns:
    """How far an arm has got."""

    plan: Plan
    search: list[Record]
    runs: list[Record]  # one for each seed
    missing: list[Trial]  # what can be run next: nothing, once the arm is finished

    @property
    def at_the_limit(self) -> bool:
        """Whether the search's best is its highest or lowest in a rate, and was still gaining."""
        best = best_of(self.search)
        tried = [run for run in self.search if run.init == best.init]
        for name in ["learning_rate", *["embedding_factor"] * bool(self.plan.embedding_factors)]:
            others = [run for run in tried if getattr(run, name) != getattr(best, name)]
            sides = {getattr(run, name) > getattr(best, name) for run in others}
            level = any(score(run) <= score(best) + SLIGHT for run in others)
            if len(sides) < 2 and not (level and self.plan.hurried):
                return True
        return False

    @property
    def runs_left(self) -> dict[int, int]:
        """For each seed. The search's seed has an estimate, since it can still be extended."""
        if not self.missing or self.missing[0].recipe.seed != SEARCH_SEED:
            return {trial.recipe.seed: 1 for trial in self.missing}
        searching = max(len(self.missing), self.plan.usual_search - len(self.search))
        return dict.fromkeys(self.plan.seeds, 1) | {SEARCH_SEED: searching}


def advance(plan: Plan, find: Find) -> ArmRuns:
    tried: dict[Candidate, Record] = {}
    missing: list[Trial] = []
    while not missing and (wanted := _wanted(plan, tried)):
        for candidate in wanted:
            if record := find(plan.searching(candidate)):
                tried[candidate] = record
            else:
                missing.append(plan.searching(candidate))
    search = [tried[each] for each in sorted(tried, key=lambda c: (c.init or "", *c[1:]))]
    if missing:
        return ArmRuns(plan, search, [], missing)
    winner = plan.at(_best(tried, tried)) if tried else plan.trial
    found = [(trial, find(trial)) for trial in (winner.with_recipe(seed=s) for s in plan.seeds)]
    return ArmRuns(plan, search, [r for _, r in found if r], [t for t, r in found if not r])


def best_of(runs: Iterable[Record]) -> Record:
    """The lowest validation score. Of runs that tie, as diverged ones do, the lowest rates."""
    return min(runs, key=_rank)


def score(run: Record) -> float:
    """On the validation split. A diverged run's is the worst."""
    return math.inf if run.val_score is None else run.val_score


def _rank(run: Record) -> tuple[float, float, str, float]:
    return score(run), run.learning_rate, run.init or "", run.embedding_factor


def _best(
    candidates: Iterable[Candidate], tried: dict[Candidate, Record], toll: float = 0
) -> Candidate:
    """Each pays the `toll` for every rung that it lies from the centre."""

    def rank(candidate: Candidate) -> tuple[object, ...]:
        scored, *ties = _rank(tried[candidate])
        return scored + toll * (abs(candidate.rung) + abs(candidate.embedding_rung)), *ties

    return min(candidates, key=rank)


def _wanted(plan: Plan, tried: dict[Candidate, Record]) -> list[Candidate]:
    """The first rungs; then each start's best needs a neighbour on each side; then the best of all
    needs them for the embedding's rate too; last, unless it is hurried, one half rung.
    """
    if not tried:
        return [Candidate(init, rung) for init, rungs in plan.starts.items() for rung in rungs]
    if any(candidate.rung % 1 for candidate in tried):
        return []
    toll = SLIGHT * plan.hurried
    leaders = [_best((c for c in tried if c.init == init), tried, toll) for init in plan.starts]
    best = _best(leaders, tried)
    if plan.hurried:
        leaders = [c for c in leaders if score(tried[c]) <= score(tried[best]) + FAR_BEHIND]
    other_rates = [candidate for leader in leaders for candidate in _beside(leader)]
    rungs = (best.embedding_rung - 1, best.embedding_rung + 1) if plan.embedding_factors else ()
    other_factors = [
        best._replace(embedding_rung=n) for n in rungs if abs(n) <= MOST_EMBEDDING_RUNGS
    ]
    for neighbours in (other_rates, other_factors):
        if untried := [candidate for candidate in neighbours if candidate not in tried]:
            return untried
    if plan.hurried:
        return []
    return [best._replace(rung=(best.rung + _best(_beside(best), tried).rung) / 2)]


def _beside(candidate: Candidate) -> list[Candidate]:
    rungs = (candidate.rung - 1, candidate.rung + 1)
    return [candidate._replace(rung=rung) for rung in rungs if abs(rung) <= MOST_RUNGS]
