"""Make one run: train it, after any runs that lead to it, and score it."""

import contextlib
import hashlib
import math
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from xfkit.data.corpus import Corpus, cache_folder
from xfkit.data.labelled import Answered
from xfkit.data.tasks import Batch, SpanCorruption, Task
from xfkit.errors import InputError, TrainingWarning
from xfkit.evidence.experiments.rehearsal import fingerprint
from xfkit.evidence.experiments.trials import CURVE_SHARE, SEARCH_SEED, Record, Trial
from xfkit.files import write_files
from xfkit.models.networks import Network
from xfkit.models.parts import count_parameters
from xfkit.training import checkpoint
from xfkit.training.classifying import accuracy
from xfkit.training.device import hardware_name
from xfkit.training.loop import evaluate, mean_score, train
from xfkit.training.seeding import all_seeded

_CODES: dict[str, str] = {}  # only xfkit's own models keep weights, and their code stays put


@dataclass(frozen=True)
class Runner:
    corpus: Corpus | None
    device: torch.device
    threads: int | None = None
    stop: threading.Event | None = None  # once it is set, the run ends as if interrupted

    def run(self, trial: Trial) -> Record:
        if not trial.keeps_weights:
            return self._make(trial)
        with self._holding(trial) as folder:
            return self._make(trial, folder)

    def _make(self, trial: Trial, keep_in: Path | None = None) -> Record:
        if not trial.earlier:
            model = trial.model()
        elif isinstance(before := self._trained(trial.earlier[-1]), Record):
            return replace(before, init=trial.init, learning_rate=trial.learning_rate)
        else:
            model = trial.continued(before)
        record = self._train(trial, model)
        if keep_in and isinstance(model, Network) and not record.diverged:
            write_files(keep_in, checkpoint.model_files(model))
        return record

    def _trained(self, trial: Trial) -> Network | Record:
        """A run's last weights, made now if the cache lacks them. If it diverged, its record."""
        with self._holding(trial) as folder:
            with contextlib.suppress(InputError):
                return checkpoint.load(folder)
            record = self._make(trial, folder)
            return record if record.diverged else checkpoint.load(folder)

    @contextlib.contextmanager
    def _holding(self, trial: Trial) -> Iterator[Path]:
        """Of several workers that need the same weights, one makes them and the rest wait."""
        from filelock import FileLock  # here, so that `import xfkit` stays light

        folder = weights_folder(trial, self.corpus)
        with FileLock(f"{folder}.lock"):
            yield folder

    def _train(self, trial: Trial, model: nn.Module) -> Record:
        how: dict[str, Any] = {"precision": trial.precision, "threads": self.threads}
        plain, gpus = trial.task(self.corpus), [self.device] if self.device.type == "cuda" else []
        task = _Stoppable(plain, self.stop or threading.Event())
        losses, errors = {}, {}
        with torch.random.fork_rng(devices=gpus), all_seeded(trial.seed), warnings.catch_warnings():
            warnings.simplefilter("ignore", TrainingWarning)  # the record says if it diverged
            if gpus:  # for dropout and the like
                torch.cuda.manual_seed(trial.seed)
            history = train(
                model.to(self.device),
                task,
                steps=trial.steps,
                learning_rate=trial.learning_rate,
                seed=trial.seed,
                skip=trial.steps_before,
                curve_tokens=max(1, trial.scored_tokens // CURVE_SHARE),
                progress=False,
                **how,
            )
            splits = ["validation"] if trial.seed == SEARCH_SEED else ["validation", "test"]
            for split in [] if history.diverged else splits:
                losses[split] = evaluate(model, task, split, tokens=trial.scored_tokens, **how)
                if isinstance(plain, Answered):
                    errors[split] = round(1 - accuracy(model, plain, split, **how), 5)
            if losses and isinstance(plain, SpanCorruption):
                batches = task.held_out("validation", trial.scored_tokens)
                swapped = ((source.roll(1, dims=0), target) for source, target in batches)
                losses["blind"] = mean_score(model, task, swapped, partial(task.loss, model), **how)
        losses["train"] = history.recent_train_loss
        if history.diverged or not all(map(math.isfinite, losses.values())):
            losses, errors = {}, {}
        losses = {split: round(loss, 5) for split, loss in losses.items()}
        points = zip(history.val_steps, history.val_loss, strict=True)
        curve = [(step, loss) for step, loss in points if loss < math.inf]
        if isinstance(plain, Answered):
            epoch: float = len(plain.examples["train"])  # in rows
        else:
            epoch = len(plain.corpus.tokens["train"]) / plain.context
        return Record(
            architecture=trial.architecture,
            init=trial.init,
            learning_rate=trial.learning_rate,
            seed=trial.seed,
            parameters=count_parameters(model),
            steps=history.steps,
            epochs=round(plain.batch_size * (trial.steps_before + history.steps) / epoch, 5),
            train_loss=losses.get("train"),
            val_loss=losses.get("validation"),
            test_loss=losses.get("test"),
            val_error=errors.get("validation"),
            test_error=errors.get("test"),
            blind_loss=losses.get("blind"),
            curve_steps=[step for step, _ in curve],
            curve_loss=[round(loss, 5) for _, loss in curve],
            seconds=round(history.seconds, 2),
            hardware=hardware_name(self.device),
            precision=trial.precision,
            torch_version=str(torch.__version__),
        )


def weights_folder(trial: Trial, corpus: Corpus | None) -> Path:
    """Where a run's last weights wait. Changed code gives another fingerprint, and another name."""
    if (key := replace(trial, learning_rate=0, seed=0, steps=1).key) not in _CODES:
        _CODES[key] = hashlib.sha256(repr(fingerprint(trial, corpus)).encode()).hexdigest()[:8]
    return cache_folder() / f"weights-{trial.key}-{_CODES[key]}"


@dataclass(frozen=True)
class _Stoppable:
    task: Task
    stop: threading.Event

    def batch(self, seed: int, step: int) -> Batch:
        return self._unless_stopped(self.task.batch(seed, step))

    def held_out(self, split: str, tokens: int | None = None) -> Iterator[Batch]:
        return map(self._unless_stopped, self.task.held_out(split, tokens))

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        return self.task.loss(model, batch)

    def _unless_stopped(self, batch: Batch) -> Batch:
        if self.stop.is_set():
            raise KeyboardInterrupt
        return batch
