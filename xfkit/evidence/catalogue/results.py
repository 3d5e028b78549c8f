"""What one claim's runs or measurements come to at one scale, fit for JSON."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from xfkit.evidence.catalogue.chains import spent
from xfkit.evidence.catalogue.differences import Versus, agreed, by_length, prediction
from xfkit.evidence.catalogue.enquiry import Enquiry
from xfkit.evidence.catalogue.entrants import HELD_OUT, HELD_OUT_SEEDS, RUNGS
from xfkit.evidence.catalogue.invented import TASKS
from xfkit.evidence.catalogue.kinds import LADDER, AnyClaim, Control, Counted, Measured, Question
from xfkit.evidence.catalogue.measurements import PAPER, Measurement
from xfkit.evidence.catalogue.records import entered
from xfkit.evidence.catalogue.setups import baseline_plan
from xfkit.evidence.experiments.search import ArmRuns, Find
from xfkit.evidence.experiments.trials import Record
from xfkit.evidence.experiments.verdicts import Verdict, overfitted, t_interval


def question(
    claim: Question, scale: str, find: Find, timing: Measurement | None = None
) -> dict[str, Any]:
    enquiry = Enquiry(find, claim.seeds, timing.values if timing else ())
    verdicts = by_length(claim.contrast(enquiry, scale), claim.relation, claim.margin)
    summary, arms = entered(claim, enquiry).summary(), list(enquiry.arms.values())
    for told, arm in zip(summary["arms"], arms, strict=True):
        del told["search"], told["runs"]
        told["stages"] = list(map(_stage, enquiry.stages(arm)))
    if timing:
        summary["notes"].append(f"it was timed on {timing.hardware}.")
        for told, seconds in zip(summary["arms"], timing.values, strict=True):
            told["latency"] = seconds
    sound = not any(overfitted(run) for arm in arms for run in arm.runs)
    outcome = agreed([each.outcome for each in verdicts]) if sound else "inconclusive"
    bill = _bill(run for arm in enquiry.asked for run in arm.runs)
    result = {
        "scale": scale,
        "command": _command(claim, scale),
        "verdict": outcome,
        "seeds": summary["seeds"],
        **_figures(verdicts[-1]),
        "differences": [round(difference, 5) for difference in verdicts[-1].differences],
        "arms": summary["arms"],
        "notes": summary["notes"],
        **bill,
    }
    if (plan := arms[0].plan).trial.lengths:
        seen = (share * plan.trial.tokens / plan.parameters for share in (*plan.trial.lengths, 1))
        result["by_length"] = [
            {"tokens_per_parameter": round(tokens), "verdict": each.outcome} | _figures(each)
            for tokens, each in zip(seen, verdicts, strict=True)
        ]
    return result


def at_other_budgets(claim: Question, scale: str, find: Find) -> dict[str, Any]:
    """A headline's whole runs, against a baseline with the arm's steps, parameters or FLOPs."""
    versus, own = claim.contrast, claim.read_at or "steps"
    if not isinstance(versus, Versus) or own == "latency" or claim.scales != RUNGS:
        return {}
    found = {}
    for budget in (each for each in ("steps", "parameters", "flops") if each != own):
        read = replace(versus, read_at=None if budget == "steps" else budget)
        differences = read(Enquiry(find, claim.seeds), scale)
        *_, whole = by_length(differences, claim.relation, claim.margin)
        found[f"at_equal_{budget}"] = _figures(whole)
    return found


def predicted(claim: Question, find: Find) -> dict[str, Any]:
    """For the mean of new seeds at the held-out size, and what they `found`."""
    by_size = [claim.contrast(Enquiry(find, claim.seeds), scale) for scale in RUNGS]
    *sizes, held_out = (baseline_plan(scale).parameters for scale in (*RUNGS, HELD_OUT))
    middle, *ends = (round(x, 5) for x in prediction(sizes, by_size, held_out, HELD_OUT_SEEDS))
    guess = {"scale": HELD_OUT, "seeds": HELD_OUT_SEEDS, "difference": middle, "interval": ends}
    found = question(claim.only_at(HELD_OUT), HELD_OUT, find)
    came_true = not found["diverged"] and ends[0] <= found["difference"] <= ends[1]
    return guess | {"found": found, "came_true": came_true}


def _stage(arm: ArmRuns) -> dict[str, Any]:
    trial = arm.plan.trial
    return {
        "settings": trial.description["settings"],
        "init": trial.init,
        "recipe": {k: v for k, v in trial.recipe.description.items() if k != "seed"},
        "parameters": arm.plan.parameters,
        "flops_so_far": spent(arm.plan),
        "val_losses": [run.val_loss for run in arm.runs],
        "test_losses": [run.test_loss for run in arm.runs],
    }


def _bill(runs: Iterable[Record]) -> dict[str, Any]:
    distinct = {repr(run): run for run in runs}.values()
    return {
        "runs": len(distinct),
        "seconds": round(sum(run.seconds for run in distinct)),
        "hardware": sorted({f"{run.hardware}, {run.precision}" for run in distinct}),
    }


def control(claim: Control, arms: Sequence[ArmRuns]) -> dict[str, Any]:
    values = claim.values(arms)
    figures = [statistics.fmean(values), *t_interval(values)] if len(values) > 1 else None
    seeds = max(len(arm.runs) for arm in arms)
    holds = figures and len(values) == seeds and claim.passes(figures[1], figures[0], figures[2])
    words = f"{claim.form} ({claim.form} to {claim.form})"
    return {
        "scale": data if (data := arms[-1].plan.trial.data) in TASKS else LADDER,
        "command": f"xfkit reproduce {claim.id}",
        "verdict": "holds" if holds else "does not hold",
        "seeds": seeds,
        "value": figures and round(figures[0], 5),
        "interval": figures and [round(end, 5) for end in figures[1:]],
        "values": [round(value, 5) for value in values],
        "in_words": words.format(*figures) if figures else "diverged",
        "needed": claim.needed,
        **_bill(run for arm in arms for run in arm.runs),
        "notes": [f"{seeds - len(values)} of the seeds diverged."] * (len(values) < seeds),
    }


def _figures(verdict: Verdict) -> dict[str, Any]:
    seeds = len(verdict.differences)
    return {
        "diverged": verdict.diverged,
        "difference": round(verdict.mean, 5) if seeds else None,
        "interval": [round(end, 5) for end in verdict.interval] if seeds > 1 else None,
    }


def measured(claim: Measured, scale: str, found: Measurement) -> dict[str, Any]:
    value, exact = statistics.fmean(found.values), claim.work == "count"
    low, high = (value, value) if exact else t_interval(found.values)
    holds, fails = low >= claim.bound, high < claim.bound
    if claim.relation == "at most":
        holds, fails = high <= claim.bound, low > claim.bound
    words = claim.form if exact else f"{claim.form} ({claim.form} to {claim.form})"
    notes = [f"it was timed on {found.hardware}."] if found.hardware else []
    if found.flop_ratio:
        notes.append(f"the FLOPs alone would give {found.flop_ratio - 1:+z.1%}.")
    return {
        "scale": scale,
        "command": _command(claim, scale),
        "verdict": "holds" if holds else "does not hold" if fails else "inconclusive",
        "seeds": 0 if exact else len(found.values),
        "value": float(f"{value:.5g}"),
        "interval": None if exact else [float(f"{end:.5g}") for end in (low, high)],
        "values": found.values,
        "in_words": words.format(value, low, high),
        "needed": f"{claim.relation} {claim.form.format(claim.bound)}",
        "hardware": [found.hardware] if found.hardware else [],
        "flop_ratio": found.flop_ratio,
        "repeated": claim.work == "timing",
        "notes": notes,
    }


def _command(claim: AnyClaim, scale: str) -> str:
    usual = scale in ("small", RUNGS[0], *TASKS)
    return f"xfkit reproduce {claim.id}" + f" --scale {scale}" * (not usual)


def counted(claim: Counted) -> dict[str, Any]:
    counts = claim.count()
    holds = all(
        abs(counts[name] - figure) <= claim.unit / 2 for name, figure in claim.stated.items()
    )
    return {
        "scale": PAPER,
        "command": f"xfkit reproduce {claim.id}",
        "verdict": "holds" if holds else "does not hold",
        "seeds": 0,
        "counts": counts,
    }
