"""The one training loop: a schedule of steps, a learning curve, and a safe way to stop."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from torch import Tensor, nn
from tqdm import tqdm

from xfkit.data.tasks import Batch, Task
from xfkit.errors import check_choice, check_count, warn
from xfkit.models.generation import evaluating
from xfkit.models.networks import Network
from xfkit.models.parts import count_parameters
from xfkit.models.tokenformer import Pattention
from xfkit.training import distributed
from xfkit.training.device import (
    Machine,
    flushing_subnormals,
    mixed_precision,
    precision_for,
    using_threads,
)
from xfkit.training.recipe import RECIPE_SETTINGS, Recipe
from xfkit.training.step import Stepper

CURVE_POINTS = 10  # validations after the one at step 0
CURVE_TOKENS = 16_384  # the same sample each time: quick, and the same for every model


@dataclass
class History:
    """A run so far. `val_loss[i]` was measured after `val_steps[i]` steps."""

    train_loss: list[float] = field(default_factory=list, repr=False)  # one for each step
    val_steps: list[int] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    seconds: float = 0.0  # spent on training steps, not on validation
    diverged: bool = False
    interrupted: bool = False

    @property
    def steps(self) -> int:
        return len(self.train_loss)

    @property
    def recent_train_loss(self) -> float:
        """The mean over the last tenth of the steps."""
        recent = self.train_loss[-math.ceil(self.steps / 10) :]
        return sum(recent) / len(recent) if recent else math.nan


class SavePoint(Protocol):
    """Where a run is kept, so that it can go on after the process has died."""

    def restore(self, stepper: Stepper) -> History: ...

    def update(self, stepper: Stepper, history: History) -> None: ...


def train(
    model: nn.Module,
    task: Task,
    *,
    steps: int,
    learning_rate: float,
    weight_decay: float = Recipe.weight_decay,
    seed: int = 0,
    skip: int = 0,
    precision: str = "auto",
    accumulate: int = 1,
    threads: int | None = None,
    compile: bool = False,
    progress: bool = True,
    time_limit: float | None = None,
    curve_tokens: int = CURVE_TOKENS,
    store: SavePoint | None = None,
    watch: Callable[[int], None] | None = None,
    **choices: Any,
) -> History:
    """Train any module in place, on the device where it lies. `seed` sets the data order.

    It starts after the first `skip` batches of that order, which the model may have seen already.
    `accumulate` cuts each batch into micro-batches, to save memory. An interrupt (Ctrl-C, or a
    notebook's stop button) ends the run after the current step and returns the history so far.
    So does `time_limit`, after that many seconds; the schedule remains that of all the steps.
    Each point of the learning curve is scored on about `curve_tokens` tokens.
    `watch` is called with the number of steps done: before the first, and after each.
    `choices` are other fields of the `Recipe`, such as `optimiser` or `embedding_factor`.
    """
    for name in choices:
        check_choice("setting", name, RECIPE_SETTINGS)
    choices |= {"weight_decay": weight_decay, "seed": seed, "skip": skip}
    recipe = Recipe(steps=steps, learning_rate=learning_rate, **choices)
    machine = Machine(
        precision=precision,
        accumulate=accumulate,
        threads=threads,
        compile=compile,
        progress=progress,
        time_limit=time_limit,
    )
    return fit(model, task, recipe, machine, curve_tokens=curve_tokens, store=store, watch=watch)


def fit(
    model: nn.Module,
    task: Task,
    recipe: Recipe,
    machine: Machine,
    *,
    curve_tokens: int = CURVE_TOKENS,
    store: SavePoint | None = None,
    watch: Callable[[int], None] | None = None,
) -> History:
    """The loop behind `train`, and behind every other kind of run."""
    check_count("curve_tokens", curve_tokens)
    steps, precision, threads = recipe.steps, machine.precision, machine.threads
    deadline = None if machine.time_limit is None else time.monotonic() + machine.time_limit
    stepper = Stepper(
        model,
        task,
        recipe,
        precision=precision,
        accumulate=machine.accumulate,
        compile=machine.compile,
    )
    history = History() if store is None else store.restore(stepper)
    rising = [each for each in model.modules() if recipe.raise_tau and isinstance(each, Pattention)]

    def validate() -> None:
        loss = evaluate(model, task, tokens=curve_tokens, precision=precision, threads=threads)
        history.val_steps.append(history.steps)
        history.val_loss.append(loss)
        # Norms can keep a ruined model's loss finite, but not near where it began.
        # One that has only memorised its examples is as bad on new ones, but not on those.
        limit = 2 * history.val_loss[0] + 1
        memorised = math.isfinite(loss) and history.recent_train_loss < history.val_loss[0] / 2
        history.diverged = not (loss < limit or memorised)

    def anywhere(happened: bool) -> bool:
        """In any of the processes, so that they all stop at the same step."""
        return distributed.average(float(happened), stepper.device) > 0

    model.train()
    quiet = not machine.progress or distributed.rank() > 0
    with (
        using_threads(threads, step_flops(model, task.batch(0, 1))),
        _deferred_interrupt() as interrupt,
        # Plain text on one line, redrawn seldom: a widget or a fast bar would flood a notebook.
        tqdm(total=steps, initial=history.steps, mininterval=2, leave=False, disable=quiet) as bar,
    ):
        if not history.val_loss:
            validate()
        if watch is not None:
            watch(history.steps)
        while history.steps < steps and not (history.diverged or history.interrupted):
            step, started = history.steps + 1, time.perf_counter()
            if step <= recipe.first_at_peak:
                for layer in rising:  # an equal part of the way that is left, so a run can resume
                    layer.raise_scale(1 / (recipe.first_at_peak + 1 - step))
            loss = stepper.step(task.batch(recipe.seed, recipe.skip + step), recipe.rate(step))
            if isinstance(model, Network):
                model.batches_seen = max(model.batches_seen, recipe.skip + step)
            history.seconds += time.perf_counter() - started
            history.train_loss.append(loss)
            history.diverged = math.isnan(loss)
            if watch is not None:
                watch(step)
            due = step * CURVE_POINTS // steps > (step - 1) * CURVE_POINTS // steps
            late = deadline is not None and anywhere(time.monotonic() >= deadline)
            if (due or late) and not history.diverged:
                validate()
                bar.set_postfix(val_loss=f"{history.val_loss[-1]:.3f}", refresh=False)
            asked = anywhere(interrupt.is_set())
            history.interrupted = (asked or late) and step < steps
            if store is not None and not history.diverged:
                store.update(stepper, history)
            bar.update()
    model.zero_grad()
    if history.diverged:
        warn(f"Training diverged at step {history.steps:,}. Try a lower learning rate.")
    elif history.interrupted:
        cause = "Interrupted" if asked else "Cut short by the time limit"
        warn(f"{cause} after step {history.steps:,} of {steps:,}. The model so far is kept.")
    return history


def evaluate(
    model: nn.Module,
    task: Task,
    split: str = "validation",
    *,
    tokens: int | None = None,
    precision: str = "auto",
    threads: int | None = None,
) -> float:
    """The mean loss on a split: all of it, or about `tokens` tokens spread evenly over it."""
    batches = task.held_out(split, tokens)
    return mean_score(model, task, batches, partial(task.loss, model), precision, threads)


def mean_score(
    model: nn.Module,
    task: Task,
    batches: Iterable[Batch],
    score: Callable[[Batch], Tensor],
    precision: str,
    threads: int | None,
) -> float:
    """Over all the batches' examples, given each batch's mean."""
    device = next(model.parameters()).device
    total, examples = 0.0, 0
    with (
        evaluating(model),
        flushing_subnormals(),
        mixed_precision(device, precision_for(model, precision)),
        using_threads(threads, step_flops(model, task.batch(0, 1))),
    ):
        for batch in batches:
            total += score(tuple(part.to(device) for part in batch)).item() * len(batch[0])
            examples += len(batch[0])
    return total / examples


def step_flops(model: nn.Module, batch: Batch) -> int:
    """Roughly: six for each parameter and token."""
    return 6 * count_parameters(model) * batch[0].numel() // getattr(model, "numbers_per_token", 1)


@contextlib.contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """The first interrupt sets the event, so no step is left half done. A second one is raised."""
    event = threading.Event()
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield event
        return

    def defer(*_: object) -> None:
        event.set()
        signal.signal(signal.SIGINT, previous)

    signal.signal(signal.SIGINT, defer)
    try:
        yield event
    finally:
        signal.signal(signal.SIGINT, previous)
