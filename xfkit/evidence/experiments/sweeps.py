"""Make the runs that some plans still lack, side by side, and keep each as it finishes."""

import contextlib
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from pathlib import Path

import torch

from xfkit.compute.memory import check_fits
from xfkit.data.corpus import Corpus
from xfkit.errors import MOST_AT_ONCE, check_count
from xfkit.evidence.experiments import rehearsal, workers
from xfkit.evidence.experiments.progress import Flight, Meter
from xfkit.evidence.experiments.running import weights_folder
from xfkit.evidence.experiments.search import Plan, Standing, advance
from xfkit.evidence.experiments.store import Signature, Store
from xfkit.evidence.experiments.text import duration
from xfkit.evidence.experiments.trials import CURVE_SHARE, Record, Trial
from xfkit.training.device import hardware_name
from xfkit.training.language import check_training_fits
from xfkit.training.loop import CURVE_POINTS

WORTH_PROCESSES = 15  # seconds of work: less is done before they would have started
PACE_ROUNDS = 30
TICK = 1.0  # seconds between looks at the clock, and at runs that another sweep is making


class Sweep:
    """`corpora` has the text for each `data` that the trials name."""

    def __init__(
        self,
        store: Store,
        corpora: Mapping[str, Corpus | None],
        device: torch.device,
        workers: int | None = None,
    ) -> None:
        check_count("workers", 1 if workers is None else workers, most=MOST_AT_ONCE)
        self.store, self.corpora, self.device, self.workers = store, corpora, device, workers
        self.plans: list[Plan] = []
        self.records: dict[str, Record] = {}
        self.signatures: dict[str, Signature] = {}
        self.run_seconds: dict[str, float] = {}  # by the key of a plan's trial
        self.run_bytes = 0
        self.earlier_runs: set[Path] = set()  # whose time has been counted
        self.flights: dict[Future[Record], Flight] = {}

    def pace(
        self, trials: Sequence[Trial], any_machine: bool = False, keep: bool = True
    ) -> list[float]:
        """Seconds for a step of each, timed in turns on this machine, once."""
        machine = f"{hardware_name(self.device)}, {trials[0].precision}"
        self._check_fit(trials)
        prints = [self._signature(trial).fingerprint for trial in trials]
        if seconds := self.store.find_pace(trials, None if any_machine else machine, prints):
            return seconds
        corpus = self.corpora[trials[0].data]
        seconds, _ = rehearsal.step_costs(trials, corpus, self.device, PACE_ROUNDS)
        if keep:
            self.store.keep_pace(trials, machine, prints, seconds)
        return seconds

    def add(self, plans: Sequence[Plan]) -> None:
        """Find what is stored already, and time a few steps of what is not."""
        self._check_fit([plan.trial for plan in plans])
        for plan in plans:
            trial, corpus = plan.trial, self.corpora[plan.trial.data]
            self.plans.append(plan)
            # This takes every start's fingerprint: now, while no run is using torch's generator.
            if self.standing(plan).missing and trial.key not in self.run_seconds:
                (step,), (needed,) = rehearsal.step_costs([trial], corpus, self.device, rounds=3)
                check_fits(f"Training {plan.name}", needed / 2, self.device, "Use a smaller batch.")
                self.run_seconds[trial.key] = step * _length_in_steps(trial, corpus)
                for before in trial.earlier:
                    self.run_seconds[trial.key] += self._earlier_seconds(plan, before)
                self.run_bytes = max(self.run_bytes, needed)

    def standing(self, plan: Plan) -> Standing:
        return advance(plan, self._find)

    def estimate(self) -> dict[str, float]:
        """What is left to do: runs, their FLOPs, workers, and seconds by the clock."""
        left = self._left()
        runs = sum(count for _, count in left)
        work = sum(count * self.run_seconds[s.plan.trial.key] for s, count in left)
        at_once = self.workers or 1
        if self.workers is None and work > WORTH_PROCESSES:
            at_once = workers.usable_workers(self.device, self.run_bytes)
        at_once = max(1, min(at_once, runs))
        flops = sum(count * s.plan.flops_per_token * s.plan.trial.tokens for s, count in left)
        return {"runs": runs, "flops": flops, "workers": at_once, "seconds": work / at_once}

    def statement(self) -> str:
        left = self.estimate()
        if not left["runs"]:
            return "No runs to make."
        return (
            f"About {left['runs']} run(s) to make, {left['flops']:.1e} FLOPs, {left['workers']} at "
            f"a time on {hardware_name(self.device)}: about {duration(left['seconds'])}."
        )

    def run(self, progress: bool) -> None:
        at_once = int(self.estimate()["workers"])
        pool = workers.in_this_process(self.device)
        if at_once > 1:
            for plan in self.plans:
                workers.packed(plan.trial)  # if it cannot be, say so before any run
            pool = workers.in_processes(at_once, self.device)
        try:
            with pool as start, contextlib.closing(Meter(at_once, progress)) as meter:
                while left := self._left():
                    self._launch([standing for standing, _ in left], start, at_once)
                    times = [(count, self.run_seconds[s.plan.trial.key]) for s, count in left]
                    meter.show(times, list(self.flights.values()))
                    self._collect(meter)
        except KeyboardInterrupt:
            if progress:
                print(f"Stopped. Stored runs wait in {self.store.folder}.", file=sys.stderr)
            raise
        finally:
            while self.flights:
                self.flights.popitem()[1].reservation.close()

    def _earlier_seconds(self, plan: Plan, before: Trial) -> float:
        """A run's share of an earlier one, made once for each seed that lacks its weights."""
        corpus, left = self.corpora[plan.trial.data], self.standing(plan).runs_left
        folders = {weights_folder(replace(before, seed=seed), corpus) for seed in left}
        lacking = sum(not folder.exists() for folder in folders - self.earlier_runs)
        self.earlier_runs |= folders
        (step,), _ = rehearsal.step_costs([before], corpus, self.device, rounds=3)
        return step * _length_in_steps(before, corpus) * lacking / sum(left.values())

    def _left(self) -> list[tuple[Standing, int]]:
        """The unfinished arms, each with about how many runs it lacks. Shared runs count once."""
        left = []
        counted: set[tuple[object, ...]] = set()
        for standing in map(self.standing, self.plans):
            if standing.missing:
                shares = {
                    (standing.plan.trial.key, *standing.plan.starts, part): count
                    for part, count in standing.runs_left.items()
                }
                left.append((standing, sum(n for part, n in shares.items() if part not in counted)))
                counted.update(shares)
        return left

    def _launch(self, unfinished: list[Standing], start: workers.Start, at_once: int) -> None:
        """Searches go first, since seeds wait for them, and seeds fill any gap."""
        ready = [(trial, standing.plan) for standing in unfinished for trial in standing.missing]
        for trial, plan in sorted(ready, key=lambda pair: pair[0].seed):
            flying = [flight.trial.key for flight in self.flights.values()]
            if len(flying) == at_once:
                return
            if trial.key in flying or not (held := self.store.reserve(trial)):
                continue
            with held:
                if not self._find(trial):  # or another sweep finished it a moment ago
                    future = start(trial, self.corpora[trial.data], self._signature(trial))
                    expected = self.run_seconds[plan.trial.key]
                    self.flights[future] = Flight(trial, held.pop_all(), time.monotonic(), expected)

    def _collect(self, meter: Meter) -> None:
        if not self.flights:  # another sweep is making all that is left
            time.sleep(TICK)
        done = wait(self.flights, TICK, FIRST_COMPLETED).done
        for future in sorted(done, key=lambda future: future.exception() is not None):
            flight, record = self.flights[future], future.result()
            self.store.keep(flight.trial, self._signature(flight.trial), record)
            self.records[flight.trial.key] = record
            self.flights.pop(future).reservation.close()
            meter.count(flight, record)

    def _find(self, trial: Trial) -> Record | None:
        if trial.key not in self.records:
            if not (record := self.store.find(trial, self._signature(trial))):
                return None
            self.records[trial.key] = record
        return self.records[trial.key]

    def _signature(self, trial: Trial) -> Signature:
        key = replace(trial, learning_rate=0, seed=0, steps=1).key
        if key not in self.signatures:
            self.signatures[key] = rehearsal.signature(trial, self.corpora[trial.data])
        return self.signatures[key]

    def _check_fit(self, trials: Sequence[Trial]) -> None:
        for t in trials:
            if t.factory is None:
                check_training_fits(t.architecture, t.settings, t.batch_size, self.device)


def _length_in_steps(trial: Trial, corpus: Corpus | None) -> float:
    """A run's training and scoring. A token is scored for a third of the work of training on it."""
    task = trial.task(corpus)
    rows = sum(len(batch[0]) for batch in task.held_out("validation", trial.scored_tokens))
    held_out = rows * task.context
    scored = 2 * min(trial.scored_tokens, held_out)
    scored += (CURVE_POINTS + 1) * min(trial.scored_tokens // CURVE_SHARE, held_out)
    return trial.steps * (1 + scored / 3 / trial.tokens)
