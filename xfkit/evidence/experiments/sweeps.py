"""The one way to make many runs: what some plans still lack, side by side, each kept at once."""

import contextlib
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from pathlib import Path

import torch

from xfkit.compute.memory import check_fits
from xfkit.errors import MOST_AT_ONCE, check_count
from xfkit.evidence.experiments import workers
from xfkit.evidence.experiments.progress import Meter, RunInProgress
from xfkit.evidence.experiments.running import weights_folders
from xfkit.evidence.experiments.search import ArmRuns, Plan, advance
from xfkit.evidence.experiments.signatures import Signature, signature, unsearched
from xfkit.evidence.experiments.store import Store
from xfkit.evidence.experiments.text import duration
from xfkit.evidence.experiments.trials import CURVE_SHARE, SEARCH_SEED, Record, Trial
from xfkit.evidence.measures.speed import interleaved, saved_bytes
from xfkit.models.parts import count_parameters
from xfkit.training.device import hardware_name, using_threads
from xfkit.training.language import check_training_fits
from xfkit.training.loop import CURVE_POINTS, step_flops
from xfkit.training.seeding import all_seeded
from xfkit.training.step import Stepper

WORTH_PROCESSES = 15  # seconds of work: less is done before they would have started
PACE_ROUNDS = 30
TICK = 1.0  # seconds between looks at the clock, and at runs that another sweep is making


class Sweep:
    def __init__(self, store: Store, device: torch.device, workers: int | None = None) -> None:
        check_count("workers", 1 if workers is None else workers, most=MOST_AT_ONCE)
        self.store, self.device, self.workers = store, device, workers
        self.plans: list[Plan] = []
        self.records: dict[str, Record] = {}
        self.signatures: dict[str, Signature] = {}
        self.run_seconds: dict[str, float] = {}  # by the key of a plan's trial
        self.run_bytes = 0
        self.earlier_runs: set[Path] = set()  # whose time has been counted
        self.running: dict[Future[Record], RunInProgress] = {}

    def pace(self, trials: Sequence[Trial]) -> list[float]:
        """Seconds for a step of each, timed in turns on this machine, once."""
        machine = f"{hardware_name(self.device)}, {trials[0].precision}"
        self._check_fit(trials)
        prints = [self._signature(trial).fingerprint for trial in trials]
        if seconds := self.store.find_pace(trials, machine, prints):
            return seconds
        seconds, _ = _step_costs(trials, self.device, PACE_ROUNDS)
        self.store.keep_pace(trials, machine, prints, seconds)
        return seconds

    def add(self, plans: Sequence[Plan]) -> None:
        """Find what is stored already, and time a few steps of what is not."""
        self._check_fit([plan.trial for plan in plans])
        for plan in plans:
            trial = plan.trial
            self.plans.append(plan)
            # This takes every start's fingerprint: now, while no run is using torch's generator.
            if self.runs_of(plan).missing and trial.key not in self.run_seconds:
                (step,), (needed,) = _step_costs([trial], self.device)
                check_fits(f"Training {plan.name}", needed / 2, self.device, "Use a smaller batch.")
                self.run_seconds[trial.key] = step * _length_in_steps(trial)
                for stage in range(len(trial.earlier)):
                    self.run_seconds[trial.key] += self._earlier_seconds(plan, stage)
                self.run_bytes = max(self.run_bytes, needed)

    def runs_of(self, plan: Plan) -> ArmRuns:
        return advance(plan, self.find)

    def estimate(self) -> dict[str, float]:
        """What is left to do: runs, their FLOPs, workers, and seconds by the clock."""
        left = self._left()
        runs = sum(count for _, count in left)
        work = sum(count * self._usual_seconds(arm) for arm, count in left)
        at_once = self.workers or 1
        if self.workers is None and work > WORTH_PROCESSES:
            at_once = workers.usable_workers(self.device, self.run_bytes)
        at_once = max(1, min(at_once, runs))
        flops = sum(
            count * _usual_share(arm) * arm.plan.flops_per_token * arm.plan.trial.tokens
            for arm, count in left
        )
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
                    self._launch([arm for arm, _ in left], start, at_once)
                    times = [(count, self._usual_seconds(arm)) for arm, count in left]
                    meter.show(times, list(self.running.values()))
                    self._collect(meter)
        except KeyboardInterrupt:
            if progress:
                print(f"Stopped. Stored runs wait in {self.store.folder}.", file=sys.stderr)
            raise
        finally:
            while self.running:
                self.running.popitem()[1].reservation.close()

    def pursue(self, wanted: Callable[[], Sequence[Plan]], progress: bool) -> None:
        """In rounds, for plans that depend on how earlier runs came out. Others are dropped."""
        while True:
            self.plans = []
            self.add(wanted())
            if not self._left():
                return
            self.run(progress)

    def _usual_seconds(self, arm: ArmRuns) -> float:
        return self.run_seconds[arm.plan.trial.key] * _usual_share(arm)

    def _earlier_seconds(self, plan: Plan, stage: int) -> float:
        """A run's share of an earlier one, made once for each seed that lacks its weights."""
        left, code = self.runs_of(plan).runs_left, self._signature(plan.trial)
        chains = (weights_folders(plan.trial.with_recipe(seed=seed), code) for seed in left)
        folders = {chain[stage][1] for chain in chains}
        lacking = sum(not folder.exists() for folder in folders - self.earlier_runs)
        self.earlier_runs |= folders
        (step,), _ = _step_costs([before := plan.trial.earlier[stage]], self.device)
        return step * _length_in_steps(before) * lacking / sum(left.values())

    def _left(self) -> list[tuple[ArmRuns, int]]:
        """The unfinished arms, each with about how many runs it lacks. Shared runs count once."""
        left = []
        counted: set[tuple[object, ...]] = set()
        for arm in map(self.runs_of, self.plans):
            if arm.missing:
                shares = {
                    (arm.plan.trial.key, *arm.plan.starts, part): count
                    for part, count in arm.runs_left.items()
                }
                left.append((arm, sum(n for part, n in shares.items() if part not in counted)))
                counted.update(shares)
        return left

    def _launch(self, unfinished: list[ArmRuns], start: workers.Start, at_once: int) -> None:
        """Searches go first, since seeds wait for them, and seeds fill any gap."""
        ready = [(trial, arm.plan) for arm in unfinished for trial in arm.missing]
        for trial, plan in sorted(ready, key=lambda pair: pair[0].recipe.seed):
            busy = [run.trial.key for run in self.running.values()]
            if len(busy) == at_once:
                return
            if trial.key in busy or not (held := self.store.reserve(trial.key)):
                continue
            with held:
                if not self.find(trial):  # or another sweep finished it a moment ago
                    future = start(trial, self._signature(trial))
                    expected = self.run_seconds[plan.trial.key] * _share(plan, trial.recipe.seed)
                    self.running[future] = RunInProgress(
                        trial, held.pop_all(), time.monotonic(), expected
                    )

    def _collect(self, meter: Meter) -> None:
        if not self.running:  # another sweep is making all that is left
            time.sleep(TICK)
        done = wait(self.running, TICK, FIRST_COMPLETED).done
        for future in sorted(done, key=lambda future: future.exception() is not None):
            run, record = self.running[future], future.result()
            self.store.keep(run.trial, self._signature(run.trial), record)
            self.records[run.trial.key] = record
            self.running.pop(future).reservation.close()
            meter.count(run, record)

    def find(self, trial: Trial) -> Record | None:
        if trial.key not in self.records:
            if not (record := self.store.find(trial, self._signature(trial))):
                return None
            self.records[trial.key] = record
        return self.records[trial.key]

    def _signature(self, trial: Trial) -> Signature:
        key = unsearched(trial).key
        if key not in self.signatures:
            self.signatures[key] = signature(trial)
        return self.signatures[key]

    def _check_fit(self, trials: Sequence[Trial]) -> None:
        for t in trials:
            if t.factory is None:
                check_training_fits(t.architecture, t.settings, t.batch_size, self.device)


