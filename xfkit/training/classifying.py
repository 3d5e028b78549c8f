"""Fine-tune a pretrained encoder on labelled sentences, and count how many it gets right."""

import math
from dataclasses import dataclass, field

from torch import nn

from xfkit.data.labelled import Answered
from xfkit.data.sentences import Classification, Sentences, load_sentences
from xfkit.models.classifier import add_classifier, check_encoder
from xfkit.models.networks import Encoder, Network
from xfkit.training.device import Machine
from xfkit.training.language import warn_of_memorising
from xfkit.training.loop import History, fit, mean_score
from xfkit.training.profiles import find_profile
from xfkit.training.recipe import Recipe, default_learning_rate
from xfkit.training.sampling import tokenizer_of

FINE_TUNING_RATE = 0.25  # of the rate for training from scratch


@dataclass(frozen=True)
class FineTuned:
    """What `fine_tune` returns: the classifier, its task and its training."""

    model: Encoder = field(repr=False)
    task: Classification = field(repr=False)
    history: History = field(repr=False)
    val_accuracy: float  # NaN if the run diverged
    cut_short: dict[str, int]  # how many sentences of each split were longer than the context


def fine_tuning_steps(pretraining_steps: int) -> int:
    """At the laptop's sizes, just under one pass over a bundled set, so that none is memorised."""
    return math.ceil(pretraining_steps / 2)


def fine_tune(
    model: Network,
    sentences: str | Sentences = "subjectivity",
    *,
    profile: str = "laptop",
    steps: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    precision: str = "auto",
    progress: bool = True,
    time_limit: float | None = None,
) -> FineTuned:
    """Give a copy of an encoder a classifier's head, and train all of it, where the encoder lies.

    `sentences` is a bundled set's name, or your own, in the form that `load_sentences` gives.
    """
    sizes = find_profile(profile)
    check_encoder(model)
    task = Classification(
        load_sentences(sentences) if isinstance(sentences, str) else sentences,
        tokenizer_of(model),
        model.config.context,
        sizes.batch_size if batch_size is None else batch_size,
    )
    classifier = add_classifier(model, task.classes, seed=seed).float()
    if learning_rate is None:
        learning_rate = FINE_TUNING_RATE * default_learning_rate(model.config.width)
    steps = fine_tuning_steps(sizes.steps) if steps is None else steps
    recipe = Recipe(steps=steps, learning_rate=learning_rate, seed=seed)
    warn_of_memorising(steps * task.batch_size / len(task.examples["train"]))
    machine = Machine(precision=precision, progress=progress, time_limit=time_limit)
    history = fit(classifier, task, recipe, machine)
    score = math.nan if history.diverged else accuracy(classifier, task, precision=precision)
    return FineTuned(classifier, task, history, score, task.cut_short)


def accuracy(
    model: nn.Module,
    task: Answered,
    split: str = "validation",
    *,
    precision: str = "auto",
    threads: int | None = None,
) -> float:
    """The share of a split's examples for which the model's likeliest answer is exactly right."""
    return mean_score(
        model,
        task,
        task.held_out(split),
        lambda batch: task.correct(model, batch).float().mean(),
        precision,
        threads,
    )
