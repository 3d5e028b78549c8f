"""The search that every arm gets, then its seeds: which runs are needed, given those so far.

Nothing here trains, so the same rule drives a sweep and finds a finished one again in a store.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from xfkit.evidence.experiments.trials import SEARCH_SEED, Record, Trial

# Rung n is 2**n times the central rate. GPT-2's small weights can stall at all three usual rates.
THREE_RUNGS = (-1, 0, 1)
FIRST_RUNGS = {"scaled": THREE_RUNGS, "gpt2": (-2, *THREE_RUNGS)}
MOST_RUNGS = 4
Candidate = tuple[str | None, float]  # a start, and a rung


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One arm of an experiment, with its sizes and steps settled."""

    name: str
    trial: Trial  # with the central rate, or the only one
    starts: Mapping[str | None, tuple[int, ...]]  # each start's first rungs; empty for no search
    seeds: tuple[int, ...]
    parameters: int
    flops_per_token: int  # in training
    tuned_before: bool = False  # its one rate won an earlier search
    earlier_flops: int = 0  # of the runs that it carries on

    def at(self, candidate: Candidate) -> Trial:
        init, rung = candidate
        rate = float(f"{self.trial.recipe.learning_rate * 2**rung:.2g}")
        return replace(self.trial, init=init).with_recipe(learning_rate=rate, seed=SEARCH_SEED)

    @property
    def usual_search(self) -> int:
        """How many runs the search takes if it is extended once, and then refined."""
        return sum(map(len, self.starts.values())) + 2 if self.starts else 0


@dataclass(frozen=True)
class ArmRuns:
    """How far an arm has got."""

    plan: Plan
    search: list[Record]
    runs: list[Record]  # one for each seed
    missing: list[Trial]  # what can be run next: nothing, once the arm is finished

    @property
    def runs_left(self) -> dict[int, int]:
        """For each seed. The search's seed has an estimate, since it can still be extended."""
        if not self.missing or self.missing[0].recipe.seed != SEARCH_SEED:
            return {trial.recipe.seed: 1 for trial in self.missing}
        searching = max(len(self.missing), self.plan.usual_search - len(self.search))
        return {SEARCH_SEED: searching} | dict.fromkeys(self.plan.seeds, 1)


def advance(plan: Plan, find: Callable[[Trial], Record | None]) -> ArmRuns:
    tried: dict[Candidate, Record] = {}
    missing: list[Trial] = []
    while not missing and (wanted := _wanted(plan, tried)):
        for candidate in wanted:
            if record := find(plan.at(candidate)):
                tried[candidate] = record
            else:
                missing.append(plan.at(candidate))
    search = [tried[candidate] for candidate in sorted(tried, key=lambda s: (s[0] or "", s[1]))]
    if missing:
        return ArmRuns(plan, search, [], missing)
    winner = plan.at(_best(tried, tried)) if tried else plan.trial
    found = [(trial, find(trial)) for trial in (winner.with_recipe(seed=s) for s in plan.seeds)]
    return ArmRuns(plan, search, [r for _, r in found if r], [t for t, r in found if not r])


def best_of(runs: Iterable[Record]) -> Record:
    """The lowest validation score. Of runs that tie, as diverged ones do, the lowest rate."""
    return min(runs, key=_rank)


def _rank(run: Record) -> tuple[float, float, str]:
    return math.inf if run.val_score is None else run.val_score, run.learning_rate, run.init or ""


def _best(candidates: Iterable[Candidate], tried: dict[Candidate, Record]) -> Candidate:
    return min(candidates, key=lambda candidate: _rank(tried[candidate]))


def _wanted(plan: Plan, tried: dict[Candidate, Record]) -> list[Candidate]:
    """The first rungs; then each start's best needs both neighbours; last, one half rung."""
    if not tried:
        return [(init, rung) for init, rungs in plan.starts.items() for rung in rungs]
    if any(rung % 1 for _, rung in tried):
        return []
    leaders = [_best((s for s in tried if s[0] == init), tried) for init in plan.starts]
    if untried := [s for leader in leaders for s in _beside(leader) if s not in tried]:
        return untried
    init, rung = _best(leaders, tried)
    _, neighbour = _best(_beside((init, rung)), tried)
    return [(init, (rung + neighbour) / 2)]


def _beside(candidate: Candidate) -> list[Candidate]:
    init, rung = candidate
    return [(init, other) for other in (rung - 1, rung + 1) if abs(other) <= MOST_RUNGS]