def _share(plan: Plan, seed: int) -> float:
    """A run's steps, in the plan's: fewer in the search, and more with branches to cool."""
    if seed == SEARCH_SEED:
        return plan.search_share
    branches = map(plan.trial.recipe.shortened, plan.trial.lengths)
    return 1 + sum(b.steps - b.last_at_peak for b in branches) / plan.trial.recipe.steps


def _usual_share(arm: ArmRuns) -> float:
    """The mean over the runs that it lacks."""
    left = arm.runs_left
    return sum(count * _share(arm.plan, seed) for seed, count in left.items()) / sum(left.values())


def _length_in_steps(trial: Trial) -> float:
    """A run's training and scoring. A token is scored for a third of the work of training on it."""
    rows = sum(len(batch[0]) for batch in trial.task().held_out("validation", trial.scored_tokens))
    held_out = rows * trial.settings["context"]
    scored = 2 * min(trial.scored_tokens, held_out)
    scored += (CURVE_POINTS + 1) * min(trial.scored_tokens // CURVE_SHARE, held_out)
    return trial.recipe.steps * (1 + scored / 3 / trial.tokens)


def _step_costs(
    trials: Sequence[Trial], device: torch.device, rounds: int = 3
) -> tuple[list[float], list[int]]:
    """Each trial's seconds for a step, timed in turns, and about how many bytes it needs."""
    steppers = [
        Stepper(trial.model().to(device).train(), trial.task(), precision=trial.precision)
        for trial in trials
    ]
    batch = steppers[0].task.batch(0, 1)
    with all_seeded(0), using_threads(None, step_flops(steppers[0].model, batch)):
        seconds = interleaved([partial(s.step, batch, 1e-4) for s in steppers], rounds, device)
        # Weights, gradients and two moments; activations, and as much again for their gradients.
        return seconds, [
            16 * count_parameters(s.model) + 2 * saved_bytes(s, batch) for s in steppers
        ]
