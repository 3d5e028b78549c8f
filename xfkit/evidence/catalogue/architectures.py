"""One architecture's recorded runs, by its name: the short ones, or else those on the ladder."""

from typing import Any

from xfkit.data.corpus import CORPORA
from xfkit.errors import check_choice
from xfkit.evidence.catalogue import ladder, papers
from xfkit.evidence.catalogue.differences import Versus
from xfkit.evidence.catalogue.entrants import ENTRANTS, HELD_OUT, RUNGS
from xfkit.evidence.catalogue.kinds import Derived, Question, Trained
from xfkit.evidence.catalogue.records import plain_form, rate_at, recorded, recorded_comparison
from xfkit.evidence.experiments.comparisons import Comparison
from xfkit.evidence.experiments.search import best_of
from xfkit.evidence.experiments.trials import Record
from xfkit.evidence.experiments.verdicts import Verdict, paired
from xfkit.models.parts import canonical
from xfkit.training.profiles import find_profile
from xfkit.training.recipe import Recipe
from xfkit.training.tuned import TUNED


def _short_claims(data: str) -> dict[str, Trained]:
    """For each architecture, the claim with most seeds in which it is a decoder at laptop sizes."""
    check_choice("corpus", data, CORPORA)
    sources = [source for c in papers.CLAIMS if isinstance(c, Derived) for source in c.sources]
    usual = [
        claim
        for claim in (*sources, *papers.CLAIMS)
        if isinstance(claim, Trained) and claim == plain_form(claim) and not claim.pending
        if (claim.data, claim.network, claim.equal) == (data, "decoder", "steps")
        if all(arm.name == arm.architecture for arm in (claim.baseline, claim.arm))
    ]
    return {a.name: c for c in sorted(usual, key=lambda c: c.seeds) for a in (c.baseline, c.arm)}


def _ladder_claims(data: str) -> dict[str, Question]:
    """The same, at the ladder's smallest size."""
    asked = [c for c in papers.CLAIMS if isinstance(c, Question) and not c.pending]
    return {
        name: claim
        for claim in sorted(asked, key=lambda claim: claim.seeds)
        if (claim.scored_on, claim.scales[0]) == (data, RUNGS[0])
        if isinstance(versus := claim.contrast, Versus) and not versus.read_at
        for name, entrant in ENTRANTS.items()
        if entrant in (versus.baseline, versus.arm)
    }


def _with_arms(data: str, *architectures: str) -> list[tuple[Comparison, str]]:
    """A comparison that holds each, and its name there. All are from one testbed."""
    names = list(map(canonical, architectures))
    short, long = _short_claims(data), _ladder_claims(data)
    for name in names:
        check_choice("recorded architecture", name, sorted({*short, *long}))
    if all(name in short for name in names):
        return [(recorded(short[name], "small"), name) for name in names]
    for name in names:
        check_choice("architecture on the ladder", name, sorted(long))
    return [(recorded_comparison(long[name].id), name) for name in names]


def search_runs(architecture: str, *, data: str = "prose") -> list[Record]:
    """Every setting that was tried, on the search's own seed."""
    return Comparison.search(*_with_arms(data, architecture)[0])


def recorded_runs(architecture: str, *, data: str = "prose") -> list[Record]:
    """One run for each seed, at the settings that won the search."""
    return Comparison.runs(*_with_arms(data, architecture)[0])


def tuned(architecture: str, profile: str = "laptop", *, data: str = "prose") -> dict[str, Any]:
    """The search's `learning_rate`, `init` and recipe, as arguments for `train_language_model`.

    A size of the ladder has a search of its own, on the prose. The other profiles share the one of
    `search_runs`. For a wider model, the rate is scaled down, not tuned.
    """
    if profile in (*RUNGS, HELD_OUT):
        check_choice("corpus on the ladder", data, ["prose"])
        return ladder.winners(architecture, profile)
    best, width = best_of(search_runs(architecture, data=data)), find_profile(profile).width
    if canonical(architecture) in _short_claims(data):
        plain = {name: getattr(Recipe, name) for name in TUNED}
        return {"learning_rate": rate_at(width, best), "init": best.init} | plain
    winners = ladder.winners(architecture, RUNGS[0])
    winners["learning_rate"] *= min(1, find_profile(RUNGS[0]).width / width)
    return winners


def judge(
    architecture: str, relation: str, baseline: str = "pre-ln", *, data: str = "prose"
) -> Verdict:
    """Whether, in the recorded runs, an architecture "beats", "matches" or "trails" another.

    It takes the seeds that both have.
    """
    ours, theirs = (arms.runs(name) for arms, name in _with_arms(data, architecture, baseline))
    seeds = min(len(ours), len(theirs))
    return paired(architecture, ours[:seeds], relation, baseline, theirs[:seeds])
