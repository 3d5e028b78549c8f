"""A finished experiment: each arm's runs, the verdicts, and what to know before believing them."""

import dataclasses
import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from xfkit.defaults import LOSS_MARGIN
from xfkit.errors import check_choice
from xfkit.evidence.experiments import lengths
from xfkit.evidence.experiments.search import ArmRuns, best_of
from xfkit.evidence.experiments.text import aligned, signed
from xfkit.evidence.experiments.trials import Record
from xfkit.evidence.experiments.verdicts import Verdict, overfitted, paired
from xfkit.files import Folder, save_csv, save_file, versioned

FORMAT_VERSION = 1
UNEQUAL = 0.02  # a difference in parameters worth a word
SCORED = {"encoder": "masked", "encoder-decoder": "written"}  # which tokens, if not all


class Comparison:
    """The first arm is the baseline."""

    def __init__(
        self,
        arms: Sequence[ArmRuns],
        data: str,
        equal: str,
        margin: float = LOSS_MARGIN,
        trivial_loss: float | None = None,
        alike: bool = True,  # False where arms differ on purpose in size, and so in their search
    ) -> None:
        """With a `trivial_loss`, an arm that does not beat it on validation gets no verdict."""
        self._trivial_loss, self._alike = trivial_loss, alike
        self._arms = {arm.plan.name: arm for arm in arms}
        self.names, self.baseline = list(self._arms), arms[0].plan.name
        self.data, self.equal, self.margin = data, equal, margin

    def runs(self, name: str) -> list[Record]:
        """An arm's run for each seed, the diverged ones too."""
        check_choice("arm", name, self.names)
        return self._arms[name].runs

    def search(self, name: str) -> list[Record]:
        """Every start and rate that an arm tried."""
        check_choice("arm", name, self.names)
        return self._arms[name].search

    def verdict(self, name: str | None = None, relation: str = "beats") -> Verdict:
        """Whether an arm, by default the second, "beats", "matches" or "trails" the baseline."""
        *shorter, whole = self.by_length(name, relation).values()
        contradicted = bool(shorter) and lengths.contradicts(shorter[-1], whole)
        return dataclasses.replace(whole, contradicted=contradicted)

    def by_length(self, name: str | None = None, relation: str = "beats") -> dict[int, Verdict]:
        """The verdict that each length would give by itself, by the baseline's steps."""
        name = self.names[1] if name is None else name
        ours, theirs = self.runs(name), self.runs(self.baseline)
        whole = dataclasses.replace(
            paired(name, ours, relation, self.baseline, theirs, self.margin),
            unlearnt=any(map(self._unlearnt, (name, self.baseline))),
        )
        shorter = zip(theirs[0].short_steps, lengths.by_length(whole, ours, theirs), strict=False)
        return dict(shorter) | {self._arms[self.baseline].plan.trial.recipe.steps: whole}

    @property
    def title(self) -> str:
        seeds, budget = len(self.runs(self.baseline)), self.equal.replace("flops", "FLOPs")
        counted = f"{seeds} seeds" if seeds > 1 else "1 seed"
        what, trial = "Test loss in nats per token", self._arms[self.baseline].plan.trial
        if any(run.test_error is not None for run in self.runs(self.baseline)):
            what = "Test error"
        elif kind := SCORED.get(trial.settings.get("network", "decoder")):
            what = f"Test loss in nats per {kind} token"
        return f"{what} on {self.data}, at equal {budget}, over {counted}"

    @property
    def notes(self) -> list[str]:
        notes = []
        if len(self.runs(self.baseline)) == 1:
            notes.append("One seed gives no interval and no verdict. Use 3 or more.")
        untuned = [n for n, arm in self._arms.items() if not (arm.search or arm.plan.tuned_before)]
        if untuned:
            who = "No arm was" if untuned == self.names else f"{' and '.join(untuned)} was not"
            notes.append(f"{who} tuned, so a difference may be the learning rate's.")
        machines = {f"{r.hardware} in {r.precision}" for n in self.names for r in self.runs(n)}
        if len(machines) > 1:
            notes.append(f"The runs come from different machines: {'; '.join(sorted(machines))}.")
        return notes + [f"{name} {note}" for name in self.names for note in self._notes_on(name)]

    def summary(self) -> dict[str, Any]:
        """All of it, fit for JSON."""
        arms = [
            self._figures(name)
            | {
                "settings": arm.plan.trial.description["settings"],
                "runs": [dataclasses.asdict(run) for run in arm.runs],
                "search": [dataclasses.asdict(run) for run in arm.search],
            }
            for name, arm in self._arms.items()
        ]
        about = {name: getattr(self, name) for name in ("baseline", "data", "equal", "margin")}
        return about | {"seeds": len(self.runs(self.baseline)), "arms": arms, "notes": self.notes}

    def to_json(self, path: Folder) -> None:
        save_file(path, versioned("comparison", FORMAT_VERSION, self.summary()))

    def to_csv(self, path: Folder) -> None:
        """A row for each arm, which ends with each seed's test loss."""
        rows = []
        for name in self.names:
            row = self._figures(name)
            for length in row.pop("by_length", [])[:-1]:
                row[f"difference_at_{length['steps']}_steps"] = length["difference"]
            row["interval_low"], row["interval_high"] = row.pop("interval") or (None, None)
            for number, run in enumerate(self.runs(name), 1):
                row[f"test_loss_{number}"] = "diverged" if run.diverged else run.test_loss
            rows.append(row)
        save_csv(path, rows)

    def rows(self) -> list[dict[str, str]]:
        """The table that is shown: a row for each figure, and a column for each arm."""
        arms = [self._figures(name) for name in self.names]
        for arm in arms:
            if arm["difference"] is not None:
                arm["difference"] = signed(arm["difference"])
            arm["interval"] = arm["interval"] and " to ".join(map(signed, arm["interval"]))
            for length in arm.get("by_length", []):
                if length["difference"] is not None:
                    arm[f"at {length['steps']}"] = signed(length["difference"])
        shorter = [length["steps"] for length in arms[1].get("by_length", [])[:-1]]
        forms = {
            **({"width": "{width}"} if self.equal == "parameters" else {}),
            "parameters": "{parameters:,}",
            "steps": "{steps:,}",
            "training FLOPs": "{flops:.2e}",
            **({"earlier FLOPs": "{earlier_flops:.2e}"} if "earlier_flops" in arms[0] else {}),
            "start": "{init}",
            "learning rate": "{learning_rate:g}",
            **({"embedding's factor": "{embedding_factor:g}"} if self._has_factors else {}),
            "diverged seeds": "{diverged} of {seeds}",
            "test loss": "{test_loss:.3f}",
            **({"test error": "{test_error:.3f}"} if "test_error" in arms[0] else {}),
            "difference": "{difference}",
            "95% interval": "{interval}",
            "verdict": "{verdict}",
            **{f"difference at {steps:,} steps": f"{{at {steps}}}" for steps in shorter},
        }
        return [
            {"": label} | {arm["name"]: _filled(form, arm) for arm in arms}
            for label, form in forms.items()
        ]

    def __repr__(self) -> str:
        return "\n".join([self.title, aligned(self.rows()), *self.notes])

    @property
    def _has_factors(self) -> bool:
        runs = (run for arm in self._arms.values() for run in (*arm.search, *arm.runs))
        return any(run.embedding_factor != 1 for run in runs)

    def _figures(self, name: str) -> dict[str, Any]:
        plan, runs = self._arms[name].plan, self.runs(name)
        losses = [run.test_loss for run in runs if run.test_loss is not None]
        figures = {
            "name": name,
            "architecture": plan.trial.architecture,
            "width": plan.trial.settings["width"],
            "parameters": plan.parameters,
            "steps": plan.trial.recipe.steps,
            "tokens": plan.trial.tokens,
            "flops": plan.trial.tokens * plan.flops_per_token,
            "seconds": round(statistics.fmean(run.seconds for run in runs), 2),
            "init": runs[0].init,
            "learning_rate": runs[0].learning_rate,
            "embedding_factor": runs[0].embedding_factor,
            "seeds": len(runs),
            "diverged": len(runs) - len(losses),
            "test_loss": _number(statistics.fmean(losses)) if losses else None,
        } | dict.fromkeys(("difference", "interval", "beats", "matches", "verdict"))
        if any(arm.plan.earlier_flops for arm in self._arms.values()):
            figures["earlier_flops"] = plan.earlier_flops
        if errors := [run.test_error for run in runs if run.test_error is not None]:
            figures["test_error"] = _number(statistics.fmean(errors))
        if plan.trial.lengths:
            figures["by_length"] = [
                {"steps": steps, "difference": None, "interval": None}
                | ({} if name == self.baseline else _difference(verdict))
                for steps, verdict in self.by_length(name).items()
            ]
        if name == self.baseline:
            return figures
        beats, matches = self.verdict(name, "beats"), self.verdict(name, "matches")
        figures |= _difference(beats)
        if len(runs) > 1 and not beats.unlearnt:
            words = {"holds": "no worse", "does not hold": "worse", "inconclusive": "inconclusive"}
            word = "better" if beats.outcome == "holds" else words[matches.outcome]
            figures |= {"beats": beats.outcome, "matches": matches.outcome, "verdict": word}
        return figures

    def _unlearnt(self, name: str) -> str | None:
        """Why an arm's loss says nothing about its design, if that is so."""
        runs = [run for run in self.runs(name) if not run.diverged]
        if self._trivial_loss is None or not runs:
            return None
        loss = statistics.fmean(run.val_loss or 0 for run in runs)
        if loss > self._trivial_loss - LOSS_MARGIN:
            return (
                f"did no better than guessing each token by its frequency ({self._trivial_loss:.2f}"
                " nats), so there is no verdict. Use more steps."
            )
        if self._arms[name].plan.trial.texts == 1:
            return None
        if any(run.blind_loss is None for run in runs):
            return "has stored runs that do not say if it used its encoder. Use another store."
        if loss > statistics.fmean(run.blind_loss or 0 for run in runs) - LOSS_MARGIN:
            return (
                "does as well on another text's source, so it ignores its encoder, and there is no "
                "verdict. Use more steps, or context=8, batch_size=96 and positions='rotary'."
            )
        return None

    def _notes_on(self, name: str) -> Iterator[str]:
        arm, first = self._arms[name], self._arms[self.baseline]
        if lost := [str(run.seed) for run in arm.runs if run.diverged]:
            yield f"diverged on seed {', '.join(lost)}, so nothing can be said to hold."
        if reason := self._unlearnt(name):
            yield reason
        if any(map(overfitted, arm.runs)):
            so = "nothing can be concluded" if arm is first else "its loss is no measure of it"
            yield f"overfitted, so {so}. Use more text or fewer steps."
        *shorter, (_, whole) = self.by_length(name).items()
        if turned := [(steps, short) for steps, short in shorter if lengths.reverses(short, whole)]:
            (steps, short), sides = turned[-1], ("ahead of", "behind")
            yield (
                f"is {sides[short.mean > 0]} the baseline after {steps:,} steps, but "
                f"{sides[whole.mean > 0]} it at the end: the ranking changes with length."
            )
        if any(self.verdict(name, relation).contradicted for relation in ("beats", "matches")):
            yield "gets opposite verdicts at the two longest lengths. Train for longer."
        extra = arm.plan.parameters / first.plan.parameters - 1
        if self._alike and abs(extra) > UNEQUAL:
            share = f"{abs(extra):.0%} {'more' if extra > 0 else 'fewer'} parameters"
            nearest = ", at the nearest width" if self.equal == "parameters" else ""
            yield f"has {share} than the baseline{nearest}."
        if arm.search:
            if arm.at_the_limit:
                yield "did best at the limit of the search, so it may not be well tuned."
            new = [other.plan for other in self._arms.values() if not other.plan.trial.after]
            fewer = len(arm.plan.starts) < max((len(p.starts) for p in new), default=0)
            if self._alike and fewer and not arm.plan.trial.after:
                yield "was tuned from one start, and another arm from two (see `init`)."
            if arm is not first and (flip := _flip(arm.search, first.search)):
                yield flip


def _flip(ours: list[Record], theirs: list[Record]) -> str | None:
    """Whether, had both arms been made to share a start, the winner would depend on which."""
    ahead = {}
    for init in {run.init for run in ours} & {run.init for run in theirs}:
        a, b = (best_of(r for r in runs if r.init == init) for runs in (ours, theirs))
        ahead[(a.val_loss or math.inf) < (b.val_loss or math.inf)] = init
    if len(ahead) < 2:
        return None
    return f'led the search if both arms started from "{ahead[True]}", but not "{ahead[False]}".'


def _difference(verdict: Verdict) -> dict[str, Any]:
    interval = [_number(end) for end in verdict.interval] if len(verdict.differences) > 1 else None
    return {"difference": _number(verdict.mean), "interval": interval}


def _number(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 5)


def _filled(form: str, figures: dict[str, Any]) -> str:
    try:
        return form.format(**{name: x for name, x in figures.items() if x is not None})
    except KeyError:
        return "-"
