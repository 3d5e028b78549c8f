"""Each claim's verdict from the recorded runs, and from the reader's own."""

import sys
from dataclasses import replace
from typing import Any

from xfkit.defaults import DEFAULT_FOLDER
from xfkit.errors import InputError, check_choice
from xfkit.evidence.catalogue import papers, results
from xfkit.evidence.catalogue.attacks import is_final
from xfkit.evidence.catalogue.differences import agreed
from xfkit.evidence.catalogue.enquiry import RECORDED, Enquiry
from xfkit.evidence.catalogue.entrants import HELD_OUT, RUNGS
from xfkit.evidence.catalogue.kinds import AnyClaim, Control, Measured, Question
from xfkit.evidence.catalogue.measurements import PAPER, SCALES, latencies, latency_flops
from xfkit.evidence.catalogue.records import control_runs, recorded_measurement, recorded_timing
from xfkit.evidence.experiments.planning import network_of
from xfkit.evidence.experiments.search import Find, Plan
from xfkit.evidence.experiments.store import Store
from xfkit.evidence.experiments.sweeps import Sweep
from xfkit.evidence.experiments.trials import SEARCH_SEED, Record, Trial
from xfkit.files import Folder, locate
from xfkit.training.device import best_device, choose_precision

UNTESTABLE = "not testable here"


def entries() -> list[dict[str, Any]]:
    """What `claims` gives, by replaying every search over the records. It takes seconds."""
    return [_entry(claim) for claim in papers.CLAIMS if not claim.pending]


def reproduce(
    *ids: str,
    scale: str = "small",
    search: bool = True,
    dry_run: bool = False,
    store: Folder = DEFAULT_FOLDER,
    device: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Make the runs behind some claims, by default all, and set the results beside the record.

    It says the cost first, and with `dry_run` stops there. Without the `search`, it runs only the
    seeds, at the recorded winners. Finished runs wait in `store`, so the same call resumes.
    For a claim on the ladder, the `scale` is one of its sizes, and "small" means the smallest.
    """
    check_choice("scale", scale, [*SCALES, *RUNGS, HELD_OUT, PAPER])
    known = {claim.id: claim for claim in papers.CLAIMS if not claim.pending}
    for name in ids:
        check_choice("claim", name, known)
    chosen = [known[name] for name in dict.fromkeys(ids or known)]
    for claim in chosen:
        if ids and scale not in (scales := _scales(claim)):
            raise InputError(f"{claim.id} has no scale {scale}. Use {', '.join(scales)}.")
    chosen = [_cut_to(scale, claim) for claim in chosen if scale in _scales(claim)]
    where = best_device(device)
    sweep = Sweep(Store(locate(store)), where, workers)

    def here(trial: Trial) -> Trial:
        return trial.in_precision(choose_precision(where, "auto", network_of(trial.settings)))

    def find(trial: Trial) -> Record | None:
        searched = not search and trial.recipe.seed == SEARCH_SEED
        return RECORDED.find(trial) if searched else sweep.find(here(trial))

    def wanted(claim: Control | Question, find: Find) -> list[Plan]:
        return [replace(p, trial=here(p.trial)) for p in claim.plans(find) if search or is_final(p)]

    plans = {c.id: wanted(c, RECORDED.find) for c in chosen if isinstance(c, Control)}
    settled = [plan for arms in plans.values() for plan in arms]
    # Your search may take another path than the recorded one, which is the guess at its cost.
    questions = [claim for claim in chosen if isinstance(claim, Question)]
    sweep.add([*settled, *(plan for each in questions for plan in wanted(each, RECORDED.find))])
    measured = [claim for claim in chosen if isinstance(claim, Measured)]
    timed = {c.id: trials for c in questions if (trials := c.timed(c.scales[0], RECORDED.find))}
    flops = sum(claim.flops(scale) for claim in measured)
    flops += sum(latency_flops(trial) for trials in timed.values() for trial in trials)
    result: dict[str, Any] = {"cost": sweep.estimate() | {"measuring_flops": flops}, "claims": []}
    if progress:
        first = f"Measurements of up to {flops:.1e} FLOPs come first. Keep the machine idle.\n"
        print(first * bool(flops) + sweep.statement(), file=sys.stderr, flush=True)
    if dry_run:
        return result
    found = {claim.id: claim.at(scale, where) for claim in measured}
    found |= {id: latencies(trials, where) for id, trials in timed.items()}
    sweep.pursue(lambda: [*settled, *(p for q in questions for p in wanted(q, find))], progress)
    for each in chosen:
        if isinstance(each, Question):
            yours = results.question(each, each.scales[0], find, found.get(each.id))
            yours = _if_testable(each, yours)
        elif isinstance(each, Control):
            yours = results.control(each, [sweep.runs_of(plan) for plan in plans[each.id]])
        elif isinstance(each, Measured):
            yours = results.measured(each, scale, found[each.id])
        else:
            yours = results.counted(each)
        result["claims"].append(_entry(known[each.id]) | {"yours": yours})
    return result


def _scales(claim: AnyClaim) -> list[str]:
    """Those at which it can be reproduced."""
    if isinstance(claim, Question):
        sizes = (scale for scale in claim.scales if scale in RUNGS)
        return ["small", *sizes, *[HELD_OUT] * claim.predicts]
    return ["small"] if isinstance(claim, Control) else [*SCALES, PAPER]


def _cut_to(scale: str, claim: AnyClaim) -> AnyClaim:
    if isinstance(claim, Question):
        return claim.only_at(claim.scales[0] if scale == "small" else scale)
    return claim


def _entry(claim: AnyClaim) -> dict[str, Any]:
    told = ("id", "paper", "claim", "reports", "paper_scale", "paper_parameters", "chapter")
    entry = {
        name: getattr(claim, name) for name in (*told, "source", "control", "headline", "metric")
    }
    if isinstance(claim, Question):
        entry |= {"relation": claim.relation, "equal": claim.read_at or claim.equal}
        entry |= {"margin": claim.margin, "data": claim.scored_on}
        found = [
            results.question(claim, scale, RECORDED.find, recorded_timing(claim, scale))
            | results.at_other_budgets(claim, scale, RECORDED.find)
            for scale in claim.scales
        ]
        entry |= {"prediction": results.predicted(claim, RECORDED.find)} if claim.predicts else {}
        if claim.doubts:
            checked = claim.doubts(Enquiry(RECORDED.find, claim.seeds))
            entry["doubts"] = {arm.plan.name: arm.runs[0].val_loss for arm in checked}
    elif isinstance(claim, Measured):
        entry |= {name: getattr(claim, name) for name in ("architecture", "relation", "bound")}
        found = [results.measured(claim, s, recorded_measurement(claim, s)) for s in claim.scales]
    elif isinstance(claim, Control):
        found = [results.control(claim, control_runs(claim))]
    else:
        found = [results.counted(claim)]
    found = [_if_testable(claim, result) for result in found]
    verdicts = [result["verdict"] for result in found]
    verdict = agreed(verdicts) if isinstance(claim, Question) else verdicts[-1]
    return entry | {"verdict": verdict, "seeds": found[-1]["seeds"], "recorded": found}


def _if_testable(claim: AnyClaim, result: dict[str, Any]) -> dict[str, Any]:
    if claim.control is None:
        return result
    controls = (c for c in papers.CLAIMS if c.id == claim.control and not c.pending)
    if any(_entry(c)["verdict"] == "holds" for c in controls):
        return result
    note = f"it depends on the control {claim.control}, which has not held."
    return result | {"verdict": UNTESTABLE, "notes": [note, *result.get("notes", [])]}
